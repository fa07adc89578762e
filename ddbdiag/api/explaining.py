"""Explaining a text, and then holding it against the metrics."""

import time
from collections.abc import Sequence

from ddbdiag.api import context
from ddbdiag.api.request import FilePath, Request
from ddbdiag.errors import BadUsage, CannotRun, NoSuchTable
from ddbdiag.explain.answer import answer_from
from ddbdiag.explain.explanation import Explanation, from_text_alone, reconciled
from ddbdiag.explain.lookup import Lookup, sign_in_advice
from ddbdiag.explain.sources import read_all
from ddbdiag.model.coverage import Coverage, Gap
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.window import DIAGNOSIS_SINCE

TEXT_ALONE = "No metric or setting was checked, so this rests on the text alone."


def explain(text: object, files: Sequence[FilePath], offline: bool, request: Request) -> Explanation:
    reading = read_all(text, files, request.progress)
    answer = answer_from(reading)
    if offline or not (answer.throttled or answer.possible or "tables" in request.given):
        return from_text_alone(answer)
    from ddbdiag.diagnose.diagnosis import diagnose

    lookup = Lookup(answer, reading.excerpts, request.config, "tables" in request.given, request.zone)
    request.config = lookup.config
    try:
        snapshot = _observe(request, lookup)
    except NoSuchTable as error:
        if error.patterns - lookup.if_missing.keys():  # the user's own choice, and not the text's
            raise
        snapshot = _unread(lookup.without_patterns(str(error)), list(lookup.if_missing.values()))
    except BadUsage:
        raise
    except CannotRun as error:
        snapshot = _unread(str(error), [Gap("sign-in", str(error), what="the metrics and settings")])
    explanation = reconciled(answer, reading.excerpts, diagnose(snapshot, request.config), snapshot, lookup)
    if explanation.diagnosis and snapshot.observed:
        context.save_outcome(explanation.diagnosis, snapshot, request)
    return explanation


def _observe(request: Request, lookup: Lookup) -> Snapshot:
    from ddbdiag.collect.throttling import observe_throttling

    with context.signed_in(request) as fleet:
        accounts = {reader.place.account for reader in fleet.readers}
        if lookup.is_all_outside(accounts):
            gaps = lookup.account_gaps(accounts)
            return _unread(" ".join(map(sign_in_advice, gaps)), fleet.gaps + gaps)
        window = request.window(DIAGNOSIS_SINCE, fleet.now)
        if not request.sets_window:
            window = lookup.window(window)
        return fleet.collect(window, observe_throttling, progress=request.progress, if_missing=lookup.if_missing)


def _unread(why: str, gaps: list[Gap]) -> Snapshot:
    now = int(time.time())
    return Snapshot(taken_at=now, start=now, end=now, coverage=Coverage(gaps), warnings=[f"{TEXT_ALONE} {why}"])

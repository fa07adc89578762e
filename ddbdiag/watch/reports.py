"""What cron's pages say: this pass's diagnosis, joined to what earlier passes left."""

from functools import cached_property

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ddbdiag.diagnose.problems import problems_of
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.model.finding import Incident, moment, urgency
from ddbdiag.model.problem import Problem
from ddbdiag.outcome.verdict import with_verdict
from ddbdiag.report import phrases
from ddbdiag.watch.alerts import Alert
from ddbdiag.watch.files import INDEX, LATEST_JSON, page_of
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import Record, State
from ddbdiag.watch.store.base import Store, StoreFailure
from ddbdiag.window import MINUTE, Window, floor

MAX_WARNINGS = 3


class _SavedIncidents(Struct):
    incidents: list[Incident]


class Reports:
    """`judged` is this pass's own diagnosis, and `details` the incidents that it judged."""

    def __init__(
        self, settings: CronSettings, state: State, judged: Diagnosis, details: dict[str, Incident], store: Store
    ) -> None:
        self._settings, self._state, self._judged = settings, state, judged
        self._details, self._store = details, store

    def latest(self) -> Diagnosis:
        """All that is open, and all that ended within --since."""
        start = floor(int(self._judged.generated_at.timestamp()) - self._settings.schedule.since, MINUTE)
        shown = [self._whole(record) for record in self.records() if record.end > start or not record.closed]
        warnings = [_unwatched(one) for one in self.records(watched=False) if one.read_at > start or not one.closed]
        if more := len(warnings[MAX_WARNINGS:]):
            warnings[MAX_WARNINGS:] = [f"And {more:,} more, which {INDEX} lists."]
        said = [
            (notice.kind, f"{notice.title}. {notice.text}")
            for notice in self._state.alerts.notices
            if _is_shown(notice)
        ]
        report = replace(
            self._judged,
            start=moment(start),
            problems=self._problems(shown, start),
            incidents=sorted(shown, key=urgency),
            warnings=[*self._judged.warnings, *warnings, *(text for kind, text in said if kind == "unmatched")],
            notes=[*self._judged.notes, *(text for kind, text in said if kind != "unmatched")],
        )
        return with_verdict(report)

    def _problems(self, shown: list[Incident], start: int) -> list[Problem]:
        """This pass's own leave out the incidents that it did not read again."""
        choices = {problem.id: problem.choice for problem in self._judged.problems}
        problems = problems_of(shown, Window(start, self._judged.window.end))
        return [replace(problem, choice=choices.get(problem.id)) for problem in problems]

    def records(self, watched: bool = True) -> list[Record]:
        records = self._state.records.values()
        return [record for record in records if not record.duplicate and record.is_watched == watched]

    def of_one(self, record: Record) -> Diagnosis:
        judged, incident = self._judged, self._whole(record)
        where = incident.account, incident.region, incident.table
        own = replace(
            judged,
            start=incident.start,
            incidents=[incident],
            places=[place for place in judged.places if place.key == incident.place_key],
            gaps=[] if record.closed else [gap for gap in judged.gaps if gap.covers(*where)],
            warnings=[] if record.is_watched else [_unwatched(record)],
        )
        return with_verdict(own)

    def _whole(self, record: Record) -> Incident:
        """With the chart and evidence from this pass, or else from what an earlier one saved, if that is sound."""
        name = record.incident.id
        incident = self._details.get(name) or self._last_shown.get(name) or self._saved(page_of(name, "json")).get(name)
        incident = incident or record.incident
        for key in incident.hot_keys.keys if incident.hot_keys and not self._settings.config.show_keys else ():
            key.value = None
        return replace(incident, ongoing=record.incident.ongoing)

    @cached_property
    def _last_shown(self) -> dict[str, Incident]:
        """One read serves for all recent incidents. One that has been judged again since is left out."""
        records, shown = self._state.records, self._saved(LATEST_JSON)
        return {name: one for name, one in shown.items() if name in records and records[name].incident.end == one.end}

    def _saved(self, name: str) -> dict[str, Incident]:
        try:
            saved = msgspec.json.decode(self._store.get(name) or b"", type=_SavedIncidents)
        except (StoreFailure, ValueError, RecursionError):
            return {}
        return {incident.id: incident for incident in saved.incidents}


def _is_shown(notice: Alert) -> bool:
    """A missing table is shown before anyone is messaged."""
    return notice.firing or notice.kind == "unmatched"


def _unwatched(record: Record) -> str:
    incident, status = record.incident, "No longer watched" if record.closed else "Not covered by the last pass"
    return f"{status}, and not known to have recovered: {phrases.resource(incident)} in {incident.place_key}."

"""The files that people read: a lasting page for each incident, the latest report and the index."""

import re
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ddbdiag.diagnosis import Diagnosis, Incident, moment, urgency
from ddbdiag.files import PARTIAL_SUFFIX, write_whole
from ddbdiag.report import html
from ddbdiag.watch.plan import Plan
from ddbdiag.watch.state import FOLDER, Record, State
from ddbdiag.window import HOUR, MINUTE, floor

INDEX, LATEST, INCIDENTS = "index.html", "latest.html", "incidents"
STALE_PASSES = 3
MOST_HISTORY_ROWS = 1000
_OWN_NAME = re.compile(r"[0-9a-f]{12}")


def page_of(incident_id: str) -> str:
    return f"{INCIDENTS}/{incident_id}.html"


class Pages:
    """`judged` is this pass's own diagnosis, and `changed` is what `remember` returned."""

    def __init__(self, plan: Plan, state: State, judged: Diagnosis, changed: dict[str, Incident | None]) -> None:
        self._plan, self._state, self._judged, self._changed = plan, state, judged, changed
        self._folder, self._now = plan.config.folder, int(judged.generated_at.timestamp())
        self._stale_at = moment(self._now + STALE_PASSES * plan.every)

    def write_incidents(self) -> None:
        for name, record in self._state.records.items():
            page = self._folder / page_of(name)
            if name in self._changed or record.shows_keys > self._plan.config.show_keys or not page.exists():
                own = self._of_one(record)
                write_whole(page.with_suffix(".json"), msgspec.json.encode(own))
                write_whole(page, html.render(own, self._plan.zone, None if record.closed else self._stale_at).encode())
                record.shows_keys, record.published_to = self._plan.config.show_keys, ""

    def write_overview(self, undelivered: list[str]) -> Diagnosis:
        """Returns the report: all that is open, and all that ended within --since."""
        start, zone = floor(self._now - self._plan.since, MINUTE), self._plan.zone
        records = [record for record in self._state.records.values() if not record.duplicate]
        shown = [self._whole(record) for record in records if record.end > start or not record.closed]
        notices = [notice for notice in self._state.notices.values() if notice.raised and not notice.closed]
        notes = self._judged.notes + [f"{notice.title}. {notice.text}" for notice in notices]
        report = replace(self._judged, start=moment(start), incidents=sorted(shown, key=urgency), notes=notes)
        write_whole(self._folder / LATEST, html.render(report, zone, self._stale_at).encode())
        write_whole((self._folder / LATEST).with_suffix(".json"), msgspec.json.encode(report))
        history = sorted((record for record in records if record.closed), key=lambda record: -record.end)
        index = html.page(
            "index.html",
            zone,
            outcome=report,
            stale_at=self._stale_at,
            current=sorted((record.incident for record in records if not record.closed), key=urgency),
            history=[record.incident for record in history[:MOST_HISTORY_ROWS]],
            older=len(history[MOST_HISTORY_ROWS:]),
            notices=notices,
            notes=self._judged.notes,
            undelivered=undelivered,
            mutes={pattern: moment(until) for pattern, until in self._plan.mutes.items() if until > self._now},
            page_of=page_of,
            latest=LATEST,
        )
        write_whole(self._folder / INDEX, index.encode())
        return report

    def _of_one(self, record: Record) -> Diagnosis:
        judged, incident = self._judged, self._whole(record)
        here = incident.account, incident.region
        gaps = [
            gap
            for gap in judged.gaps
            if all(own in (None, its) for own, its in zip((gap.account, gap.region), here, strict=True))
            and gap.table in (None, incident.table)
        ]
        places = [place for place in judged.places if (place.account, place.region) == here]
        return replace(judged, start=incident.start, incidents=[incident], places=places, gaps=gaps, complete=not gaps)

    def _whole(self, record: Record) -> Incident:
        """With the chart and evidence from this pass, or else from the file beside its page, if that is sound."""
        brief = record.incident
        incident = self._changed.get(brief.id)
        if not incident:
            saved = _open((self._folder / page_of(brief.id)).with_suffix(".json"))
            incident = saved.incidents[0] if saved and saved.incidents else brief
        if incident.hot_keys and not self._plan.config.show_keys:
            for key in incident.hot_keys.keys:
                key.value = None
        return replace(incident, ongoing=brief.ongoing)


def prune(folder: Path, state: State, oldest: int) -> None:
    """Forget incidents that ended before `oldest`. A file goes only if its name and its content show it to be ours."""
    state.records = {name: record for name, record in state.records.items() if record.end >= oldest}
    with suppress(OSError):  # what cannot be deleted now is tried again next pass
        for path in (folder / INCIDENTS).glob("*.json"):
            unowned = _OWN_NAME.fullmatch(path.stem) and path.stem not in state.records
            if unowned and (saved := _open(path)) and all(it.end < moment(oldest) for it in saved.incidents):
                path.with_suffix(".html").unlink(missing_ok=True)
                path.unlink()
        for place in (folder, folder / INCIDENTS, folder / FOLDER):
            for path in place.glob(f".*{PARTIAL_SUFFIX}"):
                # Another command may be writing to this folder right now.
                if place != folder or path.stat().st_mtime < time.time() - HOUR:
                    path.unlink()


def _open(path: Path) -> Diagnosis | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Diagnosis)
    except (OSError, msgspec.DecodeError, UnicodeError, RecursionError):
        return None

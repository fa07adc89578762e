"""The files that people read: a lasting page for each incident, the latest report and the index."""

import re
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ddbdiag.errors import BadUsage
from ddbdiag.files import PARTIAL_SUFFIX, write_whole
from ddbdiag.model.diagnosis import Diagnosis, Incident, moment, urgency
from ddbdiag.report import html, phrases
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import FOLDER, Notice, Record, State
from ddbdiag.window import HOUR, MINUTE, floor

INDEX, LATEST, INCIDENTS = "index.html", "latest.html", "incidents"
STALE_PASSES = 3
MOST_HISTORY_ROWS, MOST_WARNINGS = 1000, 3
_OWN_NAME = re.compile(r"[0-9a-f]{12}")
_LATEST_JSON = "latest.json"
# What the first bytes hold, of each file that every pass replaces.
_MARKS = dict.fromkeys((INDEX, LATEST), " · ddbdiag</title>".encode()) | {_LATEST_JSON: b'{"schema_version":'}
_HEAD_BYTES = 8192


def page_of(incident_id: str) -> str:
    return f"{INCIDENTS}/{incident_id}.html"


def refuse_foreign(folder: Path) -> None:
    for name, mark in _MARKS.items():
        try:
            with (folder / name).open("rb") as file:
                head = file.read(_HEAD_BYTES)
        except OSError:  # if it is there at all, writing it fails with the reason
            continue
        if head and mark not in head:
            raise BadUsage(f"{folder / name} is not ddbdiag's and would be replaced. Move it or choose another --out.")


def any_written(folder: Path) -> bool:
    """Whether an earlier pass left a report here."""
    saved = (path for path in (folder / INCIDENTS).glob("*.json") if _OWN_NAME.fullmatch(path.stem))
    return bool(_open(folder / _LATEST_JSON) or any(map(_open, saved)))


class Pages:
    """`judged` is this pass's own diagnosis, and `changed` is what `remember` returned."""

    def __init__(
        self, settings: CronSettings, state: State, judged: Diagnosis, changed: dict[str, Incident | None]
    ) -> None:
        self._settings, self._state, self._judged, self._changed = settings, state, judged, changed
        self._folder, self._now = settings.config.folder, int(judged.generated_at.timestamp())
        self._stale_at = moment(self._now + STALE_PASSES * settings.every)

    def write_incidents(self) -> None:
        for name in self._changed:
            self._state.records[name].page_due = True
        for name, record in self._state.records.items():
            page = self._folder / page_of(name)
            if record.page_due or record.shows_keys > self._settings.config.show_keys or not page.exists():
                own = self._of_one(record)
                write_whole(page.with_suffix(".json"), msgspec.json.encode(own))
                write_whole(
                    page, html.render(own, self._settings.zone, None if record.closed else self._stale_at).encode()
                )
                record.shows_keys, record.published_to = self._settings.config.show_keys, ""
                # Once its last reading is old enough, the page stops speaking of the present.
                record.page_due = record.ending == "unwatched" and not phrases.looks_back(own)

    def report(self) -> Diagnosis:
        """All that is open, and all that ended within --since. What is no longer watched has no say in the verdict."""
        start = floor(self._now - self._settings.since, MINUTE)
        shown = [self._whole(record) for record in self._records() if record.end > start or not record.closed]
        warnings = [_unwatched(record) for record in self._records(watched=False) if record.closed_at > start]
        if more := len(warnings[MOST_WARNINGS:]):
            warnings[MOST_WARNINGS:] = [f"And {more:,} more, which {INDEX} lists."]
        return replace(
            self._judged,
            start=moment(start),
            incidents=sorted(shown, key=urgency),
            warnings=self._judged.warnings + warnings,
            notes=self._judged.notes + [f"{notice.title}. {notice.text}" for notice in self._notices()],
        )

    def write_latest(self, report: Diagnosis) -> None:
        write_whole(self._folder / LATEST, html.render(report, self._settings.zone, self._stale_at).encode())
        write_whole(self._folder / _LATEST_JSON, msgspec.json.encode(report))

    def write_index(self, report: Diagnosis, undelivered: list[str]) -> None:
        records = self._records()
        history = sorted((record for record in records if record.closed), key=lambda record: -record.end)
        index = html.page(
            "index.html",
            self._settings.zone,
            outcome=report,
            stale_at=self._stale_at,
            current=sorted((record.incident for record in records if not record.closed), key=urgency),
            history=[record.incident for record in history[:MOST_HISTORY_ROWS]],
            older=len(history[MOST_HISTORY_ROWS:]),
            unwatched=[record.incident for record in self._records(watched=False)[:MOST_HISTORY_ROWS]],
            notices=self._notices(),
            notes=self._judged.notes,
            undelivered=undelivered,
            mutes={pattern: moment(until) for pattern, until in self._settings.mutes.items() if until > self._now},
            page_of=page_of,
            latest=LATEST,
        )
        write_whole(self._folder / INDEX, index.encode())

    def _records(self, watched: bool = True) -> list[Record]:
        records = self._state.records.values()
        return [record for record in records if not record.duplicate and (record.ending != "unwatched") == watched]

    def _notices(self) -> list[Notice]:
        return [notice for notice in self._state.notices.values() if notice.raised and not notice.closed]

    def _of_one(self, record: Record) -> Diagnosis:
        judged, incident = self._judged, self._whole(record)
        if record.ending == "unwatched":
            judged = replace(judged, end=moment(record.read_at), warnings=[_unwatched(record)])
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
        if incident.hot_keys and not self._settings.config.show_keys:
            for key in incident.hot_keys.keys:
                key.value = None
        return replace(incident, ongoing=brief.ongoing)


def _unwatched(record: Record) -> str:
    return f"No longer watched, and not known to have recovered: {phrases.resource(record.incident)} in {record.place}."


def prune(folder: Path, state: State, oldest: int) -> None:
    """Forget closed incidents that ended before `oldest`, once all were told or have had as long again to hear.

    A file goes only if its name and its content show it to be ours.
    """
    for name, record in list(state.records.items()):
        if record.closed and record.end < oldest and (state.all_told(record) or record.closed_at < oldest):
            del state.records[name]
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

"""The pages that people read: one for each incident, the latest report and the index. Together they are one site."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ddbdiag.findings.verdict import with_verdict
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.model.finding import Incident, moment, urgency
from ddbdiag.report import html, phrases
from ddbdiag.report.html import SiteLinks
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import Notice, Record, State
from ddbdiag.watch.store.base import INCIDENTS, Store, StoreFailure
from ddbdiag.watch.store.folder import FolderStore
from ddbdiag.window import MINUTE, floor

INDEX, LATEST, LATEST_JSON = "index.html", "latest.html", "latest.json"
STALE_PASSES = 3
MOST_HISTORY_ROWS, MOST_WARNINGS = 1000, 3
WRITES_AT_ONCE = 8

# What the first bytes hold, of each file that every pass replaces.
_MARKS = dict.fromkeys((INDEX, LATEST), " · ddbdiag</title>".encode()) | {LATEST_JSON: b'{"schema_version":'}
_HEAD_BYTES = 8192


class _SavedIncidents(Struct):
    incidents: list[Incident]


def page_of(incident_id: str, suffix: str = "html") -> str:
    return f"{INCIDENTS}/{incident_id}.{suffix}"


def is_ours(name: str, content: bytes) -> bool:
    return _MARKS[name] in content[:_HEAD_BYTES]


def foreign_files(folder: FolderStore) -> list[str]:
    """Those that a pass would replace, and that do not look like ddbdiag's."""
    found = []
    for name in _MARKS:
        with suppress(StoreFailure):  # writing it then fails with the reason
            found += [name] if (content := folder.get(name)) and not is_ours(name, content) else []
    return found


class Site:
    """The JSON goes to the store and the HTML to `published`. Both go to `local`, which may be the store.

    `judged` is this pass's own diagnosis, and `details` the incidents that it judged. `failures` collects what could
    not be written, since a page must stop nothing else.
    """

    def __init__(
        self,
        settings: CronSettings,
        state: State,
        judged: Diagnosis,
        details: dict[str, Incident],
        store: Store,
        local: FolderStore | None,
        published: Store | None,
    ) -> None:
        self._settings, self._state, self._judged, self._details = settings, state, judged, details
        self._store, self._local, self._published = store, local, published
        self._now = int(judged.generated_at.timestamp())
        self._stale_at = moment(self._now + STALE_PASSES * settings.schedule.every)
        self._spared = foreign_files(local) if local and local is not store else []
        self._failures = {
            f"{name} in the --out folder is not ddbdiag's, so it was not replaced.": None for name in self._spared
        }
        self._broken: set[str] = set()

    @property
    def failures(self) -> list[str]:
        return list(self._failures)

    @cached_property
    def report(self) -> Diagnosis:
        """All that is open, and all that ended within --since."""
        start = floor(self._now - self._settings.schedule.since, MINUTE)
        shown = [self._whole(record) for record in self._records() if record.end > start or not record.closed]
        warnings = [_unwatched(it) for it in self._records(watched=False) if it.closed_at > start or not it.closed]
        if more := len(warnings[MOST_WARNINGS:]):
            warnings[MOST_WARNINGS:] = [f"And {more:,} more, which {INDEX} lists."]
        said = [(notice.kind, f"{notice.title}. {notice.text}") for notice in self._notices()]
        report = replace(
            self._judged,
            start=moment(start),
            incidents=sorted(shown, key=urgency),
            warnings=[*self._judged.warnings, *warnings, *(text for kind, text in said if kind == "unmatched")],
            notes=[*self._judged.notes, *(text for kind, text in said if kind != "unmatched")],
            report=str(self._local.path / LATEST) if self._local else None,
        )
        return with_verdict(report)

    def write(self, undelivered: list[str]) -> None:
        report, due = self.report, [name for name, record in self._state.records.items() if self._is_due(name, record)]
        with ThreadPoolExecutor(WRITES_AT_ONCE) as pool:
            latest = pool.submit(self._write_latest, report)
            list(pool.map(self._write_incident, due))
            latest.result()
        self._put(INDEX, self._index(report, undelivered + self.failures), self._published)

    def forget(self, incident_id: str) -> None:
        """What was published is left to the bucket's lifecycle rule."""
        with self._noting(self._store):
            self._store.delete(page_of(incident_id, "json"))
        if self._local:
            self._local.delete(page_of(incident_id))
            self._local.delete(page_of(incident_id, "json"))

    def _is_due(self, name: str, record: Record) -> bool:
        lost = self._local is self._store and self._local and not (self._local.path / page_of(name)).exists()
        unpublished = self._published and record.published_to != self._published.address
        return bool(record.page_due or record.shows_keys > self._settings.config.show_keys or lost or unpublished)

    def _write_incident(self, name: str) -> None:
        record = self._state.records[name]
        own = self._of_one(record)
        links = SiteLinks(f"../{INDEX}", f"../{LATEST}", about_one=True, unwatched=not record.is_watched)
        page = html.render(own, self._settings.zone, None if record.closed else self._stale_at, links).encode()
        kept = self._put(page_of(name, "json"), msgspec.json.encode(own), self._store)
        if self._put(page_of(name), page, self._published) and kept:
            record.page_due, record.shows_keys = False, self._settings.config.show_keys
            record.published_to = self._published.address if self._published else ""

    def _write_latest(self, report: Diagnosis) -> None:
        page = html.render(report, self._settings.zone, self._stale_at, SiteLinks(INDEX, LATEST))
        self._put(LATEST, page.encode(), self._published)
        self._put(LATEST_JSON, msgspec.json.encode(report), self._store if report.incidents else None)

    def _put(self, name: str, content: bytes, remote: Store | None) -> bool:
        """Whether it reached both `remote` and the local folder."""
        targets = [it for it in dict.fromkeys((None if name in self._spared else self._local, remote)) if it]
        written = 0
        for target in (it for it in targets if it.address not in self._broken or it is self._local):
            with self._noting(target):
                target.put(name, content)
                written += 1
        return written == len(targets)

    @contextmanager
    def _noting(self, target: Store) -> Iterator[None]:
        try:
            yield
        except StoreFailure as error:
            if target.address not in self._broken:
                self._broken.add(target.address)
                self._failures[f"{error} The next pass tries again."] = None

    def _index(self, report: Diagnosis, undelivered: list[str]) -> bytes:
        records = self._records()
        history = sorted((record for record in records if record.closed), key=lambda record: -record.end)
        return html.page(
            "index.html",
            self._settings.zone,
            outcome=report,
            stale_at=self._stale_at,
            site=SiteLinks(INDEX, LATEST),
            current=sorted((record.incident for record in records if not record.closed), key=urgency),
            history=[record.incident for record in history[:MOST_HISTORY_ROWS]],
            older=len(history[MOST_HISTORY_ROWS:]),
            unwatched=[record.incident for record in self._records(watched=False)[:MOST_HISTORY_ROWS]],
            notices=[(notice, moment(notice.since)) for notice in self._notices() if notice.kind != "unmatched"],
            notes=self._judged.notes,
            undelivered=undelivered,
            mutes={pattern: moment(until) for pattern, until in self._settings.mutes.items() if until > self._now},
            page_of=page_of,
        ).encode()

    def _records(self, watched: bool = True) -> list[Record]:
        records = self._state.records.values()
        return [record for record in records if not record.duplicate and record.is_watched == watched]

    def _notices(self) -> list[Notice]:
        """One that this pass has not borne out is about to end, and would contradict the fresh data beside it."""
        return [it for it in self._state.notices.values() if it.raised and not it.closed and not it.streak]

    def _of_one(self, record: Record) -> Diagnosis:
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
        return {name: it for name, it in shown.items() if name in records and records[name].incident.end == it.end}

    def _saved(self, name: str) -> dict[str, Incident]:
        try:
            saved = msgspec.json.decode(self._store.get(name) or b"", type=_SavedIncidents)
        except (StoreFailure, ValueError, RecursionError):
            return {}
        return {incident.id: incident for incident in saved.incidents}


def _unwatched(record: Record) -> str:
    incident, status = record.incident, "No longer watched" if record.closed else "Not covered by the last pass"
    return f"{status}, and not known to have recovered: {phrases.resource(incident)} in {incident.place_key}."

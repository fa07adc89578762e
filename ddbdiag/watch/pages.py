"""Writing the pages that people read: one for each incident, the latest report and the index. They are one site."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property

import msgspec
from msgspec.structs import replace

from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.model.finding import Incident, moment
from ddbdiag.report import html
from ddbdiag.report.html import SitePage
from ddbdiag.watch import index
from ddbdiag.watch.files import INDEX, LATEST, LATEST_JSON, METRICS, foreign_files, page_of
from ddbdiag.watch.reports import Reports
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import Record, State
from ddbdiag.watch.store.base import Store, StoreFailure
from ddbdiag.watch.store.folder import FolderStore

STALE_PASSES = 3
WRITES_AT_ONCE = 8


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
        self._settings, self._state, self._judged = settings, state, judged
        self._reports = Reports(settings, state, judged, details, store)
        self._store, self._local, self._published = store, local, published
        self._stale_at = moment(judged.generated_at.timestamp() + STALE_PASSES * settings.schedule.every)
        self._spared = foreign_files(local) if local and local is not store else []
        self._failures = {
            f"{name} in the --out folder is not ddbdiag's, so it was not replaced.": None for name in self._spared
        }
        self._broken: set[str] = set()
        self._rendering = threading.Lock()  # or each thread would compile the templates for itself

    @property
    def failures(self) -> list[str]:
        return list(self._failures)

    @cached_property
    def report(self) -> Diagnosis:
        return replace(self._reports.latest(), report=str(self._local.path / LATEST) if self._local else None)

    def write(self, undelivered: list[str], only_incidents: bool) -> None:
        report, due = self.report, [name for name, record in self._state.records.items() if self._is_due(name, record)]
        with ThreadPoolExecutor(WRITES_AT_ONCE) as pool:
            writes = [] if only_incidents else [pool.submit(self._write_latest, report)]
            for write in writes + [pool.submit(self._write_incident, name) for name in due]:
                write.result()
        if not only_incidents:
            failures, notes = undelivered + self.failures, self._judged.notes
            page = index.render(
                self._settings, self._state, report, stale_at=self._stale_at, notes=notes, failures=failures
            )
            self._put(INDEX, page.encode(), self._published)

    def write_metrics(self, text: bytes) -> None:
        self._put(METRICS, text, self._published)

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
        own = self._reports.of_one(record)
        blind = index.unseen(self._state, own, record.incident.place_key) if own.gaps else []
        site = SitePage(f"../{INDEX}", f"../{LATEST}", notices=blind, about_one=True, unwatched=not record.is_watched)
        page = self._render(own, None if record.closed else self._stale_at, site)
        kept = self._put(page_of(name, "json"), msgspec.json.encode(own), self._store)
        if self._put(page_of(name), page, self._published) and kept:
            record.page_due, record.shows_keys = False, self._settings.config.show_keys
            record.published_to = self._published.address if self._published else ""

    def _write_latest(self, report: Diagnosis) -> None:
        site = SitePage(INDEX, LATEST, page_of, index.unseen(self._state, report))
        self._put(LATEST, self._render(report, self._stale_at, site), self._published)
        self._put(LATEST_JSON, msgspec.json.encode(report), self._store if report.incidents else None)

    def _render(self, report: Diagnosis, stale_at: datetime | None, site: SitePage) -> bytes:
        with self._rendering:
            return html.render(report, self._settings.zone, stale_at, site).encode()

    def _put(self, name: str, content: bytes, remote: Store | None) -> bool:
        """Whether it reached both `remote` and the local folder."""
        targets = list(filter(None, dict.fromkeys((None if name in self._spared else self._local, remote))))
        written = 0
        for target in (store for store in targets if store.address not in self._broken or store is self._local):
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

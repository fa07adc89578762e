"""The names of cron's files, how to tell that one is ddbdiag's own, and how to point a reader at one."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ddbdiag.report.links import s3_console_link
from ddbdiag.watch.store.base import INCIDENTS, Store, StoreFailure
from ddbdiag.watch.store.bucket import S3Address

INDEX, LATEST, LATEST_JSON, METRICS = "index.html", "latest.html", "latest.json", "metrics.prom"

# What the first bytes hold, of each file that every pass replaces.
_MARKS = {
    INDEX: " · ddbdiag</title>".encode(),
    LATEST: " · ddbdiag</title>".encode(),
    LATEST_JSON: b'{"schema_version":',
    METRICS: b"# HELP ddbdiag_",
}
_HEAD_BYTES = 8192


def page_of(incident_id: str, suffix: str = "html") -> str:
    return f"{INCIDENTS}/{incident_id}.{suffix}"


def is_ours(name: str, content: bytes) -> bool:
    return _MARKS[name] in content[:_HEAD_BYTES]


def foreign_files(folder: Store) -> list[str]:
    """Those that a pass would replace, and that do not look like ddbdiag's."""
    found = []
    for name in _MARKS:
        with suppress(StoreFailure):  # writing it then fails with the reason
            if (content := folder.get(name)) and not is_ours(name, content):
                found.append(name)
    return found


class Links(NamedTuple):
    """Each leads to an incident's page, or to the index if the id is empty."""

    base: str | None
    published: S3Address | None
    partition: str
    folder: Path | None

    def url(self, incident_id: str) -> str | None:
        page = page_of(incident_id) if incident_id else INDEX
        if self.base:
            return f"{self.base}/{page}"
        return self.published and s3_console_link(self.partition, self.published.bucket, self.published.prefix + page)

    def path(self, incident_id: str) -> str | None:
        return str(self.folder.absolute() / (page_of(incident_id) if incident_id else INDEX)) if self.folder else None

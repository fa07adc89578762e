"""What every step in one account and Region shares: clients, workers, and the record of what went unread."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from ddbdiag.collect.accounts import Account
from ddbdiag.collect.client import WORKERS, Client, Unreadable
from ddbdiag.collect.pacer import Pacer
from ddbdiag.model.snapshot import Gap
from ddbdiag.words import counted

MOST_NAMED_TABLES = 10


class Reader:
    def __init__(self, account: Account, region: str, now: int) -> None:
        self.account, self.place, self.now = account, account.place(region), now
        self.pacer = Pacer()
        self.notes: set[str] = set()
        self._unread: dict[tuple[str, str], set[str | None]] = defaultdict(set)

    def client(self, service: str) -> Client:
        return self.account.client(service, self.place.region)

    @staticmethod
    def workers() -> ThreadPoolExecutor:
        """A pool of its own for each step, so that a Region that hangs holds up no other."""
        return ThreadPoolExecutor(WORKERS)

    def gap(self, what: str, why: object, table: str | None = None) -> None:
        self._unread[what, str(why)].add(table)

    def note(self, text: str) -> None:
        self.notes.add(f"{self.place.account} {self.place.region}: {text}")

    @contextmanager
    def gap_on_failure(self, what: str, table: str | None = None) -> Iterator[None]:
        try:
            yield
        except Unreadable as error:
            self.gap(what, error, table)

    def unread(self, besides: tuple[str, ...]) -> set[str | None]:
        """The tables with a gap of any other kind; None stands for the whole Region."""
        return {table for (what, _), tables in self._unread.items() if what not in besides for table in tables}

    def gaps(self) -> list[Gap]:
        """One failure over many tables is one gap, on the whole Region."""
        gaps = []
        for (what, why), tables in sorted(self._unread.items()):
            if len(tables) > MOST_NAMED_TABLES:
                what, tables = f"{what} of {counted(len(tables), 'table')}", {None}
            gaps += [Gap(self.place.account, self.place.region, name, what, why) for name in sorted(tables, key=str)]
        return gaps

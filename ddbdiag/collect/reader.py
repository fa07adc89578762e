"""What every step in one account and Region shares: clients, workers, and the record of what was and was not seen."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from ddbdiag.aws.accounts import Account
from ddbdiag.aws.client import WORKERS, Client
from ddbdiag.aws.failures import OverBudget, Unreadable
from ddbdiag.aws.pacer import Pacer
from ddbdiag.dynamodb.prices import Prices, TableClass
from ddbdiag.model.coverage import Coverage, Gap, GapKind
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.window import Window

# CloudWatch counts the slots asked for, filled or not, and has a quota of its own for a start in the last three hours.
RECENT_SLOTS_A_SECOND, OLDER_SLOTS_A_SECOND = 180_000, 396_000
QUOTA_SHARE = 0.8  # the account's dashboards and alarms need the rest
MAX_FORTNIGHTS = 60  # series of two weeks of minutes, which take about four seconds of that quota

RegionPrices = dict[TableClass, Prices]
OnFailure = Callable[[Unreadable, str | None], None]  # is given the table too


class Reader:
    def __init__(self, account: Account, region: str, now: int, found_throttling: Callable[[], object]) -> None:
        self.account, self.place, self.now = account, account.place(region), now
        self.found_throttling = found_throttling
        self.recent_slots = Pacer(QUOTA_SHARE * RECENT_SLOTS_A_SECOND)
        self.older_slots = Pacer(QUOTA_SHARE * OLDER_SLOTS_A_SECOND)
        self.max_fortnights = MAX_FORTNIGHTS
        self.price_lookups: dict[str, Future[RegionPrices]] = {}  # by Region; a fleet's readers share them
        self.notes: set[str] = set()
        self.gaps: set[Gap] = set()
        self.published: list[Window] | None = None
        self._first_words: dict[tuple[GapKind, str], str] = {}

    def client(self, service: str) -> Client:
        return self.account.client(service, self.place.region)

    def snapshot_so_far(self, window: Window) -> Snapshot:
        coverage = Coverage(list(self.gaps), {} if self.published is None else {self.place.key: self.published})
        return Snapshot(taken_at=self.now, start=window.start, end=window.end, coverage=coverage)

    @staticmethod
    def workers() -> ThreadPoolExecutor:
        """A pool of its own for each step, so that a Region that hangs holds up no other."""
        return ThreadPoolExecutor(WORKERS)

    def gap(self, kind: GapKind, why: Unreadable | str, table: str | None = None) -> None:
        words = str(why)
        if isinstance(why, Unreadable) and why.code and table and table in words:
            # AWS's messages name the table. One stands for all with its code, so that they are counted together.
            words = self._first_words.setdefault((kind, why.code), words)
        self.gaps.add(Gap(kind, words, self.place.account, self.place.region, table, isinstance(why, OverBudget)))

    def note(self, text: str) -> None:
        self.notes.add(f"{self.place.key}: {text}")

    def as_gap(self, kind: GapKind) -> OnFailure:
        return partial(self.gap, kind)

    def as_note(self, consequence: str) -> OnFailure:
        return lambda failure, _: self.note(f"{consequence}: {failure}.")

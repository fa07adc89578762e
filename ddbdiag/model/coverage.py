"""How much a run saw: the time that CloudWatch had published, and a typed gap for all that went unread.

The verdict, the exit status, "resolved", the heartbeat and the time that cron reads again all follow from this.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ddbdiag.model.place import place_key
from ddbdiag.window import MINUTE, Window
from ddbdiag.words import counted

PUBLISHING_SECONDS = 5 * MINUTE  # the most that a healthy CloudWatch runs behind
MAX_NAMED_TABLES = 10

GapKind = Literal[
    "sign-in",
    "accounts",
    "account",
    "table-list",
    "deleted-tables",
    "settings",
    "scaling",
    "throttle-totals",
    "minutes",
    "stale-data",
    "missing-data",
    "hourly-use",
    "peak-minutes",
    "search",
    "sweep",
    "too-old",
    "named-table",
    "named-account",
    "rule",
    "plan-partial",
    "plan-unknown",
    "plan-table",
    "plan-replay",
]


class GapMeaning(NamedTuple):
    """`hides_throttling`: throttling may be going on unseen. `hides_recovery`: a known incident may be."""

    what: str
    hides_throttling: bool = False
    hides_recovery: bool = False


GAP_MEANINGS: dict[GapKind, GapMeaning] = {
    "sign-in": GapMeaning("any account", hides_throttling=True, hides_recovery=True),
    "accounts": GapMeaning("the organisation's accounts", hides_throttling=True),
    "account": GapMeaning("the whole account", hides_throttling=True, hides_recovery=True),
    "table-list": GapMeaning("the list of tables", hides_throttling=True),
    "deleted-tables": GapMeaning("throttling on deleted tables and indexes"),
    "settings": GapMeaning("the settings and indexes", hides_recovery=True),
    "scaling": GapMeaning("auto scaling"),
    "throttle-totals": GapMeaning("the throttle metrics", hides_throttling=True, hides_recovery=True),
    "minutes": GapMeaning("the minute-by-minute metrics", hides_throttling=True, hides_recovery=True),
    "stale-data": GapMeaning("the latest minutes", hides_throttling=True, hides_recovery=True),
    "missing-data": GapMeaning("part of the window"),
    "hourly-use": GapMeaning("the hourly metrics"),
    "peak-minutes": GapMeaning("the one-minute peaks"),
    "search": GapMeaning("new throttling", hides_throttling=True),
    "sweep": GapMeaning("the full sweep"),
    "too-old": GapMeaning("the time before `keep`"),
    "named-table": GapMeaning("the table that the error names"),
    "named-account": GapMeaning("the account that the error names"),
    "rule": GapMeaning("one rule's verdict"),
    "plan-partial": GapMeaning("the whole plan"),
    "plan-unknown": GapMeaning("a value in the plan"),
    "plan-table": GapMeaning("a table that the plan changes"),
    "plan-replay": GapMeaning("all that a replay of the plan needs"),
}


class Gap(Struct, frozen=True):
    """Something unread that could hide an incident or change a cause. A null scope stands for all.

    `for_cost` says that it was left unread to stay within the spending limit.
    """

    kind: GapKind
    why: str
    account: str | None = None
    region: str | None = None
    table: str | None = None
    for_cost: bool = False
    what: str = ""

    @property
    def meaning(self) -> GapMeaning:
        return GAP_MEANINGS[self.kind]

    @property
    def hides_history(self) -> bool:
        """Whether some throttling of the window may have gone uncounted."""
        return self.meaning.hides_throttling or self.meaning.hides_recovery or self.kind == "missing-data"

    @property
    def place_key(self) -> str:
        return place_key(self.account, self.region)

    def covers(self, account: str, region: str, table: str) -> bool:
        return self.account in (None, account) and self.region in (None, region) and self.table in (None, table)


class Coverage(Struct):
    """`published` holds, by place key, the spans for which CloudWatch had data. A place without tables has no entry."""

    gaps: list[Gap] = []
    published: dict[str, list[Window]] = {}

    def newest_data(self, place: str) -> int | None:
        return max((span.end for span in self.published.get(place, ())), default=None)

    def seen_until(self, place: str, end: int) -> int:
        """The time up to which silence in a place counts as quiet: `end`, unless CloudWatch is behind."""
        if place not in self.published:
            return end
        return min(end, (self.newest_data(place) or 0) + PUBLISHING_SECONDS)

    def seen_since(self, place: str) -> int:
        """The time from which the data runs on without a break."""
        spans = self.published.get(place, [])
        return spans[-1].start if len(spans) > 1 else 0

    def hides_recovery(self, account: str, region: str, table: str) -> bool:
        return any(gap.meaning.hides_recovery and gap.covers(account, region, table) for gap in self.gaps)


def for_readers(gaps: Iterable[Gap]) -> list[Gap]:
    """Each with its `what`. One failure over many tables becomes one gap, on the whole Region."""
    tables: dict[Gap, list[str | None]] = defaultdict(list)
    for gap in gaps:
        tables[replace(gap, table=None, what=gap.what or gap.meaning.what)].append(gap.table)
    shown = []
    for gap, names in tables.items():
        if len(names) > MAX_NAMED_TABLES:
            shown.append(replace(gap, what=f"{gap.what} of {counted(len(names), 'table')}"))
        else:
            shown += [replace(gap, table=name) for name in dict.fromkeys(names)]
    return shown

"""A period's problems beside those of the period before. Users read these fields in the JSON."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from ddbdiag.model.diagnosis import Outcome
from ddbdiag.model.finding import Remedy
from ddbdiag.model.problem import Problem, Trend

Status = Literal["new", "came-back", "unresolved", "fixed", "quiet", "deleted", "unknown"]

OPEN: tuple[Status, ...] = ("new", "came-back", "unresolved")


class Tally(Struct):
    incidents: int = 0
    throttled_minutes: int = 0


class ReviewedProblem(Problem, kw_only=True):
    """`incidents`, `throttled_minutes` and `throttle_events` are of this period, and `previous` of the one before.

    `trend` compares the two, and is None unless both were read in full. Only an open problem has a `lasting_fix`.
    """

    status: Status
    headline: str
    previous: Tally
    lasting_fix: Remedy | None = None

    @property
    def is_open(self) -> bool:
        return self.status in OPEN


class OwnerTotal(Struct):
    """Sums over problems. `trend` is None unless each has one; that of the total, unless everything was read."""

    owner: str | None
    open_problems: int
    current: Tally
    previous: Tally
    trend: Trend | None


class TableDays(Struct):
    """For each of the review's `days`, the minutes in which the table or an index throttled.

    A day that shows none is None, unless it was read in full.
    """

    account: str
    region: str
    table: str
    throttled_minutes: list[int | None]


class Review(Outcome, kw_only=True):
    """The period runs from `start` to `end`, and the one before from `previous_start`. Lists come longest first.

    Both periods are counted in steps of `resolution_minutes`. `days` holds the start of each period and every midnight.
    `total` is over all owners.
    """

    previous_start: datetime
    resolution_minutes: int
    total: OwnerTotal
    problems: list[ReviewedProblem]
    owners: list[OwnerTotal]
    days: list[datetime]
    tables: list[TableDays]

    @property
    def findings(self) -> list[ReviewedProblem]:
        return [problem for problem in self.problems if problem.is_open]

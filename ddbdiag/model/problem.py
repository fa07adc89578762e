"""The incidents of one table or index that hit the same limit. Users read these fields in the JSON."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from ddbdiag.dynamodb.limits import Limit, Operation
from ddbdiag.model.finding import Choice, Recurrence, Severity
from ddbdiag.model.place import Lane, place_key

Trend = Literal["worse", "steady", "better"]


class Problem(Struct, kw_only=True):
    """`id` is the same in every run. `limit` is None where nothing shows which limit was hit.

    `incidents` holds ids, and the first is the one that gives the problem its `cause`, `title` and fix.
    `severity` is the worst among the incidents, and `start` and `end` span them all.
    `rhythm` is None for a single incident with none before it, and `trend` where there are too few to tell.
    `summary` says how often it throttled, for how long, in what rhythm, and whether it is getting worse.
    `choice` is None where no change of settings is advised.
    """

    id: str
    account: str
    region: str
    table: str
    index: str | None
    operation: Operation
    owner: str | None = None
    limit: Limit | None
    cause: str
    title: str
    severity: Severity
    summary: str
    incidents: list[str]
    start: datetime
    end: datetime
    ongoing: bool
    throttled_minutes: int
    throttle_events: int
    rhythm: Recurrence | None = None
    trend: Trend | None = None
    choice: Choice | None = None

    @property
    def lane(self) -> Lane:
        return Lane(self.index, self.operation)

    @property
    def place_key(self) -> str:
        return place_key(self.account, self.region)

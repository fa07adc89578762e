"""The incidents of one table or index that hit the same limit. Users read these fields in the JSON."""

from datetime import datetime
from typing import Literal

from ddbdiag.dynamodb.limits import Limit
from ddbdiag.model.finding import AboutLane, Choice, Recurrence, Severity

Trend = Literal["worse", "steady", "better"]


class Problem(AboutLane, kw_only=True):
    """`id` is the same in every run. `limit` is None where nothing shows which limit was hit.

    `incidents` holds ids, and the first is the one that gives the problem its `cause`, `title` and fix.
    `severity` is the worst among the incidents, and `start` and `end` span them all.
    `rhythm` is None for a single incident with none before it, and `trend` where there are too few to tell.
    `summary` says how often it throttled, for how long, in what rhythm, and whether it is getting worse.
    `choice` is None where no change of settings is advised.
    """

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

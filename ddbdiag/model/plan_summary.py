"""What an audit says of a plan as a whole, and of each harm that it would do."""

from datetime import datetime

from msgspec import Struct


class PlanSummary(Struct):
    """`tables` counts those that the plan changes and that were judged. `new_tables` are addresses, and not judged.

    `usd_a_month` is the change in the judged tables' cost, and null where one could not be priced.
    """

    tables: int
    new_tables: list[str] = []
    excluded_tables: int = 0
    usd_a_month: float | None = None


class ThrottledSpan(Struct):
    start: datetime
    end: datetime


class PlanEffect(Struct, kw_only=True):
    """`today` and `planned` are the limits in words. `usd_a_month` is the change in the whole table's cost.

    `least_value` is the lowest value of `attribute` that carries the traffic, with no headroom.
    """

    today: str
    planned: str
    throttled_minutes: int = 0
    throttled: list[ThrottledSpan] = []
    attribute: str | None = None
    least_value: int | None = None
    usd_a_month: float | None = None

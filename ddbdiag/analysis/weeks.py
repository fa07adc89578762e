"""What a lane's last five weeks show. A saving or a cut is held against this."""

from typing import NamedTuple

from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.snapshot import Series
from ddbdiag.window import DAY


class Weeks(NamedTuple):
    """`peak` is in units a second, averaged over `peak_period` seconds from `peak_at`. It rests on `days`."""

    peak: float
    peak_at: int
    peak_period: int
    days: float


def weeks_of(setup: LaneSetup) -> Weeks | None:
    """None where they were not read."""
    if not ((use := setup.use) and (hours := use.five_weeks)):
        return None
    highest = max([hours, *use.earlier, *use.minutes], key=lambda series: series.peak_rate)
    return Weeks(highest.peak_rate, highest.peak_at, highest.period, days_of(setup, hours))


def days_of(setup: LaneSetup, sums: Series) -> float:
    """For how much of these sums the lane was there. Only its datapoints show how old an index is."""
    index_since = sums.first if setup.lane.index_name and sums.values else 0
    created = (setup.table.settings.created or 0) if setup.table.settings else 0
    return max(0, sums.end - max(sums.start, created, index_since)) / DAY

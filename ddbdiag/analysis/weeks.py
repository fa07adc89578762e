"""What a lane's last five weeks show. A saving or a cut is held against this."""

from typing import NamedTuple

from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.window import DAY


class Weeks(NamedTuple):
    """`peak` is in units a second, averaged over `peak_period` seconds from `peak_at`. It rests on `days`."""

    peak: float
    peak_at: int
    peak_period: int
    days: float

    @property
    def is_idle(self) -> bool:
        return self.peak == 0


def weeks_of(setup: LaneSetup) -> Weeks | None:
    """None where they were not read."""
    use, settings = setup.use, setup.table.settings
    if not (use and settings and (hours := use.five_weeks)):
        return None
    highest = max([hours, *use.earlier, *use.minutes], key=lambda series: series.peak_rate)
    most = max(filter(None, highest.values), default=0)
    peak_at = highest.first + highest.period * highest.values.index(most) if most else hours.start
    # Only its datapoints show how old an index is.
    index_since = hours.first if setup.lane.index_name and hours.values else 0
    since = max(hours.start, settings.created or 0, index_since)
    return Weeks(highest.peak_rate, peak_at, highest.period, max(0, hours.end - since) / DAY)

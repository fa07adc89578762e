"""How high a minute could be inside a longer sum, and whether that could change what an audit says."""

from typing import NamedTuple

from msgspec.structs import replace

from ddbdiag.dynamodb.limits import PARTITION_UNITS, Operation
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import Series, Table

NOTABLE_RISE = 0.3  # as a share of a lane's limit
SMALL_UNITS = {"read": 50, "write": 10}  # about five dollars a month
CLOSE_ENOUGH = 1.1  # a peak this little above the known one is within any remedy's headroom


def highest_conceivable(series: Series) -> float:
    """The rate if the largest sum had all come in one minute."""
    return series.peak_rate * series.period / 60


def possible_peaks(series: Series) -> list[float]:
    """For each sum, the rate if all of its excess over what its neighbours lead one to expect had come in one minute.

    This misses a spike that comes in every slot alike, but any sample of minutes shows such a one.
    """
    sums = [value or 0 for value in series.values]
    if len(sums) < 4:
        return [total / 60 for total in sums]
    # The newest slot is still filling, so it is no neighbour. The others are mirrored at each end.
    mirrored = [sums[2], sums[1], *sums[:-1], sums[-3], sums[-4]]
    levels = [*map(_level, *(mirrored[shift:] for shift in range(5))), min(sums[-2:])]
    return [level / series.period + (total - level) / 60 for total, level in zip(sums, levels, strict=True)]


def _level(far_left: float, left: float, total: float, right: float, far_right: float) -> float:
    """What the lower side leads one to expect: its nearest sum, raised along a slope that both sides show."""
    if left > right:
        far_left, left, right, far_right = far_right, right, left, far_left
    slope = max(0, min(left - far_left, far_right - right, (right - left) / 2))
    return min(total, left + slope)


def is_small(hourly: Series, operation: Operation) -> bool:
    """Whether its highest likely minute would cost so little to provide for that its minutes need not be read."""
    small = SMALL_UNITS[operation]
    return hourly.peak_rate < small and max(possible_peaks(hourly), default=0) < small


def unforeseen_rise(minutes: Series, period: int) -> float:
    """How far a sample's minutes pass what `possible_peaks` makes of their sums. Other slots may hide as much."""
    width, values = period // 60, [value or 0 for value in minutes.values]
    slots = [values[first : first + width] for first in range(0, len(values) - width + 1, width)]
    foreseen = possible_peaks(replace(minutes, period=period, values=list(map(sum, slots))))
    rise = max((max(slot) / 60 - possible for slot, possible in zip(slots, foreseen, strict=True)), default=0)
    return rise if rise > (CLOSE_ENOUGH - 1) * minutes.peak_rate else 0  # less is the jitter of any traffic


class PeakThresholds(NamedTuple):
    """The shares of a lane's limit at which a finding changes, and the lowest such share of a partition's limit.

    They are held against `expect` times each peak. `of_index_writes` are further shares that only those lanes have.
    """

    expect: float
    utilizations: tuple[float, ...]
    key_utilization: float = 1
    of_index_writes: tuple[float, ...] = ()

    def _shares(self, lane: Lane) -> tuple[float, ...]:
        is_index_write = lane.index_name and lane.operation == "write"
        return self.utilizations + self.of_index_writes if is_index_write else self.utilizations

    def could_cross(self, possible_peak: float, known_peak: float, setup: LaneSetup) -> bool:
        """Whether the two peaks would give different findings."""
        if not setup.today:
            return False
        binding = setup.today.at_most if setup.today.provisioned else setup.today.at_once
        return any(known_peak < share * binding / self.expect <= possible_peak for share in self._shares(setup.lane))

    def could_matter(self, possible_peak: float, known_peak: float, setup: LaneSetup) -> bool:
        """Whether they would give different findings, or remedies of different sizes."""
        if not setup.today:
            return False
        limit = (setup.today.provisioned or setup.today.at_once) / self.expect
        notable = min(min(self._shares(setup.lane)) * limit, known_peak + NOTABLE_RISE * limit)
        is_notable = possible_peak >= notable and possible_peak > CLOSE_ENOUGH * known_peak
        return is_notable or self.could_cross(possible_peak, known_peak, setup)

    def key_could_matter(self, table: Table, index: str | None) -> bool:
        """Whether it would be a finding if all of this table's or index's traffic went to one key."""
        return self.expect * partitions_filled(table, index) >= self.key_utilization


def partitions_filled(table: Table, index: str | None) -> float:
    """The most that its reads and writes together may have been, in partitions."""
    uses = (use for use in table.use if use.lane.index_name == index)
    return sum(max(use.peak, use.possible_peak) / PARTITION_UNITS[use.lane.operation] for use in uses)

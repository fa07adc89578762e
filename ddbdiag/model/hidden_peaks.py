"""How high a minute could be inside a longer sum, and whether that could change what an audit says."""

from msgspec.structs import replace

from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.snapshot import Series

# As shares of a lane's limit: a rise that matters, and the lowest use at which a built-in rule speaks up.
NOTABLE_RISE, NOTABLE_USE = 0.3, 0.7
DECIDING_USES = (NOTABLE_USE, 0.8, 1, 1.05)  # where a built-in rule or a severity changes
CLOSE_ENOUGH = 1.1  # a peak this little above the known one is within any remedy's headroom


def highest_conceivable(series: Series) -> float:
    """The rate if the largest sum had all come in one minute."""
    return series.peak_rate * series.period / 60


def possible_peaks(series: Series) -> list[float]:
    """For each sum, the rate if all of its excess over its lower neighbour had come in one minute.

    This misses a spike that comes in every slot alike, but any sample of minutes shows such a one.
    """
    sums = [value or 0 for value in series.values]
    if len(sums) < 3:
        return [total / 60 for total in sums]
    # The newest slot is still filling, so it is no neighbour.
    levels = map(min, [sums[1], *sums[:-1]], sums, [*sums[1:-1], sums[-3], sums[-2]])
    return [level / series.period + (total - level) / 60 for total, level in zip(sums, levels, strict=True)]


def unforeseen_rise(minutes: Series, period: int) -> float:
    """How far a sample's minutes pass what `possible_peaks` makes of their sums. Other slots may hide as much."""
    width, values = period // 60, [value or 0 for value in minutes.values]
    slots = [values[first : first + width] for first in range(0, len(values) - width + 1, width)]
    foreseen = possible_peaks(replace(minutes, period=period, values=list(map(sum, slots))))
    rise = max((max(slot) / 60 - possible for slot, possible in zip(slots, foreseen, strict=True)), default=0)
    return rise if rise > (CLOSE_ENOUGH - 1) * minutes.peak_rate else 0  # less is the jitter of any traffic


def could_matter(possible_peak: float, known_peak: float, setup: LaneSetup, expect: float) -> bool:
    if not setup.today:
        return False
    binding = (setup.today.at_most if setup.today.provisioned else setup.today.at_once) / expect
    if any(known_peak < share * binding <= possible_peak for share in DECIDING_USES):
        return True
    limit = (setup.today.provisioned or setup.today.at_once) / expect
    notable = min(NOTABLE_USE * limit, known_peak + NOTABLE_RISE * limit)
    return possible_peak >= notable and possible_peak > CLOSE_ENOUGH * known_peak

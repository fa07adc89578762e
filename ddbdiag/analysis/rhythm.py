"""Whether the times at which something started keep a rhythm."""

import cmath
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median_low

from ddbdiag.window import DAY, MINUTE

JITTER_MINUTES = 10
REGULAR_SHARE = 0.7
MIN_DAYS = 4
RAYLEIGH_THRESHOLD = 3.5  # days with random hours pass this about once in fifty times


def period_of(starts: Sequence[int]) -> int | None:
    """The minutes from one start to the next, where most are alike."""
    gaps = [(later - earlier) / MINUTE for earlier, later in pairwise(starts)]
    usual = median_low(gaps) if gaps else 0
    regular = [gap for gap in gaps if abs(gap - usual) <= max(min(JITTER_MINUTES, usual / 5), 0.02 * usual)]
    if len(regular) < max(2, REGULAR_SHARE * len(gaps)):
        return None
    mean = fmean(regular)
    roundings = ((round(mean / unit) * unit, unit / 10 + 0.5) for unit in (60, 5, 1))
    return next(period for period, tolerance in roundings if abs(mean - period) <= tolerance)


def next_start(starts: Sequence[int], period_minutes: int | None, now: int) -> int | None:
    """None after two missed beats, since it may have stopped."""
    if not period_minutes:
        return None
    upcoming = (starts[-1] + beat * period_minutes * MINUTE for beat in (1, 2))
    return next((at for at in upcoming if at > now), None)


def keeps_daily_hours(starts: Sequence[int]) -> bool:
    """Whether it comes on most days, in the same part of the day. This is Rayleigh's test, with one vote a day."""
    by_day: dict[int, complex] = defaultdict(complex)
    for at in starts:
        by_day[at // DAY] += cmath.rect(1, math.tau * (at % DAY) / DAY)
    if len(by_day) < MIN_DAYS or 2 * len(by_day) <= max(by_day) - min(by_day) + 1:
        return False
    agreement = abs(sum(cmath.rect(1, cmath.phase(hours)) for hours in by_day.values()))
    return agreement**2 / len(by_day) >= RAYLEIGH_THRESHOLD

"""The times at which a lane's surges keep coming, if they keep any."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ddbdiag.analysis.arrays import Mask
from ddbdiag.analysis.long_demand import DAY_MINUTES
from ddbdiag.analysis.surges import SLOT_MINUTES
from ddbdiag.words import listed

Slots = NDArray[np.int64]

DAY_SLOTS = DAY_MINUTES // SLOT_MINUTES
HOUR_SLOTS = DAY_SLOTS // 24
PERIOD_HOURS = (2, 3, 4, 6, 8, 12, 24)  # cron can say these, and they leave decreases to spare
DAYS = ("Thursday", "Friday", "Saturday", "Sunday", "Monday", "Tuesday", "Wednesday")  # from the epoch's first
MARGIN_SLOTS = 1
MAX_RAISED_SHARE = 0.6  # of the period
LEAST_USED_SHARE = 0.7  # of the raises have to meet a surge
LEAST_DAYS_TO_TELL_WEEKDAYS = 13


class Timetable(NamedTuple):
    """A raise from slot `begins` of every `period`, for `length` slots. `days` is empty for every day."""

    period: int
    begins: int
    length: int
    days: tuple[int, ...] = ()

    def covers(self, slots: Slots) -> Mask:
        """Slots are counted from the epoch."""
        cycles, within = np.divmod(slots - self.begins, self.period)
        return (within < self.length) & (np.isin(cycles % 7, self.days) if self.days else True)

    @property
    def rises(self) -> str:
        return self._cron(self.begins, ",".join(name[:3].upper() for name in self._day_names))

    @property
    def returns(self) -> str:
        """On every day, so that it needs no thought for a raise that runs past midnight."""
        return self._cron((self.begins + self.length) % self.period, "")

    @property
    def in_words(self) -> str:
        """It names no clock time, since a page can be read in any time zone."""
        if self.days:
            return f"each {listed(self._day_names)}"
        return "each day" if self.period == DAY_SLOTS else f"every {self.period // HOUR_SLOTS} hours"

    @property
    def _day_names(self) -> list[str]:
        return [DAYS[day] for day in sorted(self.days, key=lambda day: (day + 3) % 7)]

    def _cron(self, slot: int, days: str) -> str:
        first_hour, minute = divmod(slot * SLOT_MINUTES, 60)
        hours = ",".join(map(str, range(first_hour, 24, self.period // HOUR_SLOTS)))
        return f"cron({minute} {hours} ? * {days} *)" if days else f"cron({minute} {hours} * * ? *)"


def timetable_of(surging: Slots, history: range) -> Timetable | None:
    """`surging` are slots of the history. The times of its earlier half have to foretell those of the later half."""
    middle = (history.start + history.stop) // 2
    earlier, later = surging[surging < middle], surging[surging >= middle]
    if not (earlier.size and later.size):
        return None
    for period in (hours * HOUR_SLOTS for hours in PERIOD_HOURS if 3 * hours * HOUR_SLOTS <= len(history)):
        whole = _around(surging, period, len(history))
        foretold = _around(earlier, period, len(history) if whole.days else 0)
        is_short = whole.length <= MAX_RAISED_SHARE * period
        if is_short and _is_used(whole, surging, history) and foretold.covers(later).all():
            return whole
    return None


def _around(surging: Slots, period: int, slots_of_history: int) -> Timetable:
    """The shortest raise that covers them all, with a margin."""
    times = np.unique(surging % period)
    gaps = np.diff(times, append=times[0] + period)
    widest = int(gaps.argmax())
    begins = int(times[(widest + 1) % len(times)] - MARGIN_SLOTS) % period
    days: tuple[int, ...] = ()
    if period == DAY_SLOTS and slots_of_history >= LEAST_DAYS_TO_TELL_WEEKDAYS * DAY_SLOTS:
        days = tuple(np.unique((surging - begins) // period % 7).tolist())
    return Timetable(period, begins, period - int(gaps[widest]) + 1 + 2 * MARGIN_SLOTS, days if len(days) < 6 else ())


def _is_used(timetable: Timetable, surging: Slots, history: range) -> bool:
    slots = np.arange(surging[0], history.stop)  # a job may be newer than the history
    raises, used = (
        len(np.unique((some - timetable.begins) // timetable.period))
        for some in (slots[timetable.covers(slots)], surging)
    )
    return used >= max(2, LEAST_USED_SHARE * raises)

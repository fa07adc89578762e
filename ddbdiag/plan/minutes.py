"""The traffic that a plan is held against."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ddbdiag.analysis.arrays import Values
from ddbdiag.window import HOUR, MINUTE, Window


@dataclass(eq=False)
class MinuteDemand:
    """Units a second in each minute from `start`. It arrives at `surge` times the usual level.

    It meets the schedules that are in force at `comes_at`, or without that, straight after the deploy.
    """

    start: int
    rates: Values
    surge: float = 1
    comes_at: int | None = None

    @property
    def window(self) -> Window:
        return Window(self.start, self.start + MINUTE * len(self.rates))

    @cached_property
    def peak(self) -> float:
        return float(self.rates.max(initial=0))

    @cached_property
    def busiest_time(self) -> int:
        """The start of the busiest hour. New bounds can come at any time, so they are taken to come then."""
        return self.start + HOUR * int(by_hour(self.rates).argmax())

    def around_peak(self, minutes: int) -> slice:
        """The busiest run of that length that holds the peak."""
        at = int(self.rates.argmax())
        first = max(0, at - minutes + 1)
        first += int(np.convolve(self.rates[first : at + minutes], np.ones(minutes), "valid").argmax())
        return slice(first, first + minutes)

    def times(self, multiple: float) -> "MinuteDemand":
        return replace(self, rates=multiple * self.rates)


def by_hour(minutes: Values) -> Values:
    return np.add.reduceat(minutes, np.arange(0, len(minutes), 60))

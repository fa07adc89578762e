"""The new work that reaches one caller in each second. It depends on the time alone, never on the run so far."""

import zlib
from functools import cache, cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.simulator.spec import DAY, CallerSpec, Surge, TableSpec

Floats = NDArray[np.float64]
MinuteNumbers = NDArray[np.int64]

BUSIEST_MINUTE = -60
# Even traffic of no roughness differs by this much from one minute to the next.
WOBBLE = 0.04
WANDER_MINUTES = 8
# Noise is cut off at this many standard deviations, so that a lane with room enough need not be run.
NOISE_BOUND = 2.5
# Primes, so that the noise does not come round at the same time each day.
WANDER_PERIOD, JITTER_PERIOD = 20_011, 499
SECONDS = np.arange(60)


@cache
def _day_shape(daily: float, pattern: int) -> Floats:
    """The multiple of the usual rate in each minute of a day."""
    wave = np.cos(2 * np.pi * (np.arange(DAY) - BUSIEST_MINUTE) / DAY)
    shape: Floats = (1 + daily * wave) * (1 + np.random.default_rng(pattern).uniform(-WOBBLE, WOBBLE, DAY))
    return shape


@lru_cache(maxsize=64)
def _days_shape(daily: float, pattern: int, low: int, high: int) -> Floats:
    return _day_shape(daily, pattern)[np.arange(low, high) % DAY]


@cache
def _wander() -> Floats:
    """A value for each minute, which forgets its past in about WANDER_MINUTES."""
    memory = np.exp(-np.arange(6 * WANDER_MINUTES) / WANDER_MINUTES)
    steps = np.random.default_rng(0).standard_normal(WANDER_PERIOD)
    walk = np.convolve(np.append(steps[1 - len(memory) :], steps), memory, "valid")
    wander: Floats = np.clip(walk / walk.std(), -NOISE_BOUND, NOISE_BOUND)
    return wander


@cache
def _jitter() -> Floats:
    """A row of seconds for each minute. Each row adds up to zero, so jitter leaves a minute's total alone."""
    half = np.clip(np.random.default_rng(1).standard_normal((JITTER_PERIOD, 30)), -NOISE_BOUND, NOISE_BOUND)
    return np.random.default_rng(2).permuted(np.hstack([half, -half]), axis=1)


def _surge_shape(surge: Surge, minutes_in: int) -> Floats:
    age = minutes_in + SECONDS / 60
    shape: Floats = surge.rate * (surge.pulse > SECONDS).astype(float)
    if minutes_in < surge.ramp:
        shape *= np.minimum(1, age / surge.ramp)
    if surge.fade:
        shape *= 0.5 ** (np.maximum(0, age - surge.ramp) / surge.fade)
    return shape


class SimulatedArrivals:
    """`peak` is the most that the usual traffic brings in any second."""

    def __init__(self, table: TableSpec, operation: Operation, caller: CallerSpec) -> None:
        if not 0 <= caller.roughness * NOISE_BOUND <= 1:
            raise ValueError(f"The roughness of {caller.name!r} must be from 0 to {1 / NOISE_BOUND}.")
        self._caller, self._growth, self._lane_name = caller, table.growth, f"{table.name} {operation}"
        self._pattern = zlib.crc32(self._lane_name.encode()) % 8
        self.peak = caller.rate * (1 + caller.daily) * (1 + WOBBLE) * (1 + caller.roughness * NOISE_BOUND) ** 2
        self.spans = [
            (surge.start - back * surge.every, surge.end - back * surge.every, surge)
            for surge in caller.surges
            for back in range(surge.repeats + 1)
        ]

    @cached_property
    def _noise_offset(self) -> int:
        return zlib.crc32(f"{self._lane_name} {self._caller.name} {self._caller.seed}".encode())

    @cached_property
    def _usual_day(self) -> list[float]:
        rates: list[float] = (self._caller.rate * _day_shape(self._caller.daily, self._pattern)).tolist()
        return rates

    def usual(self, low: int, high: int) -> Floats:
        """Each minute's units, without surges or growth."""
        caller = self._caller
        units = 60 * caller.rate * _days_shape(caller.daily, self._pattern, low, high)
        if caller.roughness:
            units *= 1 + caller.roughness * _wander()[(np.arange(low, high) + self._noise_offset) % WANDER_PERIOD]
        return units

    def is_usual(self, minute: int) -> bool:
        if minute >= self._growth[0] and self._growth[1] != 1:
            return False
        return not (self.spans and any(start <= minute < end for start, end, _ in self.spans))

    def seconds(self, minute: int) -> list[float]:
        """The units in each second of a minute."""
        usual, roughness = self._usual_day[minute % DAY], self._caller.roughness
        if not roughness and self.is_usual(minute):
            return [usual] * 60
        units = np.full(60, usual)
        for start, end, surge in self.spans:
            if start <= minute < end:
                units += _surge_shape(surge, minute - start) * _day_shape(0, self._pattern)[minute % DAY]
        if minute >= self._growth[0]:
            units *= self._growth[1]
        if roughness:
            at = minute + self._noise_offset
            units *= (1 + roughness * _wander()[at % WANDER_PERIOD]) * (1 + roughness * _jitter()[at % JITTER_PERIOD])
        each_second: list[float] = units.tolist()
        return each_second

"""How well each reading of an episode fits what is visible. A reading is the demand that it implies in each minute.

Demand does not jump because throttling starts or stops, and is about as rough during an incident as around it. Scores
are logarithms of likelihoods, with one for each reading.
"""

from collections.abc import Iterator
from math import hypot, sqrt
from typing import NamedTuple

import numpy as np

from ddbdiag.analysis.arrays import Mask, Values, amid, deciles, median, zeroed

LONGEST_BOUNDARY_MINUTES = 4
MODEL_ERROR = 0.06  # no caller follows its formula more closely than this
FALL_ERROR = 0.06  # a surge may begin to fade at once
CONTINUED_RISE = 0.25  # of the last minute's rise, for each minute that is skipped
STEP_CHANCE, STEP_SIZE = 0.12, 1.0  # that traffic really did jump in the same minute, and by how much, as a logarithm
USUAL_OVERLOAD, OVERLOAD_SPREAD = 0.5, 0.8  # the logarithm of demand over the limit
ROUGHNESS_SPREAD, LEAST_ROUGHNESS, FEWEST_MINUTES = 0.25, 0.004, 6
LEAST_CREDIT_SHARE = 0.25  # of a minute
LIMIT_MOVED = 1.15
SIZED_LIMIT = 100
QUEUE_SPEED_SPREAD = 0.25
MAX_BOUNDARIES = 4  # further ones repeat the same error of the model, and add no certainty


class Boundary(NamedTuple):
    """Demand in the minute `inside` should be near `level`, or if that is None, near that in the minute `beside`.

    Where credit ran out within seconds, the level is only a floor, and the demand may be any amount above it.
    """

    inside: int
    beside: int
    level: float | None
    rise: float
    is_floor: bool = False


class CallerEvidence:
    """`usable` minutes are exact and complete. `throttled` marks those with a refusal on any lane that callers pass."""

    def __init__(self, served: Values, refused: Values, held: Mask, throttled: Mask, usable: Mask) -> None:
        self._served, self._refused = served, refused
        # Callers that slow down may go a minute without a refusal, and still be holding back.
        amid_throttling = amid(throttled)
        changes = np.abs(np.diff(np.log(np.where(served > 0, served, np.nan))))
        larger, smaller = (pick(changes[:-1], changes[1:]) for pick in (np.maximum, np.minimum))
        between_levels = np.pad((larger > np.log(LIMIT_MOVED)) & (smaller > MODEL_ERROR / 2), 1)[: len(served)]
        self._calm = usable & ~throttled & ~amid_throttling  # these show the demand itself
        self.steady: Mask = usable & held & amid_throttling & ~between_levels  # held from start to end
        self.calm_roughness = _roughness(served[None], self._calm)[0]
        # A limit of a few units is a default that nobody sized, and so says little about the demand.
        self._vagueness = max(1, np.log(SIZED_LIMIT / (median(served[held]) or SIZED_LIMIT)))
        self.boundaries = list(self._boundaries())

    def level_score(self, wanted: Values, held: Mask) -> Values:
        """Demand is seldom dozens of times the limit."""
        overload = np.log(wanted[:, held].mean(axis=1) / self._served[held].mean())
        return np.log(_bell(overload - USUAL_OVERLOAD, self._vagueness * OVERLOAD_SPREAD, 4))

    def boundary_scores(self, wanted: Values) -> Values:
        """One column for each boundary."""
        scores, roughness = np.zeros((len(wanted), len(self.boundaries))), float(zeroed(self.calm_roughness))
        for column, (inside, beside, level, rise, is_floor) in enumerate(self.boundaries):
            jump, minutes = np.log(wanted[:, inside] / (level or wanted[:, beside])), abs(inside - beside)
            jump = np.minimum(jump, 0) if is_floor else jump
            noise = hypot(MODEL_ERROR, roughness * sqrt(minutes))
            up, down = hypot(noise, CONTINUED_RISE * rise * minutes), hypot(noise, FALL_ERROR)
            near = _bell(jump / np.where(jump > 0, up, down), 1, 6) * 2 / (up + down)
            stepped = _bell(jump, self._vagueness * STEP_SIZE, 4) * np.where(jump > 0, 1.8, 0.2)
            scores[:, column] = np.log((1 - STEP_CHANCE) * near + STEP_CHANCE * stepped)
        return scores * min(1, MAX_BOUNDARIES / max(1, len(self.boundaries)))

    def roughness_score(self, wanted: Values, expected: float | None = None) -> Values:
        """Zero for a reading that is just as rough as expected, and wherever too few minutes show it."""
        expected = self.calm_roughness if expected is None else expected
        seen, usual = (np.hypot(rough, LEAST_ROUGHNESS) for rough in (_roughness(wanted, self.steady), expected))
        spread = np.sqrt(
            ROUGHNESS_SPREAD**2 + sum(1.5 / max(1, minutes.sum()) for minutes in (self.steady, self._calm))
        )
        return zeroed(_against_best(np.log(seen / usual), spread))

    def flatness_score(self, tried: Values) -> float:
        """Zero where attempts came at one speed throughout, as a queue's do."""
        if self.steady.sum() < FEWEST_MINUTES:
            return 0
        spread = np.diff(np.log(deciles(tried[self.steady])))
        return float(_against_best(spread, QUEUE_SPEED_SPREAD)[0])

    def _boundaries(self) -> Iterator[Boundary]:
        served, clean = self._served, np.flatnonzero(self._calm | self.steady)
        starts, ends = clean[:-1], clean[1:]
        near = (ends - starts <= LONGEST_BOUNDARY_MINUTES) & ~(self._calm[starts] & self._calm[ends])
        for earlier, later in zip(starts[near].tolist(), ends[near].tolist(), strict=True):
            if self._calm[earlier] or self._calm[later]:
                yield self._edge(*((later, earlier) if self._calm[earlier] else (earlier, later)))
            elif later - earlier > 1 and not 1 / LIMIT_MOVED < served[later] / served[earlier] < LIMIT_MOVED:
                yield Boundary(later, earlier, None, 0)
        # Traffic that starts from nothing has no calm minute, and may have started at any second of its first.
        for inside in (np.flatnonzero(self.steady[2:] & ~(served[:-2] > 0)) + 2).tolist():
            if served[inside - 1] > LIMIT_MOVED * served[inside]:
                yield Boundary(inside, inside - 1, self._speed_on_credit(inside - 1, inside)[0], 0, is_floor=True)

    def _speed_on_credit(self, partial: int, inside: int) -> tuple[float, bool]:
        """In the minute in which credit ran out, the share of the usual refusals says when, and so how fast it went.

        The second value says that the credit lasted only seconds.
        """
        served, on_credit = self._served, 1 - self._refused[partial] / self._refused[inside]
        extra = (served[partial] - served[inside]) / max(on_credit, LEAST_CREDIT_SHARE)
        return float(served[inside] + extra), on_credit < LEAST_CREDIT_SHARE / 2

    def _edge(self, inside: int, beside: int) -> Boundary:
        served, inward = self._served, 1 if inside > beside else -1
        further = beside - inward
        levels = [served[further if 0 <= further < len(served) and self._calm[further] else beside], served[beside]]
        partial, is_floor = beside + inward, False
        if served[partial] > max(LIMIT_MOVED * served[inside], served[beside]) and inward > 0:
            (speed, is_floor), beside = self._speed_on_credit(partial, inside), partial
            levels.append(speed)
        rise = float(np.clip(np.log(levels[-1] / levels[-2]), 0, 1.5))
        return Boundary(inside, beside, float(levels[-1]), rise, is_floor)


def _bell(deviation: Values, spread: float, tail: int) -> Values:
    """Student's t, near enough: the lower `tail`, the less that one odd figure decides."""
    density: Values = 0.38 / spread * (1 + (deviation / spread) ** 2 / tail) ** (-(tail + 1) / 2)
    return density


def _against_best(deviation: Values, spread: float) -> Values:
    """The score of a deviation, where none at all scores zero."""
    return np.log(_bell(deviation, spread, 4) / _bell(np.zeros(1), spread, 4))


def _roughness(curves: Values, usable: Mask) -> Values:
    """For each curve, the usual change from one minute to the next as a share, with trends and steps left out."""
    inner = np.flatnonzero(usable[:-2] & usable[1:-1] & usable[2:]) + 1
    if len(inner) < FEWEST_MINUTES:
        return np.full(len(curves), np.nan)
    bends = np.sort(np.abs(np.log(curves[:, inner - 1] * curves[:, inner + 1] / curves[:, inner] ** 2)), axis=1)
    roughness: Values = bends[:, : int(0.85 * len(inner))].mean(axis=1)
    return roughness

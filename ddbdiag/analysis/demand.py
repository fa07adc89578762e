"""What callers wanted. Consumption leaves out what was refused, and throttle events count every retry."""

from functools import cached_property

import numpy as np

from ddbdiag.analysis.arrays import Values, median, peak, ratio, zeroed
from ddbdiag.analysis.incidents import Episode
from ddbdiag.dynamodb import metric_names as names

USUAL_ATTEMPTS, MOST_ATTEMPTS = 4, 10  # SDK defaults: today's, and the highest of older ones
BATCH_ATTEMPTS = 3  # nothing resends a batch's items unless the caller does
BATCH_ITEMS = 25
LEAST_UNITS = {"read": 0.5, "write": 1.0}
MOST_UNITS = 400  # one item of 400 KB; a page of reads costs less
STEADY = 1.15
WORST_MINUTES = 5


def least_demand(admitted: Values, refused: Values, attempts: int) -> Values:
    """If each attempt is refused with the same chance p, a request makes 1 + p + … + p^(attempts-1) of them."""
    tried = admitted + refused
    chance = zeroed(ratio(refused, tried))
    return np.where(np.isfinite(admitted), tried / sum(chance**retry for retry in range(attempts)), np.nan)


def most_demand(admitted: Values, refused: Values, attempts: int) -> Values:
    """If no retry ever gets through, every so many refusals are one lost request."""
    return admitted + refused / attempts


class DemandEstimate:
    """Rates are in the lane's units a second. `sdk_attempts` is what the user knows their SDK to make."""

    def __init__(self, episode: Episode, sdk_attempts: int | None) -> None:
        self._episode, self._sdk_attempts = episode, sdk_attempts
        self._throttled = episode.events > 0
        self._admitted = episode.entrance.consumed
        # Every lane that holds writes back hides some of the same demand.
        blocking = [lane.events for lane in episode.peers.values() if lane.index and lane.operation == "write"]
        self._events = np.where(self._throttled, np.max([episode.events, *blocking], axis=0), 0)

    @cached_property
    def batch_share(self) -> float:
        """The share of events that no throttled call accounts for, while batches were being written."""
        calls, events = self._episode.calls, self._episode.events
        if not any(made[self._throttled].any() for api, (made, _) in calls.items() if api.startswith("Batch")):
            return 0.0
        accounted = sum(refused[self._throttled].sum() for api, (_, refused) in calls.items() if "Batch" not in api)
        return float(max(0, 1 - accounted / events.sum()))

    @cached_property
    def request_units(self) -> float:
        """What one throttle event stands for: a request, or one item of a batch."""
        entrance, throttled = self._episode.entrance, self._throttled & np.isfinite(self._admitted)
        metric = names.consumed(entrance.operation)
        items = sum(
            made[throttled].sum() * (BATCH_ITEMS if api.startswith("Batch") else 1)
            for api, (made, _) in self._episode.calls.items()
        )
        units = 60 * self._admitted[throttled].sum() / items if items else 0
        # Calls are counted for the whole table, which understates the cost of reads where it has indexes.
        shared = entrance.operation == "read" and len(entrance.setup.siblings) > 2
        if not items or (shared and not self.batch_share):
            average = median(entrance.minutes.samples(metric, "Average", entrance.index)[throttled]) or 0
            units = max(units, average if average <= MOST_UNITS else 0)
        costliest = peak(entrance.minutes.samples(metric, "Maximum", entrance.index)[throttled]) or MOST_UNITS
        return float(max(min(units, costliest, MOST_UNITS), LEAST_UNITS[entrance.operation]))

    @cached_property
    def throttled_share(self) -> tuple[float | None, float]:
        """The share of attempts refused and their number, in the worst five minutes."""
        return max(self.five_minute_harm, key=lambda harm: (harm[0] or 0, harm[1]))

    @cached_property
    def five_minute_harm(self) -> list[tuple[float | None, float]]:
        """Share and events for every five minutes of the episode. The share is None without consumption."""
        span, window = self._episode.span, np.ones(WORST_MINUTES)
        around = slice(max(0, span.start - WORST_MINUTES + 1), span.stop + WORST_MINUTES - 1)
        events, admitted = self._episode.events[around], 60 * self._admitted[around] / self.request_units
        # The newest consumption may not be in yet; the minutes before it stand in.
        admitted = np.where(np.isfinite(admitted), admitted, median(admitted[-2 * WORST_MINUTES :]) or np.nan)
        refused, served = (np.convolve(values, window, "valid") for values in (events, admitted))
        shares = ratio(refused, refused + served).tolist()
        return [
            (None if np.isnan(share) else share, count) for share, count in zip(shares, refused.tolist(), strict=True)
        ]

    def fanout(self, consumed: Values) -> float:
        """A lane's units for each unit at the entrance: before the trouble or during it, whichever is more."""
        ratios, span = ratio(consumed, self._admitted), self._episode.span
        return max(median(ratios[max(0, span.start - 30) : span.start]) or 0, median(ratios[self._throttled]) or 0)

    @cached_property
    def own_fanout(self) -> float:
        lane = self._episode.lane
        return 1.0 if lane is self._episode.entrance else self.fanout(lane.consumed) or 1.0

    @cached_property
    def _refused(self) -> Values:
        return self._events * self.request_units / 60

    @cached_property
    def measured_attempts(self) -> int | None:
        """Steady minutes on burst credit, or just after relief, show the true demand, and so the retries."""
        span, admitted = self._episode.span, self._admitted
        if self._episode.lane.minutes.resolution[span].max() > 1:
            return None
        whole = np.flatnonzero(self._throttled)[1:-1]  # the first and last minutes are only partly throttled
        for calm, beside in (
            (admitted[max(0, span.start - 2) : span.start], whole[:3]),
            (admitted[span.stop :][:2], whole[-8:]),
        ):
            if len(calm) == 2 and calm.max() <= STEADY * calm.min():
                telling = beside[STEADY * admitted[beside] <= calm.max()]
                for attempts in range(MOST_ATTEMPTS, 0, -1) if telling.size else ():
                    estimate = least_demand(admitted[telling], self._refused[telling], attempts)
                    if (median(estimate) or 0) >= 0.97 * calm.max():
                        return attempts
        return None

    @cached_property
    def attempts(self) -> tuple[int, int, int]:
        """For the low, the likely and the high estimate. An SDK stops retrying once its retry budget is spent."""
        if known := self._sdk_attempts if self.batch_share < 0.5 else None:
            return known, known, max(1, known - 1)
        if measured := self.measured_attempts:
            return measured + 1, measured, measured
        return MOST_ATTEMPTS, BATCH_ATTEMPTS if self.batch_share >= 0.5 else USUAL_ATTEMPTS, 1

    @cached_property
    def _curves(self) -> list[Values]:
        # Unless unthrottled minutes vouch for a lower figure, err high: too small a fix wakes someone twice.
        likely = least_demand if self.attempts[1] == self.measured_attempts else most_demand
        return [
            np.fmax(self.own_fanout * model(self._admitted, self._refused, attempts), self._episode.lane.consumed)
            for model, attempts in zip((least_demand, likely, most_demand), self.attempts, strict=True)
        ]

    @property
    def low_curve(self) -> Values:
        return self._curves[0]

    @property
    def curve(self) -> Values:
        """The likely demand in each minute of the stretch."""
        return self._curves[1]

    @cached_property
    def peaks(self) -> tuple[float, float, float] | None:
        """The low, likely and high estimates of the peak. None where consumption is not known."""
        span = self._episode.span
        around = slice(max(0, span.start - WORST_MINUTES), span.stop + 2)
        if peak(self._admitted[span]) is None:
            return None
        low, likely, high = (peak(curve[around]) or 0 for curve in self._curves)
        return low, likely, high

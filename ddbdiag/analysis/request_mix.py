"""What each API's requests cost, and so how many units were refused and whose traffic grew."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ddbdiag.analysis.arrays import Span, Values, median, peak, ratio, zeroed
from ddbdiag.analysis.incidents import Episode
from ddbdiag.dynamodb import metric_names as names

MAX_BATCH_ITEMS = {"read": 100, "write": 25}
LEAST_UNITS = {"read": 0.5, "write": 1.0}
MAX_UNITS = 400  # one item of 400 KB; a page of reads costs less
NEARBY_MINUTES = 60
DRIVING_SHARE = 0.65  # of all the growth
MATERIAL_GROWTH = 0.15  # of what was served


class Driver(NamedTuple):
    """Rates are in the entrance's units a second. `unit_cost` is that of one request, page or batch item."""

    api: str
    before: float
    during: float
    others_before: float
    unit_cost: float
    others_refused: bool

    @property
    def name(self) -> str:
        """The API as AWS names it, without the kind of statement."""
        return self.api.partition(" ")[0]


def is_batch(api: str) -> bool:
    return api.startswith("Batch")


class RequestMix:
    """Everything here is measured at the entrance, where callers are refused."""

    def __init__(self, episode: Episode) -> None:
        self._episode, self._entrance, self._calls = episode, episode.entrance, episode.calls
        self._throttled = episode.events > 0
        # Every lane that holds writes back hides some of the same demand.
        blocking = [lane.events for lane in episode.peers.values() if lane.index and lane.operation == "write"]
        self._events = np.where(self._throttled, np.max([episode.events, *blocking], axis=0), 0)
        self._batches = [api for api, (made, _) in self._calls.items() if is_batch(api) and made[self._throttled].any()]

    @cached_property
    def _handed_back(self) -> Values:
        """The events that no throttled call accounts for, while batches were being sent."""
        singles = sum(refused for api, (_, refused) in self._calls.items() if not is_batch(api))
        return np.maximum(0, self._events - singles) if self._batches else np.zeros(len(self._events))

    @cached_property
    def batch_share(self) -> float:
        return float(self._handed_back.sum() / self._events.sum())

    def _statistic(self, name: str) -> Values:
        entrance = self._entrance
        return entrance.minutes.samples(names.consumed(entrance.operation), name, entrance.index)[self._throttled]

    @cached_property
    def _sent(self) -> dict[str, Values]:
        """The calls that count towards consumption. A batch's refused items are taken off again."""
        return {api: made + refused if api in self._batches else made for api, (made, refused) in self._calls.items()}

    @cached_property
    def _costs(self) -> tuple[dict[str, float], float]:
        """The units of a call to each API, and of one batch item: those that best add up to the consumption."""
        span, lane, average = self._episode.span, self._entrance, median(self._statistic("Average")) or 0
        least, costliest = LEAST_UNITS[lane.operation], peak(self._statistic("Maximum")) or MAX_UNITS
        rows = np.isfinite(lane.consumed) & lane.minutes.settled
        rows[: max(0, span.start - NEARBY_MINUTES)] = rows[span.stop + NEARBY_MINUTES :] = False
        counts = np.column_stack([*self._sent.values(), -self._handed_back])[rows]
        if not counts[:, :-1].any():
            usual = float(np.clip(average, least, MAX_UNITS))
            return dict.fromkeys(self._calls, usual), usual
        most_items, units = MAX_BATCH_ITEMS[lane.operation], 60 * lane.consumed[rows]
        guess = np.array([*(most_items if is_batch(api) else 1 for api in self._sent), 1.0])
        guess *= units.sum() / max(1, (counts[:, :-1] @ guess[:-1]).sum())
        # APIs that rise and fall together cannot be told apart, and then keep the guess that they cost alike.
        lengths = np.maximum(1, np.linalg.norm(counts, axis=0))
        *fitted, item = guess + np.linalg.lstsq(counts / lengths, units - counts @ guess, rcond=0.02)[0] / lengths
        least = self._least_cost(average)
        by_api = {
            api: float(max(least, cost if is_batch(api) else min(cost, costliest, MAX_UNITS)))
            for api, cost in zip(self._sent, fitted, strict=True)
        }
        whole = max((by_api[api] for api in self._batches), default=0)
        # CloudWatch may sample a batch whole or by the item. By the item, the average is the item's cost.
        if len(self._calls) == 1 and 0 < average < whole / 2:
            item = average
        return by_api, float(max(least, min(max(item, whole / most_items), costliest, MAX_UNITS)))

    def _least_cost(self, average: float) -> float:
        """Calls are counted for the whole table, which understates the cost of reads where it has indexes."""
        lane, least = self._entrance, LEAST_UNITS[self._entrance.operation]
        if lane.operation == "write" or len(lane.setup.siblings) <= 2 or self._batches:
            return least
        averages = lane.minutes.samples(names.consumed("read"), "Average", lane.index)
        cheapest = average if len(self._calls) == 1 else min(average, median(averages[~self._throttled]) or least)
        return max(least, min(cheapest, MAX_UNITS))

    @cached_property
    def refused(self) -> Values:
        """In units a second, with every retry counted."""
        (by_api, item), singles = self._costs, [api for api in self._calls if not is_batch(api)]
        refused_calls = np.array([self._calls[api][1] for api in singles]).reshape(-1, len(self._events))
        refused_units = np.array([by_api[api] for api in singles]) @ refused_calls
        usual = refused_units[self._throttled].sum() / (refused_calls[:, self._throttled].sum() or np.nan)
        if np.isnan(usual):
            made = {api: self._calls[api][0][self._throttled].sum() for api in singles}
            usual = sum(by_api[api] * made[api] for api in singles) / total if (total := sum(made.values())) else item
        cost = zeroed(ratio(refused_units, refused_calls.sum(axis=0)))
        return ((self._events - self._handed_back) * np.where(cost > 0, cost, usual) + self._handed_back * item) / 60

    @cached_property
    def request_units(self) -> float:
        """What one throttle event stands for: a request, or one item of a batch."""
        return float(60 * self.refused.sum() / self._events.sum())

    @cached_property
    def _served(self) -> dict[str, Values]:
        """Each API's units a second."""
        by_api, item = self._costs
        served = {api: by_api[api] * sent / 60 for api, sent in self._sent.items()}
        for api in self._batches:
            served[api] = np.maximum(0, served[api] - self._handed_back * item / 60 / len(self._batches))
        return served

    def driver(self, before: Span, during: Span) -> Driver | None:
        """The API whose served traffic grew. A victim's attempts grow too, as it retries, but it is served no more."""
        (by_api, item), served = self._costs, self._served
        if not served:
            return None
        # Where the minutes before were not read, only a scan is taken to be the newcomer.
        is_seen, consumed = before.start < before.stop, self._entrance.consumed
        rates = {api: (median(units[before]) or 0, median(units[during]) or 0) for api, units in served.items()}
        growth = {api: max(0, later - earlier) for api, (earlier, later) in rates.items()}
        api, total = max(growth, key=growth.__getitem__), median(consumed[during]) or np.inf
        stands_out = growth[api] > max(DRIVING_SHARE * sum(growth.values()), MATERIAL_GROWTH * total)
        if not stands_out or not (is_seen or api == "Scan"):
            return None
        return Driver(
            api,
            *rates[api],
            others_before=max(0, (median(consumed[before]) or 0) - rates[api][0] if is_seen else total - rates[api][1]),
            unit_cost=item if is_batch(api) else by_api[api],
            others_refused=self._were_others_refused(api),
        )

    def _were_others_refused(self, api: str) -> bool:
        return any(refused[self._throttled].any() for other, (_, refused) in self._calls.items() if other != api)

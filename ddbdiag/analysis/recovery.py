"""Whether a fix worked. Silence proves that only while the traffic is above the old limit, and not on burst credit."""

from typing import Literal, NamedTuple

import numpy as np

from ddbdiag.analysis.arrays import Span, median, peak
from ddbdiag.analysis.lanes import LaneMinutes
from ddbdiag.analysis.setting_change import SettingChange
from ddbdiag.dynamodb.limits import Limit
from ddbdiag.model.finding import PROVING_MINUTES, RecoveryState
from ddbdiag.model.settings import Setting

ABOVE_OLD_LIMIT = 1.03
CLEARLY_ABOVE = 1.2
STILL_THROTTLED_MINUTES = 2
STRAY_SHARE = 0.001  # of the events in a minute before the fix

_CEILINGS = ("capacity", "maximum", "scaling-maximum")
# The settings that ease each limit, with the minutes that each may take to act.
_EASED_BY: dict[Limit, dict[Setting, int]] = {
    "provisioned": {
        "capacity": 1,
        "on-demand": 8,
        "scaling-maximum": 15,
        "scaling-suspended": 15,
        "scaling-target": 15,
    },
    "maximum": {"maximum": 1},
    "key-range": {"warm": 12},
}


class FixOutcome(NamedTuple):
    """`traffic` is the most that was served in the clean minutes, in units a second.

    `reason` says why it is not enough or is untested. `undone_by` is the change that took it back, if that is known.
    """

    change: SettingChange
    state: RecoveryState
    clean_minutes: int
    old_limit: float
    traffic: float
    reason: Literal["throttled", "on-credit", "undone", "traffic-left", "peak-would-not-fit"] | None = None
    undone_by: SettingChange | None = None

    def against_demand(self, least_peak: float, lane: LaneMinutes) -> "FixOutcome":
        """Clean minutes prove nothing about a peak that has not come back, and that the new limit could not carry."""
        if self.state == "confirmed" and (today := lane.setup.today) and least_peak > CLEARLY_ABOVE * today.at_most:
            return self._replace(state="untested", reason="peak-would-not-fit")
        return self


def find_fix_outcome(lane: LaneMinutes, passed: list[LaneMinutes], span: Span, limits: set[Limit]) -> FixOutcome | None:
    """The last change by a person that eased one of `limits`. `passed` are the lanes that its callers go through."""
    minutes, waits = lane.minutes, {name: wait for limit in limits for name, wait in _EASED_BY.get(limit, {}).items()}
    since = [
        it for it in lane.timeline.changes if it.by == "person" and not it.failed and it.at > minutes.time(span.start)
    ]
    eased = [change for change in since if change.setting in waits and _eases(change, lane)]
    if not eased:
        return None
    # One call can set several things at once, and then the quickest of them counts.
    change = min((it for it in eased if it.at >= eased[-1].at - 60), key=lambda it: waits[it.setting])
    first = minutes.minute(change.at)
    throttled = np.flatnonzero(lane.events[span.start : max(span.start + 1, min(first, span.stop))]) + span.start
    old_limit = median(lane.consumed[throttled[-3:]]) or np.inf
    published = np.flatnonzero(np.isfinite(lane.consumed[first:])) + first
    if not published.size:
        return FixOutcome(change, "untested" if change.at >= minutes.end else "waiting", 0, old_limit, 0)
    if undone := _undone(lane, change, old_limit):
        return undone
    refusing = np.sum([it.events for it in passed], axis=0) > STRAY_SHARE * (median(lane.events[throttled]) or 0)
    refused = np.flatnonzero(refusing[first:]) + first
    clean = published[published > (refused[-1] if refused.size else -1)]
    consumed, capacity = lane.consumed[clean], lane.timeline.capacity[clean]
    on_credit = (capacity > 0) & (consumed > capacity)
    proving = (consumed > ABOVE_OLD_LIMIT * old_limit) & ~on_credit
    late = refused[(refused >= first + waits[change.setting]) & (lane.events[refused] > 0)]
    easing = FixOutcome(change, "waiting", len(clean), old_limit, peak(consumed) or 0)
    if on_credit.sum() >= PROVING_MINUTES and np.nanmean(consumed[-PROVING_MINUTES:] - capacity[-PROVING_MINUTES:]) > 0:
        return easing._replace(state="not-enough", reason="on-credit")
    if proving.sum() >= PROVING_MINUTES:
        return easing._replace(state="confirmed")
    if len(late) >= STILL_THROTTLED_MINUTES:
        return easing._replace(state="not-enough", reason="throttled")
    if len(clean) >= PROVING_MINUTES and not (proving | on_credit)[-PROVING_MINUTES:].any():
        return easing._replace(state="untested", reason="traffic-left")
    return easing


def _undone(lane: LaneMinutes, change: SettingChange, old_limit: float) -> FixOutcome | None:
    """Where a limit has been lowered again since, to less than the traffic that the fix let through."""
    today, first = lane.setup.today, lane.minutes.minute(change.at)
    if not today:
        return None
    later = (it for it in lane.timeline.changes if it.at > change.at and it.by == "person" and not it.failed)
    cut = next((it for it in later if it.setting in _CEILINGS and 0 < it.new == today.at_most != it.old), None)
    traffic = peak(lane.consumed[first : lane.minutes.minute(cut.at) if cut else None]) or 0
    is_lower = cut or (change.setting in _CEILINGS and today.at_most < change.new)
    if is_lower and today.at_most < max(traffic, ABOVE_OLD_LIMIT * old_limit):
        return FixOutcome(change, "not-enough", 0, old_limit, traffic, "undone", cut)
    return None


def _eases(change: SettingChange, lane: LaneMinutes) -> bool:
    capacity = lane.timeline.capacity[min(lane.minutes.minute(change.at - 60), lane.minutes.count - 1)]
    match change.setting:
        case "capacity":
            return change.new > change.old > 0
        case "maximum":
            return (
                not change.new or change.new > np.nan_to_num(change.old, nan=np.nanmax([0, *lane.timeline.maximum])) > 0
            )
        case "scaling-maximum":
            return bool(change.new > capacity and not change.new <= change.old)
        case "scaling-suspended":
            return not change.new
    return bool(change.new)

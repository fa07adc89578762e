"""Whether a fix worked. Silence proves that only while the traffic is above the old limit, and not on burst credit."""

from typing import Literal, NamedTuple

import numpy as np

from ddbdiag.analysis.arrays import Mask, Span, median, peak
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


def find_fix_outcome(
    lane: LaneMinutes, passed: list[LaneMinutes], span: Span, limits: set[Limit], until: float
) -> FixOutcome | None:
    """Of the last change before `until` that eased one of `limits`. `passed` are the lanes that callers go through."""
    minutes, waits = lane.minutes, {name: wait for limit in limits for name, wait in _EASED_BY.get(limit, {}).items()}
    if not (change := _last_fix(lane, waits, minutes.time(span.start), until)):
        return None
    first = minutes.minute(change.at)
    throttled = np.flatnonzero(lane.events[span.start : max(span.start + 1, min(first, span.stop))]) + span.start
    old_limit = median(lane.consumed[throttled[-3:]]) or np.inf
    if not np.isfinite(lane.consumed[first:]).any():
        return FixOutcome(change, "untested" if change.at >= minutes.end else "waiting", 0, old_limit, 0)
    refusing = np.sum([other.events for other in passed], axis=0) > STRAY_SHARE * (median(lane.events[throttled]) or 0)
    return _undone(lane, change, old_limit) or _tried(lane, change, old_limit, refusing, waits[change.setting])


def _last_fix(lane: LaneMinutes, waits: dict[Setting, int], since: int, until: float) -> SettingChange | None:
    made = [change for change in lane.timeline.by_hand if since < change.at <= until and change.setting in waits]
    eased = [change for change in made if _eases(change, lane)]
    # One call can set several things at once, and then the quickest of them counts.
    last_call = [change for change in eased if change.at >= eased[-1].at - 60]
    return min(last_call, key=lambda change: waits[change.setting], default=None)


def _tried(lane: LaneMinutes, change: SettingChange, old_limit: float, refusing: Mask, wait: int) -> FixOutcome:
    """What the minutes since the change show. It may take `wait` minutes to act."""
    first = lane.minutes.minute(change.at)
    published = np.flatnonzero(np.isfinite(lane.consumed[first:])) + first
    refused = np.flatnonzero(refusing[first:]) + first
    clean = published[published > refused.max(initial=-1)]
    consumed, capacity = lane.consumed[clean], lane.timeline.capacity[clean]
    on_credit = (capacity > 0) & (consumed > capacity)
    proving = (consumed > ABOVE_OLD_LIMIT * old_limit) & ~on_credit
    late = refused[(refused >= first + wait) & (lane.events[refused] > 0)]
    waiting = FixOutcome(change, "waiting", len(clean), old_limit, peak(consumed) or 0)
    if on_credit.sum() >= PROVING_MINUTES and np.nanmean(consumed[-PROVING_MINUTES:] - capacity[-PROVING_MINUTES:]) > 0:
        return waiting._replace(state="not-enough", reason="on-credit")
    if proving.sum() >= PROVING_MINUTES:
        return waiting._replace(state="confirmed")
    if len(late) >= STILL_THROTTLED_MINUTES:
        return waiting._replace(state="not-enough", reason="throttled")
    if len(clean) >= PROVING_MINUTES and not (proving | on_credit)[-PROVING_MINUTES:].any():
        return waiting._replace(state="untested", reason="traffic-left")
    return waiting


def _undone(lane: LaneMinutes, fix: SettingChange, old_limit: float) -> FixOutcome | None:
    """Where a limit has been lowered again since, to less than the traffic that the fix let through."""
    today, first = lane.setup.today, lane.minutes.minute(fix.at)
    if not today:
        return None
    later = (change for change in lane.timeline.by_hand if change.at > fix.at and change.setting in _CEILINGS)
    cut = next((change for change in later if 0 < change.new == today.at_most != change.old), None)
    traffic = peak(lane.consumed[first : lane.minutes.minute(cut.at) if cut else None]) or 0
    is_lower = cut or (fix.setting in _CEILINGS and today.at_most < fix.new)
    if is_lower and today.at_most < max(traffic, ABOVE_OLD_LIMIT * old_limit):
        return FixOutcome(fix, "not-enough", 0, old_limit, traffic, "undone", cut)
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

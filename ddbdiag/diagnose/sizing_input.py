"""What a remedy for an incident has to put right."""

import math
from dataclasses import replace

import numpy as np

from ddbdiag.analysis.arrays import zeroed
from ddbdiag.analysis.demand import Peaks
from ddbdiag.analysis.phase_facts import PhaseFacts
from ddbdiag.analysis.setting_change import SettingChange
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.replay import Limits
from ddbdiag.model.place import Lane
from ddbdiag.remedies.sizing_input import TRIAL_MULTIPLE, SizingInput
from ddbdiag.window import HOUR, MINUTE, Window
from ddbdiag.words import significant

ABOVE_THE_LEAST = 1.15
ACTION_LAG_SECONDS = 10 * MINUTE  # from a scheduled action to the capacity that it brings
SCHEDULE_MARGIN_MINUTES = 15


def sizing_input_of(facts: PhaseFacts, peaks: Peaks | None, replayed: slice, headroom: float) -> SizingInput:
    episode, lane, limit, scaling, fix = (
        facts.episode,
        facts.lane,
        facts.phase.limit,
        facts.scaling,
        facts.episode.fix_outcome,
    )
    state = fix.state if fix else None
    sizing = SizingInput(
        setup=facts.setup,
        limit=limit if facts.phase.named else None,
        peak=None,
        headroom=headroom,
        window=Window(episode.start, episode.end),
        events=float(episode.events.sum()),
        curve_start=lane.minutes.time(replayed.start),
        refused_then=60 * float(zeroed(facts.demand.curve - lane.consumed)[replayed].sum()),
        scaling_stood_still=scaling.state == "stalled",
        scaling_failed=scaling.state in ("stalled", "failing"),
        refused_raise=max((activity.capacity or 0 for activity in scaling.failed_raises), default=0),
        ongoing=episode.ongoing_now,
        urgent=episode.ongoing_now or state == "not-enough",
        # That a fix worked in a past window says nothing of whether to keep it today.
        recovery=state if state == "not-enough" or not episode.in_past_window else None,
    )
    if limit == "provisioned":
        sizing.capacity_then = int(np.nan_to_num(lane.timeline.capacity[facts.phase.span.start])) or None
        stuck = ("at its maximum",) if episode.ongoing_now else ("at its maximum", "stalled", "off")
        sizing.scaling_was_stuck = scaling.state in stuck
    if peaks or limit == "provisioned":
        sizing.held_at = _held_at(facts)
    return _with_demand(sizing, facts, peaks, replayed) if peaks else sizing


def _with_demand(sizing: SizingInput, facts: PhaseFacts, peaks: Peaks, replayed: slice) -> SizingInput:
    lane, fix = facts.lane, facts.episode.fix_outcome
    consumed, own_limit = (facts.phase.typical(values) or 0 for values in (lane.consumed, lane.own_limit))
    # A build's share is in no metric, and goes on for as long as the build does.
    is_building = bool(facts.index_building and facts.setup.resource and facts.setup.resource.backfilling)
    unseen, peak = max(0, own_limit - consumed) if is_building else 0, max(peaks.likely, _too_little(facts))
    if peaks.open_ended and is_building == bool(facts.index_building):
        peak = max(peak, ABOVE_THE_LEAST * peaks.low, TRIAL_MULTIPLE * consumed / sizing.headroom)
    if fix and fix.state in ("confirmed", "not-enough"):
        peak = max(peak, significant(fix.traffic))
    return replace(
        sizing,
        peak=peak + unseen or None,
        peak_range=(peaks.low, peaks.high),
        open_ended=peaks.open_ended or is_building,
        cannot_recur=bool(facts.index_building) and not is_building,
        curve=(zeroed(facts.demand.curve) + unseen * (facts.episode.events > 0))[replayed].tolist(),
        companions=_companions(facts, peaks.low, peak) if peak else {},
        suggested=_retimed(facts, peaks.low),
    )


def _held_at(facts: PhaseFacts) -> float | None:
    lane, limit = facts.lane, facts.phase.limit
    held_at = facts.phase.typical(lane.own_limit if limit in ("provisioned", "maximum") else lane.consumed)
    if limit == "key-range":
        held_at = next(iter(facts.plateaus), None)
    return max(held_at or 0, _too_little(facts)) or None


def _too_little(facts: PhaseFacts) -> int:
    """What today's settings serve, if they are a fix that fell short."""
    fix, today = facts.episode.fix_outcome, facts.setup.today
    return today.at_once if fix and today and fix.state == "not-enough" and fix.reason != "undone" else 0


def _retimed(facts: PhaseFacts, least: float) -> Limits | None:
    """Today's settings with a scheduled action moved, if it would have given enough by coming later or sooner."""
    episode, cut = facts.episode, facts.last_capacity_change
    began = facts.lane.minutes.time(min(facts.overload.start, episode.span.start))
    if cut and cut.by == "schedule" and cut.tightens and least <= cut.old:
        return None if episode.ongoing else _with_action_moved(facts, cut, (episode.end - cut.at) // MINUTE)
    for rise in facts.lane.timeline.of("capacity"):
        if (
            rise.by == "schedule"
            and rise.new >= least
            and began < rise.at <= min(episode.end + 2 * MINUTE, began + HOUR)
        ):
            return _with_action_moved(facts, rise, (began - rise.at) // MINUTE)
    return None


def _with_action_moved(facts: PhaseFacts, change: SettingChange, minutes: int) -> Limits | None:
    """The action behind this change comes `minutes` and a margin later, or if that is negative, sooner."""
    today, just_before = facts.setup.today, Window(change.at - ACTION_LAG_SECONDS, change.at + MINUTE)
    fired = [action for action in today.schedules if action.firings(just_before)] if today else []
    shift = SCHEDULE_MARGIN_MINUTES * (math.ceil(abs(minutes) / SCHEDULE_MARGIN_MINUTES) + 1)
    if not (today and len(fired) == 1 and (moved := fired[0].moved(shift if minutes >= 0 else -shift))):
        return None
    return replace(today, schedules=tuple(moved if action == fired[0] else action for action in today.schedules))


def _companions(facts: PhaseFacts, low: float, likely: float) -> dict[Lane, tuple[float, float]]:
    lane, companions = facts.lane, {}
    for other in lane.setup.siblings:
        if other.operation == lane.operation == "write" and other != lane.setup.lane:
            consumed = lane.minutes.samples(names.consumed("write"), "Sum", other.index_name) / 60
            share = facts.demand.fanout(consumed) / facts.demand.own_fanout
            companions[other] = (share * low, share * likely)
    return companions

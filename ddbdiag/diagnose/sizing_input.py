"""What a remedy for an incident has to put right."""

import numpy as np

from ddbdiag.analysis.arrays import zeroed
from ddbdiag.analysis.demand import Peaks
from ddbdiag.analysis.phase_facts import PhaseFacts
from ddbdiag.analysis.setting_change import SettingChange
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.model.place import Lane
from ddbdiag.remedies.sizing_input import MistimedAction, RecurringJob, SizingInput
from ddbdiag.window import HOUR, MINUTE, Window
from ddbdiag.words import significant

TRIAL_MULTIPLE = 3  # of the limit, for a demand that nothing bounds: enough to find most out in one step
ABOVE_THE_LEAST = 1.15
ACTION_LAG_SECONDS = 10 * MINUTE  # from a scheduled action to the capacity that it brings


def sizing_input_of(facts: PhaseFacts, peaks: Peaks | None, replayed: slice, headroom: float) -> SizingInput:
    episode, lane, limit, scaling = facts.episode, facts.lane, facts.phase.limit, facts.scaling
    consumed, own_limit = facts.phase.typical(lane.consumed), facts.phase.typical(lane.own_limit)
    held_at = own_limit if limit in ("provisioned", "maximum") else consumed
    if limit == "key-range":
        held_at = next(iter(facts.plateaus), None)
    # A build's share is in no metric, and goes on for as long as the build does.
    still_building = facts.index_building and facts.setup.resource and facts.setup.resource.backfilling
    unseen = max(0, (own_limit or 0) - (consumed or 0)) if still_building else 0
    peak = peaks and peaks.likely
    if peaks and peaks.open_ended and (still_building or not facts.index_building):
        peak = max(peaks.likely, ABOVE_THE_LEAST * peaks.low, TRIAL_MULTIPLE * (consumed or 0) / headroom)
    if (fix := episode.fix_outcome) and peak and fix.state in ("confirmed", "not-enough"):
        peak = max(peak, significant(fix.traffic))
    if fix and fix.state == "not-enough" and fix.reason != "undone" and (today := facts.setup.today):
        held_at = max(held_at or 0, today.at_once)
        peak = peak and max(peak, today.at_once)
    stuck = scaling.state == "at its maximum" or (scaling.state in ("stalled", "off") and not episode.ongoing_now)
    onset, period = min(facts.overload.start, episode.span.start), facts.repetition.period_minutes
    return SizingInput(
        setup=facts.setup,
        limit=limit if facts.phase.named else None,
        peak=peak + unseen if peak else None,
        peak_range=(peaks.low, peaks.high) if peaks else None,
        open_ended=bool(peaks and (peaks.open_ended or still_building)),
        headroom=headroom,
        curve=(zeroed(facts.demand.curve) + unseen * (episode.events > 0))[replayed].tolist() if peaks else [],
        curve_start=lane.minutes.time(replayed.start),
        capacity_then=int(np.nan_to_num(lane.timeline.capacity[facts.phase.span.start])) or None
        if limit == "provisioned"
        else None,
        held_at=held_at if held_at and (peaks or limit == "provisioned") else None,
        refused_then=60 * float(zeroed(facts.demand.curve - lane.consumed)[replayed].sum()),
        scaling_was_stuck=limit == "provisioned" and stuck,
        scaling_stood_still=scaling.state == "stalled",
        refused_raise=max((activity.capacity or 0 for activity in scaling.failed_raises), default=0),
        ongoing=episode.ongoing_now,
        # That a fix worked in a past window says nothing of whether to keep it today.
        recovery=fix.state if fix and (fix.state == "not-enough" or not episode.in_past_window) else None,
        best_is="fastest" if episode.ongoing_now or (fix and fix.state == "not-enough") else "cheapest",
        companions=_companions(facts, peaks.low, peak) if peaks and peak else {},
        job=RecurringJob(lane.minutes.time(onset), episode.span.stop - onset, period) if period else None,
        mistimed=_mistimed_action(facts, peaks.low, lane.minutes.time(onset)) if peaks else None,
    )


def _mistimed_action(facts: PhaseFacts, least: float, began: int) -> MistimedAction | None:
    """That of a schedule which would have given enough capacity, had it ended later or begun sooner."""
    cut, end = facts.last_capacity_change, facts.episode.end
    if cut and cut.by == "schedule" and cut.tightens and least <= cut.old:
        return _action_behind(facts, cut, (end - cut.at) // MINUTE)
    for rise in facts.lane.timeline.of("capacity"):
        if rise.by == "schedule" and rise.new >= least and began < rise.at <= min(end + 2 * MINUTE, began + HOUR):
            return _action_behind(facts, rise, (began - rise.at) // MINUTE)
    return None


def _action_behind(facts: PhaseFacts, change: SettingChange, minutes: int) -> MistimedAction | None:
    just_before = Window(change.at - ACTION_LAG_SECONDS, change.at + MINUTE)
    fired = (
        [action for action in facts.setup.today.schedules if action.firings(just_before)] if facts.setup.today else []
    )
    return MistimedAction(fired[0], minutes) if len(fired) == 1 else None


def _companions(facts: PhaseFacts, low: float, likely: float) -> dict[Lane, tuple[float, float]]:
    lane, companions = facts.lane, {}
    for other in lane.setup.siblings:
        if other.operation == lane.operation == "write" and other != lane.setup.lane:
            consumed = lane.minutes.samples(names.consumed("write"), "Sum", other.index_name) / 60
            share = facts.demand.fanout(consumed) / facts.demand.own_fanout
            companions[other] = (share * low, share * likely)
    return companions

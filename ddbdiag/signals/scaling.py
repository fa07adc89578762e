"""An incident's signals about changes of capacity, by auto scaling or by hand."""

from typing import get_args

from ddbdiag.analysis.phase_facts import PhaseFacts
from ddbdiag.analysis.timeline import SAME_CHANGE_SECONDS
from ddbdiag.iac.code import place_in_code
from ddbdiag.model.snapshot import ScalingState
from ddbdiag.model.trail import Via
from ddbdiag.signals.catalogue import Catalogue
from ddbdiag.window import DAY, HOUR, MINUTE

signal = Catalogue()


@signal("yes/no")
def lowered_by_hand(facts: PhaseFacts) -> bool | None:
    """Whether someone had lowered the capacity. Leaving on-demand mode counts, and auto scaling does not."""
    change = facts.last_capacity_change
    if change and change.tightens:
        return None if change.by == "unknown" else change.by == "person"
    return None if _may_hide_a_cut(facts) else False


def _may_hide_a_cut(facts: PhaseFacts) -> bool:
    """Whether DescribeTable dates a decrease, since the day before, that neither a gauge nor CloudTrail shows."""
    setup, minutes = facts.setup, facts.lane.minutes
    if not setup.resource:
        return not setup.table.trail
    at = setup.resource.last_decrease or 0
    if facts.lane.timeline.capacity_assumed and -MINUTE < facts.phase.start - at <= HOUR:
        return True
    is_recorded = any(abs(record.at - at) <= SAME_CHANGE_SECONDS for record in setup.recorded_changes)
    is_gauged = minutes.start <= at <= minutes.end and not facts.lane.timeline.capacity_assumed
    return at > facts.phase.start - DAY and not (setup.scaling or is_recorded or is_gauged)


@signal("yes/no")
def any_cut_by_hand(facts: PhaseFacts) -> bool:
    """Whether someone lowered the capacity or its scaling maximum at any time that was read."""
    changes = facts.lane.timeline.by_hand
    return any(change.setting in ("capacity", "scaling-maximum") and change.tightens for change in changes)


@signal("yes/no")
def just_scaled_in(facts: PhaseFacts) -> bool:
    """Whether auto scaling lowered the capacity in the hour before."""
    change = facts.last_capacity_change
    return bool(change and change.new < change.old and change.by in ("policy", "schedule"))


@signal("yes/no")
def lowered_by_schedule(facts: PhaseFacts) -> bool:
    """Whether a scheduled action lowered the capacity in the hour before."""
    return bool((change := facts.last_capacity_change) and change.tightens and change.by == "schedule")


@signal("units/s")
def capacity_after_change(facts: PhaseFacts) -> float | None:
    """The capacity after its last change. That is the cut in force, or else the last in the hour before."""
    return facts.last_capacity_change.new if facts.last_capacity_change else None


@signal("minutes")
def minutes_since_change(facts: PhaseFacts) -> float | None:
    """The time from the last change of capacity to the first throttle."""
    if not (change := facts.last_capacity_change):
        return None
    began = facts.episode.start if change.at < facts.episode.start + 60 else facts.phase.start
    return max(1, (began - change.at) / 60)


@signal("units/s")
def capacity_before_change(facts: PhaseFacts) -> float | None:
    """The capacity before its last change. It is zero on demand."""
    return facts.last_capacity_change.old if facts.last_capacity_change else None


@signal("ratio")
def demand_over_old_capacity(facts: PhaseFacts) -> float | None:
    """The low estimate of the first minutes' demand, divided by the capacity before its last change."""
    if not facts.last_capacity_change or not facts.last_capacity_change.old:
        return 0.0
    return facts.opening_demand / facts.last_capacity_change.old


@signal("text", get_args(ScalingState))
def scaling_state(facts: PhaseFacts) -> str | None:
    """The state of auto scaling at the time."""
    return facts.scaling.state


@signal("yes/no")
def climbed_then_stalled(facts: PhaseFacts) -> bool:
    """Whether auto scaling added capacity, and then stopped below today's maximum."""
    stalled = facts.scaling.stalled_since
    steps = facts.lane.timeline.of("capacity") if stalled is not None else []
    return any(
        step.by == "policy" and step.new > step.old and facts.lane.minutes.minute(step.at) <= (stalled or 0)
        for step in steps
    )


@signal("text")
def scaling_failure(facts: PhaseFacts) -> str | None:
    """What AWS said about the last attempt to add capacity that failed."""
    return next((activity.message for activity in reversed(facts.scaling.failed_raises) if activity.message), None)


@signal("count")
def scale_out_steps(facts: PhaseFacts) -> float:
    """How often auto scaling added capacity during the overload."""
    return len(facts.scaling.scale_outs)


@signal("minutes")
def minutes_over_target(facts: PhaseFacts) -> float | None:
    """The time from crossing the scaling target to the first throttle."""
    return facts.phase.span.start - facts.scaling.target_crossed or None


@signal("minutes")
def minutes_to_first_step(facts: PhaseFacts) -> float | None:
    """The time from crossing the scaling target to the first added capacity."""
    return min(facts.scaling.minutes_to_steps, default=None)


@signal("minutes")
def minutes_to_last_step(facts: PhaseFacts) -> float | None:
    """The time from crossing the scaling target to the last added capacity."""
    return max(facts.scaling.minutes_to_steps, default=None)


@signal("units/s")
def capacity_at_start(facts: PhaseFacts) -> float | None:
    """The provisioned capacity at the first throttle."""
    return float(facts.lane.timeline.capacity[facts.phase.span.start]) or None


@signal("units/s")
def capacity_scaled_to(facts: PhaseFacts) -> float | None:
    """The capacity after auto scaling's last step."""
    return facts.scaling.scale_outs[-1].new if facts.scaling.scale_outs else None


@signal("text")
def changed_by(facts: PhaseFacts) -> str | None:
    """Who tightened the limit, according to CloudTrail."""
    return facts.tightening.actor.in_words if facts.tightening and facts.tightening.actor else None


@signal("text", (*get_args(Via), "unknown"))
def changed_via(facts: PhaseFacts) -> str:
    """The tool through which the limit was tightened."""
    return facts.tightening.actor.via if facts.tightening and facts.tightening.actor else "unknown"


@signal("text")
def changed_in_code(facts: PhaseFacts) -> str | None:
    """Where the tightened setting stands in the Terraform or CloudFormation code that changed it."""
    change = facts.tightening
    if not change or not change.actor:
        return None
    return place_in_code(change.actor.via, facts.setup, change.setting)


@signal("yes/no")
def refused_for_quota(facts: PhaseFacts) -> bool:
    """Whether auto scaling failed by asking for more than a quota allows."""
    setup = facts.setup
    most = min(facts.lane.quota, ((setup.today and setup.today.provisioned) or 0) + setup.account_room)
    return any((activity.capacity or 0) > most for activity in facts.scaling.failed_raises)

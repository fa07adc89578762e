"""An incident's signals about changes of capacity, by auto scaling or by hand."""

from typing import get_args

from ddbdiag.analysis.phase_facts import LEAD_UP_MINUTES, PhaseFacts
from ddbdiag.iac.code import place_in_code
from ddbdiag.model.snapshot import ScalingState
from ddbdiag.model.trail import Via
from ddbdiag.signals.catalogue import Catalogue

signal = Catalogue()


@signal("yes/no")
def lowered_by_hand(facts: PhaseFacts) -> bool | None:
    """Whether someone lowered the capacity in the hour before. Leaving on-demand mode counts, and auto scaling does
    not.
    """
    step, lowered_at = facts.last_capacity_change, facts.setup.resource and facts.setup.resource.last_decrease
    if (
        facts.lane.timeline.capacity_assumed
        and lowered_at
        and -60 < facts.phase.start - lowered_at <= 60 * LEAD_UP_MINUTES
    ):
        return None
    if not step or not step.tightens:
        return False
    return None if step.by == "unknown" else step.by == "person"


@signal("yes/no")
def just_scaled_in(facts: PhaseFacts) -> bool:
    """Whether auto scaling lowered the capacity in the hour before."""
    return bool(
        facts.last_capacity_change
        and facts.last_capacity_change.new < facts.last_capacity_change.old
        and facts.last_capacity_change.by in ("policy", "schedule")
    )


@signal("yes/no")
def lowered_by_schedule(facts: PhaseFacts) -> bool:
    """Whether a scheduled action lowered the capacity in the hour before."""
    return bool((change := facts.last_capacity_change) and change.tightens and change.by == "schedule")


@signal("units/s")
def capacity_after_change(facts: PhaseFacts) -> float | None:
    """The capacity after its last change in the hour before the throttling."""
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
    """The capacity before its last change in the hour before the throttling. It is zero if the table was on-demand."""
    return facts.last_capacity_change.old if facts.last_capacity_change else None


@signal("ratio")
def demand_over_old_capacity(facts: PhaseFacts) -> float | None:
    """The low estimate of the first minutes' demand, divided by the capacity before its last change."""
    if not facts.last_capacity_change or not facts.last_capacity_change.old:
        return 0.0
    return facts.opening_demand / facts.last_capacity_change.old


@signal("text", get_args(ScalingState))
def scaling_state(facts: PhaseFacts) -> str | None:
    """The state of auto scaling at the time.

    One of off, active, at its maximum, suspended, scheduled, without a policy, failing and stalled.
    """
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
    """How often auto scaling added capacity, from when use crossed its target until the last throttle."""
    return len(facts.scaling.scale_outs)


@signal("minutes")
def minutes_over_target(facts: PhaseFacts) -> float | None:
    """The time from when use crossed the scaling target to the first throttle."""
    return facts.phase.span.start - facts.scaling.target_crossed or None


@signal("minutes")
def minutes_to_first_step(facts: PhaseFacts) -> float | None:
    """The time from when use crossed the scaling target to the first added capacity."""
    return (
        (facts.scaling.scale_outs[0].at - facts.lane.minutes.time(facts.scaling.target_crossed)) / 60
        if facts.scaling.scale_outs
        else None
    )


@signal("minutes")
def minutes_to_last_step(facts: PhaseFacts) -> float | None:
    """The time from when use crossed the scaling target to the last added capacity."""
    return (
        (facts.scaling.scale_outs[-1].at - facts.lane.minutes.time(facts.scaling.target_crossed)) / 60
        if facts.scaling.scale_outs
        else None
    )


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
    """Who tightened the limit in the hour before, as in "role deploy". It is known only from CloudTrail."""
    return facts.tightening.actor.in_words if facts.tightening and facts.tightening.actor else None


@signal("text", (*get_args(Via), "unknown"))
def changed_via(facts: PhaseFacts) -> str:
    """The tool through which the limit was tightened: terraform, cloudformation, console, cli, sdk, or else unknown."""
    return facts.tightening.actor.via if facts.tightening and facts.tightening.actor else "unknown"


@signal("text")
def changed_in_code(facts: PhaseFacts) -> str | None:
    """Where the setting that was tightened stands in Terraform or CloudFormation code, if one of those changed it."""
    change = facts.tightening
    if not change or not change.actor:
        return None
    return place_in_code(change.actor.via, facts.setup, change.setting)


@signal("yes/no")
def refused_for_quota(facts: PhaseFacts) -> bool:
    """Whether auto scaling failed after asking for more than the table's or the account's quota allows."""
    setup = facts.setup
    most = min(facts.lane.quota, ((setup.today and setup.today.provisioned) or 0) + setup.account_room)
    return any((activity.capacity or 0) > most for activity in facts.scaling.failed_raises)

"""An incident's signals about changes of capacity, by auto scaling or by hand."""

import numpy as np

from ddbdiag.analysis.gauges import is_tighter
from ddbdiag.analysis.minutes import peak
from ddbdiag.analysis.phase_facts import LEAD_UP_MINUTES, PhaseFacts
from ddbdiag.signals.catalogue import Catalogue

signal = Catalogue()


@signal("yes/no")
def lowered_by_hand(facts: PhaseFacts) -> bool | None:
    """Someone lowered the capacity in the hour before. Leaving on-demand mode counts; auto scaling does not."""
    step, lowered_at = facts.last_step, facts.setup.resource and facts.setup.resource.last_decrease
    if facts.lane.provisioned.assumed and lowered_at and -60 < facts.start - lowered_at <= 60 * LEAD_UP_MINUTES:
        return None
    if not step or not is_tighter(step.old, step.new):
        return False
    return None if step.by == "unknown" else step.by == "person"


@signal("yes/no")
def just_scaled_in(facts: PhaseFacts) -> bool:
    """Auto scaling lowered capacity in the hour before."""
    return bool(
        facts.last_step and facts.last_step.new < facts.last_step.old and facts.last_step.by in ("policy", "schedule")
    )


@signal("minutes")
def minutes_since_change(facts: PhaseFacts) -> float | None:
    """Time from the last change of capacity to the first throttle."""
    return max(1, (facts.start - facts.last_step.at) / 60) if facts.last_step else None


@signal("units/s")
def capacity_before_change(facts: PhaseFacts) -> float | None:
    """The capacity before that change. Zero if the table was on-demand."""
    return facts.last_step.old if facts.last_step else None


@signal("ratio")
def demand_over_old_capacity(facts: PhaseFacts) -> float | None:
    """The low estimate of the first minutes' demand, over the capacity before that change."""
    if not facts.last_step or not facts.last_step.old:
        return 0.0
    first = facts.phase.span.start
    return (peak(facts.demand.low_curve[max(0, first - 2) : first + 5]) or np.nan) / facts.last_step.old


@signal("text")
def scaling_state(facts: PhaseFacts) -> str | None:
    """The state of auto scaling at the time.

    One of off, active, at its maximum, suspended, without a policy, failing and stalled.
    """
    scaling = facts.scaling
    if facts.setup.table.scaling is None:
        return None
    if not scaling or facts.lane.backfilling[facts.phase.span].any():
        return "off"
    at_maximum = facts.typical(facts.lane.at_scaling_maximum.astype(float))
    if not scaling.policy or scaling.policy.created > facts.end:
        return "without a policy"
    if at_maximum:
        return "at its maximum"
    outcomes = [activity.outcome for activity in facts.activities]
    if "failed" in outcomes and (facts.stalled_since is not None or outcomes.count("failed") > outcomes.count("done")):
        return "failing"
    # Suspension has no history, but a scaler that added capacity and kept up was not suspended yet.
    if scaling.out_suspended and (not facts.scale_outs or facts.stalled_since is not None or facts.episode.ongoing):
        return "suspended"
    return "active" if facts.stalled_since is None else "stalled"


@signal("yes/no")
def climbed_then_stalled(facts: PhaseFacts) -> bool:
    """Auto scaling added capacity, then stopped below today's maximum."""
    stalled = facts.stalled_since
    steps = facts.lane.provisioned.steps if stalled is not None else []
    return any(
        it.by == "policy" and it.new > it.old and facts.lane.minutes.minute(it.at) <= (stalled or 0) for it in steps
    )


@signal("text")
def scaling_failure(facts: PhaseFacts) -> str | None:
    """What AWS said about the last failed scaling activity."""
    return next((activity.message for activity in reversed(facts.activities) if activity.message), None)


@signal("count")
def scale_out_steps(facts: PhaseFacts) -> float:
    """Times that auto scaling added capacity, from the crossing of its target to the last throttle."""
    return len(facts.scale_outs)


@signal("minutes")
def minutes_over_target(facts: PhaseFacts) -> float | None:
    """Time from crossing the scaling target to the first throttle."""
    return facts.episode.span.start - facts.target_crossed or None


@signal("minutes")
def minutes_to_first_step(facts: PhaseFacts) -> float | None:
    """Time from crossing the scaling target to the first added capacity."""
    return (facts.scale_outs[0].at - facts.lane.minutes.time(facts.target_crossed)) / 60 if facts.scale_outs else None


@signal("minutes")
def minutes_to_last_step(facts: PhaseFacts) -> float | None:
    """Time from crossing the scaling target to the last added capacity."""
    return (facts.scale_outs[-1].at - facts.lane.minutes.time(facts.target_crossed)) / 60 if facts.scale_outs else None


@signal("units/s")
def capacity_at_start(facts: PhaseFacts) -> float | None:
    """The provisioned capacity at the first throttle."""
    return float(facts.lane.provisioned.values[facts.phase.span.start]) or None


@signal("units/s")
def capacity_scaled_to(facts: PhaseFacts) -> float | None:
    """The capacity after auto scaling's last step."""
    return facts.scale_outs[-1].new if facts.scale_outs else None

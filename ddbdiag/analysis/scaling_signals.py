"""An incident's signals about changes of capacity, by auto scaling or by hand."""

import numpy as np

from ddbdiag.analysis.case import LEAD_UP_MINUTES, Case
from ddbdiag.analysis.gauges import is_tighter
from ddbdiag.analysis.minutes import peak
from ddbdiag.analysis.signals import Catalogue

signal = Catalogue()


@signal("yes/no")
def lowered_by_hand(case: Case) -> bool | None:
    """Someone lowered the capacity in the hour before. Leaving on-demand mode counts; auto scaling does not."""
    step, lowered_at = case.last_step, case.subject.resource and case.subject.resource.last_decrease
    if case.lane.provisioned.assumed and lowered_at and -60 < case.start - lowered_at <= 60 * LEAD_UP_MINUTES:
        return None
    if not step or not is_tighter(step.old, step.new):
        return False
    return None if step.by == "unknown" else step.by == "person"


@signal("yes/no")
def just_scaled_in(case: Case) -> bool:
    """Auto scaling lowered capacity in the hour before."""
    return bool(
        case.last_step and case.last_step.new < case.last_step.old and case.last_step.by in ("policy", "schedule")
    )


@signal("minutes")
def minutes_since_change(case: Case) -> float | None:
    """Time from the last change of capacity to the first throttle."""
    return max(1, (case.start - case.last_step.at) / 60) if case.last_step else None


@signal("units/s")
def capacity_before_change(case: Case) -> float | None:
    """The capacity before that change. Zero if the table was on-demand."""
    return case.last_step.old if case.last_step else None


@signal("ratio")
def demand_over_old_capacity(case: Case) -> float | None:
    """The low estimate of the first minutes' demand, over the capacity before that change."""
    if not case.last_step or not case.last_step.old:
        return 0.0
    first = case.phase.span.start
    return (peak(case.demand.low_curve[max(0, first - 2) : first + 5]) or np.nan) / case.last_step.old


@signal("text")
def scaling_state(case: Case) -> str | None:
    """The state of auto scaling at the time.

    One of off, active, at its maximum, suspended, without a policy, failing and stalled.
    """
    scaling = case.scaling
    if case.subject.table.scaling is None:
        return None
    if not scaling or case.lane.backfilling[case.phase.span].any():
        return "off"
    at_maximum = case.typical(case.lane.at_scaling_maximum.astype(float))
    if not scaling.policy or scaling.policy.created > case.end:
        return "without a policy"
    if at_maximum:
        return "at its maximum"
    outcomes = [activity.outcome for activity in case.activities]
    if "failed" in outcomes and (case.stalled_since is not None or outcomes.count("failed") > outcomes.count("done")):
        return "failing"
    # Suspension has no history, but a scaler that added capacity and kept up was not suspended yet.
    if scaling.out_suspended and (not case.scale_outs or case.stalled_since is not None or case.episode.ongoing):
        return "suspended"
    return "active" if case.stalled_since is None else "stalled"


@signal("yes/no")
def climbed_then_stalled(case: Case) -> bool:
    """Auto scaling added capacity, then stopped below today's maximum."""
    stalled = case.stalled_since
    steps = case.lane.provisioned.steps if stalled is not None else []
    return any(
        it.by == "policy" and it.new > it.old and case.lane.minutes.minute(it.at) <= (stalled or 0) for it in steps
    )


@signal("text")
def scaling_failure(case: Case) -> str | None:
    """What AWS said about the last failed scaling activity."""
    return next((activity.message for activity in reversed(case.activities) if activity.message), None)


@signal("count")
def scale_out_steps(case: Case) -> float:
    """Times that auto scaling added capacity, from the crossing of its target to the last throttle."""
    return len(case.scale_outs)


@signal("minutes")
def minutes_over_target(case: Case) -> float | None:
    """Time from crossing the scaling target to the first throttle."""
    return case.episode.span.start - case.target_crossed or None


@signal("minutes")
def minutes_to_first_step(case: Case) -> float | None:
    """Time from crossing the scaling target to the first added capacity."""
    return (case.scale_outs[0].at - case.lane.minutes.time(case.target_crossed)) / 60 if case.scale_outs else None


@signal("minutes")
def minutes_to_last_step(case: Case) -> float | None:
    """Time from crossing the scaling target to the last added capacity."""
    return (case.scale_outs[-1].at - case.lane.minutes.time(case.target_crossed)) / 60 if case.scale_outs else None


@signal("units/s")
def capacity_at_start(case: Case) -> float | None:
    """The provisioned capacity at the first throttle."""
    return float(case.lane.provisioned.values[case.phase.span.start]) or None


@signal("units/s")
def capacity_scaled_to(case: Case) -> float | None:
    """The capacity after auto scaling's last step."""
    return case.scale_outs[-1].new if case.scale_outs else None

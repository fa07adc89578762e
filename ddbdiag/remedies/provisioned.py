"""Changes to a provisioned lane. Each starts from today's settings, and is None where it does not apply."""

import math
from dataclasses import replace
from datetime import datetime

from ddbdiag.dynamodb.limits import USUAL_SCALING_TARGET
from ddbdiag.dynamodb.replay import Autoscaler, Limits
from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.model.finding import moment
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.remedies.commands import policy_command
from ddbdiag.remedies.effects import SAME_POLICY
from ddbdiag.remedies.sizing import (
    OwnSteps,
    Proposal,
    RemedyInput,
    allowed,
    allowed_maximum,
    reaching,
    ready,
    with_room,
)
from ddbdiag.words import duration, number

KEEN_SCALING_TARGET = 50
GROWTH_ROOM = 4
SCHEDULE_MARGIN_MINUTES = 15
END_UNKNOWN = "Not replayed: the traffic still goes on. This is enough only if it ends before the new time."


def raise_capacity(inputs: RemedyInput) -> Proposal | None:
    if not inputs.today.provisioned or inputs.today.scaling or not (changes := inputs.lift(ready)):
        return None
    new, capacity = changes[inputs.setup.lane], inputs.the("capacity")
    if new.scaling:
        title = f"Put {capacity} under auto scaling, with a minimum of {number(new.at_once)}"
        why = "Setting a global table's write capacity by hand would overwrite its replicas' read capacity."
        return Proposal(title, "now", f"{why} {inputs.amounts_to(new.at_once)}", changes)
    title = f"Raise {capacity} from {number(inputs.today.provisioned)} to {number(new.at_once)}"
    return Proposal(title, "now", inputs.amounts_to(new.at_once), changes)


def raise_scaling_minimum(inputs: RemedyInput) -> Proposal | None:
    if not inputs.today.scaling or not (changes := inputs.lift(ready)):
        return None
    old, new = inputs.today.scaling, changes[inputs.setup.lane].scaling or inputs.today.scaling
    title = f"Raise {inputs.the('scaling minimum')} from {number(old.minimum)} to {number(new.minimum)}"
    title += f", and its maximum to {number(new.maximum)}" * (new.maximum > old.maximum)
    detail = (
        "The capacity is then there before the traffic, "
        f"and auto scaling cannot take it back. {inputs.amounts_to(new.minimum)}"
    )
    return Proposal(title, "now", detail, changes)


def raise_scaling_maximum(inputs: RemedyInput) -> Proposal | None:
    scaler = inputs.today.scaling
    if not scaler or not scaler.active or scaler.maximum >= inputs.need or not (changes := inputs.lift(with_room)):
        return None
    title = (
        f"Raise {inputs.the('scaling maximum')} from {number(scaler.maximum)} "
        f"to {number(changes[inputs.setup.lane].at_most)}"
    )
    most = changes[inputs.setup.lane].at_most
    detail = f"Auto scaling can then follow the demand, and keep its target of {number(scaler.target or 100)}%."
    return Proposal(title, "now", f"{detail} {inputs.amounts_to(most)}", changes)


def _scaling_up_to_need(inputs: RemedyInput, scaler: Autoscaler) -> dict[Lane, Limits]:
    return inputs.lift(with_room) | inputs.only(scaling=reaching(inputs.setup, scaler, inputs.need))


def resume_scaling(inputs: RemedyInput) -> Proposal | None:
    scaler = inputs.today.scaling
    if not scaler or not scaler.suspended or not scaler.target:
        return None
    return Proposal(
        f"Resume {inputs.the('auto scaling')}",
        "now",
        "Scaling out is suspended, so capacity cannot rise however high the use.",
        _scaling_up_to_need(inputs, replace(scaler, suspended=False)),
        ["Someone suspended it. Check that no migration or freeze depends on that."],
    )


def repair_scaling(inputs: RemedyInput) -> Proposal | None:
    scaler = inputs.today.scaling
    if not inputs.sizing.scaling_stood_still or not scaler or not scaler.active:
        return None
    return Proposal(
        f"Put {inputs.the('scaling policy')} again",
        "now",
        "Auto scaling stops if the policy's CloudWatch alarms are deleted or disabled. This makes them anew.",
        inputs.only(),
        own=OwnSteps([policy_command(inputs.setup, scaler.target)], [], SAME_POLICY),
    )


def add_scaling(inputs: RemedyInput) -> Proposal | None:
    today, setup = inputs.today, inputs.setup
    if not today.provisioned or not inputs.need or (today.scaling and today.scaling.target):
        return None
    if setup.table.scaling is None or (setup.resource and setup.resource.backfilling):
        return None
    # An index has to be able to follow its table all the way up.
    table = setup.siblings[Lane(None, setup.lane.operation)].scaling
    room = allowed_maximum(setup, max(GROWTH_ROOM * today.provisioned, table.maximum if table else 0))
    scaler = today.scaling or Autoscaler(today.provisioned, room)
    changes = _scaling_up_to_need(inputs, replace(scaler, target=USUAL_SCALING_TARGET, suspended=False))
    detail = (
        f"Capacity then follows the traffic, up to {number(changes[setup.lane].at_most)} units. "
        "It reacts in minutes, so it suits growth and not spikes."
    )
    if today.scaling:
        return Proposal(f"Give {inputs.the('scaling target')} a policy", "now", detail, changes)
    return Proposal(f"Put {inputs.the('capacity')} under auto scaling", "lasting", detail, changes)


def lower_scaling_target(inputs: RemedyInput) -> Proposal | None:
    scaler = inputs.today.scaling
    if not scaler or not scaler.active or not scaler.target or scaler.target <= KEEN_SCALING_TARGET:
        return None
    target = USUAL_SCALING_TARGET if scaler.target > USUAL_SCALING_TARGET + 5 else KEEN_SCALING_TARGET
    return Proposal(
        f"Lower {inputs.the('scaling target')} from {number(scaler.target)}% to {target}%",
        "lasting",
        "More capacity stands idle, which buys time while auto scaling reacts.",
        _scaling_up_to_need(inputs, replace(scaler, target=target)),
    )


def schedule_raise(inputs: RemedyInput) -> Proposal | None:
    today, job, scaling = inputs.today, inputs.sizing.job, inputs.setup.scaling
    if not today.provisioned or not job or inputs.need <= today.at_once or inputs.setup.table.scaling is None:
        return None
    span = job.minutes + 2 * SCHEDULE_MARGIN_MINUTES
    # Cron cannot say other periods, and DynamoDB allows only about one decrease an hour.
    if job.period % 60 or 1440 % job.period or span >= job.period:
        return None
    if scaling and (scaling.schedules or scaling.schedule_suspended):
        return None
    begins = job.onset - 60 * SCHEDULE_MARGIN_MINUTES
    rises, returns = (_cron(moment(at), job.period // 60) for at in (begins, begins + 60 * span))
    high = allowed(inputs.setup, inputs.need)

    def scheduled(setup: LaneSetup, units: int) -> Limits:
        assert setup.today and setup.today.provisioned
        scaler = setup.today.scaling or Autoscaler(setup.today.provisioned, setup.today.provisioned)
        units = allowed(setup, units)
        schedules = (
            ScheduledAction("ddbdiag-raise", rises, "UTC", units, max(units, scaler.maximum)),
            ScheduledAction("ddbdiag-raise-ends", returns, "UTC", scaler.minimum, scaler.maximum),
        )
        return replace(setup.today, schedules=schedules, scaling=scaler)

    return Proposal(
        f"Raise {inputs.the('capacity')} to {number(high)} on a schedule",
        "lasting",
        f"It rises {SCHEDULE_MARGIN_MINUTES} minutes before the job, which comes every {duration(job.period)}, "
        f"and returns {duration(span)} later. {inputs.amounts_to(high)}",
        inputs.lift(scheduled),
        [
            "The schedule is in UTC, so move it if the job follows daylight saving. "
            "Each return uses one of the day's 27 decreases."
        ],
    )


def move_schedule(inputs: RemedyInput) -> Proposal | None:
    if not (wrong := inputs.sizing.mistimed):
        return None
    is_later = wrong.minutes >= 0
    shift = 15 * math.ceil((abs(wrong.minutes) + SCHEDULE_MARGIN_MINUTES) / 15)
    if not (moved := wrong.action.moved(shift if is_later else -shift)):
        return None
    missed = duration(abs(wrong.minutes))
    return Proposal(
        f"Move the scheduled action {moved.name} {duration(shift)} {'later' if is_later else 'earlier'}",
        "lasting",
        f"The traffic went on for {'at least ' if inputs.sizing.ongoing else ''}{missed} after it lowered the capacity."
        if is_later
        else f"The traffic began {missed} before it raised the capacity.",
        inputs.only(schedules=tuple(moved if action == wrong.action else action for action in inputs.today.schedules)),
        no_replay=END_UNKNOWN if is_later and inputs.sizing.ongoing else "",
    )


def _cron(at: datetime, every_hours: int) -> str:
    hours = "*" if every_hours == 1 else ",".join(map(str, range(at.hour % every_hours, 24, every_hours)))
    return f"cron({at.minute} {hours} * * ? *)"


PROPOSALS = (
    raise_capacity,
    raise_scaling_minimum,
    raise_scaling_maximum,
    resume_scaling,
    add_scaling,
    lower_scaling_target,
    schedule_raise,
    move_schedule,
    repair_scaling,
)

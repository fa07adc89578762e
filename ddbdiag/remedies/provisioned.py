"""Changes to a provisioned lane. Each starts from today's settings, and is None where it does not apply."""

from dataclasses import replace
from datetime import datetime

from ddbdiag.capacity.limits import USUAL_SCALING_TARGET
from ddbdiag.capacity.model import Autoscaler, Limits, Schedule
from ddbdiag.diagnosis import moment
from ddbdiag.remedies.brief import Brief, Proposal, allowed, allowed_maximum, reaching, ready, with_room
from ddbdiag.snapshot import Lane
from ddbdiag.words import duration, number

KEEN_SCALING_TARGET = 50
GROWTH_ROOM = 4
SCHEDULE_MARGIN_MINUTES = 15


def raise_capacity(brief: Brief) -> Proposal | None:
    if not brief.today.provisioned or brief.today.scaling or not (changes := brief.lift(ready)):
        return None
    title = (
        f"Raise {brief.the('capacity')} from {number(brief.today.provisioned)} "
        f"to {number(changes[brief.subject.lane].at_once)}"
    )
    return Proposal(title, "now", brief.sizing(changes[brief.subject.lane].at_once), changes)


def raise_scaling_minimum(brief: Brief) -> Proposal | None:
    if not brief.today.scaling or not (changes := brief.lift(ready)):
        return None
    old, new = brief.today.scaling, changes[brief.subject.lane].scaling or brief.today.scaling
    title = f"Raise {brief.the('scaling minimum')} from {number(old.minimum)} to {number(new.minimum)}"
    detail = (
        "The capacity is then there before the traffic, "
        f"and auto scaling cannot take it back. {brief.sizing(new.minimum)}"
    )
    return Proposal(title, "now", detail, changes)


def raise_scaling_maximum(brief: Brief) -> Proposal | None:
    scaler = brief.today.scaling
    if not scaler or not scaler.active or scaler.maximum >= brief.need or not (changes := brief.lift(with_room)):
        return None
    title = (
        f"Raise {brief.the('scaling maximum')} from {number(scaler.maximum)} "
        f"to {number(changes[brief.subject.lane].at_most)}"
    )
    return Proposal(
        title,
        "now",
        "Auto scaling can then follow the demand and keep its target. "
        f"{brief.sizing(changes[brief.subject.lane].at_most)}",
        changes,
    )


def _scaling_up_to_need(brief: Brief, scaler: Autoscaler) -> dict[Lane, Limits]:
    return brief.lift(with_room) | brief.only(scaling=reaching(brief.subject, scaler, brief.need))


def resume_scaling(brief: Brief) -> Proposal | None:
    scaler = brief.today.scaling
    if not scaler or not scaler.suspended or not scaler.target:
        return None
    return Proposal(
        f"Resume {brief.the('auto scaling')}",
        "now",
        "Scaling out is suspended, so capacity cannot rise however high the use.",
        _scaling_up_to_need(brief, replace(scaler, suspended=False)),
        ["Someone suspended it. Check that no migration or freeze depends on that."],
    )


def add_scaling(brief: Brief) -> Proposal | None:
    today, subject = brief.today, brief.subject
    if not today.provisioned or not brief.need or (today.scaling and today.scaling.target):
        return None
    if subject.table.scaling is None or (subject.resource and subject.resource.backfilling):
        return None
    # An index has to be able to follow its table all the way up.
    table = subject.siblings[Lane(None, subject.lane.operation)].scaling
    room = allowed_maximum(subject, max(GROWTH_ROOM * today.provisioned, table.maximum if table else 0))
    scaler = today.scaling or Autoscaler(today.provisioned, room)
    changes = _scaling_up_to_need(brief, replace(scaler, target=USUAL_SCALING_TARGET, suspended=False))
    detail = (
        f"Capacity then follows the traffic, up to {number(changes[subject.lane].at_most)} units. "
        "It reacts in minutes, so it suits growth and not spikes."
    )
    if today.scaling:
        return Proposal(f"Give {brief.the('scaling target')} a policy", "now", detail, changes)
    return Proposal(f"Put {brief.the('capacity')} under auto scaling", "lasting", detail, changes)


def lower_scaling_target(brief: Brief) -> Proposal | None:
    scaler = brief.today.scaling
    if not scaler or not scaler.active or not scaler.target or scaler.target <= KEEN_SCALING_TARGET:
        return None
    target = USUAL_SCALING_TARGET if scaler.target > USUAL_SCALING_TARGET + 5 else KEEN_SCALING_TARGET
    return Proposal(
        f"Lower {brief.the('scaling target')} from {number(scaler.target)}% to {target}%",
        "lasting",
        "More capacity stands idle, which buys time while auto scaling reacts.",
        _scaling_up_to_need(brief, replace(scaler, target=target)),
    )


def schedule_raise(brief: Brief) -> Proposal | None:
    today, rhythm, scaling = brief.today, brief.situation.rhythm, brief.subject.scaling
    if not today.provisioned or not rhythm or brief.need <= today.at_once or brief.subject.table.scaling is None:
        return None
    span = rhythm.minutes + 2 * SCHEDULE_MARGIN_MINUTES
    # Cron cannot say other periods, and DynamoDB allows only about one decrease an hour.
    if rhythm.period % 60 or 1440 % rhythm.period or span >= rhythm.period:
        return None
    if scaling and (scaling.schedules or scaling.schedule_suspended):
        return None
    begins = rhythm.onset - 60 * SCHEDULE_MARGIN_MINUTES
    crons = (_cron(moment(at), rhythm.period // 60) for at in (begins, begins + 60 * span))
    schedule = Schedule(allowed(brief.subject, brief.need), next(crons), next(crons), span / rhythm.period)
    return Proposal(
        f"Raise {brief.the('capacity')} to {number(schedule.units)} on a schedule",
        "lasting",
        f"It rises {SCHEDULE_MARGIN_MINUTES} minutes before the job, which comes every {duration(rhythm.period)}, "
        f"and returns {duration(span)} later. {brief.sizing(schedule.units)}",
        brief.only(schedule=schedule, scaling=today.scaling or Autoscaler(today.provisioned, today.provisioned)),
        [
            "The schedule is in UTC, so move it if the job follows daylight saving. "
            "Each return uses one of the day's 27 decreases."
        ],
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
)

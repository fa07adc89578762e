"""The changes of settings that rules can name. Each starts from today's, and is None where it does not apply."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from ddbdiag.analysis.subject import Subject
from ddbdiag.capacity.limits import USUAL_SCALING_TARGET
from ddbdiag.capacity.model import Autoscaler, Limits, Schedule
from ddbdiag.diagnosis import moment
from ddbdiag.remedies.situation import Needs, Situation, rounded_up
from ddbdiag.snapshot import Lane
from ddbdiag.words import duration, number

KEEN_SCALING_TARGET = 50
SCHEDULE_MARGIN_MINUTES = 15
SCHEDULE_NAME = "ddbdiag-raise"


@dataclass
class Proposal:
    title: str
    when: Literal["now", "lasting"]
    detail: str
    changes: dict[Lane, Limits]
    cautions: list[str] = field(default_factory=list)


@dataclass
class Brief:
    """What a proposal works from. `need` is the sized demand with its headroom, or 0 where it is not known."""

    situation: Situation
    today: Limits
    needs: Needs

    @property
    def subject(self) -> Subject:
        return self.situation.subject

    @property
    def need(self) -> int:
        return self.needs.get(self.subject.lane, 0) if self.situation.peak else 0

    @property
    def what(self) -> str:
        """As in "the table's write"."""
        return f"{self.subject.name}'s {self.subject.lane.operation}"

    @property
    def sizing(self) -> str:
        if self.need >= self.today.quota:
            return f"That is as far as the quota of {number(self.today.quota)} allows."
        peak = self.situation.peak or 1
        return f"That covers a peak of {number(peak)} units a second with {self.need / peak - 1:.0%} headroom."

    def lift(self, change: Callable[[Subject, int], Limits]) -> dict[Lane, Limits]:
        """Apply a change to this lane and to those that would throttle next. Empty if this lane needs none."""
        lanes = [self.subject.lane, *self.situation.short_companions()]
        siblings = self.subject.siblings
        changed = {lane: change(siblings[lane], self.needs.get(lane, 0)) for lane in lanes}
        changed = {lane: limits for lane, limits in changed.items() if limits != siblings[lane].today}
        return changed if self.need and self.subject.lane in changed else {}

    def only(self, **settings: object) -> dict[Lane, Limits]:
        return {self.subject.lane: replace(self.today, **settings)}  # type: ignore[arg-type]


def allowed(subject: Subject, units: float) -> int:
    """A provisioned capacity within both quotas, and never below today's."""
    assert subject.today and subject.today.provisioned
    today = subject.today.provisioned
    return max(today, min(rounded_up(units), subject.today.quota, today + subject.account_room))


def settable_by_hand(subject: Subject) -> bool:
    """UpdateTable carries both directions, so raising a global table's writes would reset its replicas' reads."""
    shared = subject.lane.operation == "write" and subject.other_regions
    return bool(
        subject.today
        and subject.today.provisioned
        and subject.table.scaling is not None
        and not subject.scaling
        and not shared
    )


def _with_room(subject: Subject, units: int) -> Limits:
    """Able to reach `units`, given time."""
    assert subject.today
    today, scaler = subject.today, subject.today.scaling
    if scaler and scaler.active:
        maximum = max(scaler.maximum, allowed(subject, 100 * units / (scaler.target or 100)))
        return replace(today, scaling=replace(scaler, maximum=maximum))
    return _ready(subject, units)


def _ready(subject: Subject, units: int) -> Limits:
    """Able to serve `units` at once, by whichever setting governs the lane."""
    assert subject.today
    today, scaler = subject.today, subject.today.scaling
    if today.provisioned is None:
        return replace(today, warm=max(today.warm, min(units, today.at_most)))
    if scaler:
        minimum = max(scaler.minimum, min(units, allowed(subject, units)))
        maximum = max(scaler.maximum, allowed(subject, 100 * minimum / (scaler.target or 100)))
        return (
            today
            if minimum == scaler.minimum
            else replace(today, scaling=replace(scaler, minimum=minimum, maximum=maximum))
        )
    if subject.table.scaling is None or units <= today.provisioned:
        return today
    if settable_by_hand(subject):
        return replace(today, provisioned=allowed(subject, units))
    return replace(
        today, scaling=Autoscaler(allowed(subject, units), allowed(subject, 2 * units), USUAL_SCALING_TARGET)
    )


def raise_capacity(brief: Brief) -> Proposal | None:
    if not brief.today.provisioned or brief.today.scaling or not (changes := brief.lift(_ready)):
        return None
    title = f"Raise {brief.what} capacity from {number(brief.today.provisioned)} to {number(changes[brief.subject.lane].at_once)}"
    return Proposal(title, "now", brief.sizing, changes)


def raise_scaling_minimum(brief: Brief) -> Proposal | None:
    if not brief.today.scaling or not (changes := brief.lift(_ready)):
        return None
    old, new = brief.today.scaling, changes[brief.subject.lane].scaling or brief.today.scaling
    title = f"Raise {brief.what} scaling minimum from {number(old.minimum)} to {number(new.minimum)}"
    detail = f"The capacity is then there before the traffic, and auto scaling cannot take it back. {brief.sizing}"
    return Proposal(title, "now", detail, changes)


def raise_scaling_maximum(brief: Brief) -> Proposal | None:
    scaler = brief.today.scaling
    if not scaler or not scaler.active or scaler.maximum >= brief.need or not (changes := brief.lift(_with_room)):
        return None
    title = f"Raise {brief.what} scaling maximum from {number(scaler.maximum)} to {number(changes[brief.subject.lane].at_most)}"
    return Proposal(
        title, "now", f"Auto scaling can then follow the demand and keep its target. {brief.sizing}", changes
    )


def _scaling_up_to_need(brief: Brief, scaler: Autoscaler) -> dict[Lane, Limits]:
    maximum = max(scaler.maximum, allowed(brief.subject, 100 * brief.need / (scaler.target or 100)))
    return brief.lift(_with_room) | brief.only(scaling=replace(scaler, maximum=maximum))


def resume_scaling(brief: Brief) -> Proposal | None:
    scaler = brief.today.scaling
    if not scaler or not scaler.suspended or not scaler.target:
        return None
    return Proposal(
        f"Resume {brief.what} auto scaling",
        "now",
        "Scaling out is suspended, so capacity cannot rise however high the use.",
        _scaling_up_to_need(brief, replace(scaler, suspended=False)),
        ["Someone suspended it. Check that no migration or freeze depends on that."],
    )


def add_scaling(brief: Brief) -> Proposal | None:
    today, subject = brief.today, brief.subject
    building = subject.resource and subject.resource.backfilling
    if (
        not today.provisioned
        or not brief.need
        or subject.table.scaling is None
        or building
        or (today.scaling and today.scaling.target)
    ):
        return None
    scaler = replace(
        today.scaling or Autoscaler(today.provisioned, today.provisioned), target=USUAL_SCALING_TARGET, suspended=False
    )
    changes = _scaling_up_to_need(brief, scaler)
    detail = f"Capacity then follows the traffic, up to {number(changes[subject.lane].at_most)} units. It reacts in minutes, so it suits growth and not spikes."
    if today.scaling:
        return Proposal(f"Give {brief.what} scaling target a policy", "now", detail, changes)
    return Proposal(f"Put {brief.what} capacity under auto scaling", "lasting", detail, changes)


def lower_scaling_target(brief: Brief) -> Proposal | None:
    scaler = brief.today.scaling
    if not scaler or not scaler.active or not scaler.target or scaler.target <= KEEN_SCALING_TARGET:
        return None
    target = USUAL_SCALING_TARGET if scaler.target > USUAL_SCALING_TARGET + 5 else KEEN_SCALING_TARGET
    return Proposal(
        f"Lower {brief.what} scaling target from {number(scaler.target)}% to {target}%",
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
        f"Raise {brief.what} capacity to {number(schedule.units)} on a schedule",
        "lasting",
        f"It rises {SCHEDULE_MARGIN_MINUTES} minutes before the job, which comes every {duration(rhythm.period)}, and returns {duration(span)} later. {brief.sizing}",
        brief.only(schedule=schedule, scaling=today.scaling or Autoscaler(today.provisioned, today.provisioned)),
        [
            "The schedule is in UTC, so move it if the job follows daylight saving. Each return uses one of the day's 27 decreases."
        ],
    )


def _cron(at: datetime, every_hours: int) -> str:
    hours = "*" if every_hours == 1 else ",".join(map(str, range(at.hour % every_hours, 24, every_hours)))
    return f"cron({at.minute} {hours} * * ? *)"


def switch_to_on_demand(brief: Brief) -> Proposal | None:
    if not brief.today.provisioned:
        return None
    changes = {
        lane: Limits(None, max(today.warm, today.provisioned or 0), today.quota)
        for lane, sibling in brief.subject.siblings.items()
        if (today := sibling.today)
    }
    return Proposal(
        "Switch the table to on-demand",
        "lasting" if brief.situation.peak else "now",
        f"The table and its indexes then take sudden traffic, up to {number(changes[brief.subject.lane].warm)} {brief.subject.lane.operation} units a second at once.",
        changes,
        [
            "Reserved capacity keeps billing after the switch, and nothing limits what an unpaced job can spend.",
            "A table can switch to on-demand four times in 24 hours, and back at any time.",
        ],
    )


def raise_maximum(brief: Brief) -> Proposal | None:
    today = brief.today
    maximum = min(brief.need, today.quota - 1)  # AWS wants it below the quota
    if not today.maximum or maximum <= today.maximum:
        return None
    title = f"Raise {brief.what} maximum from {number(today.maximum)} to {number(maximum)}"
    changes = brief.only(maximum=maximum, warm=_warm_for_peak(brief))
    return Proposal(title, "now", f"It stays a bound on spending. {brief.sizing}", changes)


def remove_maximum(brief: Brief) -> Proposal | None:
    # On one replica, -1 is stored as it is and removes nothing.
    if not brief.today.maximum or (brief.subject.other_regions and brief.subject.lane.operation == "read"):
        return None
    return Proposal(
        f"Remove {brief.what} maximum",
        "lasting",
        "Only the quota then limits it.",
        brief.only(maximum=None, warm=_warm_for_peak(brief)),
        ["Nothing then stops a runaway job from spending. Set a billing alarm first."],
    )


def _warm_for_peak(brief: Brief) -> int:
    today = brief.today
    return max(today.warm, min(brief.need, today.quota)) if (brief.situation.peak or 0) > today.warm else today.warm


def pre_warm(brief: Brief) -> Proposal | None:
    if brief.today.provisioned or not (changes := brief.lift(_ready)):
        return None
    title = f"Pre-warm {brief.what}s from {number(brief.today.warm)} to {number(changes[brief.subject.lane].warm)} units a second"
    return Proposal(title, "now", f"DynamoDB splits the partitions ahead of the traffic. {brief.sizing}", changes)


def request_quota(brief: Brief) -> Proposal | None:
    today = brief.today
    if brief.need <= today.quota or today.provisioned:
        return None
    # A table that has reached the quota grows on with it; any other has to be warmed once the quota allows.
    warm = brief.need if today.warm >= today.quota else today.warm
    return Proposal(
        f"Ask AWS to raise the per-table {brief.subject.lane.operation} quota from {number(today.quota)} to {number(brief.need)}",
        "now" if brief.situation.ongoing else "lasting",
        "Open a support case as well if it is urgent. Once it is granted, pre-warm to the same figure.",
        brief.only(quota=brief.need, warm=max(warm, today.warm)),
    )


PROPOSALS: dict[str, Callable[[Brief], Proposal | None]] = {
    propose.__name__.replace("_", "-"): propose
    for propose in (
        raise_capacity,
        raise_scaling_minimum,
        raise_scaling_maximum,
        resume_scaling,
        add_scaling,
        lower_scaling_target,
        schedule_raise,
        raise_maximum,
        pre_warm,
        request_quota,
        switch_to_on_demand,
        remove_maximum,
    )
}

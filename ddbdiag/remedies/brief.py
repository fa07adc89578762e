"""What every proposal works from, and the two ways of making a lane carry more."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from ddbdiag.analysis.subject import Subject
from ddbdiag.capacity.limits import USUAL_SCALING_TARGET
from ddbdiag.capacity.model import Autoscaler, Limits
from ddbdiag.remedies.situation import Needs, Situation, rounded_up
from ddbdiag.snapshot import Lane
from ddbdiag.words import number

ACCOUNT_FULL = "the account's quota of provisioned capacity allows no more until AWS raises it."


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

    def the(self, setting: str) -> str:
        """As in "the table's write capacity"."""
        index, way = self.subject.lane
        return f"the {way} {setting} of index {index}" if index else f"the table's {way} {setting}"

    def sizing(self, units: int) -> str:
        """What a setting of `units` amounts to."""
        peak = self.situation.peak or 1
        if units >= self.need:
            return f"That covers a peak of {number(peak)} units a second with {self.need / peak - 1:.0%} headroom."
        if units >= self.today.quota - 1:
            return f"That is as far as the per-table quota of {number(self.today.quota)} allows."
        return f"The peak is about {number(peak)}, but {ACCOUNT_FULL}"

    def lift(self, change: Callable[[Subject, int], Limits]) -> dict[Lane, Limits]:
        """Apply a change to this lane and to those that would throttle next. Empty if this lane needs none."""
        own = change(self.subject, self.need) if self.need else self.today
        return {} if own == self.today else {self.subject.lane: own} | self.lift_companions(change)

    def lift_companions(self, change: Callable[[Subject, int], Limits]) -> dict[Lane, Limits]:
        siblings = self.subject.siblings
        changed = {lane: change(siblings[lane], self.needs.get(lane, 0)) for lane in self.situation.short_companions()}
        return {lane: limits for lane, limits in changed.items() if limits != siblings[lane].today}

    def only(self, **settings: object) -> dict[Lane, Limits]:
        return {self.subject.lane: replace(self.today, **settings)}  # type: ignore[arg-type]


def allowed(subject: Subject, units: float) -> int:
    """A provisioned capacity within both quotas, and never below today's."""
    assert subject.today and subject.today.provisioned
    today = subject.today.provisioned
    return max(today, min(rounded_up(units), subject.today.quota, today + subject.account_room))


def allowed_maximum(subject: Subject, units: float) -> int:
    """A scaling maximum provisions nothing, so only the table's quota bounds it."""
    assert subject.today
    return max(subject.today.provisioned or 0, min(rounded_up(units), subject.today.quota))


def reaching(subject: Subject, scaler: Autoscaler, units: float) -> Autoscaler:
    """With a maximum that lets it serve `units` and still keep its target."""
    return replace(scaler, maximum=max(scaler.maximum, allowed_maximum(subject, 100 * units / (scaler.target or 100))))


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


def with_room(subject: Subject, units: int) -> Limits:
    """Able to reach `units`, given time."""
    assert subject.today
    today, scaler = subject.today, subject.today.scaling
    if scaler and scaler.active:
        return replace(today, scaling=reaching(subject, scaler, units))
    return ready(subject, units)


def ready(subject: Subject, units: int) -> Limits:
    """Able to serve `units` at once, by whichever setting governs the lane."""
    assert subject.today
    today, scaler = subject.today, subject.today.scaling
    if today.provisioned is None:
        return replace(today, warm=max(today.warm, min(units, today.at_most)))
    if scaler:
        minimum = max(scaler.minimum, min(units, allowed(subject, units)))
        if minimum == scaler.minimum:
            return today
        return replace(today, scaling=reaching(subject, replace(scaler, minimum=minimum), minimum))
    if subject.table.scaling is None or units <= today.provisioned:
        return today
    if settable_by_hand(subject):
        return replace(today, provisioned=allowed(subject, units))
    return replace(
        today, scaling=Autoscaler(allowed(subject, units), allowed_maximum(subject, 2 * units), USUAL_SCALING_TARGET)
    )

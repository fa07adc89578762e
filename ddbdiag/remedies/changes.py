"""A remedy as a set of changes to today's settings. Its commands, its undo and its code all follow from these."""

from collections.abc import Iterator

from ddbdiag.dynamodb.replay import Autoscaler, Limits
from ddbdiag.model.changes import Change
from ddbdiag.model.place import Lane
from ddbdiag.model.settings import Setting, SettingValue

LimitsByLane = dict[Lane, Limits]

_NO_SCALING = Autoscaler(0, 0)


def changes_between(old: LimitsByLane, new: LimitsByLane) -> list[Change]:
    """`old` holds every lane of `new`, and they are lanes of one table."""
    modes = {
        not limits.provisioned
        for lane, limits in new.items()
        if bool(limits.provisioned) != bool(old[lane].provisioned)
    }
    changes = [Change("", "on-demand", on_demand) for on_demand in modes]
    for lane, limits in new.items():
        settings = _provisioned(old[lane], limits) if limits.provisioned else _on_demand(old[lane], limits)
        changes += [Change("", setting, value, *lane) for setting, value in settings]
        if limits.scaling:
            before, after = ({action.name: action for action in side.schedules} for side in (old[lane], limits))
            differing = [name for name in before | after if before.get(name) != after.get(name)]
            changes += [Change("", "schedule", after.get(name), *lane, name) for name in differing]
    return changes


def lane_of(change: Change) -> Lane:
    assert change.operation
    return Lane(change.index_name, change.operation)


def _on_demand(old: Limits, new: Limits) -> Iterator[tuple[Setting, SettingValue]]:
    if new.maximum != old.maximum:
        yield "maximum", new.maximum
    # A table that switches is as warm as its provisioned capacity. Nothing is warmed past the quota in force.
    if (warm := min(new.warm, old.quota)) > old.effective_warm:
        yield "warm", warm


def _provisioned(old: Limits, new: Limits) -> Iterator[tuple[Setting, SettingValue]]:
    ends_scaling = old.scaling and not new.scaling
    if ends_scaling:
        yield "scaling-removed", True
    if ends_scaling or new.provisioned != old.provisioned:
        yield "capacity", new.provisioned
    if after := new.scaling:
        before = old.scaling or _NO_SCALING
        values: dict[Setting, tuple[SettingValue, SettingValue]] = {
            "scaling-minimum": (before.minimum, after.minimum),
            "scaling-maximum": (before.maximum, after.maximum),
            "scaling-target": (before.target, after.target),
            "scaling-suspended": (before.suspended, after.suspended),
            "schedules-suspended": (before.pauses_schedules, after.pauses_schedules),
        }
        yield from ((setting, value) for setting, (was, value) in values.items() if value != was)

"""The settings of auto scaling's targets, policies and scheduled actions."""

from collections.abc import Callable, Iterator

from ddbdiag.dynamodb.schedules import ScheduledAction, epoch_of
from ddbdiag.iac.terraform.resource_change import Attribute
from ddbdiag.model.settings import UNKNOWN, Setting, SettingValue

TARGET, SCHEDULED_ACTION = "aws_appautoscaling_target", "aws_appautoscaling_scheduled_action"
BOUNDS: dict[Setting, str] = {
    "scaling-minimum": "min_capacity",
    "scaling-maximum": "max_capacity",
    "schedule-minimum": "scalable_target_action.min_capacity",
    "schedule-maximum": "scalable_target_action.max_capacity",
}

_TRACKING = "target_tracking_scaling_policy_configuration"
_Reading = Iterator[tuple[Setting, str, SettingValue]]  # the setting, its attribute and its value


def _target(target: Attribute) -> _Reading:
    minimum, maximum = BOUNDS["scaling-minimum"], BOUNDS["scaling-maximum"]
    yield "scaling-minimum", minimum, target[minimum].units() or 1
    yield "scaling-maximum", maximum, target[maximum].units() or UNKNOWN
    # These are unknown on a new target that does not set them, and AWS then suspends nothing.
    flags: dict[Setting, str] = {
        "scaling-suspended": "suspended_state.dynamic_scaling_out_suspended",
        "scale-in-suspended": "suspended_state.dynamic_scaling_in_suspended",
        "schedules-suspended": "suspended_state.scheduled_scaling_suspended",
    }
    yield from ((setting, path, target[path].value is True) for setting, path in flags.items())


def _policy(policy: Attribute) -> _Reading:
    percent, scale_in = f"{_TRACKING}.target_value", f"{_TRACKING}.disable_scale_in"
    yield "scaling-target", percent, policy[percent].units()
    yield "scale-in-disabled", scale_in, policy[scale_in].value is True


def _timing(action: Attribute) -> ScheduledAction | None:
    expression, *rest = (action[name].text() for name in ("schedule", "timezone", "start_time", "end_time"))
    zone, start, end = (text if isinstance(text, str) else None for text in rest)
    if not isinstance(expression, str) or UNKNOWN in rest:
        return None
    try:
        first, last = epoch_of(start) if start else 0, epoch_of(end) if end else None
    except (ValueError, OverflowError):
        return None
    timing = ScheduledAction(action["name"].known_text() or "", expression, zone, start=first, end=last)
    return timing if timing.is_understood else None


def _scheduled_action(action: Attribute) -> _Reading:
    yield "schedule", "schedule", _timing(action) or UNKNOWN
    minimum, maximum = BOUNDS["schedule-minimum"], BOUNDS["schedule-maximum"]
    yield "schedule-minimum", minimum, action[minimum].units()
    yield "schedule-maximum", maximum, action[maximum].units()


SCALING_READERS: dict[str, Callable[[Attribute], _Reading]] = {
    TARGET: _target,
    "aws_appautoscaling_policy": _policy,
    SCHEDULED_ACTION: _scheduled_action,
}

"""The settings of auto scaling's targets, policies and scheduled actions."""

from collections.abc import Callable, Iterator

from ddbdiag.terraform.edits import Setting, SettingValue
from ddbdiag.terraform.resource_change import UNKNOWN, Attribute
from ddbdiag.terraform.schedules import timetable

TARGET, SCHEDULED_ACTION = "aws_appautoscaling_target", "aws_appautoscaling_scheduled_action"
BOUNDS: dict[Setting, str] = {
    "scaling_minimum": "min_capacity",
    "scaling_maximum": "max_capacity",
    "schedule_minimum": "scalable_target_action.min_capacity",
    "schedule_maximum": "scalable_target_action.max_capacity",
}

_TRACKING = "target_tracking_scaling_policy_configuration"
_Reading = Iterator[tuple[Setting, str, SettingValue]]  # the setting, its attribute and its value


def _target(target: Attribute) -> _Reading:
    minimum, maximum = BOUNDS["scaling_minimum"], BOUNDS["scaling_maximum"]
    yield "scaling_minimum", minimum, target[minimum].units() or 1
    yield "scaling_maximum", maximum, target[maximum].units() or UNKNOWN
    # These are unknown on a new target that does not set them, and AWS then suspends nothing.
    flags: dict[Setting, str] = {
        "suspended": "suspended_state.dynamic_scaling_out_suspended",
        "scale_in_suspended": "suspended_state.dynamic_scaling_in_suspended",
        "schedules_suspended": "suspended_state.scheduled_scaling_suspended",
    }
    yield from ((setting, path, target[path].value is True) for setting, path in flags.items())


def _policy(policy: Attribute) -> _Reading:
    percent, scale_in = f"{_TRACKING}.target_value", f"{_TRACKING}.disable_scale_in"
    yield "target", percent, policy[percent].units()
    yield "scale_in_off", scale_in, policy[scale_in].value is True


def _scheduled_action(action: Attribute) -> _Reading:
    expression, *rest = (action[name].text() for name in ("schedule", "timezone", "start_time", "end_time"))
    zone, start, end = (text if isinstance(text, str) else None for text in rest)
    understood = isinstance(expression, str) and UNKNOWN not in rest and timetable(expression, zone, start, end)
    yield "schedule", "schedule", understood or UNKNOWN
    minimum, maximum = BOUNDS["schedule_minimum"], BOUNDS["schedule_maximum"]
    yield "schedule_minimum", minimum, action[minimum].units()
    yield "schedule_maximum", maximum, action[maximum].units()


SCALING_READERS: dict[str, Callable[[Attribute], _Reading]] = {
    TARGET: _target,
    "aws_appautoscaling_policy": _policy,
    SCHEDULED_ACTION: _scheduled_action,
}

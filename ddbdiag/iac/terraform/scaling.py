"""The settings of auto scaling's targets, policies and scheduled actions."""

from collections.abc import Iterator

from ddbdiag.dynamodb.schedules import ScheduledAction, epoch_of
from ddbdiag.iac.terraform.attributes import ATTRIBUTES, POLICY, SCHEDULED_ACTION, TARGET
from ddbdiag.iac.terraform.resource_change import Attribute
from ddbdiag.model.settings import UNKNOWN, Setting, SettingValue

SCALING_TYPES = (TARGET, POLICY, SCHEDULED_ACTION)
TIMING = ("schedule", "timezone", "start_time", "end_time")


def scaling_settings(resource_type: str, values: Attribute) -> Iterator[tuple[Setting, str, SettingValue]]:
    """Each setting with its attribute and its value."""
    for setting, path in ATTRIBUTES[resource_type].items():
        yield setting, path, _value(setting, values, path)


def _value(setting: Setting, values: Attribute, path: str) -> SettingValue:
    match setting:
        case "scaling-minimum":
            return values[path].units() or 1
        case "scaling-maximum":
            return values[path].units() or UNKNOWN
        case "scaling-target" | "schedule-minimum" | "schedule-maximum":
            return values[path].units()
        case "schedule":
            return _timing(values) or UNKNOWN
    return values[path].value is True  # a switch is unknown on a new resource that does not set it, and is then off


def _timing(action: Attribute) -> ScheduledAction | None:
    expression, *rest = (action[name].text() for name in TIMING)
    zone, start, end = (text if isinstance(text, str) else None for text in rest)
    if not isinstance(expression, str) or UNKNOWN in rest:
        return None
    try:
        first, last = epoch_of(start) if start else 0, epoch_of(end) if end else None
    except (ValueError, OverflowError):
        return None
    timing = ScheduledAction(action["name"].known_text() or "", expression, zone, start=first, end=last)
    return timing if timing.is_understood else None

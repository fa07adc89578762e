"""The name of each setting, whether it comes from DescribeTable, CloudTrail, a remedy or a plan.

Snapshots and cron's state store these names.
"""

from enum import Enum
from typing import Literal, get_args

from ddbdiag.dynamodb.schedules import ScheduledAction

ScheduleSetting = Literal["schedule", "schedule-minimum", "schedule-maximum"]
ScalingSetting = Literal[
    "scaling-removed",
    "scaling-minimum",
    "scaling-maximum",
    "scaling-target",
    "scaling-suspended",
    "scale-in-suspended",
    "scale-in-disabled",
    "schedules-suspended",
    ScheduleSetting,
]
Setting = Literal[
    "table-created",
    "index-build",
    "index-deleted",
    "table-deleted",
    "indexes",  # only ever unknown
    "refused",  # its value says why a plan's tool would not make the change
    "on-demand",
    "table-class",
    "replica",
    "insights",
    "capacity",
    "maximum",
    "warm",
    ScalingSetting,
]

SCHEDULE_SETTINGS: tuple[Setting, ...] = get_args(ScheduleSetting)
SCALING_SETTINGS: tuple[Setting, ...] = get_args(ScalingSetting)
CREATIONS: tuple[Setting, ...] = ("table-created", "index-build")
DELETIONS: tuple[Setting, ...] = ("table-deleted", "index-deleted")


class Unknown(Enum):
    """Known only after the deploy. A value that makes no sense counts as that too."""

    UNKNOWN = "unknown"


UNKNOWN = Unknown.UNKNOWN
SettingValue = bool | int | float | str | ScheduledAction | Unknown | None

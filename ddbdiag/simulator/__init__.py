"""A simulated AWS account: traffic runs through a model of DynamoDB's limits, and AWS's APIs report the result."""

from ddbdiag.simulator.cloud import Cloud, SimulatedAccount, session
from ddbdiag.simulator.model import simulate
from ddbdiag.simulator.showcases import showcase, showcase_audit
from ddbdiag.simulator.simulation import Simulation
from ddbdiag.simulator.spec import (
    AdaptiveSpec,
    CallerSpec,
    ChangeSpec,
    IndexSpec,
    LaneSpec,
    QueueSpec,
    ScalingSpec,
    ScheduleSpec,
    SplitSpec,
    Surge,
    TableSpec,
    UsersSpec,
    WorkersSpec,
)
from ddbdiag.simulator.wire import AwsError, Call

__all__ = [
    "AdaptiveSpec",
    "AwsError",
    "Call",
    "CallerSpec",
    "ChangeSpec",
    "Cloud",
    "IndexSpec",
    "LaneSpec",
    "QueueSpec",
    "ScalingSpec",
    "ScheduleSpec",
    "SimulatedAccount",
    "Simulation",
    "SplitSpec",
    "Surge",
    "TableSpec",
    "UsersSpec",
    "WorkersSpec",
    "session",
    "showcase",
    "showcase_audit",
    "simulate",
]

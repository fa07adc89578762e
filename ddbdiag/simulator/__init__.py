"""A simulated AWS account: traffic runs through a model of DynamoDB's limits, and AWS's APIs report the result."""

from ddbdiag.simulator.cloud import Cloud, SimulatedAccount, session
from ddbdiag.simulator.cloudtrail import TrailNoiseSpec
from ddbdiag.simulator.model import simulate
from ddbdiag.simulator.showcases import showcase, showcase_audit
from ddbdiag.simulator.simulation import Simulation
from ddbdiag.simulator.spec import (
    USER_AGENTS,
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
    TroubleSpec,
    UsersSpec,
    WorkersSpec,
)
from ddbdiag.simulator.wire import AwsError, Call
from ddbdiag.simulator.writes import with_writes

__all__ = [
    "USER_AGENTS",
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
    "TrailNoiseSpec",
    "TroubleSpec",
    "UsersSpec",
    "WorkersSpec",
    "session",
    "showcase",
    "showcase_audit",
    "simulate",
    "with_writes",
]

"""A simulated AWS account: traffic runs through a model of DynamoDB's limits, and AWS's APIs report the result."""

from ddbdiag.simulator.cloud import Cloud, SimulatedAccount, session
from ddbdiag.simulator.model import simulate
from ddbdiag.simulator.showcases import showcase, showcase_audit
from ddbdiag.simulator.spec import ChangeSpec, IndexSpec, LaneSpec, ScalingSpec, ScheduleSpec, Surge, TableSpec
from ddbdiag.simulator.wire import AwsError, Call

__all__ = [
    "AwsError",
    "Call",
    "ChangeSpec",
    "Cloud",
    "IndexSpec",
    "LaneSpec",
    "ScalingSpec",
    "ScheduleSpec",
    "SimulatedAccount",
    "Surge",
    "TableSpec",
    "session",
    "showcase",
    "showcase_audit",
    "simulate",
]

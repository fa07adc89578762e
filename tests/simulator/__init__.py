"""The simulated AWS that tests use: the demo's, from `ddbdiag.simulator`, extended by the modules here."""

from ddbdiag.simulator import showcases
from ddbdiag.simulator.behaviours import UsersSpec, WorkersSpec
from ddbdiag.simulator.cloud import HOME_ACCOUNT, session
from ddbdiag.simulator.spec import (
    DAY,
    FOREVER,
    IndexSpec,
    LaneSpec,
    Surge,
)
from tests.simulator.behaviours import AdaptiveSpec, QueueSpec
from tests.simulator.cloud import Cloud, SimulatedAccount
from tests.simulator.cloudformation import SimulatedStack
from tests.simulator.cloudtrail import TrailNoiseSpec
from tests.simulator.region import Lags
from tests.simulator.s3 import SimulatedObject
from tests.simulator.simulation import Simulation, simulate
from tests.simulator.spec import (
    USER_AGENTS,
    CallerSpec,
    ChangeSpec,
    ScalingSpec,
    ScheduleSpec,
    SplitSpec,
    TableSpec,
    TroubleSpec,
)
from tests.simulator.wire import AwsError, Call
from tests.simulator.writes import with_writes

__all__ = [
    "DAY",
    "FOREVER",
    "HOME_ACCOUNT",
    "USER_AGENTS",
    "AdaptiveSpec",
    "AwsError",
    "Call",
    "CallerSpec",
    "ChangeSpec",
    "Cloud",
    "IndexSpec",
    "Lags",
    "LaneSpec",
    "QueueSpec",
    "ScalingSpec",
    "ScheduleSpec",
    "SimulatedAccount",
    "SimulatedObject",
    "SimulatedStack",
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


def showcase(now):
    return Cloud(now, showcases.TROUBLED + showcases.PRODUCTION + showcases.HEALTHY)


def showcase_audit(now):
    return Cloud(now, showcases.AT_RISK + showcases.HEALTHY)

"""A simulated AWS account: traffic runs through a model of DynamoDB's limits, and AWS's APIs report the result."""

from ddbdiag.demo.cloud import Account, Cloud, session
from ddbdiag.demo.model import simulate
from ddbdiag.demo.showcases import showcase, showcase_audit
from ddbdiag.demo.spec import Change, Index, Lane, Scaling, Schedule, Surge, Table
from ddbdiag.demo.wire import AwsError, Call

__all__ = [
    "Account",
    "AwsError",
    "Call",
    "Change",
    "Cloud",
    "Index",
    "Lane",
    "Scaling",
    "Schedule",
    "Surge",
    "Table",
    "session",
    "showcase",
    "showcase_audit",
    "simulate",
]

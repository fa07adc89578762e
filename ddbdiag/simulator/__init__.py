"""The demo's account: traffic runs through a model of DynamoDB's limits, and AWS's APIs report the result."""

from ddbdiag.simulator.cloud import session
from ddbdiag.simulator.showcases import showcase, showcase_audit, showcase_review

__all__ = ["session", "showcase", "showcase_audit", "showcase_review"]

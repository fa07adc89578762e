"""What the calls of one run share: the credentials, found once, and the meter that limits cost and time."""

import logging
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import boto3

from ddbdiag.aws.client import Clients
from ddbdiag.aws.credentials import OwnCredentials
from ddbdiag.aws.meter import Meter
from ddbdiag.config import Config


@dataclass(frozen=True)
class RunContext:
    credentials: OwnCredentials
    meter: Meter

    @classmethod
    def of(cls, config: Config, session: boto3.Session | None = None) -> Self:
        if config.debug:
            _log_calls()
        return cls(OwnCredentials(config.profile, session), Meter(config.max_cost))

    def with_meter(self, meter: Meter) -> Self:
        return replace(self, meter=meter)

    def clients(self) -> Clients:
        return Clients(self.credentials.session, self.meter)

    def unbilled_clients(self, deadline: float) -> Clients:
        """For calls that read no metric, with a deadline of their own on the monotonic clock."""
        return Clients(self.credentials.session, Meter(0, deadline))


@cache
def _log_calls() -> None:
    """To standard error. Only ddbdiag's own log, since botocore's holds signed requests."""
    handler, log = logging.StreamHandler(), logging.getLogger("ddbdiag")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.DEBUG)

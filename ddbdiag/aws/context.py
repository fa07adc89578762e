"""What the calls of one run share: the credentials, found once, and the meter that limits cost and time."""

from dataclasses import dataclass, replace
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
        return cls(OwnCredentials(config.profile, session), Meter(config.max_cost))

    def with_meter(self, meter: Meter) -> Self:
        return replace(self, meter=meter)

    def clients(self) -> Clients:
        return Clients(self.credentials.session, self.meter)

    def unbilled_clients(self, deadline: float) -> Clients:
        """For calls that read no metric, with a deadline of their own on the monotonic clock."""
        return self.with_meter(Meter(0, deadline)).clients()

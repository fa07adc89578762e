"""The three reads of a deployed CloudFormation stack, and whether what it would create is there already."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ddbdiag.aws.accounts import Account
from ddbdiag.aws.client import Client
from ddbdiag.aws.failures import Unreadable
from ddbdiag.collect.fleet import Fleet
from ddbdiag.errors import CannotRun
from ddbdiag.model.place import Place

_NO_SUCH_STACK = "ValidationError"  # its name has been checked, so nothing else is invalid


@dataclass
class DeployedStack:
    """`stack_id` is its name or ARN, and None for a nested stack that the deploy creates."""

    account: Account
    place: Place
    name: str
    stack_id: str | None

    def template(self) -> object:
        """As it is after any transform."""
        if not self.stack_id:
            return None
        with self._client() as client:
            try:
                return client.field("GetTemplate", "TemplateBody", StackName=self.stack_id, TemplateStage="Processed")
            except Unreadable as error:
                if error.code != _NO_SUCH_STACK or self.stack_id != self.name:
                    raise
        return None

    def parameters(self) -> dict[str, str]:
        with self._client() as client:
            rows = client.field("DescribeStacks", "Stacks", StackName=self.stack_id)[0].get("Parameters") or []
        return {row["ParameterKey"]: row.get("ResolvedValue", row.get("ParameterValue", "")) for row in rows}

    def physical_ids(self) -> dict[str, str]:
        with self._client() as client:
            rows = client.rows("ListStackResources", "StackResourceSummaries", StackName=self.stack_id)
            return {
                row["LogicalResourceId"]: row["PhysicalResourceId"] for row in rows if row.get("PhysicalResourceId")
            }

    def has_table(self, name: str) -> bool:
        return self._finds("dynamodb", "DescribeTable", "Table", TableName=name)

    def has_target(self, resource_id: str, dimension: str) -> bool:
        target = {"ServiceNamespace": "dynamodb", "ResourceIds": [resource_id], "ScalableDimension": dimension}
        return self._finds("application-autoscaling", "DescribeScalableTargets", "ScalableTargets", **target)

    def _finds(self, service: str, call: str, key: str, **parameters: object) -> bool:
        """False also if the call is denied, as it is for a new table where the role lists its tables by name."""
        try:
            return bool(self.account.client(service, self.place.region).field(call, key, **parameters))
        except Unreadable:
            return False

    def nested(self, physical_id: str | None, logical_id: str) -> "DeployedStack":
        name = physical_id.split("/")[1] if physical_id and "/" in physical_id else f"{self.name}-{logical_id}"
        return replace(self, name=name, stack_id=physical_id)

    @contextmanager
    def _client(self) -> Iterator[Client]:
        try:
            yield self.account.client("cloudformation", self.place.region)
        except Unreadable as error:
            raise CannotRun(str(error)) from None


def find_stack(fleet: Fleet, name: str, account_id: str | None, region: str | None) -> DeployedStack:
    """Without an account or a Region, the stack is in the only one that the run reads."""
    readers = [reader for reader in fleet.readers if account_id in (None, reader.place.account)]
    places = {(reader.place.account, region or reader.place.region) for reader in readers}
    if not places:
        raise CannotRun(f"account {account_id or 'given'} was not read. Sign in there, or give --role-arn")
    if len(places) > 1:
        raise CannotRun("it names no account or Region, and several are read. Choose one with --account and --region")
    account = readers[0].account
    return DeployedStack(account, account.place(places.pop()[1]), name, name)

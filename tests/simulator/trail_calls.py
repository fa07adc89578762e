"""The management calls that lie behind a simulated table's history, as CloudTrail would record them."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from ddbdiag.dynamodb.arn import resource_id
from ddbdiag.simulator import control
from ddbdiag.simulator.cloudtrail import SCALING_ROLE, SCALING_SESSION, throughput
from ddbdiag.simulator.recording import Recording
from tests.simulator.region import Region
from tests.simulator.spec import ChangeSpec
from tests.simulator.wire import Json

DYNAMODB = "dynamodb.amazonaws.com"
# Application Auto Scaling logs under the same source as EC2's.
AUTO_SCALING = "autoscaling.amazonaws.com"


class SimulatedActor(NamedTuple):
    role: str
    session: str
    user_agent: str


class SimulatedTrailCall(NamedTuple):
    """`request` has the API's own keys. `filed_under` is the resource names by which a lookup finds it."""

    time: int
    source: str
    name: str
    actor: SimulatedActor
    request: Json
    response: Json | None = None
    filed_under: tuple[str, ...] = ()
    error: str | None = None


SCALER = SimulatedActor(SCALING_ROLE, SCALING_SESSION, "dynamodb.application-autoscaling.amazonaws.com")


def actor_of(change: ChangeSpec) -> SimulatedActor:
    return SimulatedActor(change.role, change.session, change.user_agent)


def calls_about(region: Region, table: Recording) -> Iterator[SimulatedTrailCall]:
    changes = sorted(
        (c for c in table.spec.changes if c.at < min(table.until, table.spec.deleted)), key=lambda change: change.at
    )
    # One call can set both directions, and the mode with them.
    for (at, index, actor), together in groupby(changes, lambda change: (change.at, change.index, actor_of(change))):
        if request := _table_request(table, at, index, list(together)):
            yield _update(region, table, at, actor, request)
    for each in table.spec.indexes:
        if each.backfill and each.backfill[0] < min(table.until, table.spec.deleted):
            born = each.backfill[0]
            units = throughput(table, each.name, born)
            created = {"IndexName": each.name} | ({"ProvisionedThroughput": units} if any(units.values()) else {})
            request = {"GlobalSecondaryIndexUpdates": [{"Create": created}]}
            yield _update(region, table, born, actor_of(ChangeSpec(born)), request)
    yield from _scaling_steps(region, table)


def _on(index: str | None, settings: Json) -> Json:
    if index and settings:
        return {"GlobalSecondaryIndexUpdates": [{"Update": {"IndexName": index, **settings}}]}
    return settings


def _table_request(table: Recording, at: int, index: str | None, changes: list[ChangeSpec]) -> Json:
    settings: Json = {}
    mode = {}
    for change in changes:
        word = change.operation.title()
        if change.capacity:
            # The API wants both figures, so the unchanged one is repeated.
            both = settings.setdefault("ProvisionedThroughput", throughput(table, index, at + 1))
            both[f"{word}CapacityUnits"] = change.capacity
        if change.maximum:
            settings.setdefault("OnDemandThroughput", {})[f"Max{word}RequestUnits"] = change.maximum
        if change.warm:
            settings.setdefault("WarmThroughput", {})[f"{word}UnitsPerSecond"] = change.warm
        if change.on_demand is False:
            settings.setdefault("ProvisionedThroughput", throughput(table, index, at + 1))
        # Terraform sends the mode along with new capacity, even when it has not changed.
        if change.on_demand is not None or (change.capacity and not index and "Terraform/" in change.user_agent):
            mode = {"BillingMode": "PAY_PER_REQUEST" if change.on_demand else "PROVISIONED"}
    return mode | _on(index, settings)


def _update(region: Region, table: Recording, at: int, actor: SimulatedActor, request: Json) -> SimulatedTrailCall:
    """The response has the old capacity, except that a switch to on-demand shows at once."""
    name, switched = table.spec.name, request.get("BillingMode") == "PAY_PER_REQUEST"
    names = name, region.table_arn(name), region.table_id(name)

    def shown(index: str | None) -> Json:
        return {"ProvisionedThroughput": throughput(table, index, at + 1 if switched else at)}

    description: dict[str, Any] = dict(zip(("TableName", "TableArn", "TableId"), names, strict=True))
    description |= {"TableStatus": "UPDATING", **shown(None)}
    if not any(description["ProvisionedThroughput"].values()):
        description["BillingModeSummary"] = {"BillingMode": "PAY_PER_REQUEST"}
    if indexes := [i for (i, op), limiter in table.limiters.items() if i and op == "read" and limiter.created <= at]:
        description["GlobalSecondaryIndexes"] = [
            {"IndexName": index, "IndexArn": region.arn("dynamodb", resource_id(name, index)), **shown(index)}
            for index in indexes
        ]
    request, response = {"TableName": name, **request}, {"TableDescription": description}
    return SimulatedTrailCall(region.epoch(at), DYNAMODB, "UpdateTable", actor, request, response, names)


def _scaling_steps(region: Region, table: Recording) -> Iterator[SimulatedTrailCall]:
    for limiter in table.limiters.values():
        for step in limiter.activities:
            if step.outcome not in ("done", "failed"):
                continue
            units = throughput(table, limiter.name, step.minute)
            units[f"{limiter.operation.title()}CapacityUnits"] = step.capacity
            call = _update(region, table, step.minute, SCALER, _on(limiter.name, {"ProvisionedThroughput": units}))
            # A step that new bounds force must not come before the call that set them.
            call = call._replace(time=call.time + (2 if step.trigger == "person" else -control.SCALING_SECONDS))
            if step.outcome == "failed":
                call = call._replace(response=None, filed_under=(table.spec.name,), error="LimitExceededException")
            yield call

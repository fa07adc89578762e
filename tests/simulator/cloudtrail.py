"""What else CloudTrail records: changes to auto scaling, and calls that change nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ddbdiag.simulator import control
from tests.simulator import trail_records
from tests.simulator.control import scheduled_action, target_settings
from tests.simulator.region import Region
from tests.simulator.spec import USER_AGENTS, ChangeSpec, ScalingSpec
from tests.simulator.trail_calls import AUTO_SCALING, DYNAMODB, SimulatedActor, SimulatedTrailCall, actor_of
from tests.simulator.wire import AwsError, Json


@dataclass(frozen=True)
class TrailNoiseSpec:
    """`count` calls that change nothing, spread evenly between two minutes in each account and Region.

    With `table`, they are filed under that name but not under its ARN, as reads are.
    """

    count: int
    start: int
    end: int
    name: str = "DescribeTable"
    source: str = DYNAMODB
    table: str | None = None


def _noise_calls(region: Region, noise: TrailNoiseSpec) -> Iterator[SimulatedTrailCall]:
    actor = SimulatedActor("monitoring", "poller", USER_AGENTS["sdk"])
    request, filed_under = ({"TableName": noise.table}, (noise.table,)) if noise.table else ({}, ())
    for number in range(noise.count):
        time = region.epoch(noise.start) + 60 * (noise.end - noise.start) * number // noise.count
        yield SimulatedTrailCall(time, noise.source, noise.name, actor, request, None, filed_under)


def _scaling_requests(region: Region, old: ScalingSpec | None, change: ChangeSpec) -> Iterator[tuple[str, Json]]:
    if change.removes_scaling:
        yield "DeregisterScalableTarget", {}
    if not (new := change.scaling):
        return
    old = old or replace(new, minimum=0, target=None, schedules=())
    if (new.minimum, new.maximum, new.suspended) != (old.minimum, old.maximum, old.suspended):
        yield "RegisterScalableTarget", target_settings(new)
    if new.target and (new.target, new.scale_in) != (old.target, old.scale_in):
        yield "PutScalingPolicy", control.policy_settings(change.operation, new)
    elif old.target and not new.target:
        yield "DeleteScalingPolicy", {"PolicyName": control.policy_name(change.operation)}
    for schedule in new.schedules:
        if schedule not in old.schedules:
            yield "PutScheduledAction", scheduled_action(region, schedule)
    for name in sorted({each.name for each in old.schedules} - {each.name for each in new.schedules}):
        yield "DeleteScheduledAction", {"ScheduledActionName": name}


def _scaling_calls(region, table):
    spec = table.spec
    for change in sorted(
        (c for c in spec.changes if c.at < min(table.until, table.spec.deleted)), key=lambda change: change.at
    ):
        old = spec.lane(change.index, change.operation).scaling
        for name, request in _scaling_requests(region, old, change):
            target = control.scaling_target(spec.name, change.index, change.operation)
            yield SimulatedTrailCall(region.epoch(change.at), AUTO_SCALING, name, actor_of(change), target | request)
        spec = spec.changed(change)


def lookup_events(region, params, noise):
    if len(params.get("LookupAttributes", ())) > 1:
        raise AwsError("InvalidLookupAttributesException", "A lookup takes only one attribute.")
    if params.get("StartTime", 0) > params.get("EndTime", region.epoch(region.until + 1)):
        raise AwsError("InvalidTimeRangeException", "The start time is after the end time.")
    key = f"trail {noise}"
    if key not in region.listings:
        calls = [call for table in region.tables.values() for call in _scaling_calls(region, table)]
        calls += [call for each in noise for call in _noise_calls(region, each)]
        region.listings[key] = trail_records.history(region, calls)
    return trail_records.matching(region.listings[key], params)

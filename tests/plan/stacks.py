"""Small CloudFormation templates, and a simulated account in which they are deployed."""

import json
from pathlib import Path

from tests.plan.plans import ACCOUNT, REGION, check
from tests.simulator import Cloud, SimulatedStack
from tests.support import NOW

TRACKING = "TargetTrackingScalingPolicyConfiguration"


def key(name="pk"):
    return [{"AttributeName": name, "KeyType": "HASH"}]


def units(reads=100, writes=100):
    """On-demand without writes."""
    throughput = {"ReadCapacityUnits": reads, "WriteCapacityUnits": writes}
    return {"ProvisionedThroughput": throughput} if writes else {"BillingMode": "PAY_PER_REQUEST"}


def resource(kind, properties, path=None, **more):
    metadata = {"Metadata": {"aws:cdk:path": f"{path}/Resource"}} if path else {}
    return {"Type": kind, "Properties": properties} | metadata | more


def table(writes=100, reads=100, indexes=(), path=None, more=None, **properties):
    listed = {"GlobalSecondaryIndexes": list(indexes)} if indexes else {}
    properties = {"KeySchema": key()} | units(reads, writes) | listed | properties
    return resource("AWS::DynamoDB::Table", properties, path, **(more or {}))


def index(name="by-day", writes=100, **more):
    return {"IndexName": name, "KeySchema": key(), "Projection": {"ProjectionType": "ALL"}} | units(100, writes) | more


def global_table(replicas, path=None, **properties):
    """`replicas` are by Region."""
    listed = [{"Region": region} | own for region, own in replicas.items()]
    return resource("AWS::DynamoDB::GlobalTable", {"KeySchema": key(), "Replicas": listed} | properties, path)


def auto_scaled(side, least=5, most=1000, **more):
    scaling = {"MinCapacity": least, "MaxCapacity": most, TRACKING: {"TargetValue": 70}} | more
    return {f"{side}ProvisionedThroughputSettings": {f"{side}CapacityAutoScalingSettings": scaling}}


def capped(side, most):
    return {f"{side}OnDemandThroughputSettings": {f"Max{side}RequestUnits": most}}


def scaling(least=5, most=1000, percent=70, name="Writes", of="Orders", **more):
    target = {
        "ServiceNamespace": "dynamodb",
        "ResourceId": {"Fn::Join": ["", ["table/", {"Ref": of}]]},
        "ScalableDimension": "dynamodb:table:WriteCapacityUnits",
        "MinCapacity": least,
        "MaxCapacity": most,
    }
    policy = {"PolicyName": "writes", "ScalingTargetId": {"Ref": name}, TRACKING: {"TargetValue": percent}}
    return {
        name: resource("AWS::ApplicationAutoScaling::ScalableTarget", target | more),
        f"{name}Policy": resource("AWS::ApplicationAutoScaling::ScalingPolicy", policy),
    }


def template(orders=None, resources=None, **sections):
    return json.dumps({"Resources": ({"Orders": orders} if orders else {}) | (resources or {})} | sections)


def deployed(tables, before, physical_ids=None, **parameters):
    """An account in which the stack Shop has the template `before`."""
    cloud = tables if isinstance(tables, Cloud) else Cloud(NOW, tables)
    cloud.stacks[ACCOUNT, REGION, "Shop"] = SimulatedStack(before, physical_ids or {"Orders": "orders"}, parameters)
    return cloud


def update(tables, before, after, **settings):
    return check(deployed(tables, before), after.encode(), stack="Shop", **settings)


def assembly(folder, stacks, stages=(), environment=f"aws://{ACCOUNT}/{REGION}"):
    """`stacks` are templates by name, and `stages` are folders inside this one."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    artifacts = {name: {"type": "cdk:cloud-assembly", "properties": {"directoryName": name}} for name in stages}
    for name, text in stacks.items():
        Path(folder, f"{name}.template.json").write_text(text)
        properties = {"templateFile": f"{name}.template.json"}
        artifacts[name] = {"type": "aws:cloudformation:stack", "environment": environment, "properties": properties}
    Path(folder, "manifest.json").write_text(json.dumps({"artifacts": artifacts}))
    return folder

"""CloudFormation's three reads of a deployed stack."""

from dataclasses import dataclass, field

from tests.simulator import wire
from tests.simulator.wire import AwsError, Call, Json


@dataclass
class SimulatedStack:
    """`physical_ids` are by logical id."""

    template: str
    physical_ids: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, str] = field(default_factory=dict)


def answer(stacks: dict[tuple[str, str, str], SimulatedStack], call: Call) -> Json:
    """`stacks` are by account, Region and name."""
    name = call.params["StackName"]
    if not (stack := stacks.get((call.account, call.region, name.split("/")[1] if "/" in name else name))):
        raise AwsError("ValidationError", f"Stack with id {name} does not exist")
    if call.name == "GetTemplate":
        return {"TemplateBody": stack.template}
    if call.name == "DescribeStacks":
        parameters = [{"ParameterKey": key, "ParameterValue": value} for key, value in stack.parameters.items()]
        return {"Stacks": {"member": {"StackName": name, "Parameters": {"member": parameters}}}}
    rows = [{"LogicalResourceId": key, "PhysicalResourceId": value} for key, value in stack.physical_ids.items()]
    page = wire.page("member", rows, call.params, 100)
    return {"StackResourceSummaries": {"member": page.pop("member")}} | page

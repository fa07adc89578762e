"""The parts that an incident and a risk put together in the same way."""

from typing import Any

from ddbdiag.config import Config
from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.model.finding import moment
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.snapshot import Capacity
from ddbdiag.words import listed, number


def finding_fields(setup: LaneSetup, cause: RuleEvaluation, config: Config) -> dict[str, Any]:
    return {
        "account": setup.observed.place.account,
        "region": setup.observed.place.region,
        "table": setup.table.name,
        "index": setup.lane.index_name,
        "operation": setup.lane.operation,
        "owner": (setup.table.tags or {}).get((config.owner_tag or "").casefold()),
        "cause": cause.id,
        "title": cause.rule.title,
        "explanation": cause.say(cause.rule.explanation),
        "mode": setup.table.settings and ("on-demand" if setup.table.settings.on_demand else "provisioned"),
        "settings": _settings(setup),
        "settings_read_at": moment(setup.taken_at),
    }


def headline_of(cause: RuleEvaluation, *factors: RuleEvaluation) -> str:
    leads = filter(None, (factor.say(*factor.rule.lead) for factor in factors))
    return " ".join([*leads, cause.say(*cause.rule.headline) or f"{cause.rule.title}."])


def avoid_of(cause: RuleEvaluation, *factors: RuleEvaluation) -> str:
    """A factor's warning is more particular than the cause's."""
    return next(filter(None, (one.say(one.rule.avoid) for one in (*factors, cause))), "")


def evidence_of(evaluation: RuleEvaluation) -> list[str]:
    return [said for line in evaluation.rule.evidence if (said := evaluation.say(line))]


def _settings(setup: LaneSetup) -> dict[str, str]:
    table, resource = setup.table.settings, setup.resource
    if setup.gone or not (table and resource):
        return {"Status": "deleted" if setup.gone else "could not be read"}
    shown = {"Mode": "on-demand" if table.on_demand else "provisioned", "Status": resource.status.lower()}
    shown |= _throughput(setup, resource.capacity[setup.lane.operation], table.on_demand)
    optional = {
        "Per-table quota": number(setup.quota()),
        "Partition key": " + ".join(resource.partition_key),
        "Projection": (resource.projection or "").lower(),
        "Table class": "Standard" if table.table_class == "standard" else "Standard-IA",
        "Other replicas": listed(table.other_regions),
    }
    return shown | {name: value for name, value in optional.items() if value}


def _throughput(setup: LaneSetup, capacity: Capacity, on_demand: bool) -> dict[str, str]:
    operation = setup.lane.operation
    if on_demand:
        return {
            f"Maximum {operation} units": number(capacity.maximum) if capacity.maximum else "none",
            f"Warm {operation} throughput": number(capacity.warm) if capacity.warm else "not given",
        }
    return {f"{operation.title()} capacity": number(capacity.provisioned or 0), "Auto scaling": _scaling(setup)}


def _scaling(setup: LaneSetup) -> str:
    if not (scaler := setup.today and setup.today.scaling):
        return "could not be read" if setup.table.scaling is None else "off"
    target = f"target {number(scaler.target)}%" if scaler.target else "no policy"
    text = f"{number(scaler.minimum)} to {number(scaler.maximum)}, {target}"
    return f"{text}, suspended" if scaler.suspended else text

"""The signals that plan rules can use. Each docstring is the signal's entry in the manual."""

from typing import get_args

from ddbdiag.dynamodb.keys import may_have_few_values
from ddbdiag.engine.rule import RuleKind
from ddbdiag.engine.validation import SIGNALS
from ddbdiag.model.changes import ChangeKind
from ddbdiag.plan.concerns import PlanConcern
from ddbdiag.signals import settings
from ddbdiag.signals.catalogue import Catalogue

signal = Catalogue(settings.signal)
ALL_SIGNALS: dict[RuleKind, Catalogue] = {**SIGNALS, "plan": signal}


@signal("text", get_args(ChangeKind))
def change(concern: PlanConcern) -> str:
    """What the plan does."""
    return concern.kind


@signal("text")
def tool(concern: PlanConcern) -> str:
    """The name of the tool that the plan is written for."""
    return concern.lane.front_end.name


@signal("text")
def deploy(concern: PlanConcern) -> str:
    """The tool's noun for carrying out a plan, such as "apply"."""
    return concern.lane.front_end.deploy


@signal("text")
def tool_advice(concern: PlanConcern) -> str:
    """Advice on this change that holds only for the tool. It may be empty."""
    return concern.tool_advice.detail


@signal("text")
def tool_avoid(concern: PlanConcern) -> str:
    """A mistake to avoid that only the tool invites. It may be empty."""
    return concern.tool_advice.avoid


@signal("text")
def capacity_attribute(concern: PlanConcern) -> str:
    """The tool's attribute for the capacity in this direction."""
    return concern.lane.front_end.attribute("capacity", concern.setup.lane.operation).rpartition(".")[2]


@signal("text")
def refusal(concern: PlanConcern) -> str | None:
    """Why the tool or AWS would refuse to make the change."""
    return str(concern.change.value) if concern.change and concern.kind == "deploy-refused" else None


@signal("count")
def items_lost(concern: PlanConcern) -> float | None:
    """The number of items in the table that the plan deletes. AWS counts them about every six hours."""
    return concern.items_lost


@signal("yes/no")
def retained(concern: PlanConcern) -> bool:
    """Whether the tool lets go of the table without deleting it."""
    return bool(concern.change and concern.change.retained)


@signal("text")
def new_key(concern: PlanConcern) -> str | None:
    """The partition key of the index that the plan builds."""
    return " + ".join(concern.change.partition_key if concern.change else ()) or None


@signal("yes/no")
def new_key_has_few_values(concern: PlanConcern) -> bool:
    """Whether the new index's partition key is named like one with few values, such as a status or a date."""
    return bool(concern.change and may_have_few_values(concern.change.partition_key))


@signal("text")
def setting(concern: PlanConcern) -> str | None:
    """The attribute that is most to blame."""
    return (concern.change.attribute.rpartition(".")[2] if concern.change else "") or None


@signal("text")
def forced_by(concern: PlanConcern) -> str:
    """The attribute that forces a replacement or a rebuild. It is "nothing" if the plan names none."""
    return setting(concern) or "nothing"


@signal("yes/no")
def deletes_its_successor(concern: PlanConcern) -> bool:
    """Whether the plan creates a scaling target, policy or schedule, and may then delete the same one."""
    return bool(concern.change and concern.change.undoes)


@signal("units/s")
def planned_value(concern: PlanConcern) -> float | None:
    """The value that the plan gives to the attribute that is most to blame."""
    value = concern.change.value if concern.change in concern.lane.changes and concern.change else None
    return value if isinstance(value, int) and not isinstance(value, bool) else None


@signal("units/s")
def ceiling(concern: PlanConcern) -> float | None:
    """The planned limit when it is fullest. Under auto scaling, that is the maximum then in force."""
    trial = concern.trial
    return float(trial.ceiling[(concern.demand.rates / trial.ceiling).argmax()]) if trial else None


@signal("units/s")
def ready(concern: PlanConcern) -> float | None:
    """The planned limit, without burst credit, in the minute when the traffic is furthest above it."""
    trial = concern.trial
    return float(trial.ready[(concern.demand.rates - trial.ready).argmax()]) if trial else None


@signal("text", ("table", "account"))
def quota_scope(concern: PlanConcern) -> str | None:
    """Whose quota the plan passes: a table's or the account's."""
    return concern.breach.scope if concern.breach else None


@signal("units/s")
def passed_quota(concern: PlanConcern) -> float | None:
    """The quota that the plan passes."""
    return concern.breach.quota if concern.breach else None


@signal("ratio")
def expect(concern: PlanConcern) -> float:
    """The multiple of the traffic that --expect asks about."""
    return concern.demand.surge


@signal("units/s")
def peak(concern: PlanConcern) -> float:
    """The peak of the traffic, times --expect. Where it throttled, this is the estimated demand."""
    return concern.demand.peak


@signal("share")
def planned_utilization(concern: PlanConcern) -> float | None:
    """The highest share of the planned limit that a minute uses."""
    return concern.trial.utilization if concern.trial else None


@signal("share")
def utilization_today(concern: PlanConcern) -> float:
    """The highest share of today's limit that a minute uses. It is zero for a new index."""
    return concern.today.utilization if concern.today else 0


@signal("yes/no")
def tightens(concern: PlanConcern) -> bool:
    """Whether the plan may leave less room than there is today."""
    return concern.lane.may_tighten


@signal("yes/no")
def worse(concern: PlanConcern) -> bool:
    """Whether more of the traffic is refused or rests on burst credit under the plan than today."""
    return concern.is_worse


@signal("yes/no")
def falls_short(concern: PlanConcern) -> bool:
    """Whether the planned settings would fail to carry the expected traffic, or the demand that has throttled."""
    return concern.falls_short


@signal("yes/no")
def next_bottleneck(concern: PlanConcern) -> bool:
    """Whether it has not throttled itself, and gets writes that the table or another index has held back until now."""
    return concern.is_released and not concern.has_throttled


@signal("minutes")
def throttled_for(concern: PlanConcern) -> float:
    """The time for which the replay of the planned settings refuses something."""
    return int((concern.trial.refused > 0).sum()) if concern.trial else 0


@signal("units/s")
def lowest_capacity(concern: PlanConcern) -> float | None:
    """The lowest capacity in the replay of today's settings."""
    return float(concern.today.limit.min()) if concern.today else None


@signal("minutes")
def idle_for(concern: PlanConcern) -> float | None:
    """The time since the table or index last had traffic."""
    return concern.idle_minutes


@signal("yes/no")
def table_in_use(concern: PlanConcern) -> bool:
    """Whether the table from which the plan removes something had traffic in the window."""
    return concern.table_in_use

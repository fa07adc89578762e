"""Each remedy of a diagnosis is pasted into its table's template, which `audit --plan` then has to find cured."""

import json

import pytest

from tests.iac.parsing import from_yaml
from tests.iac.test_cloudformation import merged
from tests.plan import stacks
from tests.plan.plans import scaled, writing
from tests.simulator import ScalingSpec, Surge
from tests.support import diagnosis_of

DAILY = tuple(Surge(600, start, start + 90) for start in range(-100 - 13 * 1440, 0, 1440))
RISE = (Surge(300, -100, 60),)
BOUNDED = stacks.scaling(5, 100, name="OrdersWriteTarget", of="OrdersTable")
FREE = stacks.scaling(5, 1000, name="OrdersWriteTarget", of="OrdersTable")
# A table, its template, a change that is too small, and one of its remedies.
TROUBLES = {
    "capacity": (writing("orders", 60, surges=RISE), stacks.table(), {}, stacks.table(101), "raise-capacity"),
    "scaling with a schedule": (
        writing("orders", 60, surges=DAILY),
        stacks.table(),
        {},
        stacks.table(101),
        "schedule-raise",
    ),
    "bounds": (
        writing("orders", 50, scaling=ScalingSpec(5, 100), surges=RISE),
        stacks.table(),
        BOUNDED,
        stacks.table(101),
        "raise-scaling-minimum",
    ),
    "schedule": (scaled("orders", 40, surges=DAILY), stacks.table(), FREE, stacks.table(101), "schedule-raise"),
    "maximum": (
        writing("orders", 60, None, maximum=100, surges=RISE),
        stacks.table(0, OnDemandThroughput={"MaxWriteRequestUnits": 100}),
        {},
        stacks.table(0, OnDemandThroughput={"MaxWriteRequestUnits": 101}),
        "remove-maximum",
    ),
    "warm": (
        writing("orders", 500, None, surges=(Surge(6000, -15, 60),)),
        stacks.table(0),
        {},
        stacks.table(0, OnDemandThroughput={"MaxWriteRequestUnits": 4001}),
        "pre-warm",
    ),
}


def audit_of(spec, before, after):
    cloud = stacks.deployed([spec], json.dumps({"Resources": before}), {"OrdersTable": "orders"})
    return stacks.check(cloud, json.dumps({"Resources": after}).encode(), stack="Shop")


@pytest.mark.parametrize("name", TROUBLES)
def test_a_remedys_template_cures_the_table(name):
    spec, table, scaling, too_small, wanted = TROUBLES[name]
    today = {"OrdersTable": table} | {key.replace("TargetPolicy", "Policy"): part for key, part in scaling.items()}
    remedies = diagnosis_of([spec], tables=["orders"]).incidents[0].remedies
    fixes = {remedy.id: remedy.cloudformation for remedy in remedies if remedy.replay and remedy.replay.works}
    assert wanted in fixes
    assert audit_of(spec, today, today | {"OrdersTable": too_small}).risks
    for lines in fixes.values():
        assert not any(line.endswith(": -1") for line in lines), "CloudFormation's schema has a minimum of 1"
        kept = {"OrdersTable": table} if "Remove every ScalableTarget" in " ".join(lines) else today
        audit = audit_of(spec, today, merged(kept, from_yaml(lines)))
        assert audit.plan.tables == 1 and not audit.gaps, lines
        assert not [risk.headline for risk in audit.risks if risk.cause != "plan-leaves-little-room"], lines

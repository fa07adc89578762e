"""Where prices come from, and savings that add up."""

import time
from pathlib import Path

import pytest

import ddbdiag
from ddbdiag.collect import price_list, reader
from ddbdiag.dynamodb.prices import Prices
from tests.simulator import AwsError, Cloud, LaneSpec, ScalingSpec, ScheduleSpec, Surge, TableSpec
from tests.support import NOW, audit_of, diagnosis_of, refusing

SHORT = TableSpec("orders", write=LaneSpec(50, (Surge(200, -50),), capacity=100))
WRITE_UNIT_A_MONTH = 0.4745


def in_brazil(hook=None):
    cloud = Cloud(NOW, [SHORT], region="sa-east-1")
    cloud.hook = lambda call, answer: hook(answer) if hook and call.name == "GetProducts" else answer()
    return cloud


def unit_price(diagnosis):
    remedy = diagnosis.incidents[0].remedies[0]
    return round(
        remedy.cost.usd_a_month / (int(remedy.title.split()[-1]) - 100) / WRITE_UNIT_A_MONTH, 2
    ), remedy.cost.text


def test_a_regions_own_prices_are_used_and_kept_in_the_snapshot():
    live = unit_price(diagnosis_of(in_brazil(), out="saved"))
    assert live[0] == 1.5 and "sa-east-1 list prices" in live[1]
    assert unit_price(ddbdiag.diagnose(from_snapshot=next(Path("saved").glob("*.gz")))) == live


def test_the_config_files_prices_win():
    own = {"sa-east-1": {"standard": Prices(1, 0.0013, 1, 1)}}
    assert unit_price(diagnosis_of(in_brazil(), prices=own))[0] == 2


def denied(_):
    raise AwsError("AccessDeniedException")


@pytest.mark.parametrize(
    "hook",
    [denied, lambda _: {"PriceList": ["{"]}, lambda _: {"PriceList": []}, lambda answer: time.sleep(0.5) or answer()],
)
def test_without_them_the_labelled_prices_stand(hook, monkeypatch):
    monkeypatch.setattr(price_list, "MAX_SECONDS", 0.1)
    diagnosis = diagnosis_of(in_brazil(hook))
    multiple, text = unit_price(diagnosis)
    assert diagnosis.complete and multiple == 1 and "us-east-1 list prices of October 2026" in text


def test_an_audit_does_not_repeat_a_denied_lookup_of_prices_or_tags():
    cloud = in_brazil()
    cloud.hook = refusing("GetProducts", "GetResources")
    audit_of(cloud, owner_tag="team")
    assert [count for (*_, name), count in cloud.calls.items() if name in ("GetProducts", "GetResources")] == [1, 1]


def test_a_regions_prices_are_asked_for_once_for_all_accounts():
    cloud = Cloud(NOW, [SHORT])
    for account in ("222222222222", "333333333333"):
        cloud.add([SHORT], account=account)
    incidents = diagnosis_of(cloud, organization_role="ddbdiag").incidents
    assert len({incident.remedies[0].cost.text for incident in incidents}) == 1 and len(incidents) == 3
    alone = Cloud(NOW, [SHORT])
    diagnosis_of(alone)
    assert cloud.calls["pricing", "GetProducts"] == alone.calls["pricing", "GetProducts"] > 0


def test_savings_come_largest_first_and_count_nothing_twice():
    tables = [
        TableSpec("small", write=LaneSpec(5, capacity=400)),
        TableSpec("large", LaneSpec(10, capacity=9000), LaneSpec(5, capacity=3000)),
        TableSpec("steady", write=LaneSpec(900), on_demand=True),
    ]
    outcome = audit_of(tables)
    savings = [risk.saving_usd_a_month for risk in outcome.risks]
    assert savings == sorted(savings, reverse=True) and outcome.saving_usd_a_month == pytest.approx(sum(savings))
    for table in tables:
        assert len({risk.cause for risk in outcome.risks if risk.table == table.name}) == 1
    bill = 9000 * WRITE_UNIT_A_MONTH / 5 + 3000 * WRITE_UNIT_A_MONTH
    assert 0.9 * bill < sum(risk.saving_usd_a_month for risk in outcome.risks if risk.table == "large") < bill


def test_a_scheduled_hour_is_not_priced_as_if_it_lasted_all_day():
    schedules = ScheduleSpec("up", -20, 2000, None, 1440), ScheduleSpec("down", 40, 20, None, 1440)
    table = TableSpec("orders", write=LaneSpec(10, scaling=ScalingSpec(20, 4000, schedules=schedules)))
    assert audit_of([table]).saving_usd_a_month < 58


@pytest.mark.parametrize(("fortnights", "target"), [(0, 70), (60, 80)], ids=["estimated", "searched"])
def test_a_low_scaling_target_is_priced_against_a_higher_one(fortnights, target, monkeypatch):
    monkeypatch.setattr(reader, "MAX_FORTNIGHTS", fortnights)
    table = TableSpec("orders", write=LaneSpec(350, capacity=1000, scaling=ScalingSpec(5, 4000, target=35)))
    (risk,) = [risk for risk in audit_of([table]).risks if risk.cause == "scaling-target-low"]
    assert risk.saving_usd_a_month == pytest.approx((1000 - 35_000 / target) * WRITE_UNIT_A_MONTH, rel=0.05)

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from operator import attrgetter

import pytest
from botocore.validate import validate_parameters

import ddbdiag
from ddbdiag.errors import BadUsage, CannotRun
from tests.simulator import AwsError, Cloud, TableSpec
from tests.support import NOW, diagnosis_of, drawn, signed_in

HOME, SHOP, LAB = "111122223333", "222233334444", "333344445555"
ORDERS = replace(drawn("steady_overload").table, name="orders")


@pytest.fixture
def cloud():
    cloud = Cloud(NOW, [ORDERS, TableSpec("users")])
    for account in (SHOP, LAB):
        for region in ("us-east-1", "eu-west-1"):
            cloud.add([ORDERS], account, region)
    return cloud


def where(diagnosis):
    return {(incident.account, incident.region) for incident in diagnosis.incidents}


def test_reads_an_organisation_with_the_callers_own_credentials_at_home(cloud):
    diagnosis = diagnosis_of(cloud, organization_role="ddbdiag", all_regions=True)
    assert diagnosis.complete and len(where(diagnosis)) == 5 and cloud.calls["sts", "AssumeRole"] == 2
    for incident in diagnosis.incidents:
        assert f"{incident.region}:{incident.account}:table/orders" in incident.remedies[0].commands[0]
    assert diagnosis.usage.api_calls == sum(cloud.calls.values()) and not cloud.writes


def test_an_account_that_refuses_is_a_gap_and_a_suspended_one_is_not(cloud):
    cloud.accounts[SHOP].external_id, cloud.accounts[LAB].state = "secret", "SUSPENDED"
    refused = diagnosis_of(cloud, organization_role="ddbdiag")
    assert [gap.account for gap in refused.gaps] == [SHOP] and where(refused) == {(HOME, "us-east-1")}
    admitted = diagnosis_of(cloud, role_arns=[f"arn:aws:iam::{SHOP}:role/ddbdiag"], external_id="secret")
    assert admitted.complete and where(admitted) == {(SHOP, "us-east-1")}


def test_a_region_that_is_not_enabled_is_skipped_without_a_gap(cloud):
    def disabled(call, answer):
        if call.region == "af-south-1":
            raise AwsError("UnrecognizedClientException")
        return answer()

    cloud.hook = disabled
    diagnosis = diagnosis_of(cloud, regions=["af-south-1", "us-east-1"])
    assert diagnosis.complete and [place.region for place in diagnosis.places] == ["us-east-1"]


def test_exclude_names_accounts_regions_and_tables(cloud):
    everywhere = {"organization_role": "ddbdiag", "regions": ["us-east-1", "EU-WEST-1"]}
    diagnosis = diagnosis_of(cloud, exclude=[LAB, "eu-west-1", f"arn:aws:dynamodb:*:{HOME}:table/ord*"], **everywhere)
    assert diagnosis.complete and where(diagnosis) == {(SHOP, "us-east-1")}


def test_a_table_is_a_name_a_glob_or_an_arn(cloud):
    cloud.add([ORDERS], region="eu-west-1")
    assert not diagnosis_of(cloud, tables=["users"]).incidents
    assert not cloud.calls["dynamodb", "ListTables"]
    assert where(diagnosis_of(cloud, tables=[" ord* , users"])) == {(HOME, "us-east-1")}
    arn = f"arn:aws:dynamodb:eu-west-1:{HOME}:table/orders/index/by-day"
    assert where(diagnosis_of(cloud, tables=[arn])) == {(HOME, "eu-west-1")}
    with pytest.raises(BadUsage, match="Did you mean orders"):
        diagnosis_of(cloud, tables=["Ordrs"])


def arn_of(account, region, resource="orders"):
    return f"arn:aws:dynamodb:{region}:{account}:table/{resource}"


@pytest.mark.parametrize("name", ["orders", "ord*"])
@pytest.mark.parametrize("scope", [{}, {"regions": ["us-east-1"]}])
def test_an_arn_adds_its_region_and_narrows_nothing(cloud, name, scope):
    cloud.add([replace(ORDERS, name="carts")], region="eu-west-1")
    diagnosis = diagnosis_of(cloud, tables=[name, arn_of(HOME, "eu-west-1", "carts")], **scope)
    assert diagnosis.complete and where(diagnosis) == {(HOME, "us-east-1"), (HOME, "eu-west-1")}


def test_an_arn_adds_its_account(cloud):
    role = f"arn:aws:iam::{SHOP}:role/ddbdiag"
    diagnosis = diagnosis_of(cloud, tables=["orders", arn_of(HOME, "us-east-1")], role_arns=[role])
    assert where(diagnosis) == {(HOME, "us-east-1"), (SHOP, "us-east-1")}
    tables = ["orders", arn_of(LAB, "eu-west-1")]
    diagnosis = diagnosis_of(cloud, tables=tables, organization_role="ddbdiag", accounts=[SHOP])
    assert where(diagnosis) == {(SHOP, "us-east-1"), (LAB, "eu-west-1")}


def test_one_arn_enters_only_its_account(cloud):
    diagnosis = diagnosis_of(cloud, tables=[arn_of(LAB, "eu-west-1")], organization_role="ddbdiag")
    assert [place.key for place in diagnosis.places] == [f"{LAB} eu-west-1"] and cloud.calls["sts", "AssumeRole"] == 1


@pytest.mark.parametrize("beside", [[], ["users"]])
def test_another_accounts_arn_never_selects_its_namesake(cloud, beside):
    with pytest.raises(BadUsage, match=f"Account {SHOP} was not read"):
        diagnosis_of(cloud, tables=[arn_of(SHOP, "us-east-1"), *beside])


def test_an_account_out_of_reach_is_refused(cloud):
    with pytest.raises(BadUsage, match=f"Account {SHOP} cannot be reached"):
        diagnosis_of(cloud, accounts=["2222-3333-4444"])


@pytest.mark.parametrize("part", ["orders/index/by-day", "orders/index/*", "orders/stream/2027-01-01T00:00:00.000"])
def test_excluding_part_of_a_table_is_refused(cloud, part):
    with pytest.raises(BadUsage, match="takes whole tables"):
        diagnosis_of(cloud, exclude=[arn_of(HOME, "us-east-1", part)])


def test_role_credentials_are_renewed_before_they_expire(cloud):
    def short_lived(call, answer):
        reply = answer()
        if call.name == "AssumeRole" and cloud.calls["sts", "AssumeRole"] == 1:
            reply["Credentials"]["Expiration"] = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
        return reply

    cloud.hook = short_lived
    assert diagnosis_of(cloud, role_arns=[f"arn:aws:iam::{SHOP}:role/ddbdiag"]).complete
    assert cloud.calls["sts", "AssumeRole"] == 2


@pytest.mark.parametrize(("region", "partition"), [("cn-north-1", "aws-cn"), ("us-gov-west-1", "aws-us-gov")])
def test_other_partitions(region, partition):
    cloud, roles = Cloud(NOW, region=region), []
    cloud.add([ORDERS], SHOP)
    cloud.hook = lambda call, answer: (roles.append(call.params.get("RoleArn")), answer())[1]
    (incident,) = diagnosis_of(cloud, organization_role="ddbdiag", regions=[region]).incidents
    assert f"arn:{partition}:iam::{SHOP}:role/ddbdiag" in roles
    assert f"arn:{partition}:dynamodb:{region}:" in incident.remedies[0].commands[0]


def test_stops_before_a_bill_above_the_limit():
    cloud = Cloud(NOW, [TableSpec(f"table-{n}") for n in range(150)])
    with pytest.raises(CannotRun, match=r"150 tables would cost at least \$0.0030.*--max-cost"):
        diagnosis_of(cloud, max_cost=0.002)
    assert cloud.billed_metrics == 0
    assert diagnosis_of(cloud).places[0].table_count == 150 and 300 <= cloud.billed_metrics <= 302


def test_every_request_is_valid_in_botocores_model(cloud):
    """The collector turns botocore's own validation off, for speed."""
    cloud.add([drawn(name).table for name in ("scaling_comes_late", "index_hot_key")])
    checked = set()

    def validate(params, model, **_):
        validate_parameters(params, model.input_shape)
        checked.add(model.name)

    with signed_in(cloud) as signed:
        signed.events.register("before-parameter-build", validate)
        scope = {"organization_role": "ddbdiag", "external_id": "agreed", "all_regions": True, "owner_tag": "team"}
        for command in (ddbdiag.diagnose, ddbdiag.audit):
            assert command(session=signed, since="3h", **scope).complete
    assert checked == {name for _, name in cloud.calls} and len(checked) >= 15


def test_an_outage_asks_for_less_and_finds_the_same():
    names = ("nightly_job", "steady_overload", "one_hot_key")
    tables = [replace(drawn(names[n % 3], n).table, name=f"table-{n}") for n in range(54)]
    cloud = Cloud(NOW, tables)
    together = {incident.table: incident for incident in diagnosis_of(cloud).incidents}
    assert cloud.slots < len(tables) * 14 * 144 * 2 and cloud.calls["dynamodb", "DescribeContributorInsights"] < 18
    for alone in diagnosis_of(tables[:3]).incidents:
        assert (alone.cause, alone.recurrence, alone.hot_keys) == attrgetter("cause", "recurrence", "hot_keys")(
            together[alone.table]
        )

"""Each incident goes to the team that owns its table."""

from dataclasses import replace

import pytest

from tests.simulator import AwsError
from tests.support import refusing
from tests.watch.job import PAGERDUTY, SECRET, Job, actions, capped

TAG_CALLS = "resourcegroupstaggingapi", "GetResources"


def owned(name, team, **fields):
    return capped(name, tags={"Team": team, "cost-centre": "not-for-ddbdiag"}, **fields)


def to_team(inbox, team, *more):
    return {"tags": {"team": team}, "notify": [inbox.url(team), *more]}


def heard(inbox, name):
    return sorted((one["table"], one["event"]) for message in inbox.take(name) for one in message["incidents"])


def test_each_team_has_its_own_digest_and_the_fallback_has_the_rest(inbox):
    tables = [*(owned(f"shop-{n}", "shop") for n in range(4)), owned("ledger", " PAYMENTS"), capped("stray")]
    job = Job(inbox, tables, owner_tag="team", routes=[to_team(inbox, "shop"), to_team(inbox, "payments")])
    owners = {one.table: one.owner for one in job.run().diagnosis.incidents}
    assert (owners["shop-0"], owners["stray"], job.cloud.calls[TAG_CALLS]) == ("shop", None, 1)
    assert [title.startswith("DynamoDB throttling: 4 new (shop-") for title in inbox.titles("shop")] == [True]
    assert (heard(inbox, "payments"), heard(inbox, "chat")) == ([("ledger", "new")], [("stray", "new")])
    assert "not-for-ddbdiag" not in str(job.files())


@pytest.mark.parametrize(
    ("conditions", "holds"),
    [
        ({}, True),
        ({"tables": "ord*"}, True),
        ({"tables": "arn:aws:dynamodb:eu-west-1:111122223333:table/orders"}, False),
        ({"accounts": "111122223333", "tags": {"team": ["ops", "shop"]}}, True),
        ({"accounts": "Production"}, True),
        ({"accounts": "1111-2222-3333", "tags": {"team": "SH*"}, "tables": "carts, orders"}, True),
        ({"tags": {"team": "shop-*"}}, False),
        ({"accounts": "444455556666", "tables": "orders"}, False),
        ({"tags": {"team": "shop", "tier": "gold"}}, False),
    ],
)
def test_a_route_needs_all_its_conditions(inbox, conditions, holds):
    routes = [conditions | {"notify": inbox.url("team")}]
    Job(inbox, [owned("orders", "shop")], routes=routes, organization_role="ddbdiag").run()
    assert (len(inbox.take("team")), len(inbox.take("chat"))) == (holds, not holds)


@pytest.mark.parametrize(("troubled", "settings"), [([capped()], {}), ([], {"owner_tag": "team"})])
def test_tags_are_read_only_when_something_needs_them(inbox, troubled, settings):
    job = Job(inbox, troubled, **settings)
    assert (job.run().diagnosis.complete, job.cloud.calls[TAG_CALLS]) == (True, 0)


def test_without_tags_the_fallback_hears_why_and_the_team_hears_once_they_are_read(inbox):
    job = Job(inbox, [owned("orders", "shop", end=10)], routes=[to_team(inbox, "shop")])
    job.cloud.hook = refusing("GetResources")
    job.run()
    incident, notice = inbox.take("chat")
    assert ("tag:GetResources" in notice["message"], incident["table"], inbox.received) == (True, "orders", [])
    job.heal()
    for after in (5, 60):
        job.run(after)
    tags_are_back, _ = inbox.titles()
    assert (inbox.labels("shop"), tags_are_back) == (
        ["New, critical", "Resolved"],
        "Resolved: ddbdiag cannot read tags",
    )


def test_without_tags_or_a_fallback_every_team_hears(inbox):
    job = Job(inbox, [owned("orders", "shop")], notify=[], routes=[to_team(inbox, "shop"), to_team(inbox, "payments")])
    job.cloud.hook = refusing("GetResources")
    job.run()
    assert heard(inbox, "shop") == heard(inbox, "payments") == [("orders", "new")]


def test_the_alert_about_tags_ends_with_the_last_incident_that_needed_them(inbox):
    job = Job(inbox, [capped(end=0)], notify=[PAGERDUTY], owner_tag="team")
    job.cloud.hook = refusing("GetResources")
    for after in (0, 60, 5):
        job.run(after)
    assert [action for action, _ in actions(inbox)] == ["trigger", "trigger", "resolve", "resolve"]


def test_a_retagged_tables_alert_is_resolved_where_it_was_opened(inbox):
    shop, payments = "a" * 32, "b" * 32
    routes = [to_team(inbox, "shop", shop), to_team(inbox, "payments", payments)]
    job = Job(inbox, [owned("orders", "shop", end=10)], routes=routes)
    job.run()
    tables = job.cloud.accounts[job.cloud.account].regions[job.cloud.region]
    tables[0] = replace(tables[0], tags={"team": "payments"})
    for after in (5, 60):
        job.run(after)
    events = [(event["routing_key"], event["event_action"]) for event in inbox.take("pagerduty")]
    assert events[:2] == [(shop, "trigger"), (payments, "trigger")]
    assert sorted(events[2:]) == [(shop, "resolve"), (payments, "resolve")]
    assert (inbox.labels("shop"), inbox.take("chat")) == (["New, critical", "Resolved"], [])


def keeping(addresses):
    """Parameter Store and Secrets Manager, with these addresses by name."""

    def hook(call, answer):
        if call.name not in ("GetParameter", "GetSecretValue"):
            return answer()
        if not (address := addresses.get(call.params.get("Name") or call.params["SecretId"])):
            raise AwsError("ResourceNotFoundException")
        assert call.name == "GetSecretValue" or call.params["WithDecryption"]
        return {"Parameter": {"Value": address}, "SecretString": address}

    return hook


def test_addresses_come_from_parameter_store_and_secrets_manager_and_are_written_nowhere(inbox):
    secret = "arn:aws:secretsmanager:eu-west-1:111122223333:secret:pager-AbCdEf"
    job = Job(inbox, [capped()], notify=["ssm:/ddbdiag/chat", f"critical={secret}", "secretsmanager:typo"])
    job.cloud.hook = keeping({"/ddbdiag/chat": f"{inbox.url('chat')}\n", secret: PAGERDUTY, "typo": SECRET})
    passed = job.run()
    assert (inbox.labels(), len(actions(inbox))) == (["New, critical", "ddbdiag cannot tell destination 3"], 2)
    assert ["destination 3" in line for line in passed.undelivered] == [True]
    assert SECRET not in f"{passed} {job.files()}"


def test_a_team_whose_address_cannot_be_fetched_is_stood_in_for_and_hears_later(inbox):
    job, addresses = Job(inbox, [capped()], routes=[{"tables": "orders", "notify": "ssm:shop"}]), {}
    job.cloud.hook = keeping(addresses)
    assert (len(job.run().undelivered), inbox.labels()) == (
        1,
        ["New, critical", "ddbdiag cannot tell destination 1 of route 1"],
    )
    addresses["shop"] = inbox.url("shop")
    assert (job.run(after=5).undelivered, inbox.labels("shop"), inbox.labels()) == ([], ["New, critical"], [])


@pytest.mark.parametrize(
    ("stored", "refusal"),
    [
        ("ssm:chat", "User: a is not authorized to perform: kms:Decrypt on resource: arn:aws:kms:us-east-1:1:key/k"),
        ("ssm:chat", "The ciphertext refers to a customer master key that does not exist (Service: AWSKMS; ...)"),
        ("secretsmanager:chat", "Access to KMS is not allowed"),
    ],
)
def test_an_address_that_cannot_be_decrypted_names_the_keys_permission(inbox, stored, refusal):
    def hook(call, answer):
        if call.name in ("GetParameter", "GetSecretValue"):
            raise AwsError("AccessDeniedException", refusal)
        return answer()

    job = Job(inbox, [], notify=[stored])
    job.cloud.hook = hook
    assert ["the permission kms:Decrypt (for " in line for line in job.run().undelivered] == [True]


def test_an_accounts_name_is_remembered_while_the_accounts_cannot_be_listed(inbox):
    routes = [{"accounts": "production", "notify": inbox.url("team")}]
    job = Job(inbox, [capped()], routes=routes, organization_role="ddbdiag", blind_passes=1)
    job.run()
    job.cloud.hook = refusing("ListAccounts")
    job.run(after=5)
    assert (inbox.labels("team"), inbox.titles()) == (
        ["New, critical"],
        ["ddbdiag cannot see the organisation's accounts"],
    )


def test_a_warning_that_its_route_does_not_take_goes_to_the_fallback(inbox):
    Job(inbox, [capped()], routes=[{"notify": f"critical={PAGERDUTY}"}], severity={"critical_events": 10**9}).run()
    assert (inbox.labels(), inbox.received) == (["New, warning"], [])


def test_a_problem_that_no_destination_takes_stops_the_heartbeat(inbox):
    job = Job(inbox, [capped(end=5)], notify=[], routes=[to_team(inbox, "shop")], heartbeat=inbox.url("beat", "http"))
    for after in (0, 5, 60):
        assert ["table orders" in line for line in job.run(after).undelivered] == [True]
    assert inbox.received == []
    assert (job.run(after=5).undelivered, len(inbox.take("beat"))) == ([], 1)


@pytest.mark.parametrize(
    ("address", "stored", "said"),
    [
        ("env:DDBDIAG_UNSET", "", "DDBDIAG_UNSET is empty or not set"),
        (f"nosuch://{SECRET}", "", "Apprise cannot use"),
        ("ssm:shop", f'{{"key": "{SECRET}"}}', "it is JSON"),
        ("ssm:shop", f"critical=json://127.0.0.1/{SECRET}", "critical=, which belongs in notify"),
        ("ssm:shop", f"http://127.0.0.1/{SECRET}", "json://"),
    ],
)
def test_a_routes_wrong_address_stops_nothing_and_its_cause_is_named(inbox, address, stored, said):
    job = Job(inbox, [capped()], routes=[{"notify": address}], blind_passes=1)
    job.cloud.hook = keeping({"shop": stored})
    (line,) = job.run().undelivered
    incident, notice = inbox.take("chat")
    assert ("of route 1" in line, said in line, line in notice["message"], incident["event"]) == (
        True,
        True,
        True,
        "new",
    )
    assert SECRET not in f"{line} {job.files()}"
    job.cloud.hook = keeping({"shop": inbox.url("shop")})
    job.run(after=5, routes=[{"notify": address if stored else inbox.url("shop")}])
    assert (inbox.labels(), inbox.labels("shop")) == (["No longer tried"], ["New, critical"])

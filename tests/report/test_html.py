import re
from datetime import UTC
from html import unescape

import pytest

from ddbdiag.model.finding import UndoneRequests
from ddbdiag.model.place import Place
from ddbdiag.model.plan_summary import PlanEffect
from ddbdiag.report import html
from tests.report.build import PLACE, audit, busy_chart, diagnosis, incident, remedy, risk, use


def many(count):
    day = busy_chart(360)
    return diagnosis(
        *(incident(id=f"i{rank}", chart=day, remedies=[remedy(commands=[f"aws fix {rank};"])]) for rank in range(count))
    )


def articles(page):
    return re.findall('<article id="([^"]+)"', page)


def test_a_hundred_incidents_have_full_detail_in_under_3_mb():
    page = html.render(many(100), UTC)
    assert page.count("<figure") == 100
    assert len(page.encode()) < 3_000_000


def test_a_thousand_incidents_each_keep_a_link_and_their_command():
    page = html.render(many(1000), UTC)
    assert articles(page) == [f"i{rank}" for rank in range(1000)]
    assert all(f"aws fix {rank};" in page for rank in range(1000))
    assert len(page.encode()) < 5_000_000


def test_a_problem_has_one_card_for_each_cause_and_a_line_for_every_other_incident():
    repeats = [incident(id=f"a{rank}", group="a", ongoing=False) for rank in range(400)]
    other = incident(id="other", group="a", cause="micro-burst", ongoing=False)
    page = html.render(diagnosis(*repeats, other, incident(id="b")), UTC)
    assert articles(page) == ["a0", "other", "b"]
    assert all(f' id="{repeat.id}"' in page for repeat in repeats)
    assert "2 problems in 402 incidents" in page and "It throttled 401 times" in page


@pytest.mark.parametrize(
    ("partition", "hosts"),
    [
        ("aws", {"console.aws.amazon.com"}),
        ("aws-cn", {"console.amazonaws.cn"}),
        ("aws-us-gov", {"console.amazonaws-us-gov.com"}),
        ("aws-iso", set()),
    ],
)
def test_console_links_follow_the_partition(partition, hosts):
    place = Place(account=PLACE.account, region=PLACE.region, partition=partition)
    assert set(re.findall('href="https://([^/]+)', html.render(diagnosis(incident(), places=[place]), UTC))) == hosts


def test_the_cloudwatch_link_names_the_index_and_the_time():
    page = unescape(html.render(diagnosis(incident()), UTC))
    assert "~'AWS*2fDynamoDB~'WriteThrottleEvents~'TableName~'orders~'GlobalSecondaryIndexName~'by-status~" in page
    assert "~start~'2026-03-10T02*3a09*3a00.000Z" in page


def test_a_finding_with_nothing_optional_still_renders():
    bare = incident(chart=None, remedies=[], checks=[], events=[], throttled_requests=None, throttled_share=None)
    page = html.render(diagnosis(bare, newest_data=None), UTC)
    assert bare.headline in page
    assert "None" not in page


def test_an_audit_of_2500_tables_lists_every_limit_fullest_first_in_under_1_mb():
    resources = [use("unlimited", None), *(use(f"t{rank}", (rank + 1) / 5000) for rank in range(5000))]
    page = unescape(html.render(audit(risk(), resources=resources), UTC))
    assert re.findall(r"<b>(t\d+|unlimited)</b>", page) == [use.table for use in reversed(resources)]
    assert len(page.encode()) < 1_000_000


def test_the_work_left_undone_stands_beside_the_figures():
    page = html.render(diagnosis(incident(undone_requests=UndoneRequests(2000, 9000))), UTC)
    assert "Between 2,000 and 9,000 requests were delayed or refused" in page


def test_a_plan_shows_its_address_and_its_code_once():
    effect = PlanEffect(today="a capacity of 100", planned="a capacity of 10", usd_a_month=None)
    fix = remedy(commands=[], undo=[])
    page = html.render(audit(risk(address="aws_dynamodb_table.orders", plan=effect, remedies=[fix])), UTC)
    assert "aws_dynamodb_table.orders" in page and "A capacity of 10." in page
    assert page.count("write_capacity = 240") == 1

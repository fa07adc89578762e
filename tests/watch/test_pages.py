"""Every page shows the same current verdict, or says that it is about one incident."""

import re
from html import unescape

from prometheus_client.parser import text_string_to_metric_families

import ddbdiag
from ddbdiag.report.review import summary_text
from tests.simulator import DAY, LaneSpec, Surge, TableSpec
from tests.support import refusing, signed_in
from tests.watch.job import Job, capped

SHOP = "222233334444"


def read(job, name):
    """The words that a reader of the fresh page sees."""
    main = re.search("<main>(.*)</main>", (job.out / name).read_text(), re.DOTALL)[1]
    main = re.sub('<template>.*?</template>|<p id="stale".*?</p>', "", main, flags=re.DOTALL)
    return " ".join(unescape(re.sub("<[^>]+>", "", main)).split())


def test_while_passes_are_blind_every_page_says_since_when_and_none_says_ended(inbox):
    job = Job(inbox, [capped(), capped("carts", -150, -120)], blind_passes=2)
    ongoing, ended = (f"incidents/{incident.id}.html" for incident in job.run().diagnosis.incidents)
    job.cloud.hook = refusing("GetCallerIdentity")
    for after in (5, 45):
        job.run(after)
        for name in ("index.html", "latest.html", ongoing):
            assert "ddbdiag cannot see AWS, since 4 Jan 12:05 UTC" in read(job, name)
        for name in ("index.html", "latest.html"):
            assert read(job, name).startswith("Throttling when last seen")
            assert "still going when last seen" in read(job, name)
        assert read(job, ongoing).startswith("One incident: ongoing when last seen")
    assert read(job, ended).startswith("One incident: ended")
    assert "critical ended carts" in read(job, "index.html")

    job.heal()
    job.run(5)
    for name in ("index.html", "latest.html", ongoing):
        assert "cannot see AWS" not in read(job, name)


def test_no_page_is_green_while_a_watched_table_is_missing(inbox):
    job = Job(inbox, [], tables=["quiet-0", "gone"])
    for after in (0, 5):
        job.run(after)
        for name in ("index.html", "latest.html"):
            assert "This is not an all-clear" in read(job, name)
            assert "A watched table is missing" in read(job, name)


def samples(job):
    families = text_string_to_metric_families((job.out / "metrics.prom").read_text())
    return [sample for family in families for sample in family.samples]


def test_metrics_follow_the_problems_and_the_watchs_health(inbox):
    job = Job(inbox, [capped(end=5, tags={"team": 'sh"op\\'})], owner_tag="team", blind_passes=1)
    job.run()
    (problem,) = [sample for sample in samples(job) if sample.name == "ddbdiag_problem_open"]
    place = {"account": "111122223333", "region": "us-east-1", "table": "orders", "index": "", "operation": "write"}
    assert problem.labels == place | {"cause": "self-imposed-max", "severity": "critical", "owner": 'sh"op\\'}
    job.cloud.hook = refusing("GetCallerIdentity")
    names = ("problem_open", "notices_open", "last_pass_sound", "last_pass_timestamp_seconds")
    for expected in ([1, 1, 0], [None, None, 1]):
        job.run(after=60)
        values = {sample.name: sample.value for sample in samples(job)}
        assert [values.get(f"ddbdiag_{name}") for name in names] == [*expected, job.cloud.now]
        job.heal()


def test_a_narrower_pass_by_hand_leaves_the_site_alone_and_a_wider_one_does_not(inbox):
    job = Job(inbox, [capped(start=1), capped("carts", start=20)], exclude=["carts"])
    job.run()
    site = {name: job.files()[name] for name in ("index.html", "latest.html", "latest.json", "metrics.prom")}
    job.run(after=15, tables=["quiet-0"])
    assert job.files() | site == job.files()
    job.run(after=15, exclude=[])
    assert "carts" in job.index()


def test_a_tables_arn_adds_its_region_and_does_not_narrow_the_others(inbox):
    job = Job(inbox, [capped()], tables=["orders", "arn:aws:dynamodb:eu-west-1:111122223333:table/carts"])
    job.cloud.add([capped("carts")], region="eu-west-1")
    found = {(incident.region, incident.table) for incident in job.run().diagnosis.incidents}
    assert found == {("us-east-1", "orders"), ("eu-west-1", "carts")}


def test_every_link_between_pages_leads_to_one(inbox):
    job = Job(inbox, [capped(), capped("carts", -150, -120)])
    job.run()
    pages = {page.resolve() for page in job.out.rglob("*.html")}
    assert len(pages) == 4
    for page in pages:
        linked = {(page.parent / name).resolve() for name in re.findall(r'href="([^":#]+)["#]', page.read_text())}
        assert {"index.html", "latest.html"} <= {page.name for page in linked}
        assert linked <= pages


def organisation(inbox, home, shop, **settings):
    """Eleven accounts, of which the first two have these tables."""
    job = Job(inbox, home, notify=[], organization_role="ddbdiag", **settings)
    job.cloud.add(shop, account=SHOP)
    for digit in range(1, 10):
        job.cloud.add(account=f"55556666777{digit}")
    return job


def refuse(job, *accounts):
    for account in accounts:
        job.cloud.accounts[account].external_id = "secret"


def test_an_incident_in_an_account_gone_dark_is_not_called_current(inbox):
    job = organisation(inbox, [capped(end=-5)], [capped()])
    job.run()
    refuse(job, SHOP)
    job.run(60)
    for name in ("index.html", "latest.html"):
        assert read(job, name).startswith("Throttling when last seen")
        assert re.search(r"when last seen, at 4 Jan 11:5\d UTC. Newest data of what could be read", read(job, name))


def test_rows_keep_their_account_when_sign_in_fails(inbox):
    job = organisation(inbox, [capped()], [capped()])
    job.run()
    job.cloud.hook = refusing("GetCallerIdentity")
    assert len(job.run(5).diagnosis.problems) == 2
    for name in ("index.html", "latest.html"):
        assert f"orders writes {SHOP}" in read(job, name) and f"orders writes {job.cloud.account}" in read(job, name)
    assert f"{SHOP} (team-4444)" in read(job, "index.html")


def test_the_heading_counts_the_rows_below_it_and_unseen_accounts_come_after_them(inbox):
    job = organisation(inbox, [capped(), capped("carts", -40, -20), capped("users", -150, -120)], [])
    refuse(job, *(f"55556666777{digit}" for digit in range(1, 5)))
    job.run()
    top, _, rest = read(job, "index.html").partition("4 of 11 accounts unseen, since")
    assert "1 problem, still going." in top and "ongoing orders" in top and "carts" not in top
    assert "not closed yet Writes on table carts. These" in rest and "ended carts" in rest and "cannot see" not in rest


def test_the_index_reviews_its_own_history_as_review_does(inbox):
    def daily(name, start, repeats, team):
        job = Surge(400, start, start + 20, repeats=repeats)
        return TableSpec(name, write=LaneSpec(100, (job,), maximum=200), on_demand=True, tags={"team": team})

    tables = [daily("orders", 14 * DAY - 100, 13, "shop"), daily("ledger", 13 * DAY, 1, "payments")]
    job = Job(inbox, tables, notify=[], owner_tag="team")
    job.run()
    assert "This history goes back to 4 Jan 2027 09:00 UTC" in read(job, "index.html")
    job.run(DAY)
    assert "unresolved orders" in read(job, "index.html") and "not compared" in read(job, "index.html")
    job.run(13 * DAY)
    with signed_in(job.cloud) as signed:
        reviewed = ddbdiag.review(session=signed, owner_tag="team")
    index, said = read(job, "index.html"), summary_text(reviewed)
    assert f"The last 7 days: {said.title} {said.detail}" in index and "180 throttled minutes in 9 incidents" in index
    assert index.index("unresolved orders writes shop") < index.index("new ledger writes payments")
    assert index.count("Fix ") == 2


def test_the_index_folds_all_but_the_latest_incidents(inbox):
    job = Job(inbox, [capped(f"orders-{number}", -100, -90) for number in range(13)])
    job.run()
    assert "The rest 3 incidents" in read(job, "index.html")

"""Every page shows the same current verdict, or says that it is about one incident."""

import re
from html import unescape

from tests.support import refusing
from tests.watch.job import Job, capped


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
            assert "1 still going when last seen" in read(job, name)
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


def test_every_link_between_pages_leads_to_one(inbox):
    job = Job(inbox, [capped(), capped("carts", -150, -120)])
    job.run()
    pages = {page.resolve() for page in job.out.rglob("*.html")}
    assert len(pages) == 4
    for page in pages:
        linked = {(page.parent / name).resolve() for name in re.findall(r'href="([^":#]+)["#]', page.read_text())}
        assert {"index.html", "latest.html"} <= {it.name for it in linked}
        assert linked <= pages

"""The HTML report: one file that loads nothing, and reads fully without its script."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta, tzinfo
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ddbdiag import words
from ddbdiag.model.diagnosis import Audit, Diagnosis
from ddbdiag.model.review import Review
from ddbdiag.report import chart, phrases, review
from ddbdiag.report.checks import conditions_of, tally
from ddbdiag.report.contents import Contents, Group
from ddbdiag.report.links import console_links
from ddbdiag.report.page_clock import PageClock
from ddbdiag.report.plan_facts import plan_facts
from ddbdiag.report.verdict import verdict_text
from ddbdiag.report.view import FindingView, launch_terms, terms_of, trouble_text
from ddbdiag.version import __version__
from ddbdiag.window import DAY, PRESENT_SECONDS

# Findings get full detail, most urgent first, until this much is written. The rest get a compact entry.
DETAIL_CHARACTERS = 2_000_000
MAX_CARDS_A_PROBLEM = 4  # its other incidents get a line each
_TEMPLATES = Path(__file__).with_name("templates")


class SiteNotice(NamedTuple):
    """Trouble with the watch itself. One that `explains_gaps` stands in for the first gap's sentence."""

    title: str
    text: str
    since: datetime | None
    explains_gaps: bool = False


class SitePage(NamedTuple):
    """A page's place among cron's. One that is `about_one` incident says so, and leaves the verdict to the index."""

    index_page: str
    latest_page: str
    page_of: Callable[[str], str] | None = None
    notices: Sequence[SiteNotice] = ()
    about_one: bool = False
    unwatched: bool = False


def render(
    outcome: Diagnosis | Audit | Review, zone: tzinfo, stale_at: datetime | None = None, site: SitePage | None = None
) -> str:
    """A page of cron's is out of date from `stale_at`, if ever. Any other report soon is."""
    if isinstance(outcome, Review):
        return page("review.html", PageClock(zone), outcome=outcome, stale_at=None, site=None)
    if not (site or stale_at):
        stale_at = outcome.generated_at + timedelta(seconds=DAY if isinstance(outcome, Audit) else PRESENT_SECONDS)
    clock = PageClock(zone)
    contents = Contents(outcome, clock, unwatched=bool(site and site.unwatched))
    cards = _cards(contents, {"outcome": outcome, "clock": clock, "site": site}) if outcome.findings else {}
    return page("report.html", clock, outcome=outcome, contents=contents, cards=cards, stale_at=stale_at, site=site)


def page(template_name: str, clock: PageClock, **context: object) -> str:
    """Render a template that extends base.html. It needs an `outcome`, a `site` and `stale_at`."""
    return _environment().get_template(template_name).render(clock=clock, **context)


def _cards(contents: Contents, context: dict[str, object]) -> dict[FindingView, Markup]:
    macros: Any = _environment().get_template("launch.html" if contents.launch else "finding.html").make_module(context)
    cards, written, groups = {}, 0, contents.groups
    # Every problem's lead comes before any other incident, so that one noisy table cannot use up the detail.
    for view in (group[0] for group in groups):
        cards[view] = macros.card(view, full=written < DETAIL_CHARACTERS)
        written += len(cards[view])
    for view in (view for group in groups for view in _worth_a_card(group)):
        if written < DETAIL_CHARACTERS:
            cards[view] = macros.card(view, full=True)
            written += len(cards[view])
    return cards


def _worth_a_card(group: Group) -> list[FindingView]:
    """The newest incident of each other cause. Where a problem has few incidents, all of them."""
    if len(group) <= MAX_CARDS_A_PROBLEM:
        return list(group[1:])
    by_cause: dict[str, FindingView] = {}
    for view in group:
        by_cause.setdefault(view.finding.cause, view)
    return list(by_cause.values())[1:MAX_CARDS_A_PROBLEM]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        optimized=False,
    )
    style, script = ((_TEMPLATES / name).read_text("utf-8") for name in ("report.css", "report.js"))
    environment.tests["audit"] = lambda outcome: isinstance(outcome, Audit)
    environment.globals.update(
        style=Markup(style),
        script=Markup(script),
        policy=(
            f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; img-src data:; "
            "base-uri 'none'; form-action 'none'"
        ),
        version=__version__,
        words=words,
        say=phrases,
        reviewing=review,
        geometry=chart,
        verdict=verdict_text,
        view_of=FindingView,
        terms_of=terms_of,
        launch_terms=launch_terms,
        trouble_text=trouble_text,
        tally=tally,
        conditions_of=conditions_of,
        plan_facts=plan_facts,
        console_links=console_links,
    )
    return environment


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"

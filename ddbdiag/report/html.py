"""The HTML report: one file that loads nothing, and reads fully without its script."""

from base64 import b64encode
from datetime import datetime, tzinfo
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ddbdiag import words
from ddbdiag.model.diagnosis import Audit, Diagnosis
from ddbdiag.model.finding import Incident
from ddbdiag.report import chart, phrases
from ddbdiag.report.clock import Clock
from ddbdiag.report.links import console_links
from ddbdiag.report.plan_facts import plan_facts
from ddbdiag.report.verdict import verdict_text
from ddbdiag.report.view import FindingView, terms_of
from ddbdiag.version import __version__

# Findings get full detail, most urgent first, until this much is written. The rest get a compact entry.
DETAIL_CHARACTERS = 2_600_000
MOST_RESOURCES = 300
_TEMPLATES = Path(__file__).with_name("templates")


class SiteLinks(NamedTuple):
    """For a page of cron's. One that is `about_one` incident says so, and leaves the verdict to the index."""

    index_page: str
    latest_page: str
    about_one: bool = False
    unwatched: bool = False


def render(
    outcome: Diagnosis | Audit, zone: tzinfo, stale_at: datetime | None = None, site: SiteLinks | None = None
) -> str:
    groups = phrases.grouped(outcome.findings)
    resources = outcome.resources if isinstance(outcome, Audit) else []
    busiest = sorted(resources, key=lambda use: (-(use.peak_utilization or 0), -use.peak_units))[:MOST_RESOURCES]
    cards: dict[int, Markup] = {}
    if groups:
        context = {"outcome": outcome, "clock": Clock(zone), "site": site}
        macros: Any = _environment().get_template("finding.html").make_module(context)
        written = 0
        # The first of every group comes before any repeat, so that one noisy table cannot use up the detail.
        for finding in [group[0] for group in groups] + [repeat for group in groups for repeat in group[1:]]:
            full = written < DETAIL_CHARACTERS
            # The ranked list follows the first card, which therefore stays short unless it is the only one.
            unfolded = "evidence" if cards else "nothing" if groups[1:] else "all"
            cards[id(finding)] = card = macros.card(finding, full, unfolded)
            written += len(card)
    entries = [[(finding, cards[id(finding)]) for finding in group] for group in groups]
    return page("report.html", zone, outcome=outcome, entries=entries, busiest=busiest, stale_at=stale_at, site=site)


def page(template_name: str, zone: tzinfo, **context: object) -> str:
    """Render a template that extends base.html. It imports from macros.html `with context`, for the time zone."""
    return (
        _environment()
        .get_template(template_name)
        .render({"clock": Clock(zone), "stale_at": None, "site": None, **context})
    )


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
    environment.tests["incident"] = lambda finding: isinstance(finding, Incident)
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
        geometry=chart,
        verdict=verdict_text,
        view_of=FindingView,
        terms_of=terms_of,
        plan_facts=plan_facts,
        console_links=console_links,
    )
    return environment


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"

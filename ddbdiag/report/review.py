"""A review in words and rows, the same for every format, and as CSV."""

import csv
import re
from collections import Counter
from io import StringIO

from ddbdiag.model.finding import Remedy
from ddbdiag.model.review import OwnerTotal, Review, ReviewedProblem, Status
from ddbdiag.report import phrases
from ddbdiag.report.verdict import INCOMPLETE, SIMULATED, Tone, VerdictText
from ddbdiag.words import counted, dollars, duration, listed, number, percent, sentence, some_of

STATUSES: dict[Status, tuple[str, str]] = {
    "new": ("new", "It did not throttle in the period before."),
    "came-back": ("came back", "It throttled again after a fix, or after a long quiet spell."),
    "unresolved": ("unresolved", "It throttled in this period, and nothing shows a fix."),
    "fixed": ("fixed", "Its limit was eased, and it has had traffic and no throttling since."),
    "quiet": ("quiet", "It did not throttle in this period, but nothing shows a fix, so it can come back."),
    "deleted": ("deleted", "The table or index is gone."),
    "unknown": ("unknown", "Its data was not read in full, so it may still throttle."),
}
PROBLEM_COLUMNS = ("Status", "Resource", "Owner", "Cause", "Incidents", "Minutes", "Before", "Change")
OWNER_COLUMNS = ("Owner", "Open", "Incidents", "Minutes", "Before", "Change")
_CSV_FIELDS = ("account", "region", "table", "index", "operation", "owner", "status", "severity", "cause", "trend")
_CSV_FIGURES = ("incidents", "throttled_minutes", "previous_incidents", "previous_throttled_minutes")
# What a spreadsheet would take for a formula, a number, a date or a truth value.
_NOT_TEXT = re.compile(r"[\W\d]|(true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\W\d]+)$", re.I)


def summary_text(review: Review) -> VerdictText:
    tone, title = _heading(review)
    count = Counter(problem.status for problem in review.problems)
    kinds = [f"{count[status]:,} {label}" for status, (label, _) in STATUSES.items() if count[status]]
    ongoing = list(dict.fromkeys(problem.table for problem in review.problems if problem.ongoing))
    sentences = (
        _totals(review),
        f"By status: {listed(kinds)}." if kinds else "",
        f"Still throttled when last seen: {some_of(ongoing)}." if ongoing else "",
        _coarseness(review),
    )
    remarks = INCOMPLETE if review.gaps else "", SIMULATED if review.simulated else ""
    return VerdictText(tone, title, " ".join(filter(None, sentences)), *remarks)


def period(review: Review) -> str:
    return duration((review.end - review.start).total_seconds() // 60)


def _heading(review: Review) -> tuple[Tone, str]:
    if count := review.total.open_problems:
        is_serious = any(problem.severity != "info" for problem in review.findings)
        return "at-risk" if is_serious else "minor", counted(count, "open problem") + _change(review.total)
    if review.verdict == "no-tables":
        return "empty", f"No tables in {phrases.places(review, named=False)}"
    if review.gaps or review.warnings:
        return "unseen", "Could not see everything" if review.gaps else "Read the warning below"
    return "clear", "No open problem"


def _change(total: OwnerTotal) -> str:
    minutes, before = total.current.throttled_minutes, total.previous.throttled_minutes
    if not (total.trend and before) or minutes == before:
        return ""
    if minutes >= 2 * before:
        return f", and {number(minutes / before)} times as much throttling"
    return f", and {percent(abs(minutes - before) / before)} {'more' if minutes > before else 'less'} throttling"


def _totals(review: Review) -> str:
    total = review.total
    minutes, incidents = counted(total.current.throttled_minutes, "throttled minute"), total.current.incidents
    amount = f"{minutes} in {counted(incidents, 'incident')}" if incidents else "No throttling"
    if total.trend:
        return (
            f"{amount}, against {counted(total.previous.throttled_minutes, 'minute')} in the {period(review)} before."
        )
    return f"{amount} seen. The two periods were not both seen in full, so their totals are not compared."


def _coarseness(review: Review) -> str:
    if (minutes := review.resolution_minutes) == 1:
        return ""
    return (
        f"CloudWatch keeps only {minutes}-minute sums that far back, so both periods are counted in steps of "
        f"{minutes} minutes, and a step with any throttle counts in full."
    )


def resource_name(review: Review, problem: ReviewedProblem) -> str:
    name = "/".join(filter(None, (problem.table, problem.index)))
    return f"{name} {problem.operation}s {phrases.whereabouts(review, [problem])}".strip()


def problem_row(review: Review, problem: ReviewedProblem) -> list[str]:
    figures = _figures(
        len(problem.incidents), problem.throttled_minutes, problem.previous.throttled_minutes, bool(problem.trend)
    )
    return [STATUSES[problem.status][0], resource_name(review, problem), problem.owner or "", problem.title, *figures]


def owner_row(total: OwnerTotal) -> list[str]:
    current = total.current
    figures = _figures(
        current.incidents, current.throttled_minutes, total.previous.throttled_minutes, bool(total.trend)
    )
    return [total.owner or "No owner", f"{total.open_problems:,}", *figures]


def _figures(incidents: int, minutes: int, before: int, is_comparable: bool) -> list[str]:
    change = f"{minutes - before:+,}" if minutes != before else "0"
    return [f"{incidents:,}", f"{minutes:,}", *((f"{before:,}", change) if is_comparable else ("?", "?"))]


def _cost(fix: Remedy) -> str:
    """In a few words. The remedy's own sentence has the rest."""
    if not (cost := fix.cost):
        return "It changes no setting, so it has no price here." if fix.when == "lasting" and not fix.commands else ""
    amounts = [f"{dollars(cost.usd_once)} once"] if cost.usd_once else []
    if change := cost.usd_a_month:
        amounts.append(f"{dollars(abs(change))} a month {'more' if change > 0 else 'less'}")
    return f"About {listed(amounts)}." if amounts else cost.text


def fix_text(problem: ReviewedProblem) -> str:
    return f"{sentence(problem.lasting_fix.title)} {_cost(problem.lasting_fix)}".strip() if problem.lasting_fix else ""


def as_csv(review: Review) -> str:
    """A row for each problem, and one for each gap, so that the file says what it leaves out."""
    written = StringIO()
    columns = (*_CSV_FIELDS, *_CSV_FIGURES, "resolution_minutes", "lasting_fix", "usd_a_month", "usd_once", "note")
    writer = csv.DictWriter(written, columns, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writeheader()
    rows = [_csv_row(review, problem) for problem in review.problems]
    for gap in review.gaps:
        where = {"account": gap.account, "region": gap.region, "table": gap.table}
        rows.append({**where, "status": "unknown", "note": phrases.gap_sentence(gap.what, gap.why)})
    writer.writerows(
        {name: _as_text(value) if isinstance(value, str) else value for name, value in row.items()} for row in rows
    )
    return written.getvalue()


def _csv_row(review: Review, problem: ReviewedProblem) -> dict[str, object]:
    fix, previous = problem.lasting_fix, problem.previous
    figures = len(problem.incidents), problem.throttled_minutes, previous.incidents, previous.throttled_minutes
    return {
        **{name: getattr(problem, name) for name in _CSV_FIELDS},
        **dict(zip(_CSV_FIGURES, figures, strict=True)),
        "resolution_minutes": review.resolution_minutes,
        "lasting_fix": fix and fix.title,
        "usd_a_month": fix and fix.cost and fix.cost.usd_a_month,
        "usd_once": fix and fix.cost and fix.cost.usd_once,
        "note": problem.headline,
    }


def _as_text(outside: str) -> str:
    text = phrases.printable(outside)
    return f"'{text}" if _NOT_TEXT.match(text) else text

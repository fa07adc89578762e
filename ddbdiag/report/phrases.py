"""The wording and the order that all formats share."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from ddbdiag.model.diagnosis import Audit, Check, Demand, Diagnosis, Finding, Incident, Outcome, Remedy, Risk
from ddbdiag.model.snapshot import Place
from ddbdiag.words import counted, dollars, duration, listed, number, percent

RETRIES = "Throttle events include retries. CloudWatch cannot see how many requests failed in the end."
# A window that ends longer ago than this is about the past.
_PRESENT = timedelta(minutes=15)
_MOST_NAMED = 3
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """One line, in which characters that would steer a terminal or reorder text are spelled out."""
    return _CONTROLS.sub(lambda found: " " if found[0] in "\n\r\t" else ascii(found[0])[1:-1], text)


def looks_back(outcome: Outcome) -> bool:
    return outcome.generated_at - outcome.end > _PRESENT


def findings(outcome: Diagnosis | Audit) -> Sequence[Finding]:
    return outcome.incidents if isinstance(outcome, Diagnosis) else outcome.risks


def noun(outcome: Outcome) -> str:
    return "finding" if isinstance(outcome, Audit) else "incident"


def grouped(ranked: Sequence[Finding]) -> list[list[Finding]]:
    """Each group stands where its most urgent member ranks."""
    groups: dict[str | int, list[Finding]] = {}
    for rank, finding in enumerate(ranked):
        groups.setdefault(finding.group if isinstance(finding, Incident) else rank, []).append(finding)
    return list(groups.values())


def place_of(outcome: Outcome, finding: Finding) -> Place:
    known = (place for place in outcome.places if (place.account, place.region) == (finding.account, finding.region))
    return next(known, Place(account=finding.account, region=finding.region))


def account(place: Place) -> str:
    return f"{place.account} ({place.account_name})" if place.account_name else place.account


def places(outcome: Outcome, named: bool = True) -> str:
    accounts = list(dict.fromkeys(account(place) if named else place.account for place in outcome.places))
    regions = list(dict.fromkeys(place.region for place in outcome.places))
    if len(accounts) == 1 and len(regions) <= _MOST_NAMED:
        return f"{accounts[0]} {listed(regions)}"
    who = accounts[0] if len(accounts) == 1 else counted(len(accounts), "account")
    return f"{who}, {regions[0] if len(regions) == 1 else counted(len(regions), 'Region')}"


def whereabouts(outcome: Outcome, group: Sequence[Finding]) -> str:
    """Only as much as tells this group's place from the others of the run."""
    parts = []
    if any(place.account != group[0].account for place in outcome.places):
        parts.append(account(place_of(outcome, group[0])))
    if any(place.region != group[0].region for place in outcome.places):
        parts += dict.fromkeys(finding.region for finding in group)
    return ", ".join(parts)


def resource(finding: Finding) -> str:
    index = f"index {finding.index} of " if finding.index else ""
    return f"{finding.operation.title()}s on {index}table {finding.table}"


def status(outcome: Outcome, finding: Finding) -> str:
    if not isinstance(finding, Incident):
        return ""
    if not finding.ongoing:
        return "ended"
    return "ongoing at window's end" if looks_back(outcome) else "ongoing"


def length(incident: Incident) -> str:
    return duration((incident.end - incident.start).total_seconds() / 60)


def certainty(incident: Incident) -> str:
    source = "inferred, since no AWS metric named the limit" if incident.inferred else "AWS's metrics name the limit"
    return f"{incident.confidence.title()}: {source}"


def figures(finding: Finding) -> list[tuple[str, str]]:
    """How bad it is, as pairs of a number and what it counts."""
    if isinstance(finding, Risk):
        use = finding.expected_utilization
        return [] if use is None else [(percent(use), "of the limit at the peak")]
    if not isinstance(finding, Incident):
        return []
    pairs = [(f"{finding.throttle_events:,}", "throttle event" + "s" * (finding.throttle_events != 1))]
    if finding.throttled_requests is not None:
        pairs.append((f"{finding.throttled_requests:,}", "throttled request" + "s" * (finding.throttled_requests != 1)))
    if finding.throttled_share is not None:
        pairs.append((percent(finding.throttled_share), "of attempts in the worst 5 minutes"))
    return pairs


def size(group: Sequence[Finding]) -> str:
    """The one number that a ranked list shows."""
    first = group[0]
    if isinstance(first, Risk):
        return "" if first.expected_utilization is None else percent(first.expected_utilization)
    return f"{sum(finding.throttle_events for finding in group if isinstance(finding, Incident)):,}"


def first_steps(finding: Finding) -> list[Remedy]:
    """The one thing to do and, where that has no command and the matter is serious, the next remedy's."""
    first_two = finding.remedies[:2]
    if len(first_two) == 2 and not first_two[0].commands and first_two[1].commands and finding.severity != "info":
        return first_two
    return first_two[:1]


def step_label(finding: Finding, remedy: Remedy) -> str:
    if remedy is not finding.remedies[0]:
        return "Next"
    return "Ask" if remedy.title.endswith("?") else "Do"


def avoid(finding: Finding) -> tuple[str, str]:
    """A label and its text. A sentence that opens with "Do not" is its own label."""
    rest = finding.avoid.removeprefix("Do not ")
    return "Avoid" if rest == finding.avoid else "Do not", rest


def source(outcome: Outcome, finding: Finding) -> str:
    """What stands beside every command, up to the time."""
    return f"For account {account(place_of(outcome, finding))}, from settings read at"


def mode(finding: Finding) -> str:
    """The capacity mode, from the settings."""
    return next((value for name, value in finding.settings.items() if name.casefold().endswith("mode")), "")


def demand(wanted: Demand) -> str:
    low, high = number(wanted.low), number(wanted.high)
    spread = "" if low == high else f" (between {low} and {high})"
    return f"Callers wanted about {counted(wanted.likely, 'unit')} a second at the peak{spread}. {wanted.basis}"


def tally(checks: Sequence[Check]) -> str:
    counts = Counter(check.outcome.replace("-", " ") for check in checks)
    return ", ".join(f"{count} {outcome}" for outcome, count in counts.items())


def terms(remedy: Remedy) -> list[tuple[str, str]]:
    """What to know before acting, as labelled sentences."""
    labelled = [
        *(("Caution", caution) for caution in remedy.cautions),
        ("Takes", remedy.takes),
        ("Cost", remedy.cost.text if remedy.cost else ""),
        ("Replay", remedy.replay.text if remedy.replay else ""),
        ("Reverted by", remedy.reverted_by),
        ("Then watch", remedy.verify),
    ]
    return [(label, text) for label, text in labelled if text]


def gaps(outcome: Outcome) -> list[str]:
    """One sentence for each kind of failure, since one missing permission leaves a gap in every place."""
    scopes: dict[tuple[str, str], list[str]] = {}
    for gap in outcome.gaps:
        scope = " ".join(part for part in (gap.account, gap.region, gap.table) if part)
        scopes.setdefault((gap.what, gap.why), []).append(scope)
    sentences = []
    for (what, why), where in scopes.items():
        named = list(filter(None, where[:_MOST_NAMED]))
        if more := len(where[_MOST_NAMED:]):
            named.append(f"{more:,} more")
        sentences.append(f"Could not read {what}: {why.rstrip('.')}." + f" Affects {listed(named)}." * bool(named))
    return sentences


def usage(outcome: Outcome) -> str:
    used = outcome.usage
    cost = f"{'would cost ' if outcome.simulated else ''}about {dollars(used.cost_usd)}"
    return f"{counted(used.api_calls, 'API call')}, {number(used.billed_metrics)} billed metrics, {cost}."

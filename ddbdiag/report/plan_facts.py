"""What a plan would do, in words that all formats share."""

from ddbdiag.model.finding import Finding, Risk
from ddbdiag.report.clock import Clock, Span
from ddbdiag.words import counted, dollars, duration, sentence

ADDRESS = "Address"
MAX_SPANS = 3


def plan_facts(finding: Finding, clock: Clock) -> list[tuple[str, str]]:
    """Pairs of a label and a sentence. There are none unless a plan was judged."""
    if not isinstance(finding, Risk) or not (effect := finding.plan):
        return []
    spans = [clock.format("{}", Span(span.start, span.end)) for span in effect.throttled[:MAX_SPANS]]
    if more := len(effect.throttled) - len(spans):
        spans.append(f"and {counted(more, 'more span')}")
    throttles = clock.format("For {} in all: {}.", duration(effect.throttled_minutes), clock.join(spans, ", "))
    attribute = (effect.attribute or "the limit").rpartition(".")[2]
    facts = {
        ADDRESS: finding.address,
        "Today": sentence(effect.today),
        "Planned": sentence(effect.planned),
        "Throttles": throttles if spans else "",
        "Least": effect.least_value and f"{attribute} = {effect.least_value} would just carry the traffic.",
        "Cost": cost_change(effect.usd_a_month, "For this table, the plan"),
    }
    return [(label, text) for label, text in facts.items() if text]


def cost_change(usd_a_month: float | None, subject: str) -> str:
    if not usd_a_month:
        return ""
    amount = f"about {dollars(abs(usd_a_month))} a month"
    return f"{subject} costs {amount} more." if usd_a_month > 0 else f"{subject} saves {amount}."

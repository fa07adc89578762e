"""How bad a finding is and how much callers wanted, as figures with their captions."""

from ddbdiag.model.finding import Demand, Incident, Risk
from ddbdiag.report import phrases
from ddbdiag.words import counted, dollars, number, percent

WIDE_RANGE = 1.3  # a range of demand whose ends are closer than this is within any remedy's headroom
NOTABLE_UNDONE_SHARE = 0.005
FEW_REQUESTS = 0.1  # of the throttle events


def risk_figures(risk: Risk) -> list[tuple[str, str]]:
    if risk.saving_usd_a_month:
        return [(dollars(risk.saving_usd_a_month), "a month could be saved")]
    if risk.throttles_at is not None:
        return [(f"{risk.throttles_at:g}×", "its peak is where it first throttles")]
    return [(use, "of the limit at the peak")] if (use := phrases.use_of_limit(risk)) else []


def incident_figures(incident: Incident) -> list[tuple[str, str]]:
    figures = []
    if (share := incident.undone_share or 0) >= NOTABLE_UNDONE_SHARE:
        bound = "at least" if incident.demand and incident.demand.open_ended else "about"
        figures.append((f"{bound} {percent(share)}", "of the work not done in time, in the worst 10 minutes"))
    events, requests = incident.throttle_events, incident.throttled_requests
    figures.append((f"{events:,}", "throttle event" if events == 1 else "throttle events"))
    if requests is not None:
        noun = "throttled request" if requests == 1 else "throttled requests"
        figures.append(
            (f"{requests:,}", noun + (_why_few_requests(incident) if FEW_REQUESTS * events > requests else ""))
        )
    if incident.throttled_share is not None:
        why = ", as callers slowed down instead" if share > 2 * incident.throttled_share + NOTABLE_UNDONE_SHARE else ""
        figures.append((percent(incident.throttled_share), f"of attempts refused, in the worst 5 minutes{why}"))
    return figures


def _why_few_requests(incident: Incident) -> str:
    if any(calls.api.startswith("Batch") for calls in incident.api_calls):
        return ", since a batch hands its refused items back without an error"
    is_index_write = incident.index and incident.operation == "write"
    return ", since an index can fall behind before writes fail" if is_index_write else ""


def is_wide(wanted: Demand) -> bool:
    return wanted.high > WIDE_RANGE * wanted.low


def demand_text(wanted: Demand) -> str:
    low, high = number(wanted.low), number(wanted.high)
    if wanted.open_ended:
        return f"Callers wanted at least {counted(wanted.low, 'unit')} a second at the peak, and perhaps far more."
    spread = ""
    if is_wide(wanted):
        spread = f" (and perhaps up to {high})" if wanted.low == wanted.likely else f" (between {low} and {high})"
    text = f"Callers wanted about {counted(wanted.likely, 'unit')} a second at the peak{spread}."
    if more := wanted.consumed_otherwise:
        text += f" Consumption reached {number(more)} at another time, as when delayed work catches up."
    return text

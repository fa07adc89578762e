"""Whether today's settings would have stopped an incident, and what to say when they have changed since."""

from dataclasses import replace

from ddbdiag.analysis.pricing import LanePrice
from ddbdiag.dynamodb.limits import throttle_metric
from ddbdiag.dynamodb.prices import PriceOverrides
from ddbdiag.dynamodb.replay import Limits, Replayed, replay
from ddbdiag.dynamodb.units import rounded_up
from ddbdiag.iac.code import code_to_keep
from ddbdiag.model.finding import ALREADY_CHANGED, Remedy, Replay
from ddbdiag.remedies.sizing_input import SizingInput
from ddbdiag.words import dollars, number, percent

MAX_REMAINING = 0.05  # of the refused demand, for a change to count as a fix
ROOMIER = 1.1
WORTH_LOWERING = 0.85  # of today's size


def has_more_room(sizing: SizingInput) -> bool:
    """Whether today's settings allow clearly more than those that throttled."""
    if not (today := sizing.setup.today):
        return False
    has_switched = sizing.capacity_then and not today.provisioned
    return bool(has_switched or (sizing.held_at and sizing.room(today) > ROOMIER * sizing.held_at))


def is_already_fixed(sizing: SizingInput) -> bool:
    if sizing.recovery in ("confirmed", "not-enough"):
        return sizing.recovery == "confirmed"
    today = sizing.setup.today
    has_room = today and has_more_room(sizing) and sizing.room(today) >= (sizing.peak or 0)
    return bool(
        has_room
        and sizing.curve
        and not sizing.no_replay
        and remaining_under(sizing, sizing.setup.today) <= MAX_REMAINING
    )


def may_be_fixed(sizing: SizingInput) -> bool:
    """Whether the settings have changed by enough for the low end of the demand's range."""
    if sizing.ongoing or sizing.recovery == "not-enough" or not has_more_room(sizing) or is_already_fixed(sizing):
        return False
    low_share = min(1, sizing.peak_range[0] / sizing.peak) if sizing.peak_range and sizing.peak else 1
    return not sizing.curve or remaining_under(sizing, sizing.setup.today, low_share) <= MAX_REMAINING


def replay_incident(sizing: SizingInput, limits: Limits, scale: float = 1) -> Replayed:
    if limits.scaling and limits.scaling.target and sizing.capacity_then:
        # By the next surge, auto scaling will have given back what it added during this one.
        limits = replace(limits, provisioned=sizing.capacity_then)
    return replay([scale * wanted for wanted in sizing.curve], limits, start=sizing.curve_start)


def remaining_under(sizing: SizingInput, limits: Limits | None, scale: float = 1) -> float:
    """The share of what was refused that these settings would refuse again."""
    return min(1, replay_incident(sizing, limits, scale).refused / max(sizing.refused_then, 1)) if limits else 1


def replay_today(sizing: SizingInput) -> Replay:
    if sizing.no_replay or not sizing.curve:
        return Replay(sizing.no_replay or "Not replayed: the metrics do not show the peak.")
    # Settings that have not changed are known to throttle, whatever a replay says.
    remaining = remaining_under(sizing, sizing.setup.today) if has_more_room(sizing) else 1
    return replay_outcome("the estimated demand", remaining, sizing.open_ended)


def replay_outcome(demand_name: str, remaining: float, open_ended: bool) -> Replay:
    left = f"{percent(remaining)} of the throttling remains" if remaining else "no throttling remains"
    if remaining > MAX_REMAINING:
        return Replay(f"Not enough: on {demand_name}, {left}.", False, round(remaining, 3))
    if open_ended:
        return Replay("It carries all the demand that could be seen, but there may be more.")
    return Replay(f"On {demand_name}, {left}.", True, round(remaining, 3))


def verify_text(sizing: SizingInput) -> str:
    metric = throttle_metric(sizing.setup.lane.operation, sizing.limit)
    return f"{metric} on {sizing.setup.name} should be zero. CloudWatch runs about three minutes behind."


def already_changed(sizing: SizingInput, title: str, more: str) -> Remedy:
    """It has the code that keeps the change, where the table's last deployment would take it back."""
    setup, today = sizing.setup, sizing.setup.today
    assert today
    how = "switched to on-demand" if sizing.capacity_then and not today.provisioned else "been given more room"
    units = f"{setup.lane.operation} units a second"
    allows = f"now allows {number(sizing.room(today))} {units}"
    if (scaler := today.scaling) and scaler.active:
        allows = f"auto scaling now keeps it between {number(scaler.minimum)} and {number(scaler.maximum)} {units}"
    detail = f"Since then {setup.name} has {'grown' if sizing.limit == 'key-range' else how}, and {allows}. {more}"
    if any(code := code_to_keep(setup)):
        detail += " That was done by hand, so put it in the code, or the next deployment can take it back."
    return Remedy(
        id=ALREADY_CHANGED, title=title, when="now", detail=detail, verify=verify_text(sizing), **code._asdict()
    )


def fix_worked(sizing: SizingInput, prices: PriceOverrides) -> Remedy:
    today, need, more = sizing.setup.today, rounded_up(sizing.headroom * (sizing.peak or 0)), "The fix worked."
    if sizing.peak and today and today.provisioned and need < WORTH_LOWERING * today.at_once:
        lower = replace(today, provisioned=need, scaling=today.scaling and replace(today.scaling, minimum=need))
        price = LanePrice(sizing.setup, prices)
        more += (
            f" If a full day shows no peak above this one of {number(sizing.peak)}, the "
            f"{'scaling minimum' if today.scaling else 'capacity'} could come down to {number(need)}, which would save "
            f"about {dollars((price.a_month(today) or 0) - (price.a_month(lower) or 0))} a month. "
            "Lower nothing before then."
        )
    return already_changed(sizing, "Keep the new setting", more)

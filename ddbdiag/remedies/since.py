"""What to say when the settings have changed since the incident began."""

from dataclasses import replace

from ddbdiag.analysis.pricing import LanePrice
from ddbdiag.dynamodb.prices import PriceOverrides
from ddbdiag.model.finding import ALREADY_CHANGED, PROVING_MINUTES, Remedy
from ddbdiag.remedies.sizing import RemedyInput
from ddbdiag.remedies.write_up import verify_text
from ddbdiag.words import dollars, number

WORTH_LOWERING = 0.85  # of today's size
KEEP = "Keep the new setting"


def already_changed(inputs: RemedyInput, title: str, more: str) -> Remedy:
    today, sizing = inputs.today, inputs.sizing
    how = "switched to on-demand" if sizing.capacity_then and not today.provisioned else "been given more room"
    units = f"{inputs.setup.lane.operation} units a second"
    allows = f"now allows {number(sizing.room(today))} {units}"
    if (scaler := today.scaling) and scaler.active:
        allows = f"auto scaling now keeps it between {number(scaler.minimum)} and {number(scaler.maximum)} {units}"
    detail = (
        f"Since then {inputs.setup.name} has {'grown' if sizing.limit == 'key-range' else how}, and {allows}. {more}"
    )
    return Remedy(id=ALREADY_CHANGED, title=title, when="now", detail=detail, verify=verify_text(sizing))


def wait_for_proof(inputs: RemedyInput) -> Remedy:
    more = f"It takes {PROVING_MINUTES} clean minutes to know. `ddbdiag diagnose --follow` waits for them."
    return already_changed(inputs, "Wait: the fix has not shown yet", more)


def fix_worked(inputs: RemedyInput, prices: PriceOverrides) -> Remedy:
    today, need = inputs.today, inputs.need
    if not (today.provisioned and 0 < need < WORTH_LOWERING * today.at_once):
        return already_changed(inputs, KEEP, "The fix worked.")
    lower = (
        replace(today, scaling=replace(today.scaling, minimum=need))
        if today.scaling
        else replace(today, provisioned=need)
    )
    price = LanePrice(inputs.setup, prices)
    saving = (price.a_month(today) or 0) - (price.a_month(lower) or 0)
    return already_changed(
        inputs,
        KEEP,
        f"The fix worked. If a full day shows no peak above this one of {number(inputs.sizing.peak or 0)}, the "
        f"{'scaling minimum' if today.scaling else 'capacity'} could come down to {number(need)}, which would save "
        f"about {dollars(saving)} a month. Lower nothing before then.",
    )

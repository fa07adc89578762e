"""Asking AWS for more."""

from dataclasses import replace
from typing import Literal

from ddbdiag.remedies.commands import ACCOUNT_QUOTA_CODES, TABLE_QUOTA_CODES, quota_command
from ddbdiag.remedies.effects import NEW_QUOTA
from ddbdiag.remedies.sizing import OwnSteps, Proposal, RemedyInput, added_capacity
from ddbdiag.remedies.sizing_input import rounded_up
from ddbdiag.words import number

URGENT = "If it is urgent, open a support case too."


def request_quota(inputs: RemedyInput) -> Proposal | None:
    today, setup, operation = inputs.today, inputs.setup, inputs.setup.lane.operation
    need = max(inputs.need, inputs.sizing.refused_raise)
    others = {lane: inputs.needs.get(lane, 0) for lane in inputs.sizing.short_companions()}
    beyond_account = added_capacity(setup, {setup.lane: need} | others) - setup.account_room if today.provisioned else 0
    if need <= today.quota and beyond_account <= 0:
        return None
    account_quota = rounded_up(setup.account_quota + beyond_account)
    which, old, new = (
        ("per-table", today.quota, need) if need > today.quota else ("account's", setup.account_quota, account_quota)
    )
    title = f"Ask AWS to raise the {which} {operation} quota from {number(old)} to {number(new)}"
    when: Literal["now", "lasting"] = "now" if inputs.sizing.ongoing else "lasting"
    if not today.provisioned:
        first = "This also pre-warms it as far as today's quota allows. " * (today.warm < today.quota)
        detail = f"{first}Once it is granted, pre-warm to the new figure. {URGENT}"
        return Proposal(title, when, detail, inputs.only(quota=need, warm=max(need, today.warm)))
    asks = [(TABLE_QUOTA_CODES, need)] * (need > today.quota) + [(ACCOUNT_QUOTA_CODES, account_quota)] * (
        beyond_account > 0
    )
    scaler = today.scaling and replace(today.scaling, maximum=max(need, today.scaling.maximum))
    then = "auto scaling can go on" if scaler and scaler == today.scaling else f"raise the capacity to {number(need)}"
    return Proposal(
        title,
        when,
        f"AWS refuses more capacity than its quotas allow. Once it is granted, {then}. {URGENT}",
        inputs.only(scaling=scaler) if scaler else inputs.only(provisioned=need),
        own=OwnSteps(
            [quota_command(setup.observed.place, codes[operation], units) for codes, units in asks], [], NEW_QUOTA
        ),
    )

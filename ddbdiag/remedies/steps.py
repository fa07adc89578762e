"""Remedies that change no limit at once: asking AWS for a quota, and looking at or repairing auto scaling."""

from dataclasses import replace

from ddbdiag.dynamodb.arn import scaling_target
from ddbdiag.model.finding import Cost, Remedy, Replay
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.remedies.account_quota import account_quota_excess
from ddbdiag.remedies.commands import ACCOUNT_QUOTA_CODES, TABLE_QUOTA_CODES, policy_command, quota_command
from ddbdiag.remedies.describe import setting_name
from ddbdiag.remedies.effects import NEW_QUOTA, SAME_POLICY, effect_fields
from ddbdiag.remedies.search import SettingsSearch
from ddbdiag.remedies.shell import in_account
from ddbdiag.remedies.write_up import write_up
from ddbdiag.words import number

URGENT = "If it is urgent, open a support case too."


def request_quota(search: SettingsSearch, lane: Lane, needs: dict[Lane, int]) -> Remedy | None:
    """`needs` are those of the lanes that are short in this direction."""
    setup, today, need = search.lanes[lane].setup, search.lanes[lane].today, needs[lane]
    raised = [
        (search.lanes[key].setup, max(units, search.lanes[key].today.provisioned or 0)) for key, units in needs.items()
    ]
    asks = [("per-table", TABLE_QUOTA_CODES, today.quota, need)] if need > today.quota else []
    for excess in account_quota_excess(raised if today.provisioned else ()):
        asks.append(("account's", ACCOUNT_QUOTA_CODES, setup.account_quota, excess.needed_quota))
    if not asks:
        return None
    which, _, old, new = asks[0]
    title = f"Ask AWS to raise the {which} {lane.operation} quota from {number(old)} to {number(new)}"
    if not today.provisioned:
        remedy = write_up(search, lane, search.trial({lane: replace(today, quota=need, warm=max(need, today.warm))}))
        first = "This also pre-warms it as far as today's quota allows. " if today.warm < today.quota else ""
        remedy.id, remedy.title = "request-quota", title
        remedy.detail = f"{first}Once it is granted, pre-warm to the new figure. {URGENT}"
        return remedy
    then = (
        "auto scaling can go on"
        if today.scaling and today.scaling.maximum >= need
        else f"raise the capacity to {number(need)}"
    )
    return Remedy(
        id="request-quota",
        title=title,
        when="lasting",
        detail=f"AWS refuses more capacity than its quotas allow. Once it is granted, {then}. {URGENT}",
        commands=[quota_command(setup.observed.place, codes[lane.operation], units) for _, codes, _, units in asks],
        cost=Cost("Asking is free. The capacity is paid for once it is used."),
        replay=Replay("Not replayed: it changes nothing until AWS grants it."),
        **effect_fields(setup, [NEW_QUOTA]),
    )


def repair_scaling(setup: LaneSetup) -> Remedy | None:
    if not (setup.today and (scaler := setup.today.scaling) and scaler.active):
        return None
    return Remedy(
        id="repair-scaling",
        title=f"Put {setting_name(setup.lane, 'scaling policy')} again",
        when="now",
        detail="Auto scaling stops if the policy's CloudWatch alarms are deleted or disabled. This makes them anew.",
        commands=[policy_command(setup, scaler.target)],
        cost=Cost("It has no standing cost."),
        replay=Replay("Not replayed: it changes no setting."),
        **effect_fields(setup, [SAME_POLICY]),
    )


def look_at_scaling(setup: LaneSetup, need: int) -> Remedy | None:
    if setup.table.scaling is not None or not (setup.today and 0 < (setup.today.provisioned or 0) < need):
        return None
    target = scaling_target(setup.table.name, *setup.lane)
    target["resource_ids"] = target.pop("resource_id")
    return Remedy(
        id="look-at-scaling",
        title=f"See whether auto scaling governs it, then raise it to {number(need)}",
        when="now",
        detail="Auto scaling could not be read, and it would undo a change made by hand. If this lists a target, "
        "raise that target's minimum; if not, raise the capacity.",
        commands=[in_account(setup.observed.place, "application-autoscaling", "describe-scalable-targets", **target)],
        undo_note="It only reads.",
    )

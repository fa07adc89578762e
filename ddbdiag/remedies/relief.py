"""The quickest way to make a lane serve more: raise the one setting that holds it, at whatever cost."""

from dataclasses import replace

from ddbdiag.dynamodb.limits import USUAL_SCALING_TARGET
from ddbdiag.dynamodb.replay import Autoscaler, Limits
from ddbdiag.dynamodb.units import rounded_up
from ddbdiag.model.lane_setup import LaneSetup


def uncapped(limits: Limits, maximum: int, warm: int) -> Limits:
    """With at least this on-demand maximum if it has one, and this warm throughput, as far as the quota allows."""
    raised = limits.maximum and max(limits.maximum, min(maximum, limits.quota - 1))  # AWS wants it below the quota
    return replace(limits, maximum=raised, warm=max(limits.warm, min(warm, limits.quota)))


def settable_by_hand(setup: LaneSetup) -> bool:
    """UpdateTable carries both directions, so raising a global table's writes would reset its replicas' reads."""
    is_shared = setup.lane.operation == "write" and setup.has_overrides
    is_fixed = setup.today and setup.today.provisioned and setup.table.scaling is not None and not setup.scaling
    return bool(is_fixed) and not is_shared


def ready(setup: LaneSetup, units: int) -> Limits:
    """Able to serve `units` at once, by whichever setting governs the lane, and within the quotas."""
    today = setup.today
    assert today
    if today.provisioned is None:
        return uncapped(today, units, units)
    units = min(units, today.quota, today.provisioned + setup.account_room)
    if setup.table.scaling is None or units <= (today.scaling.minimum if today.scaling else today.provisioned):
        return today
    if settable_by_hand(setup):
        return replace(today, provisioned=units)
    scaler = today.scaling or Autoscaler(units, min(2 * units, today.quota), USUAL_SCALING_TARGET)
    maximum = max(scaler.maximum, min(rounded_up(100 * units / (scaler.target or 100)), today.quota))
    return replace(today, scaling=replace(scaler, minimum=units, maximum=maximum))

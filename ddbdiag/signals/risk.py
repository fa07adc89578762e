"""The signals that risk rules can use. Each docstring is the signal's entry in the manual."""

from ddbdiag.analysis.lanes import AT_LIMIT
from ddbdiag.analysis.traffic import LaneTraffic
from ddbdiag.dynamodb.prices import HOURS_A_MONTH
from ddbdiag.dynamodb.replay import burst_lasts_seconds
from ddbdiag.signals import settings
from ddbdiag.signals.catalogue import Catalogue

signal = Catalogue(settings.signal)


@signal("text")
def binding(traffic: LaneTraffic) -> str:
    """The limit that binds. One of capacity, scaling maximum, maximum, warm throughput, quota and none."""
    return traffic.binding[0] if traffic.binding else "none"


@signal("units/s")
def binding_units(traffic: LaneTraffic) -> float | None:
    """The size of that limit today."""
    return traffic.binding[1] if traffic.binding else None


@signal("ratio")
def expect(traffic: LaneTraffic) -> float:
    """The multiple of the peak that --expect asks about."""
    return traffic.expect


@signal("units/s")
def peak(traffic: LaneTraffic) -> float | None:
    """Peak consumption."""
    return traffic.peak


@signal("units/s")
def typical(traffic: LaneTraffic) -> float | None:
    """The median hour's consumption."""
    return traffic.typical


@signal("share")
def peak_utilization(traffic: LaneTraffic) -> float | None:
    """The peak as a share of the binding limit."""
    return traffic.utilization


@signal("share")
def expected_utilization(traffic: LaneTraffic) -> float | None:
    """The expected peak as a share of the binding limit."""
    return None if traffic.utilization is None else traffic.expect * traffic.utilization


@signal("text")
def peak_in_words(traffic: LaneTraffic) -> str:
    """The verb for the peak. It is "peaks", or with --expect "would peak"."""
    return "peaks" if traffic.expect == 1 else f"would peak, at {traffic.expect:g} times the traffic,"


@signal("share")
def table_utilization(traffic: LaneTraffic) -> float | None:
    """The table's own peak as a share of its limit."""
    return traffic.of_table.utilization


@signal("minutes")
def full_credit_lasts(traffic: LaneTraffic) -> float | None:
    """How long a full burst balance lasts at the peak."""
    return burst_lasts_seconds(traffic.binding[1], traffic.peak) / 60 if traffic.binding and traffic.peak else None


@signal("text")
def scaling_state(traffic: LaneTraffic) -> str | None:
    """Auto scaling today. One of off, active, suspended, without a policy and scheduled."""
    today, scaling = traffic.setup.today, traffic.setup.scaling
    if traffic.setup.table.scaling is None:
        return None
    if not today or not today.scaling or not scaling:
        return "off"
    if not scaling.policy:
        return "scheduled" if scaling.schedules else "without a policy"
    return "suspended" if scaling.out_suspended else "active"


@signal("yes/no")
def table_scales(traffic: LaneTraffic) -> bool:
    """The table's capacity in this direction follows its traffic."""
    return scaling_state(traffic.of_table) == "active"


@signal("count")
def throttle_events(traffic: LaneTraffic) -> float:
    """Throttle events in the window. A table's writes do not count those that may echo its indexes'."""
    indexes = [peer for lane, peer in traffic.peers.items() if lane.index_name and lane.operation == "write"]
    echoes = traffic.setup.lane == (None, "write") and any(index.throttle_events for index in indexes)
    return 0 if echoes and (traffic.utilization or 0) < AT_LIMIT else traffic.throttle_events


@signal("units/s")
def standing_units(traffic: LaneTraffic) -> float:
    """Capacity that is paid for around the clock. The fixed capacity or the scaling minimum; zero on demand."""
    today = traffic.setup.today
    return today.at_once if today and today.provisioned else 0


@signal("USD/month")
def idle_cost(traffic: LaneTraffic) -> float | None:
    """The price of standing capacity above twice the expected peak."""
    if traffic.peak is None:
        return None
    idle = max(0, standing_units(traffic) - 2 * traffic.expect * traffic.peak)
    return HOURS_A_MONTH * traffic.prices.provisioned_hour(traffic.setup.lane.operation, idle)


@signal("yes/no")
def on_demand(traffic: LaneTraffic) -> bool:
    """The table is on-demand."""
    return bool(traffic.setup.table.settings and traffic.setup.table.settings.on_demand)


def _table_cost(traffic: LaneTraffic, as_on_demand: bool) -> float | None:
    costs = [peer.monthly_usd for peer in traffic.peers.values()]
    return None if None in costs else sum(cost[not as_on_demand] for cost in costs if cost)


@signal("USD/month")
def cost_today(traffic: LaneTraffic) -> float | None:
    """The table's throughput, with its indexes, in today's mode."""
    return _table_cost(traffic, on_demand(traffic))


@signal("USD/month")
def cost_in_other_mode(traffic: LaneTraffic) -> float | None:
    """The same traffic in the other mode."""
    return _table_cost(traffic, not on_demand(traffic))

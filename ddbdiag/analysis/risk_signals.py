"""The signals that risk rules can use. Each docstring is the signal's entry in the manual."""

from ddbdiag.analysis import subject_signals
from ddbdiag.analysis.lanes import AT_LIMIT
from ddbdiag.analysis.load import Load
from ddbdiag.analysis.signals import Catalogue
from ddbdiag.capacity.model import burst_lasts_seconds
from ddbdiag.capacity.prices import HOURS_A_MONTH

signal = Catalogue(subject_signals.signal)


@signal("text")
def binding(load: Load) -> str:
    """The limit that binds. One of capacity, scaling maximum, maximum, warm throughput, quota and none."""
    return load.binding[0] if load.binding else "none"


@signal("units/s")
def binding_units(load: Load) -> float | None:
    """The size of that limit today."""
    return load.binding[1] if load.binding else None


@signal("ratio")
def expect(load: Load) -> float:
    """The multiple of the peak that --expect asks about."""
    return load.expect


@signal("units/s")
def peak(load: Load) -> float | None:
    """Peak consumption."""
    return load.peak


@signal("units/s")
def typical(load: Load) -> float | None:
    """The median hour's consumption."""
    return load.typical


@signal("share")
def peak_utilization(load: Load) -> float | None:
    """The peak as a share of the binding limit."""
    return load.utilization


@signal("share")
def expected_utilization(load: Load) -> float | None:
    """The expected peak as a share of the binding limit."""
    return None if load.utilization is None else load.expect * load.utilization


@signal("text")
def peak_in_words(load: Load) -> str:
    """The verb for the peak. It is "peaks", or with --expect "would peak"."""
    return "peaks" if load.expect == 1 else f"would peak, at {load.expect:g} times the traffic,"


@signal("share")
def table_utilization(load: Load) -> float | None:
    """The table's own peak as a share of its limit."""
    return load.of_table.utilization


@signal("minutes")
def full_credit_lasts(load: Load) -> float | None:
    """How long a full burst balance lasts at the peak."""
    return burst_lasts_seconds(load.binding[1], load.peak) / 60 if load.binding and load.peak else None


@signal("text")
def scaling_state(load: Load) -> str | None:
    """Auto scaling today. One of off, active, suspended, without a policy and scheduled."""
    today, scaling = load.subject.today, load.subject.scaling
    if load.subject.table.scaling is None:
        return None
    if not today or not today.scaling or not scaling:
        return "off"
    if not scaling.policy:
        return "scheduled" if scaling.schedules else "without a policy"
    return "suspended" if scaling.out_suspended else "active"


@signal("yes/no")
def table_scales(load: Load) -> bool:
    """The table's capacity in this direction follows its traffic."""
    return scaling_state(load.of_table) == "active"


@signal("count")
def throttle_events(load: Load) -> float:
    """Throttle events in the window. A table's writes do not count those that may echo its indexes'."""
    indexes = [peer for lane, peer in load.peers.items() if lane.index_name and lane.operation == "write"]
    echoes = load.subject.lane == (None, "write") and any(index.throttle_events for index in indexes)
    return 0 if echoes and (load.utilization or 0) < AT_LIMIT else load.throttle_events


@signal("units/s")
def standing_units(load: Load) -> float:
    """Capacity that is paid for around the clock. The fixed capacity or the scaling minimum; zero on demand."""
    today = load.subject.today
    return today.at_once if today and today.provisioned else 0


@signal("USD/month")
def idle_cost(load: Load) -> float | None:
    """The price of standing capacity above twice the expected peak."""
    if load.peak is None:
        return None
    idle = max(0, standing_units(load) - 2 * load.expect * load.peak)
    return HOURS_A_MONTH * load.prices.provisioned_hour(load.subject.lane.operation, idle)


@signal("yes/no")
def on_demand(load: Load) -> bool:
    """The table is on-demand."""
    return bool(load.subject.table.settings and load.subject.table.settings.on_demand)


def _table_cost(load: Load, as_on_demand: bool) -> float | None:
    costs = [peer.monthly_usd for peer in load.peers.values()]
    return None if None in costs else sum(cost[not as_on_demand] for cost in costs if cost)


@signal("USD/month")
def cost_today(load: Load) -> float | None:
    """The table's throughput, with its indexes, in today's mode."""
    return _table_cost(load, on_demand(load))


@signal("USD/month")
def cost_in_other_mode(load: Load) -> float | None:
    """The same traffic in the other mode."""
    return _table_cost(load, not on_demand(load))

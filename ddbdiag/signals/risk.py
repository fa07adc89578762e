"""The signals that risk rules can use. Each docstring is the signal's entry in the manual."""

from typing import get_args

from ddbdiag.analysis.pricing import total_cost
from ddbdiag.analysis.traffic import BindingName, LaneTraffic
from ddbdiag.analysis.weeks import days_of, weeks_of
from ddbdiag.dynamodb.prices import GB_MONTH_USD
from ddbdiag.dynamodb.replay import burst_lasts_seconds
from ddbdiag.signals import settings
from ddbdiag.signals.catalogue import Catalogue

signal = Catalogue(settings.signal)


@signal("text", (*get_args(BindingName), "none"))
def binding(traffic: LaneTraffic) -> str:
    """The limit that more traffic would meet first."""
    return traffic.binding[0] if traffic.binding else "none"


@signal("units/s")
def binding_units(traffic: LaneTraffic) -> float | None:
    """The size today of the limit that more traffic would meet first."""
    return traffic.binding[1] if traffic.binding else None


@signal("ratio")
def expect(traffic: LaneTraffic) -> float:
    """The multiple of the peak that --expect asks about."""
    return traffic.expect


@signal("units/s")
def peak(traffic: LaneTraffic) -> float | None:
    """The peak of the traffic. Where it throttled, this is the estimated demand."""
    return traffic.peak


@signal("units/s")
def typical(traffic: LaneTraffic) -> float | None:
    """The consumption in the median hour."""
    return traffic.typical


@signal("share")
def peak_utilization(traffic: LaneTraffic) -> float | None:
    """The peak, as a share of the limit that more traffic would meet first."""
    return traffic.utilization


@signal("share")
def expected_utilization(traffic: LaneTraffic) -> float | None:
    """The peak times --expect, as a share of the limit that it would meet first."""
    return None if traffic.utilization is None else traffic.expect * traffic.utilization


@signal("share")
def expected_key_utilization(traffic: LaneTraffic) -> float | None:
    """The busiest key's peak times --expect, as a share of one partition's limit. It needs Contributor Insights."""
    return None if traffic.key_utilization is None else traffic.expect * traffic.key_utilization


@signal("text")
def peak_in_words(traffic: LaneTraffic) -> str:
    """The verb for the peak. It is "peaks", or with --expect "would peak"."""
    return "peaks" if traffic.expect == 1 else f"would peak, at {traffic.expect:g} times the traffic,"


@signal("share")
def table_utilization(traffic: LaneTraffic) -> float | None:
    """The peak of the table itself, as a share of its own limit."""
    return traffic.of_table.utilization


@signal("minutes")
def full_credit_lasts(traffic: LaneTraffic) -> float | None:
    """How long a full burst balance lasts at the peak."""
    return burst_lasts_seconds(traffic.binding[1], traffic.peak) / 60 if traffic.binding and traffic.peak else None


@signal("text", ("off", "active", "suspended", "without a policy", "scheduled"))
def scaling_state(traffic: LaneTraffic) -> str | None:
    """The state of auto scaling today."""
    return traffic.setup.scaling_state


@signal("yes/no")
def table_scales(traffic: LaneTraffic) -> bool:
    """Whether the table's own capacity in this direction follows its traffic."""
    return scaling_state(traffic.of_table) == "active"


@signal("count")
def throttle_events(traffic: LaneTraffic) -> float:
    """The number of throttle events in the window. A table's count leaves out those that its indexes caused."""
    return traffic.throttling.events


@signal("text")
def throttling_cause(traffic: LaneTraffic) -> str:
    """The cause of the worst incident that today's settings would not stop. It is a rule's id, or none."""
    return traffic.throttling.cause or "none"


@signal("yes/no")
def throttling_harmed(traffic: LaneTraffic) -> bool:
    """Whether the worst incident that today's settings would not stop was a warning or critical."""
    return traffic.throttling.harmful


@signal("units/s")
def carried_since(traffic: LaneTraffic) -> float:
    """What it has served without throttling since a partition was full, in a rise as large as that one. Otherwise 0."""
    return traffic.throttling.carried_since or 0


@signal("units/s")
def standing_units(traffic: LaneTraffic) -> float:
    """The capacity that is paid for around the clock. That is the fixed capacity or the lowest scaling minimum
    that a schedule sets, and zero on demand.
    """
    return traffic.standing_units


@signal("USD/month")
def idle_cost(traffic: LaneTraffic) -> float | None:
    """The price of the capacity above twice the expected peak that is paid for around the clock."""
    return traffic.idle_cost


@signal("USD/month")
def cost_of_low_target(traffic: LaneTraffic) -> float | None:
    """What the scaling target costs, compared with the usual target of 70%."""
    return traffic.cost_of_low_target


@signal("yes/no")
def on_demand(traffic: LaneTraffic) -> bool:
    """Whether the table is on-demand."""
    return bool(traffic.setup.table.settings and traffic.setup.table.settings.on_demand)


@signal("USD/month")
def cost_today(traffic: LaneTraffic) -> float | None:
    """The cost of the throughput of the table and its indexes, in today's mode."""
    return total_cost([peer.usd_a_month for peer in traffic.peers.values()])


@signal("USD/month")
def cost_in_other_mode(traffic: LaneTraffic) -> float | None:
    """What the traffic of the table and its indexes would cost in the other capacity mode."""
    return total_cost([peer.usd_a_month_in_other_mode for peer in traffic.peers.values()])


@signal("yes/no")
def weeks_read(traffic: LaneTraffic) -> bool:
    """Whether the table's last five weeks were read, and the search weighed its settings."""
    return traffic.searched is not None


@signal("units/s")
def weeks_peak(traffic: LaneTraffic) -> float | None:
    """The highest consumption of five weeks, or `peak` if that is higher."""
    return max(weeks.peak, traffic.peak or 0) if (weeks := weeks_of(traffic.setup)) else traffic.peak


@signal("minutes")
def weeks_peak_age(traffic: LaneTraffic) -> float | None:
    """The time since the highest consumption of five weeks."""
    return (traffic.setup.taken_at - weeks.peak_at) / 60 if (weeks := weeks_of(traffic.setup)) else None


@signal("minutes")
def earlier_full_minutes(traffic: LaneTraffic) -> float:
    """The time before the window that today's settings would not carry. It is 0 unless `weeks_read`."""
    return traffic.searched.full_minutes.get(traffic.setup.lane, 0) if traffic.searched else 0


@signal("USD/month")
def table_saving(traffic: LaneTraffic) -> float:
    """What other settings would save on the whole table. It is 0 except where most is saved, and an estimate unless
    `weeks_read`.
    """
    saving = traffic.table_saving
    return saving.usd_a_month if saving and saving.lane == traffic.setup.lane else 0


@signal("yes/no")
def saving_changes_mode(traffic: LaneTraffic) -> bool:
    """Whether `table_saving` needs the other capacity mode."""
    return bool(traffic.table_saving and traffic.table_saving.changes_mode)


@signal("count")
def table_unused_days(traffic: LaneTraffic) -> float:
    """The days, up to 35, that show no read or write of the table or its indexes. It is 0 if they show any, and for a
    global table.
    """
    return min(_days(lane, in_use=False) for lane in traffic.peers.values())


@signal("count")
def unread_days(traffic: LaneTraffic) -> float:
    """The days, up to 35, that show writes to the resource and no read of it. It is 0 for a global table."""
    reads, writes = _both_directions(traffic)
    return min(_days(reads, in_use=False), _days(writes, in_use=True))


@signal("USD/month")
def cost_with_storage(traffic: LaneTraffic) -> float | None:
    """The cost of an index, or of a table with its indexes. Storage is taken at us-east-1's price."""
    lanes = _both_directions(traffic) if traffic.setup.lane.index_name else list(traffic.peers.values())
    sizes = {lane.setup.name: lane.setup.resource.size_bytes or 0 for lane in lanes if lane.setup.resource}
    settings = traffic.setup.table.settings
    storage = GB_MONTH_USD[settings.table_class] * sum(sizes.values()) / 2**30 if settings else None
    return total_cost([storage, *(lane.usd_a_month for lane in lanes)])


def _both_directions(traffic: LaneTraffic) -> list[LaneTraffic]:
    return [traffic.peers[traffic.setup.lane._replace(operation=operation)] for operation in ("read", "write")]


def _days(traffic: LaneTraffic, in_use: bool) -> float:
    """The days that were read, if they show use or none as asked. Another Region's replica may be the one in use."""
    setup = traffic.setup
    read = [days for days in (setup.use.daily if setup.use and not setup.other_regions else ()) if not days.unread]
    return days_of(setup, read[0]) if read and any(read[0].values) == in_use else 0

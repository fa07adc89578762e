"""Snapshots made from a few hand-written minutes, with no simulator between the test and the analysis."""

from ddbdiag.config import Config
from ddbdiag.diagnose.diagnosis import diagnose
from ddbdiag.model.place import Place
from ddbdiag.model.snapshot import Capacity, Observed, Resource, Series, Snapshot, Stretch, Table, TableSettings

START = 1_799_000_400
STATISTICS = {"Provisioned": "Minimum", "OnDemandMax": "Minimum", "OnlineIndex": "Maximum", "Successful": "SampleCount"}


def at(minute):
    return START + round(60 * minute)


def series(metric, values, index=None, api=None, statistic=None):
    """One value a minute, or None. Consumption is given in units a second."""
    usual = next((statistic for prefix, statistic in STATISTICS.items() if metric.startswith(prefix)), "Sum")
    scale = 60 if metric.startswith("Consumed") and not statistic else 1
    scaled = [value and scale * value for value in values]
    return Series(metric, statistic or usual, START, at(len(values)), 60, index, api, START, scaled)


def gauge(metric, values, index=None):
    """Sampled every five minutes."""
    return series(metric, [None if minute % 5 else value for minute, value in enumerate(values)], index)


def resource(index=None, read=None, write=None, **fields):
    return Resource(index, "ACTIVE", {"read": Capacity(read), "write": Capacity(write)}, **fields)


def incidents_of(resources, *all_series, scaling=(), seconds_later=3600, **settings):
    """The snapshot is taken `seconds_later` than the last minute."""
    end = max(one.end for one in all_series)
    on_demand = not resources[0].capacity["write"].provisioned
    table = Table("orders", TableSettings(on_demand, resources, **settings), scaling=list(scaling))
    table.stretches = [Stretch(START, end, list(all_series))]
    observed = Observed(Place(account="111122223333", region="us-east-1", table_count=1), [table])
    now = end + seconds_later
    return diagnose(Snapshot(taken_at=now, start=START, end=now, observed=[observed]), Config()).incidents

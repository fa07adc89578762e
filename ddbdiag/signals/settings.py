"""Signals about today's settings, which rules of every kind can use."""

from typing import Protocol

from ddbdiag.dynamodb.limits import NEW_TABLE_WARM_UNITS, OPERATIONS, PARTITION_UNITS
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.signals.catalogue import Catalogue

signal = Catalogue()


class HasSetup(Protocol):
    @property
    def setup(self) -> LaneSetup: ...


@signal("text")
def table(facts: HasSetup) -> str:
    """The table's name."""
    return facts.setup.table.name


@signal("text")
def resource(facts: HasSetup) -> str:
    """The resource in words: "the table" or "index NAME"."""
    return facts.setup.name


@signal("text")
def index_name(facts: HasSetup) -> str | None:
    """The index's name."""
    return facts.setup.lane.index_name


@signal("yes/no")
def on_index(facts: HasSetup) -> bool:
    """Whether the resource is a global secondary index."""
    return facts.setup.lane.index_name is not None


@signal("text", OPERATIONS)
def operation(facts: HasSetup) -> str:
    """The direction of the traffic."""
    return facts.setup.lane.operation


@signal("text")
def partition_key(facts: HasSetup) -> str:
    """The name of the partition key's attributes."""
    return " + ".join(facts.setup.resource.partition_key if facts.setup.resource else ()) or "its partition key"


@signal("units/s")
def partition_limit(facts: HasSetup) -> float:
    """The most that one partition serves."""
    return PARTITION_UNITS[facts.setup.lane.operation]


@signal("units/s")
def new_table_warm(facts: HasSetup) -> float:
    """The most that a new on-demand table serves at once."""
    return NEW_TABLE_WARM_UNITS[facts.setup.lane.operation]


@signal("units/s")
def warm_today(facts: HasSetup) -> float | None:
    """The warm throughput today. It may have grown because of an incident."""
    return facts.setup.today.warm if facts.setup.today else None


@signal("units/s")
def scaling_minimum(facts: HasSetup) -> float | None:
    """Auto scaling's minimum today."""
    return facts.setup.scaling.minimum if facts.setup.scaling else None


@signal("units/s")
def scaling_maximum(facts: HasSetup) -> float | None:
    """Auto scaling's maximum today."""
    return facts.setup.scaling.maximum if facts.setup.scaling else None


@signal("share")
def scaling_target(facts: HasSetup) -> float | None:
    """Auto scaling's target today."""
    scaling = facts.setup.scaling
    return scaling.policy.target / 100 if scaling and scaling.policy else None


@signal("count")
def local_indexes(facts: HasSetup) -> float | None:
    """The table's local secondary indexes."""
    return facts.setup.table.settings.local_indexes if facts.setup.table.settings else None


@signal("count")
def vector_indexes(facts: HasSetup) -> float | None:
    """The table's vector indexes."""
    return facts.setup.table.settings.vector_indexes if facts.setup.table.settings else None

"""Signals about today's settings, which rules of every kind can use."""

from typing import Protocol

from ddbdiag.analysis.signals import Catalogue
from ddbdiag.analysis.subject import Subject
from ddbdiag.capacity.limits import NEW_TABLE_WARM_UNITS, PARTITION_UNITS

signal = Catalogue()


class HasSubject(Protocol):
    @property
    def subject(self) -> Subject: ...


@signal("text")
def table(case: HasSubject) -> str:
    """The table's name."""
    return case.subject.table.name


@signal("text")
def resource(case: HasSubject) -> str:
    """The resource in words. Either "the table" or "index NAME"."""
    return case.subject.name


@signal("text")
def index_name(case: HasSubject) -> str | None:
    """The index's name."""
    return case.subject.lane.index_name


@signal("yes/no")
def on_index(case: HasSubject) -> bool:
    """It is a global secondary index."""
    return case.subject.lane.index_name is not None


@signal("text")
def operation(case: HasSubject) -> str:
    """The direction of the traffic. Either read or write."""
    return case.subject.lane.operation


@signal("text")
def partition_key(case: HasSubject) -> str:
    """The name of the partition key's attributes."""
    return " + ".join(case.subject.resource.partition_key if case.subject.resource else ()) or "its partition key"


@signal("units/s")
def partition_limit(case: HasSubject) -> float:
    """What one partition serves."""
    return PARTITION_UNITS[case.subject.lane.operation]


@signal("units/s")
def new_table_warm(case: HasSubject) -> float:
    """What a new on-demand table serves at once."""
    return NEW_TABLE_WARM_UNITS[case.subject.lane.operation]


@signal("units/s")
def warm_today(case: HasSubject) -> float | None:
    """Warm throughput today. It may have grown because of an incident."""
    return case.subject.today.warm if case.subject.today else None


@signal("units/s")
def scaling_minimum(case: HasSubject) -> float | None:
    """Auto scaling's minimum today."""
    return case.subject.scaling.minimum if case.subject.scaling else None


@signal("units/s")
def scaling_maximum(case: HasSubject) -> float | None:
    """Auto scaling's maximum today."""
    return case.subject.scaling.maximum if case.subject.scaling else None


@signal("share")
def scaling_target(case: HasSubject) -> float | None:
    """Auto scaling's target today."""
    scaling = case.subject.scaling
    return scaling.policy.target / 100 if scaling and scaling.policy else None


@signal("count")
def local_indexes(case: HasSubject) -> float | None:
    """The table's local secondary indexes."""
    return case.subject.table.settings.local_indexes if case.subject.table.settings else None


@signal("count")
def vector_indexes(case: HasSubject) -> float | None:
    """The table's vector indexes."""
    return case.subject.table.settings.vector_indexes if case.subject.table.settings else None

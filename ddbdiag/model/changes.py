"""A plan, reduced to the settings that bear on throttling. Nothing else of it is kept, so nothing else can be shown."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.model.coverage import Gap
from ddbdiag.model.place import Lane, Place
from ddbdiag.model.settings import Setting, SettingValue


class Change(NamedTuple):
    """One setting as the resource at `address` leaves it. None is "not set".

    `name` is that of a schedule or of a replica's Region. `attribute` is the setting's place in the code, with dots
    between blocks. With neither an index nor an operation, it is about every lane of the table. An `inherited` edit
    is made in another Region of a global table, where its writes are judged, since they are the same in all.
    `undoes` is the address of a resource that the plan creates and that this deletion takes with it.
    """

    address: str
    setting: Setting
    value: SettingValue
    index_name: str | None = None
    operation: Operation | None = None
    name: str = ""
    attribute: str = ""
    inherited: bool = False
    undoes: str = ""

    @property
    def key(self) -> tuple[Setting, str]:
        return self.setting, self.name

    @property
    def is_table_wide(self) -> bool:
        return not (self.index_name or self.operation)

    def bears_on(self, lane: Lane) -> bool:
        if self.inherited and lane.operation == "write":
            return False
        return self.is_table_wide or (self.index_name == lane.index_name and self.operation in (None, lane.operation))


class TableId(NamedTuple):
    """The account and the Region are None where the plan does not give them."""

    account: str | None
    region: str | None
    table: str

    def may_be_in(self, place: Place) -> bool:
        return self.account in (None, place.account) and self.region in (None, place.region)


@dataclass
class TableChanges:
    """`edits` are in the order of the apply. `standing` is what the plan found, changed or not."""

    edits: list[Change] = field(default_factory=list)
    standing: list[Change] = field(default_factory=list)

    @classmethod
    def merged(cls, parts: Iterable["TableChanges"]) -> "TableChanges":
        whole = cls()
        for part in parts:
            whole.edits += part.edits
            whole.standing += part.standing
        return whole

    def for_replica(self, region: str) -> "TableChanges":
        """What a change to a global table does in another Region. A plain update overwrites a replica's own reads."""
        shared = [
            edit._replace(inherited=True)
            for edit in self.edits
            if edit.setting in ("created", "deleted", "on-demand", "capacity", "maximum")
            and edit.operation != "write"
            and not edit.name  # which would make it about one replica alone
        ]
        removed = [edit for edit in self.edits if edit.key == ("replica", region) and edit.value is False]
        return TableChanges([*shared, *(Change(edit.address, "deleted", True, name=region) for edit in removed)])


@dataclass
class Plan:
    """`tables` holds those that exist and that it changes. `new_tables` are addresses."""

    tables: dict[TableId, TableChanges] = field(default_factory=dict)
    new_tables: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    excluded_tables: int = 0

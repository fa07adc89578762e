"""Changes to today's settings, and a plan of them in terms that name no tool.

Nothing of a plan is kept but the settings that bear on throttling, so nothing else can be shown.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.model.coverage import Gap
from ddbdiag.model.place import Lane, Place
from ddbdiag.model.settings import CREATIONS, DELETIONS, Setting, SettingValue

Removal = Literal["table-deleted", "table-replaced", "replica-removed", "index-deleted", "index-rebuilt"]
ChangeKind = Literal[
    Removal,
    "index-added",
    "index-key",
    "one-unit",
    "capacity-reset",
    "above-quota",
    "scaling-lost",
    "scaling-stopped",
    "deploy-refused",
    "limit",
]
Sides = Mapping[Operation, int | None]


class Change(NamedTuple):
    """One setting as the resource at `address` leaves it. None is "not set".

    With neither an index nor an operation, it is about every lane of the table. A replacement or a rebuild is a
    deletion followed by a creation, and its `attribute` is the one that forces it.
    """

    address: str
    setting: Setting
    value: SettingValue
    index_name: str | None = None
    operation: Operation | None = None
    name: str = ""  # of a schedule, or of a replica's Region
    attribute: str = ""  # the setting's place in the code, with dots between blocks
    is_default: bool = False  # the code gives no value, and the tool sends this one
    partition_key: tuple[str, ...] = ()  # of an index that is built
    retained: bool = False  # the tool lets go of the table, which keeps its items
    undoes: str = ""  # the address of a resource that the plan creates and that this deletion takes with it
    inherited: bool = False  # made in another Region of a global table, where its writes are judged
    of_one_replica: bool = False  # it reaches no other Region of a global table
    origin: Hashable = None  # what the front end needs to find it in the code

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
    """`changes` are in the order of the deploy. `standing` is what the code sets today, changed or not.

    `sensitive` is that one of its settings is a secret, so that none may be shown.
    """

    changes: list[Change] = field(default_factory=list)
    standing: list[Change] = field(default_factory=list)
    sensitive: bool = False

    @classmethod
    def merged(cls, parts: Iterable["TableChanges"]) -> "TableChanges":
        whole = cls()
        for part in parts:
            whole.changes += part.changes
            whole.standing += part.standing
            whole.sensitive |= part.sensitive
        return whole

    def for_replica(self, region: str) -> "TableChanges":
        """What a change to a global table does in another Region. A plain update overwrites a replica's own reads."""
        shared = [
            change._replace(inherited=True)
            for change in self.changes
            if change.setting in (*CREATIONS, *DELETIONS, "on-demand", "capacity", "maximum")
            and change.operation != "write"
            and not (change.name or change.of_one_replica)
        ]
        removed = [
            Change(change.address, "table-deleted", True, name=region)
            for change in self.changes
            if change.key == ("replica", region) and change.value is False
        ]
        return TableChanges([*shared, *removed], sensitive=self.sensitive)


class Step(NamedTuple):
    """One thing to change in the code. `code` has lines for the fields of a remedy, such as `terraform`."""

    words: str
    code: Mapping[str, list[str]] = {}


class ToolAdvice(NamedTuple):
    """What only the tool can say. Rules quote `detail` and `avoid`. The `steps` take `cancels` out of the plan."""

    detail: str = ""
    avoid: str = ""
    steps: Sequence[Step] = ()
    cancels: Sequence[Change] = ()


class FrontEnd(Protocol):
    """The tool that a plan is written for. `deploy` is its noun for carrying a plan out."""

    name: str
    deploy: str

    def attribute(self, setting: Setting, operation: Operation) -> str:
        """The attribute of a setting that no resource of the plan holds."""

    def correction(self, changes: Mapping[Change, Sides]) -> Step:
        """How to give each change its value. Beside it are the setting's values in both directions, for a tool that
        needs them together."""

    def advice(self, kind: ChangeKind, change: Change, table: TableChanges) -> ToolAdvice:
        """`change` is the one of `table` that is most to blame."""


@dataclass
class Plan:
    """`tables` holds those that exist and that it changes. `new_tables` are addresses.

    `not_judged` are phrases for what is left out and still bars no pass. `secret_names` reach no output.
    """

    front_end: FrontEnd
    tables: dict[TableId, TableChanges] = field(default_factory=dict)
    new_tables: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    not_judged: list[str] = field(default_factory=list)
    secret_names: set[str] = field(default_factory=set)
    excluded_tables: int = 0

    def table(self, table_id: TableId) -> TableChanges:
        return self.tables.setdefault(table_id, TableChanges())

    def extend(self, other: "Plan") -> None:
        for table_id, own in other.tables.items():
            self.tables[table_id] = TableChanges.merged([self.table(table_id), own])
        self.new_tables += other.new_tables
        self.gaps += other.gaps
        self.not_judged += other.not_judged
        self.secret_names |= other.secret_names

    def keep_changed_tables(self) -> list[str]:
        """Drop the tables that it leaves alone or only creates, and give the addresses of the second."""
        created = []
        for table_id, own in list(self.tables.items()):
            fates = {change.setting: change.address for change in own.changes if change.is_table_wide}
            is_new = "table-created" in fates and "table-deleted" not in fates
            created += [fates["table-created"]] if is_new else []
            if is_new or not own.changes:
                del self.tables[table_id]
        return created

    @property
    def has_secrets(self) -> bool:
        return bool(self.secret_names) or any(table.sensitive for table in self.tables.values())

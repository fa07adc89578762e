"""Every kind of change, on the table, on an index, and on a table with a replica."""

from typing import NamedTuple

from ddbdiag.dynamodb.schedules import ScheduledAction
from ddbdiag.iac.code import code_for
from ddbdiag.model.changes import Change
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane, Place
from ddbdiag.model.snapshot import Capacity, Observed, Policy, Resource, Scaling, Table, TableSettings

REGION, OTHER_REGION, INDEX = "us-east-1", "eu-west-1", "by-day"
NIGHTLY = ScheduledAction("nightly", "cron(0 2 * * ? *)", "UTC", 300, 900)
EARLIER = ScheduledAction("nightly", "cron(30 1 * * ? *)", "UTC", 300, 900)
SALE = ScheduledAction("sale", "cron(0 9 * * ? *)", "Europe/Paris", 700, 950, start=1_900_000_000, end=1_900_500_000)
TODAY = {
    "fixed": {"capacity": 100},
    "scaled": {"capacity": 100, "scaling-minimum": 50, "scaling-maximum": 400, "scaling-target": 70},
    "on-demand": {"maximum": 500, "warm": 15_000},
}
NEW_SCALING = {"scaling-minimum": 120, "scaling-maximum": 800, "scaling-target": 60}
KINDS = {
    "capacity": ("fixed", {"capacity": 230}),
    "add-scaling": ("fixed", NEW_SCALING),
    "schedule-a-fixed-lane": ("fixed", {"scaling-minimum": 100, "scaling-maximum": 100, "schedule": SALE}),
    "bounds": ("scaled", {"scaling-minimum": 230, "scaling-maximum": 920}),
    "target": ("scaled", {"scaling-target": 50.0}),
    "resume": ("scaled", {"scaling-suspended": False}),
    "add-schedule": ("scaled", {"schedule": SALE}),
    "move-schedule": ("scaled", {"schedule": EARLIER}),
    "remove-scaling": ("scaled", {"scaling-removed": True, "capacity": 40}),
    "to-on-demand": ("scaled", {"on-demand": True}),
    "to-provisioned": ("on-demand", {"on-demand": False, **NEW_SCALING}),
    "maximum": ("on-demand", {"maximum": 2300}),
    "remove-maximum": ("on-demand", {"maximum": None}),
    "warm": ("on-demand", {"warm": 23_000}),
    "insights": ("on-demand", {"insights": "THROTTLED_KEYS"}),
}
LANES = [Lane(index, operation) for index in (None, INDEX) for operation in ("read", "write")]


def setup_of(state, lane, is_global=False, name="orders", **fields):
    """Every lane of the table has the settings of `TODAY[state]`."""
    today = TODAY[state]
    capacity = Capacity(today.get("capacity"), today.get("maximum"), today.get("warm"))
    resources = [Resource(index, "ACTIVE", {"read": capacity, "write": capacity}) for index in (None, INDEX)]
    settings = TableSettings(state == "on-demand", resources, other_regions=[OTHER_REGION] if is_global else [])
    scaling = [
        Scaling(each, 50, 400, policy=Policy("own", 70.0), schedules=["nightly"], actions=[NIGHTLY])
        for each in (LANES if state == "scaled" else ())
    ]
    table = Table(name, settings, scaling=scaling, **fields)
    return LaneSetup(Observed(Place(account="111122223333", region=REGION), [table]), table, lane, 1_800_000_000)


class Case(NamedTuple):
    kind: str
    lane: Lane
    is_global: bool = False

    def __str__(self):
        return "-".join([self.kind, self.lane.index_name or "table", self.lane.operation, str(self.is_global)])

    @property
    def state(self):
        return KINDS[self.kind][0]

    @property
    def values(self):
        return KINDS[self.kind][1]

    @property
    def changes(self):
        changes = [
            Change("", setting, value, *(() if setting == "on-demand" else self.lane))
            for setting, value in self.values.items()
        ]
        if self.kind == "to-provisioned":
            changes += [Change("", "capacity", 150, *lane) for lane in LANES]
        return changes

    def code(self, name="orders"):
        return code_for(setup_of(self.state, self.lane, self.is_global, name), self.changes)


CASES = [Case(kind, lane, is_global) for kind in KINDS for lane in LANES for is_global in (False, True)]

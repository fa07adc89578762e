"""Changes to a table's settings as code, in every form."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec.structs import replace as replace_fields

from ddbdiag.iac.cloudformation.cdk import cdk_lines
from ddbdiag.iac.cloudformation.writing import cloudformation_lines, place_in_cloudformation
from ddbdiag.iac.difference import BOUNDS, LaneDifference, TableDifference
from ddbdiag.iac.terraform.writing import place_in_terraform, terraform_lines
from ddbdiag.model.changes import Change
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.settings import Setting
from ddbdiag.model.trail import RecordedChange, Via


class InfrastructureCode(NamedTuple):
    """Named as a remedy's fields are."""

    terraform: list[str]
    cloudformation: list[str]
    cdk: list[str]


def code_for(setup: LaneSetup, changes: Sequence[Change]) -> InfrastructureCode:
    """The code that makes these changes to today's settings. `setup` is any lane of the table.

    A schedule's value is a ScheduledAction, and None removes a setting. Leaving on-demand needs a capacity or a
    scaling minimum for every lane.
    """
    table = TableDifference(setup, changes)
    return InfrastructureCode(terraform_lines(table), cloudformation_lines(table), cdk_lines(table))


def code_to_keep(setup: LaneSetup) -> InfrastructureCode:
    """The code that keeps a lane as it is today, where that is not as its last deployment left it."""
    deployed = list(filter(_is_deployment, setup.recorded_changes))
    if not deployed or not setup.today:
        return InfrastructureCode([], [], [])
    if not setup.today.provisioned and _left_provisioned(deployed):
        return code_for(setup, [Change("", "on-demand", True)])
    lane = _lane(setup)
    settings = list(_changed_since(lane, deployed))
    scaling = setup.scaling
    if scaling and lane.is_scaled and (scaling.created > deployed[-1].at or deployed[-1].setting == "scaling-removed"):
        # The code has no such target, so it is written as if there were none.
        others = [other for other in setup.table.scaling or () if other is not scaling]
        setup = replace(setup, table=replace_fields(setup.table, scaling=others))
        settings += lane.values(*BOUNDS, "scaling-target")
    return code_for(setup, [Change("", setting, lane[setting], *setup.lane) for setting in settings])


def _is_deployment(change: RecordedChange) -> bool:
    return change.actor.via in ("terraform", "cloudformation") and not change.failed


def _changed_since(lane: LaneDifference, deployed: list[RecordedChange]) -> Iterator[Setting]:
    values = {change.setting: change.new for change in deployed}
    kept: tuple[Setting, ...] = ("capacity", "maximum", *BOUNDS, "scaling-target", "scaling-suspended")
    return (setting for setting in kept if setting in values and values[setting] != (lane[setting] or 0))


def _left_provisioned(deployed: list[RecordedChange]) -> bool:
    telling = [change.setting for change in deployed if change.setting in ("on-demand", "capacity", *BOUNDS)]
    return bool(telling) and telling[-1] != "on-demand"


def place_in_code(via: Via, setup: LaneSetup, setting: Setting) -> str | None:
    """In words, where a setting stands in the code of that tool."""
    lane, setting = _lane(setup), "capacity" if setting == "index-build" else setting
    if via == "terraform":
        return place_in_terraform(lane, setting)
    return place_in_cloudformation(lane, setting, bool(setup.other_regions)) if via == "cloudformation" else None


def _lane(setup: LaneSetup) -> LaneDifference:
    sides = TableDifference(setup, ()).sides(setup.lane.index_name)
    return next(side for side in sides if side.operation == setup.lane.operation)

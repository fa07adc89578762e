"""What follows from each kind of change: how long it takes, what reverts it, and which settings it gives a value."""

from collections.abc import Iterator
from typing import NamedTuple

from ddbdiag.dynamodb.replay import Limits
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.remedies.commands import scheduled_actions

ANY_DEPLOYMENT = "The next Terraform run, or a CloudFormation update of this table, unless the code changes too."
_CLIMBS = 10, "Auto scaling then climbs in steps of about five minutes."
_STAYS = "Capacity that auto scaling has added by then stays."

Settings = tuple[tuple[str, object], ...]


class Effect(NamedTuple):
    """`minutes` is roughly how long it takes, for ranking. `settings` are the new values, for infrastructure code."""

    minutes: float
    takes: str
    settings: Settings = ()
    undo_note: str = ""
    reverted_by: str = ANY_DEPLOYMENT


NEW_QUOTA = Effect(2000, "Usually 24 to 48 hours.", (), "A quota needs no undo.", "Nothing.")
NEW_SCHEDULE = Effect(1000, "It first acts at the job's next run.")
SAME_POLICY = Effect(*_CLIMBS, (), "It changes no setting.", "Nothing.")


def effects(setup: LaneSetup, old: Limits, new: Limits) -> Iterator[Effect]:
    if old.provisioned and not new.provisioned:
        no_undo = "There is no undo in one line: each replica needs its own read capacity back." * setup.has_overrides
        yield Effect(8, "Several minutes, during which the old capacity applies.", (("on-demand", True),), no_undo)
    else:
        yield from _on_table(old, new)
        yield from _on_scaling(old, new)


def _on_table(old: Limits, new: Limits) -> Iterator[Effect]:
    if old.provisioned != new.provisioned:
        takes = "Usually under a minute; longer if partitions must split."
        yield Effect(1, takes, (("capacity", new.provisioned),), "It counts as one of the day's limited decreases.")
    if old.maximum != new.maximum:
        yield Effect(0, "At once.", (("maximum", new.maximum or -1),))
    if old.quota != new.quota:
        yield NEW_QUOTA
    if old.warm < min(new.warm, old.quota):
        yield Effect(
            8,
            "Pre-warming takes about 5 to 10 minutes.",
            (("warm", min(new.warm, old.quota)),),
            "Pre-warming has no undo: warm throughput cannot be lowered.",
            "Nothing lowers warm throughput. A lower value in Terraform may replace the table.",
        )


def _on_scaling(old: Limits, new: Limits) -> Iterator[Effect]:
    before, after = old.scaling, new.scaling
    if not after:
        return
    if new.schedule:
        yield NEW_SCHEDULE._replace(settings=tuple(("schedule", action) for action in scheduled_actions(new)))
    if not before or (before.minimum, before.maximum) != (after.minimum, after.maximum):
        at_once = after.minimum > (before.minimum if before else old.provisioned or 0)
        minutes, takes = (0, "") if new.schedule else (1, "About a minute.") if at_once else _CLIMBS
        bounds = ("scaling-minimum", after.minimum), ("scaling-maximum", after.maximum)
        yield Effect(minutes, takes, bounds, "" if before else _STAYS)
    if before and before.suspended != after.suspended:
        yield Effect(*_CLIMBS, (("scaling-suspended", after.suspended),), _STAYS)
    if after.target != (before.target if before else None):
        # A minimum that is raised with it brings the capacity at once.
        is_ready = after.minimum > (old.provisioned or 0)
        yield Effect(*((0, "") if is_ready else _CLIMBS), (("scaling-target", after.target),))

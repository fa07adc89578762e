"""One change that makes every lane of a table ready for a launch."""

from dataclasses import replace

from ddbdiag.dynamodb.replay import Limits
from ddbdiag.model.finding import Remedy, Replay
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.remedies.advice import TableAdvice
from ddbdiag.remedies.commands import commands
from ddbdiag.remedies.relief import ready
from ddbdiag.words import capitalised, listed, number

PREPARE = "prepare-for-launch"


def prepared_limits(lead: LaneSetup, needs: dict[Lane, int], headroom: float) -> dict[Lane, Limits]:
    """Of each lane that has to change."""
    changes: dict[Lane, Limits] = {}
    for lane, units in needs.items():
        setup = lead.siblings[lane]
        if today := setup.today:
            new = ready(setup, units)
            if new.scaling and any(bounds.minimum < new.scaling.minimum for bounds in setup.scheduled_bounds[1:]):
                new = replace(new, scaling=replace(new.scaling, pauses_schedules=True))
            new = replace(new, quota=units) if units / headroom > today.quota else new
            changes |= {lane: new} if new != today else {}
    return changes


def preparation(lead: LaneSetup, changes: dict[Lane, Limits], replay: Replay, advice: TableAdvice) -> Remedy:
    assert lead.today
    steps = [step for lane, new in changes.items() for step in _steps(lead.siblings[lane], new)]
    paused = [lane for lane, new in changes.items() if new.scaling and new.scaling.pauses_schedules]
    parts = f"raise {listed(steps)}" if steps else "", "pause its scaling schedules" if paused else ""
    title = ", and ".join(filter(None, parts))
    remedy = advice.remedy_for(changes)
    remedy.id, remedy.title, remedy.when = PREPARE, capitalised(title), "now"
    remedy.detail, remedy.replay = "Run it before the launch, and undo it once the traffic has settled.", replay
    if paused:
        today = lead.table_today
        remedy.undo = commands(lead, today | changes, today | {lane: _roomiest(lead.siblings[lane]) for lane in paused})
        remedy.undo_note += " It returns to the highest scheduled bounds, until the next scheduled action runs."
    return remedy


def _roomiest(setup: LaneSetup) -> Limits:
    """Right for any time of day, which the bounds now in force are not."""
    assert setup.today and setup.today.scaling
    least = max(bounds.minimum for bounds in setup.scheduled_bounds)
    return replace(setup.today, scaling=replace(setup.today.scaling, minimum=least, maximum=setup.highest_maximum))


def _steps(setup: LaneSetup, new: Limits) -> list[str]:
    old = setup.today
    assert old
    way, scalers = setup.lane.operation, (old.scaling, new.scaling)
    settings = {
        f"minimum {way} capacity": tuple(scaler and scaler.minimum for scaler in scalers),
        f"{way} capacity": (old.provisioned, new.provisioned),
        f"maximum {way} throughput": (old.maximum, new.maximum),
        f"warm {way} throughput": (min(old.warm, old.quota), min(new.warm, old.quota)),
        f"{way} quota": (old.quota, new.quota),
    }
    of_index = f" of index {setup.lane.index_name}" if setup.lane.index_name else ""
    changed = ((name, after) for name, (before, after) in settings.items() if before != after)
    return [f"the {name}{of_index} to {number(units or 0)}" for name, units in changed]

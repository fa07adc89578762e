"""Settings, a change to them and what it rests on, in words."""

from ddbdiag.analysis.surges import SLOT_MINUTES
from ddbdiag.analysis.timetable import Timetable
from ddbdiag.analysis.weeks import weeks_of
from ddbdiag.dynamodb.replay import Autoscaler, Limits
from ddbdiag.dynamodb.schedules import LONGEST_CYCLE, ScheduledAction
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.remedies.lane_search import LaneSearch
from ddbdiag.window import DAY, MINUTE, Window
from ddbdiag.words import counted, duration, listed, number, percent

NOTABLY_HIGHER = 1.2


def lane_name(lane: Lane) -> str:
    return f"{lane.operation}s of index {lane.index_name}" if lane.index_name else f"{lane.operation}s"


def setting_name(lane: Lane, setting: str) -> str:
    """As in "the table's write capacity"."""
    index, operation = lane
    return f"the {operation} {setting} of index {index}" if index else f"the table's {operation} {setting}"


def in_words(limits: Limits) -> str:
    """It follows the name of a lane."""
    if not limits.provisioned:
        capped = f"capped at {number(limits.maximum)}" if limits.maximum else "uncapped"
        return f"{capped} and warm to {number(limits.warm)}"
    if not (scaler := limits.scaling):
        return f"fixed at {number(limits.provisioned)}"
    target = f"at a target of {number(scaler.target)}%" if scaler.target else "with no policy"
    parts = [f"scaled from {number(scaler.minimum)} to {number(scaler.maximum)} {target}"]
    if minimums := [action.minimum for action in limits.schedules if action.minimum]:
        parts.append(f"with a scheduled minimum of up to {number(max(minimums))}")
    return ", ".join([*parts, "suspended"] if scaler.suspended else parts)


def schedule_in_words(limits: Limits, timetable: Timetable | None) -> str:
    """Of a new schedule. Its time is the command's, whichever zone the report is read in."""
    assert limits.scaling and timetable
    hour, minute = divmod(timetable.begins * SLOT_MINUTES, 60)
    raised = f"for {duration(timetable.length * SLOT_MINUTES)} from {hour:02}:{minute:02} UTC, {timetable.in_words}"
    usual = f"{number(limits.scaling.minimum)}, at a target of {number(limits.scaling.target or 0)}%"
    return f"Auto scaling's minimum is raised {raised}. Otherwise it is {usual}."


def history(own: LaneSearch) -> str:
    demand = own.demand
    rests = f"This rests on {duration(demand.known_minutes)} of demand"
    if not (weeks := weeks_of(own.setup)):
        return f"{rests}, which is what was at hand. `ddbdiag audit {own.setup.table.name}` reads two weeks of minutes."
    days = counted(round(weeks.days), "day")
    growth = f" It allows for {percent(demand.growth - 1)} of growth." if demand.growth > 1 else ""
    step = "minute" if demand.by_minute else "hour"
    rests += f" by the {step}, and on {days} of hourly sums for the peak."
    if weeks.peak > NOTABLY_HIGHER * demand.peak:
        ago = duration((own.setup.taken_at - weeks.peak_at) / MINUTE)
        rests += f" That peak was {number(weeks.peak)} units a second, {ago} ago."
    return rests + growth


def name_change(setup: LaneSetup, new: Limits) -> tuple[str, str]:
    """The id and the title of a remedy, from what matters most in its change to this lane."""
    old, lane = setup.today, setup.lane
    assert old
    if bool(old.provisioned) != bool(new.provisioned):
        mode = "provisioned" if new.provisioned else "on-demand"
        return f"switch-to-{mode}", f"Switch the table to {mode}"
    if new.scaling:
        return _name_schedules(lane, old, new, setup.taken_at) or _name_scaling(lane, old.scaling, new.scaling)
    if new.provisioned:
        return "raise-capacity", f"Raise {setting_name(lane, 'capacity')} {_from_to(old.provisioned, new.provisioned)}"
    if new.maximum == old.maximum:
        return "pre-warm", f"Pre-warm {setting_name(lane, 'throughput')} {_from_to(old.warm, new.warm)} units a second"
    if new.maximum:
        return "raise-maximum", f"Raise {setting_name(lane, 'maximum')} {_from_to(old.maximum, new.maximum)}"
    return "remove-maximum", f"Remove {setting_name(lane, 'maximum')}"


def _name_schedules(lane: Lane, old: Limits, new: Limits, now: int) -> tuple[str, str] | None:
    if new.schedules and not old.schedules:
        units = number(new.schedules[0].minimum or 0)
        return "schedule-raise", f"Raise {setting_name(lane, 'capacity')} to {units} on a schedule"
    changed = [(before, after) for before, after in zip(old.schedules, new.schedules, strict=True) if before != after]
    for before, after in changed:
        if before.schedule != after.schedule:
            return "move-schedule", f"Move the scheduled action {after.name} {_shift(before, after, now)}"
    return ("schedule-raise", f"Raise {setting_name(lane, 'scheduled bounds')}") if changed else None


def _shift(before: ScheduledAction, after: ScheduledAction, now: int) -> str:
    """Of an action that fires at one time of day."""
    old, new = (action.firings(Window(now - 2 * LONGEST_CYCLE, now))[-1] for action in (before, after))
    seconds = (new - old + DAY // 2) % DAY - DAY // 2
    return f"{duration(abs(seconds) / MINUTE)} {'later' if seconds > 0 else 'earlier'}"


def _name_scaling(lane: Lane, old: Autoscaler | None, new: Autoscaler) -> tuple[str, str]:
    bounds = f"between {number(new.minimum)} and {number(new.maximum)}"
    if not old:
        return "add-scaling", f"Put {setting_name(lane, 'capacity')} under auto scaling, {bounds}"
    if new.active and not old.active:
        if old.target:
            target = f", at a target of {number(new.target or 0)}%" if new.target != old.target else ""
            return "resume-scaling", f"Resume {setting_name(lane, 'auto scaling')}, {bounds}{target}"
        return "add-scaling", f"Give {setting_name(lane, 'scaling target')} a policy, {bounds}"
    values = {name: (getattr(old, name) or 0, getattr(new, name) or 0) for name in ("minimum", "maximum", "target")}
    # A raise comes first, since that is what cures the throttling.
    changed = sorted(
        (after < before, rank, name) for rank, (name, (before, after)) in enumerate(values.items()) if before != after
    )
    if not changed:
        return "pause-schedules", f"Pause {setting_name(lane, 'scaling schedules')}"
    (is_cut, _, name), *others = changed
    verb, unit = "lower" if is_cut else "raise", {"target": "%"}
    rest = [f"its {other} to {number(values[other][1])}{unit.get(other, '')}" for _, _, other in others]
    title = f"{verb.title()} {setting_name(lane, f'scaling {name}')} {_from_to(*values[name], unit.get(name, ''))}"
    return f"{verb}-scaling-{name}", f"{title}, and set {listed(rest)}" if rest else title


def _from_to(old: float | None, new: float, unit: str = "") -> str:
    return f"from {number(old or 0)}{unit} to {number(new)}{unit}"

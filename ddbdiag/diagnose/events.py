"""What changed just before, during and since an incident."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from ddbdiag.analysis.arrays import median, peak
from ddbdiag.analysis.phase_facts import LEAD_UP_MINUTES, PhaseFacts
from ddbdiag.analysis.setting_change import SettingChange
from ddbdiag.dynamodb.limits import Operation
from ddbdiag.model.finding import CLOSING_MINUTES, Event, moment
from ddbdiag.model.settings import Setting
from ddbdiag.model.trail import VIA_NAMES
from ddbdiag.words import number, sentence

MAX_EVENTS = 14
TRAFFIC_STEP = 1.5

_AUTHORS = {"policy": "Auto scaling", "schedule": "A scheduled action", "person": "Someone", "unknown": "Something"}
_NUMBERS: dict[Setting, str] = {
    "capacity": "{} capacity",
    "maximum": "the {} maximum",
    "warm": "warm {} throughput",
    "scaling-minimum": "the {} scaling minimum",
    "scaling-maximum": "the {} scaling maximum",
    "scaling-target": "the {} scaling target",
}
# What was done, where the new value is a no and where it is a yes.
_DEEDS: dict[Setting, tuple[str, str]] = {
    "maximum": ("removed the {} maximum", ""),
    "scaling-target": ("deleted the {} scaling policy", ""),
    "on-demand": ("", "switched the table to on-demand"),
    "table-created": ("", "created the table"),
    "index-build": ("", "began to build the index"),
    "index-deleted": ("", "deleted an index"),
    "scaling-suspended": ("resumed {} scaling", "suspended {} scaling"),
    "scaling-removed": ("", "removed {} scaling"),
    "schedule": ("deleted a {} schedule", "set a {} schedule"),
}


def events_around(facts: PhaseFacts) -> list[Event]:
    """In order of time. Where there are too many, what people did is kept before auto scaling's steps."""
    earliest = moment(facts.episode.start - 60 * LEAD_UP_MINUTES)
    latest = moment(facts.episode.end + 60 * CLOSING_MINUTES)
    found = (*_traffic(facts), *_settings(facts), *_scaling(facts))
    near = (
        event for event in found if event.led_to_it or (earliest <= event.at and (event.at <= latest or event.actor))
    )
    events = sorted(near, key=lambda event: event.at)
    steps = [event for event in events if event.kind == "scaling"]
    spare = steps[3:-2][: max(0, len(events) - MAX_EVENTS)]
    return [event for event in events if event not in spare][: 2 * MAX_EVENTS]


def change_in_words(change: SettingChange, operation: Operation, minimum: SettingChange | None = None) -> str:
    """Empty for a change that another line tells. `minimum` is the scaling minimum that the same call set."""
    if not (deed := _deed(change).format(operation)):
        return ""
    if minimum and change.setting == "scaling-maximum" and np.isnan(minimum.old):
        deed += f" with a minimum of {number(minimum.new)}"
    if not change.actor or change.actor.via == "auto-scaling":
        return f"{_AUTHORS[change.by]} {deed}."
    refused = ", but AWS refused the call" * change.failed
    return sentence(f"{change.actor.in_words} {deed}, through {VIA_NAMES[change.actor.via]}{refused}")


def _deed(change: SettingChange) -> str:
    if deed := _DEEDS.get(change.setting, ("", ""))[bool(change.new)]:
        return deed
    if not change.new or (change.setting == "scaling-maximum" and not change.actor):
        return ""
    if change.setting == "capacity" and change.old == 0:
        return f"switched the table to provisioned, at {number(change.new)} {{}} units"
    name, new = _NUMBERS[change.setting], number(change.new) + "%" * (change.setting == "scaling-target")
    if change.failed or not change.old > 0:
        return f"{'tried to ' * change.failed}set {name} to {new}"
    return f"{'lowered' if change.new < change.old else 'raised'} {name} from {number(change.old)} to {new}"


def _settings(facts: PhaseFacts) -> Iterator[Event]:
    changes = facts.lane.timeline.changes
    for change in changes:
        # A call repeats the settings that it leaves alone, and those get no line of their own.
        mates = {it.setting: it for it in changes if it.actor and (it.at, it.actor) == (change.at, change.actor)}
        is_repeat = change.setting == "scaling-suspended" and not change.new and not change.old > 0
        if is_repeat and len(mates) > 1 and facts.scaling.state != "suspended":
            continue
        if change.setting == "scaling-minimum" and "scaling-maximum" in mates and np.isnan(change.old):
            continue
        if what := change_in_words(change, facts.lane.operation, mates.get("scaling-minimum")):
            kind: Literal["scaling", "setting"] = "scaling" if change.by in ("policy", "schedule") else "setting"
            actor, via = (change.actor.name, change.actor.via) if change.actor else (None, None)
            yield Event(moment(change.at), kind, what, actor, via, led_to_it=change is facts.tightening)


def _scaling(facts: PhaseFacts) -> Iterator[Event]:
    scaling = facts.scaling
    if scaling.target and scaling.target.policy and facts.phase.limit == "provisioned" and scaling.target_crossed:
        crossed, target = facts.lane.minutes.time(scaling.target_crossed), number(scaling.target.policy.target)
        yield Event(moment(crossed), "scaling", f"Use crossed the scaling target of {target}%.")
    for activity in scaling.failed_raises[:1]:
        yield Event(moment(activity.start), "scaling", "Auto scaling failed to add capacity.")
    for activity in [it for it in scaling.activities if it.outcome == "at-maximum"][:1]:
        yield Event(moment(activity.start), "scaling", "Auto scaling reported that it was at its maximum.")


def _traffic(facts: PhaseFacts) -> Iterator[Event]:
    lane, first = facts.episode.entrance, facts.episode.span.start
    before = median(lane.consumed[facts.lead_up])
    after = peak(lane.consumed[facts.lead_up.stop : first + 2])
    if before is not None and after and after > TRAFFIC_STEP * before:
        top = facts.lead_up.stop + int((lane.consumed[facts.lead_up.stop : first + 2] == after).argmax())
        rise = top
        while rise > max(0, first - LEAD_UP_MINUTES) and lane.consumed[rise - 1] > before + (after - before) / 10:
            rise -= 1
        what = f"Traffic on {lane.setup.name} began to rise from its usual {number(before)} units a second."
        yield Event(moment(lane.minutes.time(min(rise, first))), "traffic", what)
    if facts.phase.limit == "provisioned" and facts.overload.start < first:
        yield Event(moment(facts.episode.start), "burst", "Burst credit ran out.")

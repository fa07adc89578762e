"""What changed before, during and since an incident, and what came of a fix."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

import numpy as np

from ddbdiag.analysis.arrays import median, peak
from ddbdiag.analysis.incidents import Episode
from ddbdiag.analysis.phase_facts import LEAD_UP_MINUTES, PhaseFacts
from ddbdiag.analysis.setting_change import SettingChange
from ddbdiag.dynamodb.limits import Operation
from ddbdiag.model.finding import CLOSING_MINUTES, PROVING_MINUTES, Event, Recovery, moment
from ddbdiag.model.settings import Setting
from ddbdiag.model.trail import VIA_NAMES
from ddbdiag.words import counted, number, sentence

MAX_EVENTS = 14
TRAFFIC_STEP = 1.5
SLOW_RISE_MINUTES = 10  # a slow rise crosses a scaling target before it stands out from the usual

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
    earliest, latest = facts.episode.start - 60 * LEAD_UP_MINUTES, facts.episode.end + 60 * CLOSING_MINUTES
    near = (event for event in (*_traffic(facts), *_scaling(facts)) if earliest <= event.at.timestamp() <= latest)
    events = sorted([*near, *_settings(facts, earliest, latest)], key=lambda event: event.at)
    steps = [event for event in events if event.kind == "scaling"]
    spare = steps[3:-2][: max(0, len(events) - MAX_EVENTS)]
    return [event for event in events if event not in spare][: 2 * MAX_EVENTS]


def _change_in_words(change: SettingChange, operation: Operation, minimum: SettingChange | None = None) -> str:
    """Empty for a change that another line tells. `minimum` is the scaling minimum that the same call set."""
    if not (deed := _deed(change).format(operation)):
        return ""
    if minimum and change.setting == "scaling-maximum" and np.isnan(minimum.old):
        deed += f" with a minimum of {number(minimum.new)}"
    if not change.actor or change.actor.via == "auto-scaling":
        return f"{_AUTHORS[change.by]} {deed}."
    refused = ", but AWS refused the call" if change.failed else ""
    return sentence(f"{change.actor.in_words} {deed}, through {VIA_NAMES[change.actor.via]}{refused}")


def _deed(change: SettingChange) -> str:
    if deed := _DEEDS.get(change.setting, ("", ""))[bool(change.new)]:
        return deed
    if not change.new or (change.setting == "scaling-maximum" and not change.actor):
        return ""
    if change.setting == "capacity" and change.old == 0:
        return f"switched the table to provisioned, at {number(change.new)} {{}} units"
    name, new = _NUMBERS[change.setting], number(change.new) + ("%" if change.setting == "scaling-target" else "")
    if change.failed or not change.old > 0:
        return f"{'tried to set' if change.failed else 'set'} {name} to {new}"
    return f"{'lowered' if change.new < change.old else 'raised'} {name} from {number(change.old)} to {new}"


def _settings(facts: PhaseFacts, earliest: int, latest: int) -> Iterator[Event]:
    """With the change that led to it, however early, and every later change whose author is known."""
    calls: dict[object, dict[Setting, SettingChange]] = defaultdict(dict)
    for change in facts.lane.timeline.changes:
        if change is facts.tightening or (earliest <= change.at and (change.at <= latest or change.actor)):
            calls[(change.at, change.actor) if change.actor else id(change)][change.setting] = change
    for call in calls.values():
        for change in _news_in(call, was_suspended=facts.scaling.state == "suspended"):
            if what := _change_in_words(change, facts.lane.operation, call.get("scaling-minimum")):
                kind: Literal["scaling", "setting"] = "scaling" if change.by in ("policy", "schedule") else "setting"
                actor, via = (change.actor.name, change.actor.via) if change.actor else (None, None)
                yield Event(moment(change.at), kind, what, actor, via, led_to_it=change is facts.tightening)


def _news_in(call: dict[Setting, SettingChange], was_suspended: bool) -> Iterator[SettingChange]:
    """A call repeats the settings that it leaves alone, and those get no line of their own."""
    for setting, change in call.items():
        resumes_nothing = setting == "scaling-suspended" and not (change.new or change.old > 0 or was_suspended)
        goes_with_maximum = setting == "scaling-minimum" and "scaling-maximum" in call and np.isnan(change.old)
        if not (resumes_nothing and len(call) > 1) and not goes_with_maximum:
            yield change


def _scaling(facts: PhaseFacts) -> Iterator[Event]:
    scaling = facts.scaling
    if scaling.target and scaling.target.policy and facts.phase.limit == "provisioned" and scaling.target_crossed:
        crossed, target = facts.lane.minutes.time(scaling.target_crossed), number(scaling.target.policy.target)
        yield Event(moment(crossed), "scaling", f"Use crossed the scaling target of {target}%.")
    for activity in scaling.failed_raises[:1]:
        yield Event(moment(activity.start), "scaling", "Auto scaling failed to add capacity.")
    if activity_at_maximum := next((step for step in scaling.activities if step.outcome == "at-maximum"), None):
        yield Event(moment(activity_at_maximum.start), "scaling", "Auto scaling reported that it was at its maximum.")


def _traffic(facts: PhaseFacts) -> Iterator[Event]:
    lane, first = facts.episode.entrance, facts.episode.span.start
    before = median(lane.consumed[facts.lead_up])
    after = peak(lane.consumed[facts.lead_up.stop : first + 2])
    if before is not None and after and after > TRAFFIC_STEP * before:
        top = facts.lead_up.stop + int((lane.consumed[facts.lead_up.stop : first + 2] == after).argmax())
        rise = top
        while rise > max(0, first - LEAD_UP_MINUTES) and lane.consumed[rise - 1] > before + (after - before) / 10:
            rise -= 1
        if facts.scaling.target and rise - SLOW_RISE_MINUTES < facts.scaling.target_crossed:
            rise = min(rise, facts.scaling.target_crossed or rise)
        what = f"Traffic on {lane.setup.name} began to rise from its usual {number(before)} units a second."
        yield Event(moment(lane.minutes.time(min(rise, first))), "traffic", what)
    if facts.phase.limit == "provisioned" and facts.overload.start < first:
        yield Event(moment(facts.episode.start), "burst", "Burst credit ran out.")


def recovery_of(episode: Episode) -> Recovery | None:
    if not (fix := episode.fix_outcome):
        return None
    clean, traffic = counted(fix.clean_minutes, "clean minute"), number(fix.traffic)
    cut = fix.undone_by and _change_in_words(fix.undone_by, episode.lane.operation)
    too_soon = f"It is too early to tell: {clean} so far"
    if episode.in_past_window:
        too_soon = f"The window ends too soon to tell: it has {clean}"
    result = {
        "confirmed": f"That worked: {clean} followed, at up to {traffic} units a second, above the old limit.",
        "waiting": f"{too_soon}, of the {PROVING_MINUTES} that would prove it.",
        "throttled": "That was not enough: it throttled again.",
        "on-credit": "That was not enough: only burst credit carried the traffic.",
        "undone": f"That has been undone. {cut or 'The limit has been lowered again.'}",
        "untested": "That is untested: it came after the minutes that were read.",
        "traffic-left": "That is untested: the traffic fell below the old limit.",
        "peak-would-not-fit": "That is untested: the peak did not come back, and it would not fit.",
    }[fix.reason or fix.state]
    text = f"{_change_in_words(fix.change, episode.lane.operation) or 'Someone eased the limit.'} {result}"
    undone_at = moment(fix.undone_by.at) if fix.undone_by else None
    return Recovery(fix.state, moment(fix.change.at), fix.clean_minutes, text, undone_at)

"""What changed just before and during an incident."""

from collections.abc import Iterator
from typing import Literal

from ddbdiag.analysis.arrays import median, peak
from ddbdiag.analysis.phase_facts import LEAD_UP_MINUTES, PhaseFacts
from ddbdiag.analysis.setting_change import SettingChange, SettingName
from ddbdiag.model.diagnosis import Event, moment
from ddbdiag.words import number

MOST_EVENTS = 14
TRAFFIC_STEP = 1.5

_Change = tuple[int, Literal["scaling", "setting", "traffic", "burst"], str]
_AUTHORS = {"policy": "Auto scaling", "schedule": "A scheduled action", "person": "Someone", "unknown": "Something"}
_HAPPENINGS: dict[SettingName, str] = {
    "on-demand": "The table was switched to on-demand.",
    "table-created": "The table was created.",
    "index-build": "The index began to be built.",
}


def events_around(facts: PhaseFacts) -> list[Event]:
    earliest, latest = facts.episode.start - 60 * LEAD_UP_MINUTES, facts.episode.end + 30 * 60
    changes = sorted(
        it for it in (*_settings(facts), *_scaling(facts), *_traffic(facts)) if earliest <= it[0] <= latest
    )
    if len(changes) > MOST_EVENTS:
        changes = changes[: MOST_EVENTS - 4] + changes[-4:]
    return [Event(moment(at), kind, what) for at, kind, what in changes]


def _settings(facts: PhaseFacts) -> Iterator[_Change]:
    for change in facts.lane.timeline.changes:
        if what := _in_words(change):
            yield change.at, "scaling" if change.by in ("policy", "schedule") else "setting", what


def _in_words(change: SettingChange) -> str:
    """Empty for a change that another line tells."""
    old, new = (number(units) if units > 0 else "none" for units in (change.old, change.new))
    match change.setting:
        case "capacity" if change.old > 0 and change.new:
            return f"{_AUTHORS[change.by]} {'lowered' if change.tightens else 'raised'} capacity from {old} to {new}."
        case "capacity" if change.new:
            return f"The table was switched to provisioned, at {new} units."
        case "maximum":
            return f"The maximum went from {old} to {new}."
    return _HAPPENINGS.get(change.setting, "")


def _scaling(facts: PhaseFacts) -> Iterator[_Change]:
    scaling = facts.scaling
    if scaling.target and scaling.target.policy and facts.phase.limit == "provisioned" and scaling.target_crossed:
        target = number(scaling.target.policy.target)
        yield (
            facts.lane.minutes.time(scaling.target_crossed),
            "scaling",
            f"Use crossed the scaling target of {target}%.",
        )
    for activity in scaling.failed_raises[:1]:
        yield activity.start, "scaling", "Auto scaling failed to add capacity."
    for activity in [it for it in scaling.activities if it.outcome == "at-maximum"][:1]:
        yield activity.start, "scaling", "Auto scaling reported that it was at its maximum."


def _traffic(facts: PhaseFacts) -> Iterator[_Change]:
    lane, first = facts.episode.entrance, facts.episode.span.start
    before = median(lane.consumed[facts.lead_up])
    after = peak(lane.consumed[facts.lead_up.stop : first + 2])
    if before is not None and after and after > TRAFFIC_STEP * before:
        rise = first + 1
        while rise > max(0, first - LEAD_UP_MINUTES) and lane.consumed[rise - 1] > (before + after) / 2:
            rise -= 1
        what = f"Traffic on {lane.setup.name} rose from {number(before)} to {number(after)} units a second."
        yield lane.minutes.time(min(rise, first)), "traffic", what
    if facts.phase.limit == "provisioned" and facts.overload.start < first:
        yield facts.episode.start, "burst", "Burst credit ran out."

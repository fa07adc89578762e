"""What changed just before and during an incident."""

from collections.abc import Iterator
from typing import Literal

from ddbdiag.analysis.minutes import median, peak
from ddbdiag.analysis.phase_facts import LEAD_UP_MINUTES, PhaseFacts
from ddbdiag.model.diagnosis import Event, moment
from ddbdiag.words import number

MOST_EVENTS = 14
TRAFFIC_STEP = 1.5

_Change = tuple[int, Literal["scaling", "setting", "traffic", "burst"], str]
_AUTHORS = {"policy": "Auto scaling", "schedule": "A scheduled action", "person": "Someone", "unknown": "Something"}


def events_around(facts: PhaseFacts) -> list[Event]:
    earliest, latest = facts.episode.start - 60 * LEAD_UP_MINUTES, facts.episode.end + 30 * 60
    changes = sorted(
        it for it in (*_settings(facts), *_scaling(facts), *_traffic(facts)) if earliest <= it[0] <= latest
    )
    if len(changes) > MOST_EVENTS:
        changes = changes[: MOST_EVENTS - 4] + changes[-4:]
    return [Event(moment(at), kind, what) for at, kind, what in changes]


def _settings(facts: PhaseFacts) -> Iterator[_Change]:
    lane, settings = facts.lane, facts.setup.table.settings
    for at, old, new, by in lane.provisioned.steps:
        if old and new:
            what = (
                f"{_AUTHORS[by]} {'raised' if new > old else 'lowered'} capacity from {number(old)} to {number(new)}."
            )
            yield at, "scaling" if by in ("policy", "schedule") else "setting", what
        elif new:
            yield at, "setting", f"The table was switched to provisioned, at {number(new)} units."
    for at, old, new, _ in lane.maximum.steps:
        yield (
            at,
            "setting",
            f"The maximum went from {number(old) if old else 'none'} to {number(new) if new else 'none'}.",
        )
    if settings and settings.switched_to_on_demand and settings.switched_to_on_demand > (settings.created or 0) + 60:
        yield settings.switched_to_on_demand, "setting", "The table was switched to on-demand."
    if settings and settings.created:
        yield settings.created, "setting", "The table was created."
    if lane.backfilling.any() and not lane.backfilling[0]:
        yield lane.minutes.time(int(lane.backfilling.argmax())), "setting", "The index began to be built."


def _scaling(facts: PhaseFacts) -> Iterator[_Change]:
    if facts.scaling and facts.scaling.policy and facts.phase.limit == "provisioned" and facts.target_crossed:
        target = number(facts.scaling.policy.target)
        yield facts.lane.minutes.time(facts.target_crossed), "scaling", f"Use crossed the scaling target of {target}%."
    for outcome, what in (
        ("failed", "A scaling activity failed."),
        ("at-maximum", "Auto scaling reported that it was at its maximum."),
    ):
        if first := next((activity for activity in facts.activities if activity.outcome == outcome), None):
            yield first.start, "scaling", what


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

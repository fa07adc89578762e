"""The capacity and the on-demand maximum that were in force in each minute. Zero is "not set"."""

from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from ddbdiag.analysis.minutes import Minutes, Values, known, median
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import throttle_metric
from ddbdiag.model.lane_setup import LaneSetup

GAUGE_SECONDS = 300
STALE_SECONDS = 360  # a gauge can show the old value for this long after a change
SILENT_SECONDS = 720  # with two samples missing, the setting is taken to be gone
SWITCH_SECONDS = 180  # the old capacity still applies while a table switches to on-demand
ACTIVITIES_KEPT_SECONDS = 42 * 86400

Author = Literal["policy", "schedule", "person", "unknown"]


class SettingChange(NamedTuple):
    at: int
    old: float
    new: float
    by: Author


class Setting(NamedTuple):
    """`assumed` means that there was no history, so today's value stands in."""

    values: Values
    steps: list[SettingChange]
    assumed: bool = False


class _Reading(NamedTuple):
    at: int
    value: float
    by: Author | None = None  # None for a sample, whose time is not that of the change


def is_tighter(old: float, new: float) -> bool:
    """Setting a limit where there was none tightens it too."""
    return 0 < new < (old or np.inf)


def provisioned_then(setup: LaneSetup, minutes: Minutes) -> Setting:
    (index, operation), settings, today = setup.lane, setup.table.settings, setup.today
    switched = settings.switched_to_on_demand if settings else None
    on_demand_since = (switched or 0) + SWITCH_SECONDS if settings and settings.on_demand else None
    samples = minutes.samples(names.provisioned(operation), "Minimum", index)
    if not (samples > 0).any():
        values = np.full(minutes.count, (today.provisioned if today else None) or np.nan)
        silent = np.isfinite(minutes.counts(names.provisioned(operation), index, statistic="Minimum")).all()
        refused = (minutes.counts(throttle_metric(operation, "provisioned"), index) > 0).any()
        if silent and not refused and (switched or not settings):
            values[:] = 0
        if on_demand_since is not None:
            values[minutes.minute(on_demand_since) :] = 0
        return Setting(values, [], assumed=bool((values > 0).any()))
    # Before the first sample, traffic that its capacity could not have carried shows that the table was on-demand.
    consumed, first = minutes.samples(names.consumed(operation), "Sum", index) / 60, int(np.argmax(samples > 0))
    lead_up, is_new = known(consumed[:first]), 60 * np.isnan(consumed[:first]).sum() > SILENT_SECONDS
    outgrew = 60 * lead_up.size > SILENT_SECONDS and (median(lead_up) or 0) > 1.5 * samples[first]
    readings = _sampled(samples, minutes, silence_unsets=bool(switched or outgrew) and not is_new)
    for activity in setup.scaling.activities if setup.scaling else ():
        if activity.outcome == "done" and activity.capacity and readings[0].at < activity.end <= _end(minutes):
            readings = [it for it in readings if it.by or not activity.end <= it.at <= activity.end + STALE_SECONDS]
            readings.append(_Reading(activity.end, activity.capacity, activity.trigger))
    if on_demand_since is not None and minutes.start < on_demand_since <= _end(minutes):
        readings = [it for it in readings if it.at < on_demand_since and it.value]
        readings.append(_Reading(on_demand_since, 0, "person"))
    elif today and today.provisioned and setup.taken_at <= _end(minutes):
        readings.append(_Reading(setup.taken_at, today.provisioned))
    readings.sort(key=lambda reading: reading.at)
    return _setting(_with_unsampled_cut(readings, setup, minutes, consumed), minutes, setup)


def _with_unsampled_cut(
    readings: list[_Reading], setup: LaneSetup, minutes: Minutes, consumed: Values
) -> list[_Reading]:
    """Auto scaling can undo a cut between two samples. Its date, and the level at which it throttled, still show it."""
    at = setup.resource.last_decrease if setup.resource else None
    after = next((place for place, reading in enumerate(readings) if at and reading.at > at), 0)
    if not at or not after or readings[after].by != "policy":
        return readings
    earlier, undone = readings[after - 1], readings[after]
    events = minutes.counts(throttle_metric(setup.lane.operation), setup.lane.index_name)
    between = slice(minutes.minute(at), minutes.minute(undone.at) + 1)
    held = known(consumed[between][events[between] > 0])
    if (earlier.at >= at - 60 and earlier.by) or not held.size or min(held.min(), undone.value) >= earlier.value:
        return readings
    return [*readings[:after], _Reading(at, min(round(held.min()), undone.value), "person"), *readings[after:]]


def maximum_then(setup: LaneSetup, minutes: Minutes) -> Setting:
    index, operation = setup.lane
    samples = minutes.samples(names.maximum(operation), "Minimum", index)
    if (samples > 0).any():
        return _setting(_sampled(samples, minutes, silence_unsets=True), minutes, None)
    maximum = setup.today.maximum if setup.today else None
    return Setting(np.full(minutes.count, float(maximum or 0)), [], assumed=bool(maximum))


def _end(minutes: Minutes) -> int:
    return minutes.time(minutes.count)


def _sampled(samples: Values, minutes: Minutes, silence_unsets: bool) -> list[_Reading]:
    readings = [_Reading(minutes.time(m), max(0.0, samples[m])) for m in np.flatnonzero(np.isfinite(samples)).tolist()]
    if silence_unsets:
        times = [minutes.start - GAUGE_SECONDS, *(reading.at for reading in readings), _end(minutes)]
        for before, after in pairwise(times):
            if after - before > SILENT_SECONDS:
                readings += [_Reading(before + GAUGE_SECONDS, 0), _Reading(after - GAUGE_SECONDS, 0)]
    return sorted(readings, key=lambda reading: reading.at)


def _setting(readings: list[_Reading], minutes: Minutes, setup: LaneSetup | None) -> Setting:
    values, steps = np.full(minutes.count, readings[0].value), list[SettingChange]()
    for before, after in pairwise(readings):
        if after.value != before.value:
            at, by = (after.at, after.by) if after.by else _date_change(before, after, setup)
            steps.append(SettingChange(max(at, steps[-1].at if steps else 0), before.value, after.value, by))
            # The minute of a change is judged by the tighter of its two values.
            tighter = is_tighter(before.value, after.value)
            values[minutes.minute(steps[-1].at + (0 if tighter else 59)) :] = after.value
    return Setting(values, steps)


def _date_change(before: _Reading, after: _Reading, setup: LaneSetup | None) -> tuple[int, Author]:
    """When a change between two samples happened, and who made it."""
    tighter = is_tighter(before.value, after.value)
    at = min(before.at + 60, after.at) if tighter else after.at
    if not setup:
        return at, "person"
    earliest = before.at - (0 if before.by else STALE_SECONDS)
    if setup.resource:
        stamp = setup.resource.last_decrease if tighter else setup.resource.last_increase
        at = stamp if stamp and earliest < stamp <= after.at else at
    for activity in setup.scaling.activities if setup.scaling else ():
        fits = activity.outcome in ("done", "pending") and activity.capacity in (None, after.value)
        if fits and earliest < activity.end <= after.at + 60:
            return at, activity.trigger
    forgotten = setup.scaling and at < setup.taken_at - ACTIVITIES_KEPT_SECONDS
    return at, "unknown" if setup.table.scaling is None or forgotten else "person"

"""Dating the changes of capacity and of the on-demand maximum, from gauges that are sampled every five minutes."""

from bisect import bisect_right
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ddbdiag.analysis.arrays import Values, known, median
from ddbdiag.analysis.minutes import Minutes
from ddbdiag.analysis.setting_change import Author, SettingChange, is_tighter
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import throttle_metric
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.settings import Setting
from ddbdiag.model.trail import RecordedChange

GAUGE_SECONDS = 300
STALE_SECONDS = 360  # a gauge can show the old value for this long after a change
SILENT_SECONDS = 720  # with two samples missing, the setting is taken to be gone
SWITCH_SECONDS = 180  # the old capacity still applies while a table switches to on-demand
ABOVE_BEST_EFFORT = 1.25  # a maximum lets short bursts through
ACTIVITIES_KEPT_SECONDS = 42 * 86400


class GaugeHistory(NamedTuple):
    """`first` is NaN where it is not known. `assumed` means that there was no history, so today's value stands in."""

    first: float
    changes: list[SettingChange]
    assumed: bool = False


class _Reading(NamedTuple):
    at: int
    value: float
    by: Author | None = None  # None for a sample, whose time is not that of the change


def capacity_history(setup: LaneSetup, minutes: Minutes) -> GaugeHistory:
    (index, operation), settings = setup.lane, setup.table.settings
    switched = settings.switched_to_on_demand if settings else None
    on_demand_since = (switched or 0) + SWITCH_SECONDS if settings and settings.on_demand else None
    samples = minutes.samples(names.provisioned(operation), "Minimum", index)
    recorded = _recorded(setup, "capacity", minutes)
    if not (samples > 0).any() and not (recorded and recorded[0].old):
        return _without_samples(setup, minutes, on_demand_since)

    consumed = minutes.samples(names.consumed(operation), "Sum", index) / 60
    readings = _sampled(samples, minutes, silence_unsets=_was_on_demand_when_silent(samples, consumed, bool(switched)))
    if not (samples > 0).any():
        readings = [_Reading(minutes.start, recorded[0].old or 0)]
    readings = _with_dated(readings, [*_scaled(setup, minutes), *_dated(recorded)])
    readings = sorted(_with_today(readings, setup, minutes, on_demand_since), key=lambda reading: reading.at)
    return _history("capacity", _with_unsampled_cut(readings, setup, minutes, consumed), setup)


def _scaled(setup: LaneSetup, minutes: Minutes) -> list[_Reading]:
    return [
        _Reading(activity.end, activity.capacity, activity.trigger)
        for activity in (setup.scaling.activities if setup.scaling else ())
        if activity.outcome == "done" and activity.capacity and activity.end <= minutes.end
    ]


def _dated(records: list[RecordedChange]) -> list[_Reading]:
    return [_Reading(record.at, record.new, "person") for record in records]


def _with_today(
    readings: list[_Reading], setup: LaneSetup, minutes: Minutes, on_demand_since: int | None
) -> list[_Reading]:
    """DescribeTable is newer than any sample."""
    if on_demand_since is not None and minutes.start < on_demand_since <= minutes.end:
        provisioned = [reading for reading in readings if reading.at < on_demand_since and reading.value]
        return [*provisioned, _Reading(on_demand_since, 0, "person")]
    if setup.today and setup.today.provisioned and setup.taken_at <= minutes.end:
        return [*readings, _Reading(setup.taken_at, setup.today.provisioned)]
    return readings


def maximum_history(setup: LaneSetup, minutes: Minutes) -> GaugeHistory:
    index, operation = setup.lane
    samples = minutes.samples(names.maximum(operation), "Minimum", index)
    maximum = (setup.today.maximum if setup.today else None) or 0
    if not (samples > 0).any():
        return GaugeHistory(maximum, [], assumed=bool(maximum))
    dated = _dated(_recorded(setup, "maximum", minutes))
    readings = _with_dated(_sampled(samples, minutes, silence_unsets=True), dated)
    if setup.today and setup.taken_at <= minutes.end and not setup.today.provisioned:
        readings.append(_Reading(setup.taken_at, maximum))
    history = _history("maximum", sorted(readings, key=lambda reading: reading.at), None)
    exact = {reading.at for reading in dated}
    changes = [
        change if change.at in exact or change.tightens else _when_it_took_effect(change, setup, minutes)
        for change in history.changes
    ]
    return history._replace(changes=changes)


def _when_it_took_effect(eased: SettingChange, setup: LaneSetup, minutes: Minutes) -> SettingChange:
    """A sample may show a higher maximum minutes late. A whole minute above the old one shows it sooner."""
    first, last = minutes.minute(eased.at - GAUGE_SECONDS - STALE_SECONDS), minutes.minute(eased.at)
    consumed = minutes.samples(names.consumed(setup.lane.operation), "Sum", setup.lane.index_name)[first:last] / 60
    above = np.flatnonzero(consumed > ABOVE_BEST_EFFORT * eased.old)
    return (
        eased._replace(at=minutes.time(first + above[0]))
        if above.size and (consumed[above[0] :] > eased.old)[:2].all()
        else eased
    )


def _recorded(setup: LaneSetup, setting: Setting, minutes: Minutes) -> list[RecordedChange]:
    """The calls that changed it. Auto scaling's are better dated by its activities."""
    return [
        record
        for record in setup.recorded_changes
        if record.setting == setting and not record.failed and record.old != record.new
        if record.actor.via != "auto-scaling" and minutes.start < record.at <= minutes.end
    ]


def _with_dated(readings: list[_Reading], dated: list[_Reading]) -> list[_Reading]:
    """Changes whose time is known replace the samples after them, which may be stale."""
    dated = [change for change in dated if readings[0].at < change.at]
    times = [-np.inf, *sorted(change.at for change in dated)]
    return [one for one in readings if one.at - times[bisect_right(times, one.at) - 1] > STALE_SECONDS] + dated


def _without_samples(setup: LaneSetup, minutes: Minutes, on_demand_since: int | None) -> GaugeHistory:
    (index, operation), settings = setup.lane, setup.table.settings
    silent = np.isfinite(minutes.counts(names.provisioned(operation), index, statistic="Minimum")).all()
    refused = (minutes.counts(throttle_metric(operation, "provisioned"), index) > 0).any()
    if silent and not refused and (not settings or settings.switched_to_on_demand):
        return GaugeHistory(0, [])
    if on_demand_since is not None:
        return GaugeHistory(np.nan, [SettingChange(on_demand_since, "capacity", np.nan, 0, "person")])
    capacity = setup.today and setup.today.provisioned
    return GaugeHistory(capacity or np.nan, [], assumed=bool(capacity))


def _was_on_demand_when_silent(samples: Values, consumed: Values, has_been_on_demand: bool) -> bool:
    """DescribeTable need not say so. Then traffic before the first sample, which it could not have carried, does."""
    first = int(np.argmax(samples > 0))
    lead_up, is_new = known(consumed[:first]), 60 * np.isnan(consumed[:first]).sum() > SILENT_SECONDS
    too_busy = 60 * lead_up.size > SILENT_SECONDS and (median(lead_up) or 0) > 1.5 * samples[first]
    return (has_been_on_demand or too_busy) and not is_new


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


def _sampled(samples: Values, minutes: Minutes, silence_unsets: bool) -> list[_Reading]:
    readings = [_Reading(minutes.time(m), max(0.0, samples[m])) for m in np.flatnonzero(np.isfinite(samples)).tolist()]
    if silence_unsets:
        # Where CloudWatch has published nothing at all, a gauge's silence says nothing.
        times = [
            minutes.start - GAUGE_SECONDS,
            *(reading.at for reading in readings),
            min(minutes.end, minutes.newest_data),
        ]
        for before, after in pairwise(times):
            if after - before > SILENT_SECONDS:
                readings += [_Reading(before + GAUGE_SECONDS, 0), _Reading(after - GAUGE_SECONDS, 0)]
    return sorted(readings, key=lambda reading: reading.at)


def _history(setting: Setting, readings: list[_Reading], setup: LaneSetup | None) -> GaugeHistory:
    changes: list[SettingChange] = []
    for before, after in pairwise(readings):
        if after.value != before.value:
            at, by = (after.at, after.by) if after.by else _date_change(before, after, setup)
            changes.append(
                SettingChange(max(at, changes[-1].at if changes else 0), setting, before.value, after.value, by)
            )
    return GaugeHistory(readings[0].value, changes)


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
    return at, _author(setup, after, earliest, at)


def _author(setup: LaneSetup, after: _Reading, earliest: int, at: int) -> Author:
    for activity in setup.scaling.activities if setup.scaling else ():
        fits = activity.outcome in ("done", "pending") and activity.capacity in (None, after.value)
        if fits and earliest < activity.end <= after.at + 60:
            return activity.trigger
    forgotten = setup.scaling and at < setup.taken_at - ACTIVITIES_KEPT_SECONDS
    return "unknown" if setup.table.scaling is None or forgotten else "person"

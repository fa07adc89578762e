"""Finding incidents: which resource each throttle belongs to, and the runs that the throttles form."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from ddbdiag.analysis.arrays import Span, Values, amid, median, nearby_peak, runs, zeroed
from ddbdiag.analysis.at_limit import AtLimit, find_at_limit
from ddbdiag.analysis.lanes import AT_LIMIT, LaneMinutes
from ddbdiag.analysis.minutes import COARSE_MINUTES, Minutes
from ddbdiag.analysis.recovery import FixOutcome, find_fix_outcome
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import AWS_LIMIT_NAMES, OPERATIONS, PARTITION_UNITS, Limit, throttle_metric
from ddbdiag.model.coverage import PUBLISHING_SECONDS
from ddbdiag.model.finding import CLOSING_MINUTES, ECHO_REACH_MINUTES, ONGOING_SECONDS
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.model.snapshot import Observed, Snapshot, Table
from ddbdiag.window import Window

WELL_BEYOND = 2
NAMED_SHARE = 0.2  # per-cause events below this share of a minute's total do not speak for that minute
MINOR_SHARE = 0.03
BLIP_MINUTES = 3
WHOLE_SHARE = 0.25  # of the events; with fewer in whole minutes, the partial ones are the typical ones

Blame = dict[Limit | None, Values]  # events by the limit that AWS named; under None where it named none


class LaneSpan:
    """Some of a lane's minutes."""

    lane: LaneMinutes
    span: Span

    @property
    def start(self) -> int:
        return self.lane.minutes.time(self.span.start)

    @property
    def end(self) -> int:
        return self.lane.minutes.time(self.span.stop)

    @cached_property
    def resolution(self) -> float:
        """The minutes that its coarsest datapoint covers."""
        return float(self.lane.resolution[self.span].max())

    @property
    def is_coarse(self) -> bool:
        return self.resolution > COARSE_MINUTES


@dataclass(eq=False)
class Episode(LaneSpan):
    """A run of throttled minutes on one lane. `peers` are the table's lanes in the same direction, by index.

    `in_past_window` means that the window ended well before it was read, so that nothing is known of now.
    """

    lane: LaneMinutes
    peers: dict[str | None, LaneMinutes]
    span: Span
    blame: Blame
    throttled_lately: bool
    in_past_window: bool
    fix_outcome: FixOutcome | None

    @property
    def is_fixed(self) -> bool:
        return bool(self.fix_outcome and self.fix_outcome.state == "confirmed")

    @property
    def ongoing(self) -> bool:
        """At the window's end."""
        return self.throttled_lately and not self.is_fixed and not self.lane.setup.gone

    @property
    def ongoing_now(self) -> bool:
        return self.ongoing and not self.in_past_window

    @property
    def passed(self) -> list[LaneMinutes]:
        return _lanes_passed(self.lane, self.peers)

    @cached_property
    def events(self) -> Values:
        """Over the whole stretch, and zero outside the episode."""
        return self.within(sum(self.blame.values(), np.zeros(self.lane.minutes.count)))

    @property
    def entrance(self) -> LaneMinutes:
        """The lane on which callers are refused: for writes to an index, the table."""
        return self.peers[None] if self.lane.operation == "write" else self.lane

    @cached_property
    def at_limit(self) -> AtLimit:
        return find_at_limit(self.lane, self.span, self.events, self.blame["key-range"] + self.blame[None])

    @property
    def is_past_blip(self) -> bool:
        lengths = [run.stop - run.start for run in runs(self.events > 0, 1)]
        return not self.ongoing and max(lengths) <= BLIP_MINUTES and sum(lengths) <= 2 * BLIP_MINUTES

    def events_by_minute(self) -> dict[int, float]:
        minutes = self.events.nonzero()[0]
        return dict(zip((self.lane.minutes.start + 60 * minutes).tolist(), self.events[minutes].tolist(), strict=True))

    def within(self, values: Values) -> Values:
        kept = np.zeros(len(values))
        kept[self.span] = values[self.span]
        return kept

    @cached_property
    def calls(self) -> dict[str, tuple[Values, Values]]:
        """Successful and throttled calls a minute, for each API that could reach this lane and was used."""
        minutes, reads_index = self.lane.minutes, self.lane.operation == "read" and self.lane.index
        apis = [api for api in names.APIS[self.lane.operation] if not reads_index or api in names.INDEX_READ_APIS]
        return {
            api: (
                zeroed(minutes.counts(names.SUCCESSFUL_CALLS, api=api, statistic="SampleCount")),
                zeroed(minutes.counts(names.THROTTLED_CALLS, api=api)),
            )
            for api in apis
            if minutes.has_data(api)
        }

    @cached_property
    def throttled_calls(self) -> Values | None:
        """None where a series went unread."""
        if not self.lane.minutes.was_read(names.THROTTLED_CALLS):
            return None
        return self.within(sum((throttled for _, throttled in self.calls.values()), np.zeros(len(self.events))))


class Phase(LaneSpan):
    """The events of an episode that one limit caused under one set of settings."""

    def __init__(self, episode: Episode, limit: Limit | None, named: bool, events: Values) -> None:
        self.episode, self.limit, self.named, self.events = episode, limit, named, events
        self.lane, self.span = episode.lane, runs(events > 0, len(events))[0]

    @cached_property
    def _weights(self) -> Values:
        """The events of the minutes that show it best: not the newest, nor those in which a run began or ended."""
        settled, throttled = self.events * self.lane.minutes.settled, self.episode.events > 0
        whole = settled * amid(throttled)
        return whole if whole.sum() >= WHOLE_SHARE * settled.sum() else settled

    def typical(self, values: Values) -> float | None:
        """The value at the median throttle event."""
        span = self.span
        best = median(values[span], self._weights[span])
        return median(values[span], self.events[span]) if best is None else best


def find_episodes(snapshot: Snapshot, observed: Observed, table: Table) -> Iterator[Episode]:
    is_past = Window(snapshot.start, snapshot.end).is_past(snapshot.taken_at)
    for stretch in table.stretches:
        minutes = Minutes(stretch, snapshot.taken_at)
        # Silence is quiet only as far as CloudWatch has published, which the table's own series can show too.
        seen_until = snapshot.coverage.seen_until(observed.place.key, snapshot.end)
        seen_until = max(seen_until, min(snapshot.end, minutes.newest_data + PUBLISHING_SECONDS))
        for operation in OPERATIONS:
            peers = {
                index: LaneMinutes(LaneSetup(observed, table, Lane(index, operation), snapshot.taken_at), minutes)
                for index in minutes.indexes(throttle_metric(operation))
            }
            for index, blame in _apportion(peers).items():
                for span in _spans(peers[index], blame):
                    if (end := minutes.time(span.stop)) > snapshot.start:
                        lane, lately = peers[index], end > seen_until - ONGOING_SECONDS
                        # What came of a later change lies outside a past window.
                        until = snapshot.end if is_past else np.inf
                        fix = find_fix_outcome(
                            lane, _lanes_passed(lane, peers), span, _limits_hit(lane, blame, span), until
                        )
                        yield Episode(lane, peers, span, blame, lately, is_past, fix)


def _lanes_passed(lane: LaneMinutes, peers: dict[str | None, LaneMinutes]) -> list[LaneMinutes]:
    """The lanes that can refuse a lane's callers: a write has to reach every index."""
    return list(peers.values()) if lane.operation == "write" else [lane]


def _limits_hit(lane: LaneMinutes, blame: Blame, span: Span) -> set[Limit]:
    limits = {limit for limit, events in blame.items() if limit and events[span].any()}
    if (unnamed := blame[None][span] > 0).any():
        limits |= {limit for limit, fits in lane.inferred_limit.items() if fits[span][unnamed].any()}
    return limits


def _spans(lane: LaneMinutes, blame: Blame) -> Iterator[Span]:
    """The runs of throttling. Strays that go on long before or after the real trouble form a run of their own."""
    events = sum(blame.values(), np.zeros(lane.minutes.count))
    for run in runs(events > 0, CLOSING_MINUTES):
        at_limit = find_at_limit(lane, run, events, blame["key-range"] + blame[None])
        real = (events[run] >= MINOR_SHARE * events[run].max()) | at_limit.surely[run]
        cuts = [run.start, run.stop]
        for strays in runs(~real, 1):
            if strays.stop - strays.start >= CLOSING_MINUTES:
                cuts += [run.start + strays.start, run.start + strays.stop]
        for start, stop in pairwise(sorted(set(cuts))):
            yield from (
                slice(start + part.start, start + part.stop) for part in runs(events[start:stop] > 0, CLOSING_MINUTES)
            )


def _apportion(peers: dict[str | None, LaneMinutes]) -> dict[str | None, Blame]:
    """Each lane's own events. A table's series may echo its indexes', so it keeps only those it has evidence for."""
    blames = {index: _as_published(lane) for index, lane in peers.items()}
    table, indexes = peers.get(None), [lane for index, lane in peers.items() if index]
    if table is None or not indexes:
        return blames
    own = blames[None]
    if table.operation == "read":
        # An index's reads hold nothing else back. At most the table's total counts them too, event for event.
        echo = np.sum([lane.events for lane in indexes], axis=0)
        own[None] = np.where(np.isclose(own[None], echo, rtol=0.1), 0, own[None])
        return blames

    def of_indexes(series: list[Values]) -> Values:
        return nearby_peak(np.sum(series, axis=0), ECHO_REACH_MINUTES)

    pinned = (table.utilization >= AT_LIMIT) & ~(table.consumed > 1.1 * table.own_limit)
    for limit in AWS_LIMIT_NAMES:
        events, echo = own[limit], of_indexes([lane.by_limit[limit] for lane in indexes])
        excess = np.where(events > WELL_BEYOND * echo, events - echo, 0)
        own[limit] = np.where(pinned & table.inferred_limit[limit], events, excess)
    # A full index buffer refuses writes that never touch the index, so no excess in the total proves anything.
    quiet = of_indexes([lane.events for lane in indexes]) == 0
    unnamed = of_indexes([lane.named_events for lane in indexes]) == 0
    own[None] = np.where(quiet | (pinned & unnamed), own[None], 0)
    # An index being built can hold the table back and show no events of its own. That does not make traffic rise.
    usual = median(table.consumed[table.events == 0]) or np.inf
    own_trouble = (table.utilization >= AT_LIMIT) | (nearby_peak(table.consumed) > usual + PARTITION_UNITS["write"] / 2)
    for lane in indexes:
        borrowed = np.where(lane.timeline.index_building & ~own_trouble, own[None], 0)
        blames[lane.index][None], own[None] = blames[lane.index][None] + borrowed, own[None] - borrowed
    return blames


def _as_published(lane: LaneMinutes) -> Blame:
    """The minute's total shared among the limits that AWS named, or left unnamed."""
    named = lane.named_events
    speaks = named >= NAMED_SHARE * lane.events
    scale = np.where(speaks, lane.events / np.where(named > 0, named, 1), 1)
    blame: Blame = {limit: events * scale for limit, events in lane.by_limit.items()}
    blame[None] = np.where(speaks, 0, lane.events - named)
    return blame


def split_into_phases(episode: Episode) -> list[Phase]:
    """The phases that matter. The first is the current one while it goes on, and the costliest once it has ended."""
    phases, regime = [], episode.lane.timeline.regimes
    for limit, named, events in (part for part in _events_by_limit(episode) if part[2].any()):
        regimes = regime if limit in ("provisioned", "maximum") else np.zeros_like(regime)
        for number in set(regimes[events > 0].tolist()):
            phases.append(Phase(episode, limit, named, np.where(regimes == number, events, 0)))
    # The last throttles before a fix takes hold say little about what it had to fix.
    goes_on = episode.ongoing and (not episode.fix_outcome or episode.fix_outcome.state == "not-enough")
    latest = np.flatnonzero(episode.events)[-ECHO_REACH_MINUTES:] if goes_on else episode.span
    phases.sort(key=lambda phase: (-phase.events[latest].sum(), -phase.span.stop))
    least = MINOR_SHARE * episode.events.sum()
    return [phases[0], *(phase for phase in phases[1:] if phase.events.sum() >= least)]


def _events_by_limit(episode: Episode) -> list[tuple[Limit | None, bool, Values]]:
    """Each limit, whether AWS named it, and its events."""
    parts: list[tuple[Limit | None, bool, Values]]
    parts = [(limit, True, episode.within(events)) for limit, events in episode.blame.items() if limit]
    unnamed = episode.within(episode.blame[None])
    # Per-cause metrics can arrive after the total, so a few minutes without them are no new cause.
    if unnamed.sum() <= episode.events.sum() / 2 and np.count_nonzero(unnamed) <= ECHO_REACH_MINUTES:
        return parts
    inferred = episode.lane.inferred_limit
    parts += [(limit, False, np.where(fits, unnamed, 0)) for limit, fits in inferred.items()]
    return [(None, False, np.where(np.any(list(inferred.values()), axis=0), 0, unnamed)), *parts]

"""Who changed what, from CloudTrail. It is an extra: a failure is a note, and a run waits only seconds for it.

CloudTrail allows two lookups a second for each account and Region, shared with every other tool there.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from itertools import cycle

from ddbdiag.aws.failures import Unreadable
from ddbdiag.aws.pacer import Pacer
from ddbdiag.collect.reader import Reader
from ddbdiag.collect.trail_records import BadRecord, changes_in
from ddbdiag.dynamodb.arn import table_arn
from ddbdiag.model.snapshot import Table
from ddbdiag.model.trail import RecordedChange, Trail
from ddbdiag.timeouts import within
from ddbdiag.window import DAY, MINUTE

MAX_LOOKUPS, MAX_PAGES, MAX_SECONDS = 7, 2, 4
SCALING_CALLS = (
    "RegisterScalableTarget",
    "DeregisterScalableTarget",
    "DeleteScalingPolicy",
    "PutScheduledAction",
    "PutScalingPolicy",
)  # the most telling first
SCALING_SOURCE = "autoscaling.amazonaws.com"  # which it shares with EC2 Auto Scaling
DELIVERY_SECONDS = 15 * MINUTE  # a record may take this long to appear, so that time is asked for again
KEPT_SECONDS = 90 * DAY
LOOK_BACK_SECONDS = 14 * DAY  # a cut may come long before the peak that it throttles


def read_trail(reader: Reader, tables: list[Table], scaling_read: Future[None]) -> None:
    """Fill in or extend each table's `trail`. The first tables matter most."""
    tables = [table for table in tables if table.stretches and table.stretches[-1].end > reader.now - KEPT_SECONDS]
    if not tables:
        return
    lookups = _Lookups(reader, tables)
    try:
        within(MAX_SECONDS, lambda: lookups.run(scaling_read.result), Unreadable("it was too slow"))
    except Unreadable as error:
        lookups.left = 0
        unread = "not read in full" if lookups.done else "not read"
        reader.note(f"CloudTrail was {unread}, so changes may have no author: {error}.")
    else:
        if lookups.cut_short:
            reader.note(
                "Only part of CloudTrail's history was read, so a change may have no author. --table reads more."
            )
    if lookups.skipped_a_record:
        reader.note("A malformed CloudTrail record was skipped, so a change may have no author.")
    if lookups.done:
        for table in tables:
            table.trail = lookups.trail_of(table)


def _since(table: Table, look_back: int = 0) -> int:
    return max(table.stretches[0].start - look_back, table.trail.until - DELIVERY_SECONDS if table.trail else 0)


def _scaling_lookups(tables: list[Table]) -> dict[str, list[Table]]:
    calls = {call: [table for table in tables if call in _possible_scaling_calls(table)] for call in SCALING_CALLS}
    return {call: concerned for call, concerned in calls.items() if concerned}


def _possible_scaling_calls(table: Table) -> Iterator[str]:
    """Those that may have been made, by the table's settings today."""
    if table.scaling == [] and table.settings and not table.settings.on_demand:
        yield "DeregisterScalableTarget"
    for target in table.scaling or ():
        yield "RegisterScalableTarget"
        if target.policy:
            yield "PutScalingPolicy"
        if target.schedules:
            yield "PutScheduledAction"
        if not target.policy and not target.schedules:
            yield "DeleteScalingPolicy"


class _Lookups:
    """`done` names the tables whose own history has been looked up."""

    def __init__(self, reader: Reader, tables: list[Table]) -> None:
        self._reader, self._tables = reader, tables
        # Two that take turns, so that no second holds a third lookup.
        self._pacers = cycle([Pacer(0.95), Pacer(0.95)])
        self.found: list[tuple[str, RecordedChange]] = []
        self.done: set[str] = set()
        self.left, self.cut_short, self.skipped_a_record = MAX_LOOKUPS, False, False

    def trail_of(self, table: Table) -> Trail:
        found = {change for name, change in list(self.found) if name == table.name}
        known = table.trail or Trail(0, [])
        kept = (change for change in known.changes if change.at >= table.stretches[0].start - LOOK_BACK_SECONDS)
        changes = sorted(found.union(kept), key=lambda change: (change.at, change.setting, str(change)))
        return Trail(self._reader.now if table.name in self.done else known.until, changes)

    def run(self, wait_for_scaling: Callable[[], None]) -> None:
        tables = self._tables
        # One page of all updates serves many tables, unless auto scaling elsewhere fills it.
        if len(tables) > 2 and self._look("EventName", "UpdateTable", tables, pages=1):
            self.done = {table.name for table in tables}
        own = [table for table in tables if table.name not in self.done]
        self._by_table(own[:2])
        wait_for_scaling()
        calls = _scaling_lookups(tables)
        # One page of all calls to auto scaling saves the wait for a lookup of each kind, unless reads fill it.
        if len(calls) > 1 and self._look("EventSource", SCALING_SOURCE, tables, pages=1):
            calls = {}
        for call, concerned in calls.items():
            self.cut_short |= not self._look("EventName", call, concerned)
        self._by_table(own[2:])
        if len(tables) <= 2 and (unexplained := list(filter(self._lacks_a_known_change, tables))):
            self._look("EventName", "UpdateTable", unexplained)

    def _by_table(self, tables: list[Table]) -> None:
        """Under its ARN are only its updates. Under its name are all of its reads too."""
        place = self._reader.place
        for table in tables:
            had_lookups = self.left > 0
            self.cut_short |= not self._look(
                "ResourceName", table_arn(place.partition, place.region, place.account, table.name), [table]
            )
            self.done |= {table.name} if had_lookups else set()

    def _lacks_a_known_change(self, table: Table) -> bool:
        times = (at for resource in table.resources for at in (resource.last_increase, resource.last_decrease))
        changed = any(at and at >= _since(table) for at in times)
        return changed and not table.trail and all(name != table.name for name, _ in self.found)

    def _look(self, key: str, value: str, tables: list[Table], pages: int = MAX_PAGES) -> bool:
        """Whether it reached the tables' first minutes. Earlier changes are taken as far as those pages hold them."""
        wanted = [{"AttributeKey": key, "AttributeValue": value}]
        earliest, needed = min(_since(table, LOOK_BACK_SECONDS) for table in tables), min(map(_since, tables))
        request = {"LookupAttributes": wanted, "StartTime": earliest, "EndTime": self._reader.now}
        replies = self._reader.client("cloudtrail").pages("LookupEvents", **request)
        for _ in range(min(pages, self.left)):
            self.left -= 1
            next(self._pacers).wait()
            reply = next(replies)
            events, oldest = reply.get("Events") or [], needed
            for event in events if isinstance(events, list) else [events]:
                try:
                    self.found += changes_in(event, self._reader.place)
                    oldest = event["EventTime"]
                except BadRecord:
                    self.skipped_a_record = True
            if oldest < needed or not reply.get("NextToken"):
                return True
        return False

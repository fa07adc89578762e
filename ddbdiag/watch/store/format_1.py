"""Opening a state of format 1, which had one cursor for each place and kept the day's spending in a file of its own."""

import struct

import msgspec
from msgspec import Struct

from ddbdiag.model.polling import PollCursor
from ddbdiag.watch.state import Notice, Record, Spending, State

_LEDGER = struct.Struct("<qq")  # the UTC day, and the queries spent


class _OldState(Struct):
    places: dict[str, PollCursor] = {}
    records: dict[str, Record] = {}
    notices: dict[str, Notice] = {}
    destinations: set[str] = set()
    gaps_said: list[str] = []


def read(content: bytes, ledger: bytes) -> State:
    old = msgspec.json.decode(content, type=_OldState)
    for cursor in old.places.values():
        cursor.sample.names, cursor.sample.has_tables = list(cursor.listed), cursor.table_count != 0
    for name, notice in old.notices.items():
        if notice.kind == "blind":
            notice.severity, notice.where = "critical", name.removeprefix("blind ")
    return State(
        cursors={place: [cursor] for place, cursor in old.places.items()},
        records=old.records,
        notices=old.notices,
        destinations=dict.fromkeys(old.destinations, 0),
        gaps_said=old.gaps_said,
        spending=Spending(*_LEDGER.unpack(ledger)) if len(ledger) == _LEDGER.size else Spending(),
    )

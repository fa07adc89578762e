"""Opening the states of earlier releases, which kept what was told with each incident and notice."""

import struct

import msgspec
from msgspec import Struct, field
from msgspec.structs import asdict, replace

from ddbdiag.model.finding import Severity
from ddbdiag.model.polling import PollCursor
from ddbdiag.model.trail import decode_stored
from ddbdiag.report import phrases
from ddbdiag.watch.alerts import Alert, AlertKind, Alerts, Ending, LogEntry
from ddbdiag.watch.notices import notice
from ddbdiag.watch.state import Record, Spending, State

_LEDGER = struct.Struct("<qq")  # format 1's file of spending: the UTC day, and the queries spent


class _Told(Struct):
    severity: Severity | None = None
    done: bool = False
    alert: str = ""


class _Record(Record):
    closed_at: int = 0
    told: dict[str, _Told] = field(default_factory=dict)


class _Notice(Struct):
    kind: AlertKind
    title: str
    text: str
    since: int
    severity: Severity = "warning"
    where: str = ""
    raised: bool = False
    closed: bool = False
    closed_at: int = 0
    ending: Ending = "recovered"
    told: dict[str, _Told] = field(default_factory=dict)


class _State(Struct):
    """Format 1 has `places`, with one cursor each, and no times in `destinations`."""

    places: dict[str, PollCursor] = {}
    cursors: dict[str, list[PollCursor]] = {}
    records: dict[str, _Record] = {}
    notices: dict[str, _Notice] = {}
    destinations: dict[str, int] | list[str] = {}
    account_names: dict[str, str] = {}
    spending: Spending | None = None
    finished_at: int = 0
    unnoted_until: int = 0
    leased_until: int = 0


def read(content: bytes, ledger: bytes, job: str) -> State:
    old = decode_stored(content, _State)
    for place, cursor in old.places.items():
        cursor.sample.names, cursor.sample.has_tables = list(cursor.listed), cursor.table_count != 0
        old.cursors[place] = [cursor]
    state = State(
        cursors=old.cursors,
        receivers=old.destinations if isinstance(old.destinations, dict) else dict.fromkeys(old.destinations, 0),
        account_names=old.account_names,
        spending=old.spending or (Spending(*_LEDGER.unpack(ledger)) if len(ledger) == _LEDGER.size else Spending()),
        history_since=min((cursor.began for cursors in old.cursors.values() for cursor in cursors), default=0),
        finished_at=old.finished_at,
        stateless_until=old.unnoted_until,
        leased_until=old.leased_until,
    )
    alerts = [_from_notice(name, old_notice, job) for name, old_notice in old.notices.items()]
    for name, record in old.records.items():
        state.records[name], alert = _from_record(record)
        if record.news:
            alerts.append(alert)
    state.alerts = _gathered(alerts, old.finished_at or 1)
    return state


def _gathered(alerts: list[Alert], told_at: int) -> Alerts:
    """Where one problem had two incidents open, the second alert ends."""
    gathered = Alerts()
    for alert in alerts:
        alert.log = {key: replace(entry, told_at=told_at) for key, entry in alert.log.items()}
        if alert.ends_at or alert.name in gathered.open:
            alert.ends_at = alert.ends_at or told_at
            gathered.ended.append(alert)
        else:
            gathered.open[alert.name] = alert
    return gathered


def _from_record(old: _Record) -> tuple[Record, Alert]:
    """Its throttled minutes were not kept, so all from its start to its end count."""
    incident, record = old.incident, msgspec.convert(asdict(old), Record)
    record.alert, record.news, record.peak = incident.problem, old.news and not old.closed, incident.severity
    record.throttled = [incident.window]
    alert = Alert("problem", record.alert, phrases.resource(incident), "", incident.severity, incident=incident.id)
    alert.starts_at, alert.lasted, alert.firing = old.start, old.end - old.start, True
    alert.ends_at, alert.ending, alert.log = (old.closed_at or old.end) if old.closed else 0, old.ending, _log(old.told)
    return record, alert


def _from_notice(name: str, old: _Notice, job: str) -> Alert:
    if old.kind == "blind":
        old.severity, old.where = "critical", name.removeprefix("blind ")
    alert = notice(job, old.kind, old.title, old.text, old.severity, old.where)
    alert.starts_at, alert.firing, alert.ending, alert.log = old.since, old.raised, old.ending, _log(old.told)
    alert.ends_at = (old.closed_at or old.since or 1) if old.closed else 0
    return alert


def _log(told: dict[str, _Told]) -> dict[str, LogEntry]:
    return {key: LogEntry(entry.severity, 0, entry.alert, entry.done) for key, entry in told.items()}

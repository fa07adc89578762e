"""What a text proves, in the fields that are printed as JSON."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ddbdiag.dynamodb.limits import LIMIT_TITLES, REASONS, Operation
from ddbdiag.explain.alarms import Alarm
from ddbdiag.explain.reader import Reading
from ddbdiag.explain.reasons import CitedReason
from ddbdiag.explain.timestamps import comparable
from ddbdiag.explain.wording import SIGNS, WORDING, ShowsThrottling, advice_for
from ddbdiag.words import listed

Shows = Literal["throttling", "possible", "something-else", "nothing"]

AMBIGUOUS_DATE = (
    "Some errors have a date that can be read in two ways, like 01/02/2027, so their time was not used. "
    "Give it with --start and --end."
)


class ReasonSeen(Struct):
    """A reason that is literally in the text. What follows `count` is empty for a reason newer than ddbdiag."""

    reason: str
    table: str | None
    index: str | None
    region: str | None
    account: str | None
    count: int
    operation: Operation | None = None
    limit: str | None = None
    metric: str | None = None
    meaning: str = "ddbdiag does not know this reason."
    fixes: list[str] = []
    avoid: str = ""


def describe_resource(named: ReasonSeen | Alarm) -> str:
    if not named.table:
        return "a table that the text does not name in full"
    on_index = isinstance(named, ReasonSeen) and named.reason.startswith("Index")
    index = f"index {named.index} of " if named.index else "an index of " if on_index else ""
    return f"{index}table {named.table}" + (f" in {named.region}" if named.region else "")


class SignSeen(Struct):
    """A message or an error code. `throttle` says whether it shows a throttle of DynamoDB's data plane."""

    id: str
    throttle: ShowsThrottling
    title: str
    meaning: str


class NamedTable(Struct, frozen=True):
    table: str
    region: str | None
    account: str | None


class Answer(Struct):
    """`shows` is the conclusion. `throttled` and `possible` repeat two of its values.

    `first_error_at` and `last_error_at` bound the throttles and possible throttles. Each is aware if the text gave its
    zone, so one may be naive and the other not. `last_date` is the day of the last, in the text's own zone.
    """

    throttled: bool
    possible: bool
    summary: str
    reasons: list[ReasonSeen]
    signs: list[SignSeen]
    how_to_log_reasons: list[str]
    warnings: list[str]
    last_date: str | None
    shows: Shows = "nothing"
    first_error_at: datetime | None = None
    last_error_at: datetime | None = None
    alarms: list[Alarm] = []
    tables: list[NamedTable] = []
    caveats: list[str] = []

    @property
    def says_which_table(self) -> bool:
        """False if `tables` are only mentioned by an error or a custom metric, and may be beside the point."""
        ours = [alarm for alarm in self.alarms if alarm.kind != "unknown"]
        return any(reason.table for reason in self.reasons) or any(alarm.table for alarm in ours)

    @property
    def places(self) -> list[NamedTable | ReasonSeen | Alarm]:
        """Whatever gives a table, or a Region or an account without one."""
        others: list[ReasonSeen | Alarm] = [*self.reasons, *(alarm for alarm in self.alarms if alarm.kind != "other")]
        return [*self.tables, *(other for other in others if not other.table and (other.region or other.account))]


def answer_from(reading: Reading, now: datetime | None = None) -> Answer:
    """`now` gives a year to timestamps that have none."""
    now = now or datetime.fromtimestamp(time.time(), UTC)
    reasons = [_describe_reason(cited, count) for cited, count in reading.reasons.most_common()]
    ranked = sorted(reading.alarms, key=lambda alarm: (_rank(alarm), -reading.alarms[alarm]))
    alarms = [_with_latest_time(alarm, reading.alarm_times[alarm].in_order(now)) for alarm in ranked]
    signs = _signs_to_show(reading.signs, bool(reasons), alarms)
    has_error = bool(reasons) or any(sign.throttle == "yes" for sign in signs)
    shows, summary = _conclude(has_error, reasons, signs, alarms)
    times = _error_times(reading, now)
    return Answer(
        throttled=shows == "throttling",
        possible=shows == "possible",
        summary=summary,
        reasons=reasons,
        signs=signs,
        how_to_log_reasons=_how_to_log(reading.sdks, reasons) if has_error else [],
        warnings=[*sorted(reading.warnings), *([AMBIGUOUS_DATE] if reading.times.any_ambiguous else [])],
        last_date=times[-1].date().isoformat() if times else None,
        shows=shows,
        first_error_at=times[0] if times else None,
        last_error_at=times[-1] if times else None,
        alarms=alarms,
        tables=_named_tables(reading),
        caveats=list(_caveats(reading, reasons)),
    )


def _how_to_log(sdks: set[str], reasons: list[ReasonSeen]) -> list[str]:
    if any(reason.table for reason in reasons):
        return []
    return [f"{name}: {sdk.log_reasons}" for name, sdk in WORDING.sdks.items() if name in sdks] or [WORDING.log_reasons]


def _conclude(
    has_error: bool, reasons: list[ReasonSeen], signs: list[SignSeen], alarms: list[Alarm]
) -> tuple[Shows, str]:
    if has_error:
        detail = "says why" if reasons else "gives no reason"
        return "throttling", f"DynamoDB throttled requests, and the text {detail}."
    if any(alarm.shows_throttling for alarm in alarms):
        return "throttling", "An alarm reports that DynamoDB throttled requests."
    if any(sign.throttle == "possible" for sign in signs) or any(alarm.kind != "other" for alarm in alarms):
        return "possible", "The text does not prove DynamoDB throttling, but does not rule it out."
    # Another service's alarm, such as one on a function's errors, may be throttling's effect.
    if signs and not alarms and all(sign.id != "mention" for sign in signs):
        return "something-else", "This is not throttling of DynamoDB reads or writes."
    return "nothing", "The text does not show whether DynamoDB throttled requests."


def _rank(alarm: Alarm) -> tuple[bool, bool, bool, bool]:
    """The sort key that puts first the alarms that say most about throttling."""
    return alarm.kind == "other", not alarm.firing, not alarm.shows_throttling, alarm.kind == "unknown"


def _with_latest_time(alarm: Alarm, times: list[datetime]) -> Alarm:
    return replace(alarm, at=max((at for at in times if at.tzinfo), default=None))


def _error_times(reading: Reading, now: datetime) -> list[datetime]:
    """In order. A list may hold alarms that have been quiet for months, so those count only as a last resort."""
    times = reading.times.in_order(now)
    relevant = [alarm for alarm in reading.alarms if alarm.kind != "other"]
    chosen = [alarm for alarm in relevant if alarm.shows_throttling]
    if not (times or chosen):
        chosen = [alarm for alarm in relevant if alarm.firing] or relevant
    return sorted(times + [at for alarm in chosen for at in reading.alarm_times[alarm].in_order(now)], key=comparable)


def _mentions(reading: Reading) -> Iterator[tuple[NamedTable, int, bool]]:
    """Each table, how often it is named, and whether by something that is in trouble."""
    for cited, count in reading.reasons.most_common():
        if cited.table:
            yield NamedTable(cited.table, cited.region, cited.account), count, True
    for alarm, count in reading.alarms.most_common():
        if alarm.table:
            yield NamedTable(alarm.table, alarm.region, alarm.account), count, bool(alarm.firing)
    if not any(cited.table or cited.region for cited in reading.reasons):  # no reason has its own ARN
        yield from ((NamedTable(*arn), 1, True) for arn in reading.excerpts.table_arns())


def _named_tables(reading: Reading) -> list[NamedTable]:
    """Most often named first, except that what only quiet alarms name comes last."""
    mentions, placed = list(_mentions(reading)), defaultdict(list)
    for named, _, _ in mentions:
        if named.region and named.account:
            placed[named.table].append(named)
    in_trouble, quiet = Counter[NamedTable](), Counter[NamedTable]()
    for named, count, is_trouble in mentions:
        # An alert often omits the Region or the account, which an error of the same table gives.
        fuller = (full for full in placed[named.table] if may_be_same_place(named, full.region, full.account))
        (in_trouble if is_trouble else quiet)[next(fuller, named)] += count
    return sorted(in_trouble | quiet, key=lambda named: (-in_trouble[named], -quiet[named]))


def may_be_same_place(named: NamedTable | ReasonSeen | Alarm, region: str | None, account: str | None) -> bool:
    return named.region in (None, region) and named.account in (None, account)


def _caveats(reading: Reading, reasons: list[ReasonSeen]) -> Iterator[str]:
    names = {seen.index or seen.table or "" for seen in reasons}
    if unclosed := sorted(names & reading.excerpts.names_that_may_be_cut()):
        yield f"The line ends right after {listed(unclosed[:3])}. If the log cut it there, the real name is longer."
    if reading.skipped_context:
        yield (
            "Many errors that are alike do not name their service or table. Only the first were read with the lines "
            "around them, so explain a later one alone if it may differ."
        )


def _describe_reason(cited: CitedReason, count: int) -> ReasonSeen:
    if reason := REASONS.get(cited.reason):
        return ReasonSeen(
            *cited, count, reason.operation, LIMIT_TITLES[reason.limit], reason.metric, *advice_for(reason)
        )
    return ReasonSeen(*cited, count)


def _signs_to_show(names: set[str], has_reasons: bool, alarms: list[Alarm]) -> list[SignSeen]:
    present = {*names, *(SIGNS[name].throttle for name in names), *(f"{alarm.kind}-alarm" for alarm in alarms)}
    if has_reasons:
        present.add("reason")
    return [
        SignSeen(name, sign.throttle, sign.title, sign.meaning)
        for name, sign in SIGNS.items()
        if name in names and present.isdisjoint(sign.hidden_by)
    ]

"""What a text proves, in the fields that are printed as JSON."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ddbdiag.dynamodb.limits import LIMIT_TITLES, REASONS, Operation
from ddbdiag.explain.alarm_text import MAX_ALARMS, AlarmHistory
from ddbdiag.explain.alarms import Alarm
from ddbdiag.explain.meanings import ANY_SDK, SAYS_MORE_THAN, SDKS, SIGNS, VAGUE_SIGNS, ShowsThrottling, advice_for
from ddbdiag.explain.reader import MAX_REASONS, Reading
from ddbdiag.explain.reasons import CitedReason
from ddbdiag.explain.timestamps import comparable
from ddbdiag.words import listed

Shows = Literal["throttling", "possible", "something-else", "nothing"]
_Name = tuple[str | None, str | None, str | None]  # a table, its Region and its account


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

    @property
    def resource(self) -> str:
        if not self.table:
            return "a table that the text does not name in full"
        unnamed_index = "an index of " if self.reason.startswith("Index") and not self.index else ""
        return unnamed_index + describe_resource(self.table, self.index, self.region)


def describe_resource(table: str, index: str | None, region: str | None) -> str:
    return (f"index {index} of " if index else "") + f"table {table}" + (f" in {region}" if region else "")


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


class NamedPlace(Struct, frozen=True):
    """Where an error or an alarm that names no table came from. At least one part is given."""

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
    places_without_table: list[NamedPlace] = []
    caveats: list[str] = []

    @property
    def says_which_table(self) -> bool:
        """False if `tables` are only mentioned by an error or a custom metric, and may be beside the point."""
        ours = [alarm for alarm in self.alarms if alarm.kind != "unknown"]
        return any(reason.table for reason in self.reasons) or any(alarm.table for alarm in ours)

    @property
    def named_places(self) -> list[NamedPlace]:
        return [*(NamedPlace(named.region, named.account) for named in self.tables), *self.places_without_table]


def answer_from(reading: Reading, now: datetime | None = None) -> Answer:
    """`now` gives a year to timestamps that have none."""
    now = now or datetime.fromtimestamp(time.time(), UTC)
    reasons = [_describe_reason(cited, count) for cited, count in reading.reasons.most_common()]
    histories = dict(sorted(reading.alarms.histories.items(), key=lambda item: (_rank(item[0]), -item[1].count)))
    alarms = [_with_latest_time(alarm, history, now) for alarm, history in histories.items()]
    signs = _signs_to_show(reading.signs, bool(reasons), alarms)
    has_error = bool(reasons) or any(sign.throttle == "yes" for sign in signs)
    shows, summary = _conclude(has_error, reasons, signs, alarms)
    times = _error_times(reading, histories, now)
    arns = [] if reasons else reading.excerpts.table_arns()
    tables, places = _named_resources(_mentions(reasons, histories, arns))
    return Answer(
        throttled=shows == "throttling",
        possible=shows == "possible",
        summary=summary,
        reasons=reasons,
        signs=signs,
        how_to_log_reasons=_how_to_log(reading.sdks, reasons) if has_error else [],
        warnings=list(_warnings(reading)),
        last_date=times[-1].date().isoformat() if times else None,
        shows=shows,
        first_error_at=times[0] if times else None,
        last_error_at=times[-1] if times else None,
        alarms=alarms,
        tables=tables,
        places_without_table=places,
        caveats=list(_caveats(reading, reasons)),
    )


def _how_to_log(sdks: set[str], reasons: list[ReasonSeen]) -> list[str]:
    if any(reason.table for reason in reasons):
        return []
    return [f"{name}: {sdk.how_to_log}" for name, sdk in SDKS.items() if name in sdks] or [ANY_SDK]


def _conclude(
    has_error: bool, reasons: list[ReasonSeen], signs: list[SignSeen], alarms: list[Alarm]
) -> tuple[Shows, str]:
    if has_error:
        return (
            "throttling",
            f"DynamoDB throttled requests, and the text {'says why' if reasons else 'gives no reason'}.",
        )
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


def _with_latest_time(alarm: Alarm, history: AlarmHistory, now: datetime) -> Alarm:
    aware = [moment for moment in history.times.in_order(now) if moment.tzinfo]
    return replace(alarm, at=aware[-1] if aware else None)


def _error_times(reading: Reading, histories: dict[Alarm, AlarmHistory], now: datetime) -> list[datetime]:
    """In order. A list may hold alarms that have been quiet for months, so those count only as a last resort."""
    times = reading.times.in_order(now)
    relevant = [alarm for alarm in histories if alarm.kind != "other"]
    chosen = [alarm for alarm in relevant if alarm.shows_throttling]
    if not (times or chosen):
        chosen = [alarm for alarm in relevant if alarm.firing] or relevant
    return sorted(times + [at for alarm in chosen for at in histories[alarm].times.in_order(now)], key=comparable)


def _mentions(
    reasons: list[ReasonSeen], histories: dict[Alarm, AlarmHistory], arns: Sequence[_Name]
) -> list[tuple[_Name, int, bool]]:
    """Each name, how often it is given, and whether by something that is in trouble."""
    mentions = [((seen.table, seen.region, seen.account), seen.count, True) for seen in reasons]
    for alarm, history in histories.items():
        if alarm.kind != "other":
            mentions.append(((alarm.table, alarm.region, alarm.account), history.count, bool(alarm.firing)))
    return mentions + [(name, 1, True) for name in arns]


def _named_resources(mentions: list[tuple[_Name, int, bool]]) -> tuple[list[NamedTable], list[NamedPlace]]:
    """Most often named first, except that what only quiet alarms name comes last."""
    placed = defaultdict(list)
    for name, _, _ in mentions:
        if all(name):
            placed[name[0]].append(name)
    in_trouble, quiet = Counter[_Name](), Counter[_Name]()
    for name, count, is_trouble in mentions:
        # An alert often omits the Region or the account, which an error of the same table gives.
        fuller = (full for full in placed[name[0]] if name[1] in (None, full[1]) and name[2] in (None, full[2]))
        (in_trouble if is_trouble else quiet)[next(fuller, name)] += count
    names = sorted(in_trouble | quiet, key=lambda name: (-in_trouble[name], -quiet[name]))
    return (
        [NamedTable(table, region, account) for table, region, account in names if table],
        [NamedPlace(region, account) for table, region, account in names if not table and (region or account)],
    )


def _warnings(reading: Reading) -> Iterator[str]:
    if reading.overflowed:
        yield f"Only the {MAX_REASONS:,} commonest reasons were kept, so counts may be low."
    if reading.alarms.overflowed:
        yield f"Only the first {MAX_ALARMS:,} alarms were kept, and any later ones that show throttling."
    if reading.times.any_ambiguous:
        yield (
            "Some errors have a date that can be read in two ways, like 01/02/2027, so their time was not used. "
            "Give it with --start and --end."
        )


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
    """The signs worth showing, throttles first. One that another says better is left out."""
    throttles = {name for name in names if SIGNS[name].throttle == "yes"}
    left_out = {worse for better, worse in SAYS_MORE_THAN.items() if better in names}
    if has_reasons or throttles.difference(VAGUE_SIGNS):
        left_out.update(VAGUE_SIGNS)
    if has_reasons or alarms or any(SIGNS[name].throttle != "no" for name in names):
        left_out.add("mention")
    if has_reasons or throttles or any(alarm.kind == "throttle" for alarm in alarms):
        left_out.add("library-message")
    names = names - left_out
    return [SignSeen(name, *sign[:3]) for name, sign in SIGNS.items() if name in names]

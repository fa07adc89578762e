"""What a text proves, in the fields that are printed as JSON."""

from msgspec import Struct

from ddbdiag.dynamodb.limits import LIMIT_TITLES, REASONS, Operation
from ddbdiag.error_text.meanings import ANY_SDK, SDKS, SIGNS, VAGUE_SIGNS, ShowsThrottling, advice_for
from ddbdiag.error_text.reader import MAX_REASONS, Reading
from ddbdiag.error_text.reasons import CitedReason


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
        index = f"index {self.index} of " if self.index else "an index of " * self.reason.startswith("Index")
        return f"{index}table {self.table}" + (f" in {self.region}" if self.region else "")


class SignSeen(Struct):
    """A message or an error code. `throttle` says whether it shows a throttle of DynamoDB's data plane."""

    id: str
    throttle: ShowsThrottling
    title: str
    meaning: str


class Answer(Struct):
    """`possible` is true where the text proves no throttle but could follow from one.

    `last_date` is that of the latest ISO timestamp near an error, in the log's own time zone.
    """

    throttled: bool
    possible: bool
    summary: str
    reasons: list[ReasonSeen]
    signs: list[SignSeen]
    how_to_log_reasons: list[str]
    warnings: list[str]
    last_date: str | None


def answer_from(reading: Reading) -> Answer:
    reasons = [_describe_reason(cited, count) for cited, count in reading.reasons.most_common()]
    signs = _signs_to_show(reading.signs, has_reasons=bool(reasons))
    verdicts = {sign.throttle for sign in signs}
    throttled = bool(reasons) or "yes" in verdicts
    possible = not throttled and "possible" in verdicts
    if throttled:
        summary = f"DynamoDB throttled requests, and the text {'says why' if reasons else 'gives no reason'}."
    elif possible:
        summary = "The text does not prove DynamoDB throttling, but does not rule it out."
    elif signs:
        summary = "This is not throttling of DynamoDB reads or writes."
    else:
        summary = "The text holds no DynamoDB throttling error."
    how_to_log = []
    if throttled and not any(reason.table for reason in reasons):
        how_to_log = [f"{name}: {sdk.how_to_log}" for name, sdk in SDKS.items() if name in reading.sdks] or [ANY_SDK]
    warnings = [f"Only the {MAX_REASONS:,} commonest reasons were kept, so counts may be low."] * reading.overflowed
    return Answer(throttled, possible, summary, reasons, signs, how_to_log, warnings, reading.last_date or None)


def _describe_reason(cited: CitedReason, count: int) -> ReasonSeen:
    if reason := REASONS.get(cited.reason):
        return ReasonSeen(
            *cited, count, reason.operation, LIMIT_TITLES[reason.limit], reason.metric, *advice_for(reason)
        )
    return ReasonSeen(*cited, count)


def _signs_to_show(names: set[str], has_reasons: bool) -> list[SignSeen]:
    """The signs worth showing, throttles first. One that another says better is left out."""
    if has_reasons or any(SIGNS[name].throttle == "yes" for name in names.difference(VAGUE_SIGNS)):
        names = names.difference(VAGUE_SIGNS)
    if "generic-message" in names:
        names = names - {"throttling-code"}
    if "decrease-limit" in names:
        names = names - {"control-limit"}
    if has_reasons or len(names) > 1:
        names = names - {"mention"}
    return [SignSeen(name, *sign[:3]) for name, sign in SIGNS.items() if name in names]

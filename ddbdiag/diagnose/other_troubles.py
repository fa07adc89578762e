"""What stands out besides throttling, against the day before."""

from collections.abc import Iterator
from itertools import dropwhile
from statistics import median_low
from typing import NamedTuple

from ddbdiag.dynamodb import metric_names as names
from ddbdiag.model.diagnosis import OtherTrouble, TroubleKind
from ddbdiag.model.finding import moment
from ddbdiag.model.place import Place
from ddbdiag.model.snapshot import Series, Snapshot, Table
from ddbdiag.words import number, significant

TIMES_USUAL, TIMES_USUAL_HIGH = 3, 1.5
FEWEST_CALLS = 30  # in a slot; the average of fewer is one slow call


class _Standard(NamedTuple):
    """It stands out from `least` if that is well above the usual, and from `always` in any case."""

    noun: str
    unit: str
    least: float
    always: float
    advice: str


_STANDARDS: dict[TroubleKind, _Standard] = {
    "system-errors": _Standard(
        "HTTP 500 errors",
        "a minute",
        10,
        100,
        "These are DynamoDB's own failures. Check the AWS Health Dashboard, and any fault injection experiment.",
    ),
    "transaction-conflicts": _Standard(
        "Transaction conflicts",
        "a minute",
        30,
        1000,
        "Requests are contending for the same items, and more capacity will not help. Log each CancellationReasons to "
        "find the items.",
    ),
    "latency": _Standard(
        "Latency of {}",
        "ms",
        15,
        float("inf"),
        "This is time inside DynamoDB, without the network or retries. Look for larger items or pages, and check the "
        "AWS Health Dashboard.",
    ),
    "replication-lag": _Standard(
        "Replication lag to {}",
        "ms",
        5000,
        60_000,
        "Reads in that Region are stale by this much. Diagnose the table there, since throttled writes cause lag.",
    ),
}

_Slots = dict[int, float]  # by the slot's start


def other_troubles(snapshot: Snapshot) -> list[OtherTrouble]:
    """The worst of each kind for each table."""
    found: list[OtherTrouble] = []
    for observed in snapshot.observed:
        for table in (table for table in observed.tables if table.health):
            troubles = filter(
                None, (_trouble(snapshot, observed.place, table, *measure) for measure in _measures(table))
            )
            found += {trouble.kind: trouble for trouble in sorted(troubles, key=lambda trouble: trouble.peak)}.values()
    return found


def _trouble(
    snapshot: Snapshot, place: Place, table: Table, kind: TroubleKind, subject: str | None, slots: _Slots
) -> OtherTrouble | None:
    standard, period = _STANDARDS[kind], table.health[0].period
    earlier = _before_the_trouble([slots[at] for at in sorted(slots) if at + period <= snapshot.start], standard)
    usual, high = significant(median_low(earlier)), earlier[int(0.95 * len(earlier))]
    against = f"against a usual {number(usual)}"
    if not usual and standard.unit == "ms":  # an API that is new has no usual level
        high, against = standard.least * TIMES_USUAL, "with no earlier figure"
    bar = min(standard.always, max(standard.least, TIMES_USUAL * usual, TIMES_USUAL_HIGH * high))
    if not (above := {at: value for at, value in slots.items() if at + period > snapshot.start and value >= bar}):
        return None
    peak = significant(max(above.values()))
    against = "and was as high the day before" if usual > peak / TIMES_USUAL_HIGH else against
    return OtherTrouble(
        *(place.account, place.region, table.name, kind, subject),
        start=moment(max(snapshot.start, min(above))),
        end=moment(min(snapshot.end, max(above) + period)),
        peak=peak,
        usual=usual,
        unit=standard.unit,
        headline=f"{standard.noun.format(subject)} on {table.name} reached {number(peak)} {standard.unit}, {against}.",
        advice=standard.advice,
    )


def _before_the_trouble(values: list[float], standard: _Standard) -> list[float]:
    """From low to high. A trouble that began hours before the window must not pass for the usual."""
    raised = max(standard.least, TIMES_USUAL * sorted(values or [0])[len(values) // 20])
    return sorted(dropwhile(lambda value: value >= raised, reversed(values))) or [0.0]


def _measures(table: Table) -> Iterator[tuple[TroubleKind, str | None, _Slots]]:
    def of(metric: str, statistic: str) -> dict[str | None, Series]:
        return {one.api: one for one in table.health if (one.metric, one.statistic) == (metric, statistic)}

    yield "system-errors", None, _a_minute(list(of(names.SYSTEM_ERRORS, "Sum").values()))
    yield "transaction-conflicts", None, _a_minute(list(of(names.CONFLICTS, "Sum").values()))
    calls = {api: dict(series.points()) for api, series in of(names.SUCCESSFUL_CALLS, "SampleCount").items()}
    for api, series in of(names.SUCCESSFUL_CALLS, "Average").items():
        yield "latency", api, {at: ms for at, ms in series.points() if calls.get(api, {}).get(at, 0) >= FEWEST_CALLS}
    for api, series in of(names.REPLICATION_LAG, "Average").items():
        yield "replication-lag", (api or "").partition(" ")[2], dict(series.points())


def _a_minute(counts: list[Series]) -> _Slots:
    """A slot without a datapoint had none."""
    total = dict.fromkeys((at for series in counts for at in range(series.start, series.end, series.period)), 0.0)
    for series in counts:
        for at, count in series.points():
            total[at] += 60 * count / series.period
    return total

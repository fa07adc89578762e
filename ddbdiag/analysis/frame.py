"""A snapshot's datapoints as one long table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import pandas as pd

from ddbdiag.model.snapshot import Series, Snapshot

COLUMNS = ["time", "account", "region", "table", "index", "metric", "statistic", "value", "period", "api"]


def frame_of(snapshot: Snapshot) -> pd.DataFrame:
    sources: list[tuple[str, str, str | None, Iterable[Series]]] = []
    for observed in snapshot.observed:
        where = observed.place.account, observed.place.region
        sources.append((*where, None, observed.quotas))
        for table in observed.tables:
            sources.append((*where, table.name, table.all_series()))
    labels, points = [], []
    for account, region, name, own in sources:
        for series, values in _finest(own):
            labels.append(
                (account, region, name, series.index, series.metric, series.statistic, series.period, series.api)
            )
            points.append(values)
    described = pd.DataFrame(labels, columns=[name for name in COLUMNS if name not in ("time", "value")])
    described = described.fillna("")  # or a groupby would drop the rows of the table itself
    values = pd.concat(points) if points else pd.Series(dtype=float)
    frame = described.loc[described.index.repeat(list(map(len, points)))].assign(
        time=pd.to_datetime(values.index, unit="s", utc=True), value=values.to_numpy()
    )
    return frame[COLUMNS].sort_values("time", kind="stable", ignore_index=True)


def _finest(all_series: Iterable[Series]) -> Iterator[tuple[Series, "pd.Series[float]"]]:
    """A slot is left out where a finer series covers any of it, so that a sum counts nothing twice."""
    covered = defaultdict[object, list[Series]](list)
    for series in sorted((series for series in all_series if not series.unread), key=lambda series: series.period):
        slots = range(series.first, series.first + len(series.values) * series.period, series.period)
        values = pd.Series(series.values, slots, dtype=float).dropna()
        finer = covered[series.metric, series.statistic, series.index, series.api]
        for other in finer:
            values = values[(values.index + series.period <= other.start) | (values.index >= other.end)]
        finer.append(series)
        yield series, values

"""What is not set up, and would be missed in an incident."""

from ddbdiag.collect.tags import read_tags
from ddbdiag.doctor.check import Result, ok, problem, resource_name, some, unknown
from ddbdiag.doctor.sample import Sample
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import OPERATIONS, PARTITION_UNITS, throttle_metric
from ddbdiag.model.snapshot import Observed
from ddbdiag.remedies.insights import INSIGHTS_PRICE
from ddbdiag.words import counted

BUSY_SHARE = 0.5  # of a partition's limit, over an hour


def insights_on_busy_tables(sample: Sample) -> Result:
    traffic = sample.traffic.result()
    if not any(series.values for series in traffic.values()):
        return unknown("No table has published any traffic in the last day.")
    least = {names.consumed(operation): BUSY_SHARE * PARTITION_UNITS[operation] for operation in OPERATIONS}
    busiest_first = sorted(traffic, key=lambda query: -traffic[query].peak_rate)
    busy = _with_hot_partitions(sample) + [
        (query.table, query.index_name) for query in busiest_first if traffic[query].peak_rate >= least[query.metric]
    ]
    enabled = {(one.table_name, one.index_name) for one in sample.insights.result() if one.enabled} if busy else set()
    read = len({query.table for query in traffic})
    among = "" if read == len(sample.tables) else f" among the largest {read:,} of {len(sample.tables):,} tables"
    if lacking := [resource_name(*resource) for resource in dict.fromkeys(busy) if resource not in enabled]:
        return problem(
            f"A hot key could not be named on {some(lacking)}{among}; turn on Contributor Insights, which costs "
            f"{INSIGHTS_PRICE}.",
            tables=read,
            lacking=len(lacking),
        )
    return ok(f"No busy table or index{among} lacks Contributor Insights.", tables=read, busy=len(set(busy)))


def _with_hot_partitions(sample: Sample) -> list[tuple[str | None, str | None]]:
    """A hot key of a few minutes does not show in an hour's traffic."""
    metrics = {throttle_metric(operation, "key-range") for operation in OPERATIONS}
    return [
        (table.name, series.index)
        for table in sample.incidents.result().tables
        for stretch in table.stretches
        for series in stretch.series
        if series.metric in metrics and series.points()
    ]


def owner_tags(sample: Sample) -> Result:
    observed, tables, key = Observed(sample.reader.place), sample.inventory.living, sample.config.owner_tag
    read_tags(sample.reader, observed, tables, sample.config.tag_keys)
    if not key:
        return unknown("No tag names a table's owner; set `owner_tag` in the config file.")
    if observed.tags_failure or not tables:
        return unknown(f"No table's tags were read: {observed.tags_failure or 'there is no table'}.")
    if lacking := sorted(table.name for table in tables if not (table.tags or {}).get(key.casefold())):
        said = f"The tag {key!r} is missing from {some(lacking)}, so an incident there would have no owner; add it."
        return problem(said, tables=len(tables), lacking=len(lacking))
    return ok(f"Every table has the tag {key!r} ({counted(len(tables), 'table')}).", tables=len(tables))

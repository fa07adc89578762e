"""A Region's quotas, and how much of them is taken. They come from metrics: DescribeLimits allows one call a minute."""

from ddbdiag.collect import metrics
from ddbdiag.collect.inventory import Inventory
from ddbdiag.collect.metrics import Query
from ddbdiag.collect.reader import Reader
from ddbdiag.dynamodb import metric_names as names
from ddbdiag.dynamodb.limits import DEFAULT_ACCOUNT_QUOTA, OPERATIONS
from ddbdiag.model.snapshot import Observed
from ddbdiag.window import HOUR, MINUTE, Window


def read_quotas(reader: Reader, observed: Observed, inventory: Inventory, window: Window) -> None:
    """Fill in `quotas` and `provisioned_total`. The account's own gauge speaks for the tables that were not read."""
    hours = metrics.coarse(Window(window.start - HOUR, reader.now), HOUR, reader.now)
    queries = [
        Query(None, kind(operation), "Maximum", *hours)
        for kind in (names.table_quota, names.account_quota)
        for operation in OPERATIONS
    ]
    if not inventory.described_all:
        lately = metrics.coarse(Window(reader.now - HOUR, reader.now), 5 * MINUTE, reader.now)
        queries += [Query(None, names.account_use(operation), "Maximum", *lately) for operation in OPERATIONS]
    on_failure = reader.as_note("The quotas were not read, so AWS's defaults are assumed")
    metrics.fill(reader, dict.fromkeys(queries, observed.quotas.append), on_failure)
    latest = {series.metric: series.values[-1] or 0 for series in observed.quotas if series.values}
    resources = [resource for table in inventory.tables.values() for resource in table.resources]
    for operation in OPERATIONS:
        quota = latest.get(names.account_quota(operation), DEFAULT_ACCOUNT_QUOTA)
        by_gauge = round(quota * latest.get(names.account_use(operation), 0) / 100)
        described = sum(resource.capacity[operation].provisioned or 0 for resource in resources)
        observed.provisioned_total[operation] = max(by_gauge, described)
        observed.quota_use_unknown |= not inventory.described_all and names.account_use(operation) not in latest

"""A Region's own prices, from the Price List API. They are an extra, for which a run hardly waits."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

import msgspec

from ddbdiag.aws.calls import PRICING_REGION
from ddbdiag.aws.client import Reply
from ddbdiag.aws.failures import Unreadable
from ddbdiag.collect.reader import Reader, RegionPrices
from ddbdiag.model.snapshot import Observed, Table
from ddbdiag.timeouts import within

MAX_SECONDS = 1.5

_FIELDS = {
    ("Provisioned IOPS", "DDB-ReadUnits"): ("read_unit_hour", 1),
    ("Provisioned IOPS", "DDB-WriteUnits"): ("write_unit_hour", 1),
    ("Amazon DynamoDB PayPerRequest Throughput", "DDB-ReadUnits"): ("million_reads", 1e6),
    ("Amazon DynamoDB PayPerRequest Throughput", "DDB-WriteUnits"): ("million_writes", 1e6),
}


def read_prices(reader: Reader, observed: Observed, tables: Iterable[Table]) -> None:
    """Fill in `prices` for this Region and the tables' replicas. A cost names its source, so a failure has no note."""
    replicas = (region for table in tables for region in table.other_regions)
    regions = {reader.place.region, *replicas}
    if reader.place.partition == "aws":  # the others have no such endpoint, or bill in another currency
        with reader.workers() as pool:
            observed.prices |= zip(regions, pool.map(partial(_read_once, reader), regions), strict=True)


def _read_once(reader: Reader, region: str) -> RegionPrices:
    """Every account has the same prices, so the first to ask does so for the whole run."""
    own, prices = Future[RegionPrices](), RegionPrices()
    if (lookup := reader.price_lookups.setdefault(region, own)) is own:
        try:
            with suppress(Unreadable):
                prices = within(MAX_SECONDS, partial(_read_region, reader, region), Unreadable(""))
        finally:
            own.set_result(prices)
    return lookup.result()


def _read_region(reader: Reader, region: str) -> RegionPrices:
    wanted = [{"Type": "TERM_MATCH", "Field": "regionCode", "Value": region}]
    client, found = reader.account.client("pricing", PRICING_REGION), defaultdict[str, dict[str, float]](dict)
    try:
        for text in client.rows("GetProducts", "PriceList", str, ServiceCode="AmazonDynamoDB", Filters=wanted):
            listing = msgspec.json.decode(text)
            group = listing["product"]["attributes"].get("group", "")
            if known := _FIELDS.get((listing["product"].get("productFamily"), group.removesuffix("IA"))):
                (field, units), table_class = known, "infrequent_access" if group.endswith("IA") else "standard"
                found[table_class][field] = round(_paid_price(listing) * units, 10)
        complete = {name: paid for name, paid in found.items() if len(paid) == len(_FIELDS) and all(paid.values())}
        return msgspec.convert(complete, RegionPrices)
    except (KeyError, TypeError, ValueError, AttributeError):
        return {}


def _paid_price(listing: Reply) -> float:
    """The free tier is priced at zero."""
    tiers = (tier for term in listing["terms"]["OnDemand"].values() for tier in term["priceDimensions"].values())
    return max(float(tier["pricePerUnit"]["USD"]) for tier in tiers)

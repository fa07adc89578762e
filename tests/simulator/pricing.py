"""The Price List API's products for DynamoDB, with their Regions, table classes and free tiers."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from tests.simulator.wire import Json, page

PROVISIONED, ON_DEMAND = "Provisioned IOPS", "Amazon DynamoDB PayPerRequest Throughput"
# Each Region's prefix of usage types, and a made-up multiple of us-east-1's prices. Other Regions have no products.
REGIONS = {
    "us-east-1": ("", 1),
    "us-west-2": ("USW2-", 1),
    "eu-west-1": ("EU-", 1.13),
    "eu-central-1": ("EUC1-", 1.22),
    "ap-southeast-2": ("APS2-", 1.14),
    "sa-east-1": ("SAE1-", 1.5),
}


class _ProductSpec(NamedTuple):
    """Dollars for one unit in us-east-1, in each table class. Only the standard class has a free tier."""

    usage: str
    family: str
    group: str | None
    standard: float
    infrequent: float | None
    free: int = 0


PRODUCTS = (
    _ProductSpec("VectorWriteRequest", ON_DEMAND, None, 0.52, None),
    _ProductSpec("ReplWriteCapacityUnit-Hrs", PROVISIONED, "DDB-ReplicatedWriteUnits", 0.00065, 0.00081, 18_600),
    _ProductSpec("ReadCapacityUnit-Hrs", PROVISIONED, "DDB-ReadUnits", 0.00013, 0.00016, 18_600),
    _ProductSpec("WriteCapacityUnit-Hrs", PROVISIONED, "DDB-WriteUnits", 0.00065, 0.00081, 18_600),
    _ProductSpec("ReadRequestUnits", ON_DEMAND, "DDB-ReadUnits", 0.125e-6, 0.155e-6),
    _ProductSpec("WriteRequestUnits", ON_DEMAND, "DDB-WriteUnits", 0.625e-6, 0.78e-6),
    _ProductSpec("ReplWriteRequestUnits", ON_DEMAND, "DDB-ReplicatedWriteUnits", 0.625e-6, 0.78e-6),
    _ProductSpec("TimedStorage-ByteHrs", "Database Storage", None, 0.25, 0.10, 25),
)


def _listing(region: str, usage: str, family: str, group: str | None, dollars: float, free: int) -> Json:
    sku = f"{region}.{usage}".upper()
    tiers: list[tuple[int, object, float]] = [(0, free, 0), (free, "Inf", dollars)] if free else [(0, "Inf", dollars)]
    dimensions = {
        f"{sku}.{begin}": {"beginRange": str(begin), "endRange": str(end), "pricePerUnit": {"USD": f"{price:.10f}"}}
        for begin, end, price in tiers
    }
    attributes = {"servicecode": "AmazonDynamoDB", "regionCode": region, "usagetype": usage}
    return {
        "serviceCode": "AmazonDynamoDB",
        "product": {
            "sku": sku,
            "productFamily": family,
            "attributes": attributes | ({"group": group} if group else {}),
        },
        "terms": {"OnDemand": {f"{sku}.TERM": {"sku": sku, "priceDimensions": dimensions}}},
    }


def _listings() -> Iterator[Json]:
    for region, (prefix, multiple) in REGIONS.items():
        for usage, family, group, standard, infrequent, free in PRODUCTS:
            yield _listing(region, prefix + usage, family, group, standard * multiple, free)
            if infrequent:
                yield _listing(region, f"{prefix}IA-{usage}", family, group and f"{group}IA", infrequent * multiple, 0)


def get_products(params: Json) -> Json:
    wanted = {"servicecode": params["ServiceCode"]} | {
        each["Field"]: each["Value"] for each in params.get("Filters", ())
    }
    found = [
        msgspec.json.encode(listing).decode()
        for listing in _listings()
        if wanted.items() <= (listing["product"] | listing["product"]["attributes"]).items()
    ]
    return {"FormatVersion": "aws_v1"} | page("PriceList", found, params, 100)

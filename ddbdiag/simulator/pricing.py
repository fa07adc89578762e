"""The Price List API's products for DynamoDB."""

import msgspec

from ddbdiag.simulator.wire import Json

PROVISIONED, ON_DEMAND = "Provisioned IOPS", "Amazon DynamoDB PayPerRequest Throughput"
# Each product's family and group, and the dollars for one unit in us-east-1.
PRODUCTS = {
    "ReplWriteCapacityUnit-Hrs": (PROVISIONED, "DDB-ReplicatedWriteUnits", 0.00065),
    "ReadCapacityUnit-Hrs": (PROVISIONED, "DDB-ReadUnits", 0.00013),
    "WriteCapacityUnit-Hrs": (PROVISIONED, "DDB-WriteUnits", 0.00065),
    "ReadRequestUnits": (ON_DEMAND, "DDB-ReadUnits", 0.125e-6),
    "WriteRequestUnits": (ON_DEMAND, "DDB-WriteUnits", 0.625e-6),
    "ReplWriteRequestUnits": (ON_DEMAND, "DDB-ReplicatedWriteUnits", 0.625e-6),
}


def get_products(_region: object, _params: Json) -> Json:
    """The same prices for every Region."""
    listings = [
        {
            "product": {"productFamily": family, "attributes": {"usagetype": usage, "group": group}},
            "terms": {"OnDemand": {usage: {"priceDimensions": {usage: {"pricePerUnit": {"USD": f"{dollars:.10f}"}}}}}},
        }
        for usage, (family, group, dollars) in PRODUCTS.items()
    ]
    return {"PriceList": [msgspec.json.encode(listing).decode() for listing in listings]}

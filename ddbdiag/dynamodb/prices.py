"""What capacity costs, in US dollars."""

from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta, Struct

from ddbdiag.dynamodb.limits import Operation

TableClass = Literal["standard", "infrequent_access"]
Price = Annotated[float, Meta(ge=0, le=1_000)]

GB_MONTH_USD = {"standard": 0.25, "infrequent_access": 0.10}  # of storage, in us-east-1
HOURS_A_MONTH = 730
CLOUDWATCH_METRIC_USD = 0.00001


class Prices(Struct, frozen=True, forbid_unknown_fields=True):
    read_unit_hour: Price
    write_unit_hour: Price
    million_reads: Price
    million_writes: Price

    def provisioned_hour(self, operation: Operation, units: float) -> float:
        return units * (self.read_unit_hour if operation == "read" else self.write_unit_hour)

    def on_demand_hour(self, operation: Operation, units_a_second: float) -> float:
        return units_a_second * 3600 / 1e6 * (self.million_reads if operation == "read" else self.million_writes)


PriceOverrides = Mapping[str, Mapping[TableClass, Prices]]

BUILT_IN: dict[TableClass, Prices] = {
    "standard": Prices(0.00013, 0.00065, 0.125, 0.625),
    "infrequent_access": Prices(0.00016, 0.00081, 0.155, 0.78),
}
BUILT_IN_REGION = "us-east-1"
BUILT_IN_SOURCE = f"{BUILT_IN_REGION} list prices of October 2026"


def prices_for(
    region: str, table_class: TableClass, overrides: PriceOverrides, listed: PriceOverrides | None = None
) -> tuple[Prices, str]:
    """The prices to use, and the words that say where they come from. `listed` are from the Price List API."""
    if own := overrides.get(region, {}).get(table_class):
        return own, f"your prices for {region}"
    of_class = "" if table_class == "standard" else ", Standard-IA"
    if current := (listed or {}).get(region, {}).get(table_class):
        return current, f"{region} list prices{of_class}"
    return BUILT_IN[table_class], BUILT_IN_SOURCE + of_class

"""`ddbdiag capacity`: units and prices for an item size and a rate."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ddbdiag.cli.options import choice, config_option, format_option, request_from
from ddbdiag.dynamodb.limits import PARTITION_UNITS, USUAL_SCALING_TARGET
from ddbdiag.dynamodb.units import (
    BLOCK_BYTES,
    CONSISTENCIES,
    KB,
    Consistency,
    Workload,
    parse_item_size,
    parse_rate,
    partitions_needed,
)
from ddbdiag.errors import BadUsage
from ddbdiag.words import counted, dollars

if TYPE_CHECKING:
    from ddbdiag.dynamodb.prices import Prices


@click.command("capacity")
@click.option("--item-size", required=True, metavar="SIZE", help="Such as 512B, 3KB or 1.5KiB. A KB is 1,024 bytes.")
@click.option("--reads", default="0", metavar="RATE", help="Items read a second.")
@click.option("--writes", default="0", metavar="RATE", help="Items written a second.")
@click.option(
    "--consistency",
    type=choice(*CONSISTENCIES),
    default="eventual",
    show_default=True,
    help="Of reads. Transactional doubles writes too.",
)
@click.option(
    "--gsis", type=click.IntRange(0, 100), default=0, help="Global secondary indexes to include in the price."
)
@click.option("--region", metavar="NAME", help="Use the config file's prices for this Region.")
@config_option
@format_option
def command(
    item_size: str,
    reads: str,
    writes: str,
    consistency: Consistency,
    gsis: int,
    region: str | None,
    config: Path | None,
    output_format: str,
) -> None:
    """Work out capacity units for an item size and a rate.

    \b
    Example:
      ddbdiag capacity --item-size 3KB --reads 80 --writes 100 --consistency strong
    """
    from ddbdiag.dynamodb.prices import prices_for
    from ddbdiag.model.diagnosis import SCHEMA_VERSION

    size = parse_item_size(item_size)
    read, write = (
        Workload("read", size, parse_rate(reads), consistency),
        Workload("write", size, parse_rate(writes), consistency),
    )
    loads = [load for load in (read, write) if load.requests_a_second]
    if not loads:
        raise BadUsage("Give --reads, --writes or both, in items a second.")
    # An index is updated after the transaction commits, so its write is not doubled.
    index_write = write._replace(consistency="eventual")
    settings = request_from({"config": config, "regions": region}).config
    prices, source = prices_for(next(iter(settings.regions), "us-east-1"), "standard", settings.prices)
    monthly = _monthly_usd([*loads, *[index_write] * gsis], prices)
    if output_format == "json":
        answer = {
            "schema_version": SCHEMA_VERSION,
            "item_bytes": size,
            "consistency": consistency,
            "read_units": _exact(read.units_a_second),
            "write_units": _exact(write.units_a_second),
            "gsis": gsis,
            "write_units_each_gsi": _exact(index_write.units_a_second),
            "read_partitions": partitions_needed("read", read.units_a_second),
            "write_partitions": partitions_needed("write", write.units_a_second),
            "usd_a_month": {mode: round(usd, 2) for mode, usd in monthly.items()},
            "prices": source,
        }
        click.echo(json.dumps(answer, indent=2))
        return
    rows = {f"{load.operation.title()} units": _arithmetic(load) for load in loads}
    if write.requests_a_second:
        rows["Each GSI"] = (
            f"adds up to {_exact(index_write.units_a_second):,} write units of its own; twice that if writes change "
            "its key, less if it projects less"
        )
    rows["On one key"] = "; ".join(map(_on_one_key, loads))
    rows["Provisioned"] = (
        f"{dollars(monthly['provisioned'])} a month fully used, or {dollars(monthly['auto_scaled'])} "
        f"with auto scaling at {USUAL_SCALING_TARGET}%"
    )
    rows["On-demand"] = f"{dollars(monthly['on_demand'])} a month"
    rows["Prices"] = f"{source}, for this rate all month, with {counted(gsis, 'GSI')}; storage is extra"
    for label, text in rows.items():
        click.echo(f"- **{label}:** {text}" if output_format == "markdown" else f"{label + ':':13}{text}")


def _exact(value: float) -> float:
    return int(value) if value == int(value) else value


def _arithmetic(load: Workload) -> str:
    kind = f"{load.consistency} " if load.operation == "read" or load.consistency == "transactional" else ""
    return (
        f"{_exact(load.units_a_second):,} = {_exact(load.requests_a_second):,} {kind}{load.operation}s a second"
        f" × {counted(load.blocks, 'block')} of {BLOCK_BYTES[load.operation] // KB} KB"
        f" × {counted(load.units_a_block, 'unit')}"
    )


def _on_one_key(load: Workload) -> str:
    shards = partitions_needed(load.operation, load.units_a_second)
    verdict = "fit one partition" if shards == 1 else f"need {shards:,} partitions or key shards"
    return f"{load.operation}s {verdict} ({PARTITION_UNITS[load.operation]:,} units each)"


def _monthly_usd(loads: list[Workload], prices: "Prices") -> dict[str, float]:
    from ddbdiag.dynamodb.prices import HOURS_A_MONTH

    def provisioned(target: int) -> float:
        return sum(
            prices.provisioned_hour(load.operation, math.ceil(load.units_a_second * 100 / target)) for load in loads
        )

    return {
        "provisioned": HOURS_A_MONTH * provisioned(100),
        "auto_scaled": HOURS_A_MONTH * provisioned(USUAL_SCALING_TARGET),
        "on_demand": HOURS_A_MONTH * sum(prices.on_demand_hour(load.operation, load.units_a_second) for load in loads),
    }

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from ddbdiag.cli import ddbdiag


def capacity(line):
    return CliRunner().invoke(ddbdiag, ["capacity", *line.split()])


def figures(line):
    return json.loads(capacity(f"{line} --format json").stdout)


def test_units_shards_and_prices():
    got = figures("--item-size 2KB --reads 1000 --writes 1200")
    assert (got["read_units"], got["write_units"]) == (500, 2400)
    assert (got["read_partitions"], got["write_partitions"]) == (1, 3)
    assert got["usd_a_month"]["provisioned"] == pytest.approx(730 * (500 * 0.00013 + 2400 * 0.00065))
    assert got["usd_a_month"]["on_demand"] == pytest.approx(2.628 * (500 * 0.125 + 2400 * 0.625))


def test_a_transaction_doubles_the_table_s_writes_and_not_an_index_s():
    got = figures("--item-size 2KB --writes 100 --consistency Transactional --gsis 2")
    assert (got["write_units"], got["write_units_each_gsi"]) == (400, 200)
    assert got["usd_a_month"]["provisioned"] == pytest.approx(730 * 800 * 0.00065)


def test_own_prices():
    prices = "read_unit_hour = 1\nwrite_unit_hour = 2\nmillion_reads = 3\nmillion_writes = 4"
    Path("own.toml").write_text(f"[prices.eu-west-2.standard]\n{prices}")
    got = figures("--item-size 1KB --writes 1 --config own.toml --region EU-WEST-2")
    assert (got["usd_a_month"]["provisioned"], got["prices"]) == (1460, "your prices for eu-west-2")


@pytest.mark.parametrize(("form", "label"), [("text", "Read units:  "), ("markdown", "- **Read units:** ")])
def test_the_arithmetic_is_shown(form, label):
    shown = capacity(f"--item-size 8KB --reads 80 --consistency strong --format {form}").stdout
    assert f"{label}160 = 80 strong reads a second × 2 blocks of 4 KB × 1 unit\n" in shown


@pytest.mark.parametrize(
    ("line", "cause"),
    [("--item-size 401KB --reads 1", "400 KB"), ("--item-size 1KB --reads -1", "'-1'"), ("--item-size 1KB", "--reads")],
)
def test_bad_usage_is_one_line(line, cause):
    result = capacity(line)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr

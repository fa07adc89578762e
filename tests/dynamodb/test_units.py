import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddbdiag.dynamodb.limits import OPERATIONS, PARTITION_UNITS
from ddbdiag.dynamodb.units import LARGEST_ITEM_BYTES, Workload, parse_item_size, parse_rate, partitions_needed
from ddbdiag.errors import BadUsage


@pytest.mark.parametrize(
    ("load", "units"),
    [
        (Workload("read", 3072, 80, "strong"), 80),
        (Workload("read", 8192, 1, "strong"), 2),
        (Workload("read", 8192, 1, "eventual"), 1),
        (Workload("read", 8192, 1, "transactional"), 4),
        (Workload("read", 4097, 1, "strong"), 2),
        (Workload("read", 1, 1), 0.5),
        (Workload("write", 512, 100), 100),
        (Workload("write", 2048, 1, "strong"), 2),
        (Workload("write", 2048, 1, "transactional"), 4),
        (Workload("write", 3072, 0.1), 0.3),
    ],
)
def test_units(load, units):
    assert load.units_a_second == units


@given(st.sampled_from(OPERATIONS), st.integers(1, 10**7))
def test_partitions_are_the_fewest_that_carry_the_rate(operation, units):
    needed = partitions_needed(operation, units)
    assert (needed - 1) * PARTITION_UNITS[operation] < units <= needed * PARTITION_UNITS[operation]


@pytest.mark.parametrize(
    ("text", "size"),
    [("512B", 512), (" 3 kb ", 3072), ("1.5KiB", 1536), (".5k", 512), ("4,096 bytes", 4096), ("2048", 2048)],
)
def test_sizes_as_typed(text, size):
    assert parse_item_size(text) == size


@given(st.integers(1, LARGEST_ITEM_BYTES))
def test_every_legal_size_survives_being_written_in_kilobytes(size):
    assert parse_item_size(f"{size / 1024:.10f} KB") == size


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("409601B", "400 KB"),
        ("1MB", "400 KB"),
        ("-1KB", "more than zero"),
        ("0B", "more than zero"),
        ("3", "3B or 3KB"),
        ("1,5KB", "Cannot read"),
        ("large", "Cannot read"),
    ],
)
def test_bad_sizes_name_the_cause(text, cause):
    with pytest.raises(BadUsage, match=cause):
        parse_item_size(text)


def test_rates_as_typed():
    assert [parse_rate(text) for text in ("80", "0.5", "12,000", "1.1K", " 80/s")] == [80, 0.5, 12000, 1100, 80]


@pytest.mark.parametrize("text", ["-1", "nan", "inf", "1,5", "9" * 400, ""])
def test_bad_rates(text):
    with pytest.raises(BadUsage, match="requests a second"):
        parse_rate(text)

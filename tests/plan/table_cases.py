"""Changes to tables and indexes, each with a table of its own and the finding that it should get."""

from dataclasses import replace

from tests.plan.plans import (
    INDEX,
    ON_DEMAND,
    POLICY,
    REPLACE,
    TABLE,
    TARGET,
    THROTTLES,
    UNKNOWN,
    case,
    change,
    index,
    index_resource,
    maximum,
    policy,
    scaling,
    table,
    target,
    updated,
    warm,
    writing,
)
from tests.simulator import ChangeSpec, IndexSpec, LaneSpec, Surge, TableSpec

PROVISIONED = {"billing_mode": "PROVISIONED"}
PAST_THROTTLING = (Surge(300, -900, -870),)


def held_back(name, table_units, index_units, new_table_units, new_index_units):
    """Whichever is the tighter has throttled."""
    indexes = (IndexSpec("by-day", LaneSpec(capacity=index_units), LaneSpec(capacity=index_units)),)
    spec = replace(writing(name, 2, table_units, surges=PAST_THROTTLING), indexes=indexes)
    old, new = index(capacity=index_units), index(capacity=index_units, write_capacity=new_index_units)
    return spec, updated(name, table_units, [old], write_capacity=new_table_units, global_secondary_index=[new])


def holding(name, items):
    return replace(writing(name, 0), items=items)


def rewarmed(name, before, after):
    old, new = (index(capacity=0, warm_throughput=block) for block in (before, after))
    return writing(name, 9, None, indexed=True, index_reads=5), updated(name, None, [old], global_secondary_index=[new])


def keyed_on(name, key, rate):
    return writing(name, rate, None), updated(name, None, global_secondary_index=[index(capacity=0, hash_key=key)])


BOTH_SIDES = "read_units_per_second = 12000\n      write_units_per_second = "

TABLE_CASES = [
    # Capacity and mode
    case(writing("cut", 60), updated("cut", write_capacity=10), THROTTLES, fix="write_capacity = 8"),
    case(writing("trimmed", 20), updated("trimmed", write_capacity=50)),
    case(writing("raised", 95), updated("raised", write_capacity=105)),
    case(writing("snug", 45), updated("snug", write_capacity=50), "plan-leaves-little-room", severity="info"),
    case(writing("stale", 60, 400), updated("stale", 5, write_capacity=10), THROTTLES),
    case(
        writing("spiky", 5, 1000, surges=(Surge(150, -900, -899),)),
        updated("spiky", 1000, write_capacity=100),
        "plan-relies-on-burst",
        severity="warning",
    ),
    case(
        writing("hidden", 5, None, surges=(Surge(150, -900, -897),)),
        updated("hidden", None, on_demand_throughput=maximum(50)),
        THROTTLES,
        fix="max_read_request_units = -1\n    max_write_request_units = 3",
    ),
    case(
        writing("uncapped", 60, None, maximum=90),
        change(
            TABLE, "uncapped", table("uncapped", None, on_demand_throughput=maximum(90)), {"on_demand_throughput": []}
        ),
    ),
    case(writing("to_od", 60), updated("to_od", billing_mode="PAY_PER_REQUEST", write_capacity=UNKNOWN)),
    case(
        writing("to_cap", 5, surges=(Surge(250, -900, -899),)),
        updated("to_cap", **ON_DEMAND, on_demand_throughput=maximum(150)),
        THROTTLES,
    ),
    case(writing("to_fixed", 60, None), updated("to_fixed", None, **PROVISIONED, read_capacity=5, write_capacity=200)),
    case(
        writing("to_one", 60, None),
        updated("to_one", None, **PROVISIONED),
        "plan-lands-on-one-unit",
        fix="ignore_changes",
    ),
    case(
        writing("to_scaled", 60, None),
        [updated("to_scaled", None, **PROVISIONED), scaling("to_scaled", {"min_capacity": 200})],
        "plan-lands-on-one-unit",
    ),
    case(
        writing("dormant", 60, None, daily=0.4),
        [
            updated("dormant", None, **PROVISIONED, read_capacity=5, write_capacity=120),
            scaling("dormant", {"max_capacity": 40})[:1],
            scaling("dormant")[1:],
        ],
        THROTTLES,
        TARGET,
    ),
    # Past throttling
    case(
        replace(writing("mended", 2, 30, surges=PAST_THROTTLING), changes=(ChangeSpec(-60, capacity=900),)),
        updated("mended", 900, write_capacity=100),
        THROTTLES,
    ),
    case(
        writing("short", 2, 30, surges=PAST_THROTTLING),
        updated("short", 30, write_capacity=50),
        "plan-still-throttles",
        severity="info",
    ),
    case(writing("shorter", 2, 20, surges=PAST_THROTTLING), updated("shorter", 20, write_capacity=19), THROTTLES),
    case(
        TableSpec(
            "held",
            write=LaneSpec(2, PAST_THROTTLING, capacity=900),
            indexes=(IndexSpec("by-day", write=LaneSpec(capacity=30)),),
        ),
        updated("held", 900, write_capacity=100),
        THROTTLES,
    ),
    case(*held_back("to_index", 60, 150, 900, 150), "plan-moves-bottleneck", fix='name = "by-day"'),
    case(*held_back("to_raised_index", 60, 150, 900, 160), "plan-moves-bottleneck", fix='name = "by-day"'),
    case(*held_back("to_table", 150, 60, 150, 900), "plan-moves-bottleneck", fix="write_capacity = "),
    case(*held_back("all_raised", 60, 150, 900, 900)),
    # Indexes
    case(
        writing("index_cut", 60, indexed=True),
        updated("index_cut", 100, [index()], global_secondary_index=[index(write_capacity=5, key_schema=UNKNOWN)]),
        THROTTLES,
        fix='name = "by-day"',
    ),
    case(
        writing("own_cut", 60, indexed=True),
        [
            updated("own_cut", 100, [index()]),
            change(INDEX, "own_cut", index_resource("own_cut", 100), index_resource("own_cut", 2)),
        ],
        THROTTLES,
        INDEX,
        "write_capacity_units = 8",
    ),
    case(writing("added", 60), updated("added", global_secondary_index=[index(capacity=1)]), "plan-starves-index"),
    case(writing("added_well", 60), updated("added_well", global_secondary_index=[index()])),
    case(
        writing("own_added", 60),
        change(INDEX, "own_added", None, index_resource("own_added", 1)),
        "plan-starves-index",
        INDEX,
    ),
    case(
        writing("unbuilt", 60),
        [
            updated("unbuilt", global_secondary_index=[index(capacity=45)]),
            change(TARGET, "unbuilt", None, target("unbuilt/index/by-day", 100)),
            change(POLICY, "unbuilt", None, policy("unbuilt/index/by-day")),
        ],
        "plan-starves-index",
    ),
    case(
        writing("cold", 6000, None, warm=20_000),
        updated("cold", None, global_secondary_index=[index(capacity=UNKNOWN, warm_throughput=UNKNOWN)]),
        "plan-starves-index",
        fix=f"{BOTH_SIDES}8",
    ),
    case(
        writing("projected", 9, indexed=True, index_reads=5),
        updated("projected", 100, [index()], global_secondary_index=[index(projection_type="KEYS_ONLY")]),
        "plan-rebuilds-index",
    ),
    case(
        writing("rekeyed", 9, indexed=True),
        updated("rekeyed", 100, [index()], global_secondary_index=[index(range_key="at")]),
        "plan-rebuilds-index",
        severity="warning",
    ),
    case(
        writing("respelt", 9, indexed=True, index_reads=5),
        updated(
            "respelt",
            100,
            [index()],
            global_secondary_index=[
                index(hash_key="", read_capacity=90, key_schema=[{"attribute_name": "pk", "key_type": "HASH"}])
            ],
        ),
    ),
    case(
        writing("dropped", 9, indexed=True, index_reads=5),
        updated("dropped", 100, [index()], global_secondary_index=[]),
        "plan-deletes-index",
    ),
    case(writing("unread", 9, indexed=True), updated("unread", 100, [index()], global_secondary_index=[])),
    case(
        writing("own_dropped", 9, indexed=True, index_reads=5),
        [
            updated("own_dropped", 100, [index()]),
            change(INDEX, "own_dropped", index_resource("own_dropped", 100), None),
        ],
        "plan-deletes-index",
        INDEX,
    ),
    case(*rewarmed("cooled", warm(12_000, 9000), warm(12_000, 8000)), "plan-rebuilds-index", fix=f"{BOTH_SIDES}9000"),
    case(
        *rewarmed("one_side", warm(12_000, 9000), warm(UNKNOWN, 9500)), "plan-rebuilds-index", fix=f"{BOTH_SIDES}9500"
    ),
    case(*rewarmed("warmed", warm(12_000, 9000), warm(12_000, 9500))),
    case(*rewarmed("first_warmed", [], warm(UNKNOWN, 9500))),
    case(*rewarmed("sibling", warm(12_000, 9000), UNKNOWN)),
    case(*keyed_on("by_status", "orderStatus", 2500), "plan-index-hot-key", fix="over 6 shards", severity="warning"),
    case(*keyed_on("by_rare_status", "status", 500)),
    case(*keyed_on("by_customer", "customer_id", 2500)),
    # Whole tables
    case(writing("deleted", 9), change(TABLE, "deleted", table("deleted"), None), "plan-deletes-table"),
    case(holding("idle", 0), change(TABLE, "idle", table("idle"), None)),
    case(
        holding("archive", 9000),
        change(TABLE, "archive", table("archive"), None),
        "plan-deletes-table",
        severity="warning",
    ),
    case(
        holding("full", 9000), change(TABLE, "full", table("full"), {"hash_key": "id"}, REPLACE), "plan-replaces-table"
    ),
    case(
        writing("left", 0, surges=(Surge(9, -2800, -2000),)),
        change(TABLE, "left", table("left"), None),
        "plan-deletes-table",
        severity="warning",
    ),
    case(
        writing("replaced", 9, indexed=True),
        change(TABLE, "replaced", table("replaced"), {"arn": UNKNOWN, "write_capacity": UNKNOWN}, REPLACE),
        "plan-replaces-table",
    ),
    case(
        writing("renamed", 9),
        change(TABLE, "renamed", table("renamed"), {"name": "other"}, REPLACE),
        "plan-replaces-table",
    ),
    case(
        writing("readdressed", 9),
        [
            change(TABLE, "readdressed", table("readdressed"), None),
            change(TABLE, "autoscaled[0]", None, table("readdressed", arn=UNKNOWN)),
        ],
        "plan-replaces-table",
        fix="moved block",
    ),
    case(
        writing("deposed", 9),
        change(TABLE, "deposed", table("deposed"), None, deposed="1a2b3c4d"),
        "plan-deletes-table",
    ),
    case(writing("forgotten", 9), change(TABLE, "forgotten", table("forgotten"), None, ["forget"])),
    case(writing("moved", 60), change(TABLE, "moved", table("moved"), {}, previous_address=f"{TABLE}.old")),
]

"""The accounts that `ddbdiag demo` shows: an online shop having a very bad day, and the same shop on a quiet week."""

from ddbdiag.simulator.behaviours import UsersSpec, WorkersSpec
from ddbdiag.simulator.cloud import DemoCloud
from ddbdiag.simulator.spec import (
    DAY,
    CallerSpec,
    ChangeSpec,
    IndexSpec,
    LaneSpec,
    ScalingSpec,
    Surge,
    TableSpec,
)

HEALTHY = (
    TableSpec(
        "customers", LaneSpec(420, daily=0.4), LaneSpec(35, daily=0.4), on_demand=True, indexes=(IndexSpec("by-email"),)
    ),
    TableSpec("feature-flags", LaneSpec(60, capacity=130, daily=0.2), LaneSpec(2, capacity=5)),
    TableSpec("shipping-rates", LaneSpec(240, capacity=600, daily=0.3), LaneSpec(12, capacity=30, daily=0.3)),
)

TROUBLED = (
    TableSpec(
        "orders",
        LaneSpec(900, capacity=2000),
        LaneSpec(320, (Surge(1100, -47, ramp=3),), capacity=2500),
        indexes=(
            IndexSpec("by-customer", LaneSpec(150, capacity=400), LaneSpec(capacity=2500)),
            IndexSpec("by-status", LaneSpec(40, capacity=100), LaneSpec(capacity=500), key="status"),
        ),
        key="order_id",
    ),
    TableSpec(
        "checkout-sessions",
        LaneSpec(700),
        LaneSpec(380, (Surge(1350, -24, kind="hot"),)),
        on_demand=True,
        local_indexes=1,
        key="customer_id",
        insights=True,
    ),
    TableSpec("payment-events", LaneSpec(50), LaneSpec(300, (Surge(520, -33, ramp=2),), maximum=600), on_demand=True),
    TableSpec("inventory", LaneSpec(260, (Surge(330, -95, ramp=10),), capacity=400), LaneSpec(40, capacity=100)),
    TableSpec(
        "product-catalog",
        LaneSpec(500, (Surge(1300, -70, ramp=25),), scaling=ScalingSpec(200, 1400)),
        LaneSpec(10, capacity=25),
    ),
    TableSpec(
        "price-history", LaneSpec(20), LaneSpec(90, (Surge(620, -128, -114, repeats=9),), capacity=250, batch=25)
    ),
    TableSpec(
        "shopping-carts", LaneSpec(300), LaneSpec(140, (Surge(700, -150, -105),), scaling=ScalingSpec(100, 4000))
    ),
    TableSpec(
        "loyalty-points",
        LaneSpec(80),
        LaneSpec(70, (Surge(190, -112, -72),), scaling=ScalingSpec(120, 1000, suspended=True)),
    ),
    TableSpec(
        "user-profiles",
        LaneSpec(640, capacity=1200),
        LaneSpec(45),
        changes=(ChangeSpec(-88, "read", capacity=300), ChangeSpec(-61, "read", capacity=1200)),
    ),
    TableSpec(
        "notifications", LaneSpec(30), LaneSpec(60, (Surge(2400, -140, -118, pulse=2),), capacity=500, burst_seconds=2)
    ),
    TableSpec("clickstream", LaneSpec(200), LaneSpec(1400, (Surge(5200, -165, -120),)), on_demand=True),
    TableSpec("ad-impressions", LaneSpec(900), LaneSpec(26_000, (Surge(19_000, -101, -83, ramp=3),)), on_demand=True),
    TableSpec(
        "sales-reports", LaneSpec(260, (Surge(2600, -58, -45),), capacity=900, units=128, api="Scan"), LaneSpec(15)
    ),
    TableSpec(
        "reviews",
        LaneSpec(350),
        LaneSpec(180, capacity=500),
        indexes=(IndexSpec("by-rating", write=LaneSpec(capacity=100), backfill=(-172, -131), key="rating"),),
        changes=(ChangeSpec(-140, index="by-rating", capacity=400),),
    ),
    TableSpec(
        "wishlists",
        LaneSpec(120),
        LaneSpec(210, (Surge(480, -79, -41),), capacity=450, replicated=0.85),
        replicas=("eu-west-1",),
    ),
    TableSpec("coupons", LaneSpec(90), LaneSpec(40, (Surge(0.4, -52, -44, kind="stray"),)), on_demand=True),
    TableSpec(
        "search-suggestions", LaneSpec(2200, (Surge(3400, -36, -35, kind="hot", pulse=1),), units=8), on_demand=True
    ),
)

# Callers that react to a refusal, so that the metrics understate what they wanted or point at the wrong one.
PRODUCTION = (
    TableSpec(
        "order-history",
        LaneSpec(
            capacity=1200,
            callers=(
                CallerSpec("storefront", UsersSpec(budgets=12), 520, roughness=0.06),
                CallerSpec(
                    "export", WorkersSpec(16, 0.1), surges=(Surge(6000, -38),), api="Scan", units=128, roughness=0.04
                ),
            ),
        ),
        LaneSpec(60, capacity=150),
        key="customer_id",
    ),
    TableSpec(
        "shipping-labels",
        LaneSpec(40),
        LaneSpec(
            capacity=600,
            callers=(CallerSpec("printers", WorkersSpec(24, 1), 280, (Surge(1500, -84),), units=2, roughness=0.06),),
        ),
    ),
    TableSpec(
        "returns",
        LaneSpec(110),
        LaneSpec(capacity=600, callers=(CallerSpec("returns-desk", rate=240, api="UpdateItem", roughness=0.05),)),
        indexes=(
            IndexSpec(
                "by-warehouse", write=LaneSpec(capacity=450), backfill=(-135, -70), build_rate=320, key="warehouse"
            ),
        ),
    ),
)

AT_RISK = (
    TableSpec("inventory", LaneSpec(270, capacity=400, daily=0.35), LaneSpec(40, capacity=110, daily=0.3)),
    TableSpec("product-catalog", LaneSpec(900, daily=0.4, scaling=ScalingSpec(200, 1400)), LaneSpec(10, capacity=25)),
    TableSpec("payment-events", LaneSpec(50), LaneSpec(380, maximum=600, daily=0.4), on_demand=True),
    TableSpec("clickstream", LaneSpec(200), LaneSpec(2500, warm=4000, daily=0.4), on_demand=True),
    TableSpec("ad-impressions", LaneSpec(900), LaneSpec(26_000, daily=0.35), on_demand=True),
    TableSpec(
        "price-history", LaneSpec(20), LaneSpec(110, (Surge(290, -128, -124, repeats=6),), capacity=250, daily=0.2)
    ),
    TableSpec(
        "orders",
        LaneSpec(700, capacity=2000, daily=0.4),
        LaneSpec(320, capacity=1000, daily=0.4),
        indexes=(IndexSpec("by-status", LaneSpec(40, capacity=100), LaneSpec(capacity=500), key="status"),),
    ),
    TableSpec(
        "shopping-carts",
        LaneSpec(300),
        LaneSpec(140, daily=0.4, scaling=ScalingSpec(100, 4000)),
        indexes=(IndexSpec("by-product", LaneSpec(30), LaneSpec(capacity=380)),),
    ),
    TableSpec("loyalty-points", LaneSpec(80), LaneSpec(70, daily=0.3, scaling=ScalingSpec(170, 1000, suspended=True))),
    TableSpec("gift-cards", LaneSpec(90, daily=0.3, scaling=ScalingSpec(220, 1000, target=None)), LaneSpec(8)),
    TableSpec("notifications", LaneSpec(30), LaneSpec(400, daily=0.15, scaling=ScalingSpec(100, 4000, target=90))),
    TableSpec("legacy-sessions", LaneSpec(35, capacity=3000, daily=0.3), LaneSpec(12, capacity=1500, daily=0.3)),
)


def _with_job(name: str, team: str, job: Surge, *changes: ChangeSpec) -> TableSpec:
    return TableSpec(name, LaneSpec(40), LaneSpec(60, (job,), capacity=200), changes=changes, tags={"team": team})


FORTNIGHT = (
    _with_job("price-history", "catalog", Surge(420, -500, -425, repeats=13)),
    _with_job("ledger", "payments", Surge(380, -2 * DAY, -2 * DAY + 25, repeats=1, every=10 * DAY)),
    _with_job("shipping-labels", "delivery", Surge(600, -900, -885, repeats=2)),
    _with_job("invoices", "payments", Surge(350, -700, -660, repeats=13), ChangeSpec(-9 * DAY, capacity=600)),
    _with_job("wishlists", "catalog", Surge(500, -11 * DAY, -11 * DAY + 12)),
)


def showcase_review(now: float) -> DemoCloud:
    """Two weeks with a chronic problem, a new one, one that came back, one that was fixed and one that fell quiet."""
    return DemoCloud(now, FORTNIGHT + HEALTHY)


def showcase(now: float) -> DemoCloud:
    """Every cause and every factor, within the three hours before `now`."""
    return DemoCloud(now, TROUBLED + PRODUCTION + HEALTHY)


def showcase_audit(now: float) -> DemoCloud:
    """A week without throttling, and one table for each risk."""
    return DemoCloud(now, AT_RISK + HEALTHY)

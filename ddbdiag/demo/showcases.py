"""The accounts that `ddbdiag demo` shows: an online shop having a very bad day, and the same shop on a quiet week."""

from ddbdiag.demo.cloud import Cloud
from ddbdiag.demo.spec import Change, Index, Lane, Scaling, Surge, Table

HEALTHY = (
    Table("customers", Lane(420, daily=0.4), Lane(35, daily=0.4), on_demand=True, indexes=(Index("by-email"),)),
    Table("feature-flags", Lane(60, capacity=130, daily=0.2), Lane(2, capacity=5)),
    Table("shipping-rates", Lane(240, capacity=600, daily=0.3), Lane(12, capacity=30, daily=0.3)),
)

TROUBLED = (
    Table(
        "orders",
        Lane(900, capacity=2000),
        Lane(320, (Surge(1100, -47, ramp=3),), capacity=2500),
        indexes=(
            Index("by-customer", Lane(150, capacity=400), Lane(capacity=2500)),
            Index("by-status", Lane(40, capacity=100), Lane(capacity=500), key="status"),
        ),
        key="order_id",
    ),
    Table(
        "checkout-sessions",
        Lane(700),
        Lane(380, (Surge(1350, -24, kind="hot"),)),
        on_demand=True,
        local_indexes=1,
        key="customer_id",
        insights=True,
    ),
    Table("payment-events", Lane(50), Lane(300, (Surge(520, -33, ramp=2),), maximum=600), on_demand=True),
    Table("inventory", Lane(260, (Surge(330, -95, ramp=10),), capacity=400), Lane(40, capacity=100)),
    Table(
        "product-catalog",
        Lane(500, (Surge(1300, -70, ramp=25),), scaling=Scaling(200, 1400)),
        Lane(10, capacity=25),
    ),
    Table("price-history", Lane(20), Lane(90, (Surge(620, -128, -114, repeats=9),), capacity=250, batch=25)),
    Table("shopping-carts", Lane(300), Lane(140, (Surge(700, -150, -105),), scaling=Scaling(100, 4000))),
    Table("loyalty-points", Lane(80), Lane(70, (Surge(190, -112, -72),), scaling=Scaling(120, 1000, suspended=True))),
    Table(
        "user-profiles",
        Lane(640, capacity=1200),
        Lane(45),
        changes=(Change(-88, "read", capacity=300), Change(-61, "read", capacity=1200)),
    ),
    Table("notifications", Lane(30), Lane(60, (Surge(2400, -140, -118, pulse=2),), capacity=500, burst_seconds=2)),
    Table("clickstream", Lane(200), Lane(1400, (Surge(5200, -165, -120),)), on_demand=True),
    Table("ad-impressions", Lane(900), Lane(26_000, (Surge(19_000, -101, -83, ramp=3),)), on_demand=True),
    Table("sales-reports", Lane(260, (Surge(2600, -58, -45),), capacity=900, units=128, api="Scan"), Lane(15)),
    Table(
        "reviews",
        Lane(350),
        Lane(180, capacity=500),
        indexes=(Index("by-rating", write=Lane(capacity=100), backfill=(-172, -131), key="rating"),),
        changes=(Change(-140, index="by-rating", capacity=400),),
    ),
    Table(
        "wishlists",
        Lane(120),
        Lane(210, (Surge(480, -79, -41),), capacity=450, replicated=0.85),
        replicas=("eu-west-1",),
    ),
    Table("coupons", Lane(90), Lane(40, (Surge(0.4, -52, -44, kind="stray"),)), on_demand=True),
    Table("search-suggestions", Lane(2200, (Surge(3400, -36, -35, kind="hot", pulse=1),), units=8), on_demand=True),
)

AT_RISK = (
    Table("inventory", Lane(270, capacity=400, daily=0.35), Lane(40, capacity=110, daily=0.3)),
    Table("product-catalog", Lane(900, daily=0.4, scaling=Scaling(200, 1400)), Lane(10, capacity=25)),
    Table("payment-events", Lane(50), Lane(380, maximum=600, daily=0.4), on_demand=True),
    Table("clickstream", Lane(200), Lane(2500, warm=4000, daily=0.4), on_demand=True),
    Table("ad-impressions", Lane(900), Lane(26_000, daily=0.35), on_demand=True),
    Table("price-history", Lane(20), Lane(110, (Surge(290, -128, -124, repeats=6),), capacity=250, daily=0.2)),
    Table(
        "orders",
        Lane(700, capacity=2000, daily=0.4),
        Lane(320, capacity=1000, daily=0.4),
        indexes=(Index("by-status", Lane(40, capacity=100), Lane(capacity=500), key="status"),),
    ),
    Table(
        "shopping-carts",
        Lane(300),
        Lane(140, daily=0.4, scaling=Scaling(100, 4000)),
        indexes=(Index("by-product", Lane(30), Lane(capacity=380)),),
    ),
    Table("loyalty-points", Lane(80), Lane(70, daily=0.3, scaling=Scaling(170, 1000, suspended=True))),
    Table("gift-cards", Lane(90, daily=0.3, scaling=Scaling(220, 1000, target=None)), Lane(8)),
    Table("notifications", Lane(30), Lane(400, daily=0.15, scaling=Scaling(100, 4000, target=90))),
    Table("legacy-sessions", Lane(35, capacity=3000, daily=0.3), Lane(12, capacity=1500, daily=0.3)),
)


def showcase(now: float) -> Cloud:
    """Every cause and every factor, within the three hours before `now`."""
    return Cloud(now, TROUBLED + HEALTHY)


def showcase_audit(now: float) -> Cloud:
    """A week without throttling, and one table for each risk."""
    return Cloud(now, AT_RISK + HEALTHY)

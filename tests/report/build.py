"""Small outcomes to lay out."""

from datetime import UTC, datetime, timedelta
from random import Random

from ddbdiag.diagnose.problems import problems_of
from ddbdiag.model.coverage import Gap, for_readers
from ddbdiag.model.diagnosis import Audit, Diagnosis, ResourceUse
from ddbdiag.model.finding import (
    ApiCalls,
    CausePeriod,
    Chart,
    Check,
    Choice,
    Condition,
    Cost,
    Demand,
    Event,
    Factor,
    HotKey,
    HotKeys,
    Incident,
    Panel,
    PricedOption,
    Recurrence,
    Remedy,
    Replay,
    Risk,
    Trace,
)
from ddbdiag.model.place import Place
from ddbdiag.model.snapshot import Usage
from ddbdiag.outcome.verdict import with_verdict
from ddbdiag.window import Window

NOW = datetime(2026, 3, 10, 3, 15, tzinfo=UTC)
PLACE = Place(account="111122223333", region="eu-west-1", account_name="shop-prod", table_count=12)
GAP = for_readers([Gap("throttle-totals", "missing permission cloudwatch:GetMetricData", "111122223333", "eu-west-1")])[
    0
]
COMMAND = (
    "aws dynamodb update-table --region eu-west-1 --table-name orders --global-secondary-index-updates "
    """'[{"Update":{"IndexName":"by-status","ProvisionedThroughput":{"ReadCapacityUnits":50,"WriteCapacityUnits":240}}}]'"""
)


def ago(minutes):
    return NOW - timedelta(minutes=minutes)


def chart(*traces, start=None, step_seconds=60):
    return Chart(start or ago(120), step_seconds, [Panel("Index by-status", "write units a second", list(traces))])


def busy_chart(steps=120):
    random = Random(steps)
    wanted = [random.uniform(40, 60) * (1 if step < steps * 0.7 else 3) for step in range(steps - 2)]
    return chart(
        Trace("Consumed", "consumed", [min(value, 100) for value in wanted] + [None, None]),
        Trace("Provisioned", "limit", [200] * (steps // 2) + [100] * (steps // 2)),
        Trace("With the fix", "fix", [240] * steps),
        Trace("Provisioned capacity", "throttles", [round(max(value - 100, 0) * 60) for value in wanted]),
    )


def remedy(**changes):
    fields = {
        "id": "raise-capacity",
        "title": "Raise the index to 240 write units",
        "when": "now",
        "detail": "That covers the estimated peak with a third to spare.",
        "commands": [COMMAND],
        "undo": [COMMAND.replace("240", "100")],
        "cautions": ["Lowering it again counts against the day's decreases."],
        "takes": "A few minutes.",
        "reverted_by": "The next Terraform apply, unless the code changes too.",
        "terraform": ["write_capacity = 240"],
        "verify": "WriteThrottleEvents on the index should fall to zero.",
        "cost": Cost("$0.09 more an hour at list prices."),
        "replay": Replay("On the same traffic, nothing would have been refused.", True, 0),
    }
    return Remedy(**fields | changes)


def choice(text="writes scale from 240 to 600 at 70%"):
    options = [PricedOption("today", "writes fixed at 100", 47, 412), PricedOption("advised", text, 118, 0)]
    return Choice(options, 14, True, f"It rests on 14 days of {text}.", True, busy_chart())


def _finding():
    return {
        "id": "orders-1",
        "account": PLACE.account,
        "region": PLACE.region,
        "table": "orders",
        "index": "by-status",
        "operation": "write",
        "severity": "critical",
        "cause": "under-provisioned",
        "title": "Too little capacity",
        "headline": "Writes to orders are refused because its index allows 100 units a second and needs about 180.",
        "explanation": "Demand has stayed above a fixed capacity, and the burst credit is spent.",
        "avoid": "Do not raise the table's capacity: it is at 8% of its own limit.",
        "evidence": ["Consumption sat at the limit for 34 minutes.", "The table itself had room."],
        "checks": [
            Check("hot-partition", "Hot partition", "ruled-out", "No partition throttles.", [
                Condition("key_range_events > 0", False, "key_range_events = 0"),
            ]),
        ],
        "remedies": [remedy(), remedy(id="slow", title="Pace the writer", when="lasting", commands=[], undo=[])],
        "settings": {"Capacity mode": "provisioned", "Write capacity": "100"},
        "settings_read_at": NOW,
        "events": [Event(ago(60), "setting", "Capacity went from 200 to 100.")],
        "chart": busy_chart(),
    }  # fmt: skip


def incident(**changes):
    fields = _finding() | {
        "start": ago(36),
        "end": ago(2),
        "ongoing": True,
        "throttle_events": 98_400,
        "throttled_requests": 41_000,
        "throttled_share": 0.38,
        "reason": "IndexWriteProvisionedThroughputExceeded",
        "confidence": "confirmed",
        "inferred": False,
        "api_calls": [ApiCalls("PutItem", 204_000, 41_000)],
        "group": changes.get("id", "orders-1"),
        "problem": changes.get("group") or changes.get("id", "orders-1"),
    }
    return Incident(**fields | changes)


def risk(**changes):
    return Risk(**_finding() | {"peak_utilization": 0.93, "expected_utilization": 0.93} | changes)


def _outcome(changes):
    return {
        "generated_at": NOW,
        "start": ago(180),
        "end": NOW,
        "newest_data": ago(2),
        "places": [PLACE],
        "gaps": [],
        "notes": [],
        "usage": Usage(14, 220, 0.0022),
    } | changes


def diagnosis(*incidents, **changes):
    problems = problems_of(incidents, Window(int(ago(180).timestamp()), int(NOW.timestamp())))
    problems.sort(key=lambda problem: [found.problem for found in incidents].index(problem.id))
    return with_verdict(Diagnosis(incidents=list(incidents), problems=problems, **_outcome(changes)))


def use(table="orders", share=0.93):
    return ResourceUse(PLACE.account, PLACE.region, table, None, "write", "provisioned", 100, 93, 60, share, 0.4)


def audit(*risks, **changes):
    return with_verdict(Audit(risks=list(risks), **_outcome({"resources": [use()]} | changes)))


def saturated(text):
    """A diagnosis with `text` wherever words from outside can stand."""
    names = dict.fromkeys(("table", "index", "title", "headline", "explanation", "avoid", "doubt", "story"), text)
    words = dict.fromkeys(("title", "detail", "undo_note", "takes", "reverted_by", "verify"), text)
    lines = {name: [text] for name in ("commands", "undo", "cautions", "terraform", "cloudformation")}
    fields = names | {
        "evidence": [text],
        "checks": [Check(text, text, "matched", text, [Condition(text, None, text)])],
        "remedies": [remedy(**words, **lines, cost=Cost(text), replay=Replay(text))],
        "demand": Demand(1, 2, 3, text),
        "replay_today": Replay(text),
        "settings": {text: text},
        "events": [Event(ago(minutes), "setting", text) for minutes in range(10, 80, 10)],
        "chart": Chart(ago(60), 60, [Panel(text, text, [Trace(text, "consumed", [1.0] * 60)])]),
        "factor_details": [Factor(text, text, text)],
        "phases": [CausePeriod(text, text, text, ago(30), ago(20), 5)],
        "recurrence": Recurrence(3, 60, ago(-20)),
        "hot_keys": HotKeys(text, [HotKey("key 1", text, 0.9)], text),
        "api_calls": [ApiCalls(text, 1, 1)],
    }
    outcome = diagnosis(
        *(incident(**fields, id=f"{text}{rank}", group=group) for rank, group in enumerate("aabcd")),
        places=[Place(account=PLACE.account, region=PLACE.region, account_name=text, table_count=1)],
        gaps=[Gap("minutes", text, table=text, what=text)],
        notes=[text],
    )
    outcome.problems[0].choice = choice(text)
    return outcome

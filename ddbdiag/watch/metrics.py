"""The figures of one pass, for Prometheus and for CloudWatch."""

from typing import NamedTuple

from ddbdiag.watch.state import State

PROBLEM_LABELS = ("account", "region", "table", "index", "operation", "cause", "owner")
NAMESPACE = "ddbdiag"


class Health(NamedTuple):
    """`sound` says that the pass saw AWS, had its store, and left no news unheard. The others are counts."""

    sound: bool
    gaps: int
    undelivered: int
    billed_metrics: int


def prometheus_text(state: State, health: Health, now: int) -> bytes:
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, namespace=NAMESPACE, registry=registry)

    problem_open = gauge("problem_open", "1 while a problem's alert is open.", *PROBLEM_LABELS, "severity")
    for alert in state.alerts.of_kind("problem"):
        incident = state.records[alert.incident].incident
        problem_open.labels(*(getattr(incident, label) or "" for label in PROBLEM_LABELS), alert.severity).set(1)
    notices_open = gauge("notices_open", "Open alerts about the watch itself.", "kind")
    for alert in state.alerts.notices:
        notices_open.labels(alert.kind).inc(alert.firing)
    gauge("last_pass_timestamp_seconds", "When the last pass ran.").set(now)
    gauge("last_pass_sound", "1 if it saw AWS, had its store and left no news unheard.").set(health.sound)
    gauge("last_pass_gaps", "What it could not read.").set(health.gaps)
    gauge("last_pass_undelivered", "Messages and pages that it could not deliver.").set(health.undelivered)
    gauge("last_pass_billed_metrics", "The metrics for which CloudWatch billed it.").set(health.billed_metrics)
    return generate_latest(registry)


def embedded_metrics(function_name: str, counts: dict[str, int], now: float) -> dict[str, object]:
    """A line of the log from which CloudWatch takes metrics. Each one is billed, so none is for a single table."""
    metrics = [{"Name": name, "Unit": "Count"} for name in counts]
    directive = {"Namespace": NAMESPACE, "Dimensions": [["FunctionName"]], "Metrics": metrics}
    metadata = {"Timestamp": round(1000 * now), "CloudWatchMetrics": [directive]}
    return {"_aws": metadata, "FunctionName": function_name, **counts}

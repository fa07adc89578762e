"""Prints the table of measured error in docs/demand.md, from drawn traffic that the tests do not use."""

import os
from collections import defaultdict
from statistics import fmean

from tests.diagnose.test_production_traffic import holds_the_peak, is_close, judged, needs_a_fix, share_left
from tests.production_traffic import CALLER_KINDS
from tests.simulator import Cloud
from tests.support import NOW, aws_cli

SEEDS = range(100, 120)
COLUMNS = (
    "Right cause",
    "Range holds the peak",
    "Open-ended",
    "Bounded estimate within 1.3 times",
    "First command works",
)


def main() -> None:
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    results: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    with aws_cli(Cloud(NOW)) as send:
        for scenario, incident in (case for seed in SEEDS for case in judged(seed)):
            kind = incident.table.replace("-", "_").partition("_on_")[0]
            demand = None if "brush" in incident.table else incident.demand
            outcomes = (
                incident.cause in scenario.causes,
                demand and holds_the_peak(scenario, demand),
                demand and demand.open_ended,
                is_close(scenario, demand) if demand and not demand.open_ended else None,
                share_left(scenario, incident, send) <= 0.1 if needs_a_fix(scenario, incident) else None,
            )
            for row in (kind.replace("_", " ") if kind in CALLER_KINDS else "mixed and other", "all"):
                for column, outcome in zip(COLUMNS, outcomes, strict=True):
                    results[row][column] += [] if outcome is None else [bool(outcome)]
    print("| Callers | Incidents |", " | ".join(COLUMNS), "|\n" + "|---" * (len(COLUMNS) + 2) + "|")
    for row in sorted(results, key="all".__eq__):
        shares = [f"{fmean(seen):.0%}" if seen else "–" for seen in results[row].values()]
        print(f"| {row.capitalize()} | {len(results[row][COLUMNS[0]])} |", " | ".join(shares), "|")


if __name__ == "__main__":
    main()

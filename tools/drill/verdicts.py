"""Holding ddbdiag's answer against what was done to each table, and checking a printed fix before it is run."""

import re
import subprocess
from typing import Any, NamedTuple

from tools.drill.cases import MAX_FIX_READ_CAPACITY, MAX_FIX_WRITE_CAPACITY, REGION, Case

Incident = dict[str, Any]

MAX_THROTTLED_SHARE = 0.01
LEAST_SENT_SHARE = 0.8  # with fewer requests than planned, quiet would prove nothing
_OPTIONS = {"--provisioned-throughput", "--global-secondary-index-updates", "--on-demand-throughput", "--billing-mode"}
_UNBOUNDED = re.compile(r"Create|Delete|Warm|PROVISIONED")
# Stands in for the AWS CLI: it answers the commands' own checks, and prints the words of every other call.
STAND_IN = """
aws() {
    case $2 in
        get-caller-identity) echo "$ACCOUNT" ;;
        describe-table) echo ACTIVE ;;
        *) printf '%s\\n' "$@" '' ;;
    esac
}
"""


class Row(NamedTuple):
    case: str
    question: str
    expected: str
    seen: str
    passed: bool


class UnsafeFix(Exception):
    """It would touch something else, or could pass the cost that was promised."""


def worst_incident(diagnosis: dict[str, Any], table: str) -> Incident | None:
    own = [incident for incident in diagnosis["incidents"] if incident["table"] == table]
    return max(own, key=lambda incident: incident["throttle_events"], default=None)


def cause_row(case: Case, incident: Incident | None) -> Row:
    def words(cause: str, index: str | None, holds_back: bool) -> str:
        return cause + (f" on {index}" if index else "") + (", holding the table back" if holds_back else "")

    expected, seen = words(case.cause, case.index_name, bool(case.index_name)), "no incident"
    if incident:
        seen = words(incident["cause"], incident["index"], "gsi-backpressure" in incident["factors"])
    return Row(case.name, "cause", expected, seen, seen == expected)


def capacity_advice_row(case: Case, incident: Incident) -> Row:
    """No setting cures a hot key, so the drill spreads the keys itself, and no change of capacity may be advised."""
    remedies = incident["remedies"]
    advised = [remedy["id"] for remedy in remedies if any("update-table" in line for line in remedy["commands"])]
    return Row(case.name, "fix", "no change of capacity", ", ".join(advised) or "none advised", not advised)


def throttling_row(case: Case, outcomes: list[str], seconds: float) -> Row:
    """By the drill's own count of refusals, which owes nothing to ddbdiag or CloudWatch."""
    served, throttled = outcomes.count("served"), outcomes.count("throttled")
    planned = case.requests_a_second * seconds
    passed = served >= LEAST_SENT_SHARE * planned and throttled <= MAX_THROTTLED_SHARE * planned
    return Row(
        case.name, "afterwards", f"about {planned:,.0f} served", f"{served:,}, and {throttled:,} throttled", passed
    )


def first_fix(incident: Incident) -> dict[str, Any] | None:
    return next((remedy for remedy in incident["remedies"] if remedy["commands"]), None)


def checked_calls(commands: list[str], table_arn: str) -> list[list[str]]:
    """The words that a shell would give `aws`. Raises UnsafeFix unless each call is a small change to this table."""
    script, environment = (
        "\n".join([STAND_IN, *commands]),
        {"ACCOUNT": table_arn.split(":")[4], "PATH": "/usr/bin:/bin"},
    )
    printed = subprocess.run(["sh", "-ec", script], env=environment, capture_output=True, text=True, timeout=30)
    calls = [call.split("\n") for call in printed.stdout.split("\n\n") if call]
    if printed.returncode or not calls:
        raise UnsafeFix("its commands do not run")
    for words in calls:
        _check(words, table_arn)
    return calls


def _check(words: list[str], table_arn: str) -> None:
    options = dict(zip(words[2::2], words[3::2], strict=False))
    target = options.pop("--table-name", None), options.pop("--region", None)
    options.pop("--profile", None)
    if words[:2] != ["dynamodb", "update-table"] or target != (table_arn, REGION) or len(words) % 2:
        raise UnsafeFix(f"{' '.join(words[:2])} is not an update of this table")
    settings = " ".join(options.values())
    if options.keys() - _OPTIONS or _UNBOUNDED.search(settings):
        raise UnsafeFix("its cost has no bound")
    for kind, units in re.findall(r"(Read|Write)CapacityUnits\W+(\d+)", settings):
        if int(units) > (MAX_FIX_READ_CAPACITY if kind == "Read" else MAX_FIX_WRITE_CAPACITY):
            raise UnsafeFix(f"{units} {kind.lower()} units would cost too much")

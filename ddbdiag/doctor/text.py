"""A checkup for the terminal, and for a bug report."""

from collections import Counter, defaultdict
from typing import Any

from ddbdiag.doctor.check import CheckKind, CheckOutcome, Checkup, DoctorCheck, some
from ddbdiag.model.place import place_key
from ddbdiag.words import counted, dollars, some_of

TITLES: dict[CheckKind, str] = {"permission": "Permissions", "readiness": "Readiness", "assumption": "Assumptions"}
WORST_FIRST: tuple[CheckOutcome, ...] = ("problem", "unknown", "ok")
MAX_SHARED_FIGURES = MAX_UNKNOWN_PLACES = 3


def paragraphs(checkup: Checkup) -> list[tuple[str, str]]:
    """Each with its outcome, or an empty label. What was found in several places is said once."""
    counts = Counter(check.outcome for check in checkup.checks)
    places = sorted({place_key(check.account, check.region) for check in checkup.checks if check.region})
    lines = []
    for kind, title in TITLES.items():
        lines += [("", title)]
        for outcome in WORST_FIRST:
            checks = [check for check in checkup.checks if (check.kind, check.outcome) == (kind, outcome)]
            lines += [(outcome, line) for line in _said(checks, len(places) > 1)]
    summary = f"{counted(counts['problem'], 'problem')}, {counts['unknown']:,} unknown and {counts['ok']:,} ok."
    where = f"In {some_of(places)}: " if places else ""
    lines.append(("", f"{where}{summary} CloudWatch bills {dollars(checkup.usage.cost_usd)} for this run."))
    if any((check.kind, check.outcome) == ("assumption", "problem") for check in checkup.checks):
        lines.append(("", "An assumption failed. Please report it, with what `ddbdiag doctor --share` prints."))
    return lines


def _said(checks: list[DoctorCheck], several_places: bool) -> list[str]:
    if checks and checks[0].outcome == "ok" and (several_places or checks[0].kind == "permission"):
        counts = Counter(check.id for check in checks)
        return [", ".join(f"{name} ({count})" if several_places else name for name, count in counts.items())]
    places: dict[tuple[str, str], list[str]] = defaultdict(list)
    for check in checks:
        is_named = check.account and (several_places or not check.region)
        places[check.id, check.message] += [place_key(check.account, check.region)] if is_named else []
    return [f"{name}{_where(keys, checks[0])}: {message}" for (name, message), keys in places.items()]


def _where(keys: list[str], check: DoctorCheck) -> str:
    """Of a large organisation, most places have nothing to try an assumption on. The JSON names each."""
    if len(keys) > MAX_UNKNOWN_PLACES and check.outcome == "unknown" and check.kind != "permission":
        return f" in {len(keys):,} accounts and Regions"
    return f" in {some(keys)}" if keys else ""


def to_share(checkup: Checkup) -> dict[str, Any]:
    """Built only from ids, outcomes and numbers, so that nothing of the account's can be in it."""
    alike = defaultdict(list)
    for check in checkup.checks:
        alike[check.id, check.outcome].append(check.figures)
    checks = [
        {"id": name, "outcome": outcome, "count": len(all_), "figures": list(filter(None, all_))[:MAX_SHARED_FIGURES]}
        for (name, outcome), all_ in alike.items()
    ]
    return {"schema_version": checkup.schema_version, "versions": checkup.versions, "checks": checks}


def share_text(checkup: Checkup) -> str:
    lines = [", ".join(f"{name} {version}" for name, version in checkup.versions.items())]
    for check in to_share(checkup)["checks"]:
        figures = (
            " ".join(f"{name}={round(value, 2):.10g}" for name, value in one.items()) for one in check["figures"]
        )
        times = f"x{check['count']}" if check["count"] > 1 else ""
        lines.append(" ".join(filter(None, [f"{check['outcome']:7}", check["id"], times, "; ".join(figures)])))
    return "\n".join(lines)

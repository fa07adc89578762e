"""The parts that a diagnosis and an audit put together in the same way."""

import hashlib
from typing import Any

from ddbdiag.analysis.engine import Trial
from ddbdiag.analysis.rulebook import Rulebook
from ddbdiag.analysis.subject import Subject
from ddbdiag.diagnosis import moment
from ddbdiag.snapshot import Gap, Snapshot
from ddbdiag.words import listed, number


def stable_id(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def outcome_fields(snapshot: Snapshot, rulebook: Rulebook) -> dict[str, Any]:
    """Call it once the rules have been tried. A rule that failed could have changed a cause, so it is a gap."""
    gaps = snapshot.gaps + [Gap(None, None, None, "one rule's verdict", fault) for fault in sorted(rulebook.faults)]
    ends = [
        series.first + series.period * len(series.values)
        for observed in snapshot.observed
        for table in observed.tables
        for stretch in table.stretches
        if stretch.end >= snapshot.end
        for series in stretch.series
        if series.values
    ]
    return {
        "complete": not gaps,
        "simulated": snapshot.simulated,
        "generated_at": moment(snapshot.taken_at),
        "start": moment(snapshot.start),
        "end": moment(snapshot.end),
        "newest_data": moment(min(max(ends), snapshot.end)) if ends else None,
        "places": [observed.place for observed in snapshot.observed],
        "gaps": gaps,
        "notes": snapshot.notes,
        "usage": snapshot.usage,
    }


def finding_fields(subject: Subject, cause: Trial) -> dict[str, Any]:
    return {
        "account": subject.observed.place.account,
        "region": subject.observed.place.region,
        "table": subject.table.name,
        "index": subject.lane.index_name,
        "operation": subject.lane.operation,
        "cause": cause.id,
        "title": cause.rule.title,
        "explanation": cause.say(cause.rule.explanation),
        "settings": _settings(subject),
        "settings_read_at": moment(subject.taken_at),
    }


def headline_of(trial: Trial) -> str:
    return trial.say(*trial.rule.headline) or f"{trial.rule.title}."


def evidence_of(trial: Trial) -> list[str]:
    return [said for line in trial.rule.evidence if (said := trial.say(line))]


def _settings(subject: Subject) -> dict[str, str]:
    table, resource, today, way = subject.table.settings, subject.resource, subject.today, subject.lane.operation
    if subject.gone or not (table and resource):
        return {"Status": "deleted" if subject.gone else "could not be read"}
    shown = {"Mode": "on-demand" if table.on_demand else "provisioned", "Status": resource.status.lower()}
    capacity = resource.capacity[way]
    if table.on_demand:
        shown[f"Maximum {way} units"] = number(capacity.maximum) if capacity.maximum else "none"
        shown[f"Warm {way} throughput"] = number(capacity.warm) if capacity.warm else "not given"
    else:
        shown[f"{way.title()} capacity"] = number(capacity.provisioned or 0)
        shown["Auto scaling"] = "could not be read" if subject.table.scaling is None else "off"
    if today and (scaler := today.scaling):
        target = f"target {number(scaler.target)}%" if scaler.target else "no policy"
        shown["Auto scaling"] = (
            f"{number(scaler.minimum)} to {number(scaler.maximum)}, {target}" + ", suspended" * scaler.suspended
        )
    optional = {
        "Per-table quota": number(subject.quota()),
        "Partition key": " + ".join(resource.partition_key),
        "Projection": (resource.projection or "").lower(),
        "Table class": "Standard" if table.table_class == "standard" else "Standard-IA",
        "Other replicas": listed(table.other_regions),
    }
    return shown | {name: value for name, value in optional.items() if value}

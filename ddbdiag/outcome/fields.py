"""What a diagnosis and an audit both say about the run."""

from collections.abc import Iterable
from typing import Any

from ddbdiag.model.coverage import Gap, for_readers
from ddbdiag.model.finding import moment
from ddbdiag.model.snapshot import Snapshot


def outcome_fields(
    snapshot: Snapshot, rule_faults: Iterable[str] = (), more_gaps: Iterable[Gap] = ()
) -> dict[str, Any]:
    """A rule that failed could have changed a cause, so it is a gap."""
    coverage = snapshot.coverage
    newest = [at for place in coverage.published if (at := coverage.newest_data(place))]
    return {
        "simulated": snapshot.simulated,
        "generated_at": moment(snapshot.taken_at),
        "start": moment(snapshot.start),
        "end": moment(snapshot.end),
        "newest_data": moment(min(newest)) if newest else None,
        "places": [observed.place for observed in snapshot.observed],
        "skipped_places": snapshot.skipped_places,
        "gaps": for_readers([*coverage.gaps, *more_gaps, *(Gap("rule", fault) for fault in sorted(rule_faults))]),
        "warnings": list(snapshot.warnings),
        "notes": list(snapshot.notes),
        "usage": snapshot.usage,
    }

"""What one look after another shows of the serious incidents, and when there is nothing left to wait for."""

from msgspec.structs import replace

from ddbdiag.diagnose.problems import problems_of
from ddbdiag.model.coverage import Coverage, Gap, GapKind, for_readers
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.model.finding import Incident, LaneKey, urgency
from ddbdiag.outcome.verdict import with_verdict
from ddbdiag.report import phrases
from ddbdiag.report.clock import Clock
from ddbdiag.report.view import FindingView
from ddbdiag.words import sentence

VANISHED = "an earlier look saw this table throttle, and the newest look does not show those minutes"


class Following:
    """`diagnosis` is the newest look. A lane is followed from the first look in which it throttles seriously."""

    def __init__(self, first: Diagnosis, clock: Clock) -> None:
        self._clock = clock
        self._followed: dict[LaneKey, Incident] = {}
        self._reported: dict[LaneKey, object] = {}
        self._reported_gaps: set[tuple[GapKind, str, str | None]] = set()
        self.add(first)

    def add(self, look: Diagnosis) -> None:
        vanished = [incident for incident in self._followed.values() if not _shows(look, incident)]
        self.diagnosis = _with_vanished(look, vanished) if vanished else look
        lanes = {*self._followed, *(incident.lane_key for incident in look.incidents if _is_urgent(incident))}
        in_order = sorted(self.diagnosis.incidents, key=lambda incident: (incident.severity != "info", incident.end))
        self._followed = {incident.lane_key: incident for incident in in_order if incident.lane_key in lanes}

    @property
    def is_over(self) -> bool:
        """Whether each followed incident was seen to end, or to outlast a fix."""
        coverage = Coverage(self.diagnosis.gaps)
        return all(
            _is_judged(incident) and not coverage.hides_recovery(incident.account, incident.region, incident.table)
            for incident in self._followed.values()
        )

    def news(self) -> list[str]:
        """A line for each thing that has changed since this was last called."""
        lines = [line for incident in sorted(self._followed.values(), key=urgency) if (line := self._news_of(incident))]
        gaps = {(gap.kind, gap.place_key, gap.table) for gap in self.diagnosis.gaps}
        if gaps != self._reported_gaps:
            lines += phrases.gaps(self.diagnosis) or ["Everything could be read again."]
        self._reported_gaps = gaps
        if not self._followed:
            lines.append(f"There is nothing serious to follow{' in what could be read' if gaps else ''}.")
        return [phrases.printable(f"{self._clock.at(self.diagnosis.generated_at)}  {line}") for line in lines]

    def _news_of(self, incident: Incident) -> str | None:
        view, recovery = FindingView(self.diagnosis, incident, self._clock), incident.recovery
        state = view.state, incident.cause, recovery.state if recovery else None
        if self._reported.get(incident.lane_key) == state:
            return None
        self._reported[incident.lane_key] = state
        where = phrases.whereabouts(self.diagnosis, [incident])
        sentences = [f"{view.resource}{f' ({where})' if where else ''}: {view.state}."]
        if recovery:
            sentences.append(recovery.text)
        elif incident.ongoing:
            sentences.append(incident.headline)
            sentences += [f"First step: {sentence(remedy.title)}" for remedy in incident.remedies[:1]]
        return " ".join(sentences)


def _is_urgent(incident: Incident) -> bool:
    return incident.ongoing and incident.severity != "info"


def _is_judged(incident: Incident) -> bool:
    return not _is_urgent(incident) or bool(incident.recovery and incident.recovery.state == "not-enough")


def _shows(look: Diagnosis, earlier: Incident) -> bool:
    """Late data can move an incident between a table and its index, so any lane of the table will do."""
    return any(
        (incident.place_key, incident.table) == (earlier.place_key, earlier.table)
        and incident.window.overlaps(earlier.window)
        for incident in look.incidents
    )


def _with_vanished(look: Diagnosis, vanished: list[Incident]) -> Diagnosis:
    """An incident that a look fails to show has not ended. It stays as it was last seen, under a gap."""
    coverage = Coverage(look.gaps)
    tables = dict.fromkeys((incident.account, incident.region, incident.table) for incident in vanished)
    gaps = [Gap("throttle-totals", VANISHED, *table) for table in tables if not coverage.hides_recovery(*table)]
    incidents = sorted([*look.incidents, *vanished], key=urgency)
    problems = problems_of(incidents, look.window)
    return with_verdict(replace(look, incidents=incidents, problems=problems, gaps=look.gaps + for_readers(gaps)))

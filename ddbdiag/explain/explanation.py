"""What a text proves, together with what the metrics say of it."""

from collections.abc import Sequence

from msgspec.structs import asdict

from ddbdiag.explain.answer import Answer, Shows
from ddbdiag.explain.compare import Comparison
from ddbdiag.explain.lookup import Lookup
from ddbdiag.model.coverage import Gap, for_readers
from ddbdiag.model.diagnosis import SCHEMA_VERSION, Diagnosis, Verdict
from ddbdiag.model.finding import Incident
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.outcome.verdict import with_verdict
from ddbdiag.words import counted

MAX_WARNINGS = 20

_TEXT_VERDICTS: dict[Shows, Verdict] = {
    "throttling": "text-shows-throttling",
    "possible": "text-may-show-throttling",
    "something-else": "text-shows-something-else",
    "nothing": "text-shows-nothing",
}


class Explanation(Answer, kw_only=True):
    """`diagnosis` is None where AWS was not asked. `fitting_incidents` are the ids of those that fit the text."""

    verdict: Verdict
    diagnosis: Diagnosis | None = None
    fitting_incidents: Sequence[str] = ()

    @property
    def incidents(self) -> Sequence[Incident]:
        return self.diagnosis.incidents if self.diagnosis else ()

    @property
    def gaps(self) -> Sequence[Gap]:
        return self.diagnosis.gaps if self.diagnosis else ()

    @property
    def complete(self) -> bool:
        return not self.gaps

    def document(self) -> dict[str, object]:
        """For JSON, in which the diagnosis's fields stand beside the text's."""
        own = asdict(self)
        del own["diagnosis"]
        if not self.diagnosis:
            del own["fitting_incidents"]
        return {"schema_version": SCHEMA_VERSION} | (asdict(self.diagnosis) if self.diagnosis else {}) | own


def from_text_alone(answer: Answer) -> Explanation:
    return Explanation(**asdict(answer), verdict=_TEXT_VERDICTS[answer.shows])


def reconciled(answer: Answer, diagnosis: Diagnosis, snapshot: Snapshot, lookup: Lookup) -> Explanation:
    """The incidents that fit the text come first, and each mismatch is a warning, which rules out an all-clear."""
    fitting: list[str] = []
    if diagnosis.places:
        diagnosis.gaps += for_readers(lookup.gaps)
        comparison = Comparison(answer, diagnosis, snapshot, lookup.error_times)
        fitting = [incident.id for incident in comparison.fitting]
        answer.warnings += list(dict.fromkeys(comparison.warnings()))[:MAX_WARNINGS]
        diagnosis.gaps += for_readers(comparison.gaps)
    diagnosis.incidents.sort(key=lambda incident: incident.id not in fitting)
    answer.warnings = diagnosis.warnings = [*answer.warnings, *diagnosis.warnings]
    if fitting and not answer.tables:
        diagnosis.notes.append(
            f"The error names no table. It fits {len(fitting):,} of {counted(len(diagnosis.incidents), 'incident')}: "
            "check that the table and the time are yours."
        )
    if diagnosis.places and not lookup.error_times and not fitting:
        diagnosis.notes.append("The text gives no date and time. If the error is older than the window, use --since.")
    diagnosis = with_verdict(diagnosis)
    return Explanation(**asdict(answer), verdict=diagnosis.verdict, diagnosis=diagnosis, fitting_incidents=fitting)

"""What a text proves, together with what the metrics say of it."""

from collections.abc import Iterator, Sequence

from msgspec.structs import asdict

from ddbdiag.explain.answer import Answer, Shows
from ddbdiag.explain.compare import Comparison
from ddbdiag.explain.excerpts import Excerpts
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


def reconciled(
    answer: Answer, excerpts: Excerpts, diagnosis: Diagnosis, snapshot: Snapshot, lookup: Lookup
) -> Explanation:
    """The incidents that fit the text come first, and each mismatch is a warning, which rules out an all-clear."""
    fitting: set[str] = set()
    if diagnosis.places:
        diagnosis.gaps += for_readers(lookup.gaps)
        comparison = Comparison(answer, diagnosis, snapshot, lookup)
        fitting = {incident.id for incident in comparison.fitting}
        warnings = list(dict.fromkeys(comparison.warnings()))
        if rest := warnings[MAX_WARNINGS:]:
            warnings[MAX_WARNINGS:] = [f"The text and the metrics disagree in {counted(len(rest), 'more way')}."]
        answer.warnings += warnings
        diagnosis.gaps += for_readers(comparison.gaps)
        _put_first_what_fits(diagnosis, fitting, Excerpts() if answer.says_which_table else excerpts)
        diagnosis.notes += _notes(answer, diagnosis, fitting)
        answer.caveats += _of_a_table_not_named(answer, diagnosis, excerpts)
    answer.warnings = diagnosis.warnings = [*answer.warnings, *diagnosis.warnings]
    diagnosis = with_verdict(diagnosis)
    in_order = [incident.id for incident in diagnosis.incidents if incident.id in fitting]
    return Explanation(**asdict(answer), verdict=diagnosis.verdict, diagnosis=diagnosis, fitting_incidents=in_order)


def _put_first_what_fits(diagnosis: Diagnosis, fitting: set[str], excerpts: Excerpts) -> None:
    """A name that an error calls a table counts for more than a fitting limit, and any other mention for less."""

    def relevance(table: str, fits: bool) -> tuple[bool, ...]:
        name, errors, opening = table.lower(), excerpts.in_errors, excerpts.in_opening
        return name in errors.tables, fits, name in errors.words, name in opening.tables, name in opening.words

    diagnosis.incidents.sort(key=lambda incident: relevance(incident.table, incident.id in fitting), reverse=True)
    diagnosis.problems.sort(
        key=lambda problem: relevance(problem.table, not fitting.isdisjoint(problem.incidents)), reverse=True
    )


def _of_a_table_not_named(answer: Answer, diagnosis: Diagnosis, excerpts: Excerpts) -> Iterator[str]:
    """Its fix leads the answer, though the error may be about another table."""
    named = excerpts.in_errors.words | excerpts.in_opening.words
    for first in diagnosis.problems[:1]:
        if not answer.says_which_table and first.table.lower() not in named:
            yield f"The text does not name {first.table}. Check that the error is about it before you change it."


def _notes(answer: Answer, diagnosis: Diagnosis, fitting: set[str]) -> Iterator[str]:
    if diagnosis.incidents and not answer.says_which_table:
        yield (
            f"The text does not say for certain which table was throttled. It fits {len(fitting):,} of "
            f"{counted(len(diagnosis.incidents), 'incident')}: check that the table and the time are yours."
        )
    if not answer.last_error_at:
        yield "The text gives no date with a time. If the error is older than the window, use --since."

"""Reads a piece of text closely, and says what each of its lines shows."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ddbdiag.explain.hints import find_hints
from ddbdiag.explain.meanings import SIGNS
from ddbdiag.explain.passage import Passage
from ddbdiag.explain.reasons import CitedReason, find_reasons
from ddbdiag.explain.signs import find_codes, find_phrases

Finding = CitedReason | str  # a reason, or the id of a sign

# These can share a line with a library's words about another matter. Any other finding says what the words mean.
_LEAVE_LINE_UNEXPLAINED = ("condition", "conflict", "mention")


class Evidence(NamedTuple):
    """What some lines show. `may_be_throttle` is true for a throttle or a possible one."""

    reasons: tuple[CitedReason, ...]
    signs: frozenset[str]
    may_be_throttle: bool

    @classmethod
    def of(cls, findings: Sequence[Finding]) -> "Evidence":
        reasons = tuple(finding for finding in findings if not isinstance(finding, str))
        signs = frozenset(finding for finding in findings if isinstance(finding, str))
        return cls(reasons, signs, bool(reasons) or any(SIGNS[sign].throttle != "no" for sign in signs))

    @property
    def is_partial(self) -> bool:
        """Whether the lines around these could say whose error it is, or which table's."""
        if self.reasons:
            return not all(reason.table for reason in self.reasons)
        return "unattributed" in self.signs or self.signs == {"provisioned-code"}


def findings_by_line(passage: Passage) -> dict[int, list[Finding]]:
    """Each finding, under the number of the input's line in which each begins."""
    found: list[tuple[int, Finding]] = [*find_reasons(passage), *find_codes(passage), *find_phrases(passage)]
    found += find_hints(passage, {line for line, finding in found if finding not in _LEAVE_LINE_UNEXPLAINED})
    by_line = defaultdict(list)
    for line, finding in found:
        by_line[passage.input_lines[line]].append(finding)
    return dict(sorted(by_line.items()))

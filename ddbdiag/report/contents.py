"""What a page holds, in the order in which it is read."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ddbdiag.model.diagnosis import Audit, Diagnosis, Launch, OtherTrouble, ResourceUse
from ddbdiag.model.finding import Risk
from ddbdiag.report import phrases
from ddbdiag.report.clock import Clock
from ddbdiag.report.view import FindingView

MAX_SHORTCUTS = 7

Group = Sequence[FindingView]


class Shortcuts(NamedTuple):
    """The findings next in rank, under a label that is true of them all."""

    label: str
    label_read_later: str
    views: list[FindingView]


@dataclass(eq=False)
class Contents:
    outcome: Diagnosis | Audit
    clock: Clock
    unwatched: bool = False

    @cached_property
    def groups(self) -> list[Group]:
        return [
            [FindingView(self.outcome, finding, self.clock, self.unwatched) for finding in group]
            for group in phrases.grouped(self.outcome)
        ]

    @property
    def launch(self) -> Launch | None:
        return self.outcome.launch if isinstance(self.outcome, Audit) else None

    @property
    def ranked(self) -> list[Group]:
        """All but the savings."""
        return [group for group in self.groups if not _saving(group)]

    @property
    def savings(self) -> list[Group]:
        return sorted(filter(_saving, self.groups), key=_saving, reverse=True)

    @property
    def shortcuts(self) -> Shortcuts | None:
        """Only those in the same state as the first of them, and one for each table."""
        if self.launch or not (others := [group[0] for group in self.ranked if group is not self.groups[0]]):
            return None
        first = others[0]
        also = "also " if first.status == self.groups[0][0].status else ""
        by_table: dict[str, FindingView] = {}
        for view in (view for view in others if view.status == first.status):
            by_table.setdefault(view.finding.table, view)
        now, later = (f"{also}{status}".strip().capitalize() for status in (first.status, first.status_read_later))
        return Shortcuts(now, later, list(by_table.values())[:MAX_SHORTCUTS])

    @property
    def other_troubles(self) -> list[OtherTrouble]:
        return self.outcome.other_troubles if isinstance(self.outcome, Diagnosis) else []

    @property
    def troubles_lead(self) -> bool:
        """Beside minor throttling or none, they are the likelier reason for the page."""
        return all(finding.severity == "info" for finding in self.outcome.findings)

    @cached_property
    def resources(self) -> list[ResourceUse]:
        """The fullest first."""
        resources = self.outcome.resources if isinstance(self.outcome, Audit) else []
        return sorted(resources, key=lambda use: (-(use.peak_utilization or 0), -use.peak_units))


def _saving(group: Group) -> float:
    finding = group[0].finding
    return (finding.saving_usd_a_month or 0) if isinstance(finding, Risk) else 0

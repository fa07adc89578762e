"""What a run concluded: its verdict, its gaps and its findings. This is the JSON that users read."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct

from ddbdiag.dynamodb.limits import Operation
from ddbdiag.model.coverage import Gap
from ddbdiag.model.finding import Cost, Finding, Incident, Risk
from ddbdiag.model.place import Place
from ddbdiag.model.plan_summary import PlanSummary
from ddbdiag.model.problem import Problem
from ddbdiag.model.snapshot import Usage
from ddbdiag.window import Window

SCHEMA_VERSION = 1

Verdict = Literal[
    "throttling",
    "ended",
    "minor-remains",
    "minor",
    "clear",
    "at-risk",
    "no-urgent-risk",
    "no-risk",
    "no-tables",
    "incomplete",
    "unconfirmed",
    "text-shows-throttling",
    "text-may-show-throttling",
    "text-shows-something-else",
    "text-shows-nothing",
]

TroubleKind = Literal["system-errors", "latency", "transaction-conflicts", "replication-lag"]


class OtherTrouble(Struct):
    """What stands out besides throttling. `peak` and `usual` are in `unit`, and `subject` is an API or a Region."""

    account: str
    region: str
    table: str
    kind: TroubleKind
    subject: str | None
    start: datetime
    end: datetime
    peak: float
    usual: float
    unit: str
    headline: str
    advice: str


class Launch(Struct):
    """One script for every table of a launch. `not_fixed` names what it leaves, and `cautions` what to know first.

    `script` and `undo_script` run `commands` and `undo`, and fail with the names of the tables that they left out.
    """

    commands: list[str]
    undo: list[str]
    script: list[str]
    undo_script: list[str]
    cost: Cost
    cautions: list[str]
    not_fixed: list[str]


class ResourceUse(Struct, gc=False):
    """Use of whichever limit binds: 0.8 is 80%. `peak_period_seconds` is 60 where minutes were read."""

    account: str
    region: str
    table: str
    index: str | None
    operation: Operation
    limit: str | None
    limit_units: int | None
    peak_units: float
    peak_period_seconds: int
    peak_utilization: float | None
    typical_utilization: float | None


class Outcome(Struct, kw_only=True):
    """What every run that reads AWS reports. `newest_data` is the end of the last minute that every place had.

    `warnings` must be seen before anything is done; `notes` can wait. `report` is the page's path, if one was written.
    """

    schema_version: int = SCHEMA_VERSION
    # Until `outcome.verdict` has set these two, they claim nothing.
    verdict: Verdict = "incomplete"
    complete: bool = False
    simulated: bool = False
    generated_at: datetime
    start: datetime
    end: datetime
    newest_data: datetime | None = None
    places: list[Place]
    skipped_places: list[Place] = []
    gaps: list[Gap]
    warnings: list[str] = []
    notes: list[str]
    usage: Usage
    report: str | None = None

    @property
    def window(self) -> Window:
        return Window(int(self.start.timestamp()), int(self.end.timestamp()))

    @property
    def is_past(self) -> bool:
        """Whether its window ended so long before it was made that it says nothing of now."""
        return self.window.is_past(self.generated_at.timestamp())


class Diagnosis(Outcome, kw_only=True):
    """Problems and incidents are ranked: ongoing first, then by severity, then by size."""

    problems: list[Problem] = []
    incidents: list[Incident]
    other_troubles: list[OtherTrouble] = []

    @property
    def findings(self) -> Sequence[Finding]:
        return self.incidents


class Audit(Outcome, kw_only=True):
    """Risks are ranked by urgency. `expect` is the multiple of the observed peak that was tested.

    `not_judged` has a phrase for each thing that the verdict does not speak for. `spend_usd_a_month` is what
    the throughput of the tables costs today, and is None for a plan.
    """

    expect: float = 1.0
    plan: PlanSummary | None = None
    launch: Launch | None = None
    not_judged: list[str] = []
    saving_usd_a_month: float = 0
    spend_usd_a_month: float | None = None
    risks: list[Risk]
    resources: list[ResourceUse]

    @property
    def findings(self) -> Sequence[Finding]:
        return self.risks

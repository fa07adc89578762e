"""One incident or risk, with its evidence, its remedies and the series to draw. Users read these fields in the JSON.

Prose fields are finished sentences. They hold no clock time, so a page can use any time zone, and no key value.
"""

import hashlib
from datetime import UTC, datetime
from typing import Literal, get_args

from msgspec import Struct

from ddbdiag.dynamodb.limits import REASONS, Limit, Operation
from ddbdiag.model.place import Lane, place_key
from ddbdiag.model.plan_summary import PlanEffect
from ddbdiag.model.trail import Via
from ddbdiag.window import Window

Severity = Literal["info", "warning", "critical"]
Confidence = Literal["confirmed", "likely", "possible"]
CheckOutcome = Literal["matched", "ruled-out", "cannot-tell"]
RecoveryState = Literal["waiting", "confirmed", "not-enough", "untested"]
RemedyRole = Literal["quick-relief", "lasting-fix"]
OptionRole = Literal["today", "advised", "on-demand", "next-best"]
LaneKey = tuple[str, str, Lane]  # a place's key, a table, and one of its lanes

ALREADY_CHANGED = "already-changed"  # the id of the remedy for settings that have been changed since
PROVING_MINUTES = 5  # this many clean minutes above the old limit confirm a fix
CLOSING_MINUTES = 30  # this many quiet minutes end an incident
ONGOING_SECONDS = 600
ECHO_REACH_MINUTES = 3  # an index's events can show later than their echo on the table

SEVERITIES: tuple[Severity, ...] = get_args(Severity)


def at_least(severity: Severity, least: Severity) -> bool:
    return SEVERITIES.index(severity) >= SEVERITIES.index(least)


def stable_id(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def problem_id(account: str, region: str, table: str, lane: Lane, limit: Limit | None) -> str:
    return stable_id("problem", account, region, table, *lane, limit)


def moment(epoch: float) -> datetime:
    return datetime.fromtimestamp(epoch, UTC)


class Trace(Struct, gc=False):
    """One value a step. None is a gap: unread, unpublished or not set.

    `while_throttled` is the typical value in the throttled minutes, which the prose quotes.
    """

    label: str
    role: Literal["consumed", "limit", "demand", "fix", "reference", "balance", "throttles"]
    values: list[float | None]
    while_throttled: float | None = None


class Panel(Struct):
    title: str
    unit: str
    traces: list[Trace]


class Event(Struct):
    """A change of settings or traffic, or a step of auto scaling. `actor` and `via` come from CloudTrail.

    `led_to_it` marks the change that brought in the limit which was then hit.
    """

    at: datetime
    kind: Literal["scaling", "setting", "traffic", "burst"]
    what: str
    actor: str | None = None
    via: Via | None = None
    led_to_it: bool = False


class Chart(Struct):
    """Panels on one time axis, already thinned with their peaks kept. The first is consumption against the limit."""

    start: datetime
    step_seconds: int
    panels: list[Panel]


class Condition(Struct):
    """One line of a rule's `when`, beside the values seen. `holds` is None where a signal was missing."""

    text: str
    holds: bool | None
    seen: str


class Check(Struct):
    """How one rule came out. `summary` says in a sentence or two what decided it.

    `rival` marks up to three causes that came closest to the chosen one. `noun` names the cause inside a sentence.
    """

    rule: str
    title: str
    outcome: CheckOutcome
    summary: str
    conditions: list[Condition]
    rival: bool = False
    noun: str = ""


class Cost(Struct):
    """`text` says it all, with the source of the prices."""

    text: str
    usd_a_month: float | None = None
    most_usd_an_hour: float | None = None
    usd_once: float | None = None


class Replay(Struct):
    """`remaining` is the share of the refused demand still refused. Both are None where no replay is possible."""

    text: str
    works: bool | None = None
    remaining: float | None = None


class Remedy(Struct, kw_only=True):
    """Advice. Without a change of settings, the fields after `commands` may be empty.

    At most one of a finding's remedies has each `role`. Where the lasting fix is also the quickest, it stands alone.
    """

    id: str
    title: str
    when: Literal["now", "lasting"]
    role: RemedyRole | None = None
    detail: str
    is_question: bool = False
    commands: list[str] = []
    undo: list[str] = []
    undo_note: str = ""
    cautions: list[str] = []
    takes: str = ""
    reverted_by: str = ""
    terraform: list[str] = []
    cloudformation: list[str] = []
    cdk: list[str] = []
    verify: str = ""
    cost: Cost | None = None
    replay: Replay | None = None


class PricedOption(Struct):
    """Settings in words, with what the whole table would have cost under them and how long it would have throttled."""

    role: OptionRole
    settings: str
    usd_a_month: float
    throttled_minutes: int


class Choice(Struct):
    """What the search for a table's settings weighed. No settings are among the `options` twice.

    They were replayed on `history_days` of demand. Without `read_in_full`, that is only what the run had at hand.
    `replay_fits` is false where a replay of today's settings differs from what happened, and None where nothing shows.
    `basis` says all of that in sentences. The chart has the demand under today's capacity and under the advised one.
    """

    options: list[PricedOption]
    history_days: float
    read_in_full: bool
    basis: str
    replay_fits: bool | None = None
    chart: Chart | None = None


class Demand(Struct):
    """The estimated peak of what callers wanted, in units a second.

    It is `open_ended` where CloudWatch gives no upper bound. `high` is then the most that was seen or tried.
    `consumed_otherwise` is consumption above the estimate in the minutes around, as when a backlog was sent.
    """

    low: float
    likely: float
    high: float
    basis: str
    open_ended: bool = False
    consumed_otherwise: float | None = None


class AboutLane(Struct, kw_only=True):
    """Which reads or writes a finding or a problem is about, and whose they are."""

    id: str
    account: str
    region: str
    table: str
    index: str | None
    operation: Operation
    owner: str | None = None

    @property
    def lane(self) -> Lane:
        return Lane(self.index, self.operation)

    @property
    def place_key(self) -> str:
        return place_key(self.account, self.region)


class Finding(AboutLane, kw_only=True):
    """What an incident and a risk share. `title` names the cause; `headline` is one sentence with two numbers."""

    severity: Severity
    cause: str
    title: str
    headline: str
    explanation: str
    avoid: str
    evidence: list[str]
    checks: list[Check]
    remedies: list[Remedy] = []
    demand: Demand | None = None
    replay_today: Replay | None = None
    mode: Literal["provisioned", "on-demand"] | None = None
    settings: dict[str, str] = {}
    settings_read_at: datetime
    events: list[Event] = []
    chart: Chart | None = None

    @property
    def lane_key(self) -> LaneKey:
        return self.place_key, self.table, self.lane


class CausePeriod(Struct):
    """One of the causes of an incident that had several."""

    cause: str
    title: str
    headline: str
    start: datetime
    end: datetime
    throttle_events: int


class Recurrence(Struct):
    """`count` episodes in 14 days. The period and the next time are None where they are irregular."""

    count: int
    period_minutes: int | None
    next_expected: datetime | None


class HotKey(Struct):
    """`value` is None unless keys were asked for; `label` always stands for it."""

    label: str
    value: str | None
    share: float


class HotKeys(Struct):
    """`command` shows the masked keys where Contributor Insights is on, and turns it on where it is off."""

    summary: str
    keys: list[HotKey] = []
    command: str | None = None


class ApiCalls(Struct):
    """Calls to the whole table during the incident. CloudWatch does not split them by index."""

    api: str
    succeeded: int
    throttled: int


class Factor(Struct):
    """The words for one id in `factors`."""

    rule: str
    title: str
    text: str


class UndoneRequests(Struct):
    """How many requests or batch items were delayed or refused in all. `high` is None where nothing bounds it."""

    low: int
    high: int | None


class Recovery(Struct):
    """What came of a fix. It is `untested` where the traffic left before the change could be judged.

    `undone_at` is the time of the change that took it back, with which `text` then ends.
    """

    state: RecoveryState
    changed_at: datetime
    clean_minutes: int
    text: str
    undone_at: datetime | None = None


class Incident(Finding, kw_only=True):
    """`end` is the end of the last throttled minute. `throttled_share` is of attempts in the worst five minutes.

    `undone_share` is the estimated part of the wanted work that was not done in time, in the worst ten minutes.
    `driven_by` is the API whose traffic grew, which may not be the one that was refused most.

    `inferred` means that no per-cause metric named the limit. `doubt` names a second cause that fits, with the
    check that separates the two. Incidents with one `group` are repeats, or one global table in several Regions,
    and `story` says how they belong together. `problem` is the id of the problem that it is part of.
    """

    problem: str = ""
    limit: Limit | None = None
    throttled_minutes: int = 0
    start: datetime
    end: datetime
    ongoing: bool
    throttle_events: int
    throttled_requests: int | None
    throttled_share: float | None
    undone_share: float | None = None
    undone_requests: UndoneRequests | None = None
    driven_by: str | None = None
    reason: str | None
    confidence: Confidence
    inferred: bool
    doubt: str | None = None
    factors: list[str] = []
    factor_details: list[Factor] = []
    phases: list[CausePeriod] = []
    recovery: Recovery | None = None
    recurrence: Recurrence | None = None
    hot_keys: HotKeys | None = None
    api_calls: list[ApiCalls] = []
    group: str
    story: str | None = None

    def __post_init__(self) -> None:
        """The defaults serve the incidents that cron stored in 0.2.0."""
        if not self.limit and self.reason in REASONS:
            self.limit = REASONS[self.reason].limit
        self.problem = self.problem or problem_id(self.account, self.region, self.table, self.lane, self.limit)
        self.throttled_minutes = self.throttled_minutes or round((self.end - self.start).total_seconds() / 60)

    @property
    def window(self) -> Window:
        return Window(int(self.start.timestamp()), int(self.end.timestamp()))

    @property
    def is_fixed(self) -> bool:
        return bool(self.recovery and self.recovery.state == "confirmed")

    @property
    def awaits_proof(self) -> bool:
        return bool(self.recovery and self.recovery.state in ("waiting", "untested"))


class Risk(Finding, kw_only=True):
    """What may throttle, or wastes money (`info`). `expected_utilization` is at the multiple tested.

    `throttles_at` is the multiple of its peak at which the table first throttles, where a launch was judged.
    `address` is the resource or construct that causes it, where a plan was judged.
    """

    peak_utilization: float | None
    expected_utilization: float | None
    address: str | None = None
    throttles_at: float | None = None
    saving_usd_a_month: float | None = None
    plan: PlanEffect | None = None
    choice: Choice | None = None


def urgency(incident: Incident) -> tuple[bool, int, int, str]:
    """The sort key that puts first what the reader should see first."""
    return not incident.ongoing, -SEVERITIES.index(incident.severity), -incident.throttle_events, incident.id

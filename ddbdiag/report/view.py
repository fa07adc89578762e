"""One finding in words. HTML, Markdown, the terminal and messages all lay out this, and word nothing themselves."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from ddbdiag.model.diagnosis import Diagnosis, Launch, OtherTrouble, Outcome
from ddbdiag.model.finding import Choice, Finding, Incident, Remedy, Risk
from ddbdiag.model.problem import Problem
from ddbdiag.report import phrases
from ddbdiag.report.checks import CheckView, check_views
from ddbdiag.report.choice import OptionRow, option_rows
from ddbdiag.report.clock import Clock, Span
from ddbdiag.report.figures import demand_text, incident_figures, is_wide, risk_figures
from ddbdiag.report.plan_facts import plan_facts
from ddbdiag.words import duration, number, percent

MAX_NAMED_KEYS = 3
SHORT_HISTORY_DAYS = 6
# What people call a cause, beside its title.
_ALSO_KNOWN_AS = {"hot-partition": "hot key"}


class Labelled(NamedTuple):
    label: str
    text: str


class StepView(NamedTuple):
    """A remedy under its label. `terms` is what to know before acting."""

    label: str
    remedy: Remedy
    terms: list[Labelled]

    @property
    def role(self) -> str:
        return (self.remedy.role or "").replace("-", " ")

    @property
    def title(self) -> str:
        return f"{self.remedy.title} ({self.role})" if self.role else self.remedy.title

    @property
    def first_terms(self) -> list[Labelled]:
        """Its cost, its cautions and a replay that does not vouch for it."""
        cost, replay = self.remedy.cost, self.remedy.replay
        return _labelled(
            ("Cost", cost.text if cost else None),
            *(("Caution", caution) for caution in self.remedy.cautions),
            ("Replay", replay.text if replay and not replay.works else None),
        )


def _labelled(*lines: tuple[str, str | None]) -> list[Labelled]:
    return [Labelled(label, text.strip()) for label, text in lines if text]


def terms_of(remedy: Remedy) -> list[Labelled]:
    return _labelled(
        *(("Caution", caution) for caution in remedy.cautions),
        ("Takes", remedy.takes),
        ("Cost", remedy.cost.text if remedy.cost else None),
        ("Replay", remedy.replay.text if remedy.replay else None),
        ("Undone by", remedy.reverted_by),
        ("Watch", remedy.verify),
    )


@dataclass(eq=False)
class FindingView:
    """An `unwatched` one is no longer read."""

    outcome: Outcome
    finding: Finding
    clock: Clock
    unwatched: bool = False

    @property
    def incident(self) -> Incident | None:
        return self.finding if isinstance(self.finding, Incident) else None

    @cached_property
    def problem(self) -> Problem | None:
        """The problem that this incident leads."""
        problems = self.outcome.problems if isinstance(self.outcome, Diagnosis) else []
        return next((problem for problem in problems if problem.incidents[0] == self.finding.id), None)

    @property
    def history(self) -> str:
        """How often its problem comes. Empty for one that has come only once."""
        return self.problem.summary if self.problem and self.problem.rhythm else ""

    @property
    def is_of_plan(self) -> bool:
        return isinstance(self.finding, Risk) and self.finding.plan is not None

    @property
    def plan_address(self) -> str:
        """The resource or construct that causes it. Empty unless that is in a plan that was judged."""
        return (self.finding.address or "") if isinstance(self.finding, Risk) else ""

    def plan_code(self, remedy: Remedy) -> tuple[list[str], str]:
        """The remedy's lines in the language that the plan is written in, and that language."""
        forms = (remedy.terraform, "hcl"), (remedy.cdk, "typescript"), (remedy.cloudformation, "yaml")
        return next((form for form in forms if form[0] and self.plan_address), ([], ""))

    @property
    def resource(self) -> str:
        return phrases.resource(self.finding)

    @cached_property
    def account(self) -> str:
        return phrases.account(phrases.place_of(self.outcome, self.finding))

    @cached_property
    def status(self) -> str:
        """Whether an incident goes on, claiming no more than was seen. Empty for a risk."""
        return self._status(self.outcome.is_past)

    @cached_property
    def status_read_later(self) -> str:
        return self._status(past=True)

    @cached_property
    def _is_unseen(self) -> bool:
        return self.unwatched or phrases.may_be_unseen(self.outcome, self.finding)

    def _status(self, past: bool) -> str:
        if not (incident := self.incident):
            return ""
        if self._is_unseen:
            return "ongoing when last seen" if incident.ongoing else "quiet when last seen"
        if past:  # a fix may have been undone since
            return "ongoing at window's end" if incident.ongoing else "ended"
        if not incident.ongoing:
            return "fixed" if incident.is_fixed else "ended"
        return "fix not yet proved" if incident.awaits_proof else "ongoing"

    @property
    def state(self) -> str:
        return ", ".join(filter(None, (self.finding.severity, self.status)))

    @property
    def span(self) -> str:
        return self.clock.span(self.incident.start, self.incident.end) if self.incident else ""

    @property
    def length(self) -> str:
        if not (incident := self.incident):
            return ""
        length = duration((incident.end - incident.start).total_seconds() / 60)
        return f"at least {length}" if self._outlasts_what_was_read else length

    @property
    def _outlasts_what_was_read(self) -> bool:
        return bool(self.incident and self.incident.ongoing and (self.outcome.is_past or self._is_unseen))

    @property
    def window_note(self) -> str:
        """For a card about the past, since a link to it leads past the verdict."""
        return self.clock.format("This card says nothing of the time since {}.", self.outcome.end)

    @property
    def certainty(self) -> str:
        if not (incident := self.incident):
            return ""
        source = (
            "inferred, since no AWS metric named the limit" if incident.inferred else "AWS's metrics name the limit"
        )
        return f"{incident.confidence.title()}: {source}."

    @property
    def figures(self) -> list[tuple[str, str]]:
        """How bad it is, as pairs of a number and what it counts."""
        if isinstance(self.finding, Risk):
            return risk_figures(self.finding)
        return incident_figures(self.incident) if self.incident else []

    @property
    def demand(self) -> str:
        return demand_text(self.finding.demand) if self.finding.demand else ""

    @property
    def figures_note(self) -> str:
        if undone := self.undone_work:
            return f"{undone} {phrases.EVENTS_INCLUDE_RETRIES}"
        return phrases.RETRIES if self.incident else ""

    @property
    def undone_work(self) -> str:
        if not self.incident or not (undone := self.incident.undone_requests) or undone.high == 0:
            return ""
        low, high = number(undone.low), undone.high and number(undone.high)
        amount = f"At least {low}" if not high else f"About {low}" if low == high else f"Between {low} and {high}"
        return f"{amount} requests were delayed or refused. CloudWatch cannot see how many failed in the end."

    @property
    def timeline(self) -> list[tuple[datetime, str]]:
        """What changed, with the incident's own beginning and end."""
        moments = [(event.at, event.what) for event in self.finding.events]
        if incident := self.incident:
            moments += [(incident.start, "Throttling began.")]
            moments += [(phase.start, f"The cause became: {phase.title.lower()}.") for phase in incident.phases[1:]]
            still = "Still throttling when last seen." if self._outlasts_what_was_read else "The last throttle so far."
            moments += [(incident.end, still if incident.ongoing else "Throttling stopped.")]
        return sorted(moments, key=lambda moment: moment[0])

    @property
    def prevention(self) -> list[Remedy]:
        """The lasting remedies that are not among the steps, less any that would not have worked."""
        lasting = (remedy for remedy in self.other_remedies if remedy.when == "lasting")
        return [remedy for remedy in lasting if not (remedy.replay and remedy.replay.works is False)]

    @property
    def change(self) -> str:
        """The change that led to it, with its author."""
        events = (event for event in self.finding.events if event.led_to_it)
        return next((self.clock.format("{}: {}", event.at, event.what) for event in events), "")

    @property
    def recovery(self) -> str:
        recovery = self.incident.recovery if self.incident else None
        if recovery and recovery.undone_at:
            return self.clock.format("{}: {} That was at {}.", recovery.changed_at, recovery.text, recovery.undone_at)
        return self.clock.format("{}: {}", recovery.changed_at, recovery.text) if recovery else ""

    @property
    def facts_before_acting(self) -> list[Labelled]:
        """What could change the reader's mind about the remedy. A narrow range of demand would not."""
        in_doubt = (wanted := self.finding.demand) and (wanted.open_ended or is_wide(wanted))
        changes = ("Changed", self.change), ("Since", self.recovery)
        return _labelled(("How often", self.history), *changes, ("Demand", self.demand if in_doubt else ""))

    @property
    def key_facts(self) -> list[Labelled]:
        """Where, when and how bad, for a layout without room for a chart."""
        figures = "; ".join(map(" ".join, self.figures))
        retries = "Both counts include retries." if self.incident else ""
        return self._where_and_when + _labelled(
            ("How bad", figures and f"{figures}. {retries}"),
            ("Changed", self.change),
            ("Since", self.recovery),
            ("Demand", self.demand),
            *plan_facts(self.finding, self.clock),
            ("Driver", f"{api} traffic grew." if self.incident and (api := self.incident.driven_by) else None),
        )

    @property
    def first_facts(self) -> list[Labelled]:
        """The few that fit one screen beside the remedy."""
        changes = _labelled(("Changed", self.change), ("Since", self.recovery), *plan_facts(self.finding, self.clock))
        doubt = self.incident and (self.incident.doubt or (self.incident.confidence != "confirmed" and self.certainty))
        return self._where_and_when + changes + _labelled(("Check", doubt or None))

    @property
    def _where_and_when(self) -> list[Labelled]:
        which = "This incident: " if self.history else ""
        return _labelled(
            ("Where", f"{self.resource}, {self.account} {self.finding.region}"),
            ("Owner", self.finding.owner),
            ("How often", self.history),
            ("When", self.span and f"{which}{self.span} ({self.length}), {self.status}."),
        )

    @property
    def cause_facts(self) -> list[Labelled]:
        if not (incident := self.incident):
            return []
        factors = (("Also", f"{factor.title}. {factor.text}") for factor in incident.factor_details)
        return _labelled(("Cause", f"{self.certainty} {incident.doubt or ''}"), *factors, ("Related", incident.story))

    @property
    def named_keys(self) -> str:
        """The busiest keys on record, or else how to see them."""
        keys = self.incident.hot_keys.keys if self.incident and self.incident.hot_keys else []
        if any(key.value is None for key in keys):
            return "Contributor Insights has them on record. Add --show-keys to see them."
        return ", ".join(f"{key.value} ({percent(key.share)})" for key in keys[:MAX_NAMED_KEYS])

    @property
    def checks(self) -> list[CheckView]:
        return check_views(self.finding)

    @property
    def search_words(self) -> str:
        """What someone may type to find it, beyond its names and its title."""
        finding, incident = self.finding, self.incident
        words = [finding.cause, _ALSO_KNOWN_AS.get(finding.cause), self.account, finding.region, finding.owner]
        words += [finding.mode, finding.index and "index GSI"]
        if incident:
            words += [incident.reason, incident.driven_by]
        return " ".join(filter(None, words))

    @cached_property
    def steps(self) -> list[StepView]:
        """The one thing to do and, where that has no command and the matter is serious, the next remedy."""
        remedies = self.finding.remedies
        steps = [StepView("Ask" if first.is_question else "Do", first, terms_of(first)) for first in remedies[:1]]
        if remedies[1:] and not remedies[0].commands and remedies[1].commands and self.finding.severity != "info":
            steps.append(StepView("Next", remedies[1], terms_of(remedies[1])))
        return steps

    @property
    def launch_steps(self) -> str:
        """A launch's change of settings, and after it what to do about a hot key, which that change does not cure."""
        remedies = self.finding.remedies
        return " ".join(f"{remedy.title}." for remedy in remedies[: 2 if remedies and remedies[0].commands else 1])

    @cached_property
    def later_step(self) -> StepView | None:
        """The lasting fix, where something quicker comes first."""
        later = self.finding.remedies[len(self.steps) :]
        return next((StepView("Then", fix, terms_of(fix)) for fix in later if fix.role == "lasting-fix"), None)

    @property
    def all_steps(self) -> list[StepView]:
        return [*self.steps, self.later_step] if self.later_step else self.steps

    @property
    def other_remedies(self) -> list[Remedy]:
        shown = [step.remedy for step in self.all_steps]
        return [remedy for remedy in self.finding.remedies if remedy not in shown]

    @property
    def choice(self) -> Choice | None:
        source = self.finding if isinstance(self.finding, Risk) else self.problem
        return source.choice if source else None

    @property
    def basis_to_know(self) -> str:
        """What the choice rests on, if that could change the reader's mind: a cut, a poor fit or a short history."""
        if not (choice := self.choice):
            return ""
        is_saving = isinstance(self.finding, Risk) and self.finding.saving_usd_a_month
        is_short = choice.history_days < SHORT_HISTORY_DAYS and not self.later_step
        return choice.basis if is_saving or is_short or choice.replay_fits is False else ""

    @property
    def options(self) -> list[OptionRow]:
        return option_rows(self.choice) if self.choice else []

    @cached_property
    def commands_source(self) -> str:
        """What stands before every command."""
        return self.clock.format(
            "For account {}, from settings read at {}:", self.account, self.finding.settings_read_at
        )


def launch_terms(launch: Launch) -> list[Labelled]:
    """What to know before running a launch's script."""
    return _labelled(
        *(("Not fixed", sentence) for sentence in launch.not_fixed),
        *(("Caution", caution) for caution in launch.cautions),
        ("Cost", launch.cost.text if launch.commands else None),
    )


def launch_row(view: FindingView) -> str:
    risk, where = view.finding, phrases.whereabouts(view.outcome, [view.finding])
    table = " ".join(filter(None, (risk.table, where)))
    return f"{table} throttles from {phrases.size([risk])}: {risk.title.lower()}. {view.launch_steps}".rstrip()


def trouble_text(trouble: OtherTrouble, clock: Clock) -> str:
    return clock.format("{}: {} {}", Span(trouble.start, trouble.end), trouble.headline, trouble.advice)

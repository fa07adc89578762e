"""The remedies for one finding, best first."""

from dataclasses import replace
from typing import NamedTuple

from ddbdiag.analysis.engine import Trial
from ddbdiag.analysis.subject import Subject
from ddbdiag.capacity.limits import throttle_metric
from ddbdiag.capacity.model import Limits
from ddbdiag.capacity.prices import PriceOverrides
from ddbdiag.diagnosis import Remedy, Replay
from ddbdiag.remedies.commands import commands, scaling_target
from ddbdiag.remedies.effects import cost, effects
from ddbdiag.remedies.proposals import PROPOSALS, Brief, Proposal, allowed, settable_by_hand
from ddbdiag.remedies.replays import Replayer
from ddbdiag.remedies.shell import arn_of, aws
from ddbdiag.remedies.situation import Needs, Situation
from ddbdiag.snapshot import Lane
from ddbdiag.words import listed, number

FIND_KEYS = "find-hot-keys"
REMEDY_NAMES = (*PROPOSALS, FIND_KEYS)
# Tried where none of a rule's own remedies suits today's settings, as after a switch of mode.
FALLBACKS = ("raise-capacity", "raise-scaling-minimum", "raise-maximum", "pre-warm", "request-quota")


class Plan(NamedTuple):
    """`fix` is the limit in each minute of the replay under the best remedy that changes one."""

    remedies: list[Remedy]
    replay_today: Replay | None = None
    fix: list[float] | None = None


class _Option(NamedTuple):
    rank: int
    remedy: Remedy
    proposal: Proposal | None = None
    reversible: bool = True

    def order(self) -> tuple[bool, int, bool, float]:
        remedy = self.remedy
        fails = bool(remedy.replay and remedy.replay.works is False)
        return fails, self.rank, not self.reversible, (remedy.cost and remedy.cost.usd_a_month) or 0


def plan(
    situation: Situation, trials: list[Trial], needs: Needs, prices: PriceOverrides, harmless: bool = False
) -> Plan:
    """`trials` are the cause and then its factors. A `harmless` finding gets no change of settings."""
    subject, today = situation.subject, situation.subject.today
    if subject.gone:
        return Plan([_note("deleted", "Nothing to do", f"{subject.name.capitalize()} has since been deleted.")])
    # The cause's remedies keep their order. Its factors' come after, and tie with one another.
    named = [(rank, name, trials[0]) for rank, name in enumerate(trials[0].rule.remedies)]
    named += [(len(named), name, trial) for trial in trials[1:] for name in trial.rule.remedies]
    options = [_Option(rank, said) for rank, name, trial in named if (said := _advice(name, trial, situation))]
    lasting = [option.remedy for option in options if option.remedy.when == "lasting"]
    if harmless:
        detail = "So few attempts were refused that retries absorb them. Look again if it grows or callers see errors."
        return Plan([_note("no-action", "No action is needed", detail), *(it for it in lasting if not it.commands)])
    if not today:
        detail = "Today's settings could not be read, and a command built on a guess could lower a capacity."
        return Plan([*(option.remedy for option in options), _note("unread", "Read the settings first", detail)])

    brief, replayer = Brief(situation, today, needs), Replayer(situation, today)
    as_it_is = replayer.verdict(today)
    if replayer.changed and as_it_is.works is not False:
        return Plan([_already_changed(brief, "Nothing more to change", as_it_is.text), *lasting], as_it_is)

    def propose(rank: int, name: str) -> list[_Option]:
        proposal = PROPOSALS[name](brief)
        return [_work_out(rank, name, proposal, brief, replayer, prices)] if proposal else []

    ranks = {name: rank for rank, name, _ in reversed(named) if name in PROPOSALS}
    changes = [option for name, rank in ranks.items() for option in propose(rank, name)]
    if ranks and all(option.order()[0] for option in changes):
        changes += [option for name in FALLBACKS if name not in ranks for option in propose(min(ranks.values()), name)]
    options = sorted(options + changes, key=_Option.order)
    remedies = [option.remedy for option in options]
    if today.provisioned and subject.table.scaling is None and brief.need > today.provisioned:
        remedies.insert(0, _look_at_scaling(brief))
    elif replayer.changed and not situation.ongoing and situation.low_peak and situation.peak:
        if replayer.verdict(today, situation.low_peak / situation.peak).works:
            detail = "That is enough for the low estimate of the demand, but not for the likely one."
            remedies.insert(0, _already_changed(brief, "Watch before changing more", detail))
    if not remedies or (remedies[0].replay and remedies[0].replay.works is False):
        detail = "No setting that can be changed today carries this demand, so the traffic has to come down."
        remedies.insert(0, _note("shed-load", "Slow or pause the heaviest caller", detail))
    best = next((it.proposal for it in options if it.proposal and it.remedy.replay and it.remedy.replay.works), None)
    return Plan(remedies, as_it_is, replayer.run(best.changes[subject.lane]).limit if best else None)


def _note(remedy_id: str, title: str, detail: str) -> Remedy:
    return Remedy(id=remedy_id, title=title, when="now", detail=detail)


def _verify(situation: Situation) -> str:
    metric = throttle_metric(situation.subject.lane.operation, situation.limit)
    return f"{metric} on {situation.subject.name} should be zero. CloudWatch runs about three minutes behind."


def _advice(name: str, trial: Trial, situation: Situation) -> Remedy | None:
    if advice := trial.rule.advice.get(name):
        title, detail = trial.say(advice.title), trial.say(advice.detail)
        if title and detail and trial.all_hold(advice.only_if):
            return Remedy(id=name, title=title, when=advice.when, detail=detail, verify=_verify(situation))
    elif name == FIND_KEYS and situation.key_command:
        return Remedy(
            id=name,
            title="Turn on Contributor Insights to name the key",
            when="now" if situation.ongoing else "lasting",
            detail="It records from now on, so run ddbdiag again after a few more minutes of throttling. "
            "It costs $0.50 a month for each of up to four rules, and $0.03 a million events.",
            commands=[situation.key_command],
            undo=[insights_command(situation.subject, enable=False)],
            cautions=["Key values then go to CloudWatch, where anyone with its permissions can read them."],
            takes="A few minutes.",
            reverted_by="The next CloudFormation run, if the template turns it off.",
            terraform=["aws_dynamodb_contributor_insights: mode"],
            cloudformation=["AWS::DynamoDB::Table: ContributorInsightsSpecification"],
        )
    return None


def insights_command(subject: Subject, enable: bool) -> str:
    """The throttled-keys mode bills far less, but misses the writes that an index holds back."""
    index, way = subject.lane
    mode = "ACCESSED_AND_THROTTLED_KEYS" if index and way == "write" else "THROTTLED_KEYS"
    return aws(
        subject.observed.place,
        "dynamodb",
        "update-contributor-insights",
        table_name=arn_of(subject.observed.place, subject.table.name),
        index_name=index,
        contributor_insights_action="ENABLE" if enable else "DISABLE",
        contributor_insights_mode=mode if enable else None,
    )


def _already_changed(brief: Brief, title: str, more: str) -> Remedy:
    today, situation = brief.today, brief.situation
    room = number(today.at_most if situation.scaling_was_stuck else today.at_once)
    how = "switched to on-demand" if situation.capacity_then and not today.provisioned else "been given more room"
    if situation.limit == "key-range":
        how = "grown"
    detail = f"Since then {brief.subject.name} has {how}, and now allows {room} {brief.subject.lane.operation} units a second. {more}"
    return Remedy(id="already-changed", title=title, when="now", detail=detail, verify=_verify(situation))


def _look_at_scaling(brief: Brief) -> Remedy:
    target = scaling_target(brief.subject)
    target["resource_ids"] = target.pop("resource_id")
    return Remedy(
        id="look-at-scaling",
        title=f"See whether auto scaling governs it, then raise it to {number(brief.need)}",
        when="now",
        detail="Auto scaling could not be read, and it would undo a change made by hand. If this lists a target, "
        f"raise that target's minimum; if not, raise the capacity. {brief.sizing}",
        commands=[aws(brief.subject.observed.place, "application-autoscaling", "describe-scalable-targets", **target)],
        undo_note="It only reads.",
        verify=_verify(brief.situation),
    )


def _work_out(
    rank: int, name: str, proposal: Proposal, brief: Brief, replayer: Replayer, prices: PriceOverrides
) -> _Option:
    subject = brief.subject
    old = {lane: sibling.today for lane, sibling in subject.siblings.items() if sibling.today}
    changes = proposal.changes | _other_sides(brief, proposal)
    follow = [effect for lane, new in changes.items() for effect in effects(subject.siblings[lane], old[lane], new)]

    def distinct(field: str) -> list[str]:
        return list(dict.fromkeys(filter(None, (getattr(effect, field) for effect in follow))))

    remedy = Remedy(
        id=name,
        title=proposal.title,
        when=proposal.when,
        detail=proposal.detail,
        commands=commands(subject, old, old | changes),
        undo=commands(subject, old | changes, old),
        undo_note=" ".join(distinct("undo_note")),
        cautions=[*proposal.cautions, *_cautions(brief, changes)],
        takes=" ".join(distinct("takes")),
        reverted_by=" ".join(distinct("reverted_by")),
        terraform=distinct("terraform"),
        cloudformation=distinct("cloudformation"),
        verify=_verify(brief.situation),
        cost=cost(subject, changes, prices),
        replay=replayer.verdict(changes[subject.lane]),
    )
    return _Option(rank, remedy, proposal, all(effect.reversible for effect in follow))


def _by_hand(brief: Brief, changes: dict[Lane, Limits]) -> list[Subject]:
    """For each capacity that UpdateTable sets, the other direction, which the same call has to carry."""
    siblings = brief.subject.siblings
    return [
        siblings[Lane(index, "read" if way == "write" else "write")]
        for (index, way), new in changes.items()
        if new.provisioned and (old := siblings[Lane(index, way)].today) and new.provisioned != old.provisioned
    ]


def _other_sides(brief: Brief, proposal: Proposal) -> dict[Lane, Limits]:
    """Where both directions need more, both commands carry both, or the second would undo the first."""
    return {
        other.lane: replace(other.today, provisioned=allowed(other, brief.needs[other.lane]))
        for other in _by_hand(brief, proposal.changes)
        if other.today and settable_by_hand(other) and brief.needs.get(other.lane, 0) > other.today.at_once
    }


def _cautions(brief: Brief, changes: dict[Lane, Limits]) -> list[str]:
    subject, cautions = brief.subject, []
    switching = brief.today.provisioned and not changes[subject.lane].provisioned
    if not switching and (others := [subject.siblings[lane] for lane in changes if lane != subject.lane]):
        named = listed([f"{other.name}'s {other.lane.operation}s" for other in others])
        cautions.append(f"It also raises {named}, which would throttle too.")
    for other in _by_hand(brief, changes):
        if other.lane not in changes and other.today and not subject.other_regions:
            mover = "auto scaling" if other.scaling else "anyone"
            cautions.append(
                f"It must repeat {other.name}'s {other.lane.operation} capacity of {number(other.today.provisioned or 0)}. "
                f"If {mover} has raised that since it was read, put in the new value."
            )
    for lane, wanted in brief.situation.short_companions().items():
        if (today := subject.siblings[lane].today) and today.maximum and today.maximum < wanted:
            cautions.append(
                f"The maximum of {number(today.maximum)} on {subject.siblings[lane].name} would throttle next."
            )
    if subject.other_regions and (switching or subject.lane.operation == "write"):
        scaled = " Give auto scaling the same bounds there." if changes[subject.lane].scaling else ""
        cautions.append(f"This setting is shared with the replicas in {listed(subject.other_regions)}.{scaled}")
    if subject.scaling and subject.scaling.schedules and changes[subject.lane].scaling:
        cautions.append(
            f"The scheduled action {listed(subject.scaling.schedules)} will set the bounds again; change it too."
        )
    if any(sibling.resource and sibling.resource.status == "UPDATING" for sibling in subject.siblings.values()):
        cautions.append("The table was updating, and refuses another change until that ends.")
    return cautions

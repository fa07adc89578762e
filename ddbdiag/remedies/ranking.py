"""The remedies for one finding, best first."""

from typing import NamedTuple

from ddbdiag.dynamodb.prices import PriceOverrides
from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.model.diagnosis import Remedy, Replay
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.remedies import on_demand, provisioned
from ddbdiag.remedies.commands import scaling_target
from ddbdiag.remedies.replays import Replayer
from ddbdiag.remedies.shell import arn_of, aws
from ddbdiag.remedies.shortfall import Needs, Shortfall
from ddbdiag.remedies.sizing import Proposal, RemedyInput
from ddbdiag.remedies.write_up import verify_text, write_up
from ddbdiag.words import number

PROPOSALS = {propose.__name__.replace("_", "-"): propose for propose in (*provisioned.PROPOSALS, *on_demand.PROPOSALS)}
FIND_KEYS = "find-hot-keys"
REMEDY_NAMES = (*PROPOSALS, FIND_KEYS)
# Tried where none of a rule's own remedies suits today's settings, as after a switch of mode.
FALLBACKS = ("raise-capacity", "raise-scaling-minimum", "raise-maximum", "pre-warm", "request-quota")


class RankedRemedies(NamedTuple):
    """`fix` is the limit in each minute of the replay under the best remedy that changes one."""

    remedies: list[Remedy]
    replay_today: Replay | None = None
    fix: list[float] | None = None


class _Option(NamedTuple):
    rank: int
    remedy: Remedy
    proposal: Proposal | None = None

    @property
    def fails(self) -> bool:
        return bool(self.remedy.replay and self.remedy.replay.works is False)

    def order(self) -> tuple[bool, int, bool, float]:
        remedy = self.remedy
        return (
            self.fails,
            self.rank,
            bool(remedy.commands and not remedy.undo),
            (remedy.cost and remedy.cost.usd_a_month) or 0,
        )


def rank_remedies(
    shortfall: Shortfall,
    evaluations: list[RuleEvaluation],
    needs: Needs,
    prices: PriceOverrides,
    harmless: bool = False,
) -> RankedRemedies:
    """`trials` are the cause and then its factors. A `harmless` finding gets no change of settings."""
    setup, today = shortfall.setup, shortfall.setup.today
    if setup.gone:
        return RankedRemedies([_note("deleted", "Nothing to do", f"Since then {setup.name} has been deleted.")])
    # The cause's remedies keep their order. Its factors' come after, and tie with one another.
    named = [(rank, name, evaluations[0]) for rank, name in enumerate(evaluations[0].rule.remedies)]
    named += [(len(named), name, evaluation) for evaluation in evaluations[1:] for name in evaluation.rule.remedies]
    options = [
        _Option(rank, said) for rank, name, evaluation in named if (said := _advice(name, evaluation, shortfall))
    ]
    lasting = [option.remedy for option in options if option.remedy.when == "lasting"]
    if harmless:
        detail = "So few attempts were refused that retries absorb them. Look again if it grows or callers see errors."
        return RankedRemedies(
            [_note("no-action", "No action is needed", detail), *(it for it in lasting if not it.commands)]
        )
    if not today:
        detail = "Today's settings could not be read, and a command built on a guess could lower a capacity."
        return RankedRemedies(
            [*(option.remedy for option in options), _note("unread", "Read the settings first", detail)]
        )

    inputs, replayer = RemedyInput(shortfall, today, needs), Replayer(shortfall, today)
    as_it_is = replayer.outcome(today)
    mended = replayer.mended
    if mended and not shortfall.in_doubt and not shortfall.short_companions():
        return RankedRemedies([_already_changed(inputs, "Nothing more to change", as_it_is.text), *lasting], as_it_is)

    def propose(rank: int, name: str) -> list[_Option]:
        proposal = PROPOSALS[name](inputs)
        return [_Option(rank, write_up(name, proposal, inputs, replayer, prices), proposal)] if proposal else []

    ranks = {name: rank for rank, name, _ in reversed(named) if name in PROPOSALS}
    if mended:
        changes = propose(-1, "make-room-nearby")
    else:
        changes = [option for name, rank in ranks.items() for option in propose(rank, name)]
        if ranks and all(option.fails for option in changes):
            spare = [name for name in FALLBACKS if name not in ranks]
            changes += [option for name in spare for option in propose(min(ranks.values()), name)]
    options = sorted(options + changes, key=_Option.order)
    remedies = [option.remedy for option in options]
    may_do = replayer.changed and not (
        mended or shortfall.ongoing or replayer.outcome(today, shortfall.low_share).works is False
    )
    if today.provisioned and setup.table.scaling is None and inputs.need > today.provisioned:
        remedies.insert(0, _look_at_scaling(inputs))
    elif may_do or (replayer.changed and not changes):
        detail = "That may be enough, but the metrics cannot prove it."
        remedies.insert(0, _already_changed(inputs, "Watch before changing more", detail))
    elif shortfall.peak and ranks and (not options or options[0].fails):
        detail = "No setting that can be changed today carries this demand, so the traffic has to come down."
        remedies.insert(0, _note("shed-load", "Slow or pause the heaviest caller", detail))
    best = next((it.proposal for it in options if it.proposal and it.remedy.replay and it.remedy.replay.works), None)
    return RankedRemedies(remedies, as_it_is, replayer.run(best.changes.get(setup.lane, today)).limit if best else None)


def is_mended(shortfall: Shortfall) -> bool:
    """Whether today's settings would have stopped it."""
    return bool(shortfall.setup.today and Replayer(shortfall, shortfall.setup.today).mended)


def _note(remedy_id: str, title: str, detail: str) -> Remedy:
    return Remedy(id=remedy_id, title=title, when="now", detail=detail)


def _advice(name: str, evaluation: RuleEvaluation, shortfall: Shortfall) -> Remedy | None:
    if advice := evaluation.rule.advice.get(name):
        title, detail = evaluation.say(advice.title), evaluation.say(advice.detail)
        if title and detail and evaluation.all_hold(advice.only_if):
            return Remedy(
                id=name,
                title=title,
                when=advice.when,
                detail=detail,
                is_question=advice.is_question,
                verify=verify_text(shortfall),
            )
    elif name == FIND_KEYS and shortfall.key_command:
        return Remedy(
            id=name,
            title="Turn on Contributor Insights to name the key",
            when="now" if shortfall.ongoing else "lasting",
            detail="It records from now on, so run ddbdiag again after a few more minutes of throttling. "
            "It costs $0.50 a month for each of up to four rules, and $0.03 a million events.",
            commands=[shortfall.key_command],
            undo=[insights_command(shortfall.setup, enable=False)],
            cautions=["Key values then go to CloudWatch, where anyone with its permissions can read them."],
            takes="A few minutes.",
            reverted_by="The next CloudFormation run, if the template turns it off.",
            terraform=["aws_dynamodb_contributor_insights: mode"],
            cloudformation=["AWS::DynamoDB::Table: ContributorInsightsSpecification"],
        )
    return None


def insights_command(setup: LaneSetup, enable: bool) -> str:
    """The throttled-keys mode bills far less, but misses the writes that an index holds back."""
    index, operation = setup.lane
    mode = "ACCESSED_AND_THROTTLED_KEYS" if index and operation == "write" else "THROTTLED_KEYS"
    return aws(
        setup.observed.place,
        "dynamodb",
        "update-contributor-insights",
        table_name=arn_of(setup.observed.place, setup.table.name),
        index_name=index,
        contributor_insights_action="ENABLE" if enable else "DISABLE",
        contributor_insights_mode=mode if enable else None,
    )


def _already_changed(inputs: RemedyInput, title: str, more: str) -> Remedy:
    today, shortfall = inputs.today, inputs.shortfall
    room = number(shortfall.room(today))
    how = "switched to on-demand" if shortfall.capacity_then and not today.provisioned else "been given more room"
    if shortfall.limit == "key-range":
        how = "grown"
    detail = (
        f"Since then {inputs.setup.name} has {how}, "
        f"and now allows {room} {inputs.setup.lane.operation} units a second. {more}"
    )
    return Remedy(id="already-changed", title=title, when="now", detail=detail, verify=verify_text(shortfall))


def _look_at_scaling(inputs: RemedyInput) -> Remedy:
    target = scaling_target(inputs.setup)
    target["resource_ids"] = target.pop("resource_id")
    return Remedy(
        id="look-at-scaling",
        title=f"See whether auto scaling governs it, then raise it to {number(inputs.need)}",
        when="now",
        detail="Auto scaling could not be read, and it would undo a change made by hand. If this lists a target, "
        f"raise that target's minimum; if not, raise the capacity. {inputs.sizing(inputs.need)}",
        commands=[aws(inputs.setup.observed.place, "application-autoscaling", "describe-scalable-targets", **target)],
        undo_note="It only reads.",
        verify=verify_text(inputs.shortfall),
    )

"""The remedies for one finding, best first."""

from typing import NamedTuple

from ddbdiag.dynamodb.arn import scaling_target
from ddbdiag.dynamodb.prices import PriceOverrides
from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.model.finding import Cost, Remedy, Replay
from ddbdiag.remedies import on_demand, provisioned
from ddbdiag.remedies.insights import FIND_KEYS, find_keys
from ddbdiag.remedies.quotas import request_quota
from ddbdiag.remedies.replays import Replayer
from ddbdiag.remedies.shell import in_account
from ddbdiag.remedies.since import already_changed, fix_worked, wait_for_proof
from ddbdiag.remedies.sizing import RemedyInput
from ddbdiag.remedies.sizing_input import Needs, SizingInput
from ddbdiag.remedies.write_up import WrittenUp, verify_text, write_up
from ddbdiag.words import number

PROPOSALS = {
    propose.__name__.replace("_", "-"): propose
    for propose in (*provisioned.PROPOSALS, *on_demand.PROPOSALS, request_quota)
}
SURE_MARGIN = 1.2
LONGEST_WAIT_MINUTES = 60
REMEDY_NAMES = (*PROPOSALS, FIND_KEYS)
# Tried where none of a rule's own remedies suits today's settings, as after a switch of mode.
FALLBACKS = ("raise-capacity", "raise-scaling-minimum", "raise-maximum", "pre-warm", "request-quota")


class RankedRemedies(NamedTuple):
    """`fix` is the limit in each minute of the replay under the best remedy that changes one."""

    remedies: list[Remedy]
    replay_today: Replay | None = None
    fix: list[float] | None = None


class _Option(NamedTuple):
    """`rank` is its place in the rule's list. `change` is None for advice in words."""

    rank: int
    remedy: Remedy
    change: WrittenUp | None = None

    @property
    def fails(self) -> bool:
        return bool(self.remedy.replay and self.remedy.replay.works is False)


def _ranked(advice: list[_Option], changes: list[_Option], sizing: SizingInput, replayer: Replayer) -> list[_Option]:
    """The changes share out their places in the rule's list by merit, and those that fail come last."""

    def merit(option: _Option) -> tuple[float, ...]:
        remedy, change = option.remedy, option.change
        assert change
        if sizing.best_is == "fastest":
            return not remedy.undo, change.minutes, option.rank
        # The cheapest would often be one that only just works, and the demand is an estimate.
        if sizing.best_is == "cheapest" and replayer.carries(change.limits, min(SURE_MARGIN, sizing.headroom)):
            cost = remedy.cost or Cost("")
            return 0, (cost.usd_a_month or 0) + (cost.usd_once or 0) / 12, option.rank
        return 1, option.rank

    places = sorted(option.rank for option in changes)
    placed = [
        it._replace(rank=rank)
        for it, rank in zip(sorted(changes, key=lambda it: (it.fails, merit(it))), places, strict=True)
    ]
    return sorted(advice + placed, key=lambda option: (option.fails, option.rank))


def rank_remedies(
    sizing: SizingInput,
    evaluations: list[RuleEvaluation],
    needs: Needs,
    prices: PriceOverrides,
    harmless: bool = False,
) -> RankedRemedies:
    """`evaluations` are the cause and then its factors. A `harmless` finding gets no change of settings."""
    setup, today = sizing.setup, sizing.setup.today
    if setup.gone:
        return RankedRemedies([_note("deleted", "Nothing to do", f"Since then {setup.name} has been deleted.")])
    # The cause's remedies keep their order. Its factors' come after, and tie with one another.
    named = [(rank, name, evaluations[0]) for rank, name in enumerate(evaluations[0].rule.remedies)]
    named += [(len(named), name, evaluation) for evaluation in evaluations[1:] for name in evaluation.rule.remedies]
    options = [
        _Option(-2 if _leads(name, evaluation) else rank, said)
        for rank, name, evaluation in named
        if (said := _advice(name, evaluation, sizing))
    ]
    lasting = [option.remedy for option in options if option.remedy.when == "lasting"]
    if harmless:
        detail = "It was so small or so brief that retries absorb it. Look again if it grows or callers see errors."
        return RankedRemedies(
            [_note("no-action", "No action is needed", detail), *(it for it in lasting if not it.commands)]
        )
    if not today:
        detail = "Today's settings could not be read, and a command built on a guess could lower a capacity."
        return RankedRemedies(
            [*(option.remedy for option in options), _note("unread", "Read the settings first", detail)]
        )

    inputs, replayer = RemedyInput(sizing, today, needs), Replayer(sizing, today)
    as_it_is = replayer.outcome(today)
    already_fixed = replayer.already_fixed and sizing.recovery != "not-enough"
    if sizing.recovery == "confirmed":
        return RankedRemedies([fix_worked(inputs, prices), *lasting], as_it_is)
    if already_fixed and sizing.recovery != "waiting" and not sizing.in_doubt and not sizing.short_companions():
        return RankedRemedies(
            [already_changed(inputs, "Today's settings are enough", as_it_is.text), *lasting], as_it_is
        )

    def propose(rank: int, name: str) -> list[_Option]:
        proposal = PROPOSALS[name](inputs)
        written = proposal and write_up(name, proposal, inputs, replayer, prices)
        return [_Option(rank, written.remedy, written)] if written else []

    ranks = {name: rank for rank, name, _ in reversed(named) if name in PROPOSALS}
    if already_fixed:
        changes = propose(-1, "make-room-nearby")
    else:
        changes = [option for name, rank in ranks.items() for option in propose(rank, name)]
        if ranks and all(option.fails for option in changes):
            spare = [name for name in FALLBACKS if name not in ranks]
            changes += [option for name in spare for option in propose(min(ranks.values()), name)]
    options = _ranked(options, changes, sizing, replayer)
    remedies = [option.remedy for option in options]
    too_slow = sizing.ongoing and options and options[0].change and options[0].change.minutes > LONGEST_WAIT_MINUTES
    may_do = replayer.changed and not (
        already_fixed
        or sizing.ongoing
        or sizing.recovery == "not-enough"
        or replayer.outcome(today, sizing.low_share).works is False
    )
    if today.provisioned and setup.table.scaling is None and inputs.need > today.provisioned:
        remedies.insert(0, _look_at_scaling(inputs))
    elif sizing.recovery == "waiting":
        remedies.insert(0, wait_for_proof(inputs))
    elif may_do or (replayer.changed and not changes):
        detail = "That may be enough, but the metrics cannot prove it."
        remedies.insert(0, already_changed(inputs, "Watch before changing more", detail))
    elif sizing.peak and ranks and (not options or options[0].fails or too_slow):
        detail = "No setting that can be changed now carries this demand, so the traffic has to come down."
        remedies.insert(0, _note("shed-load", "Slow or pause the heaviest caller", detail))
    best = next((it.change for it in options if it.change and replayer.carries(it.change.limits)), None)
    return RankedRemedies(remedies, as_it_is, replayer.run(best.limits).limit if best else None)


def is_already_fixed(sizing: SizingInput) -> bool:
    """Whether today's settings would have stopped it."""
    if sizing.recovery in ("confirmed", "not-enough"):
        return sizing.recovery == "confirmed"
    return bool(sizing.setup.today and Replayer(sizing, sizing.setup.today).already_fixed)


def _note(remedy_id: str, title: str, detail: str) -> Remedy:
    return Remedy(id=remedy_id, title=title, when="now", detail=detail)


def _advice(name: str, evaluation: RuleEvaluation, sizing: SizingInput) -> Remedy | None:
    if advice := evaluation.rule.advice.get(name):
        title, detail = evaluation.say(advice.title), evaluation.say(advice.detail)
        if title and detail and evaluation.all_hold(advice.only_if):
            return Remedy(
                id=name,
                title=title,
                when=advice.when,
                detail=detail,
                is_question=advice.is_question,
                verify=verify_text(sizing),
            )
    elif name == FIND_KEYS and sizing.key_change:
        return find_keys(sizing.setup, sizing.key_change, sizing.ongoing)
    return None


def _leads(name: str, evaluation: RuleEvaluation) -> bool:
    advice = evaluation.rule.advice.get(name)
    return bool(advice and advice.first_if and evaluation.all_hold(advice.first_if))


def _look_at_scaling(inputs: RemedyInput) -> Remedy:
    target = scaling_target(inputs.setup.table.name, *inputs.setup.lane)
    target["resource_ids"] = target.pop("resource_id")
    return Remedy(
        id="look-at-scaling",
        title=f"See whether auto scaling governs it, then raise it to {number(inputs.need)}",
        when="now",
        detail="Auto scaling could not be read, and it would undo a change made by hand. If this lists a target, "
        f"raise that target's minimum; if not, raise the capacity. {inputs.amounts_to(inputs.need)}",
        commands=[
            in_account(inputs.setup.observed.place, "application-autoscaling", "describe-scalable-targets", **target)
        ],
        undo_note="It only reads.",
        verify=verify_text(inputs.sizing),
    )

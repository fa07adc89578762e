"""The remedies for each finding of one table, best first. Those that change a setting come from one search."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from ddbdiag.config import Config
from ddbdiag.dynamodb.units import rounded_up
from ddbdiag.engine.evaluation import RuleEvaluation
from ddbdiag.model.finding import PROVING_MINUTES, Remedy, Replay
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.remedies import since
from ddbdiag.remedies.changes import LimitsByLane
from ddbdiag.remedies.demand import demand_of
from ddbdiag.remedies.describe import history
from ddbdiag.remedies.insights import find_keys
from ddbdiag.remedies.names import FIND_KEYS, SEARCHED
from ddbdiag.remedies.relief import ready
from ddbdiag.remedies.search import Option, SettingsSearch
from ddbdiag.remedies.sizing_input import SizingInput
from ddbdiag.remedies.steps import look_at_scaling, repair_scaling, request_quota
from ddbdiag.remedies.write_up import write_up


class RankedRemedies(NamedTuple):
    """`fix` is the limit in each minute of the incident's curve, under the first change that works."""

    remedies: list[Remedy]
    replay_today: Replay | None = None
    fix: list[float] | None = None


class Saving(NamedTuple):
    """`lane` is the one that saves most."""

    remedy: Remedy
    option: Option
    lane: Lane
    usd_a_month: float


class _Entry(NamedTuple):
    """`rank` is its place in the rule's list."""

    rank: int
    remedy: Remedy
    option: Option | None = None

    @property
    def fails(self) -> bool:
        return bool(self.remedy.replay and self.remedy.replay.works is False)


class TableAdvice:
    """`sizings` are of all the table's incidents."""

    def __init__(self, setup: LaneSetup, sizings: list[SizingInput], config: Config) -> None:
        self._setup, self._sizings, self._config = setup, sizings, config
        self._written: dict[tuple[Lane, tuple[object, ...]], Remedy] = {}

    @cached_property
    def search(self) -> SettingsSearch:
        """Only for a table whose settings are known."""
        demand = demand_of(self._setup, self._sizings, self._config.sdk_attempts)
        return SettingsSearch(demand, self._config.prices, self._config.headroom)

    def saving(self) -> Saving | None:
        if not (self._setup.table_today and self.search.savings):
            return None
        today, best = self.search.today, self.search.savings[0]
        lane = max(best.changes, key=lambda key: today.trials[key].usd_a_month - best.trials[key].usd_a_month)
        remedy = write_up(self.search, lane, best)
        remedy.detail += f" {history(self.search.lanes[lane])}"
        remedy.verify = "No throttling should follow. Run `ddbdiag diagnose` after the table's next busy hours."
        return Saving(remedy, best, lane, today.usd_a_month - best.usd_a_month)

    def remedy_for(self, changes: LimitsByLane) -> Remedy:
        """Any change to today's settings, written up, for a caller whose title will name all of it."""
        return write_up(self.search, None, self.search.trial(changes))

    def remedies(self, sizing: SizingInput, evaluations: list[RuleEvaluation]) -> RankedRemedies:
        """`evaluations` are the cause and then its factors."""
        if sizing.setup.gone:
            return RankedRemedies(
                [_note("deleted", "Nothing to do", f"Since then {sizing.setup.name} has been deleted.")]
            )
        named = _named(evaluations)
        entries = sorted((entry for item in named for entry in _in_words(*item, sizing)), key=lambda entry: entry.rank)
        advice = [entry.remedy for entry in entries]
        lasting = [remedy for remedy in advice if remedy.when == "lasting"]
        if sizing.harmless:
            detail = "It was so small or so brief that retries absorb it. Look again if it grows or callers see errors."
            unhurried = [remedy for remedy in lasting if not remedy.commands]
            return RankedRemedies([_note("no-action", "No action is needed", detail), *unhurried])
        if not sizing.setup.today:
            detail = "Today's settings could not be read, and a command built on a guess could lower a capacity."
            return RankedRemedies([*advice, _note("unread", "Read the settings first", detail)])
        as_it_is = since.replay_today(sizing)
        if settled := self._settled(sizing, as_it_is):
            return RankedRemedies([settled, *lasting], as_it_is)
        return self._with_changes(sizing, {name: rank for rank, name, _ in reversed(named)}, entries)._replace(
            replay_today=as_it_is
        )

    def _settled(self, sizing: SizingInput, as_it_is: Replay) -> Remedy | None:
        if sizing.recovery == "confirmed":
            return since.fix_worked(sizing, self._config.prices)
        if (
            sizing.recovery == "waiting"
            or sizing.in_doubt
            or sizing.short_companions()
            or not since.is_already_fixed(sizing)
        ):
            return None
        return since.already_changed(sizing, "Today's settings are enough", as_it_is.text)

    def _with_changes(self, sizing: SizingInput, ranks: dict[str, int], advice: list[_Entry]) -> RankedRemedies:
        changes = [
            entry._replace(remedy=structs.replace(entry.remedy, verify=since.verify_text(sizing)))
            for entry in (() if sizing.cannot_recur else self._changes(sizing, ranks))
        ]
        entries = sorted(advice + changes, key=lambda entry: (entry.fails, entry.rank))
        first = self._first_step(sizing, entries, changes)
        best = next((entry.option for entry in entries if entry.option and not entry.fails), None)
        fix = since.replay_incident(sizing, best.limits[sizing.setup.lane]).limit if best and sizing.curve else None
        return RankedRemedies([*filter(None, [first]), *(entry.remedy for entry in entries)], None, fix)

    def _changes(self, sizing: SizingInput, ranks: dict[str, int]) -> Iterator[_Entry]:
        if since.is_already_fixed(sizing):
            yield from self._room_nearby(sizing)
            return
        rank = min((ranks[name] for name in SEARCHED if name in ranks), default=None)
        if rank is not None and (sizing.peak or sizing.only_on_demand_helps):
            yield from (_Entry(rank, *written) for written in self._settings(sizing))
        if sizing.scaling_stood_still and (repair := repair_scaling(sizing.setup)):
            yield _Entry(rank or 0, repair)
        if "remove-maximum" in ranks:
            yield from self._without_maximum(sizing.setup, ranks["remove-maximum"])
        if sizing.peak and ranks.keys() & {*SEARCHED, "request-quota"}:
            yield from self._quota_request(sizing, ranks.get("request-quota", len(ranks)))

    def _settings(self, sizing: SizingInput) -> Iterator[tuple[Remedy, Option]]:
        """Quick relief, unless the lasting fix gives it just as soon; then the lasting fix, and the other mode."""
        lane = sizing.setup.lane
        options = self.search.options_for(lane)
        if relief := self._relief(sizing, options):
            yield structs.replace(write_up(self.search, lane, relief, sizing), when="now", role="quick-relief"), relief
        for option in options:
            remedy = self._write_up(lane, option)
            if option is options[0]:
                when = "now" if sizing.urgent and not relief else remedy.when
                yield structs.replace(remedy, when=when, role="lasting-fix"), option
            elif not relief or option.changes != relief.changes:
                yield remedy, option

    def _relief(self, sizing: SizingInput, options: list[Option]) -> Option | None:
        """On demand, the lasting fix acts at once."""
        if not (sizing.urgent and sizing.peak) or self.search.today.is_on_demand:
            return None
        needs = self._needs(sizing)
        relief = self.search.trial({lane: ready(self._setup.siblings[lane], needs[lane]) for lane in needs})
        is_needless = options and _gives(options[0], relief.changes, self.search.today)
        return relief if sizing.setup.lane in relief.changes and not is_needless else None

    def _without_maximum(self, setup: LaneSetup, rank: int) -> Iterator[_Entry]:
        # On one replica, -1 is stored as it is and removes nothing.
        if setup.today and setup.today.maximum and not (setup.has_overrides and setup.lane.operation == "read"):
            fix = self.search.fix_for(setup.lane) or self.search.today
            option = self.search.trial(fix.changes | {setup.lane: replace(fix.limits[setup.lane], maximum=None)})
            yield _Entry(rank, self._write_up(setup.lane, option), option)

    def _needs(self, sizing: SizingInput) -> dict[Lane, int]:
        """Of all that is urgent, so that no command in a report takes back what another gave."""
        needs: dict[Lane, int] = {}
        for other in (sizing, *(other for other in self._sizings if other.urgent and not other.harmless)):
            for lane, peak in {other.setup.lane: other.peak or 0, **other.short_companions()}.items():
                if peak and lane in self.search.lanes:
                    needs[lane] = max(needs.get(lane, 0), rounded_up(peak * other.headroom))
        return needs

    def _room_nearby(self, sizing: SizingInput) -> Iterator[_Entry]:
        """For a lane that has been fixed, while its table or another index has not."""
        for lane in list(sizing.short_companions())[:1]:
            if fix := self.search.fix_for(lane):
                remedy = self._write_up(lane, fix)
                detail = f"The writes that {sizing.setup.name} held back would now throttle elsewhere. {remedy.detail}"
                yield _Entry(-1, structs.replace(remedy, id="make-room-nearby", detail=detail, role="lasting-fix"), fix)

    def _quota_request(self, sizing: SizingInput, rank: int) -> Iterator[_Entry]:
        lane = sizing.setup.lane
        needs = {key: units for key, units in self._needs(sizing).items() if key.operation == lane.operation}
        needs[lane] = max(needs[lane], sizing.refused_raise, self.search.lanes[lane].need)
        if remedy := request_quota(self.search, lane, needs):
            yield _Entry(rank, structs.replace(remedy, when="now" if sizing.ongoing else "lasting"))

    def _write_up(self, lane: Lane, option: Option) -> Remedy:
        """A problem's incidents share their fix, so it is written up once."""
        if (key := (lane, tuple(option.changes.items()))) not in self._written:
            self._written[key] = write_up(self.search, lane, option)
        return self._written[key]

    def _first_step(self, sizing: SizingInput, entries: list[_Entry], changes: list[_Entry]) -> Remedy | None:
        """What has to come before any change."""
        if look := look_at_scaling(sizing.setup, rounded_up(sizing.headroom * (sizing.peak or 0))):
            return look
        if sizing.recovery == "waiting":
            more = f"It takes {PROVING_MINUTES} clean minutes to know. `ddbdiag diagnose --follow` waits for them."
            return since.already_changed(sizing, "Wait: the fix has not shown yet", more)
        if since.has_more_room(sizing) and (not changes or since.may_be_fixed(sizing)):
            return since.already_changed(
                sizing, "Watch before changing more", "That may be enough, but the metrics cannot prove it."
            )
        is_too_slow = sizing.ongoing and changes and entries[0].remedy.id == "request-quota"
        if sizing.peak and changes and (entries[0].fails or is_too_slow):
            detail = "No setting that can be changed now carries this demand, so the traffic has to come down."
            return _note("shed-load", "Slow or pause the heaviest caller", detail)
        return None


def _named(evaluations: list[RuleEvaluation]) -> list[tuple[int, str, RuleEvaluation]]:
    """With their ranks. The cause's remedies keep their order. Its factors' come after, and tie with one another."""
    cause, *factors = evaluations
    named = [(rank, name, cause) for rank, name in enumerate(cause.rule.remedies)]
    return named + [(len(named), name, factor) for factor in factors for name in factor.rule.remedies]


def _gives(option: Option, relief: LimitsByLane, today: Option) -> bool:
    """Whether the option serves as much at once as the relief would, with no switch of mode, and lowers nothing."""
    is_as_much = not option.is_on_demand and all(
        option.limits[lane].at_once >= limits.at_once for lane, limits in relief.items()
    )
    return is_as_much and all(new.at_once >= today.limits[lane].at_once for lane, new in option.changes.items())


def _note(remedy_id: str, title: str, detail: str) -> Remedy:
    return Remedy(id=remedy_id, title=title, when="now", detail=detail)


def _in_words(rank: int, name: str, evaluation: RuleEvaluation, sizing: SizingInput) -> Iterator[_Entry]:
    """The rule's advice of this name, if it applies."""
    if advice := evaluation.rule.advice.get(name):
        title, detail = evaluation.say(advice.title), evaluation.say(advice.detail)
        if title and detail and evaluation.all_hold(advice.only_if):
            verify = since.verify_text(sizing)
            remedy = Remedy(
                id=name, title=title, when=advice.when, detail=detail, is_question=advice.is_question, verify=verify
            )
            yield _Entry(-2 if advice.first_if and evaluation.all_hold(advice.first_if) else rank, remedy)
    elif name == FIND_KEYS and sizing.key_change:
        yield _Entry(rank, find_keys(sizing.setup, sizing.key_change, sizing.ongoing))

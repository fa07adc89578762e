"""A launch's one plan: an entry for each table at risk, and one script for them all."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property

from msgspec.structs import replace

from ddbdiag.analysis.traffic import LaneTraffic
from ddbdiag.audit.preparation import PREPARE, preparation, prepared_limits
from ddbdiag.audit.risks import HOT_KEY_RISK, TableRisks
from ddbdiag.audit.script import script
from ddbdiag.config import Config
from ddbdiag.dynamodb.limits import PARTITION_UNITS
from ddbdiag.dynamodb.prices import HOURS_A_MONTH
from ddbdiag.dynamodb.replay import Limits
from ddbdiag.dynamodb.units import rounded_up
from ddbdiag.model.diagnosis import Launch
from ddbdiag.model.finding import Cost, Remedy, Replay, Risk
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.outcome.severity import risk_severity, worst_severity
from ddbdiag.remedies.account_quota import QuotaExcess, account_quota_excess
from ddbdiag.remedies.commands import ACCOUNT_QUOTA_CODES, quota_command
from ddbdiag.remedies.cost import cost
from ddbdiag.remedies.write_up import HELD_DOWN
from ddbdiag.words import counted, dollars, listed, number, significant

Entry = tuple[Risk, LaneTraffic]


class _LaunchTable:
    def __init__(self, table: TableRisks, risks: list[Entry], expect: float, config: Config) -> None:
        self._expect, self._config, self._advice = expect, config, table.advice
        self._risks = sorted(risks, key=self._throttles_at)
        self.setup = self._risks[0][1].setup
        self._unsized = {risk.lane: cause for risk, _ in risks if (cause := table.unsized_cause(risk.lane))}
        self._hot = {risk.lane for risk, _ in risks if risk.cause == HOT_KEY_RISK}
        peaks = {risk.lane: self._expected_peak(traffic) for risk, traffic in risks if risk.cause != HOT_KEY_RISK}
        self._peaks = {lane: peak for lane, peak in peaks.items() if peak}
        self.shared_earlier: set[Lane] = set()  # with another replica, whose entry has the price
        self.needs = {lane: rounded_up(config.headroom * peak) for lane, peak in self._peaks.items()}

    def _throttles_at(self, entry: Entry) -> float:
        risk, traffic = entry
        if risk.cause == HOT_KEY_RISK and traffic.key_utilization:
            return 1 / traffic.key_utilization
        multiple = traffic.ready_units / traffic.peak if traffic.ready_units and traffic.peak else self._expect
        return min(1, multiple) if traffic.throttling.cause else multiple

    def _expected_peak(self, traffic: LaneTraffic) -> float:
        """A partition that is full already takes no more at a launch, so only the rest grows."""
        lane, peak = traffic.setup.lane, traffic.peak or 0
        is_full = lane in self._unsized and self._unsized[lane].signals["limit"] == "key-range"
        on_partition = min(peak, PARTITION_UNITS[lane.operation]) if is_full else 0
        return self._expect * (peak - on_partition) + on_partition

    @cached_property
    def changes(self) -> dict[Lane, Limits]:
        return prepared_limits(self.setup, self.needs, self._config.headroom)

    @cached_property
    def _too_small(self) -> list[LaneSetup]:
        """The lanes that even the script leaves below their expected peak."""
        setups = (self.setup.siblings[lane] for lane in self._peaks)
        return [setup for setup in setups if self._served_afterwards(setup) < self._peaks[setup.lane]]

    def _served_afterwards(self, setup: LaneSetup) -> float:
        if not setup.today:
            return 0
        new = self.changes.get(setup.lane, setup.today)
        return min(setup.today.quota, max(new.at_once, new.scaling.minimum if new.scaling else 0))

    def raised_capacities(self) -> Iterator[tuple[LaneSetup, int]]:
        for lane, units in self.needs.items():
            setup = self.setup.siblings[lane]
            if setup.today and setup.today.provisioned and units > setup.today.provisioned:
                yield setup, units

    def not_fixed(self) -> Iterator[str]:
        name, troubles = self.setup.table.name, dict.fromkeys(self._hot, "a hot key")
        for lane, cause in self._unsized.items():
            unsized = f"throttling that cannot be sized ({cause.rule.title.lower()})"
            troubles[lane] = "a hot key" if cause.signals["limit"] == "key-range" else unsized
        for lane, trouble in sorted(troubles.items(), key=str):
            where = f"{lane.operation}s of index {lane.index_name}" if lane.index_name else f"its {lane.operation}s"
            yield f"{name} has {trouble} on {where}. No command here fixes that."
        for setup in self._too_small:
            is_unread = not setup.today or (setup.today.provisioned and setup.table.scaling is None)
            why = (
                "its settings could not all be read"
                if is_unread
                else "AWS's quota allows no more. The script asks for a higher one; audit again once it is granted"
            )
            yield f"{name} stays short of {setup.lane.operation} throughput, since {why}."

    def entry(self) -> Entry:
        (lead, traffic), risks = self._risks[0], [risk for risk, _ in self._risks]
        throttles_at = self._throttles_at(self._risks[0])
        entry = replace(
            lead,
            severity=risk_severity(worst_severity(risk.severity for risk in risks), throttles_at < self._expect),
            evidence=[*lead.evidence, *(risk.headline for risk in risks[1:])],
            remedies=self._remedies() or lead.remedies[:1],
            throttles_at=significant(throttles_at),
        )
        return entry, traffic

    def _remedies(self) -> list[Remedy]:
        """The change of settings, and then the advice for what no setting cures."""
        uncured = (risk for risk, _ in self._risks if risk.lane in self._unsized or risk.cause == HOT_KEY_RISK)
        advice = {remedy.id: remedy for risk in uncured for remedy in risk.remedies if not remedy.commands}
        return [self._preparation(), *advice.values()] if self.changes else list(advice.values())

    def _preparation(self) -> Remedy:
        """What replicas share is paid for once. Only auto scaling has to be told of it in each Region."""
        own = {lane: new for lane, new in self.changes.items() if lane not in self.shared_earlier}
        if not (changes := own | {lane: new for lane, new in self.changes.items() if new.scaling}):
            detail = "Its replicas share these settings, so the script sets them once."
            return Remedy(id=PREPARE, title="The change to another replica covers it", when="now", detail=detail)
        remedy = preparation(self.setup, changes, self._replay(), self._advice)
        remedy.cost = cost(self._advice.search, self._advice.search.trial(own))
        return remedy

    def _replay(self) -> Replay:
        if self._unsized:
            return Replay(HELD_DOWN)
        if self._too_small:
            return Replay(f"Not enough for {self._expect:g} times the peak.", False)
        if self._hot:
            return Replay("It carries the table's traffic as a whole, but does nothing for the hot key.")
        if any(risk.demand and risk.demand.open_ended for risk, _ in self._risks):
            return Replay(
                "It carries all the demand that could be seen, but this table has throttled and may want more."
            )
        return Replay(f"The table can then serve {self._expect:g} times its peak at once.", True, 0)


def plan_launch(
    found: list[tuple[TableRisks, list[Entry]]], expect: float, config: Config
) -> tuple[list[Entry], Launch]:
    """The entries are ordered by the multiple at which each table first throttles. A launch lists no savings."""
    at_risk = ((table, [entry for entry in entries if entry[0].severity != "info"]) for table, entries in found)
    tables = [_LaunchTable(table, entries, expect, config) for table, entries in at_risk if entries]
    _agree_across_replicas(tables)
    entries = sorted((table.entry() for table in tables), key=lambda entry: (entry[0].throttles_at, entry[0].id))
    return entries, _launch(tables, [risk for risk, _ in entries if risk.remedies and risk.remedies[0].commands])


def _launch(tables: list[_LaunchTable], scripted: list[Risk]) -> Launch:
    excesses = account_quota_excess(capacity for table in tables for capacity in table.raised_capacities())
    commands = {_quota_request(excess): "account-quota" for excess in excesses}
    commands |= _named(scripted, lambda remedy: remedy.commands)
    undo = _named(scripted[::-1], lambda remedy: remedy.undo)
    return Launch(
        commands=list(commands),
        undo=list(undo),
        script=script(commands.items()),
        undo_script=script(undo.items()),
        cost=_total([risk.remedies[0].cost for risk in scripted if risk.remedies[0].cost]),
        cautions=[*map(_quota_caution, excesses), *_cautions(tables, scripted)],
        not_fixed=[sentence for table in tables for sentence in table.not_fixed()],
    )


def _named(risks: list[Risk], commands_of: Callable[[Remedy], list[str]]) -> dict[str, str]:
    """The commands of each risk's first remedy, with the table that each is for."""
    return {
        command: f"{risk.account}/{risk.region}/{risk.table}"
        for risk in risks
        for command in commands_of(risk.remedies[0])
    }


def _cautions(tables: list[_LaunchTable], scripted: list[Risk]) -> Iterator[str]:
    if len(accounts := sorted({risk.account for risk in scripted})) > 1:
        yield (
            f"The script changes tables in {counted(len(accounts), 'account')}: {listed(accounts)}. Run it once in "
            "each, with that account's credentials. Each run ends by naming the tables that it could not change."
        )
    if any(risk.remedies[0].cost and risk.remedies[0].cost.usd_once for risk in scripted):
        yield "Pre-warming cannot be undone."
    if any(new.provisioned for table in tables for new in table.changes.values()):
        yield "The script and its undo repeat today's settings. Audit again just before you run it."


def _agree_across_replicas(tables: list[_LaunchTable]) -> None:
    """Replicas share their write settings, so a later command must not take back what an earlier one gave."""
    replicas: dict[tuple[str, str, frozenset[str], Lane], list[_LaunchTable]] = defaultdict(list)
    for table in tables:
        for lane in table.needs:
            place, others = table.setup.observed.place, table.setup.siblings[lane].shared_with
            replicas[place.account, table.setup.table.name, frozenset([place.region, *others]), lane].append(table)
    for (*_, lane), sharing in replicas.items():
        largest = max(table.needs[lane] for table in sharing)
        for table in sharing:
            table.needs[lane] = largest
        for table in sharing[1:]:
            table.shared_earlier.add(lane)


def _quota_request(excess: QuotaExcess) -> str:
    codes = ACCOUNT_QUOTA_CODES[excess.setup.lane.operation]
    return quota_command(excess.setup.observed.place, codes, excess.needed_quota)


def _quota_caution(excess: QuotaExcess) -> str:
    return (
        f"Together the tables need a {excess.setup.lane.operation} quota of {number(excess.needed_quota)} in "
        f"{excess.setup.observed.place.key}. The script asks for it first. Until AWS grants it, which takes a day or "
        "two, some later commands will be refused."
    )


def _total(costs: list[Cost]) -> Cost:
    month = round(sum(part.usd_a_month or 0 for part in costs), 2)
    once = round(sum(part.usd_once or 0 for part in costs), 2)
    parts = []
    if month > 0:
        parts.append(f"{dollars(month / HOURS_A_MONTH)} an hour until it is undone ({dollars(month)} a month)")
    if once > 0:
        parts.append(f"{dollars(once)} once")
    said = f"It costs about {listed(parts)}." if parts else "It has no standing cost."
    return Cost(f"{said} On-demand tables also pay for the traffic itself.", month or None, None, once or None)

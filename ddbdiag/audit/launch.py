"""A launch's one plan: an entry for each table at risk, and one script for them all."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from ddbdiag.analysis.traffic import LaneTraffic
from ddbdiag.audit.preparation import PREPARE, preparation, prepared_limits
from ddbdiag.audit.risks import HELD_DOWN, TableRisks
from ddbdiag.config import Config
from ddbdiag.dynamodb.limits import PARTITION_UNITS, Operation
from ddbdiag.dynamodb.prices import HOURS_A_MONTH
from ddbdiag.dynamodb.replay import Limits
from ddbdiag.model.diagnosis import Launch
from ddbdiag.model.finding import Cost, Remedy, Replay, Risk
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane
from ddbdiag.outcome.severity import risk_severity, worst_severity
from ddbdiag.remedies.commands import ACCOUNT_QUOTA_CODES, quota_command
from ddbdiag.remedies.cost import cost
from ddbdiag.remedies.sizing_input import Needs, rounded_up
from ddbdiag.words import dollars, listed, number, significant

Entry = tuple[Risk, LaneTraffic]


class _LaunchTable:
    def __init__(self, table: TableRisks, risks: list[Entry], expect: float, config: Config) -> None:
        self._table, self._expect, self._config = table, expect, config
        self._risks = sorted(risks, key=lambda entry: self._throttles_at(entry[1]))
        self.setup = self._risks[0][1].setup
        self.unsized = {it.setup.lane: cause for _, it in risks if (cause := table.unsized_cause(it.setup.lane))}
        self._peaks = {it.setup.lane: peak for _, it in risks if (peak := self._expected_peak(it))}
        self.shared_earlier: set[Lane] = set()  # with another replica, whose entry has the price
        self.needs: Needs = {lane: rounded_up(config.headroom * peak) for lane, peak in self._peaks.items()}

    def _throttles_at(self, traffic: LaneTraffic) -> float:
        multiple = traffic.ready_units / traffic.peak if traffic.ready_units and traffic.peak else self._expect
        return min(1, multiple) if traffic.throttling.cause else multiple

    def _expected_peak(self, traffic: LaneTraffic) -> float:
        """A hot partition takes no more at a launch, so only the rest grows."""
        lane, peak = traffic.setup.lane, traffic.peak or 0
        is_hot = lane in self.unsized and self.unsized[lane].signals["limit"] == "key-range"
        hot = min(peak, PARTITION_UNITS[lane.operation]) * is_hot
        return self._expect * (peak - hot) + hot

    @cached_property
    def changes(self) -> dict[Lane, Limits]:
        return prepared_limits(self.setup, self.needs, self._config.headroom)

    @cached_property
    def _too_small(self) -> list[LaneSetup]:
        """The lanes that even the script leaves below their expected peak."""
        setups = (self.setup.siblings[lane] for lane in self._peaks)
        return [it for it in setups if self._served_afterwards(it) < self._peaks[it.lane]]

    def _served_afterwards(self, setup: LaneSetup) -> float:
        if not setup.today:
            return 0
        new = self.changes.get(setup.lane, setup.today)
        return min(setup.today.quota, max(new.at_once, new.scaling.minimum if new.scaling else 0))

    def not_fixed(self) -> Iterator[str]:
        name = self.setup.table.name
        for lane, cause in self.unsized.items():
            unsized = f"throttling that cannot be sized ({cause.rule.title.lower()})"
            what = "a hot key" if cause.signals["limit"] == "key-range" else unsized
            where = f"{lane.operation}s of index {lane.index_name}" if lane.index_name else f"its {lane.operation}s"
            yield f"{name} has {what} on {where}. No command here fixes that."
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
        advice = {it.id: it for risk in risks if risk.lane in self.unsized for it in risk.remedies if not it.commands}
        remedies = [*advice.values()] if self.changes or advice else lead.remedies[:1]
        if self.changes:
            remedies.insert(0, self._preparation())
        others, throttles_at = (risk.headline for risk in risks[1:]), self._throttles_at(traffic)
        entry = replace(
            lead,
            severity=risk_severity(worst_severity(risk.severity for risk in risks), throttles_at < self._expect),
            evidence=[*lead.evidence, *others],
            remedies=remedies,
            throttles_at=significant(throttles_at),
        )
        return entry, traffic

    def _preparation(self) -> Remedy:
        """What replicas share is paid for once. Only auto scaling has to be told of it in each Region."""
        own = {lane: new for lane, new in self.changes.items() if lane not in self.shared_earlier}
        if not (changes := own | {lane: new for lane, new in self.changes.items() if new.scaling}):
            detail = "Its replicas share these settings, so the script sets them once."
            return Remedy(id=PREPARE, title="The change to another replica covers it", when="now", detail=detail)
        remedy = preparation(self.setup, changes, self._replay(), self._config.prices)
        remedy.cost = cost(self.setup, own, self._config.prices)
        return remedy

    def _replay(self) -> Replay:
        if self.unsized:
            return Replay(HELD_DOWN)
        if self._too_small:
            return Replay(f"Not enough for {self._expect:g} times the peak.", False)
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
    firsts = [risk.remedies[0] for risk, _ in entries if risk.remedies and risk.remedies[0].commands]
    requests, warnings = _account_quotas(tables)
    if any(remedy.cost and remedy.cost.usd_once for remedy in firsts):
        warnings.append("Pre-warming cannot be undone.")
    if any(new.provisioned for table in tables for new in table.changes.values()):
        warnings.append("The script and its undo repeat today's settings. Audit again just before you run it.")
    launch = Launch(
        commands=list(dict.fromkeys([*requests, *(command for remedy in firsts for command in remedy.commands)])),
        undo=list(dict.fromkeys(command for remedy in reversed(firsts) for command in remedy.undo)),
        cost=_total([remedy.cost for remedy in firsts if remedy.cost]),
        cautions=warnings,
        not_fixed=[sentence for table in tables for sentence in table.not_fixed()],
    )
    return entries, launch


def _agree_across_replicas(tables: list[_LaunchTable]) -> None:
    """Replicas share their write settings, so a later command must not take back what an earlier one gave."""
    replicas: dict[tuple[str, str, frozenset[str], Lane], list[_LaunchTable]] = defaultdict(list)
    for table, lane in ((it, lane) for it in tables for lane in it.needs):
        place, others = table.setup.observed.place, table.setup.siblings[lane].shared_with
        replicas[place.account, table.setup.table.name, frozenset([place.region, *others]), lane].append(table)
    for (*_, lane), sharing in replicas.items():
        largest = max(table.needs[lane] for table in sharing)
        for table in sharing:
            table.needs[lane] = largest
            table.shared_earlier |= set() if table is sharing[0] else {lane}


def _account_quotas(tables: list[_LaunchTable]) -> tuple[list[str], list[str]]:
    """The requests and the warnings, wherever the tables together would pass an account's quota."""
    added, examples = Counter[tuple[str, Operation]](), dict[tuple[str, Operation], LaneSetup]()
    for table in tables:
        for lane, units in table.needs.items():
            setup = examples[table.setup.observed.place.key, lane.operation] = table.setup.siblings[lane]
            provisioned = setup.today and setup.today.provisioned
            added[setup.observed.place.key, lane.operation] += max(0, units - provisioned) if provisioned else 0
    requests, warnings = [], []
    for (place, operation), setup in examples.items():
        if (beyond := added[place, operation] - setup.account_room) > 0:
            wanted = rounded_up(setup.account_quota + beyond)
            requests.append(quota_command(setup.observed.place, ACCOUNT_QUOTA_CODES[operation], wanted))
            warnings.append(
                f"Together the tables need a {operation} quota of {number(wanted)} in {place}. The script asks for it "
                "first. Until AWS grants it, which takes a day or two, some later commands will be refused."
            )
    return requests, warnings


def _total(costs: list[Cost]) -> Cost:
    month, once = (round(sum(getattr(it, part) or 0 for it in costs), 2) for part in ("usd_a_month", "usd_once"))
    parts = [f"{dollars(month / HOURS_A_MONTH)} an hour until it is undone ({dollars(month)} a month)"] * (month > 0)
    parts += [f"{dollars(once)} once"] * (once > 0)
    said = f"It costs about {listed(parts)}." if parts else "It has no standing cost."
    return Cost(f"{said} On-demand tables also pay for the traffic itself.", month or None, None, once or None)

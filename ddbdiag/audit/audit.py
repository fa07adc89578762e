"""An audit's risks, ranked, and the use of every lane."""

from collections.abc import Iterable, Iterator

from ddbdiag.analysis.traffic import LaneTraffic
from ddbdiag.audit.caveats import caveats, idle_tables, undecided_peaks, unknown_prices, unseen_keys
from ddbdiag.audit.charts import use_chart
from ddbdiag.audit.launch import plan_launch
from ddbdiag.audit.risks import Entry, TableRisks, rounded_share
from ddbdiag.audit.thresholds import peak_thresholds
from ddbdiag.config import Config
from ddbdiag.diagnose.judgement import judge_table, rule_runner
from ddbdiag.model.diagnosis import Audit, ResourceUse
from ddbdiag.model.finding import SEVERITIES, Risk
from ddbdiag.model.lane_setup import LaneSetup, setups_of
from ddbdiag.model.snapshot import Observed, Snapshot, Table
from ddbdiag.outcome.fields import outcome_fields
from ddbdiag.outcome.verdict import with_verdict
from ddbdiag.window import HOUR, Window
from ddbdiag.words import counted, listed, shortened

MAX_CHARTS = 200
MAX_TABLES_TO_BEGIN_EARLY = 1000  # with more, it saves little of the time, and memory is scarce
LEAST_USD_TO_MENTION = 25  # a month, of a saving that is only estimated


class TableJudge:
    """It gives the same answer whether or not a table was begun while others were being read."""

    def __init__(self, config: Config, expect: float) -> None:
        self.config, self.expect, self.rules = config, expect, rule_runner(config)
        self._begun: dict[tuple[str, str], TableRisks] = {}

    def begin(self, snapshot: Snapshot, observed: Observed, table: Table) -> None:
        """Its incidents and its search need nothing that is read after its weeks."""
        if len(observed.tables) <= MAX_TABLES_TO_BEGIN_EARLY:
            self._begun[observed.place.key, table.name] = self.judge(snapshot, observed, table)

    def judge(self, snapshot: Snapshot, observed: Observed, table: Table) -> TableRisks:
        if begun := self._begun.pop((observed.place.key, table.name), None):
            return begun
        episodes = judge_table(snapshot, observed, table, self.rules, self.config)
        return TableRisks(setups_of(observed, table, snapshot.taken_at), episodes, self.rules, self.config, self.expect)


def audit(snapshot: Snapshot, judge: TableJudge) -> Audit:
    config, expect, totals = judge.config, judge.expect, _Totals()
    risks, charted, launching = list[Risk](), list[Entry](), list[tuple[TableRisks, list[Entry]]]()
    # One table at a time, since the working of thousands would not fit in memory.
    for observed, table in ((place, table) for place in snapshot.observed for table in place.tables if table.settings):
        entries = (judged := judge.judge(snapshot, observed, table)).risks()
        totals.add(list(judged.traffic.values()), own := [risk for risk, _ in entries])
        if entries and expect > 1:
            launching.append((judged, entries))
        elif entries:
            risks += own
            charted = _most_urgent(charted + entries)
    risks.sort(key=most_urgent_first)
    launch = None
    if launching:
        charted, launch = plan_launch(launching, expect, config)
        risks = [risk for risk, _ in charted]
    for risk, traffic in charted[:MAX_CHARTS]:
        risk.chart = use_chart(risk, traffic, Window(snapshot.start, snapshot.end))
    outcome = _outcome(snapshot, totals, risks, judge.rules.faults, config, expect)
    outcome.launch = launch if risks else None
    return with_verdict(outcome)


def most_urgent_first(risk: Risk) -> tuple[int, float, float, str]:
    return -SEVERITIES.index(risk.severity), -(risk.saving_usd_a_month or 0), -(risk.peak_utilization or 0), risk.id


def _most_urgent(entries: list[Entry]) -> list[Entry]:
    """Those that get charts. The rest lose the one that came with their choice of settings."""
    entries.sort(key=lambda entry: most_urgent_first(entry[0]))
    for choice in filter(None, (risk.choice for risk, _ in entries[MAX_CHARTS:])):
        choice.chart = None
    return entries[:MAX_CHARTS]


class _Totals:
    """What is kept of every table. Dollars are by what they pay for, so that replicas count what they share once."""

    def __init__(self) -> None:
        self.resources, self.price_sources = list[ResourceUse](), set[str]()
        self.spend, self.savings = dict[object, float](), dict[object, float]()
        self.unreported, self.unsearched = set[str](), 0

    def add(self, lanes: list[LaneTraffic], risks: list[Risk]) -> None:
        reported = {risk.lane for risk in risks if risk.severity != "info"}
        for traffic in lanes:
            setup = traffic.setup
            self.price_sources.update(traffic.price.sources)
            self.spend[_identity(setup, setup.shared_with), setup.lane] = traffic.usd_a_month or 0
            self.resources += [] if traffic.peak is None else [_use(traffic)]
            if traffic.throttling.harmful and setup.lane not in reported:
                self.unreported.add(setup.table.name)
        if saving := sum(risk.saving_usd_a_month or 0 for risk in risks):
            self.savings[_identity(setup, setup.other_regions)] = saving
        elif not traffic.searched and traffic.table_saving and traffic.table_saving.usd_a_month >= LEAST_USD_TO_MENTION:
            self.unsearched += 1


def _identity(setup: LaneSetup, replicas: Iterable[str]) -> str:
    place = setup.observed.place
    return " ".join([place.account, setup.table.name, *sorted([place.region, *replicas])])


def _outcome(
    snapshot: Snapshot, totals: _Totals, risks: list[Risk], faults: set[str], config: Config, expect: float
) -> Audit:
    def setups() -> Iterator[LaneSetup]:
        for observed in snapshot.observed:
            yield from (
                one for table in observed.tables for one in setups_of(observed, table, snapshot.taken_at).values()
            )

    thresholds = peak_thresholds(config, expect)
    outcome = Audit(
        **outcome_fields(snapshot, faults, undecided_peaks(setups(), thresholds)),
        expect=expect,
        not_judged=[*idle_tables(setups()), *unseen_keys(setups(), thresholds)],
        saving_usd_a_month=round(sum(totals.savings.values()), 2) if expect == 1 else 0,
        spend_usd_a_month=round(sum(totals.spend.values()), 2),
        risks=risks,
        resources=totals.resources,
    )
    if risks:
        outcome.not_judged += unknown_prices(setups(), config.prices)
    if totals.unreported:  # a rule that is switched off may hide a finding, but cannot make the verdict an all-clear
        names = shortened(listed(sorted(totals.unreported)), 200)
        outcome.warnings.append(f"No rule in force reports the throttling on {names}. Run ddbdiag diagnose.")
    if totals.unsearched and expect == 1:
        outcome.notes.append(
            f"Five weeks were read only of the tables with most at stake, so {counted(totals.unsearched, 'other')} "
            "may hold a saving that is not listed. `ddbdiag audit TABLE` reads them of any table."
        )
    outcome.notes += caveats(snapshot, totals.price_sources, weeks_count=expect == 1)
    return outcome


def _use(traffic: LaneTraffic) -> ResourceUse:
    setup, (name, units) = traffic.setup, traffic.binding or (None, None)
    return ResourceUse(
        setup.observed.place.account,
        setup.observed.place.region,
        setup.table.name,
        *setup.lane,
        limit=name,
        limit_units=units,
        peak_units=round(traffic.peak or 0, 2),
        peak_period_seconds=setup.use.busiest.period if setup.use and setup.use.busiest else HOUR,
        peak_utilization=rounded_share(traffic.utilization),
        typical_utilization=rounded_share(traffic.share_of_limit(traffic.typical)),
    )

"""One pass over every account and Region, with the budget going first to what matters most."""

from dataclasses import dataclass, field

import botocore.session

from ddbdiag.collect.fleet import Fleet
from ddbdiag.dynamodb.prices import CLOUDWATCH_METRIC_USD
from ddbdiag.errors import BadUsage, CannotRun, NoSuchTable
from ddbdiag.model.diagnosis import SEVERITIES
from ddbdiag.model.snapshot import Gap, Snapshot
from ddbdiag.watch.budget import Budget
from ddbdiag.watch.look import IRRELEVANT_TO_RECOVERY, NOT_BLINDING, Look, is_serious
from ddbdiag.watch.settings import CronSettings
from ddbdiag.watch.state import Coverage, Record, State, place_key
from ddbdiag.window import DAY, MINUTE, Window, floor
from ddbdiag.words import dollars, duration

MONTH_DAYS = 30


@dataclass
class Survey:
    """`blind` says why for each place, account or (under "") everything that could not be seen.

    `unmatched` is None unless every place listed its tables in this pass. Under "" it says that there are none.
    """

    snapshot: Snapshot
    blind: dict[str, str]
    looks: dict[str, Look] = field(default_factory=dict)
    unmatched: dict[str, str] | None = None
    failure: CannotRun | None = None


def survey(
    settings: CronSettings, state: State, budget: Budget, now: int, core: botocore.session.Session | None
) -> Survey:
    try:
        return _survey(Fleet(settings.config, now, budget, core), settings, state, budget)
    except BadUsage:
        raise
    except CannotRun as error:
        gap = Gap(None, None, None, "any account", str(error))
        snapshot = Snapshot(taken_at=now, start=now - settings.since, end=now, gaps=[gap], usage=budget.usage())
        return Survey(snapshot, {"": str(error)}, failure=error)


def _survey(fleet: Fleet, settings: CronSettings, state: State, budget: Budget) -> Survey:
    looks = {}
    for reader in fleet.readers:
        key = place_key(reader.place.account, reader.place.region)
        coverage = state.places.get(key) or _first_coverage(key, settings, state, fleet.now)
        records = [record for record in state.records.values() if record.place == key]
        looks[reader] = Look(reader, coverage, records, settings, budget)
    followed = [(look, table) for look in looks.values() for table in look.records if look.open_records(table)]
    for look, table in sorted(followed, key=lambda pair: _rank(pair[0].open_records(pair[1]))):
        if any(map(is_serious, look.open_records(table))):
            look.fund(table, len(look.open_records(table)))
    small = sum(look.coverage.series for look in looks.values()) <= settings.config.cron.always_sweep_series
    fleet.each(lambda reader: looks[reader].find(small))
    inventories = {reader: look.inventory for reader, look in looks.items() if look.inventory}
    fleet.drop_disabled(inventories)
    all_listed = all(reader in inventories and reader.place.table_count is not None for reader in fleet.readers)
    unmatched = fleet.unmatched_tables(inventories) if all_listed and not fleet.gaps else None
    if unmatched and len(unmatched) == len(settings.config.tables) and not state.places and not state.notices:
        raise NoSuchTable(unmatched)
    if unmatched == {} and not any(reader.place.table_count for reader in fleet.readers):
        where = place_key(fleet.readers[0].place.account, fleet.readers[0].place.region)
        others = " or anywhere else that was read" * (len(fleet.readers) > 1)
        unmatched = {"": f"No table is watched in {where}{others}. Check the account, the Region and --exclude."}
    kept = {place_key(reader.place.account, reader.place.region): looks[reader] for reader in fleet.readers}
    found = [(look, table) for look in kept.values() for table in look.unjudged]
    for look, table in sorted(found, key=lambda pair: _rank(pair[0].open_records(pair[1]))):
        look.fund(table, len(look.throttled[table]))
    observed = fleet.each(lambda reader: looks[reader].read())
    state.places |= {key: look.coverage for key, look in kept.items()}
    earliest = min((look.unjudged[table] for look, table in found), default=fleet.now - settings.since)
    snapshot = fleet.snapshot(Window(earliest, fleet.now), list(observed.values()))
    snapshot.notes += _method_and_cost(list(kept.values()), settings, budget, small)
    blind = {}
    for gap in snapshot.gaps:
        key = place_key(gap.account, gap.region)
        held_back = key in kept and kept[key].holds_back_recovery()
        if not gap.what.startswith(IRRELEVANT_TO_RECOVERY if held_back else NOT_BLINDING) and gap.why != budget.refusal:
            blind[key] = f"Could not read {gap.what}{f' of {gap.table}' * bool(gap.table)}: {gap.why}."
    return Survey(snapshot, blind, kept, unmatched)


def _first_coverage(key: str, settings: CronSettings, state: State, now: int) -> Coverage:
    """A place's watch began with the first pass that tried to see it."""
    tries = [notice.since for name, notice in state.notices.items() if f"blind {key}".startswith(name)]
    began = min([now, *tries])
    start = floor(began - settings.since, MINUTE)
    # With the state lost, nobody knows what was told, so all that is found is told.
    return Coverage(began=0 if "memory" in state.notices else began, search_from=start, sweep_from=start)


def _rank(records: list[Record]) -> tuple[float, int]:
    """The worst ongoing first, then tables not judged yet, then the rest; among equals, the longest unread."""
    worst = max((SEVERITIES.index(record.incident.severity) * is_serious(record) for record in records), default=0.5)
    return -worst, min((record.read_at for record in records), default=0)


def _method_and_cost(looks: list[Look], settings: CronSettings, budget: Budget, small: bool) -> list[str]:
    passes, sweeps = MONTH_DAYS * DAY / settings.every, MONTH_DAYS * DAY / max(settings.every, settings.sweep_every)
    metrics = budget.usage().billed_metrics * passes
    for look in looks:
        series, listed = look.coverage.series, look.listed_series
        if not look.swept:
            metrics += series * sweeps
        elif not (small or look.fell_back or series <= listed):
            metrics -= (series - listed) * (passes - sweeps)
    daily = settings.config.cron.daily_budget
    notes = [
        f"At this level of throttling, a pass every {duration(settings.every / MINUTE)} costs about "
        f"{dollars(min(metrics * CLOUDWATCH_METRIC_USD, daily * MONTH_DAYS))} a month. "
        f"Spent today (UTC): at most {dollars(budget.spent_today_usd)} of {dollars(daily)}."
    ]
    if not all(look.swept for look in looks):
        notes.append(
            "New throttling was sought with Metrics Insights, which can be minutes late with a first-ever throttle. "
            f"A sweep of every series runs every {duration(settings.sweep_every / MINUTE)} and finds what it missed."
        )
    return notes

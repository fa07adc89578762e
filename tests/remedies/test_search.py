"""The search sees two weeks of a table's minutes, and its answer is then tried on the week after."""

import re
from dataclasses import replace

import numpy as np
import pytest

from ddbdiag.config import Config
from ddbdiag.dynamodb.replay import replay
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.model.place import Lane, Place
from ddbdiag.model.snapshot import Capacity, LaneUse, Observed, Resource, Series, Table, TableSettings
from ddbdiag.outcome.choice import choice_of
from ddbdiag.remedies.advice import TableAdvice
from ddbdiag.remedies.write_up import write_up

DAY, WEEK = 1440, 7 * 1440
PAST, START = 2 * WEEK, 20_000 * 86_400
NOW = START + 60 * PAST
READS, WRITES, INDEX_WRITES = Lane(None, "read"), Lane(None, "write"), Lane("by-day", "write")
MINUTES = np.arange(PAST + WEEK)


def daily(mean, seed=0):
    noise = np.random.default_rng(seed).normal(1, 0.03, len(MINUTES))
    return mean * (1 + 0.5 * np.sin(2 * np.pi * MINUTES / DAY)) * noise


def job(rate, starts, minutes=40):
    return rate * np.any([(start <= MINUTES) & (start + minutes > MINUTES) for start in starts], axis=0)


def series(values, period=60, start=START):
    return Series("", "Sum", start, start + period * len(values), period, first=start, values=list(map(float, values)))


def use_of(lane, served, refused, earlier, days):
    first = PAST - days * DAY
    hours = series(
        60 * np.r_[earlier, served[first:]].reshape(-1, 60).sum(axis=1), 3600, START + 60 * (first - len(earlier))
    )
    use = LaneUse(lane, hours, five_weeks=hours, minutes=[series(60 * served[first:], start=START + 60 * first)])
    use.throttles = [series(60 * refused)] if refused.any() else []
    use.earlier = [series(60 * np.reshape(earlier, (-1, 5)).sum(axis=1), 300, hours.start)] if len(earlier) else []
    return use


def advice_for(wanted, capacities, earlier=(), days=14, **settings):
    """A table with fixed capacities, or on demand without any. Callers try once. A full lane holds all writes."""
    indexes = dict.fromkeys(lane.index_name for lane in (WRITES, *wanted))
    lanes = [Lane(index, operation) for index in indexes for operation in ("read", "write")]
    units = {lane: capacities.get(lane, 5) if capacities else None for lane in lanes}
    resources = [
        Resource(index, "ACTIVE", {side: Capacity(units[Lane(index, side)]) for side in ("read", "write")})
        for index in indexes
    ]
    table = Table(
        "orders",
        TableSettings(not capacities, resources, created=NOW - 86_400 * (days + len(earlier) // DAY), **settings),
        scaling=[],
    )
    setup = LaneSetup(Observed(Place(account="111122223333", region="us-east-1"), [table]), table, WRITES, NOW)
    past = {lane: wanted[lane][:PAST] if lane in wanted else np.zeros(PAST) for lane in lanes}
    shares = {
        lane: np.divide(
            replay(rates.tolist(), setup.table_today[lane]).served, rates, out=np.ones(PAST), where=rates > 0
        )
        for lane, rates in past.items()
    }
    for lane, rates in past.items():
        share = np.min(
            [shares[other] for other in lanes if other == lane or other.operation == lane.operation == "write"], axis=0
        )
        before = earlier if lane == WRITES else np.zeros(len(earlier))
        table.use.append(use_of(lane, share * rates, (1 - shares[lane]) * rates, before, days))
    return TableAdvice(setup, [], Config(sdk_attempts=1))


def throttled_next_week(option, wanted):
    served = {
        lane: replay(rates[PAST:].tolist(), option.limits[lane], start=NOW).served for lane, rates in wanted.items()
    }
    return sum(int((np.array(served[lane]) < 0.99 * rates[PAST:]).sum()) for lane, rates in wanted.items())


def holding_fix(wanted, capacities, lane=WRITES, **table):
    search = advice_for(wanted, capacities, **table).search
    fix = search.fix_for(lane)
    assert search.today.throttled_minutes > 100 and throttled_next_week(fix, wanted) == 0
    assert fix.usd_a_month <= search.on_demand().usd_a_month
    return fix


def test_traffic_that_grows_by_a_third_each_week_is_still_carried():
    fix = holding_fix({WRITES: daily(100) * 1.33 ** (MINUTES / WEEK)}, {WRITES: 180})
    assert fix.limits[WRITES].scaling.maximum > 1000


@pytest.mark.parametrize(("every", "days"), [(DAY, "* * ?"), (WEEK, "? * SAT")])
def test_a_job_that_keeps_its_time_gets_a_schedule_that_allows_for_some_drift(every, days):
    starts = [start + 7 * (turn % 3) for turn, start in enumerate(range(DAY + 180, len(MINUTES), every))]
    fix = holding_fix({WRITES: daily(200) + job(1500, starts, 70)}, {WRITES: 400})
    assert days in fix.limits[WRITES].schedules[0].schedule and fix.limits[WRITES].scaling.minimum < 400


def test_a_job_that_comes_at_any_time_gets_on_demand():
    starts = np.random.default_rng(1).integers(0, len(MINUTES), 20)
    assert holding_fix({WRITES: daily(50) + job(2000, starts)}, {WRITES: 100}).is_on_demand


def test_steady_reads_that_dwarf_the_writes_keep_the_table_provisioned():
    spiky = {WRITES: daily(5) + job(100, np.random.default_rng(1).integers(0, len(MINUTES), 20))}
    assert holding_fix(spiky, {WRITES: 10}).is_on_demand
    assert not holding_fix(spiky | {READS: daily(4000)}, {WRITES: 10, READS: 9000}).is_on_demand


def test_an_index_that_holds_writes_back_hides_that_its_table_is_short_too():
    fix = holding_fix({WRITES: daily(200), INDEX_WRITES: daily(200)}, {WRITES: 260, INDEX_WRITES: 150}, INDEX_WRITES)
    assert {WRITES, INDEX_WRITES} <= fix.changes.keys()


def test_a_table_a_few_days_old_is_given_more_and_nothing_less():
    fix = holding_fix({WRITES: daily(200), READS: daily(10)}, {WRITES: 220, READS: 500}, days=3)
    assert fix.limits[WRITES].at_once >= 220 and READS not in fix.changes
    assert advice_for({WRITES: daily(200)}, {WRITES: 5000}, days=3).saving() is None


def test_traffic_that_began_three_days_ago_is_not_priced_as_if_it_were_mostly_idle():
    assert not holding_fix({WRITES: daily(300) * np.where(MINUTES > 11 * DAY, 1, 0.02)}, {WRITES: 330}).is_on_demand


def test_a_table_that_lives_on_burst_credit_gets_its_peak_ready_and_a_floor_at_its_quiet_rate():
    wanted = {WRITES: daily(200) + job(300, range(900, len(MINUTES), DAY), 3)}
    search = advice_for(wanted, {WRITES: 330}).search
    fix = search.fix_for(WRITES)
    assert not search.today.throttled_minutes and (fix.trials[WRITES].limit >= wanted[WRITES][:PAST]).all()
    assert fix.limits[WRITES].at_once >= 100


def test_each_replica_pays_for_the_writes():
    alone, shared = (
        holding_fix({WRITES: daily(200)}, {WRITES: 220}, other_regions=regions) for regions in ([], ["eu-west-1"])
    )
    assert shared.usd_a_month == pytest.approx(2 * alone.usd_a_month, rel=0.01)


@pytest.mark.parametrize("capacities", [{WRITES: 3000}, {}])
def test_a_saving_still_carries_the_months_end_of_four_weeks_ago(capacities):
    month_end = {WRITES: daily(400) + job(2000, [PAST + 3 * DAY], 180)}
    plain = advice_for({WRITES: daily(400)}, capacities).saving()
    held = advice_for({WRITES: daily(400)}, capacities, earlier=month_end[WRITES][PAST:]).saving()
    assert throttled_next_week(plain.option, month_end) > 0 and plain.remedy.commands and plain.remedy.undo
    assert held is None or throttled_next_week(held.option, month_end) == 0


def test_a_fix_never_leaves_on_demand_but_a_saving_may():
    advice = advice_for({WRITES: daily(400)}, {})
    assert advice.search.fix_for(WRITES) is None and advice.saving().remedy.id == "switch-to-provisioned"


def test_the_choice_has_each_option_once_and_says_what_it_rests_on():
    choice = choice_of(advice_for({WRITES: daily(200)}, {WRITES: 220}), WRITES)
    today, advised, on_demand, _ = choice.options
    assert [option.role for option in choice.options] == ["today", "advised", "on-demand", "next-best"]
    assert today.throttled_minutes > advised.throttled_minutes == 0 and advised.usd_a_month < on_demand.usd_a_month
    assert choice.read_in_full and choice.history_days == 14 and choice.replay_fits and len(choice.chart.panels) == 2


def test_advice_says_when_the_replay_does_not_fit_the_table():
    advice = advice_for({WRITES: daily(200)}, {WRITES: 220})
    (table,) = advice.search.lanes[WRITES].setup.observed.tables
    table.resources[0].capacity["write"] = Capacity(400)  # at which it would not have throttled, and yet it did
    setup = replace(advice.search.lanes[WRITES].setup)
    choice = choice_of(TableAdvice(setup, [], Config()), WRITES)
    assert choice.replay_fits is False and "does not fit" in choice.basis


def test_a_step_up_that_has_lasted_ten_hours_is_priced_as_the_traffic_from_now_on():
    wanted = {WRITES: np.where(MINUTES < PAST - 600, 100.0, 900.0)}
    assert not holding_fix(wanted, {WRITES: 250}).is_on_demand
    month_end = np.where(np.arange(3 * WEEK) // 600 == 7, 900.0, 100.0)
    assert holding_fix(wanted, {WRITES: 250}, earlier=month_end).is_on_demand


def test_a_remedy_says_what_it_changes_beyond_its_title():
    wanted = {WRITES: daily(200) + job(1500, range(180, len(MINUTES), DAY), 70), READS: daily(3000)}
    search = advice_for(wanted, {WRITES: 400, READS: 3500}).search
    others, *_, schedule = write_up(search, WRITES, search.fix_for(WRITES)).cautions
    assert others.startswith("The commands also put the table's read capacity under auto scaling, between")
    assert re.search(r"raised for .* from 02:\d\d UTC, each day. Otherwise it is \d+, at a target of \d+%", schedule)


def test_the_table_of_options_shows_a_pre_warm():
    advice = advice_for({WRITES: daily(300) + job(9000, [13 * DAY], 20)}, {WRITES: 600})
    assert "warm to" in choice_of(advice, WRITES, advice.search.on_demand([WRITES])).options[1].settings


def test_a_step_up_that_has_levelled_off_is_not_taken_for_growth():
    fix = holding_fix({WRITES: daily(100) * np.where(MINUTES < 5 * DAY, 1, 4)}, {WRITES: 300})
    assert fix.limits[WRITES].scaling.maximum < 7 * 650


def test_a_few_days_cannot_tell_a_step_up_from_a_job():
    wanted = {WRITES: np.where(MINUTES < PAST - 600, 100.0, 900.0)}
    assert advice_for(wanted, {WRITES: 250}, days=3).search.lanes[WRITES].demand.priced_minutes.start == 0

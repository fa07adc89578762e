import random
from dataclasses import replace

import pytest

from ddbdiag.simulator.showcases import PRODUCTION
from tests.production_traffic import PRODUCTION_SCENARIOS
from tests.simulator import simulate
from tests.simulator.test_model import LIMITS

SEEDS = range(2)


def drawn(name):
    return [PRODUCTION_SCENARIOS[name](random.Random(f"{name} {seed}")) for seed in SEEDS]


@pytest.mark.parametrize("name", PRODUCTION_SCENARIOS)
def test_each_scenario_throttles_where_and_how_its_truth_says(name):
    for scenario in drawn(name):
        limiters = simulate(replace(scenario.table, echo="none")).limiters
        assert {lane for lane, limiter in limiters.items() if limiter.events} == {scenario.lane}
        events = limiters[scenario.lane].events
        assert set(events) == {None, LIMITS.get(scenario.causes[0], "provisioned")}
        assert min(events[None]) > scenario.window[0]
        assert not scenario.ending or max(events[None]) < -15


@pytest.mark.parametrize("name", PRODUCTION_SCENARIOS)
def test_twice_the_true_peak_ends_the_throttling_that_capacity_can_fix(name):
    for scenario in drawn(name):
        build = sum(index.build_rate for index in scenario.table.indexes)
        enough = round(2 * scenario.peak_demand + build)
        limits = {"capacity": enough, "maximum": enough, "warm": enough, "scaling": None}
        raised = replace(scenario.table.with_lane(*scenario.lane, **limits), changes=(), quota=enough)
        if name != "brush_that_retries_absorb":  # its peak is shorter than the minute that demand is measured by
            assert (simulate(raised).throttle_events == 0) == scenario.capacity_fixes


def test_retries_absorb_the_brush():
    for scenario in drawn("brush_that_retries_absorb"):
        work = scenario.run.work(*scenario.lane)
        assert work.undone.sum() < 0.01 * work.late.sum()


@pytest.mark.parametrize("name", ["scan_starves_application", "import_starves_application"])
def test_the_job_harms_the_application(name):
    for scenario in drawn(name):
        assert scenario.run.undone_share(*scenario.lane, caller="app", or_late=True) > 0.005


def test_the_shop_tables_tell_their_stories():
    scanned, pooled, built = map(simulate, PRODUCTION)
    assert scanned.undone_share(None, "read", (-30, 0), "storefront") > 0.5
    assert pooled.work(None, "write", (-70, 0)).served == pytest.approx(60 * 600)
    assert -135 < min(minutes := built.limiters["by-warehouse", "write"].events[None]) < max(minutes) <= -70

from dataclasses import replace

import numpy as np
import pytest

from tests.simulator import (
    AdaptiveSpec,
    CallerSpec,
    ChangeSpec,
    IndexSpec,
    LaneSpec,
    QueueSpec,
    ScalingSpec,
    SplitSpec,
    Surge,
    TableSpec,
    UsersSpec,
    WorkersSpec,
    simulate,
)

BEHAVIOURS = {
    "once": UsersSpec(1),
    "ten attempts": UsersSpec(10, first_wait=0.05),
    "budget": UsersSpec(budgets=2),
    "workers": WorkersSpec(20, sleep=0.2),
    "long sleepers": WorkersSpec(20, sleep=4),
    "adaptive": AdaptiveSpec(),
    "queue": QueueSpec(speed=2000),
}
WRITES = None, "write"
# Well after burst credit has run out, and before the surge ends.
HELD = -60, -50
each_behaviour = pytest.mark.parametrize("behaviour", BEHAVIOURS.values(), ids=BEHAVIOURS)


def surging(behaviour, name="app", **fields):
    return CallerSpec(name, behaviour, 100, (Surge(900, -75, -50),), **fields)


def table_of(*callers, capacity=500, **fields):
    return TableSpec("t", write=LaneSpec(capacity=capacity, callers=callers), **fields)


def held(behaviour):
    return simulate(table_of(surging(behaviour))).work(*WRITES, HELD)


@each_behaviour
@pytest.mark.parametrize("batch", [1, 25])
def test_work_is_conserved_for_callers_that_share_a_lane(behaviour, batch):
    others = surging(UsersSpec(), "users", units=3), CallerSpec("pool", WorkersSpec(4), 80)
    run = simulate(table_of(surging(behaviour, batch=batch, roughness=0.2), *others))
    for name in ("app", "users", "pool"):
        work = run.work(*WRITES, caller=name)
        assert np.min(work) >= 0 and (work.late <= work.served + 1e-6).all()
        assert np.cumsum(work.wanted - work.served - work.undone) == pytest.approx(work.waiting, abs=1e-3)
    assert run.work(*WRITES, HELD).served.mean() == pytest.approx(60 * 500, rel=0.01)


@each_behaviour
def test_an_index_holds_each_kind_of_caller_back(behaviour):
    index = IndexSpec("i", write=LaneSpec(capacity=600), fanout=2)
    run = simulate(table_of(surging(behaviour), capacity=5000, indexes=(index,)))
    assert run.work(*WRITES, HELD).served.mean() == pytest.approx(60 * 300, rel=0.03)
    assert run.limiters["i", "write"].events and not run.limiters[WRITES].events
    assert run.peak_demand("i", "write") == 2 * run.peak_demand(*WRITES) == pytest.approx(2000, rel=0.05)


@each_behaviour
def test_a_longer_run_repeats_a_shorter_one(behaviour):
    lane = LaneSpec(scaling=ScalingSpec(50, 400), callers=(surging(behaviour, roughness=0.1),))
    short, long = (simulate(TableSpec("t", write=lane), until).work(*WRITES, (-400, -55)) for until in (-55, 30))
    assert np.array_equal(short, long)


def test_retries_come_back_as_load_and_save_nothing_under_a_lasting_limit():
    once, often = held(UsersSpec(1)), held(UsersSpec(10))
    assert once.refused == pytest.approx(once.undone)
    assert often.served == pytest.approx(once.served)
    # Retries crowd out first attempts, so there are more refusals than ten for each request that fails.
    assert often.refused.sum() > 11 * often.undone.sum()


def test_retries_absorb_a_brush_with_the_limit():
    def undone(attempts):
        caller = CallerSpec("app", UsersSpec(attempts), 100, (Surge(500, -10, -9, pulse=20),))
        run = simulate(TableSpec("t", write=LaneSpec(capacity=500, burst_seconds=1, callers=(caller,))))
        return run.work(*WRITES).undone.sum(), run.undone_share(*WRITES, or_late=True)

    assert undone(1)[0] > 1000
    assert undone(10)[0] < 1 and undone(10)[1] > 0


def test_a_spent_budget_stops_most_retries():
    work = held(UsersSpec(10, budgets=2))
    assert 1 < work.refused.sum() / work.undone.sum() < 1.4


def test_sleeping_workers_are_refused_about_as_often_as_they_wake():
    # Half of the twenty are busy, and the others wake every `sleep` seconds.
    for sleep in (0.2, 4):
        assert held(WorkersSpec(20, sleep)).refused.mean() / 60 == pytest.approx(10 / sleep, rel=0.15)


def test_adaptive_clients_hide_their_demand():
    work = held(AdaptiveSpec())
    assert work.undone.sum() == pytest.approx(work.wanted.sum() / 2, rel=0.05)
    assert 0 < work.refused.sum() < work.undone.sum() / 4


def test_a_queue_loses_nothing_and_drains_after_its_traffic_has_gone():
    run = simulate(table_of(surging(QueueSpec(2000))))
    draining = run.work(*WRITES, (-45, -40))
    assert draining.served == pytest.approx(60 * 500) and draining.refused == pytest.approx(60 * 1500)
    assert run.undone_share(*WRITES) == run.work(*WRITES).waiting[-1] == 0
    assert run.undone_share(*WRITES, or_late=True) > 0.5


def test_a_scan_starves_an_application_whose_own_traffic_is_level():
    scan = CallerSpec("scan", WorkersSpec(8, 0.05), surges=(Surge(5000, -30),), api="Scan", units=128)
    run = simulate(TableSpec("t", LaneSpec(capacity=1000, callers=(CallerSpec("app", rate=400), scan))))
    assert run.undone_share(None, "read", (-90, -30), "app") == 0
    assert run.undone_share(None, "read", (-20, 0), "app") > 0.3


def test_noise_is_seeded_and_as_rough_as_asked():
    def wanted(**fields):
        return simulate(table_of(CallerSpec("app", rate=100, **fields))).work(*WRITES, (-3000, 0)).wanted

    wander = wanted(roughness=0.2) / wanted()
    assert wander.std() == pytest.approx(0.2, rel=0.2)
    assert np.corrcoef(wander[1:], wander[:-1])[0, 1] > 0.8
    assert not np.array_equal(wanted(roughness=0.2), wanted(roughness=0.2, seed=1))


def test_jitter_throttles_a_key_whose_every_minute_is_under_its_limit():
    run = simulate(table_of(CallerSpec("app", rate=620, roughness=0.2, kind="hot"), capacity=5000))
    assert run.peak_demand(*WRITES) < 1000 and run.work(*WRITES).refused.any()


def test_a_surge_fades_by_half_in_the_time_given():
    run = simulate(table_of(CallerSpec("app", surges=(Surge(400, -60, ramp=5, fade=10),))))
    wanted = run.work(*WRITES, (-55, 0)).wanted
    assert wanted[[0, 10, 20]] / 60 == pytest.approx([400, 200, 100], rel=0.08)


def test_each_hot_key_gets_a_partition():
    tenants = (
        CallerSpec(f"{keys} keys", surges=(Surge(rate, -10),), kind="hot", keys=keys)
        for keys, rate in ((3, 9000), (1, 1500), (2, 1200))
    )
    run = simulate(table_of(*tenants, capacity=30_000))
    assert run.work(*WRITES, (-5, 0)).served / 60 == pytest.approx(3000 + 1000 + 1200, abs=50)
    assert not run.work(*WRITES, caller="2 keys").refused.any()


@pytest.mark.parametrize(
    ("split", "steps"),
    [(SplitSpec(8), [1, 2, 4, 8]), (SplitSpec(8, doubles=False), [1, 2, 3, 4]), (SplitSpec(8, times=1), [1, 2, 2, 2])],
)
def test_a_hot_partition_splits(split, steps):
    caller = CallerSpec("app", surges=(Surge(9000, -32),), kind="hot", split=split)
    served = simulate(table_of(caller, capacity=30_000)).work(*WRITES, (-32, 0)).served
    assert served / 60_000 == pytest.approx(np.repeat(steps, 8))


def test_a_build_throttles_steady_writes_until_it_is_complete():
    index = IndexSpec("i", write=LaneSpec(capacity=500), backfill=(-120, -60), build_rate=350)
    table = table_of(CallerSpec("app", rate=300), capacity=1000, indexes=(index,))
    limiter = simulate(table).limiters["i", "write"]
    assert -120 < min(limiter.events[None]) < -61 <= max(limiter.events[None]) <= -60  # retries outlast it by seconds
    assert limiter.consumed[-70] == pytest.approx(60 * 150)
    assert not simulate(replace(table, indexes=(replace(index, build_rate=0),))).throttle_events


def test_a_raised_limit_goes_on_serving_the_usual_traffic():
    run = simulate(table_of(CallerSpec("app", rate=800), changes=(ChangeSpec(-100, capacity=2000),)))
    assert run.undone_share(*WRITES, (-900, -800)) == pytest.approx(3 / 8)
    assert run.undone_share(*WRITES, (-99, 0)) == 0


def test_the_truth_refuses_what_it_cannot_know():
    run = simulate(table_of(surging(UsersSpec())))
    with pytest.raises(ValueError, match="stops at minute 0"):
        run.work(*WRITES, (-5, 5))
    with pytest.raises(ValueError, match="no caller"):
        run.work(*WRITES, caller="typo")
    with pytest.raises(ValueError, match="kind"):
        CallerSpec("app", surges=(Surge(1, 0, kind="hot"),))

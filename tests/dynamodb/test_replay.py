import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddbdiag.analysis.callers import readings
from ddbdiag.dynamodb.replay import Autoscaler, Limits, burst_lasts_seconds, replay
from ddbdiag.dynamodb.units import rounded_up

demands = st.lists(st.floats(0, 5000), min_size=1, max_size=90)
units = st.integers(1, 5000)


def fixed(capacity, scaling=None):
    return Limits(capacity, 4000, 40_000, scaling=scaling)


@given(demands, units, units)
def test_more_capacity_never_refuses_more(demand, capacity, more):
    assert replay(demand, fixed(capacity + more)).refused <= replay(demand, fixed(capacity)).refused + 1e-6
    assert replay(demand, fixed(5000)).refused == 0


@given(units, st.floats(1.2, 9))
def test_burst_credit_carries_a_surge_for_as_long_as_the_formula_says(capacity, times):
    lasts = burst_lasts_seconds(capacity, capacity * times)
    refused = replay([capacity * times] * 60, fixed(capacity)).refused
    assert refused == pytest.approx((3600 - lasts) * capacity * (times - 1))


@given(demands, units, units)
def test_auto_scaling_stays_within_its_bounds(demand, minimum, room):
    limits = replay(demand, fixed(1, Autoscaler(minimum, minimum + room, 70))).limit
    assert minimum <= min(limits) and max(limits) <= minimum + room


def test_on_demand_doubles_its_peak_after_half_an_hour_and_stops_at_the_maximum():
    assert replay([20_000] * 100, Limits(None, 4000, 40_000, 12_000)).limit == [4000] * 30 + [8000] * 30 + [12_000] * 40


@given(st.floats(1, 1e5), st.floats(0.01, 0.99), st.integers(1, 10))
def test_demand_is_recovered_from_retried_refusals(wanted, chance, attempts):
    tried = wanted * sum(chance**retry for retry in range(attempts))
    served, refused = np.array([tried * (1 - chance)]), np.array([tried * chance])
    by_users = [it.wanted for it in readings(served, refused, np.array([True]), attempts) if it.kind == "users"]
    assert pytest.approx(wanted) in np.vstack(by_users)[:, 0].tolist()


@given(st.floats(10, 1e6))
def test_sizes_round_up_by_at_most_a_tenth(size):
    assert size - 1e-3 <= rounded_up(size) <= 1.1 * size

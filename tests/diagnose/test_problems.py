"""What a problem's summary says of a week's rhythm."""

import pytest

from tests.simulator import LaneSpec, Surge, TableSpec
from tests.support import diagnosis_of

DAY = 1440
# For each table, the minutes ago at which each surge began and its length; and what its summary must say.
RHYTHMS = {
    "weekdays": ([(day * DAY + 600, 20) for day in (0, 3, 4, 5, 6)], "same hours. It is getting neither"),
    "growing": ([(day * DAY + 600, 50 - 7 * day) for day in range(7)], "same hours. It is getting worse"),
    "stopped": ([(day * DAY + 600, 20) for day in range(4, 8)], "but not in the window's last 4.4 days"),
    "by-chance": ([(900, 10), (3100, 12), (6000, 25), (6900, 20), (9700, 9)], "no rhythm. It is getting neither"),
    "bursts": ([(20 * burst + 10, 6) for burst in range(6)], "once in this window"),
}


@pytest.fixture(scope="module")
def week():
    def table(name, surges):
        load = tuple(Surge(700, -ago, minutes - ago) for ago, minutes in surges)
        return TableSpec(name, write=LaneSpec(60, load, capacity=150))

    return diagnosis_of([table(name, surges) for name, (surges, _) in RHYTHMS.items()], (-7 * DAY, 0))


@pytest.mark.parametrize("name", RHYTHMS)
def test_a_tables_incidents_are_one_problem_with_their_rhythm_and_trend(week, name):
    (problem,) = (problem for problem in week.problems if problem.table == name)
    assert RHYTHMS[name][1] in problem.summary


def test_spikes_that_cannot_be_replayed_get_no_table_of_throttled_minutes():
    spiky = LaneSpec(60, (Surge(3000, -60, -30, pulse=2),), capacity=500, burst_seconds=2)
    (problem,) = diagnosis_of([TableSpec("spiky", write=spiky)]).problems
    assert problem.cause == "micro-burst" and not problem.choice


def test_a_rhythm_too_quick_to_end_an_incident_is_in_its_evidence(week):
    (incident,) = (incident for incident in week.incidents if incident.table == "bursts")
    assert any("6 bursts, one every 20 minutes" in line for line in incident.evidence)


def test_a_named_table_that_is_quiet_by_day_is_told_of_its_earlier_nights():
    nights = Surge(900, -600, -560, repeats=4, every=1440)
    nightly = TableSpec("orders", write=LaneSpec(50, (nights,), capacity=100))
    strays = TableSpec("carts", write=LaneSpec(50, (Surge(0.02, -600, -599, kind="stray"),)))
    diagnosis = diagnosis_of([nightly, strays], tables=["orders", "carts"])
    (note,) = (note for note in diagnosis.notes if "before this window" in note)
    assert not diagnosis.incidents and "orders throttled" in note and "on 5 days" in note

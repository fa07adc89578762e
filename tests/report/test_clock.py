from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from hypothesis import given
from hypothesis import strategies as st

from ddbdiag.report.clock import Clock

BERLIN = Clock(ZoneInfo("Europe/Berlin"))
CLOCKS_GO_BACK = datetime(2026, 10, 25, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)


def test_a_span_says_the_date_and_zone_once():
    assert BERLIN.span(CLOCKS_GO_BACK + HOUR, CLOCKS_GO_BACK + 2 * HOUR) == "25 Oct 03:00–04:00 CET"


def test_the_repeated_hour_is_told_apart_by_the_zone():
    start, end = CLOCKS_GO_BACK - HOUR / 2, CLOCKS_GO_BACK + HOUR / 2
    assert BERLIN.span(start, end) == "25 Oct 02:30 CEST – 25 Oct 02:30 CET"
    assert BERLIN.name(start, end) == "CEST, then CET"


def test_ticks_follow_the_wall_clock_through_a_change():
    ticks = BERLIN.ticks(CLOCKS_GO_BACK - 3 * HOUR, CLOCKS_GO_BACK + 2 * HOUR)
    assert [BERLIN.at(*tick) for tick in ticks] == ["25 Oct", "01:00", "02:00", "02:00", "03:00", "04:00"]


@given(st.sampled_from(["UTC", "Asia/Kathmandu", "America/St_Johns"]), st.integers(0, 10**5), st.integers(5, 90_000))
def test_an_axis_has_a_few_ticks_inside_it(zone, offset, minutes):
    start = CLOCKS_GO_BACK + timedelta(minutes=offset)
    end = start + timedelta(minutes=minutes)
    ticks = Clock(ZoneInfo(zone)).ticks(start, end)
    assert 2 <= len(ticks) <= 7
    assert all(start.timestamp() <= moment.timestamp() <= end.timestamp() for moment, _ in ticks)

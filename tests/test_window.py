from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddbdiag.errors import BadUsage
from ddbdiag.window import choose, parse_duration, parse_time, parse_zone


@given(st.integers(0, 400), st.integers(0, 23), st.integers(1, 59), st.sampled_from(["", " "]), st.booleans())
def test_durations_add_up_however_they_are_typed(days, hours, minutes, space, shout):
    text = f" {days}{space}d{space}{hours}{space}hours {minutes}{space}min "
    assert parse_duration(text.upper() if shout else text) == 86400 * days + 3600 * hours + 60 * minutes


@given(
    st.integers(1_700_000_000 // 60, 1_900_000_000 // 60),
    st.sampled_from(
        ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", " %Y/%m/%d  %H:%M utc", "%Y-%-m-%-d %-H:%M", "%Y-%m-%dt%H:%M%z"]
    ),
)
def test_times_read_back_in_any_year_first_spelling(minute, spelling):
    assert parse_time(datetime.fromtimestamp(60 * minute, UTC).strftime(spelling), UTC) == 60 * minute


def test_a_time_is_read_in_the_zone_unless_it_has_an_offset():
    zone = parse_zone(" america/new york ")
    assert parse_time("2027-01-04 03:00", zone) == parse_time("2027-01-04 08:00Z", zone)
    assert parse_time("2026-11-01 01:30-04:00", zone) == parse_time("2026-11-01 05:30", UTC)


@pytest.mark.parametrize("text", ["2026-11-01 01:30", "2026-03-08 02:30"])
def test_a_time_that_the_clock_change_repeats_or_skips_is_refused(text):
    with pytest.raises(BadUsage, match="clocks change"):
        parse_time(text, parse_zone("America/New_York"))


@given(st.text(max_size=30))
def test_any_text_is_read_or_refused_clearly(text):
    for parse in (parse_duration, lambda typed: parse_time(typed, UTC)):
        try:
            assert isinstance(parse(text), int)
        except BadUsage as error:
            assert repr(text) in str(error)


def test_a_time_of_day_is_the_latest_such_time():
    now = parse_time("2027-01-04 03:10", UTC)
    assert choose(now, "3h", "23:30", "now", UTC) == (parse_time("2027-01-03 23:30", UTC), now)
    assert choose(now, "3h", "1:00", "2:00", UTC) == (now - 130 * 60, now - 70 * 60)

"""Finds the few places of a large log that are worth reading closely.

Its patterns are made from those that a close reading looks for, so a new sign needs nothing here.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property
from typing import Any

import re2  # type: ignore[import-untyped]

from ddbdiag.dynamodb.limits import REASONS
from ddbdiag.explain.alarm_mail import MAIL_HEADING
from ddbdiag.explain.alarms import ALARM_KEY
from ddbdiag.explain.alerts import ALERT_WORDS, METRIC_PATTERN
from ddbdiag.explain.passage import letters
from ddbdiag.explain.signs import CODES
from ddbdiag.explain.symptoms import SYMPTOM_PATTERNS, TIMEOUT, UNPROCESSED
from ddbdiag.explain.wording import SIGNS

# RE2 cannot look ahead, which these two must do to pass over the settings and empty batches of a healthy log.
_LOOKING_AHEAD = [re.compile(pattern.pattern.encode()) for pattern in (TIMEOUT, UNPROCESSED)]
_ALARM_PATTERNS = ALARM_KEY.pattern, MAIL_HEADING
_BETWEEN_LETTERS = r"[^a-z\n]*"
_INTERRUPTION = r"[ -]?(?:[\n\x1b%&#^]|\\+[a-z0])"  # a wrap, a colour or an escape
_MIN_LETTERS = 6
_SKIP_BYTES = 2048


@cache
def _any_of(*patterns: str) -> Any:
    """RE2 looks for all of them in one pass, where `re` would need a pass for each."""
    options = re2.Options()
    options.encoding, options.case_sensitive, options.max_mem = re2.Options.Encoding.LATIN1, False, 2**25
    return re2.compile("|".join(patterns).encode(), options)


def _whole_or_interrupted(word: str) -> str:
    pattern = word[-1]
    for position in reversed(range(len(word) - 1)):
        rest = _BETWEEN_LETTERS + pattern
        pattern = word[position] + (f"(?:{_INTERRUPTION}|{rest})" if position + 1 >= _MIN_LETTERS else rest)
    return pattern


def _phrase_patterns(phrases: Iterable[str]) -> Iterator[str]:
    """A phrase that is interrupted too early to be known by its start is known by what follows."""
    for phrase in phrases:
        word = letters(phrase.lower())
        yield from map(_whole_or_interrupted, (word, word[_MIN_LETTERS - 1 :]))


@cache
def _pattern_without(signs: frozenset[str]) -> Any:
    phrases = [phrase for name, sign in SIGNS.items() if name not in signs for phrase in sign.phrases]
    return _any_of(*_phrase_patterns([*phrases, *CODES, *REASONS]), *SYMPTOM_PATTERNS, *_ALARM_PATTERNS, METRIC_PATTERN)


class Prefilter:
    """The matches in one piece of text."""

    def __init__(self, text: bytes, signs_seen: Collection[str] = ()) -> None:
        self.text = text
        # Other errors than throttles can fill a healthy log, and their times do not matter, so one of each is enough.
        self._settled = frozenset(name for name in signs_seen if SIGNS[name].throttle == "no")

    @cached_property
    def _lower(self) -> bytes:
        return self.text.lower()

    @cached_property
    def _first_matches(self) -> list[re.Match[bytes]]:
        patterns = [_pattern_without(self._settled), *_LOOKING_AHEAD] if self.text else []
        return [match for pattern in patterns if (match := pattern.search(self._lower))]

    def may_be_alarm(self) -> bool:
        if not self._first_matches or not _any_of(*_ALARM_PATTERNS, METRIC_PATTERN).search(self.text):
            return False
        return bool(_any_of(*_ALARM_PATTERNS, ALERT_WORDS.pattern, "throttl").search(self.text))

    def any_between(self, start: int, end: int) -> bool:
        return any(match.re.search(self._lower, max(0, start), end) for match in self._first_matches)

    def spans(self) -> Iterator[tuple[int, int]]:
        """Spans that together hold every match, in order and apart."""
        upcoming = self._first_matches
        while upcoming:
            start = end = min(match.start() for match in upcoming)
            while near := [match.start() for match in upcoming if match.start() <= end + _SKIP_BYTES]:
                # What closely follows a match is taken unseen, and the more the longer matches have kept coming.
                end = max(end, *near) + _SKIP_BYTES + (end - start) // 2
                again = (match.re.search(self._lower, end) if match.start() < end else match for match in upcoming)
                upcoming = [match for match in again if match]
            yield start, min(end, len(self.text))

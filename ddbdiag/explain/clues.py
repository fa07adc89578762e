"""Finds the few places of a large log that are worth reading. Every sign in meanings.py needs a clue here."""

import re
from collections.abc import Collection, Iterator

# Each pattern costs one pass over the whole log, and is fast only because it begins with fixed letters. Words that
# have some letters in common therefore share a pattern, and look behind for their beginning.
_NOTHING_LEFT = rb"[a-z_ ]{0,6}+[\\\"' ]*+(?:=>|[:=]) ?(?:\{\}|\[\]|map\[\]|0\b|null|none)"
_WORDS_WITH_RO = re.compile(
    rb"ro(?:ughput(?<=throughput)|ttl(?<=throttl)|visioned(?:(?<=configured provisioned)|(?<=under-provisioned))"
    rb"|cessed(?<=unprocessed)(?!%s))" % _NOTHING_LEFT
)
_CLUES = [
    _WORDS_WITH_RO,
    re.compile(rb"xceed"),
    re.compile(rb"time(?:d[ _-]?out|out(?![a-z_]*+[\\\"' ]*+[:=][\\\"' ]*+\d))"),
]
_DYNAMO = re.compile(rb"ynamo")
_RATE_LIMITED = re.compile(rb"limit(?:ed|ing)")
_METRIC_AFTER_DYNAMODB = (
    rb"(?<=aws/dynamodb)|(?<=aws[._]dynamodb)[._](?:consumed|provis|system|user|succ|cond|trans|repl)"
)
_DYNAMODB_METRIC = re.compile(rb"dynamodb(?:%s)" % _METRIC_AFTER_DYNAMODB)
_DYNAMODB_SCALING_OR_METRIC = re.compile(rb"dynamodb(?: is automatically|%s)" % _METRIC_AFTER_DYNAMODB)
# Errors that can fill a healthy log, and whose times do not matter, are looked for only until one is seen.
_AFTER_CON_UNTIL_SEEN = {
    "condition": rb"ditional(?:checkfailed| request failed)",
    "conflict": rb"flict(?:(?<=transactionconflict)|(?<=writeconflict))",
    "control-plane": rb"trol plane",
    "backfill": rb"dary(?<=backfilling global secondary)",
}
_THROTTLE_METRIC = re.compile(rb"throttle(?:[_ ]?events|d[_ ]?requests)")
_CLOUDWATCH_ALARM = re.compile(rb"larm(?:name|arn| details:)")
_SKIP_BYTES = 2048


class Clues:
    """The clues in one piece of text."""

    def __init__(self, text: bytes, signs_seen: Collection[str]) -> None:
        self._lower = lower = text.lower()
        patterns = _CLUES + ([_RATE_LIMITED, _DYNAMODB_SCALING_OR_METRIC] if _DYNAMO.search(lower) else [])
        if unseen := [rest for sign, rest in _AFTER_CON_UNTIL_SEEN.items() if sign not in signs_seen]:
            patterns.append(re.compile(b"con(?:%s)" % b"|".join(unseen)))
        self._first_matches = {pattern: match for pattern in patterns if (match := pattern.search(lower))}

    def may_be_alarm(self) -> bool:
        if _WORDS_WITH_RO in self._first_matches and _THROTTLE_METRIC.search(self._lower):
            return True
        if _DYNAMODB_SCALING_OR_METRIC in self._first_matches and _DYNAMODB_METRIC.search(self._lower):
            return True
        return bool(_CLOUDWATCH_ALARM.search(self._lower))

    def any_between(self, start: int, end: int) -> bool:
        return any(pattern.search(self._lower, start, end) for pattern in self._first_matches)

    def spans(self) -> Iterator[tuple[int, int]]:
        """Spans that together hold every clue, in order and apart."""
        upcoming = list(self._first_matches.values())
        while upcoming:
            start = end = min(match.start() for match in upcoming)
            while near := [match.start() for match in upcoming if match.start() <= end + _SKIP_BYTES]:
                # What closely follows a clue is taken unseen, and the more the longer clues have kept coming.
                end = max(end, *near) + _SKIP_BYTES + (end - start) // 2
                again = (match.re.search(self._lower, end) if match.start() < end else match for match in upcoming)
                upcoming = [match for match in again if match]
            yield start, min(end, len(self._lower))

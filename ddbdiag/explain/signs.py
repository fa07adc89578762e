"""Finds messages and error codes, and says what each line of a passage shows."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from ddbdiag.explain.origin import Origin, declared_origin, origin_of
from ddbdiag.explain.passage import Passage, letters
from ddbdiag.explain.reasons import CitedReason, find_reasons
from ddbdiag.explain.source_code import is_source_code
from ddbdiag.explain.symptoms import find_symptoms
from ddbdiag.explain.wording import SIGNS, WORDING

ReasonOrSign = CitedReason | str  # a sign is given by its id

_PHRASES = {phrase.lower(): name for name, sign in SIGNS.items() for phrase in sign.phrases}
_NAMES = {phrase: name for phrase, name in _PHRASES.items() if " " not in phrase}
_MESSAGES = {letters(phrase): name for phrase, name in _PHRASES.items() if " " in phrase}
_LONGEST_MESSAGE = max(map(len, _MESSAGES))
_OWN_MESSAGES = [message for message, name in _MESSAGES.items() if SIGNS[name].throttle == "yes"]
_SDK_PHRASES = {letters(phrase.lower()): name for name, sdk in WORDING.sdks.items() for phrase in sdk.phrases}
# Codes that other services, or DynamoDB's other APIs, use too, each with what must or may follow it.
CODES = {
    # With Read or Write in front it is a reason or a metric.
    "provisionedthroughputexceeded": r"(?<!readprovisionedthroughputexceeded)(?<!writeprovisionedthroughputexceeded)"
    r"(?:exception)?",
    "throttlingexception": "",
    "throttlingerror": "",
    "requestlimitexceeded": "(?:exception)?",
    "limitexceededexception": "(?<!sizelimitexceededexception)",
    "rate exceeded": "",
    "rate of requests exceeds": "",
    "retry quota exceeded": "",
}
_CODE = re.compile("|".join(code.replace(" ", " ?") + rest for code, rest in CODES.items()))
_CODES_THAT_ARE_MESSAGES = ("rate", "retry")
_COUNTER = re.compile(r"""[\w.]{0,30}["']?\s?[:=]?\s?0(?![\w:.-])|[._]?(?:count|total|alarm|metric|rate\b)""")
_LINE_CHARS = 400
_MESSAGE_CHARS = 70
_ERROR_DISTANCES = (180, 700)
# These can share a line with a library's words about another matter. Any other sign says what the words mean.
_LEAVE_LINE_UNEXPLAINED = ("condition", "conflict", "mention")


class Evidence(NamedTuple):
    """What some lines show. `may_be_throttle` is true for a throttle or a possible one."""

    reasons: tuple[CitedReason, ...]
    signs: frozenset[str]
    may_be_throttle: bool

    @classmethod
    def of(cls, found: Iterable[ReasonOrSign]) -> "Evidence":
        found = list(found)
        reasons = tuple(item for item in found if not isinstance(item, str))
        signs = frozenset(item for item in found if isinstance(item, str))
        return cls(reasons, signs, bool(reasons) or any(SIGNS[sign].throttle != "no" for sign in signs))

    @property
    def is_partial(self) -> bool:
        """Whether the lines around these could say whose error it is, or which table's."""
        if self.reasons:
            return not all(reason.table for reason in self.reasons)
        return "unattributed" in self.signs or self.signs == {"provisioned-code"}


def find_evidence(passage: Passage) -> dict[int, list[ReasonOrSign]]:
    """Each reason and sign, under the number of the input's line in which it begins."""
    found: list[tuple[int, ReasonOrSign]] = [*find_reasons(passage), *_find_codes(passage), *_find_phrases(passage)]
    found += find_symptoms(passage, {line for line, item in found if item not in _LEAVE_LINE_UNEXPLAINED})
    by_line = defaultdict(list)
    for line, item in found:
        by_line[passage.input_lines[line]].append(item)
    return dict(sorted(by_line.items()))


def _find_codes(passage: Passage) -> Iterator[tuple[int, str]]:
    """The sign that each shared code stands for, after the number of its line."""
    for match in _CODE.finditer(passage.lower):
        start, end = match.span()
        line_end = min(passage.line_end(end - 1), end + _LINE_CHARS)
        line = passage.line_before(start, _LINE_CHARS).lower() + passage.lower[start:line_end]
        if sign := _sign_of(passage, match, line):
            yield passage.line_at(start), sign


def _find_phrases(passage: Passage) -> Iterator[tuple[int, str]]:
    """The messages and codes that are beyond doubt, each after the number of its line."""
    for start, sign in _occurrences(_NAMES, passage.lower):
        is_code = SIGNS[sign].throttle == "no" and is_source_code(passage, start, start)
        yield passage.line_at(start), "mention" if is_code else sign
    bodies = letters(passage.lower_bodies).split("\n")
    whole_lines = letters("\n".join(passage.whole_lines)).split("\n")
    # A message may run on in the next line, or begin in what was taken for its own line's prefix.
    with_prefixes = [
        whole[: len(whole) - len(body) + _LONGEST_MESSAGE] + " " if whole != body else ""
        for whole, body in zip(whole_lines, bodies, strict=True)
    ]
    for lines in (bodies, with_prefixes):
        text, ends = "".join(lines), list(accumulate(map(len, lines)))
        for start, sign in _occurrences(_MESSAGES, text):
            yield bisect_right(ends, start), sign


def find_sdks(passage: Passage, already_found: set[str]) -> set[str]:
    text = letters("".join(passage.whole_lines))
    return {name for phrase, name in _SDK_PHRASES.items() if name not in already_found and phrase in text}


def _occurrences(signs: dict[str, str], text: str) -> Iterator[tuple[int, str]]:
    """The position and the sign of each of these phrases in the text."""
    for phrase in filter(text.__contains__, signs):
        start = -1
        while (start := text.find(phrase, start + 1)) >= 0:
            yield start, signs[phrase]


def _sign_of(passage: Passage, match: re.Match[str], line: str) -> str | None:
    """The line that holds a code decides whose it is. If it does not say, the nearest lines of the error do."""
    lower, (start, end) = passage.lower, match.span()
    code = match[0].replace(" ", "")
    if _has_own_message(line):
        return None
    if _COUNTER.match(lower, end, passage.line_end(end - 1)) or is_source_code(passage, start, end):
        return "mention"
    origin = origin_of(line)
    if origin is None:
        for distance in _ERROR_DISTANCES:
            error = _same_error(passage, match, distance)
            if _has_own_message(error):
                # As it would be without that message, so that a busy log need not read such lines in context.
                return "provisioned-code" if code.startswith("provisioned") else None
            if origin := declared_origin(error):
                break
    elif origin in ("dynamodb", "query") and not code.startswith("provisioned"):
        origin = declared_origin(_same_error(passage, match, _ERROR_DISTANCES[0], repeats=False)) or origin
    generic = "rateexceeded" in lower[start : end + _MESSAGE_CHARS].replace(" ", "")
    return _sign_for_origin(code, origin, generic)


def _has_own_message(text: str) -> bool:
    return any(map(letters(text).__contains__, _OWN_MESSAGES))


def _same_error(passage: Passage, match: re.Match[str], distance: int, repeats: bool = True) -> str:
    """The text around a code, short of any line that has a different code and so is another error.

    One error often gives its code several times. Without `repeats`, a line with the same code is another error too.
    """
    first, last = max(0, match.start() - distance), match.end() + distance
    own = passage.line_at(match.start())
    if not match[0].startswith(_CODES_THAT_ARE_MESSAGES):
        for other in _CODE.finditer(passage.lower, first, last):
            same = repeats and other[0][:9] == match[0][:9]
            if same or other[0].startswith(_CODES_THAT_ARE_MESSAGES) or passage.line_at(other.start()) == own:
                continue
            if other.start() > match.start():
                return passage.lower[first : max(passage.line_start(other.start()), match.end())]
            first = min(passage.line_end(other.end() - 1), match.start())
    return passage.lower[first:last]


def _sign_for_origin(code: str, origin: Origin | None, generic: bool) -> str | None:
    """`generic` is the message "Rate exceeded", which DynamoDB does not send for capacity."""
    if origin in ("kinesis", "streams", "other-service"):
        return origin
    if code == "retryquotaexceeded":
        return "retry-budget"
    if code == "limitexceededexception":
        return "control-limit" if origin else None
    if origin == "control-plane":
        return origin
    if code.startswith("provisioned"):
        return "kinesis" if generic and origin is None else "provisioned-code"
    if code == "rateofrequestsexceeds":
        return "generic-message"
    if origin == "items" or (origin in ("dynamodb", "query") and not generic):
        return "quota-message" if code.startswith("requestlimit") else "throttling-code"
    return "unattributed"

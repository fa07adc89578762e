"""Tells code that handles an error from a report that the error happened."""

import re

from ddbdiag.explain.passage import Passage

_LOOK_BACK_CHARS = 200
_CODE = re.compile(
    r"""
    # A statement, perhaps after the file name and line number that grep prints.
      ^(?:\S+\.\w+:(?:\d+:)?)?[\s}+-]*
       (?:(?:import|using|use|except|rescue|rescue_from|raise|throw|case|class|def|func|var|const|let|return)\s
         |from\s\S+\simport\s | (?:else\s)?if\s?\( | when\s["'A-Z] | // | /\* | @\w+\( | \#\s[a-z]+\s[a-z ]*$ )
    | \bcatch\s?\([^)]*$ | \b(?:instanceof|throws|extends)\s[\w.,\s]*$ | \berrors\.(?:As|Is)\( | \bErrCode$
    | (?:[^=]===?|!==?|\sin|\.equals\(|\.includes\()\s?[(\[{]?["'][\w"',\s]*$
    | [^=]===?\s\w+[.:][\w.:]*$
    # A setting that lists what to retry.
    | (?i:\bretry(?:able)?[\s_-]?(?:on|errors|(?:error)?codes|exceptions))\b[\s:=(\[{]+[\w"',\s]*$
    | \w\s=\s(?:new\s\w+\()?[(\[{]\s*["'][\w"',\s]*$
    """,
    re.VERBOSE,
)
_LIST_ITEM = re.compile(r"""\s*["']""")
_OPEN_LIST = re.compile(r"""(?:\w\s=|\sin)\s(?:new\s\w+\()?[(\[{][\w"',\s]*$""")
_AFTER_NAME = re.compile(r"""\.class\b|["']\.equals\(|["']\s?==""")


def is_code_before_name(before: str) -> bool:
    """Whether the start of a line shows that what comes next stands in a program's text."""
    return bool(_CODE.search(before[-_LOOK_BACK_CHARS:]))


def is_source_code(passage: Passage, start: int, end: int) -> bool:
    """Whether the name at this place stands in a program's text."""
    before = passage.line_before(start, _LOOK_BACK_CHARS)
    if _LIST_ITEM.fullmatch(before) and _OPEN_LIST.search(passage.text, max(0, start - _LOOK_BACK_CHARS), start):
        return True
    return bool(is_code_before_name(before) or _AFTER_NAME.match(passage.text, end))

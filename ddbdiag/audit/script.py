"""A launch's commands as one script, which goes on after a failure and then names the tables that it left out."""

import shlex
from collections.abc import Iterable

OPENING = "not_done="
CLOSING = 'test -z "$not_done" || { echo "NOT DONE:$not_done" >&2; false; }'


def script(commands: Iterable[tuple[str, str]]) -> list[str]:
    """Each command comes with the name to give if it fails. The script neither exits the shell nor sets its options."""
    lines = [f'{command} || not_done="$not_done "{shlex.quote(name)}' for command, name in commands]
    return [OPENING, *lines, CLOSING] if lines else []

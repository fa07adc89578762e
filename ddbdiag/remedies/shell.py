"""One `aws` line that is safe in a POSIX shell for any legal name."""

import json
import shlex
from typing import Any

from ddbdiag.dynamodb.arn import table_arn
from ddbdiag.model.place import Place


def aws(place: Place, service: str, action: str, *, region: str | None = None, **options: object) -> str:
    """Lists and nested dicts become JSON, flat dicts the CLI's shorthand, and None is left out."""
    words = ["aws", service, action]
    for name, value in (options | {"region": region or place.region, "profile": place.profile}).items():
        if value is not None:
            flag, text = f"--{name.replace('_', '-')}", _text(value)
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return shlex.join(words)


def in_account(place: Place, service: str, action: str, **options: Any) -> str:
    """For a call that takes no ARN, and so would act in whichever account the reader is signed in to.

    In another account it says so and fails, without closing the reader's shell.
    """
    who = aws(place, "sts", "get-caller-identity", query="Account", output="text")
    warning = f"NOT RUN: {action} is for account {place.account}. Sign in to that account and run it again."
    is_signed_in = f'test "$({who})" = {shlex.quote(place.account)}'
    call = aws(place, service, action, **options)
    return f"if {is_signed_in}; then {call}; else echo {shlex.quote(warning)} >&2; false; fi"


def once_idle(place: Place, table: str, command: str) -> str:
    """A table or index that is updating refuses another change. The wait ends if the table cannot be described."""
    statuses = "Table.[TableStatus,GlobalSecondaryIndexes[].IndexStatus]"
    look = aws(place, "dynamodb", "describe-table", table_name=arn_of(place, table), query=statuses, output="text")
    return f"while {look} | grep -q UPDATING; do sleep 5; done; {command}"


def arn_of(place: Place, table: str, region: str | None = None) -> str:
    """Names repeat between accounts. An ARN makes a command fail where it would have changed the wrong table."""
    return table_arn(place.partition, region or place.region, place.account, table)


def _text(value: object) -> str:
    if isinstance(value, dict) and all(isinstance(item, int) for item in value.values()):
        return ",".join(f"{key}={json.dumps(item)}" for key, item in value.items())
    return json.dumps(value, separators=(",", ":")) if isinstance(value, dict | list) else str(value)

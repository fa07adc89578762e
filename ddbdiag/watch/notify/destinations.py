"""The entries of `notify`, as the user wrote them. An address is a secret, so no error repeats one."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import pbkdf2_hmac
from typing import Literal, NamedTuple

from ddbdiag.config import Cron, Route
from ddbdiag.errors import BadUsage
from ddbdiag.model.finding import SEVERITIES, Severity
from ddbdiag.words import uncapitalised

_SEVERITY = re.compile(rf"({'|'.join(SEVERITIES)})\s*=\s*", re.IGNORECASE)
_TOPIC = re.compile(r"((?i:chatbot):\s*)?(arn:[a-z-]+:sns:[a-z0-9-]+:\d{12}:[\w-]{1,256}(?:\.fifo)?)", re.ASCII)
_PAGERDUTY = re.compile(r"(?:pagerduty:(?://)?)?([a-z0-9]{32})", re.IGNORECASE)
_SCHEME = re.compile(r"([a-z][a-z0-9]{1,19})://", re.IGNORECASE)
_STORED = re.compile(r"(?i:(ssm|secretsmanager)):\s*([!-~]+)")
_STORED_ARN = re.compile(r"arn:[a-z-]+:(ssm|secretsmanager):([a-z0-9-]+):\d{12}:[!-~]+")


@dataclass(frozen=True)
class Destination:
    """`name` stands for its address in output, and `key` in the state."""

    kind: Literal["sns", "chatbot", "pagerduty", "apprise", "output"]
    name: str
    address: str = field(default="", repr=False)

    @cached_property
    def key(self) -> str:
        # A slow hash, because a mail URL may hold a password that could be guessed.
        return pbkdf2_hmac("sha256", os.fsencode(self.address), self.kind.encode(), 5_000).hex()[:12]


class StoredAddress(NamedTuple):
    """An address that Parameter Store or Secrets Manager holds. `id` is a name or an ARN."""

    service: str
    id: str
    name: str

    @property
    def key(self) -> str:
        return f"{self.service}:{self.id}"

    @property
    def region(self) -> str | None:
        return named[2] if (named := _STORED_ARN.fullmatch(self.id)) else None


class Unusable(NamedTuple):
    """An item of a route that gives no address. One team's mistake must not stop the watch for all."""

    name: str
    why: str

    @property
    def key(self) -> str:
        return self.name


class Entry(NamedTuple):
    """One item of a `notify` list: `[cron]`'s own if `route` is None. `severity` is the least that it hears of."""

    to: Destination | StoredAddress | Unusable
    severity: Severity
    route: Route | None
    name: str


def entries_of(cron: Cron) -> list[Entry]:
    entries = [_entry(text, f"destination {position}", None) for position, text in enumerate(cron.notify, 1)]
    for number, route in enumerate(cron.routes, 1):
        entries += [
            _entry(text, f"destination {at} of route {number}", route) for at, text in enumerate(route.notify, 1)
        ]
    return entries


def _entry(text: str, name: str, route: Route | None) -> Entry:
    """`[SEVERITY=]ADDRESS`."""
    least = _SEVERITY.match(text := text.strip())
    severity = next(known for known in SEVERITIES if known == least[1].lower()) if least else "warning"
    try:
        return Entry(_address(from_environment(text[least.end() if least else 0 :]), name), severity, route, name)
    except BadUsage as error:
        if route:
            return Entry(Unusable(name, str(error)), severity, route, name)
        raise BadUsage(f"--notify: {cannot_use(name, error)}") from None


def cannot_use(name: str, why: object) -> str:
    return f"The address of {name} cannot be used: {uncapitalised(str(why)).rstrip('.')}."


def _address(text: str, name: str) -> Destination | StoredAddress:
    if stored := _STORED.fullmatch(text):
        return StoredAddress(stored[1].lower(), stored[2], name)
    if stored := _STORED_ARN.fullmatch(text):
        return StoredAddress(stored[1], text, name)
    return destination_at(text, name)


def destination_at(address: str, name: str) -> Destination:
    if topic := _TOPIC.fullmatch(address):
        return (
            Destination("chatbot", f"{name} (Chatbot)", topic[2])
            if topic[1]
            else Destination("sns", f"{name} (SNS)", topic[2])
        )
    if key := _PAGERDUTY.fullmatch(address):
        return Destination("pagerduty", f"{name} (PagerDuty)", key[1])
    if address.lower().startswith("pagerduty:"):
        raise BadUsage("it must be pagerduty: and an integration key of 32 characters.")
    if scheme := _SCHEME.match(address):
        return Destination("apprise", f"{name} ({scheme[1].lower()})", address)
    if address.startswith("{"):
        raise BadUsage("it is JSON, as a key/value secret is. Store the address alone, as plain text.")
    if least := _SEVERITY.match(address):
        raise BadUsage(f"it begins with {least[1].lower()}=, which belongs in notify. Store the address alone.")
    raise BadUsage(
        "it is not an SNS topic ARN, chatbot:ARN, an Apprise URL, pagerduty:KEY, env:NAME, ssm:NAME or "
        "secretsmanager:NAME. Only info=, warning= or critical= may stand before it."
    )


def from_environment(text: str) -> str:
    """The text itself, or the value of the variable that `env:NAME` names."""
    if not (variable := re.fullmatch(r"env:\s*(\w+)", text.strip(), re.IGNORECASE)):
        return text
    if not (value := os.environ.get(variable[1], "").strip()):
        raise BadUsage(f"The environment variable {variable[1]} is empty or not set. cron passes on very few.")
    return value

"""The entries of `notify`, as the user wrote them. An address is a secret, so no error repeats one."""

import os
import re
from typing import NamedTuple

from ddbdiag.aws.client import Clients
from ddbdiag.config import Cron, Route
from ddbdiag.errors import BadUsage
from ddbdiag.model.finding import SEVERITIES, Severity
from ddbdiag.watch.notify.receivers import Apprise, Chatbot, PagerDuty, Receiver, Sns, Unusable
from ddbdiag.window import parse_duration
from ddbdiag.words import uncapitalised

_SEVERITY = re.compile(rf"({'|'.join(SEVERITIES)})\s*=\s*", re.IGNORECASE)
_TOPIC = re.compile(r"((?i:chatbot):\s*)?(arn:[a-z-]+:sns:[a-z0-9-]+:\d{12}:[\w-]{1,256}(?:\.fifo)?)", re.ASCII)
_PAGERDUTY = re.compile(r"(?:pagerduty:(?://|\s*))?([a-z0-9]{32})", re.IGNORECASE)
_SCHEME = re.compile(r"([a-z][a-z0-9]{1,19})://", re.IGNORECASE)
_STORED = re.compile(r"(?i:(ssm|secretsmanager)):\s*([!-~]+)")
_STORED_ARN = re.compile(r"arn:[a-z-]+:(ssm|secretsmanager):([a-z0-9-]+):\d{12}:[!-~]+")


class StoredAddress(NamedTuple):
    """An address that Parameter Store or Secrets Manager holds. `id` is a name, or an ARN with a `region`."""

    name: str
    service: str
    id: str
    region: str | None = None

    def fetch(self, clients: Clients) -> Receiver:
        client = clients.of(self.service, self.region)
        if self.service == "ssm":
            address = client.field("GetParameter", "Parameter", Name=self.id, WithDecryption=True).get("Value", "")
        else:
            address = client.field("GetSecretValue", "SecretString", SecretId=self.id)
        return _receiver_at(address.strip(), self.name)


class Entry(NamedTuple):
    """One item of a `notify` list: `[cron]`'s own if `route` is None.

    It hears of `severity` and above, once a problem has throttled for `wait` seconds.
    """

    to: Receiver | StoredAddress
    severity: Severity
    route: Route | None
    wait: int


def entries_of(cron: Cron) -> list[Entry]:
    entries = [_entry(text, f"destination {at}", None, cron.wait) for at, text in enumerate(cron.notify, 1)]
    for number, route in enumerate(cron.routes, 1):
        for at, text in enumerate(route.notify, 1):
            entries.append(_entry(text, f"destination {at} of route {number}", route, route.wait))
    return entries


def _entry(text: str, name: str, route: Route | None, wait: str) -> Entry:
    """`[SEVERITY=]ADDRESS`."""
    prefix = _SEVERITY.match(text := text.strip())
    severity = next(known for known in SEVERITIES if known == prefix[1].lower()) if prefix else "warning"
    try:
        to = _address(from_environment(text[prefix.end() :] if prefix else text), name)
    except BadUsage as error:
        to = unusable(name, error, is_fatal=route is None)
    try:
        return Entry(to, severity, route, parse_duration(wait))
    except BadUsage as error:
        raise BadUsage(f"The key `for` of {name}: {error}") from None


def unusable(name: str, error: Exception, is_fatal: bool) -> Unusable:
    why = f"The address of {name} cannot be used: {uncapitalised(str(error)).rstrip('.')}."
    if is_fatal:
        raise BadUsage(f"--notify: {why}") from None
    return Unusable(name, name, why)


def _address(text: str, name: str) -> Receiver | StoredAddress:
    if stored := _STORED.fullmatch(text):
        by_arn = _STORED_ARN.fullmatch(stored[2])
        return StoredAddress(name, stored[1].lower(), stored[2], by_arn[2] if by_arn else None)
    if stored := _STORED_ARN.fullmatch(text):
        return StoredAddress(name, stored[1], text, stored[2])
    return _receiver_at(text, name)


def _receiver_at(address: str, name: str) -> Receiver:
    if topic := _TOPIC.fullmatch(address):
        return Chatbot(f"{name} (Chatbot)", topic[2]) if topic[1] else Sns(f"{name} (SNS)", topic[2])
    if key := _PAGERDUTY.fullmatch(address):
        return PagerDuty(f"{name} (PagerDuty)", key[1])
    if address.lower().startswith("pagerduty:"):
        raise BadUsage("it must be pagerduty: and an integration key of 32 characters.")
    if scheme := _SCHEME.match(address):
        return Apprise(f"{name} ({scheme[1].lower()})", address)
    if address.startswith("{"):
        raise BadUsage("it is JSON, as a key/value secret is. Store the address alone, as plain text.")
    if prefix := _SEVERITY.match(address):
        raise BadUsage(f"it begins with {prefix[1].lower()}=, which belongs in notify. Store the address alone.")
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

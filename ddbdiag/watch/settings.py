"""What a pass is to do: the `[cron]` settings, checked before anything is read or billed."""

import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import pbkdf2_hmac
from typing import Literal, NamedTuple

from ddbdiag.collect.selection import matches
from ddbdiag.config import Config
from ddbdiag.errors import BadUsage
from ddbdiag.model.diagnosis import SEVERITIES, Incident, Severity
from ddbdiag.model.snapshot import Place
from ddbdiag.window import DAY, MINUTE, RETENTION_DAYS, parse_duration, parse_time, parse_zone

DEFAULT_SINCE = "3h"

_SEVERITY = re.compile(rf"({'|'.join(SEVERITIES)})\s*=\s*", re.IGNORECASE)
_TOPIC = re.compile(r"arn:[a-z-]+:sns:[a-z0-9-]+:\d{12}:[\w-]{1,256}(\.fifo)?", re.ASCII)
_PAGERDUTY = re.compile(r"(?:pagerduty:(?://)?)?([a-z0-9]{32})", re.IGNORECASE)
_SCHEME = re.compile(r"([a-z][a-z0-9]{1,19})://", re.IGNORECASE)
_WEB_ADDRESS = re.compile(r"https?://[!-~]+", re.IGNORECASE)
_BUCKET = re.compile(r"s3://([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])(?:/([\w./=-]*))?", re.ASCII)


@dataclass(frozen=True)
class Destination:
    """`address` is a secret. `name` stands for it in output, and `key` in the state."""

    kind: Literal["sns", "pagerduty", "apprise", "output"]
    name: str
    address: str = field(default="", repr=False)
    severity: Severity = "warning"

    @cached_property
    def key(self) -> str:
        # A slow hash, because a mail URL may hold a password that could be guessed.
        return pbkdf2_hmac("sha256", os.fsencode(self.address), self.kind.encode(), 5_000).hex()[:12]


class Bucket(NamedTuple):
    """`prefix` is empty or ends with a slash."""

    name: str
    prefix: str


class CronSettings:
    """Spans are in seconds."""

    def __init__(self, config: Config) -> None:
        cron, self.config, self.zone = config.cron, config, parse_zone(config.timezone)
        self.since = _span("--since", DEFAULT_SINCE if config.since is None else config.since, MINUTE)
        self.every = _span("every", cron.every, MINUTE)
        self.deadline = _span("deadline", cron.deadline, 1)
        self.sweep_every = _span("sweep_every", cron.sweep_every, 0)
        self.keep = max(self.since, _span("keep", cron.keep, DAY))
        self.mutes = {pattern.strip(): parse_time(str(until), self.zone) for pattern, until in cron.mute.items()}
        self.heartbeat = _web_address("--heartbeat", _revealed(cron.heartbeat)) if cron.heartbeat else None
        self.link_base = _web_address("--link-base", cron.link_base).rstrip("/") if cron.link_base else None
        self.pagerduty_url = _web_address("pagerduty_url", cron.pagerduty_url)
        self.bucket = parse_bucket(cron.publish) if cron.publish else None
        if self.bucket and config.show_keys:
            raise BadUsage("--publish with --show-keys would upload key values. Leave one of them out.")
        parsed = [parse_destination(text, position) for position, text in enumerate(cron.notify, 1)]
        by_key: dict[str, Destination] = {}
        for destination in parsed:
            twins = by_key.get(destination.key, destination), destination
            by_key[destination.key] = min(twins, key=lambda twin: SEVERITIES.index(twin.severity))
        self.destinations = list(by_key.values())

    def mutes_now(self, incident: Incident, now: int) -> bool:
        place = Place(account=incident.account, region=incident.region)
        return any(now < until and matches(pattern, place, incident.table) for pattern, until in self.mutes.items())


def parse_destination(text: str, position: int) -> Destination:
    """`[SEVERITY=]ADDRESS`. No error repeats the address."""
    text = text.strip()
    least = _SEVERITY.match(text)
    severity = next(name for name in SEVERITIES if name == least[1].lower()) if least else "warning"
    address, name = _revealed(text[least.end() if least else 0 :]), f"destination {position}"
    if _TOPIC.fullmatch(address):
        return Destination("sns", f"{name} (SNS)", address, severity)
    if key := _PAGERDUTY.fullmatch(address):
        return Destination("pagerduty", f"{name} (PagerDuty)", key[1], severity)
    if address.lower().startswith("pagerduty:"):
        raise BadUsage(f"--notify: {name} must be pagerduty: and an integration key of 32 characters.")
    if scheme := _SCHEME.match(address):
        return Destination("apprise", f"{name} ({scheme[1].lower()})", address, severity)
    raise BadUsage(
        f"--notify: {name} is not an SNS topic ARN, an Apprise URL, pagerduty:KEY or env:NAME. "
        "Only info=, warning= or critical= may stand before it."
    )


def parse_bucket(text: str) -> Bucket:
    if not (found := _BUCKET.fullmatch(text.strip())):
        raise BadUsage(f"--publish: {text!r} is not of the form s3://bucket/prefix.")
    return Bucket(found[1], "".join(f"{part}/" for part in (found[2] or "").split("/") if part))


def _revealed(text: str) -> str:
    """The text itself, or the value of the variable that `env:NAME` names."""
    if not (variable := re.fullmatch(r"env:\s*(\w+)", text.strip(), re.IGNORECASE)):
        return text
    if not (value := os.environ.get(variable[1], "").strip()):
        raise BadUsage(f"The environment variable {variable[1]} is empty or not set. cron passes on very few.")
    return value


def _web_address(name: str, text: str) -> str:
    if not _WEB_ADDRESS.fullmatch(text.strip()):
        raise BadUsage(f"{name} must be an http:// or https:// address without spaces.")
    return text.strip()


def _span(name: str, text: str, least: int) -> int:
    seconds = parse_duration(text)
    if not least <= seconds < RETENTION_DAYS * DAY:
        shortest = {DAY: "1d", MINUTE: "1m"}.get(least, f"{least}s")
        raise BadUsage(f"{name} must be at least {shortest} and under {RETENTION_DAYS}d, not {text!r}.")
    return seconds

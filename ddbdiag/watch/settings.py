"""The `[cron]` settings, checked before anything is read or billed."""

import re
from pathlib import Path

from ddbdiag.aws.client import Clients
from ddbdiag.aws.selection import matches
from ddbdiag.config import Config, Route
from ddbdiag.errors import BadUsage
from ddbdiag.files import user_path
from ddbdiag.model.finding import Incident
from ddbdiag.model.place import Place
from ddbdiag.model.polling import PollSchedule
from ddbdiag.watch.notify.destinations import entries_of, from_environment
from ddbdiag.watch.store.base import Store
from ddbdiag.watch.store.bucket import BucketStore, parse_s3_address
from ddbdiag.watch.store.folder import FolderStore
from ddbdiag.window import DAY, DIAGNOSIS_SINCE, MINUTE, RETENTION_DAYS, parse_duration, parse_time, parse_zone

ACCOUNT_ID_DIGITS = 12
_ACCOUNT_ID_OR_GLOB = re.compile(r"[\d*?]+")
_WEB_ADDRESS = re.compile(r"https?://[!-~]+", re.IGNORECASE)


class CronSettings:
    """Spans are in seconds. `state` is a folder or an address in S3.

    `wait` is the time from the first to the last of `blind_passes` passes, less half a pass since schedules drift.
    """

    def __init__(self, config: Config) -> None:
        cron, self.config, self.zone = config.cron, config, parse_zone(config.timezone)
        since = _span("--since", DIAGNOSIS_SINCE if config.since is None else config.since, MINUTE)
        self.schedule = PollSchedule(
            since=since,
            every=_span("every", cron.every, MINUTE),
            sweep_every=_span("sweep_every", cron.sweep_every, 0),
            keep=max(since, _span("keep", cron.keep, DAY)),
        )
        self.wait = max(0, round((cron.blind_passes - 1.5) * self.schedule.every))
        self.fallback_wait = _span("for", cron.wait, 0)
        self.deadline = _span("deadline", cron.deadline, 1)
        self.mutes = {pattern.strip(): parse_time(str(until), self.zone) for pattern, until in cron.mute.items()}
        self.heartbeat = (
            _web_address("--heartbeat", from_environment(cron.heartbeat), ", or env:NAME") if cron.heartbeat else None
        )
        self.link_base = _web_address("--link-base", cron.link_base).rstrip("/") if cron.link_base else None
        self.pagerduty_url = _web_address("pagerduty_url", cron.pagerduty_url)
        self.publish = parse_s3_address("--publish", cron.publish) if cron.publish else None
        self.state_is_in_s3 = in_s3 = cron.state_is_in_s3
        state = cron.state or str(config.folder)
        self.state = parse_s3_address("--state", state, ", ./folder or /folder") if in_s3 else user_path(state)
        if config.show_keys and (self.publish or in_s3):
            raise BadUsage(f"--{'publish' if self.publish else 'state'} with --show-keys would upload key values.")
        self.entries = entries_of(cron)
        _check_routes(config)

    def store(self, clients: Clients) -> Store:
        return FolderStore(self.state) if isinstance(self.state, Path) else BucketStore(self.state, clients)

    def mutes_at(self, incident: Incident, now: int) -> bool:
        place = Place(account=incident.account, region=incident.region)
        return any(now < until and matches(pattern, place, incident.table) for pattern, until in self.mutes.items())


def _check_routes(config: Config) -> None:
    for number, route in enumerate(config.cron.routes, 1):
        if why := _why_it_never_holds(route, config):
            raise BadUsage(f"Route {number} can never match: {why}.")


def _why_it_never_holds(route: Route, config: Config) -> str | None:
    for account in route.accounts:
        if account.isdigit() and len(account) != ACCOUNT_ID_DIGITS:
            return f"the account id {account!r} does not have {ACCOUNT_ID_DIGITS} digits"
        if not (config.organization_role or _ACCOUNT_ID_OR_GLOB.fullmatch(account)):
            return f"accounts have names only with organization_role, so give the id of {account!r}"
    for key, values in route.tags.items():
        if not values or set(key) & set("*?"):
            return f"the tag {key!r} needs its exact key and at least one value"
    return None


def _web_address(name: str, text: str, otherwise: str = "") -> str:
    if not _WEB_ADDRESS.fullmatch(text.strip()):
        raise BadUsage(f"{name} must be an http:// or https:// address without spaces{otherwise}.")
    return text.strip()


def _span(name: str, text: str, least: int) -> int:
    try:
        seconds = parse_duration(text)
    except BadUsage as error:
        raise BadUsage(f"{name}: {error}") from None
    if not least <= seconds < RETENTION_DAYS * DAY:
        shortest = {DAY: "1d", MINUTE: "1m"}.get(least, f"{least}s")
        raise BadUsage(f"{name} must be at least {shortest} and under {RETENTION_DAYS}d, not {text!r}.")
    return seconds

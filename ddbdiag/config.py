"""Every setting of a run: the config file's keys, which options on the command line replace."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, ValidationError, field
from msgspec.structs import asdict, fields, replace

from ddbdiag import toml_file
from ddbdiag.dynamodb import arn
from ddbdiag.dynamodb.prices import Prices, TableClass
from ddbdiag.errors import BadUsage
from ddbdiag.files import user_path
from ddbdiag.model.finding import Severity
from ddbdiag.words import shortened

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0)]

REGION = re.compile(r"[a-z]{2,4}(-[a-z]+)+-\d{1,2}")
ROLE_ARN = re.compile(r"arn:[a-z-]+:iam::\d{12}:role/[!-~]+")
ACCOUNT_ID = re.compile(r"[0-9]{12}")
ROLE_NAME = re.compile(r"[\w+=,.@/-]+", re.ASCII)

SCOPE_KEYS = {
    "accounts",
    "regions",
    "all_regions",
    "profile",
    "role_arns",
    "organization_role",
    "tables",
    "exclude",
    "since",
}

_GROUPED_ID = re.compile(r"\d{4}(-\d{4}){2}")
_FOLDER = re.compile(r"[/~]|\.\.?(/|$)")
_UTF_8 = re.compile("[^\0\ud800-\udfff]*")  # Python holds the other bytes of a name as surrogates


class SeverityLevels(Struct):
    """The least share of work left undone and count of events, in the worst ten minutes, for each severity."""

    critical_share: Share = 0.05
    critical_events: Count = 100
    warning_share: Share = 0.01
    warning_events: Count = 20


class Route(Struct, kw_only=True):
    """Who hears of an incident for which every given condition holds. Within one condition, any value will do."""

    tags: dict[str, list[str]] = {}
    accounts: list[str] = []
    tables: list[str] = []
    notify: Annotated[list[str], Meta(min_length=1)]
    wait: str = field(name="for", default="0")

    def __post_init__(self) -> None:
        self.tables = _split(self.tables)
        # The console shows an id as 1111-2222-3333.
        self.accounts = [name.replace("-", "") if _GROUPED_ID.fullmatch(name) else name for name in self.accounts]


class Cron(Struct, kw_only=True):
    """The `[cron]` section. `mute` gives each table's name, glob or ARN a date or a time."""

    notify: list[str] = []
    wait: str = field(name="for", default="0")
    routes: list[Route] = []
    state: str | None = None
    pagerduty_url: str = "https://events.pagerduty.com/v2/enqueue"
    heartbeat: str | None = None
    publish: str | None = None
    link_base: str | None = None
    mute: dict[str, object] = {}
    every: str = "5m"
    deadline: str = "4m"
    keep: str = "30d"
    sweep_every: str = "6h"
    always_sweep_series: Count = 200
    daily_budget: Annotated[float, Meta(gt=0, le=1e6)] = 10.0
    blind_passes: Annotated[int, Meta(ge=1)] = 3

    @property
    def state_is_in_s3(self) -> bool:
        """Unless it can only be a folder. A mistyped bucket would be a new, empty one in each container."""
        return bool(self.state and not _FOLDER.match(self.state))


class Config(Struct, kw_only=True):
    regions: list[str] = []
    all_regions: bool = False
    profile: str | None = None
    role_arns: list[str] = []
    external_id: str | None = None
    organization_role: str | None = None
    accounts: list[str] = []
    tables: list[str] = []
    exclude: list[str] = []
    since: str | None = None
    timezone: str = "UTC"
    out: str | None = None
    show_keys: bool = False
    debug: bool = False
    owner_tag: str | None = None
    cloudtrail: bool = True
    fail_on: Severity | None = None
    max_cost: Annotated[float, Meta(ge=0)] = 5.0
    sdk_attempts: Annotated[int, Meta(ge=1, le=50)] | None = None
    headroom: Annotated[float, Meta(ge=1, le=5)] = 1.3
    rules: str | None = None
    disabled_rules: list[str] = []
    thresholds: dict[str, dict[str, float]] = {}
    severity: SeverityLevels = field(default_factory=SeverityLevels)
    prices: dict[str, dict[TableClass, Prices]] = {}
    cron: Cron = field(default_factory=Cron)

    def __post_init__(self) -> None:
        self.regions = [region.lower() for region in _split(self.regions)]
        self.tables, self.exclude = _split(self.tables), _split(self.exclude)
        self.accounts = [account.replace("-", "") for account in _split(self.accounts)]
        _require(self.accounts, ACCOUNT_ID, "an account id of 12 digits")
        if part := next(filter(arn.is_part_of_table, self.exclude), None):
            raise ValueError(f"--exclude takes whole tables, and {shortened(part)!r} is an index, a stream or a backup")
        self.prices = {region.lower(): prices for region, prices in self.prices.items()}
        _require([*self.regions, *self.prices], REGION, "a Region such as us-east-1")
        if (self.out or "").lower().startswith("s3:"):
            raise ValueError(
                "--out is a local folder. For S3, give --publish for the pages, or --state for cron's state"
            )
        texts = [self.out, self.rules, self.profile, self.external_id, *self.tables, *self.exclude]
        _require(list(filter(None, texts)), _UTF_8, "UTF-8 text")
        _require(self.role_arns, ROLE_ARN, "a role ARN such as arn:aws:iam::111122223333:role/ddbdiag")
        _require([self.organization_role] if self.organization_role else [], ROLE_NAME, "a role's name")

    def without_scope(self) -> "Config":
        """The same rules and output, with nothing that names a real account, table or window."""
        return replace(self, **{name: getattr(Config(), name) for name in SCOPE_KEYS})

    @property
    def tag_keys(self) -> set[str]:
        """The tags that something needs, in lower case."""
        keys = (self.owner_tag, *(key for route in self.cron.routes for key in route.tags))
        return {key.casefold() for key in keys if key}

    @property
    def changes_rules(self) -> bool:
        return bool(self.rules or self.thresholds or self.disabled_rules)

    @property
    def folder(self) -> Path:
        return user_path(self.out or "reports")


def _split(values: list[str]) -> list[str]:
    """No Region, table or account id holds a comma, so "a, b" can only mean two."""
    parts = [part.strip() for value in values for part in value.split(",") if part.strip()]
    if values and not parts:
        raise ValueError("A Region, table or exclusion is empty")
    return list(dict.fromkeys(parts))


def _require(values: list[str], pattern: re.Pattern[str], kind: str) -> None:
    for value in values:
        if not pattern.fullmatch(value):
            raise ValueError(f"{shortened(value)!r} is not {kind}")


def load(path: Path) -> Config:
    """Read a config file. Its folders are relative to the file, since cron's working folder is anyone's guess."""
    config = toml_file.load(path, Config)
    if config.out:
        config.out = str(path.parent / user_path(config.out))
    if config.rules:
        config.rules = str(path.parent / user_path(config.rules))
    if config.cron.state and not config.cron.state_is_in_s3:
        config.cron.state = str(path.parent.absolute() / user_path(config.cron.state))
    return config


def overlaid(saved: Config, settings: Mapping[str, object]) -> Config:
    """With each of `settings` in place of the key of that name, which may be one of the `[cron]` section's."""
    top = asdict(saved) | ({"all_regions": False} if settings.get("regions") else {})
    cron = {entry.encode_name: getattr(saved.cron, entry.name) for entry in fields(Cron)}
    try:
        for typed, value in settings.items():
            name = toml_file.pick(typed, [*top, *cron], "setting")
            (top if name in top else cron)[name] = value
        return toml_file.convert(top if "cron" in settings else top | {"cron": cron}, Config)
    except ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        option = key and f"--{key.strip('`').removeprefix('cron.').replace('_', '-')}: "
        raise BadUsage(f"{option}{problem.replace('`float`', 'a number').rstrip('.')}.") from error

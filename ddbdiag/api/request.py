"""What a caller asks for, checked as far as it can be before AWS is asked or anything is billed."""

import time
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from datetime import date, datetime, timedelta, tzinfo
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from ddbdiag import config as configs
from ddbdiag import window
from ddbdiag.config import SCOPE_KEYS, Config
from ddbdiag.errors import BadUsage
from ddbdiag.window import DAY, DIAGNOSIS_SINCE, Window

if TYPE_CHECKING:
    import boto3

    from ddbdiag.aws.context import RunContext
    from ddbdiag.engine.rulebook import Rulebook

FilePath = str | PathLike[str]


class Request:
    """`settings` are the config file's keys, and replace those of `config`. One that is None counts as not given.

    Files are written if `save` is true, which it is by default only where `out` is set.
    """

    def __init__(
        self,
        *,
        config: Config | FilePath | None = None,
        start: str | datetime | None = None,
        end: str | datetime | None = None,
        from_snapshot: FilePath | None = None,
        session: "boto3.Session | None" = None,
        progress: Callable[[str], None] = lambda _: None,
        save: bool | None = None,
        **settings: object,
    ) -> None:
        self.given = {name: _plain(value) for name, value in settings.items() if value is not None}
        self._config_name = "The config" if config is None or isinstance(config, Config) else str(config)
        saved = config if isinstance(config, Config) else configs.load(Path(config)) if config else Config()
        self.config = configs.overlaid(saved, self.given)
        self.start, self.end = (at.isoformat() if isinstance(at, date) else at for at in (start, end))
        self.from_snapshot = Path(from_snapshot) if from_snapshot else None
        self.session, self.progress, self.simulated = session, progress, False
        self.save = bool(self.config.out) if save is None else save
        self.zone = window.parse_zone(self.config.timezone)
        self._check()

    def _check(self) -> None:
        if self.start and "since" in self.given:
            raise BadUsage("Give --since or --start, not both.")
        if self.from_snapshot and (self.sets_window or self.given.keys() & SCOPE_KEYS - {"profile"}):
            raise BadUsage("A snapshot has its own accounts, Regions, tables and window. Leave those options out.")
        if not callable(self.progress) or (self.session and not hasattr(self.session, "resource")):
            raise BadUsage("`progress` must be a function, and `session` a boto3.Session.")
        if self.config.changes_rules:
            self.rulebook()
        if self.sets_window:
            self._check_window()

    def _check_window(self) -> None:
        """This machine's clock may be slow, so a window that would do a day later is left for AWS's clock to judge."""
        now = int(time.time())
        with suppress(BadUsage):
            self.window(DIAGNOSIS_SINCE, now + DAY)
            return
        self.window(DIAGNOSIS_SINCE, now)

    @cached_property
    def context(self) -> "RunContext":
        """All that is read for this request signs in once and shares one spending limit."""
        from ddbdiag.aws.context import RunContext

        return RunContext.of(self.config, self.session)

    @property
    def sets_window(self) -> bool:
        return bool(self.start or self.end or "since" in self.given)

    def copy(self) -> Self:
        twin = copy(self)
        twin.config = replace(self.config)
        return twin

    def window(self, default_since: str, now: int) -> Window:
        since = default_since if self.config.since is None else self.config.since
        return window.choose(now, since, self.start, self.end, self.zone)

    def rulebook(self) -> "Rulebook":
        from ddbdiag.engine import rulebook
        from ddbdiag.plan.signals import ALL_SIGNALS
        from ddbdiag.remedies.names import REMEDY_NAMES

        return rulebook.load(self.config, REMEDY_NAMES, self._config_name, ALL_SIGNALS)


def _plain(value: object) -> object:
    """As it would stand in a config file."""
    if isinstance(value, timedelta):
        return f"{round(value.total_seconds())}s"
    return sorted(value) if isinstance(value, set | frozenset) else str(value) if isinstance(value, tzinfo) else value

"""The steps that commands share: observe, judge, save, print, and choose the exit status."""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click
import msgspec

from ddbdiag.cli.options import Options, config_from, rulebook_from, window_from
from ddbdiag.errors import BadUsage, CannotRun
from ddbdiag.files import write_whole
from ddbdiag.model import snapshot as snapshots
from ddbdiag.model.diagnosis import SEVERITIES, Audit, Diagnosis, moment
from ddbdiag.model.snapshot import Gap, Snapshot
from ddbdiag.window import parse_zone

if TYPE_CHECKING:
    import botocore.session

    from ddbdiag.collect.fleet import Step
    from ddbdiag.engine.rulebook import Rulebook

HAS_GAPS, FAIL_ON_REACHED = 3, 4
LIVE_ONLY = ("regions", "all_regions", "role_arns", "organization_role", "tables", "exclude", "since", "start", "end")


class Run:
    """One use of a command. Making it checks all that can be checked before AWS is asked."""

    def __init__(self, options: Options) -> None:
        self.options, self.config, self.now = options, config_from(options), int(time.time())
        self.zone = parse_zone(self.config.timezone)
        self._rulebook: Rulebook | None = None
        if self.config.rules or self.config.thresholds or self.config.disabled_rules:
            self.rulebook()

    def rulebook(self) -> "Rulebook":
        self._rulebook = self._rulebook or rulebook_from(self.options, self.config)
        return self._rulebook

    def observe(
        self,
        default_since: str,
        step: "Step | None" = None,
        core: "botocore.session.Session | None" = None,
        if_missing: Mapping[str, Gap] = {},
        series_a_lane: int = 1,
    ) -> Snapshot:
        window = window_from(self.options, self.config, default_since, self.now)
        self.check_folder()
        from ddbdiag.collect import fleet

        with _progress() as progress:
            return fleet.collect(
                self.config,
                window,
                self.now,
                step or fleet.observe_throttling,
                core,
                progress,
                if_missing,
                series_a_lane,
            )

    def saved_snapshot(self, purpose: str) -> Snapshot | None:
        """The snapshot that --from-snapshot names, if any."""
        if not (path := self.options["from_snapshot"]):
            return None
        if any(self.options[name] for name in LIVE_ONLY):
            raise BadUsage("A snapshot has its own accounts, Regions, tables and window. Leave those options out.")
        snapshot = snapshots.load(path, self.config.show_keys)
        if snapshot.purpose != purpose:
            raise BadUsage(f"{path} was saved by `ddbdiag {snapshot.purpose}`. Open it with that command.")
        return snapshot

    def check_folder(self) -> None:
        """Fail before anything is billed, and leave no folder behind if the run then fails."""
        folder = self.config.folder
        try:
            nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise CannotRun(f"Cannot write to {folder}: {error.strerror}. Choose another --out.") from error

    def diagnose(self, snapshot: Snapshot) -> Diagnosis:
        from ddbdiag.findings.diagnose import diagnose

        return diagnose(snapshot, self.rulebook(), self.config)

    def save(self, outcome: Diagnosis | Audit, snapshot: Snapshot | None) -> Path:
        """Write the page, its JSON and the snapshot under a name that no earlier run has. Returns the page."""
        from ddbdiag.report import html

        kind = "demo" if outcome.simulated else "audit" if isinstance(outcome, Audit) else "diagnosis"
        stem = f"{kind}-{moment(self.now):%Y%m%d-%H%M%S}"
        page, copies = self.config.folder / f"{stem}.html", 1
        while page.exists():
            copies += 1
            page = page.with_stem(f"{stem}-{copies}")
        write_whole(page, html.render(outcome, self.zone).encode())
        write_whole(page.with_suffix(".json"), msgspec.json.encode(outcome))
        if snapshot:
            write_whole(page.with_suffix(".snapshot.json.gz"), snapshots.pack(snapshot))
        return page

    def show(self, outcome: Diagnosis | Audit, page: Path, more_json: Mapping[str, object] | None = None) -> None:
        output_format = self.options["output_format"]
        if output_format == "json":
            document = msgspec.structs.asdict(outcome) | {"report": str(page)} | dict(more_json or {})
            click.echo(msgspec.json.encode(document))
        elif output_format == "markdown":
            from ddbdiag.report import markdown

            click.echo(markdown.render(outcome, self.zone).rstrip())
        else:
            from ddbdiag.report import text

            width = shutil.get_terminal_size((100, 24)).columns
            click.echo(text.render(outcome, self.zone, width=width, colour=sys.stdout.isatty()).rstrip())
        click.echo(f"Report: {page}", err=output_format != "text")

    def exit_status(self, outcome: Diagnosis | Audit) -> int:
        findings = outcome.risks if isinstance(outcome, Audit) else outcome.incidents
        failing = SEVERITIES[SEVERITIES.index(self.config.fail_on) :] if self.config.fail_on else ()
        if any(finding.severity in failing for finding in findings):
            return FAIL_ON_REACHED
        return 0 if outcome.complete else HAS_GAPS

    def finish(self, outcome: Diagnosis | Audit, snapshot: Snapshot | None) -> NoReturn:
        self.show(outcome, self.save(outcome, snapshot))
        sys.exit(self.exit_status(outcome))


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console

    with Console(stderr=True).status("Starting") as status:
        yield status.update

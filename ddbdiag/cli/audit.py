"""`ddbdiag audit`."""

import re
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from ddbdiag.cli.options import live_options, snapshot_option
from ddbdiag.errors import BadUsage

if TYPE_CHECKING:
    import botocore.session

    from ddbdiag.cli.run import Run
    from ddbdiag.model.diagnosis import Audit
    from ddbdiag.model.snapshot import Snapshot

DEFAULT_SINCE = "7d"
MOST_EXPECT = 1000


def _multiple(_context: click.Context, _option: click.Parameter, typed: str) -> float:
    found = re.fullmatch(r"[x×]?\s*(\d+(?:\.\d+)?)\s*(x|×|times|%)?", typed.strip().lower())
    if not found or found[2] == "%" or not 1 <= float(found[1]) <= MOST_EXPECT:
        raise BadUsage(f"--expect takes a multiple of the peak from 1x to {MOST_EXPECT}x, such as 2.5x, not {typed!r}.")
    return float(found[1])


expect_option = click.option(
    "--expect", default="1x", callback=_multiple, metavar="Nx", help="Test this multiple of each peak, as in 3x."
)


@click.command("audit")
@expect_option
@live_options(DEFAULT_SINCE)
@snapshot_option
def command(**options: Any) -> None:
    """See what will throttle next, and what is over-provisioned.

    \b
    Examples:
      ddbdiag audit --region us-east-1
      ddbdiag audit --table 'orders*' --expect 3x
    """
    from ddbdiag.cli.run import Run

    run = Run(options)
    if saved := run.saved_snapshot("audit"):
        run.finish(judge(run, saved), None)
    snapshot = observe(run)
    run.finish(judge(run, snapshot), snapshot)


def observe(run: "Run", core: "botocore.session.Session | None" = None) -> "Snapshot":
    from ddbdiag.collect.peaks import SERIES_A_LANE, observe_peaks

    run.config.since = run.options.get("since")  # the config file's is for incidents, and would be far too short
    snapshot = run.observe(
        DEFAULT_SINCE, partial(observe_peaks, expect=run.options["expect"]), core, series_a_lane=SERIES_A_LANE
    )
    snapshot.purpose = "audit"
    return snapshot


def judge(run: "Run", snapshot: "Snapshot") -> "Audit":
    from ddbdiag.findings.audit import audit

    return audit(snapshot, run.rulebook(), run.config, run.options["expect"])

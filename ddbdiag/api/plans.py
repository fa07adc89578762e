"""The steps of `audit --plan`: read the plan, then the tables that it changes, and judge them."""

import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import cache, partial

from msgspec.structs import replace

from ddbdiag.api import context
from ddbdiag.api.request import FilePath, Request
from ddbdiag.collect.fleet import Fleet
from ddbdiag.collect.stacks import find_stack
from ddbdiag.config import Config
from ddbdiag.iac.cloudformation.reading import read_stacks
from ddbdiag.iac.source import open_plan
from ddbdiag.model.changes import Plan
from ddbdiag.model.diagnosis import Audit
from ddbdiag.model.snapshot import Snapshot
from ddbdiag.plan.collection import collect_planned, narrow
from ddbdiag.window import AUDIT_SINCE


def audit_of_plan(
    request: Request, source: FilePath | bytes, stack: str | None, parameters: Mapping[str, object], expect: float
) -> Audit:
    config, now = request.config, int(time.time())
    window = request.window(AUDIT_SINCE, now)
    opened = open_plan(source, config.regions[0] if len(config.regions) == 1 else None, stack, parameters)
    snapshot = context.saved(request, "audit")
    with ExitStack() as exits:

        @cache
        def fleet() -> Fleet:
            """A Terraform plan that changes no table asks AWS nothing."""
            places = opened.tables if isinstance(opened, Plan) else opened
            request.config = _in_regions(config, (place.region for place in places))
            return exits.enter_context(context.signed_in(request))

        plan = opened if isinstance(opened, Plan) else read_stacks(opened, partial(find_stack, fleet()))
        # The config file's `tables` are those to watch, and must not let a change to another pass unseen.
        narrow(plan, config if "tables" in request.given else replace(config, tables=[]))
        if plan.tables and not snapshot:
            window = request.window(AUDIT_SINCE, fleet().now)
            snapshot = collect_planned(fleet(), window, plan, expect, request.progress)
    snapshot = snapshot or Snapshot(taken_at=now, start=window.start, end=window.end)
    snapshot.purpose = "audit"
    from ddbdiag.plan.audit import audit_plan

    audit = audit_plan(snapshot, plan, config, expect)
    return context.save_outcome(audit, None if plan.has_secrets else snapshot, request)


def _in_regions(config: Config, regions: Iterable[str | None]) -> Config:
    """Whatever names no Region is in the one that the caller gives, so that one is then kept."""
    named = set(regions)
    own = config.regions if None in named else sorted(filter(None, named))
    return replace(config, regions=own, all_regions=False, tables=[])

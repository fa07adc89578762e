"""Turning Contributor Insights on, to name a hot key."""

from ddbdiag.iac.code import code_for
from ddbdiag.model.changes import Change
from ddbdiag.model.finding import Cost, Remedy
from ddbdiag.model.lane_setup import LaneSetup
from ddbdiag.remedies.names import FIND_KEYS
from ddbdiag.remedies.shell import arn_of, aws
from ddbdiag.remedies.sizing_input import InsightsChange

INSIGHTS_PRICE = "$0.50 a month for each of up to four rules, and $0.03 a million events"
_NARROW, _WIDE = "THROTTLED_KEYS", "ACCESSED_AND_THROTTLED_KEYS"


def find_keys(setup: LaneSetup, change: InsightsChange, ongoing: bool) -> Remedy:
    cautions = ["Key values then go to CloudWatch, where anyone with its permissions can read them."]
    if change.failure:
        cautions.insert(0, f"It failed last time, and will again until this is put right: {change.failure}.")
    return Remedy(
        id=FIND_KEYS,
        title=f"{'Widen' if change.is_on else 'Turn on'} Contributor Insights to name the key",
        when="now" if ongoing else "lasting",
        detail="It records from now on, so run ddbdiag again after more throttling.",
        commands=[insights_command(setup)],
        undo=[_command(setup, _NARROW if change.is_on else None)],  # disabling would delete the rules that were there
        cautions=cautions,
        cost=Cost(f"It costs {INSIGHTS_PRICE}."),
        takes="A few minutes.",
        reverted_by="A deployment, if its code turns Contributor Insights off.",
        **code_for(setup, [Change("", "insights", _mode(setup), *setup.lane)])._asdict(),
    )


def insights_command(setup: LaneSetup) -> str:
    return _command(setup, _mode(setup))


def _mode(setup: LaneSetup) -> str:
    """The narrow mode bills far less, but misses the writes that an index holds back."""
    return _WIDE if setup.lane.index_name and setup.lane.operation == "write" else _NARROW


def _command(setup: LaneSetup, mode: str | None) -> str:
    return aws(
        setup.observed.place,
        "dynamodb",
        "update-contributor-insights",
        table_name=arn_of(setup.observed.place, setup.table.name),
        index_name=setup.lane.index_name,
        contributor_insights_action="ENABLE" if mode else "DISABLE",
        contributor_insights_mode=mode,
    )

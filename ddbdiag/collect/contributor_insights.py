"""The calls of Contributor Insights, with typed replies. A reply of another shape is Unreadable."""

from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from ddbdiag.aws.calls import INSIGHT_RULE_PREFIX
from ddbdiag.aws.client import Reply
from ddbdiag.aws.failures import Unreadable, without_secrets
from ddbdiag.collect.reader import Reader
from ddbdiag.model.snapshot import Contributor, Value
from ddbdiag.window import Window

MAX_LIST_PAGES = 5

Ranks = Literal["throttled", "accessed"]
Decoded = TypeVar("Decoded")


class _Failure(Struct, rename="pascal"):
    exception_name: str = ""
    exception_description: str = ""


class Description(Struct, rename="pascal"):
    table_name: str = ""
    index_name: str | None = None
    contributor_insights_status: str = ""
    contributor_insights_rule_list: list[str] = []
    failure_exception: _Failure | None = None

    @property
    def enabled(self) -> bool:
        return self.contributor_insights_status == "ENABLED"

    @property
    def failure(self) -> str | None:
        if self.contributor_insights_status != "FAILED":
            return None
        failed = self.failure_exception or _Failure()
        return without_secrets(failed.exception_description or failed.exception_name or "no reason given", ())

    @property
    def rules(self) -> dict[Ranks, str]:
        """Those that rank partition keys."""
        kinds: dict[Ranks, str] = {"accessed": f"{INSIGHT_RULE_PREFIX}PKC", "throttled": f"{INSIGHT_RULE_PREFIX}PKT"}
        names = self.contributor_insights_rule_list if self.enabled else []
        return {ranks: name for ranks, prefix in kinds.items() for name in names if name.startswith(prefix)}


class _Datapoint(Struct, rename="pascal"):
    timestamp: Value = 0
    approximate_value: Value = 0


class _ReportRow(Struct, rename="pascal"):
    keys: list[str] = []
    datapoints: list[_Datapoint] = []


def summaries(reader: Reader) -> list[Description]:
    """The state of each table and index that has one, without its rules."""
    rows, request = list[Description](), dict[str, object](MaxResults=100)
    for _ in range(MAX_LIST_PAGES):  # botocore has no paginator for this call
        reply = reader.client("dynamodb").call("ListContributorInsights", **request)
        rows += _decoded(reply.get("ContributorInsightsSummaries") or [], list[Description])
        if not reply.get("NextToken"):
            return rows
        request["NextToken"] = reply["NextToken"]
    raise Unreadable("Contributor Insights lists too many tables and indexes")


def tables_in_use(reader: Reader) -> set[str] | None:
    """Listing them spares the rest their turn at a slow call. None if they are not known."""
    try:
        return {row.table_name for row in summaries(reader) if row.contributor_insights_status != "DISABLED"}
    except Unreadable:
        return None


def describe(reader: Reader, table: str, index: str | None) -> Description:
    names = {"TableName": table} | ({"IndexName": index} if index else {})
    return _decoded(reader.client("dynamodb").call("DescribeContributorInsights", **names), Description)


def report(
    reader: Reader, rule: str, span: Window, period: int, show_keys: bool = False, **options: object
) -> list[Contributor]:
    reader.account.meter.charge(1)
    request: Reply = {"RuleName": rule, "StartTime": span.start, "EndTime": span.end, "Period": period, **options}
    reply = reader.client("cloudwatch").call("GetInsightRuleReport", 1, **request)
    return [
        Contributor(
            " / ".join(row.keys) if show_keys else None,
            [(int(point.timestamp), point.approximate_value) for point in row.datapoints],
        )
        for row in _decoded(reply.get("Contributors") or [], list[_ReportRow])
    ]


def _decoded(reply: object, kind: type[Decoded]) -> Decoded:
    try:
        return msgspec.convert(reply, kind)
    except msgspec.ValidationError:
        raise Unreadable("Contributor Insights gave a reply of an unknown shape") from None

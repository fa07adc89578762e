"""Links into the AWS console. Its addresses are not a published interface, and they carry no account."""

import re
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from ddbdiag.model.finding import Finding, Incident

_HOSTS = {
    "aws": "console.aws.amazon.com",
    "aws-cn": "console.amazonaws.cn",
    "aws-us-gov": "console.amazonaws-us-gov.com",
}
_MARGIN = timedelta(minutes=30)


def console_links(finding: Finding, partition: str) -> list[tuple[str, str]]:
    """Pairs of a label and an address; none in a partition whose console is unknown."""
    if partition not in _HOSTS:
        return []
    console, region = f"https://{_HOSTS[partition]}", quote(finding.region, safe="")
    table = f"name={quote(finding.table, safe='')}&tab={'indexes' if finding.index else 'monitoring'}"
    return [
        ("Table in the console", f"{console}/dynamodbv2/home?region={region}#table?{table}"),
        ("Throttles in CloudWatch", f"{console}/cloudwatch/home?region={region}#metricsV2:graph={_graph(finding)}"),
    ]


def s3_console_link(partition: str, bucket: str, key: str) -> str | None:
    """The object's page in the console, behind the reader's own sign-in."""
    return f"https://{_HOSTS[partition]}/s3/object/{bucket}?prefix={quote(key)}" if partition in _HOSTS else None


def _graph(finding: Finding) -> str:
    metric = ["AWS/DynamoDB", f"{finding.operation.title()}ThrottleEvents", "TableName", finding.table]
    if finding.index:
        metric += ["GlobalSecondaryIndexName", finding.index]
    graph = f"metrics~(~({''.join(map(_jsurl, metric))}~(stat~'Sum)))~view~'timeSeries~region{_jsurl(finding.region)}"
    if isinstance(finding, Incident):
        graph += f"~start{_jsurl(_iso(finding.start - _MARGIN))}~end{_jsurl(_iso(finding.end + _MARGIN))}"
    return f"~({graph}~period~60)"


def _iso(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S}.000Z"


def _jsurl(text: str) -> str:
    """A string in JSURL, the notation of CloudWatch's addresses."""
    return "~'" + re.sub(r"[^A-Za-z0-9_.-]", lambda found: f"*{ord(found[0]):02x}", text)

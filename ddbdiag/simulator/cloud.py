"""An account of simulated tables, and a botocore session that talks to it in process."""

import io
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import botocore.session
from botocore.awsrequest import AWSResponse
from botocore.configprovider import BOTOCORE_DEFAUT_SESSION_VARIABLES

from ddbdiag.dynamodb.arn import partition_of
from ddbdiag.simulator import cloudtrail, cloudwatch, control, pricing, wire
from ddbdiag.simulator.region import Region
from ddbdiag.simulator.spec import TableSpec
from ddbdiag.simulator.wire import AwsError, Call, Json

HOME_ACCOUNT = "111122223333"
HOME_REGION = "us-east-1"


def _get_caller_identity(region: Region, _params: Json) -> Json:
    arn = f"arn:{partition_of(region.name)}:sts::{region.account}:assumed-role/on-call/ddbdiag"
    return {"Account": region.account, "Arn": arn, "UserId": "AROASIMULATED:ddbdiag"}


def _get_resources(region: Region, _params: Json) -> Json:
    tags = {table.name: [{"Key": key, "Value": value} for key, value in table.tags.items()] for table in region.specs}
    return {"ResourceTagMappingList": [{"ResourceARN": region.table_arn(name), "Tags": tags[name]} for name in tags]}


APIS: dict[str, Callable[[Region, Json], Json]] = {
    "GetCallerIdentity": _get_caller_identity,
    "ListTables": control.list_tables,
    "DescribeTable": control.describe_table,
    "DescribeContributorInsights": control.describe_contributor_insights,
    "ListContributorInsights": control.list_contributor_insights,
    "DescribeScalableTargets": control.describe_scalable_targets,
    "DescribeScalingPolicies": control.describe_scaling_policies,
    "DescribeScalingActivities": control.describe_scaling_activities,
    "DescribeScheduledActions": control.describe_scheduled_actions,
    "ListMetrics": cloudwatch.list_metrics,
    "GetInsightRuleReport": cloudwatch.get_insight_rule_report,
    "GetMetricData": cloudwatch.get_metric_data,
    "LookupEvents": cloudtrail.lookup_events,
    "GetProducts": pricing.get_products,
    "GetResources": _get_resources,
}


class _Body(io.BytesIO):
    def stream(self) -> Iterator[bytes]:
        yield self.getvalue()


class DemoCloud:
    """Minute zero of every table is the minute of `now`. A subclass can `respond` to more than APIS."""

    def __init__(self, now: float, tables: Iterable[TableSpec]) -> None:
        self.now, self.origin = int(now), int(now) // 60 * 60
        self.account, self.region = HOME_ACCOUNT, HOME_REGION
        self._home = Region(self.account, self.region, list(tables), self.origin, 0)
        self._lock = threading.RLock()

    def before_send(self, request: Any, **_: Any) -> AWSResponse:
        """The handler for botocore's `before-send` event."""
        headers = {
            name.lower(): value.decode() if isinstance(value, bytes) else value
            for name, value in request.headers.items()
        }
        body = request.body.read() if hasattr(request.body, "read") else request.body or b""
        url = urlsplit(request.url)
        status, reply_headers, content = self.respond(
            {"host": url.netloc, **headers},
            body.encode() if isinstance(body, str) else body,
            request.method,
            f"{url.path}?{url.query}",
        )
        return AWSResponse(request.url, status, reply_headers, _Body(content))  # type: ignore[arg-type]

    def respond(self, headers: Mapping[str, str], body: bytes, method: str, path: str) -> wire.Response:
        service, _, region = wire.signer(headers, path)
        name, params = wire.parse(headers, body)
        call = Call(service, name, self.account, region, params)
        try:
            return wire.success(call, self._answer(call))
        except AwsError as error:
            return wire.failure(service, error)

    def _region(self, call: Call) -> Region:
        return self._home if call.region == self.region else Region(call.account, call.region, (), self.origin, 0)

    def _answer(self, call: Call) -> Json:
        if call.name not in APIS:
            raise AwsError("UnknownOperationException", f"The simulated account has no {call.service} {call.name}.")
        with self._lock:
            return APIS[call.name](self._region(call), call.params)


def session(cloud: DemoCloud) -> botocore.session.Session:
    """A session that reads neither the environment nor the user's files, and whose every request goes to `cloud`."""
    fixed = {
        "region": cloud.region,
        "config_file": os.devnull,
        "credentials_file": os.devnull,
        "ignore_configured_endpoint_urls": True,
    }
    variables: dict[str, Any] = {
        name: (None, None, fixed.get(name, default), convert)
        for name, (_, _, default, convert) in BOTOCORE_DEFAUT_SESSION_VARIABLES.items()
    }
    isolated = botocore.session.Session(session_vars=variables)
    isolated.set_credentials("AKIASIMULATED", "simulated")
    isolated.register("before-send", cloud.before_send)  # type: ignore[arg-type]
    return isolated

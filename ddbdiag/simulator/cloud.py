"""An account of simulated tables, and a botocore session that talks to it in process."""

import io
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import botocore.session
import msgspec
from botocore.awsrequest import AWSResponse
from botocore.configprovider import BOTOCORE_DEFAUT_SESSION_VARIABLES

from ddbdiag.simulator import cloudtrail, cloudwatch, control
from ddbdiag.simulator.region import Json, Region
from ddbdiag.simulator.spec import TableSpec

HOME_ACCOUNT = "111122223333"
HOME_REGION = "us-east-1"
_IDENTITY = (
    f"<Response><GetCallerIdentityResult><Account>{HOME_ACCOUNT}</Account>"
    f"<Arn>arn:aws:sts::{HOME_ACCOUNT}:assumed-role/on-call/ddbdiag</Arn></GetCallerIdentityResult></Response>"
)


def _get_resources(region: Region, _params: Json) -> Json:
    tags = {table.name: [{"Key": key, "Value": value} for key, value in table.tags.items()] for table in region.specs}
    return {"ResourceTagMappingList": [{"ResourceARN": region.table_arn(name), "Tags": tags[name]} for name in tags]}


APIS: dict[str, Callable[[Region, Json], Json]] = {
    "ListTables": control.list_tables,
    "DescribeTable": control.describe_table,
    "DescribeContributorInsights": control.describe_contributor_insights,
    "ListContributorInsights": control.list_contributor_insights,
    "DescribeScalableTargets": control.describe_scalable_targets,
    "DescribeScalingPolicies": control.describe_scaling_policies,
    "DescribeScalingActivities": control.describe_scaling_activities,
    "DescribeScheduledActions": lambda _region, _params: {"ScheduledActions": []},
    "ListMetrics": cloudwatch.list_metrics,
    "GetInsightRuleReport": cloudwatch.get_insight_rule_report,
    "GetMetricData": cloudwatch.get_metric_data,
    "LookupEvents": cloudtrail.lookup_events,
    "GetResources": _get_resources,
}


class Body(io.BytesIO):
    def stream(self) -> Iterator[bytes]:
        yield self.getvalue()


class DemoCloud:
    """Minute zero of every table is the minute of `now`."""

    region = HOME_REGION

    def __init__(self, now: float, tables: Iterable[TableSpec]) -> None:
        self._home = Region(HOME_ACCOUNT, HOME_REGION, list(tables), int(now) // 60 * 60, 0)
        self._lock = threading.RLock()

    def before_send(self, request: Any, event_name: str, **_: Any) -> AWSResponse:
        """The handler for botocore's `before-send` event. A call that the demo does not model is denied."""
        name, status, body = event_name.rpartition(".")[2], 400, b'{"__type": "AccessDeniedException"}'
        if name == "GetCallerIdentity":
            status, body = 200, _IDENTITY.encode()
        elif name in APIS:
            with self._lock:
                status, body = 200, msgspec.json.encode(APIS[name](self._home, msgspec.json.decode(request.body)))
        return AWSResponse(request.url, status, {}, Body(body))  # type: ignore[arg-type]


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

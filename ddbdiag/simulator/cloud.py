"""Accounts and Regions of simulated tables, and a botocore session that talks to them in process."""

import io
import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import formatdate
from typing import Any
from urllib.parse import urlsplit

import botocore.session
from botocore.awsrequest import AWSResponse
from botocore.configprovider import BOTOCORE_DEFAUT_SESSION_VARIABLES

from ddbdiag.simulator import cloudtrail, cloudwatch, control, pricing, s3, s3_wire, tagging, wire
from ddbdiag.simulator.region import Lags, Region, partition_of
from ddbdiag.simulator.spec import FOREVER, TableSpec
from ddbdiag.simulator.wire import AwsError, Call, Json
from ddbdiag.simulator.writes import with_write_from

HOME_ACCOUNT = "111122223333"
HOME_REGION = "us-east-1"
WRITE_VERBS = ("Update", "Register", "Deregister", "Put", "Delete", "Request", "Create")
REGIONAL_APIS: dict[str, Callable[[Region, Json], Json]] = {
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
    "GetResources": tagging.get_resources,
}


@dataclass
class SimulatedAccount:
    """The keys of `regions`, and the cloud's own Region, are the Regions that it has enabled."""

    name: str
    regions: dict[str, list[TableSpec]] = field(default_factory=dict)
    state: str = "ACTIVE"
    external_id: str | None = None


class _Body(io.BytesIO):
    def stream(self) -> Iterator[bytes]:
        yield self.getvalue()


class Cloud:
    """Minute zero of every table is the minute of `now`. Credentials other than a role's belong to `account`.

    `hook(call, answer)` stands between each call and its reply: it may raise AwsError, wait, or edit `answer()`.
    Calls that change settings are kept in `writes`, and change nothing until `apply_writes`. `buckets` holds S3's
    objects by bucket and key, `sns_messages` each Publish, and `trail_noise` what else CloudTrail has recorded.
    """

    def __init__(
        self, now: float, tables: Iterable[TableSpec] = (), account: str = HOME_ACCOUNT, region: str = HOME_REGION
    ) -> None:
        self.now, self.origin = int(now), int(now) // 60 * 60
        self.account, self.region = account, region
        self.accounts: dict[str, SimulatedAccount] = {}
        self.lags = Lags()
        self.hook: Callable[[Call, Callable[[], Json]], Json] = lambda _, answer: answer()
        self.calls: Counter[tuple[str, str]] = Counter()
        self.writes: list[Call] = []
        self.buckets: s3.SimulatedBuckets = {}
        self.sns_messages: list[Json] = []
        self.trail_noise: list[cloudtrail.TrailNoiseSpec] = []
        self.billed_metrics = self.slots = 0
        self._applies_writes, self._silent_from = False, FOREVER
        # Told the slots of each GetMetricData page, and may raise AwsError.
        self.meter: Callable[[Call, int], None] = lambda _call, _slots: None
        self._regions: dict[tuple[str, str], Region] = {}
        self._lock = threading.RLock()
        self.add(tables)

    def add(
        self, tables: Iterable[TableSpec] = (), account: str | None = None, region: str | None = None
    ) -> SimulatedAccount:
        account = account or self.account
        name = "production" if account == self.account else f"team-{account[-4:]}"
        owner = self.accounts.setdefault(account, SimulatedAccount(name))
        owner.regions.setdefault(region or self.region, []).extend(tables)
        self._regions.clear()
        return owner

    def advance(self, minutes: float) -> None:
        self.now += round(60 * minutes)
        self._regions.clear()

    @property
    def minute(self) -> int:
        """The minute that the clock is in."""
        return (self.now - self.origin) // 60

    def table(self, name: str, account: str | None = None, region: str | None = None) -> TableSpec:
        """A table's spec, with the writes that have been applied to it among its changes."""
        tables = self.accounts[account or self.account].regions[region or self.region]
        return {table.name: table for table in tables}[name]

    def apply_writes(self) -> None:
        """Make later writes act on their tables from the minute of the call. They show once that minute is over."""
        self._applies_writes = True

    def stop_publishing(self, minute: int = FOREVER) -> None:
        """CloudWatch has no datapoint from this minute on. Without a minute, it catches up."""
        self._silent_from = minute
        self._regions.clear()

    def before_send(self, request: Any, **_: Any) -> AWSResponse:
        """The handler for botocore's `before-send` event."""
        headers = {
            name: value.decode() if isinstance(value, bytes) else value for name, value in request.headers.items()
        }
        body = request.body.read() if hasattr(request.body, "read") else request.body or b""
        url = urlsplit(request.url)
        status, reply_headers, content = self.respond(
            {"Host": url.netloc, **headers},
            body.encode() if isinstance(body, str) else body,
            request.method,
            f"{url.path}?{url.query}",
        )
        return AWSResponse(request.url, status, reply_headers, _Body(content))  # type: ignore[arg-type]

    def respond(self, headers: Mapping[str, str], body: bytes, method: str = "POST", path: str = "/") -> wire.Response:
        """`path` includes the query. The reply to a HEAD has no body, and a Content-Length that must be kept."""
        service, headers = "", {name.lower(): value for name, value in headers.items()}
        try:
            service, account, region = wire.signer(headers, path, self.account)
            name, params = s3_wire.parse(headers, body, method, path) if service == "s3" else wire.parse(headers, body)
            call = Call(service, name, account, region, params)
            with self._lock:
                self.calls[service, name] += 1
            reply = self.hook(call, lambda: self._answer(call))
            response = s3_wire.success(call, reply) if service == "s3" else wire.success(call, reply)
        except AwsError as error:
            response = wire.failure(service, error)
        response.headers["Date"] = formatdate(self.now, usegmt=True)
        return response._replace(body=b"") if method == "HEAD" else response

    def _region(self, call: Call) -> Region:
        key = call.account, call.region
        if key not in self._regions:
            specs = self.accounts[call.account].regions.get(call.region, [])
            self._regions[key] = Region(*key, specs, self.origin, self.minute, self.lags, self._silent_from)
        return self._regions[key]

    def _answer(self, call: Call) -> Json:
        with self._lock:
            if call.name == "GetMetricData":
                reply, metrics, slots = cloudwatch.get_metric_data(self._region(call), call.params)
                self.meter(call, slots)
                self.billed_metrics += metrics
                self.slots += slots
                return reply
            if call.name in REGIONAL_APIS:
                return REGIONAL_APIS[call.name](self._region(call), call.params)
            if call.service == "s3":
                return s3.answer(self.buckets, call, self.now)
            if call.name.startswith(WRITE_VERBS):
                return self._write(call)
            return self._answer_others(call)

    def _write(self, call: Call) -> Json:
        if self._applies_writes:
            tables = self.accounts[call.account].regions.get(call.region, [])
            tables[:] = with_write_from(self.minute, tables, call, self.origin)
            self._regions.clear()
        self.writes.append(call)
        return {}

    def _answer_others(self, call: Call) -> Json:
        match call.name:
            case "LookupEvents":
                return cloudtrail.lookup_events(self._region(call), call.params, self.trail_noise)
            case "GetProducts":
                return pricing.get_products(call.params)
            case "Publish":
                self.sns_messages.append(call.params)
                return {"MessageId": f"00000000-0000-4000-8000-{len(self.sns_messages):012}"}
            case "GetCallerIdentity":
                arn = f"arn:{partition_of(call.region)}:sts::{call.account}:assumed-role/on-call/ddbdiag"
                return {"Account": call.account, "Arn": arn, "UserId": "AROASIMULATED:ddbdiag"}
            case "AssumeRole":
                return self._assume_role(call.params)
            case "ListAccounts":
                accounts = [
                    {"Id": number, "Name": account.name, "State": account.state, "Status": account.state}
                    for number, account in self.accounts.items()
                ]
                return wire.page("Accounts", accounts, call.params, 20)
            case "DescribeRegions":
                names = sorted({self.region, *self.accounts[call.account].regions})
                return {"regionInfo": [{"regionName": name, "optInStatus": "opt-in-not-required"} for name in names]}
        raise AwsError("UnknownOperationException", f"The simulated account has no {call.service} {call.name}.")

    def _assume_role(self, params: Json) -> Json:
        role = params["RoleArn"]
        number = role.partition("::")[2].partition(":")[0]
        account = self.accounts.get(number)
        if not account or account.state != "ACTIVE" or account.external_id not in (None, params.get("ExternalId")):
            raise AwsError(
                "AccessDenied", f"User is not authorized to perform: sts:AssumeRole on resource: {role}", 403
            )
        # botocore compares the expiry with the real clock.
        expiry = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=int(params.get("DurationSeconds", 3600)))
        secrets = {"AccessKeyId": wire.role_key(number), "SecretAccessKey": "simulated", "SessionToken": "simulated"}
        return {
            "Credentials": secrets | {"Expiration": expiry.isoformat()},
            "AssumedRoleUser": {"Arn": role, "AssumedRoleId": "AROASIMULATED:ddbdiag"},
        }


def session(cloud: Cloud) -> botocore.session.Session:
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

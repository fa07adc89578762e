"""The demo's cloud with what tests need as well: accounts and Regions, a clock, faults, writes, S3 and SNS."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import formatdate
from urllib.parse import urlsplit

from botocore.awsrequest import AWSResponse

from ddbdiag.dynamodb.arn import partition_of
from ddbdiag.simulator.cloud import APIS, HOME_ACCOUNT, HOME_REGION, Body, DemoCloud
from ddbdiag.simulator.spec import FOREVER
from tests.simulator import cloudformation, cloudtrail, cloudwatch, control, pricing, s3, s3_wire, tagging, wire
from tests.simulator.region import Lags, Region
from tests.simulator.spec import TableSpec, extended
from tests.simulator.wire import AwsError, Call, Json
from tests.simulator.writes import with_write_from

WRITE_VERBS = ("Update", "Register", "Deregister", "Put", "Delete", "Request", "Create")
# The access key of an assumed role tells later calls their account.
ROLE_KEY = re.compile(r"ASIA(\d{12})ROLE")


def _get_caller_identity(region: Region, _params: Json) -> Json:
    arn = f"arn:{partition_of(region.name)}:sts::{region.account}:assumed-role/on-call/ddbdiag"
    return {"Account": region.account, "Arn": arn, "UserId": "AROASIMULATED:ddbdiag"}


READ_APIS = {
    **APIS,
    **control.APIS,
    "GetCallerIdentity": _get_caller_identity,
    "GetInsightRuleReport": cloudwatch.get_insight_rule_report,
    "ListMetrics": cloudwatch.list_metrics,
}


@dataclass
class SimulatedAccount:
    """The keys of `regions`, and the cloud's own Region, are the Regions that it has enabled."""

    name: str
    regions: dict[str, list[TableSpec]] = field(default_factory=dict)
    state: str = "ACTIVE"
    external_id: str | None = None


class Cloud(DemoCloud):
    """Minute zero of every table is the minute of `now`. Credentials other than a role's belong to `account`.

    `hook(call, answer)` stands between each call and its reply: it may raise AwsError, wait, or edit `answer()`.
    Calls that change settings are kept in `writes`, and change nothing until `apply_writes`. `buckets` holds S3's
    objects by bucket and key, `sns_messages` each Publish, and `trail_noise` what else CloudTrail has recorded.
    """

    def __init__(
        self, now: float, tables: Iterable[TableSpec] = (), account: str = HOME_ACCOUNT, region: str = HOME_REGION
    ) -> None:
        super().__init__(now, ())
        self.now, self.origin = int(now), int(now) // 60 * 60
        self.account, self.region = account, region
        self.accounts: dict[str, SimulatedAccount] = {}
        self.lags = Lags()
        self.hook: Callable[[Call, Callable[[], Json]], Json] = lambda _, answer: answer()
        self.calls: Counter[tuple[str, str]] = Counter()
        self.writes: list[Call] = []
        self.buckets: s3.SimulatedBuckets = {}
        self.stacks: dict[tuple[str, str, str], cloudformation.SimulatedStack] = {}
        self.sns_messages: list[Json] = []
        self.trail_noise: list[cloudtrail.TrailNoiseSpec] = []
        self.billed_metrics = self.slots = 0
        self._applies_writes, self._silent_from = False, FOREVER
        # Told the slots of each GetMetricData page, and may raise AwsError.
        self.meter: Callable[[Call, int], None] = lambda _call, _slots: None
        self._regions: dict[tuple[str, str], Region] = {}
        self.add(tables)

    def add(
        self, tables: Iterable[TableSpec] = (), account: str | None = None, region: str | None = None
    ) -> SimulatedAccount:
        account = account or self.account
        name = "production" if account == self.account else f"team-{account[-4:]}"
        owner = self.accounts.setdefault(account, SimulatedAccount(name))
        owner.regions.setdefault(region or self.region, []).extend(map(extended, tables))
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

    def before_send(self, request, **_) -> AWSResponse:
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
        return AWSResponse(request.url, status, reply_headers, Body(content))

    def respond(self, headers: Mapping[str, str], body: bytes, method: str = "POST", path: str = "/") -> wire.Response:
        """`path` includes the query. The reply to a HEAD has no body, and a Content-Length that must be kept."""
        service, headers = "", {name.lower(): value for name, value in headers.items()}
        try:
            service, key, region = wire.signer(headers, path)
            name, params = s3_wire.parse(headers, body, method, path) if service == "s3" else wire.parse(headers, body)
            role = ROLE_KEY.fullmatch(key)
            call = Call(service, name, role[1] if role else self.account, region, params)
            with self._lock:
                self.calls[service, name] += 1
            response = _success(call, self.hook(call, lambda: self._answer(call)))
        except AwsError as error:
            response = _failure(service, error)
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
            if call.service == "s3":
                return s3.answer(self.buckets, call, self.now)
            if call.service == "cloudformation":
                return cloudformation.answer(self.stacks, call)
            if call.name.startswith(WRITE_VERBS):
                return self._write(call)
            return self._answer_others(call)

    def _get_metric_data(self, call: Call) -> Json:
        reply, metrics, slots = cloudwatch.get_metric_data(self._region(call), call.params)
        self.meter(call, slots)
        self.billed_metrics += metrics
        self.slots += slots
        return reply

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
            case "DescribeStacks" | "GetTemplate" | "ListStackResources":
                raise AwsError("ValidationError", f"Stack with id {call.params['StackName']} does not exist")
            case "GetProducts":
                return pricing.get_products(call.params)
            case "Publish":
                self.sns_messages.append(call.params)
                return {"MessageId": f"00000000-0000-4000-8000-{len(self.sns_messages):012}"}
            case "GetMetricData":
                return self._get_metric_data(call)
            case "GetResources":
                return tagging.get_resources(self._region(call), call.params)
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
        if not (api := READ_APIS.get(call.name)):
            raise AwsError("UnknownOperationException", f"The simulated account has no {call.service} {call.name}.")
        return api(self._region(call), call.params)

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
        secrets = {"AccessKeyId": f"ASIA{number}ROLE", "SecretAccessKey": "simulated", "SessionToken": "simulated"}
        return {
            "Credentials": secrets | {"Expiration": expiry.isoformat()},
            "AssumedRoleUser": {"Arn": role, "AssumedRoleId": "AROASIMULATED:ddbdiag"},
        }


def _success(call: Call, reply: Json) -> wire.Response:
    if call.service == "ec2":
        lists = {name: {"item": value} if isinstance(value, list) else value for name, value in reply.items()}
        return wire.xml_response(200, {f"{call.name}Response": lists})
    return s3_wire.success(call, reply) if call.service == "s3" else wire.success(call, reply)


def _failure(service: str, error: AwsError) -> wire.Response:
    detail = {"Error": {"Code": error.code, "Message": error.message}}
    content = {"ec2": {"Response": {"Errors": detail}}, "s3": detail}.get(service)
    return wire.xml_response(error.status, content) if content else wire.failure(service, error)

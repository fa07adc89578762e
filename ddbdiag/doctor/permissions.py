"""Trying each call once, so that an incident is not the first time."""

from ddbdiag.aws.calls import PRICING_REGION, ApiCall
from ddbdiag.aws.failures import DENIED, DeniedByOrganization, MissingPermission, Unreadable
from ddbdiag.collect.reader import Reader
from ddbdiag.doctor.check import Result, ok, problem, unknown

NO_SUCH_TABLE = "ddbdiag-doctor"
_BILLED = ("GetMetricData", "GetInsightRuleReport")


def try_call(reader: Reader, call: ApiCall, table: str | None) -> Result:
    """`table` is one of those chosen, if there is any."""
    prefix, name = call.action.split(":")
    if prefix == "pricing" and reader.place.partition != "aws":
        return unknown("This partition has no prices in US dollars to read; set `prices` in the config file.")
    service = "resourcegroupstaggingapi" if prefix == "tag" else prefix
    try:
        reader.account.meter.charge(int(name in _BILLED))
        client = reader.account.client(service, PRICING_REGION if prefix == "pricing" else reader.place.region)
        client.call(name, **call.request(table or NO_SUCH_TABLE, reader.now))
    except Unreadable as error:
        if error.code != call.not_found:
            return _refused(call, error, has_table=bool(table))
    return ok("It is allowed.")


def _refused(call: ApiCall, error: Unreadable, has_table: bool) -> Result:
    if call.resources == "tables" and not has_table and error.code in DENIED:  # the policy may name the tables
        return unknown("There is no table to try it on.")
    if isinstance(error, DeniedByOrganization):
        advice = "no grant can help, so ask the organisation's administrators"
    elif isinstance(error, MissingPermission):
        advice = f"grant what `ddbdiag iam-policy{' --stack NAME' if call.resources == 'stacks' else ''}` prints"
    else:
        advice = "change that policy" if error.code in DENIED else "run again with --debug"
    if call.optional:
        return unknown(f"ddbdiag works, but cannot {call.purpose}: {error}; {advice}.")
    return problem(f"ddbdiag cannot {call.purpose}: {error}; {advice}.")

"""Trying each call once, so that an incident is not the first time."""

from collections.abc import Iterable

from ddbdiag.aws.calls import MADE_UP_NAME, PRICING_REGION, ApiCall
from ddbdiag.aws.failures import DENIED, DeniedByOrganization, MissingPermission, OverBudget, Unreadable
from ddbdiag.collect.reader import Reader
from ddbdiag.doctor.check import Result, ok, problem, unknown
from ddbdiag.model.coverage import for_readers
from ddbdiag.window import HOUR

_BILLED = ("GetMetricData", "GetInsightRuleReport")


def try_call(reader: Reader, call: ApiCall, table: str | None) -> Result:
    """`table` is one of those chosen, if there is any."""
    prefix, name = call.action.split(":")
    if prefix == "pricing" and reader.place.partition != "aws":
        return unknown("This partition has no prices in US dollars to read; set `prices` in the config file.")
    request = dict(call.request)
    if call.resources.startswith("tables"):
        request["TableName"] = table or MADE_UP_NAME
    if call.timed:
        request |= {"StartTime": reader.now - HOUR, "EndTime": reader.now}
    try:
        client = reader.account.client(prefix, PRICING_REGION if prefix == "pricing" else reader.place.region)
        if name not in client.last_success:
            reader.account.meter.charge(int(name in _BILLED))
            client.call(name, **request)
    except OverBudget as error:
        return unknown(f"It was not tried, because {error}; raise --max-cost.")
    except Unreadable as error:
        not_found = "ValidationError" if call.resources == "stacks" else "ResourceNotFoundException"
        if call.resources == "any" or error.code != not_found:  # AWS looks for a resource once it has allowed the call
            return _refused(call, error, has_table=bool(table))
    return ok("It is allowed.")


def _refused(call: ApiCall, error: Unreadable, has_table: bool) -> Result:
    if isinstance(error, DeniedByOrganization):
        advice = "no grant can help, so ask the organisation's administrators"
    elif not isinstance(error, MissingPermission):
        advice = "change that policy" if error.code in DENIED else "run again with --debug"
    elif call.resources == "stacks":
        return unknown(
            f"ddbdiag needs {call.action} only to {call.purpose}. It was refused for a made-up stack, as it also is "
            "under the policy from `ddbdiag iam-policy --stack NAME`, so try `audit --plan` itself."
        )
    elif call.resources.startswith("tables") and not has_table:  # the policy may name the tables
        return unknown("There is no table to try it on.")
    else:
        advice = "grant what `ddbdiag iam-policy` prints for these options"
    if call.optional:
        return unknown(f"ddbdiag works, but cannot {call.purpose}: {error}; {advice}.")
    return problem(f"ddbdiag cannot {call.purpose}: {error}; {advice}.")


def all_tables(reader: Reader, reads: Iterable[Result], has_table: bool) -> Result:
    """A call that was allowed for one table can be denied for another."""
    if any(read.outcome == "problem" for read in reads):
        return unknown("It cannot be tried while a needed call fails.")
    if gaps := for_readers(sorted(reader.gaps, key=str)):
        said = f"ddbdiag could not read {gaps[0].what}{f' of {gaps[0].table}' if gaps[0].table else ''}: {gaps[0].why}."
        return (unknown if all(gap.for_cost for gap in gaps) else problem)(said, gaps=len(reader.gaps))
    if not has_table:
        return unknown("There is no table here. If there should be, check --region and --profile.")
    return ok("Every table that was chosen could be read.")

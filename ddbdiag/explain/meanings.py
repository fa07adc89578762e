"""What each reason and message means, and what usually helps."""

from typing import Literal, NamedTuple

from ddbdiag.dynamodb.limits import PARTITION_UNITS, REASONS, Limit, Reason

ShowsThrottling = Literal["yes", "possible", "no"]


class Sign(NamedTuple):
    """Something that a text can show. `phrases` are short, so that a cut-off message still holds one.

    `limits` are those that can produce it (empty: any), and `index_only` says that the table's own cannot.
    """

    throttle: ShowsThrottling
    title: str
    meaning: str
    phrases: tuple[str, ...] = ()
    limits: tuple[Limit, ...] = ()
    index_only: bool = False

    def fits(self, reason_name: str | None) -> bool:
        """Whether a throttle for this reason could have produced it. One for an unknown reason could."""
        if not (reason := REASONS.get(reason_name or "")):
            return True
        return (not self.limits or reason.limit in self.limits) and (reason.on_index or not self.index_only)


SIGNS: dict[str, Sign] = {
    "provisioned-message": Sign(
        "yes",
        "A provisioned table refused a request",
        "This does not prove that the table needs more capacity: DynamoDB uses the same words for a hot key and "
        "for reads of an index. Do not raise capacity on this message alone.",
        ("level of configured provisioned throughput for the table", "throughput for the table was exceeded"),
        ("provisioned", "key-range"),
    ),
    "provisioned-index-message": Sign(
        "yes",
        "An index of a provisioned table is at its limit",
        "Usually a global secondary index cannot keep up, so writes to its table are refused. The message does not "
        "say which index, or whether it lacks capacity or has a hot key. Raising the table's capacity will not help.",
        (
            "configured provisioned throughput for one or",
            "secondary indexes of the table was exceeded",
            "level for the under-provisioned global",
            "throughput for the index was exceeded",
        ),
        ("provisioned", "key-range"),
        index_only=True,
    ),
    "on-demand-message": Sign(
        "yes",
        "An on-demand table or index refused a request",
        "Either one partition is hot, or traffic outran the table's warm throughput. The message mentions hot keys "
        "and scaling in both cases and proves neither. Waiting does not help a single hot item.",
        ("exceeds the current capacity of your", "automatically scaling your table or index"),
        ("key-range", "quota"),
    ),
    "on-demand-index-message": Sign(
        "yes",
        "An index of an on-demand table is at its limit",
        "A global secondary index has a hot partition or is still scaling, which usually holds back writes to its "
        "table. The message does not say which index. Look first at index keys with few values, such as a status.",
        ("exceeds the current capacity for one", "automatically scaling your index"),
        ("key-range", "quota"),
        index_only=True,
    ),
    "maximum-message": Sign(
        "yes",
        "The on-demand maximum was reached",
        "Someone set a maximum on the table or an index; the message does not say which. Ask why before you raise "
        "or remove it: it may be there to contain this very traffic.",
        ("exceeds the maximum OnDemand",),
        ("maximum",),
    ),
    "quota-message": Sign(
        "yes",
        "The per-table quota was reached",
        "Although it speaks of the account, this is the quota for one on-demand table or index. Request a higher "
        "one in Service Quotas, and slow bulk work while you wait.",
        ("exceeds the current throughput limit", "exceeds the current throughput quota"),
        ("quota",),
    ),
    "provisioned-code": Sign(
        "yes",
        "Throughput was exceeded",
        "The error says neither table nor index, nor whether capacity ran out or one partition is hot. Kinesis "
        "has an error of the same name, so make sure that the call was to DynamoDB if the text does not say.",
        ("exceeded your maximum allowed provisioned", "level of configured provisioned"),
        ("provisioned", "key-range"),
    ),
    "throttling-code": Sign(
        "yes",
        "DynamoDB throttled a request",
        "The error names no limit, and does not say whether the table or an index refused it.",
        ("ThrottlingReasons reason Tab", "ThrottlingReasons reason Ind", "Throughput exceeds the current"),
    ),
    "generic-message": Sign(
        "yes",
        "DynamoDB refused the rate of requests",
        "The message names no limit. DynamoDB also sends it for calls that manage tables, so check which call failed.",
    ),
    "retry-budget": Sign(
        "possible",
        "The SDK's own retry budget ran out",
        "The client stopped retrying after many failed attempts. Throttling causes that, but so do timeouts and "
        "server errors. The errors logged before it, or the metrics, say which.",
    ),
    "unprocessed": Sign(
        "possible",
        "A batch was only partly processed",
        "Throttling does this without any error, and so does a reply that is too large. The SDK does not send the "
        "rest again: unless your code does, with back-off, those items are lost.",
    ),
    "library-message": Sign(
        "possible",
        "A library or the application speaks of throttling",
        "The words are not DynamoDB's own, so they name no limit, and may describe the caller's own rate limiter or "
        "retries. The metrics say whether DynamoDB refused anything.",
        ("Throughput on the lease table", "ProvisionedThroughputException"),
    ),
    "server-error": Sign(
        "no",
        "A server error in DynamoDB",
        "DynamoDB answered with HTTP 500 or 503, which more capacity does not prevent. A few are normal: retry with "
        "back-off, and allow for a write having succeeded. If they go on, look at SystemErrors and AWS Health.",
    ),
    "timeout": Sign(
        "possible",
        "A call to DynamoDB timed out",
        "The SDK retries a throttled request without a word, so throttling often shows only as a timeout. A slow "
        "network or a busy client looks the same. The metrics say which it was.",
    ),
    "unattributed": Sign(
        "possible",
        "A rate limit on an unnamed call",
        "Many AWS APIs use these words, as do DynamoDB's calls that manage tables. Nothing ties them to reading or "
        "writing items. Find out which call failed.",
    ),
    "kinesis": Sign(
        "no", "Kinesis", "The limit is a Kinesis stream's, though the error has the same name. No table setting helps."
    ),
    "streams": Sign(
        "no",
        "A stream's API",
        "Calls to DynamoDB Streams or Kinesis have limits of their own, apart from a table's capacity. Poll less "
        "often, and keep to two readers for each shard of a table's stream.",
    ),
    "stream-position": Sign(
        "no",
        "A stream's reader fell behind",
        "Its shard iterator expired, or the records that it asked for are gone. In DynamoDB Streams an iterator lasts "
        "15 minutes and a record 24 hours. Get a new iterator from the last sequence number that was processed, and "
        "find what stalled the reader, which may be throttling of a table that it writes to.",
        (
            "ExpiredIterator",
            "iterator expired",
            "iterator has expired",
            "iterator exceeds the maximum age",
            "TrimmedDataAccess",
            "past the oldest stream record",
        ),
    ),
    "other-service": Sign("no", "Another AWS service", "The error comes from a call that is not DynamoDB's."),
    "control-plane": Sign(
        "no",
        "The control plane's request rate",
        "Calls that describe, list, tag or change tables are limited apart from reads and writes. More capacity "
        "will not help: cache the answers, or make fewer calls at once.",
        ("rate of control plane requests",),
    ),
    "decrease-limit": Sign(
        "no",
        "The daily limit on capacity decreases",
        "The capacity could not be lowered again yet. Requests are not refused; try the decrease an hour later.",
        ("throughput decreases are limited", "throughput can be decreased only"),
    ),
    "control-limit": Sign(
        "no",
        "A quota on managing tables",
        "Too many tables or indexes are changing at once, or the change would pass a quota. Requests are not refused.",
        ("Subscriber limit exceeded",),
    ),
    "condition": Sign(
        "no",
        "A failed condition",
        "The item did not meet the request's condition. That is not throttling, though it uses write capacity.",
        ("ConditionalCheckFailed", "conditional request failed"),
    ),
    "conflict": Sign(
        "no",
        "A conflict between writers",
        "Another transaction or Region was changing the same item. More capacity will not help; retry with back-off.",
        ("TransactionConflict", "ReplicatedWriteConflict"),
    ),
    "size": Sign(
        "no",
        "A size limit",
        "An item is over 400 KB, or the items of one key are over 10 GB on a table with a local index.",
        ("Item size has exceeded", "size to update has exceeded", "ItemCollectionSizeLimitExceeded"),
    ),
    "backfill": Sign(
        "no",
        "An index that is still being built",
        "It cannot be read until its backfill ends. A backfill can also throttle writes to the table.",
        ("backfilling global secondary index",),
    ),
    "mention": Sign(
        "no",
        "Source code, a metric's name or a passing word",
        "The text names throttling or an error without showing whether DynamoDB refused a request.",
        ("ThrottleEvents", "ThrottledRequests", "throttle_events", "throttled_requests"),
    ),
}
# These say less than any other message of a throttle, and are shown only in the absence of one.
VAGUE_SIGNS = ("provisioned-code", "throttling-code", "generic-message")
SAYS_MORE_THAN = {"generic-message": "throttling-code", "decrease-limit": "control-limit"}


class UsualAdvice(NamedTuple):
    meaning: str
    fixes: list[str]
    avoid: str


def advice_for(reason: Reason) -> UsualAdvice:
    """The usual advice for one reason, for when no metric has been read."""
    resource, operation = "index" if reason.on_index else "table", reason.operation
    spread = "Spread the writes over more keys" if operation == "write" else "Cache the item, or spread it over keys"
    advice = {
        "provisioned": UsualAdvice(
            f"The {resource} used up its provisioned {operation} capacity.",
            [
                f"Raise the {resource}'s {operation} capacity. With auto scaling, raise its minimum (and its maximum, "
                "if reached) instead, or the change is undone.",
                "If traffic comes in spikes, switch the table to on-demand.",
            ],
            "Do not size it from consumed capacity alone, which omits what was refused.",
        ),
        "key-range": UsualAdvice(
            f"One partition of the {resource} reached its limit of about {PARTITION_UNITS[operation]:,} {operation} "
            "units a second: a hot key, a scan or ordered writes, or traffic that outran warm throughput.",
            [
                "Pause or slow any bulk job, and find the keys with Contributor Insights.",
                f"{spread} if one stands out. If none does, raise the {resource}'s warm throughput.",
            ],
            "Do not add capacity or switch to on-demand for a hot key, whatever the message says.",
        ),
        "maximum": UsualAdvice(
            f"The {resource} reached the on-demand {operation} maximum that its owner set.",
            ["If the traffic is wanted, raise the maximum, or remove it by setting it to -1. If not, slow the caller."],
            "Do not remove it before you know why it was set: it may be containing this very traffic.",
        ),
        "quota": UsualAdvice(
            f"The {resource} reached the account's {operation} quota for one on-demand table or index.",
            [f"Request a higher table-level {operation} quota in Service Quotas, and slow bulk work while you wait."],
            "Do not switch to provisioned capacity: the same quota applies.",
        ),
    }[reason.limit]
    if reason.on_index and operation == "write":
        return advice._replace(
            meaning=f"{advice.meaning} Writes to the table are refused because of this index.",
            avoid=f"Do not raise the table's own limits. {advice.avoid}",
        )
    return advice


class Sdk(NamedTuple):
    phrases: tuple[str, ...]
    how_to_log: str


SDKS: dict[str, Sdk] = {
    "Python or the AWS CLI": Sdk(
        ("botocore", "when calling the"),
        'log `error.response.get("ThrottlingReasons") or error.response.get("throttlingReasons")`, which '
        "`str(error)` omits. The CLI shows the reply with `--debug`.",
    ),
    "Java 2.x": Sdk(("amazon.awssdk", "Service: DynamoDb, Status"), "log `exception.throttlingReasons()`."),
    "Java 1.x": Sdk(("amazonaws.services.dynamodbv",), "log `exception.getRawResponseContent()`."),
    "JavaScript": Sdk(("node_modules", "totalRetryDelay"), "log `error.ThrottlingReasons ?? error.throttlingReasons`."),
    "Go": Sdk(
        ("operation error DynamoDB",),
        "unwrap the error with `errors.As`, and log its `ThrottlingReasons` field through `json.Marshal`.",
    ),
    ".NET": Sdk(
        ("Amazon.DynamoDBv2.Model", "Amazon.DynamoDBv2.Amazon"),
        "log `Reason` and `Resource` of each entry in `exception.ThrottlingReasons`.",
    ),
    "Rust": Sdk(("aws_sdk_dynamodb", "ErrorMetadata code"), "log the service error's `throttling_reasons()`."),
    "Ruby": Sdk(("Aws::DynamoDB::Errors",), "log `error.data.throttling_reasons`."),
    "PHP": Sdk(("AWS HTTP error",), "log `$e->get('ThrottlingReasons') ?? $e->get('throttlingReasons')`."),
}
ANY_SDK = "Log the exception's `ThrottlingReasons` field (`throttlingReasons` on a ThrottlingException)."

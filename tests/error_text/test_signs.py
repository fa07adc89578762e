import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.error_text.texts import CODE, HOT, PROVISIONED, explain


def boto(code, call, message):
    return f"botocore.exceptions.ClientError: An error occurred ({code}) when calling the {call} operation: {message}"


def go(service, call, error):
    return f"operation error {service}: {call}, exceeded maximum number of attempts, 3, api error {error}"


def java(package, service, error):
    return f"software.amazon.awssdk.services.{package}.model.{error} (Service: {service}, Status Code: 400)"


SHARD = "Rate exceeded for shard shardId-000000000003 in stream clicks under account 444455556666."
THROTTLES = [
    (boto(CODE, "GetItem", PROVISIONED), "provisioned-message"),
    (f"save failed: {CODE}", "provisioned-code"),
    (f"States.TaskFailed DynamoDB.{CODE}", "provisioned-code"),
    (f"kinesis consumer cannot renew its lease: {CODE}: {PROVISIONED}", "provisioned-message"),
    (boto("ThrottlingException", "UpdateItem", "Rate exceeded"), "throttling-code"),
    (go("DynamoDB", "Query", "ThrottlingException"), "throttling-code"),
    (boto("RequestLimitExceeded", "PutItem", ""), "quota-message"),
    (boto("ThrottlingException", "Scan", "Rate of requests exceeds the allowed throughput."), "generic-message"),
    ("cancellation reasons for specific reasons [ConditionalCheckFailed, ThrottlingError]", "throttling-code"),
    ("CancellationReasons: [\n  { Code: 'None' },\n  { Code: 'ThrottlingError' }\n]", "throttling-code"),
    ("{'Responses': [{'Error': {'Code': 'ProvisionedThroughputExceeded'}}]}", "provisioned-code"),
    ("Throughput exceeds the current capacity of your tab", "on-demand-message"),
    ("Throughput exceeds the current capacity for one or more global", "on-demand-index-message"),
    ("THROUGHPUT EXCEEDS THE MAXIMUM ONDEMANDTHROUGHPUT", "maximum-message"),
    ("Throughput exceeds the current throughput quota for your account.", "quota-message"),
]
NEAR_MISSES = [
    (boto(CODE, "PutRecord", SHARD), "kinesis"),
    (boto(CODE, "GetRecords", SHARD), "kinesis"),
    (java("kinesis", "Kinesis", f"{CODE}: null"), "kinesis"),
    (boto(CODE, "DetectLabels", "Provisioned rate exceeded."), "other-service"),
    (java("textract", "Textract", f"{CODE}: Provisioned rate exceeded"), "other-service"),
    (boto("RequestLimitExceeded", "DescribeInstances", "Request limit exceeded."), "other-service"),
    (boto("ThrottlingException", "GetMetricData", "Rate exceeded"), "other-service"),
    (go("Timestream Query", "Query", "ThrottlingException: Rate exceeded"), "other-service"),
    ('{"eventSource":"kms.amazonaws.com","errorCode":"ThrottlingException","via":"dynamodb"}', "other-service"),
    (go("DynamoDB Streams", "GetRecords", "LimitExceededException"), "streams"),
    (go("DynamoDB", "DescribeTable", "ThrottlingException: Rate exceeded"), "control-plane"),
    (boto("ThrottlingException", "UpdateTable", "Rate of requests exceeds the allowed throughput."), "control-plane"),
    (java("dynamodb", "DynamoDb", "DynamoDbException: Rate exceeded"), "unattributed"),
    (
        boto("LimitExceededException", "UpdateTable", "Provisioned throughput decreases are limited within a UTC day."),
        "decrease-limit",
    ),
    (boto("ConditionalCheckFailedException", "PutItem", "The conditional request failed"), "condition"),
    (boto("ItemCollectionSizeLimitExceededException", "PutItem", "Collection size exceeded."), "size"),
    (go("DynamoDB", "GetItem", "retry quota exceeded, 0 available"), "retry-budget"),
    ("{'UnprocessedItems': {'carts': [{'PutRequest': {}}]}}", "unprocessed"),
    ("ThrottlingException: Rate exceeded", "unattributed"),
]
MENTIONS = [
    f"try:\n    table.put_item(Item=item)\nexcept client.exceptions.{CODE}:\n    pause()",
    f"import a.b.dynamodb.model.DynamoDbException;\nimport a.b.dynamodb.model.{CODE};",
    f"}} catch ({CODE} | ThrottlingException e) {{",
    f"if (error.name === '{CODE}') retry();",
    f"var slow *types.{CODE}\nif errors.As(err, &slow) {{",
    f'RETRY_ON = (\n    "{CODE}",\n    "RequestLimitExceeded",\n)',
    f'src/retry.py:41:    if entry["reason"] == "{HOT}":',
    f"rescue Aws::DynamoDB::Errors::{CODE} => e",
    f"// Back off on {CODE}",
    "ALARM: WriteProvisionedThroughputThrottleEvents >= 1 in AWS/DynamoDB",
    "AWS/Kinesis WriteProvisionedThroughputExceeded Sum 14",
    f"dynamodb.errors.{CODE} 0",
    f"created alarm carts-{HOT}-alarm",
    "{'UnprocessedItems': {}, 'ResponseMetadata': {}}",
    f"INFO the client will retry on {CODE}",
    "The provisioned throughput for the table was raised to 50.",
    "ProvisionedThroughput: {ReadCapacityUnits: 5}",
]


@pytest.mark.parametrize(("text", "sign"), THROTTLES)
def test_throttles(text, sign):
    answer = explain(text)
    assert (answer.throttled, answer.reasons, answer.signs[0].id) == (True, [], sign)


@pytest.mark.parametrize(("text", "sign"), NEAR_MISSES)
def test_near_misses_are_named(text, sign):
    answer = explain(text)
    assert (answer.throttled, [seen.id for seen in answer.signs]) == (False, [sign])


@pytest.mark.parametrize("text", MENTIONS)
def test_a_mention_is_no_throttle(text):
    answer = explain(text)
    assert (answer.throttled, answer.possible, answer.reasons) == (False, False, [])


@pytest.mark.parametrize("prefix", ["", "Mar  9 02:14:07 box cart[88]: "])
def test_wrapping_changes_no_verdict(prefix):
    for throttled, cases in ((True, THROTTLES), (False, NEAR_MISSES)):
        for text, _ in cases:
            for width in range(30, 121, 3):
                pieces = [line[at : at + width] for line in text.split("\n") for at in range(0, len(line), width)]
                wrapped = "\n".join(prefix + piece for piece in pieces)
                assert explain(wrapped).throttled == throttled, wrapped


@given(st.lists(st.sampled_from(NEAR_MISSES), max_size=5), st.sampled_from(THROTTLES[:1] + THROTTLES[2:9]), st.data())
def test_a_mixed_log_is_throttled_only_with_a_true_throttle(misses, throttle, data):
    lines = [f"02:14:07 ERROR {text}" for text, _ in misses]
    assert not explain("\n".join(lines)).throttled
    lines.insert(data.draw(st.integers(0, len(lines))), f"02:14:07 ERROR {throttle[0]}")
    assert explain("\n".join(lines)).throttled


def test_one_true_throttle_among_many_alike_from_kinesis():
    lines = [f"02:14:{second:02} ERROR kinesis write failed: {CODE}" for second in range(30)]
    assert not explain("\n".join(lines)).throttled
    lines[20] = lines[20].replace("kinesis", "dynamodb")
    assert [sign.id for sign in explain("\n".join(lines)).signs] == ["provisioned-code", "kinesis"]


def test_a_healthy_call_nearby_does_not_own_an_error():
    assert not explain("INFO dynamodb PutItem ok\nWARN ThrottlingException: Rate exceeded\nINFO PutItem ok").throttled


def test_without_a_reason_it_says_what_is_unproven_and_how_to_log_one():
    answer = explain(java("dynamodb", "DynamoDb", f"{CODE}: {PROVISIONED}"))
    assert "hot key" in answer.signs[0].meaning
    assert answer.how_to_log_reasons == ["Java 2.x: log `exception.throttlingReasons()`."]

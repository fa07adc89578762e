import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddbdiag.dynamodb.limits import REASONS
from ddbdiag.explain.prefilter import Prefilter
from ddbdiag.explain.signs import CODES
from ddbdiag.explain.wording import SIGNS
from tests.explain.texts import CODE, HOT, NOISE, PROVISIONED, buried, explain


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
    (boto("InternalServerError", "GetItem", "Internal server error"), "server-error"),
    ("InternalServerError: failed\n    at send (/app/node_modules/@aws-sdk/client-dynamodb/a.js:4:1)", "server-error"),
    (boto("ExpiredIteratorException", "GetRecords", "Iterator expired."), "stream-position"),
    ("The provided iterator exceeds the maximum age allowed.", "stream-position"),
    ("TrimmedDataAccessException", "stream-position"),
]
FRAMES = "".join(f"\n\tat software.amazon.awssdk.core.internal.http.Stage.run(Stage.java:{n})" for n in range(40))
JAVA_TIMEOUT = (
    "ApiCallTimeoutException: Client execution did not complete before the specified timeout configuration: 900 millis"
    f"{FRAMES}\n\tat software.amazon.awssdk.services.dynamodb.DefaultDynamoDbClient.query(Client.java:7)"
)
PYTHON_TIMEOUT = (
    'Traceback (most recent call last):\n  File "/srv/boto3/dynamodb/table.py", line 9, in _flush\n    send()\n'
    '  File "/usr/lib/socket.py", line 7, in read\n    return recv()\n           ^^^^^^\nTimeoutError: timed out'
)
HINTS = [
    ("WARN DynamoDB throttled us; sleeping for 100 ms", "library-message"),
    ("WARN DDB THROTTLING, backing off", "library-message"),
    ("Provisioned Throughput on the lease table has been exceeded.", "library-message"),
    ("software.amazon.kinesis.leases.exceptions.ProvisionedThroughputException", "library-message"),
    ("pynamodb.exceptions.PutError: Failed to batch write items: max_retry_attempts exceeded", "library-message"),
    ("An error occurred while calling o70.pyWriteDynamicFrame. DynamoDB write exceeds max retry 10", "library-message"),
    ("writes to table carts were throttled", "library-message"),
    ("status=PROVISIONED_THROUGHPUT_EXCEEDED", "library-message"),
    ("rate limited by DynamoDB", "library-message"),
    ("app.store.DynamoThrottledError: gave up", "library-message"),
    ('{"store":"dynamodb","throttled":12}', "library-message"),
    ('ReadTimeoutError: Read timeout on endpoint URL: "https://dynamodb.eu-west-2.amazonaws.com/"', "timeout"),
    ("operation error DynamoDB: Query, context deadline exceeded", "timeout"),
    ("PutItem timed out after 3000 ms", "timeout"),
    ("Error: connect ETIMEDOUT dynamodb.eu-west-2.amazonaws.com:443", "timeout"),
    (JAVA_TIMEOUT, "timeout"),
    ("\n".join(f"api-1  | {line}" for line in JAVA_TIMEOUT.split("\n")), "timeout"),
    (PYTHON_TIMEOUT, "timeout"),
    ('{\n  "UnprocessedKeys": {\n    "carts": {}\n  }\n}', "unprocessed"),
    ('unprocessed_items={"carts"=>[]}', "unprocessed"),
    ("INFO Resending 3 unprocessed keys for batch operation", "unprocessed"),
    ("DEBUG Batch write sent 25, unprocessed: 4", "unprocessed"),
]
NO_HINTS = [
    "INFO dynamodb stats: throttled=0 calls=40",
    "INFO 0 throttled requests to DynamoDB",
    "INFO DynamoDB was not throttled",
    "INFO DynamoDB throttling is disabled",
    "WARN dynamodb client has no region; timeout=5000 throttle=50",
    "INFO created the DynamoDB client with a timeout of 5 s",
    "ERROR Kinesis throttled the batch",
    "ERROR the DynamoDB item exceeds the schema",
    "ERROR redis timed out",
    "GET /dynamodb/carts 500 Internal Server Error",
    boto("InternalServerError", "PutObject", "We encountered an internal error."),
    "Task timed out after 3.00 seconds",
    JAVA_TIMEOUT.replace("dynamodb.DefaultDynamoDb", "s3.DefaultS3"),
    "IllegalStateException\n\tat a.DynamoDbClient.query(A.java:7)\nERROR redis timed out",
    "Error\n\tat a.TimeoutException.run(A.java:7)\n\tat a.DynamoDbClient.query(A.java:7)",
    "Error in TimeoutExceptionHandlingStage of DynamoDbClient",
    "DEBUG Batch write sent 25, unprocessed: 0",
    "INFO 12 unprocessed invoices",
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
    "WriteProvisionedThroughputThrottleEvents",
    "sum(aws_dynamodb_write_throttle_events_sum)",
    "except client.exceptions.ConditionalCheckFailedException:",
    "// DynamoDB throttled us",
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
    assert answer.shows == ("possible" if SIGNS[sign].throttle == "possible" else "something-else")


@pytest.mark.parametrize(("text", "sign"), HINTS)
def test_what_throttling_can_cause_is_possible(text, sign):
    answer = explain(text)
    assert (answer.shows, answer.possible, [seen.id for seen in answer.signs]) == ("possible", True, [sign])
    assert explain(f"{text}\n{text}\n{text}").signs == answer.signs


@pytest.mark.parametrize("text", NO_HINTS)
def test_settings_denials_and_other_services_are_no_hint(text):
    assert explain(text).shows == "nothing"


def test_a_throttle_of_nobody_in_particular_withholds_the_all_clear():
    condition = "ERROR ConditionalCheckFailedException"
    assert explain(condition).shows == "something-else"
    assert explain(f"{condition}\nWARN request throttled, backing off").shows == "nothing"
    assert explain(f"{condition} after DynamoDB throttled the first attempt").shows == "possible"


def test_a_message_is_found_where_repeated_lines_share_its_start():
    assert explain("02:14:07 ERROR Item size has exceeded the maximum allowed size\n" * 3).signs[0].id == "size"


PHRASES = [*(phrase for sign in SIGNS.values() for phrase in sign.phrases), *CODES, *REASONS]


@pytest.mark.parametrize(
    "text", [*PHRASES, *(text for text, _ in THROTTLES + NEAR_MISSES + HINTS), *NO_HINTS, *MENTIONS]
)
def test_a_large_log_gives_the_same_answer_as_a_small_one(text):
    assert explain(buried(text)) == explain(f"{NOISE * 3}{text}\n{NOISE * 3}")


@pytest.mark.parametrize("phrase", PHRASES)
def test_a_phrase_passes_the_prefilter_wherever_it_is_interrupted(phrase):
    for at in range(len(phrase)):
        for interruption in ("\n", "\napi-1  | ", "\\n", "\x1b[0m", "%0A"):
            text = f"{NOISE}{phrase[:at]}{interruption}{phrase[at:]} {NOISE}".encode()
            assert list(Prefilter(text).spans()), text


def test_a_wrapped_code_is_found_in_a_large_log():
    text = "api-1  | An error occurred (Thro\napi-1  | ttlingException) when calling the PutItem operation"
    assert explain(buried(text)).throttled


def test_an_alert_is_found_in_a_large_log():
    alert = "[FIRING:1] alert on DynamoDB ConsumedWriteCapacityUnits table_name=carts"
    assert explain(buried(alert)).tables == explain(alert).tables != []


@pytest.mark.parametrize(
    "text",
    [
        boto("InternalServerError", "PutItem", "The request failed after a timeout"),
        "DynamoDbException: Request timed out (Service: DynamoDb, Status Code: 500, Request ID: A)",
        "ERROR DynamoDB returned 500 Internal Server Error: timeout",
        "ERROR DynamoDB returned HTTP 500: backend timeout on PutItem",
        "dynamodb PutItem failed with 503 after a timeout",
        "Aws::DynamoDB::Errors::InternalFailure: The request processing has failed, timeout",
        "operation error DynamoDB: GetItem, exceeded maximum number of attempts, 3, InternalServerError: timeout",
    ],
)
def test_a_server_error_that_mentions_a_timeout_is_both(text):
    assert [sign.id for sign in explain(text).signs] == ["server-error", "timeout"]


@pytest.mark.parametrize("text", MENTIONS)
def test_a_mention_is_no_throttle(text):
    answer = explain(text)
    assert (answer.shows, answer.throttled, answer.possible, answer.reasons) == ("nothing", False, False, [])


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

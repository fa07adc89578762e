import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from tests.simulator import AwsError, Cloud, TableSpec, session

NOW = 1_800_000_000
ARN = "arn:aws:dynamodb:us-east-1:111122223333:table/"
STATE = {"Bucket": "state", "Key": "a folder/state+1.json"}


def test_tags_are_listed_in_pages_or_by_arn():
    tagged = TableSpec("t", tags={"team": "payments"})
    cloud = Cloud(NOW, [TableSpec("bare"), *(replace(tagged, name=f"t-{n}") for n in range(130))])
    client = session(cloud).create_client("resourcegroupstaggingapi")
    pages = client.get_paginator("get_resources").paginate(ResourceTypeFilters=["dynamodb:table"])
    assert [len(page["ResourceTagMappingList"]) for page in pages] == [100, 30]
    assert client.get_resources(ResourceARNList=[ARN + "bare", ARN + "t-7"])["ResourceTagMappingList"] == [
        {"ResourceARN": ARN + "t-7", "Tags": [{"Key": "team", "Value": "payments"}]}
    ]
    assert not client.get_resources(ResourceTypeFilters=["s3"])["ResourceTagMappingList"]
    with pytest.raises(ClientError, match="InvalidParameterException"):
        client.get_resources(ResourceARNList=[ARN + "t-7"], ResourceTypeFilters=["dynamodb:table"])


def test_prices_differ_by_region_and_class_and_have_free_tiers():
    client = session(Cloud(NOW)).create_client("pricing")

    def prices(region):
        filters = [{"Type": "TERM_MATCH", "Field": "regionCode", "Value": region}]
        return {
            each["product"]["attributes"]["usagetype"]: [
                float(tier["pricePerUnit"]["USD"]) for tier in term["priceDimensions"].values()
            ]
            for each in map(json.loads, client.get_products(ServiceCode="AmazonDynamoDB", Filters=filters)["PriceList"])
            for term in each["terms"]["OnDemand"].values()
        }

    home = prices("us-east-1")
    assert (home["WriteCapacityUnit-Hrs"], home["IA-WriteCapacityUnit-Hrs"]) == ([0, 0.00065], [0.00081])
    assert home["ReplWriteRequestUnits"] == [0.625e-6]
    assert prices("sa-east-1")["SAE1-WriteRequestUnits"] == [0.9375e-6]
    assert not prices("xx-none-1")


def test_sns_messages_are_kept():
    cloud = Cloud(NOW)
    topic = "arn:aws:sns:us-east-1:111122223333:alerts"
    assert session(cloud).create_client("sns").publish(TopicArn=topic, Message="a < b & ü")["MessageId"]
    assert [(each["TopicArn"], each["Message"]) for each in cloud.sns_messages] == [(topic, "a < b & ü")]


@pytest.fixture
def cloud():
    cloud = Cloud(NOW)
    cloud.buckets["state"] = {}
    return cloud


@pytest.fixture(params=["path", "virtual"])
def s3(request, cloud):
    return session(cloud).create_client("s3", config=Config(s3={"addressing_style": request.param}))


def test_an_object_keeps_its_bytes_and_metadata(s3, cloud):
    body = bytes(range(256)) * 5000
    etag = s3.put_object(**STATE, Body=body, Metadata={"holder": "pass-1"}, ContentType="text/html")["ETag"]
    head = s3.head_object(**STATE)
    assert (head["ETag"], head["ContentLength"], head["Metadata"]) == (etag, len(body), {"holder": "pass-1"})
    assert s3.get_object(**STATE)["Body"].read() == cloud.buckets["state"][STATE["Key"]].body == body
    s3.delete_object(**STATE)
    for call, code in (
        (s3.get_object, "NoSuchKey"),
        (s3.head_object, "404"),
        (s3.get_object_tagging, "NotImplemented"),
    ):
        with pytest.raises(ClientError, match=code):
            call(**STATE)
    with pytest.raises(ClientError, match="NoSuchBucket"):
        s3.put_object(Bucket="other", Key="k")
    assert cloud.calls["s3", "GetObject"] == 2 and not cloud.writes


def test_one_of_several_conditional_writers_wins(s3):
    def winners(**condition):
        def write(number):
            try:
                return s3.put_object(**STATE, Body=f"{condition} {number}", **condition)["ETag"]
            except ClientError as error:
                assert error.response["Error"]["Code"] == "PreconditionFailed"

        with ThreadPoolExecutor(8) as pool:
            return list(filter(None, pool.map(write, range(8))))

    (first,) = winners(IfNoneMatch="*")
    (second,) = winners(IfMatch=first)
    with pytest.raises(ClientError, match="PreconditionFailed"):
        s3.delete_object(**STATE, IfMatch=first)
    s3.delete_object(**STATE, IfMatch=second)
    with pytest.raises(ClientError, match="NoSuchKey"):
        s3.put_object(**STATE, IfMatch=second)


def test_objects_are_listed_by_prefix_in_pages(s3):
    for key in ("a/1", "a/2 & 3", "a/b/1", "a/b/2", "z"):
        s3.put_object(Bucket="state", Key=key)
    pages = s3.get_paginator("list_objects_v2").paginate(Bucket="state", Prefix="a/", Delimiter="/", MaxKeys=2)
    listed = pages.build_full_result()
    assert [each["Key"] for each in listed["Contents"]] == ["a/1", "a/2 & 3"]
    assert listed["CommonPrefixes"] == [{"Prefix": "a/b/"}]


def test_s3_answers_a_plain_request_through_the_hook(cloud):
    signed = {"Authorization": "Credential=testing/20270104/us-east-1/s3/aws4_request", "Host": "127.0.0.1:9"}
    assert cloud.respond(signed, b"held", "PUT", "/state/lock").status == 200
    status, headers, body = cloud.respond(signed, b"", "HEAD", "/state/lock")
    assert (status, headers["Content-Length"], body) == (200, "4", b"")

    def refuse(call, answer):
        raise AwsError("AccessDenied", f"{call.name} {call.params['Key']}", 403)

    cloud.hook = refuse
    assert b"GetObject lock" in cloud.respond(signed, b"", "GET", "/state/lock").body

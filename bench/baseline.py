"""The yardstick: plain boto3 asks whether each table and index throttled at all. It judges and writes nothing."""

import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import boto3
from botocore.config import Config

THREADS, QUERIES_A_CALL = 24, 500


def main(hours: int) -> None:
    patient = Config(max_pool_connections=THREADS, retries={"mode": "standard", "total_max_attempts": 10})
    tables, metrics = boto3.client("dynamodb", config=patient), boto3.client("cloudwatch", config=patient)
    now = datetime.now(UTC)
    names = (name for page in tables.get_paginator("list_tables").paginate() for name in page["TableNames"])
    queries: list[dict] = []
    with ThreadPoolExecutor(THREADS) as pool:
        for table in pool.map(lambda name: tables.describe_table(TableName=name)["Table"], names):
            for index in (None, *(index["IndexName"] for index in table.get("GlobalSecondaryIndexes", ()))):
                named = {"TableName": table["TableName"], "GlobalSecondaryIndexName": index}
                for metric in ("ReadThrottleEvents", "WriteThrottleEvents"):
                    dimensions = [{"Name": name, "Value": value} for name, value in named.items() if value]
                    series = {"Namespace": "AWS/DynamoDB", "MetricName": metric, "Dimensions": dimensions}
                    stat = {"Metric": series, "Stat": "Sum", "Period": 3600 * min(hours, 24)}
                    queries.append({"Id": f"q{len(queries)}", "MetricStat": stat})
        window = {"StartTime": now - timedelta(hours=hours), "EndTime": now}
        calls = [
            pool.submit(metrics.get_metric_data, MetricDataQueries=queries[at : at + QUERIES_A_CALL], **window)
            for at in range(0, len(queries), QUERIES_A_CALL)
        ]
    for call in calls:
        call.result()


if __name__ == "__main__":
    main(int(sys.argv[1]))

"""Creating, loading and deleting the drill's tables. Only a table with its prefix and its tag is ever deleted."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from tools.drill.cases import KEYS, Case

PREFIX, TAG = "ddbdiag-drill-", "ddbdiag-drill"
THROTTLES = ("ProvisionedThroughputExceededException", "ThrottlingException", "RequestLimitExceeded")
REQUESTS_AT_ONCE = 16
MAX_POLLS = 120


def create(dynamodb: Any, name: str, case: Case, run_id: str) -> None:
    """The tag is part of the call, so that no table is ever without it."""
    dynamodb.create_table(TableName=name, Tags=[{"Key": TAG, "Value": run_id}], **case.definition())


def wait_until_active(dynamodb: Any, name: str, poll_seconds: float) -> dict[str, Any]:
    """A table or index that is being created or updated can be neither changed nor deleted."""
    for _ in range(MAX_POLLS):
        table: dict[str, Any] = dynamodb.describe_table(TableName=name)["Table"]
        statuses = {table["TableStatus"], *(index["IndexStatus"] for index in table.get("GlobalSecondaryIndexes", ()))}
        if not statuses & {"CREATING", "UPDATING"}:
            return table
        time.sleep(poll_seconds)
    raise TimeoutError(f"{name} did not become active")


def named_like_ours(dynamodb: Any) -> list[str]:
    names = dynamodb.get_paginator("list_tables").paginate().search("TableNames[]")
    return [name for name in names if name.startswith(PREFIX)]


def is_ours(dynamodb: Any, name: str, poll_seconds: float) -> bool:
    """Whether it exists, and has the tag of the run that its name gives."""
    try:
        table = wait_until_active(dynamodb, name, poll_seconds)
        if table["TableStatus"] == "DELETING":
            return False
        tags = dynamodb.list_tags_of_resource(ResourceArn=table["TableArn"]).get("Tags", ())
    except dynamodb.exceptions.ResourceNotFoundException:
        return False
    return any(tag["Key"] == TAG and name.startswith(f"{PREFIX}{tag['Value']}-") for tag in tags)


class Load:
    """Requests at a steady rate, never retried and never more than `max_requests` in all, which bounds their cost."""

    def __init__(self, dynamodb: Any, name: str, case: Case, max_requests: int) -> None:
        self._dynamodb, self._name, self._case, self._left = dynamodb, name, case, max_requests
        self._free, self._stopping = threading.Semaphore(REQUESTS_AT_ONCE), threading.Event()
        self._threads: list[threading.Thread] = []
        self._outcomes: list[str] = []

    def fill(self) -> None:
        """Items are made large once. A kilobyte is left for the other attributes."""
        for key in range(KEYS if self._case.item_units > 1 else 0):
            item = {"pk": {"S": f"key-{key}"}, "padding": {"S": "x" * 1024 * (self._case.item_units - 1)}}
            self._dynamodb.put_item(TableName=self._name, Item=item)

    def start(self, keys: int, seconds: float) -> None:
        self._threads.append(threading.Thread(target=self._run, args=(keys, seconds), daemon=True))
        self._threads[-1].start()

    def stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def take_outcomes(self) -> list[str]:
        """For each request since the last call: served, throttled or failed."""
        taken, self._outcomes = self._outcomes, []
        return taken

    def _run(self, keys: int, seconds: float) -> None:
        began, rate = time.monotonic(), self._case.requests_a_second
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
            for number in range(round(seconds * rate)):
                if not self._left or self._stopping.wait(max(0, began + number / rate - time.monotonic())):
                    return
                if self._free.acquire(blocking=False):  # on a slow link, requests must not pile up
                    self._left -= 1
                    pool.submit(self._update, f"key-{number % keys}")

    def _update(self, key: str) -> None:
        try:
            self._dynamodb.update_item(
                TableName=self._name,
                Key={"pk": {"S": key}},
                UpdateExpression="SET grp = :key ADD updates :one",
                ExpressionAttributeValues={":key": {"S": key}, ":one": {"N": "1"}},
            )
            outcome = "served"
        except ClientError as error:
            outcome = "throttled" if error.response["Error"].get("Code") in THROTTLES else "failed"
        except BotoCoreError:
            outcome = "failed"
        self._outcomes.append(outcome)
        self._free.release()

"""The installed server, through the SDK's own client."""

import asyncio
import json
import shutil
import sys
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

from tests.loopback import serve
from tests.simulator import Cloud, LaneSpec, TableSpec, showcase
from tests.support import diagnosis_of


def talk(cloud, conversation, *options):
    async def run(environment):
        program = shutil.which("ddbdiag", path=Path(sys.executable).parent)
        async with Client(StdioServerParameters(command=program, args=["mcp", *options], env=environment)) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return result.content[0].text if result.is_error else json.loads(result.content[0].text)

            return await conversation(call, (await client.list_tools()).tools)

    with serve(cloud) as environment:
        return asyncio.run(run(environment))


def test_answers_are_brief_carry_the_verdict_and_hold_no_key():
    async def conversation(call, tools):
        assert {tool.name for tool in tools if tool.annotations.read_only_hint} == {
            "diagnose",
            "explain",
            "audit",
            "review",
            "doctor",
            "incident",
        }
        diagnosis = await call("diagnose")
        details = [await call("incident", id=incident["id"]) for incident in diagnosis["incidents"]]
        assert "No earlier answer" in await call("incident", id="0")
        assert "not a length of time" in await call("diagnose", since="soon")
        assert "no argument 'expected'. Did you mean expect?" in await call("audit", expected=10)
        assert all(tool.input_schema["additionalProperties"] is False for tool in tools)
        review = await call("review", tables=["orders"], since="1h")
        assert [(problem["status"], problem["index"]) for problem in review["problems"]] == [("new", "by-status")]
        assert review["verdict"] == "throttling" and review["problems"][0]["lasting_fix"]["cost"]
        assert "dynamodb:ListTables" in (await call("doctor", tables=["orders"]))["ok"][0]
        explained = await call("explain", text="ConditionalCheckFailedException")
        return diagnosis, details, explained, await call("audit", tables=["orders"])

    cloud = showcase(int(time.time()))
    Path("keys.toml").write_text("show_keys = true")
    diagnosis, details, explained, audit = answers = talk(cloud, conversation, "--config", "keys.toml")
    assert [found["verdict"] for found in (diagnosis, explained, audit)] == [
        "throttling",
        "text-shows-something-else",
        "at-risk",
    ]
    assert diagnosis["gaps"] == [] and all(detail["remedies"] and detail["evidence"] for detail in details)
    assert max(len(json.dumps(incident, separators=(",", ":"))) for incident in diagnosis["incidents"]) < 3000
    keys = [
        key.value
        for incident in diagnosis_of(cloud, show_keys=True).incidents
        if incident.hot_keys
        for key in incident.hot_keys.keys
    ]
    assert keys and not [key for key in keys if key in json.dumps(answers)]
    assert not cloud.writes and not Path("reports").exists()


def test_one_limit_covers_all_calls():
    async def conversation(call, _):
        return await asyncio.gather(*(call("diagnose") for _ in range(8)))

    cloud = Cloud(time.time(), [TableSpec(f"table-{n}", write=LaneSpec(5)) for n in range(30)])
    answers = talk(cloud, conversation, "--max-cost", "0.003")
    refused = [answer for answer in answers if isinstance(answer, str)]
    assert 0 < len(refused) < 8 and "left to spend" in refused[0] and cloud.billed_metrics <= 300

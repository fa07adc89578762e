"""The manual stays true: its generated pages are current, its links lead somewhere, and its commands run."""

import json
import re
import shlex
import time
from pathlib import Path

import jsonschema
import pytest

from tests.loopback import serve
from tests.simulator import Cloud, TableSpec
from tests.support import drawn, invoke
from tools import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
THROTTLE = (
    "ProvisionedThroughputExceededException: The level of configured provisioned throughput for the table was exceeded."
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


def test_generated_pages_are_current():
    for path, text in reference.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run `make docs`"


@pytest.mark.parametrize(("words", "schema"), [([], "diagnosis"), (["--audit"], "audit"), (["--review"], "review")])
def test_the_output_fits_the_published_schema(words, schema):
    document = json.loads(invoke("demo", *words, "--format", "json").stdout)
    jsonschema.validate(document, json.loads((ROOT / f"docs/{schema}.schema.json").read_text()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


def test_the_documented_config_file_loads():
    Path("ddbdiag.toml").write_text(blocks(ROOT / "docs/configuration.md", "toml")[0])
    result = invoke("rules", "list", "--config", "ddbdiag.toml")
    assert result.exit_code == 0 and "lsi" not in result.stdout


COMMANDS = sorted(
    {
        line.partition(" #")[0].partition(" > ")[0].strip()
        for page in PAGES
        for block in blocks(page, "sh")
        for line in block.replace("\\\n", " ").splitlines()
        if line.startswith("ddbdiag ") and not re.search(r"--notify|--test-notify|--config|--publish| \| ", line)
    }
)


@pytest.mark.parametrize("command", COMMANDS)
def test_documented_commands_run(command, monkeypatch):
    Path("my-rules").mkdir()
    Path("my-rules/runaway-scan.toml").write_text(blocks(ROOT / "docs/rules.md", "toml")[0])
    for name in re.findall(r"\S+\.log\S*", command):
        Path(name).write_text(THROTTLE)
    with serve(Cloud(time.time(), [TableSpec("orders"), drawn("steady_overload").table])) as environment:
        monkeypatch.setenv("AWS_ENDPOINT_URL", environment["AWS_ENDPOINT_URL"])
        result = invoke(*shlex.split(command)[1:])
    assert result.exit_code == 0, result.stderr

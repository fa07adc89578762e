import json
import re
from pathlib import Path

import pytest

from ddbdiag.engine.rulebook import BUILT_IN
from tests.support import invoke

ROOT = Path(__file__).parents[2]
SNAPSHOT = ROOT / "tests/data/format-1.snapshot.json.gz"


def write_rule(text, name="mine"):
    Path("my-rules").mkdir(exist_ok=True)
    Path(f"my-rules/{name}.toml").write_text(text)


def incidents(*words):
    result = invoke("diagnose", "--from-snapshot", SNAPSHOT, "--format", "json", *words)
    return {it["table"]: it for it in json.loads(result.stdout)["incidents"]}


def test_the_built_in_rules_are_valid_and_their_examples_hold():
    result = invoke("rules", "check")
    assert result.exit_code == 0 and f"{len(list(BUILT_IN.iterdir()))} rules" in result.stdout


def test_list_and_show():
    assert invoke("rules", "list").stdout.split()[0] == "capacity-cut"
    assert "`sustained_minutes` = 30" in invoke("rules", "show", "Under_Provisioned").stdout
    assert "Did you mean hot-partition" in invoke("rules", "show", "hot-partiton").stderr


def test_the_manuals_worked_example_adds_a_cause():
    name, rule = re.search(
        r"```toml\n# my-rules/(\S+)\.toml\n(.*?)```", (ROOT / "docs/rules.md").read_text(), re.S
    ).groups()
    write_rule(rule, name)
    assert invoke("rules", "check", "my-rules").exit_code == 0
    found = incidents("--rules", "my-rules")
    assert found["sales-reports"]["cause"] == name and found["price-history"]["cause"] == "burst-exhaustion"
    assert {"pause-the-scan", "switch-to-on-demand"} < {it["id"] for it in found["sales-reports"]["remedies"]}


def test_a_users_rule_replaces_a_built_in_one_by_id():
    write_rule(
        (BUILT_IN / "hot-partition.toml").read_text().replace("One partition reached", "Ours is at"), "hot-partition"
    )
    assert incidents("--rules", "my-rules")["checkout-sessions"]["title"] == "Ours is at its limit"


def test_a_rule_that_fails_while_it_runs_is_a_gap_and_spoils_nothing_else():
    write_rule("title = 'x'\nexplanation = 'x'\nheadline = 'x'\nwhen = \"limit == 'maximum' and limit > 3\"")
    result = invoke("diagnose", "--from-snapshot", SNAPSHOT, "--format", "json", "--rules", "my-rules")
    document = json.loads(result.stdout)
    assert result.exit_code == 3 and len(document["incidents"]) == 17 and "mine" in document["gaps"][0]["why"]


def test_the_config_file_sets_thresholds_and_disables_rules():
    text = "\ufeffDisabled-Rules = 'Micro-Burst'\r\n[thresholds.under-provisioned]\r\nsustained_minutes = '900'\r\n"
    Path("ddbdiag.toml").write_text(text, newline="")
    found = incidents("--config", "ddbdiag.toml")
    assert (found["inventory"]["cause"], found["notifications"]["cause"]) == ("burst-exhaustion", "unexplained")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("regoins = ['us-east-1']", "'regoins'. Did you mean regions"),
        ("[severity]\ncritical_evnts = 5", "in `severity`. Did you mean critical_events"),
        ("fail_on = 'critcal'", "Did you mean critical"),
        ("sdk_attempts = 0", "sdk_attempts"),
        ("tables = [orders]", "not valid TOML"),
        ("[thresholds.under-provisioned]\nsustained = 5", "Did you mean sustained_minutes"),
        ("disabled_rules = ['hot-key']", "unknown rule"),
        ("disabled_rules = ['unexplained']", "needed"),
    ],
)
def test_a_broken_config_names_the_file_the_key_and_the_nearest_name(text, said):
    Path("ddbdiag.toml").write_text(text)
    result = invoke("rules", "list", "--config", "ddbdiag.toml")
    assert result.exit_code == 2 and said in result.stderr and "ddbdiag.toml" in result.stderr


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (
            "limit == 'provisioned'",
            "false and utilisation > 1",
            "'utilisation'. Did you mean utilization",
        ),
        ("limit == 'provisioned'", "limit ==", "`when` cannot be read"),
        ("limit == 'provisioned'", "limit.__class__.__mro__", "fails on"),
        ("limit == 'provisioned'", "limit > 3", "fails on"),
        ("{{ consumed | number }}", "{{ consumed | numbr }}", "`evidence` cannot be read"),
        ("{{ consumed | number }}", "{{ resource | number }}", "fails on"),
        ('"raise-capacity"', '"raise-capacty"', "Did you mean raise-capacity"),
        ("priority =", "priorty =", "Did you mean priority"),
        ("value = 30", "value = 300", "'traffic outgrew the table' came out as"),
    ],
)
def test_a_broken_rule_names_the_file_and_the_key(old, new, said):
    write_rule((BUILT_IN / "under-provisioned.toml").read_text().replace(old, new))
    result = invoke("rules", "check", "my-rules")
    assert result.exit_code == 2 and said in result.stderr and "mine" in result.stderr


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('when = "9**(9**9) > 1"', "over 1,000"),
        ("""when = "('x' * 10**9)|length > 1" """, "over 1,000"),
        ("""when = "'x'.ljust(10**9) == 'y'" """, "over 1,000"),
        ("""when = "'x'|center(10**9) == 'y'" """, "over 1,000"),
        ("""when = "'%9999999d' % 1 == 'y'" """, "too great a width"),
        ("""when = "'%9999999d'|format(1) == 'y'" """, "too great a width"),
        ("""when = "'{:9999999}'.format(1) == 'y'" """, "too great a width"),
        ("""when = "('x' * 1000).replace('x', 'y' * 1000) == 'y'" """, "characters long"),
        (f'when = "{"(" * 300}1{")" * 300}"', "cannot be read"),
        (f"when = {'[' * 3000}{']' * 3000}", "nested too deeply"),
        (f"{'a.' * 30_000}b = 1", "dotted parts"),
        (f"priority = {'9' * 5000}", "too long"),
        ("""when = "limit == 'provisoned'" """, "Did you mean provisioned?"),
    ],
    ids=lambda text: text[:24],
)
def test_a_rule_that_is_too_large_or_can_never_hold_is_refused(line, said):
    write_rule(f"title = 'x'\nexplanation = 'x'\nheadline = 'x'\n{line}")
    result = invoke("rules", "check", "my-rules")
    assert (result.exit_code, said in result.stderr, len(result.stderr) < 1000) == (2, True, True)

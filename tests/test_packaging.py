"""The top-level rules reach an installed copy, whichever way it is installed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_from_another_folder(route, tmp_path):
    pip, source = (sys.executable, "-m", "pip"), f"git+{ROOT.as_uri()}"
    if route == "wheel":
        run(*pip, "wheel", "--no-deps", "--no-build-isolation", ROOT)
        source = next(tmp_path.glob("*.whl"))
    elif not (ROOT / ".git").exists():
        pytest.skip("this copy is not a Git checkout")
    run(*pip, "install", "--no-deps", "--no-build-isolation", "--target", "site", source)
    script = "from ddbdiag import cli; print(cli.__file__); cli.main()"
    printed = run(sys.executable, "-c", script, "demo", env=os.environ | {"PYTHONPATH": "site"})
    assert printed.startswith(str(tmp_path / "site")) and "Too little capacity" in printed

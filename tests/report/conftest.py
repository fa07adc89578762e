import os
import shutil
from datetime import UTC
from pathlib import Path

import msgspec
import pytest
from click.testing import CliRunner

from ddbdiag.cli import ddbdiag
from ddbdiag.model.diagnosis import Diagnosis
from ddbdiag.report import html
from tests.report.build import NOW


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    words = ["demo", "--format", "json", "--out", str(tmp_path_factory.mktemp("demo"))]
    return msgspec.json.decode(CliRunner().invoke(ddbdiag, words, catch_exceptions=False).stdout, type=Diagnosis)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        give_up = pytest.fail if os.environ.get("DDBDIAG_REQUIRE_BROWSER") == "1" else pytest.skip
        give_up("The browser tests need Chromium on PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Open an outcome's report, or a file. A request beyond the test's folder, or a console message, fails it."""
    contexts, trouble = [], []

    def open_report(outcome, size=(1280, 800), zone=UTC, now=NOW, **options):
        file = outcome.absolute() if isinstance(outcome, Path) else tmp_path / f"{len(contexts)}.html"
        if not isinstance(outcome, Path):
            file.write_text(html.render(outcome, zone), "utf-8")
        context = browser.new_context(viewport={"width": size[0], "height": size[1]}, offline=True, **options)
        contexts.append(context)
        page = context.new_page()
        page.set_default_timeout(10_000)
        if options.get("java_script_enabled", True):
            page.clock.install(time=now)
        page.on("request", lambda request: request.url.startswith(tmp_path.as_uri()) or trouble.append(request.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(file.as_uri())
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert trouble == []

import os
import shutil
from datetime import UTC

import pytest

from ddbdiag.report import html
from tests.report.build import NOW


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
    """Open an outcome's report. Any request beyond the file, and anything on the console, fails the test."""
    contexts, trouble = [], []

    def open_report(outcome, size=(1280, 800), zone=UTC, stale_at=None, **options):
        file = tmp_path / f"{len(contexts)}.html"
        file.write_text(html.render(outcome, zone, stale_at), "utf-8")
        context = browser.new_context(viewport={"width": size[0], "height": size[1]}, offline=True, **options)
        contexts.append(context)
        page = context.new_page()
        page.set_default_timeout(10_000)
        if options.get("java_script_enabled", True):
            page.clock.install(time=NOW)
        page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.goto(file.as_uri())
        return page

    yield open_report
    for context in contexts:
        context.close()
    assert trouble == []

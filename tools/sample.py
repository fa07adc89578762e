"""Renew reports/sample.html and docs/screenshot.png from the demo."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from ddbdiag.files import write_whole

ROOT = Path(__file__).parent.parent
SAMPLE, SCREENSHOT = ROOT / "reports" / "sample.html", ROOT / "docs" / "screenshot.png"


def main() -> None:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        sys.exit("The screenshot needs Chromium on PATH.")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        ddbdiag = Path(sys.executable).with_name("ddbdiag")
        subprocess.run([ddbdiag, "demo", "--out", folder, "--timezone", "UTC"], check=True, stdout=subprocess.DEVNULL)
        (report,) = Path(folder).glob("*.html")
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1280, "height": 800}, device_scale_factor=1.5)
        page.goto(report.as_uri())
        write_whole(SCREENSHOT, page.screenshot())
        write_whole(SAMPLE, report.read_bytes())
    print(f"Renewed {SAMPLE.relative_to(ROOT)} and {SCREENSHOT.relative_to(ROOT)}.")


if __name__ == "__main__":
    main()

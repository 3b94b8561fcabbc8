"""Take the README's picture of the dashboard from the committed runs. Needs Chromium."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))

from kembench_results.format import runfile  # noqa: E402
from kembench_results.store import Store  # noqa: E402
from support.server import Server  # noqa: E402

WIDTH, MAX_HEIGHT, MARGIN = 1700, 1500, 0


def photograph(url: str, chromium: str, out: Path) -> None:
    """Down to the end of the first table."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": WIDTH, "height": MAX_HEIGHT}, device_scale_factor=1.25)
        response = page.goto(url)
        if not (response and response.ok):
            sys.exit(f"{url}: {page.locator('main').inner_text()}")
        expect(page.locator("figure.chart:not([data-drawn])")).to_have_count(0, timeout=60_000)
        box = page.locator("section.exhibit .scroll").first.bounding_box()
        assert box
        height = min(box["y"] + box["height"] + MARGIN, MAX_HEIGHT)
        page.screenshot(path=out, clip={"x": 0, "y": 0, "width": WIDTH, "height": height})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, help="run files; by default those in results/runs")
    parser.add_argument("--page", default="/?level=3", help="its address")
    parser.add_argument("--out", type=Path, default=ROOT / "docs" / "images" / "dashboard.png")
    options = parser.parse_args()
    runs = options.runs or sorted((ROOT / "results" / "runs").rglob("*.json.gz"))
    if not runs:
        sys.exit("no run file in results/runs; name some")
    chromium = shutil.which("chromium") or sys.exit("needs chromium: apt-get install chromium")
    with tempfile.TemporaryDirectory() as folder:
        database = f"sqlite:///{folder}/runs.sqlite"
        with Store(database) as store:
            for path in runs:
                store.add(runfile.read(path))
        with Server(database) as server:
            photograph(server.url + options.page, chromium, options.out)
    print(options.out)


if __name__ == "__main__":
    main()

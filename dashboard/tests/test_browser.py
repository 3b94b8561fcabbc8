"""The served dashboard and the static site in Chromium, on runs that are measured for the purpose.

With KEMBENCH_SCREENSHOTS set to a folder, the pictures of every page are left there.
"""

import csv
import os
import re
import shutil
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from kembench_results.store import Store
from support.cli import kembench
from support.pages import parse
from support.runs import synthetic_file
from support.server import Server
from support.tools import need

pytestmark = pytest.mark.full

PATIENCE_MS = 120_000
WIDE, NARROW = {"width": 1320, "height": 900}, {"width": 375, "height": 700}
PLAIN, PLUS = "ml-kem-512", "ml-kem-plus-512-poly1305"
SUITE = f"""
name = "mine"
title = "Encrypt-then-MAC against re-encryption"
backends = ["ref"]
[lists]
steps = [{{ step = "keygen" }}, {{ step = "encaps" }}, {{ step = "decaps" }}]
kems = [{{ kem = "{PLAIN}" }}, {{ kem = "{PLUS}" }}]
[[table]]
name = "times"
title = "Times"
rows = [{{ label = "{{step}}", operation = "{{step}}", each.step = "steps" }}]
columns = [{{ title = "{{kem}}", variant = "{{kem}}", each.kem = "kems" }}]
[[figure]]
name = "boxes"
title = "Spread"
rows = [{{ label = "{{step}}", operation = "{{step}}", each.step = "steps" }}]
columns = [{{ title = "{{kem}}", variant = "{{kem}}", each.kem = "kems" }}]
[[claim]]
text = "Decapsulation takes 60-95% fewer cycles"
variant = "{PLUS}"
baseline = "{PLAIN}"
operation = "decaps"
show = "change"
range = [-95, -60]
"""
# Each page's address, and the number of its charts.
PAGES = {
    "home": ("/", 1),
    "builds": ("/leaderboard?rows=builds", 1),
    "versus": ("/versus", 0),
    "leaderboard": ("/leaderboard", 1),
    "papers": ("/suites", 0),
    "paper": ("/suites/mine", 1),
    "paper-not-measured": ("/suites/kyber2018", 0),
    "variants": ("/variants", 0),
    "variant": (f"/variants/{PLAIN}", 3),
    "machines": ("/machines", 0),
    "runs": ("/runs", 0),
    "run": ("/runs/latest", 0),
    "run-with-failures": ("/runs/{synthetic}", 0),
    "build": ("/runs/latest/builds/0", 1),
    "compare": ("/compare", 0),
    "fleet": ("/fleet", 0),
}
# A second machine, a failure and a hostile name cannot be measured to order.
SYNTHETIC = {
    "variants": [PLAIN, "<img src=x onerror=alert(1)>"],
    "failures": {(PLAIN, "ref"): "failed"},
    "cpu": "<a href='https://example.invalid'>Synthetic</a> CPU",
}

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    need("gcc", "chromium")
    folder = tmp_path_factory.mktemp("browser")
    url = f"sqlite:///{folder / 'runs.sqlite'}"
    (folder / "mine.toml").write_text(SUITE)
    with Store(url) as store:
        store.add(synthetic_file(**SYNTHETIC))
    for selection in (["--suite", folder / "mine.toml"], [f"{PLAIN}/ref", f"{PLAIN}/avx2", f"{PLUS}/ref"]):
        kembench("run", *selection, "--effort", "quick", "--budget", 1, env={"KEMBENCH_DATABASE_URL": url})
    return url


@pytest.fixture(scope="module")
def server(database):
    with Server(database) as running:
        yield running.url


@pytest.fixture(scope="module")
def browser(database):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@contextmanager
def watched(browser, root, **options):
    """A page that must end without a console error, a failed request or a request outside `root`."""
    problems = []
    with browser.new_context(viewport=WIDE, **options) as context:
        context.set_default_timeout(PATIENCE_MS)
        outside = lambda url: not url.startswith((root, "data:", "blob:"))  # noqa: E731
        context.route(outside, lambda route: (problems.append(route.request.url), route.abort()))
        page = context.new_page()
        page.on("console", lambda line: line.type == "error" and problems.append((page.url, line.text)))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("response", lambda response: response.status >= 400 and problems.append(response.url))
        yield page
    assert problems == []


def drawn(page, count):
    expect(page.locator("figure.chart[data-drawn]")).to_have_count(count)
    for index in range(count):
        area = page.locator("figure.chart").nth(index).locator(".cartesianlayer")
        expect(area.locator(".point, .box, .js-line").first).to_be_attached()


def column(page, number):
    """Without the footnotes' letters."""
    cells = page.locator(f"section >> nth=0 >> tbody tr > :nth-child({number})")
    return [parse(cell.inner_html()).text for cell in cells.all()]


def follow(page, target):
    with page.expect_navigation():
        target.click()


def test_every_page_is_sound_in_both_widths_and_both_themes(browser, server, tmp_path):
    folder = Path(os.environ.get("KEMBENCH_SCREENSHOTS") or tmp_path)
    findings = []
    with watched(browser, server) as page:
        for name, (address, charts) in PAGES.items():
            response = page.goto(server + address.format(synthetic=synthetic_file(**SYNTHETIC).id))
            assert "script-src 'self';" in response.headers["content-security-policy"]
            drawn(page, charts)
            for width, size in (("wide", WIDE), ("narrow", NARROW)):
                page.set_viewport_size(size)
                for plot in page.locator(".plot").all():
                    expect(plot.locator(".main-svg").first).to_have_css("width", _width(plot))
                assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], name
                for theme, background in (("light", "rgb(255, 255, 255)"), ("dark", "rgb(18, 21, 26)")):
                    page.emulate_media(color_scheme=theme)
                    expect(page.locator("body")).to_have_css("background-color", background)
                    for plot in page.locator(".plot").all():
                        expect(plot.locator(".main-svg").first).to_have_css("background-color", background)
                    page.screenshot(path=folder / f"{name}-{width}-{theme}.png", full_page=True)
                    if (width, theme) in (("wide", "light"), ("narrow", "dark")):
                        findings += [(name, theme, *finding) for finding in _axe(page)]
    assert findings == []


def _width(element):
    pixels = element.evaluate("element => element.clientWidth")
    return re.compile(rf"^({pixels - 1}|{pixels}|{pixels + 1})(\.\d+)?px$")


def _axe(page):
    """Every finding, however slight, with the folded parts open."""
    page.locator("details").evaluate_all("all => all.forEach(each => (each.open = true))")
    found = Axe().run(page).response["violations"]
    page.locator("details").evaluate_all("all => all.forEach(each => (each.open = false))")
    return [(each["id"], each["impact"], each["nodes"][0]["html"][:200]) for each in found]


def test_filters_sorting_and_downloads_need_no_script(browser, server):
    with watched(browser, server, java_script_enabled=False) as page:
        page.goto(f"{server}/leaderboard?rows=builds")
        expect(page.locator("figure.chart")).to_be_hidden()
        assert sorted(column(page, 2)) == ["avx2", "ref", "ref"]
        page.get_by_text("More", exact=True).click()
        follow(page, page.get_by_role("group", name="Back end").get_by_role("link", name="ref"))
        follow(page, page.get_by_role("link", name="Decaps", exact=False).filter(has_not_text="Encaps").first)
        assert column(page, 1) == [PLUS, PLAIN]
        page.get_by_role("combobox", name="Baseline").select_option(f"{PLUS}/ref/gcc -O3")
        follow(page, page.get_by_role("button", name="Show"))
        changes = column(page, 7)
        assert changes[0] == "baseline" and changes[1].lstrip("~").startswith("+")

        with page.expect_download() as started:
            page.get_by_role("link", name="CSV of").first.click()
        assert started.value.suggested_filename == "kembench-leaderboard.csv"
        with Path(started.value.path()).open(newline="") as file:
            _, *lines = csv.reader(file)
        assert [line[0] for line in lines] == [PLUS, PLAIN]
        for line, shown in zip(lines, column(page, 5), strict=True):
            # The page rounds to the noise, but keeps two digits.
            assert float(line[4]) == pytest.approx(float(shown.strip("~").replace(",", "")), rel=0.05)
        assert any("key is reused" in field for field in lines[0])

        page.get_by_role("searchbox").fill("plus")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert column(page, 1) == [PLUS]
        page.go_back()
        assert column(page, 1) == [PLUS, PLAIN]


def test_the_keyboard_reaches_a_citation(browser, server):
    with watched(browser, server, permissions=["clipboard-read", "clipboard-write"]) as page:
        page.goto(server)
        page.keyboard.press("Tab")
        skip = page.get_by_role("link", name="Skip to the content")
        expect(skip).to_be_focused()
        expect(skip).to_have_css("outline-style", "solid")
        page.keyboard.press("Enter")
        page.keyboard.press("Tab")
        expect(page.get_by_role("link", name="Variants head to head")).to_be_focused()
        page.get_by_text("Cite this view").press("Enter")
        page.get_by_role("button", name="Copy the BibTeX").press("Enter")
        expect(page.get_by_role("status")).to_have_text("Copied.")
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied.startswith("@misc{kembench-") and f"\\url{{{server}/?machine=" in copied
        assert "author       = {{The kembench project}}" in copied


def test_a_hostile_name_is_a_charts_label_and_no_more(browser, server):
    with watched(browser, server) as page:
        page.goto(f"{server}/leaderboard?machine={synthetic_file(**SYNTHETIC).run.machine_key}")
        drawn(page, 1)
        expect(page.locator(".annotation-text").filter(has_text=SYNTHETIC["variants"][1])).to_have_count(1)
        expect(page.locator("main img, main a[href*='example']")).to_have_count(0)


def test_the_static_site_works_under_a_sub_path(browser, database, tmp_path):
    kembench("site", tmp_path / "lab" / "kembench", env={"KEMBENCH_DATABASE_URL": database})
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as files:
        threading.Thread(target=files.serve_forever, daemon=True).start()
        root = f"http://127.0.0.1:{files.server_port}/lab/kembench/"
        try:
            with watched(browser, root) as page:
                page.goto(root)
                follow(page, page.get_by_role("link", name="Leaderboard"))
                drawn(page, 1)
                page.get_by_text("More", exact=True).click()
                page.get_by_role("group", name="Back end").get_by_role("link", name="ref").click()
                assert column(page, 7) == ["kembench ref"] * 2
                assert page.locator("#address").text_content().startswith(f"{root}leaderboard/")
                with page.expect_download() as started:
                    page.get_by_role("link", name="All of this page").click()
                assert "\\toprule" in zipfile.Path(started.value.path(), "leaderboard.tex").read_text()
                follow(page, page.get_by_role("link", name=PLAIN, exact=True))
                drawn(page, 3)
                assert _axe(page) == []
        finally:
            files.shutdown()

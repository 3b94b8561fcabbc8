"""The board that the committed runs give: the whole field, and two answers within two clicks."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from kembench_dashboard import schemes
from kembench_results.store import Store
from support.cli import kembench
from support.pages import Visitor, parse
from support.server import Server
from support.tools import need

pytestmark = pytest.mark.full
expect.set_options(timeout=120_000)

RUNS = Path(__file__).parents[2] / "results" / "runs"
KEM, TIME = "ml-kem-768", "Encaps + decaps"


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('committed') / 'runs.sqlite'}"
    kembench("import", RUNS, env={"KEMBENCH_DATABASE_URL": url})
    return url


@pytest.fixture(scope="module")
def visitor(database):
    with Store(database) as store:
        yield Visitor(store)


@pytest.fixture
def page(database):
    need("chromium")
    with Server(database) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        page.goto(server.url)
        yield page


def number(text):
    return float(text.strip("~").replace(",", ""))


def shown(page, section):
    return parse(page.locator(f"{section} table").evaluate("table => table.outerHTML"))


def test_the_runs_stay_small():
    assert 0 < sum(path.stat().st_size for path in RUNS.rglob("*.json.gz")) < 25e6


def test_the_first_machine_has_twelve_current_schemes_in_other_projects_code(visitor):
    table = visitor.page("/", rows="builds").exhibit()
    rows = zip(*map(table.column, ("Variant", "Back end", TIME)), strict=True)
    timed = [build for *build, time in rows if time[-1].isdigit()]
    theirs = [schemes.of(variant) for variant, backend in timed if not schemes.is_ours(variant, backend)]
    assert len({scheme.name for scheme in theirs if not scheme.superseded}) >= 12


def test_ten_implementations_of_ml_kem_768_are_ranked_for_the_same_work(visitor):
    ranking = visitor.page(f"/variants/{KEM}").exhibit("implementations")
    rows = zip(*map(ranking.column, ("Implementation", "Key checks", TIME, "Timing leak")), strict=True)
    checking = [row for row in rows if row[1] == "yes" and row[2][-1].isdigit()]
    assert len({name.split()[0] for name, *_ in checking}) >= 10
    order = [(leak == "leak", number(time)) for _, _, time, leak in checking]
    assert order == sorted(order)


def test_ml_kem_against_hqc_at_level_3_in_microseconds_takes_two_clicks(page):
    page.get_by_role("group", name="NIST level").get_by_role("link", name="3", exact=True).click()
    with page.expect_navigation():
        page.get_by_role("group", name="Unit").get_by_role("link", name="\N{MICRO SIGN}s").click()
    expect(page.locator("#leaderboard thead")).to_contain_text("\N{MICRO SIGN}s")
    table = shown(page, "#leaderboard")
    times = dict(zip(table.column("Variant"), table.column(TIME), strict=True))
    assert (
        set(table.column("Level")) == {"3"} and 1 < number(times[KEM]) < number(times["hqc-3-v5.0"]) < 100_000
    )


def test_the_fastest_ml_kem_768_that_is_not_ours_takes_one_click(page):
    with page.expect_navigation():
        page.get_by_role("link", name="ML-KEM-768: every implementation").click()
    table = shown(page, "#implementations")
    rows = zip(*map(table.column, ("Implementation", TIME, "Timing leak")), strict=True)
    name, time, _ = next(row for row in rows if not row[0].startswith("kembench") and row[2] != "leak")
    expect(page.locator("#answer")).to_contain_text(f"is {name} ({time} ")


def test_sets_without_code_here_are_filed_under_their_schemes(visitor):
    table = visitor.page("/").exhibit()
    statuses = dict(zip(table.column("Variant"), table.column("Status"), strict=True))
    assert [(name, status) for name, status in statuses.items() if "v5.0" in name] == [
        ("hqc-1-v5.0", "candidate")
    ]

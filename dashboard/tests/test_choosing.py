"""Choosing a KEM in Chromium, on the service and on the static site."""

import random
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from kembench_results.format.model import Counter, Machine
from kembench_results.store import Store
from support.cli import kembench
from support.made_up import made_up
from support.pages import Visitor, parse
from support.server import Server
from support.tools import need

pytestmark = pytest.mark.full
expect.set_options(timeout=120_000)

# Encaps and decaps each. The sizes, levels and security are the catalog's.
TIMES = {
    "ml-kem-512/avx2": 2000,
    "ml-kem-768/ref": 9000,
    "ml-kem-768/avx2": 3000,
    "ml-kem-768/liboqs": 3500,
    "ml-kem-768/libcrux": 3200,
    "ml-kem-768-xote/avx2": 2500,
    "ml-kem-plus-768-gmac/avx2": 1000,
    "ml-kem-plus-768-cmac/avx2": 1100,
    "kyber2018-512/ref": 8000,
    "mceliece-460896/avx2": 1500,
    "hqc-3/hqc-kem": {"median": 70_000, "noisy": True},
    "frodokem-976-aes/liboqs": "failed",
}


def measured(design, times):
    figures = {name: dict.fromkeys(("keygen", "encaps", "decaps"), time) for name, time in times.items()}
    machine = Machine(cpu=design, architecture="x86_64", microarchitecture=design)
    timer = Counter(kind="timer", name="rdtsc", hertz=1e9)
    return made_up(
        figures, builds={"ml-kem-768/liboqs": {"validates_inputs": True}}, machine=machine, counter=timer
    )


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    url = f"sqlite:///{tmp_path_factory.mktemp('choosing') / 'runs.sqlite'}"
    with Store(url) as store:
        store.add(measured("zen4", TIMES))
        store.add(measured("icelake", {"ml-kem-768/avx2": 4000, "bike-l1/liboqs": 9000}))
    return url


@pytest.fixture(scope="module", params=["served", "static"])
def front(request, database, tmp_path_factory):
    if request.param == "served":
        with Server(database) as server:
            yield f"{server.url}/"
    else:
        folder = tmp_path_factory.mktemp("site")
        kembench("site", folder, env={"KEMBENCH_DATABASE_URL": database})
        yield (folder / "index.html").as_uri()


@pytest.fixture(scope="module")
def tab():
    need("chromium")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.set_default_timeout(120_000)
        yield tab


@pytest.fixture
def page(tab, front):
    errors = []
    tab.on("pageerror", lambda error: errors.append(str(error)))
    tab.set_viewport_size({"width": 1400, "height": 900})
    tab.goto(front)
    yield tab
    assert errors == []


def choose(page, group, value):
    page.get_by_role("group", name=group).get_by_role("link", name=value, exact=True).click()


def table(page, section=".exhibit"):
    return parse(page.locator(f"{section} table").first.evaluate("table => table.outerHTML"))


def test_the_fastest_standardized_level_3_kem_takes_two_clicks_and_no_request(page):
    page.evaluate("window.stayed = true")
    choose(page, "NIST level", "3")
    choose(page, "Status", "standard")
    assert [row[:2] for row in table(page).rows] == [["ml-kem-768", "6,000"], ["mceliece-460896", "3,000"]]
    expect(page.locator("#answer")).to_contain_text("ml-kem-768/avx2")
    assert page.evaluate("window.stayed") and page.url.endswith("?level=3&status=standard")
    cited = page.locator("#address").text_content()
    page.go_back()
    expect(page.locator(".exhibit tbody tr")).to_have_count(6)
    page.goto(cited)
    assert table(page).column("Variant") == ["ml-kem-768", "mceliece-460896"]
    page.get_by_role("link", name="6,000").click()
    expect(page.locator("h1")).to_have_text("ml-kem-768/avx2")


def test_the_smallest_key_and_ciphertext_at_level_1_takes_two_clicks(page):
    choose(page, "NIST level", "1")
    page.get_by_role("link", name="Key + ciphertext").click()
    assert [(row[0], row[2]) for row in table(page).rows] == [("ml-kem-512", "1,568")]
    page.get_by_text("More", exact=True).click()
    choose(page, "Superseded schemes and scratch builds", "show")
    assert table(page).column("Variant") == ["kyber2018-512", "ml-kem-512"]


def test_ml_kem_768_on_every_machine_takes_one_click(page):
    page.get_by_role("link", name="ML-KEM-768: every implementation").click()
    expect(page.locator("#back-ends .section")).to_have_text(["Zen 4 (synthetic)", "Ice Lake (synthetic)"])
    assert table(page, "#back-ends").column("Decaps") == ["3,000", "3,200", "3,500", "9,000", "4,000"]


def test_ml_kem_against_hqc_at_level_3_in_microseconds_takes_two_clicks(page):
    choose(page, "NIST level", "3")
    with page.expect_navigation():
        choose(page, "Unit", "\N{MICRO SIGN}s")
    shown = dict(zip(table(page).column("Variant"), table(page).column("Encaps + decaps"), strict=True))
    assert [float(shown[name].strip("~")) for name in ("ml-kem-768", "hqc-3")] == [6, 140]
    assert set(table(page).column("Level")) == {"3"}


def test_the_fastest_ml_kem_768_that_is_not_ours_takes_one_click(page):
    page.get_by_role("link", name="ML-KEM-768: every implementation").click()
    expect(page.locator("#answer")).to_contain_text("the fastest from another project is libcrux")


def test_a_search_leads_to_the_machine_on_which_it_matches(page):
    with page.expect_navigation():
        page.get_by_role("link", name="Leaderboard", exact=True).click()
    page.get_by_role("searchbox").fill("bike")
    with page.expect_navigation():
        page.locator("[data-builds]").get_by_role("link", name="Ice Lake").click()
    expect(page.locator("tbody th a")).to_have_text(["bike-l1"])
    expect(page.get_by_role("searchbox")).to_have_value("bike")


def test_the_front_joins_the_sound_schemes_that_nothing_beats(page):
    choose(page, "NIST level", "3")
    page.wait_for_function("() => document.querySelector('.plot').data?.[1].x.length === 5")
    line = page.evaluate("document.querySelector('.plot').data[0]")
    assert list(zip(line["x"], line["y"], strict=True))[1:-1] == [(2272, 5000), (524_316, 3000)]


def test_the_script_chooses_the_rows_that_the_server_does(page, database):
    chance = random.Random(1)
    options = {
        "level": ["1", "3"],
        "status": ["candidate", "standard", "broken"],
        "backend": ["ref", "avx2"],
        "q": ["KEM 768", "ml-kem-[57]*/a?x2", "*-[!g]mac"],
        "sort": ["variant", "-variant", "-decaps", "size", "cost", "-cost", "status", "-level"],
        "weight": ["1", "1000"],
        "rows": ["variants"],
        "folded": ["show"],
        "keychecks": ["yes", "no"],
    }
    with Store(database) as store:
        visitor = Visitor(store)
        for _ in range(40):
            query = {name: chance.choice(options[name]) for name in chance.sample(sorted(options), 3)}
            page.evaluate(
                "query => (history.pushState(null, '', query), dispatchEvent(new Event('popstate')))",
                f"?{urlencode(query)}",
            )
            assert table(page).rows == visitor.page("/", **query).exhibit().rows, query


def test_every_build_can_be_filtered_and_sorted(page):
    page.get_by_text("More", exact=True).click()
    choose(page, "Rows", "every build")
    page.wait_for_load_state()
    page.get_by_role("searchbox").fill("ml-kem-768/[ar]*")
    page.get_by_role("link", name="Keygen").click()
    expect(page.locator("th[aria-sort=ascending]")).to_contain_text("Keygen")
    page.wait_for_load_state()
    page.get_by_role("link", name="Keygen").click()
    assert table(page).column("Keygen") == ["9,000", "3,000"]


def test_a_caveat_opens_beside_its_row(page):
    row = page.get_by_role("row").filter(has_text="ml-kem-plus-768-gmac")
    expect(row.get_by_text("Broken if a key is reused")).to_be_hidden()
    row.get_by_text("caveat").click()
    expect(row.get_by_text("Broken if a key is reused")).to_be_visible()


def test_on_a_phone_the_sorted_column_is_in_view(page, front):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{front}?sort=decaps")
    name, heading = (page.locator(each).first.bounding_box() for each in ("tbody th", "th[aria-sort]"))
    assert name["x"] + name["width"] <= heading["x"] and heading["x"] + heading["width"] <= 375
    brief = page.locator("tbody th").first.evaluate("cell => getComputedStyle(cell, '::after').content")
    assert "broken" in brief and "IND-CPA" in brief


def test_the_list_of_runs_does_not_clip_and_that_of_variants_can_be_searched(page):
    page.get_by_role("link", name="Runs", exact=True).click()
    assert page.locator(".scroll").evaluate("box => box.scrollWidth - box.clientWidth") == 0
    page.get_by_role("link", name="Variants", exact=True).click()
    page.wait_for_load_state()
    page.get_by_role("searchbox").fill("*-512")
    page.keyboard.press("Enter")
    expect(page.locator("tbody th:visible a")).to_have_text(["kyber2018-512", "ml-kem-512"])

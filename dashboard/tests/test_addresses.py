"""What holds for every page: downloads, permanent links, users' text and bad requests."""

import csv
import io
import re
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kembench_dashboard.pages import ROUTES
from kembench_results import suites
from kembench_results.format.model import Check, Environment, Machine, Sizes, SuiteCopy
from kembench_results.format.runfile import pack
from kembench_results.store import Store
from support.made_up import made_up
from support.pages import Visitor
from support.runs import cost, synthetic_file

SUITE = suites.load("kyber2018")
VARIANTS = ("kyber2018-768", "ml-kem-768")


def history():
    return [
        synthetic_file(1, variants=VARIANTS, cost=lambda *row: 2 * cost(*row)),
        synthetic_file(0, variants=VARIANTS, cpu="Other CPU"),
        synthetic_file(2, variants=VARIANTS, suite=SUITE.copy, failures={("ml-kem-768", "ref"): "failed"}),
    ]


def views(run):
    return [
        "/",
        "/leaderboard?sort=-keygen&baseline=ml-kem-768/avx2/gcc%20-O3",
        "/suites/kyber2018",
        "/suites/kyber2018?show=cases",
        "/variants/kyber2018-768?operation=encaps",
        "/machines?q=avx2",
        "/leaderboard?weight=100&sort=cost",
        "/versus?variants=ml-kem-768,kyber2018-768",
        "/compare",
        f"/runs/{run}",
        f"/runs/{run}?show=builds",
        f"/runs/{run}?show=resources",
        f"/runs/{run}/builds/1",
    ]


@pytest.fixture(scope="module")
def visitor(tmp_path_factory):
    with Store(f"sqlite:///{tmp_path_factory.mktemp('pages') / 'runs.sqlite'}") as store:
        yield Visitor(store, *history())


def test_every_download_holds_what_its_table_shows(visitor):
    for address in [*views("latest"), "/runs", "/variants"]:
        exhibits = visitor.page(address).all("section")
        assert exhibits, address
        for exhibit in exhibits:
            (table,) = visitor.get(exhibit.link("JSON")).json()["tables"]
            rows = [row for section in table["sections"] for row in section["rows"]]
            assert [[cell["text"] for cell in row] for row in rows] == exhibit.rows, address
            lines = list(csv.reader(io.StringIO(visitor.get(exhibit.link("CSV")).text)))[1:]
            markdown, latex = (visitor.get(exhibit.link(name)).text for name in ("Markdown", "LaTeX"))
            assert len(lines) == len(rows)
            for row, line in zip(rows, lines, strict=True):
                for cell, column in zip(row, table["columns"], strict=True):
                    if column["numeric"] and "value" in cell:
                        assert str(cell["value"]) in line
                        digits = re.search(r"\d[\d,.]*", cell["text"])[0]
                        assert digits in markdown and digits.replace(",", "") in latex.replace(",", "")


def test_a_permanent_link_outlives_later_runs(store):
    files = history()
    visitor = Visitor(store, *files)
    pages = {address: visitor.page(address) for address in views(files[-1].id[:8])}
    before = {address: visitor.page(page.permalink) for address, page in pages.items()}
    for cpu in ("Synthetic CPU", "A third CPU"):
        store.add(
            synthetic_file(9, variants=VARIANTS, cpu=cpu, suite=SUITE.copy, cost=lambda *row: 3 * cost(*row))
        )
    for address, page in pages.items():
        kept = visitor.page(page.permalink)
        assert kept.rows == before[address].rows and kept.plots == page.plots, address
        cited = [each for each in page.all("section") if each["id"] != "set-aside"][-1]
        assert kept.exhibit(cited["id"]).rows == cited.rows, address
        assert kept.permalink == page.permalink
        assert address.startswith("/runs/") or visitor.page(address).rows != page.rows, address


def test_a_retracted_run_leaves_pages_that_were_cached(store):
    *files, last = history()
    visitor = Visitor(store, *files, last)
    cited = visitor.page("/leaderboard").permalink
    for address in (cited, "/", "/runs"):
        assert last.id[:12] in visitor.get(address).text
    store.retract(last.id, "the-lab")
    for address in ("/", "/leaderboard", "/runs", "/variants/ml-kem-768", "/machines", "/suites", "/compare"):
        assert last.id[:12] not in visitor.get(address).text
    for address in (cited, f"/runs/{last.id}", f"/runs/{last.id}/builds/0", f"/runs/{last.id}/run.json.gz"):
        assert "was retracted" in visitor.page(address, 404).text


def test_users_text_stays_text():
    odd = '=</script><u id=x>"\' {{7*7}} href="/x" &amp; ../%2F?#'
    fields = {
        "variants": {
            "v": {"title": odd, "security": odd, "caveat": odd, "sizes": Sizes(pk=1, sk=1, ct=1, ss=1)}
        },
        "machine": Machine(cpu=odd, architecture=odd, label=odd, features=(odd,), conditions={odd: odd}),
        "environment": Environment(commit=odd, system=odd),
        "suite": SuiteCopy(name=odd, toml=SUITE.copy.toml),
    }
    # The helper splits a build's name at slashes, so the odd names go in afterwards.
    operations = {"encaps": 10, "decaps": 20, odd: 30}
    builds = {"v/b": {"log": odd, "checks": (Check(name=odd, outcome="failed", detail=f"{odd}\n{odd}"),)}}
    with Store() as store:
        for day in (1, 2):
            run = made_up(
                {"v/b": operations}, builds=builds, created=datetime(2026, 1, day, tzinfo=UTC), **fields
            ).run
            build = run.builds[0].model_copy(update={"variant": odd, "backend": odd})
            store.add(pack(run.model_copy(update={"builds": (build,), "variants": {odd: run.variants["v"]}})))
        visitor = Visitor(store)
        variant = visitor.page("/leaderboard").exhibit().link(odd)
        suite = visitor.page("/runs").exhibit().link(odd)
        others = ["/variants", "/machines", "/compare", "/runs", "/runs/latest", "/runs/latest/builds/0"]
        for address in [
            "/",
            "/leaderboard",
            "/versus",
            f"/leaderboard?q={quote(odd)}",
            variant,
            suite,
            *others,
        ]:
            page = visitor.page(address)
            assert odd in page.text and not page.all("u"), address
            assert "<u" not in str(page.plots), address
        assert visitor.page(variant).all("h1")[0].text == odd
        _, line = csv.reader(io.StringIO(visitor.get("/leaderboard", format="csv").text))
        assert line[0] == f"'{odd}"
        assert not visitor.page("/leaderboard", 400, sort=odd).all("u")


@pytest.mark.parametrize(
    ("address", "status", "cause"),
    [
        ("/nowhere", 404, "no page at this address"),
        ("/static/nothing.js", 404, "no page at this address"),
        ("/variants/ml-kem-786", 404, "did you mean ml-kem-768"),
        ("/suites/etm-mlkem", 404, "did you mean etm-ml-kem"),
        ("/runs/00000000", 404, "No stored run starts with 00000000"),
        ("/runs/latest/builds/4", 404, "has builds 0 to 3"),
        ("/leaderboard?sort=decap", 400, "did you mean decaps"),
        ("/leaderboard?backend=neon", 400, "choose from"),
        ("/leaderboard?page=2", 400, "from 1 to 1"),
        ("/leaderboard?format=xlsx", 400, "Unknown format"),
        ("/leaderboard?format=csv&table=other", 400, "Unknown table"),
        ("/leaderboard?q=" + "x" * 2001, 400, "limit of 2,000 characters"),
        ("/leaderboard?runs=" + ",".join(map(str, range(1000, 1151))), 400, "at most 150 runs"),
        ("/suites?format=csv", 400, "no table to export"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_address_names_its_cause(visitor, address, status, cause):
    assert cause in visitor.page(address, status).text


WORDS = [
    "",
    ",",
    "-",
    "0",
    "1",
    "latest",
    "csv",
    "ref",
    "decaps",
    "ml-kem-768",
    "kyber2018",
    "cases",
    "[",
    "\0",
]
VALUES = st.sampled_from(WORDS) | st.text(max_size=8)


@pytest.mark.parametrize("route", [route for route in ROUTES if not route.live], ids=lambda route: route.path)
@given(data=st.data())
def test_no_query_gives_a_server_error(visitor, route, data):
    name = "kyber2018" if "suites" in route.path else "ml-kem-768"
    path = route.path.format(name=name, run="latest", build="0")
    query = data.draw(
        st.dictionaries(st.sampled_from([*route.parameters, "format", "table"]), VALUES, max_size=2)
    )
    assert visitor.client.get(path, params=query).status_code in (200, 400, 404)


def test_an_unreachable_database_is_not_named_in_public(tmp_path):
    with Store(f"postgresql://someone@/secret-name?host={tmp_path}") as store:
        page = Visitor(store).page("/", 503)
    assert "does not answer" in page.text and "secret-name" not in page.text


def test_browsers_may_keep_what_has_not_changed(visitor):
    first = visitor.get("/")
    assert visitor.client.get("/", headers={"If-None-Match": first.headers["ETag"]}).status_code == 304
    plain = visitor.client.get("/", headers={"Accept-Encoding": "identity"})
    assert "Content-Encoding" not in plain.headers and plain.text == first.text
    style = re.search(r'href="(/static/style[^"]*)"', first.text)[1]
    assert "immutable" in visitor.get(style).headers["Cache-Control"]
    assert visitor.get("/static/style.css?v=old").headers["Cache-Control"] == "no-cache"


def test_the_manual_lists_every_page_with_its_parameters():
    manual = (Path(__file__).parents[2] / "docs" / "dashboard.md").read_text()
    listed = {
        path: set(re.findall(r"`(\w+)`", parameters))
        for path, parameters in re.findall(r"^\| `(/\S*)` \|.*\|(.*)\|$", manual, re.MULTILINE)
    }
    routes = {route.path: set(route.parameters) for route in ROUTES}
    for path in ("/suites", "/variants"):  # With `name`, these stand in for the page of that name.
        routes[path] -= {"name", *routes[f"{path}/{{name}}"]}
    assert listed == routes

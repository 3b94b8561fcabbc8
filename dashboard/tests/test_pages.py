"""What each page says, on runs whose medians are chosen."""

import json
from datetime import UTC, datetime

import pytest

from kembench_dashboard import schemes
from kembench_results import suites
from kembench_results.format.model import Check, Counter, Environment, Machine, Sampled, Sizes, SuiteCopy
from kembench_results.store import Store
from support.made_up import made_up
from support.pages import Visitor

CAVEAT = "Broken if a key is reused"
VARIANTS = {
    "plain": {"level": 3, "security": "IND-CCA2", "sizes": Sizes(pk=1000, sk=2000, ct=900, ss=32)},
    "quick": {
        "level": 3,
        "security": "IND-CPA",
        "caveat": CAVEAT,
        "baseline": "plain",
        "sizes": Sizes(pk=1000, sk=2000, ct=916, ss=32),
    },
    "small": {"level": 1, "sizes": Sizes(pk=500, sk=900, ct=400, ss=32)},
}
PASSED = {"checks": (Check(name="known answers", outcome="passed"), Check(name="tamper", outcome="skipped"))}
BROKEN = {
    "checks": (Check(name="known answers", outcome="failed", detail="ss differs\nat record 2"),),
    "log": "warning: shift overflows",
}
OTHER_MACHINE = {
    "machine": Machine(cpu="Other CPU", architecture="aarch64"),
    "counter": Counter(kind="clock", name="clock_gettime"),
}


def kem(keygen, encaps, decaps):
    return {"keygen": keygen, "encaps": encaps, "decaps": decaps}


def run(day, figures, builds=None, **fields):
    builds = dict.fromkeys(figures, PASSED) | (builds or {})
    return made_up(figures, VARIANTS, builds, created=datetime(2026, 3, day, tzinfo=UTC), **fields)


FIRST = run(
    1,
    {
        "plain/ref": kem(9000, 10000, 12000),
        "plain/avx2": kem(2000, 3000, 5000) | {"ntt": 250},
        "quick/avx2": kem(2100, 3200, 800),
        "small/ref": kem(1000, 6000, 7000),
    },
)


@pytest.fixture
def visit():
    with Store() as store:
        yield lambda *files: Visitor(store, *files)


def builds(page):
    return [f"{row[0]}/{row[1]}" for row in page.exhibit().rows]


@pytest.mark.parametrize(
    "path", ["/", "/leaderboard", "/variants", "/machines", "/runs", "/compare", "/versus"]
)
def test_an_empty_page_names_the_command_that_fills_it(visit, path):
    assert "kembench run" in visit().page(path).text


def catalog_run(totals):
    """Each build of the catalog with half of its total for encaps and for decaps."""
    return made_up({name: kem(1, total // 2, total // 2) for name, total in totals.items()})


CATALOG = catalog_run(
    {
        "ml-kem-plus-768-gmac/avx2": 2000,
        "ml-kem-plus-768-cmac/avx2": 2200,
        "ml-kem-768-xote/avx2": 3000,
        "ml-kem-768/ref": 9000,
        "ml-kem-768/avx2": 5000,
        "ml-kem-512/avx2": 4000,
        "mceliece-460896/avx2": 1000,
        "x25519-kem/ref": 800,
    }
)


@pytest.mark.parametrize("path", ["/", "/leaderboard"])
def test_a_board_opens_with_each_scheme_once_and_the_sound_ones_first(visit, path):
    page = visit(CATALOG).page(path)
    table = page.exhibit()
    assert list(zip(table.column("Variant"), table.column("Status"), strict=True)) == [
        ("ml-kem-512", "standard"),
        ("mceliece-460896", "standard"),
        ("ml-kem-768-xote", "research"),
        ("x25519-kem", "standard"),
        ("ml-kem-plus-768-gmac", "broken"),
    ]
    assert [each.tag for each in page.all("figure", "table")] == ["table", "figure"]
    assert "Broken if a key is reused" in table.cells[-1][0].notes[0] and not page.all(kind="footnote")
    assert all(note.count(". ") == 0 for row in table.cells for note in row[0].notes)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"level": "3", "status": "standard"}, {"ml-kem-768": "5,000", "mceliece-460896": "1,000"}),
        ({"backend": "ref", "security": "IND-CCA"}, {"ml-kem-768": "9,000", "x25519-kem": "800"}),
        ({"security": "IND-CPA", "sort": "-encaps-decaps"}, {"ml-kem-plus-768-gmac": "2,000"}),
        ({"q": "ml-kem-???", "rows": "variants"}, {"ml-kem-512": "4,000", "ml-kem-768": "5,000"}),
    ],
)
def test_a_row_is_the_best_that_the_filters_leave(visit, query, expected):
    table = visit(CATALOG).page("/", **query).exhibit()
    assert list(zip(table.column("Variant"), table.column("Encaps + decaps"), strict=True)) == [
        *expected.items()
    ]


def test_cycles_can_be_weighed_against_bytes(visit):
    visitor, query = visit(CATALOG), {"level": "3", "security": "IND-CCA", "sort": "cost"}
    assert visitor.page("/", **query).column("Variant")[0] == "mceliece-460896"
    page = visitor.page("/", **query, weight=10)
    # 3,000 and 5,000 cycles with 2,272 bytes, and 1,000 cycles with 524,316.
    assert page.column("Cost with bytes") == ["25,700", "27,700", "5,240,000"]


def test_a_report_that_we_have_not_checked_is_on_the_variants_page_only(visit):
    visitor = visit(CATALOG)
    for path in ("/", "/leaderboard?rows=builds", "/variants", "/machines"):
        assert "2026/1630" not in visitor.get(path).text
    assert visitor.page("/variants/mceliece-460896").link("https://eprint.iacr.org/2026/1630")


def test_only_the_catalog_gives_a_status(visit):
    names = ["ml-kem-2048", "ML-KEM-768", "sntrup9"]
    table = visit(catalog_run({f"{name}/ref": 100 for name in names})).page("/").exhibit()
    assert table.column("Status") == ["research"] * 3


def test_every_kem_of_the_catalog_has_a_caveat_of_one_short_sentence():
    for name, variant in schemes.catalog().items():
        assert schemes.of(name).status in schemes.MATURITIES
        assert "not checked" not in schemes.brief(name, variant.caveat), name
        assert ("not checked" in variant.caveat) <= bool(schemes.of(name).source), name


def test_a_check_that_does_not_apply_is_not_counted(visit):
    table = visit(FIRST).page("/").exhibit()
    assert table.column("Checks") == ["1 passed"] * 3
    assert "Not applicable or not run: tamper." in table.notes


def test_variants_stand_head_to_head(visit):
    visitor = visit(FIRST, run(2, {"small/ref": kem(1000, 6000, 6000)}))
    page = visitor.page(visitor.page("/variants/quick").link("Head to head with plain"))
    assert [each.text for each in page.all("thead")[0].all("th")] == ["Figure", "plain", "quick"]
    assert [row for row in page.rows if row[0] in ("Decaps", "Ciphertext")] == [
        ["Decaps", "5,000", "800"],
        ["Decaps", "", "-84.0%"],
        ["Ciphertext", "900", "916"],
    ]
    assert CAVEAT in page.text
    three = visitor.page("/versus", variants="plain,quick", add="small")
    assert ["Encaps + decaps", "", "-50.0%", "other run"] in three.rows
    assert visitor.page(three.link("Remove small")).rows == page.rows
    assert "did you mean plain" in visitor.page("/versus", 404, variants="plane").text


@pytest.mark.parametrize(
    ("design", "name"),
    [
        ("zen4", "Zen 4"),
        ("sapphirerapids", "Sapphire Rapids"),
        ("skylake", "Skylake"),
        ("m2", "M2"),
        ("neoverse_v1", "Neoverse V1"),
        ("icelake or later", "Ice Lake or later"),
        ("x86_64_v3", "Some CPU"),
    ],
)
def test_a_machine_has_a_short_name(visit, design, name):
    machine = Machine(cpu="Some CPU", architecture="x86_64", microarchitecture=design)
    page = visit(run(1, {"plain/ref": kem(1, 2, 3)}, machine=machine, origin="measured")).page("/machines")
    assert page.exhibit("machines").column("Machine") == [name]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, ["quick/avx2", "plain/avx2", "small/ref", "plain/ref"]),
        ({"sort": "keygen"}, ["small/ref", "plain/avx2", "quick/avx2", "plain/ref"]),
        ({"sort": "-decaps"}, ["plain/ref", "small/ref", "plain/avx2", "quick/avx2"]),
        ({"sort": "-ct"}, ["quick/avx2", "plain/avx2", "plain/ref", "small/ref"]),
        ({"level": "3", "backend": "ref"}, ["plain/ref"]),
        ({"q": "PLAIN avx"}, ["plain/avx2"]),
        ({"q": "*a*/ref"}, ["small/ref", "plain/ref"]),
        ({"q": "nothing"}, []),
        ({"operation": "ntt"}, ["plain/avx2"]),
    ],
)
def test_leaderboard_filters_and_sorts(visit, query, expected):
    assert builds(visit(FIRST).page("/leaderboard", rows="builds", **query)) == expected


def test_any_row_can_be_the_baseline(visit):
    visitor = visit(FIRST)
    page = visitor.page("/leaderboard", rows="builds")
    assert page.column("Change") == ["-50.0%", "", "", ""] and "Against plain." in page.notes
    page = visitor.page(page.all("td", kind="action")[1].link("as baseline"))
    assert page.column("Change") == ["-50.0%", "baseline", "+62.5%", "+175.0%"]
    by_decaps = visitor.page(page.link("Decaps"))
    assert by_decaps.column("Change") == ["-84.0%", "baseline", "+40.0%", "+140.0%"]


def test_a_ratio_takes_its_baseline_from_the_rows_own_run(visit):
    later = run(2, {"plain/avx2": kem(2000, 1000, 1000)})
    visitor = visit(FIRST, later)
    page = visitor.page("/leaderboard", rows="builds", backend="avx2")
    assert page.column("Encaps + decaps") == ["2,000", "4,000"]
    assert page.column("Change") == ["", "-50.0%"]  # 4,000 over the first run's 8,000
    page = visitor.page("/leaderboard", backend="avx2", baseline="quick/avx2/gcc -O3")
    assert page.column("Change") == ["other run", "baseline"]


def test_a_row_never_mixes_runs(visit):
    page = visit(FIRST, run(2, {"small/ref": {"encaps": 10}})).page("/leaderboard", rows="builds", q="small")
    assert page.rows[0][2:6] == ["1,000", "6,000", "7,000", "13,000"]


def test_the_four_marks_differ_and_rank_last(visit):
    figures = {
        "plain/a": kem("failed", "failed", "failed"),
        "plain/b": kem("unsupported", "unsupported", "unsupported"),
        "plain/c": {"encaps": 50},
        "plain/d": kem(100, 200, {"median": 300, "noisy": True}),
    }
    visitor = visit(run(1, figures, {"plain/a": BROKEN}))
    for sort in ("encaps-decaps", "-encaps-decaps"):
        page = visitor.page("/leaderboard", rows="builds", sort=sort)
        assert page.column("Encaps + decaps") == ["~500", "failed", "unsupported", "missing"]
    assert page.column("Checks")[1] == "1 of 1 failed"


def test_units_are_never_ranked_together(visit):
    trip = {"median": 5, "unit": "ns"}
    visitor = visit(
        run(1, {"plain/a": kem(7, 8, 9), "plain/b": kem(7, 8, 9), "small/a": kem(trip, trip, trip)})
    )
    assert builds(visitor.page("/leaderboard", rows="builds")) == ["plain/a", "plain/b"]
    assert builds(visitor.page("/leaderboard", rows="builds", unit="ns")) == ["small/a"]


def test_a_long_leaderboard_has_pages_that_say_so(visit):
    visitor = visit(made_up({f"v{n}/ref": {"encaps": 1000 - n} for n in range(103)}))
    last = visitor.page(visitor.page("/leaderboard", operation="encaps").link("Next page"))
    assert builds(last) == ["v2/ref", "v1/ref", "v0/ref"]
    assert "Rows 101 to 103 of 103." in visitor.get(last.link("Markdown")).text


def test_a_scheme_keeps_its_colour_and_shares_it_with_no_other(visit):
    names = [name for name, variant in schemes.catalog().items() if variant.kind == "kem"]
    page = visit(catalog_run({f"{name}/ref": 100 for name in [*names, "mine", "yours"]})).page("/")
    (data,) = (each for each in page.all("script") if each.attributes.get("id") == "rows")
    pairs = {(row["groups"]["schemes"], row["colour"]) for row in json.loads(data.children[0])}
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())) > 20


def test_a_profile_is_a_stacked_bar_on_the_builds_page(visit):
    sampled = [("hashing", "keccak", (30, 30)), ("arithmetic", "ntt", (10, 10))]
    profile = [Sampled(operation="decaps", part=part, function=name, samples=n) for part, name, n in sampled]
    file = run(1, {"plain/ref": kem(1, 2, 3)}, {"plain/ref": {"profile": profile}})
    page = visit(file).page("/runs/latest/builds/0")
    shares = {bar["name"]: bar["x"] for bar in page.plots[0]["data"]}
    assert (shares["hashing"], shares["arithmetic"]) == ([75], [25])
    assert page.exhibit("functions").column("Function") == ["keccak", "ntt"]


def test_a_number_leads_to_its_evidence(visit):
    visitor = visit(FIRST)
    page = visitor.page(visitor.page("/leaderboard").link("800"))
    assert page.all("h1")[0].text == "quick/avx2"
    assert page.exhibit("times").column("Median") == ["2,100", "3,200", "800"]
    assert page.exhibit("times").column("Samples") == ["24"] * 3
    assert [row[:2] for row in page.exhibit("checks").rows] == [
        ["known answers", "passed"],
        ["tamper", "skipped"],
    ]
    assert CAVEAT in page.all("p", kind="notice")[0].text


def test_a_variant_shows_its_machines_and_its_quartiles(visit):
    spread = {"median": 10000, "spread": 0.007}  # eight launches, from 9,930 to 10,070 in steps of 20
    visitor = visit(
        run(2, {"plain/ref": kem(1, 2, spread)}), run(1, {"plain/ref": kem(3, 4, 5)}, **OTHER_MACHINE)
    )
    page = visitor.page("/variants/plain")
    assert page.exhibit("back-ends").column("Unit") == ["cycles", "ns"]
    box = page.plots[0]["data"][0]
    drawn = [box[part][0] for part in ("lowerfence", "q1", "median", "q3", "upperfence")]
    assert drawn == [9930, 9965, 10000, 10035, 10070]
    assert visitor.page(page.link("Other CPU (synthetic)")).exhibit("spread").column("Median") == ["5.00"]


def test_history_marks_only_changes_of_code_that_beat_the_noise(visit):
    steps = [
        (10000, "a"),
        (10020, "b"),  # within the intervals
        ({"median": 15000, "noisy": True}, "c"),
        (8016, "d"),  # against 10,020, the last figure that was not noisy
        (9000, "d"),  # the machine moved, not the code
    ]
    files = [
        run(
            day,
            {"plain/ref": {"decaps": figure}},
            {"plain/ref": {"binary_digest": digest}},
            environment=Environment(commit=f"{day}" * 40 + "-dirty" * (day == 4)),
        )
        for day, (figure, digest) in enumerate(steps, 1)
    ]
    page = visit(*files).page("/variants/plain")
    changes = page.exhibit("changes")
    assert (changes.column("Commit"), changes.column("Change")) == (["444444444444-dirty"], ["-20.0%"])
    assert "not interleaved" in changes.text
    verdicts = page.exhibit("history").column("Verdict")
    assert verdicts == ["same binary", "faster", "inconclusive", "no difference", ""]
    assert page.plots[-1]["data"][0]["text"] == ["", "", "", "-20.0%", ""]


def test_machines_stand_side_by_side_undivided(visit):
    visitor = visit(FIRST, run(2, {"plain/ref": kem(10, 200, 300)}, **OTHER_MACHINE))
    page = visitor.page("/machines")
    table = page.exhibit("side-by-side")
    assert table.rows == [["plain", "ref", "9,000", "10,000", "12,000", "10.00", "200.0", "300.0"]]
    assert [unit.text for unit in table.all("small")] == ["cycles"] * 3 + ["ns"] * 3
    every = visitor.page(page.link("all (4)")).exhibit("side-by-side")
    assert every.rows[0] == ["plain", "avx2", "2,000", "3,000", "5,000", *["missing"] * 3]
    assert len(visitor.page(page.link("hide")).exhibit("side-by-side").rows[0]) == 5


def test_two_runs_of_one_machine_show_what_changed_and_say_how(visit):
    figures = {
        "plain/ref": kem(9000, 11000, 6000),
        "small/ref": {"keygen": "failed"},
        "new/ref": {"keygen": 5},
    }
    visitor = visit(FIRST, run(2, figures))
    page = visitor.page("/compare")
    assert "Of 4 rows in both runs: 1 broken, 1 faster, 1 slower." in page.text
    assert (
        page.all("th", kind="group")[0].text
        == f"Base: Example CPU (synthetic), run {FIRST.id[:6]} of 2026-03-01"
    )
    assert page.column("Change") == ["", "-50.0%", "+10.0%"]
    assert "not interleaved" in page.exhibit().text
    assert len(visitor.page(page.link("in one run only (10)")).rows) == 10


def test_two_runs_of_different_machines_are_not_divided(visit):
    other = run(2, {"plain/ref/clang -O2": kem(1, 2, 3)}, machine=OTHER_MACHINE["machine"])
    table = visit(FIRST, other).page("/compare").exhibit()
    assert len(table.rows) == 3 and "never divided" in table.text
    assert not any("%" in text for row in table.rows for text in row)


def test_a_run_shows_its_sender_failures_and_logs(visit):
    file = run(1, {"plain/ref": kem(1, 2, 3), "small/ref": {"keygen": "failed"}}, {"small/ref": BROKEN})
    visitor = visit()
    visitor.store.add(file, "the-lab")
    page = visitor.page(f"/runs/{file.id[:6]}")
    for expected in (
        "the-lab",
        "planted as failed",
        "at record 2",
        "shift overflows",
        "synthetic data",
        file.id,
    ):
        assert expected in page.text
    assert page.permalink == f"/runs/{file.id[:12]}"
    assert page.column("Checks") == ["1 passed"] * 3 + ["1 of 1 failed"]
    assert visitor.page(page.link("checks")).column("known answers") == ["passed", "failed"]
    assert visitor.get(f"{page.permalink}/run.json.gz").content == file.data


SUITE = """
name = "mine"
title = "Quick against plain"
[[table]]
name = "times"
title = "Times"
rows = [{ label = "Plain", variant = "plain" }, { label = "Quick", variant = "quick" }]
columns = [{ title = "Decaps", operation = "decaps" }]
[[claim]]
text = "Quick decapsulates 80-90% faster"
variant = "quick"
baseline = "plain"
operation = "decaps"
show = "change"
range = [-90, -80]
[published]
machine = "Their CPU"
times = { plain = { decaps = 700 }, quick = { decaps = 100 } }
"""


def test_a_suite_gives_verdicts_and_tables_for_each_back_end(visit):
    figures = {"plain/ref": 900, "quick/ref": 600, "plain/avx2": 7500, "quick/avx2": 1200}
    figures = {name: {"decaps": figure} for name, figure in figures.items()}
    visitor = visit(run(1, figures, suite=SuiteCopy(name="mine", toml=SUITE)))
    card = visitor.page("/suites").all("ul", kind="cards")[0].all("li")[-1]
    assert [tally.text for tally in card.all(kind="tally")] == ["ref 1 supported", "avx2 1 extension"]
    page = visitor.page(card.link("avx2"))
    claims, times = page.all("section")
    assert [text.split(" (")[0] for text in claims.rows[0][1:]] == [
        "-90 to -80%",
        "-84.0%",
        "-6,300 cycles",
        "extension",
        "",
    ]
    assert times.rows == [
        ["Plain", "7,500", "1 passed"],
        ["Quick", "1,200", "1 passed"],
    ]
    assert CAVEAT in times.text
    theirs, ours = visitor.page(page.link("beside the paper's")).all("section")
    assert (theirs.rows, ours.rows) == ([["Plain", "700"], ["Quick", "100"]], times.rows)


def test_a_paper_that_is_not_measured_shows_its_own_figures_as_such(visit):
    page = visit().page("/suites/etm-ml-kem")
    assert "kembench reproduce etm-ml-kem" in page.text and "33733" in page.text
    assert all(title.text.endswith("(published)") for title in page.all("h2"))


def test_a_run_without_a_suite_speaks_for_a_paper_that_it_covers(visit):
    file = made_up({f"{name}/ref": kem(1, 2, 3) for name in suites.load("forro-xote").variants})
    visitor = visit(file)
    assert file.id[:12] in visitor.page("/suites/forro-xote").permalink
    assert "Nothing here has been measured" in visitor.page("/suites/etm-mceliece").text


def test_a_broken_suite_costs_only_its_own_page(visit):
    visitor = visit(run(1, {"plain/ref": kem(1, 2, 3)}, suite=SuiteCopy(name="odd", toml="name = [")))
    assert "cannot be read" in visitor.page("/suites").text and visitor.page("/").rows
    assert "suite odd" in visitor.page("/suites/odd", 422).text


def test_no_choice_that_a_page_offers_is_refused(visit):
    many = {f"step-{n}": 10 for n in range(7)}
    elsewhere = run(3, {"plain/neon": {"encaps": 5}}, **OTHER_MACHINE)
    visitor = visit(FIRST, run(2, {"plain/ref": kem(1, 2, 3), "small/other": many}), elsewhere)
    machine, first = FIRST.run.machine_key, FIRST.id
    for address in (
        f"/leaderboard?machine={machine}&level=3&sort=decaps&baseline=plain/ref/gcc -O3",
        f"/variants/plain?machine={machine}&operation=ntt",
        f"/compare?base={first}&head={first}&show=changed",
        "/machines?operation=ntt",
        "/?level=3&weight=7&sort=-cost",
        "/versus?variants=plain,quick",
    ):
        page = visitor.page(address)
        (form,) = page.all("form")
        for link in (link for part in page.all("form", "thead") for link in part.all("a")):
            visitor.get(link["href"])
        fields = {field["name"]: field["value"] for field in form.all("input")}
        menus = {menu["name"]: menu.all("option") for menu in form.all("select")}
        for name, options in menus.items():
            fields[name] = next(option["value"] for option in options if "selected" in option.attributes)
        for name, options in menus.items():
            for option in options:
                visitor.get(address.partition("?")[0], **fields | {name: option["value"]})

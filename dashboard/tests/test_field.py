"""The board of the whole field: who implements what, what is ranked with what, and what a figure carries."""

from datetime import UTC, datetime

import pytest
from fastapi.testclient import TestClient

from kembench_api.app import create_app
from kembench_dashboard import schemes
from kembench_results import suites
from kembench_results.format.model import (
    Check,
    Commit,
    Compilation,
    ConstantTime,
    Counter,
    Machine,
    Method,
    SourceLine,
    Upstream,
)
from kembench_results.format.runfile import pack
from kembench_results.report import Report
from kembench_results.store import Store
from support.cli import kembench
from support.made_up import for_suite, made_up
from support.pages import Visitor

KEM, THEIRS, PLAIN = "ml-kem-768", "native-768", "crystals-768"
LEAK = ConstantTime(
    operation="decaps",
    outcome="leak",
    reason="a branch depends on a secret",
    place=SourceLine(file="k.c", line=57),
)
CLEAN = [ConstantTime(operation=name, outcome="none found") for name in ("keygen", "encaps", "decaps")]
# 2.5 GHz, so a tick is 0.4 ns.
TIMER = Counter(kind="timer", name="rdtsc", hertz=2.5e9)
REPOSITORY = "https://example.invalid/lab/native"


def kem(half, checked=None):
    extra = {"encaps-checked": checked, "decaps-checked": checked} if checked else {}
    return {"keygen": half, "encaps": half, "decaps": half, **extra}


def commit(number, **fields):
    when = datetime(2026, 2, number, tzinfo=UTC)
    return Commit(
        id=f"{number:x}" * 40, committed=when, **{"branch": "main", "repository": REPOSITORY} | fields
    )


def run(figures, builds=None, day=1, variants=None, **fields):
    """A measured run, in which the two foreign names give the bytes of ML-KEM-768 and say nothing of it."""
    listed = schemes.catalog()
    same = {"security": "IND-CCA2", "sizes": listed[KEM].sizes, "known_answers": listed[KEM].known_answers}
    described = {name: dict(variant) for name, variant in listed.items()} | {THEIRS: same, PLAIN: same}
    for name, changes in (variants or {}).items():
        described[name] = described.get(name, {}) | changes
    builds = {f"{THEIRS}/avx2": {"validates_inputs": True}} | (builds or {})
    created = datetime(2026, 3, day, tzinfo=UTC)
    return made_up(figures, described, builds, **{"origin": "measured", "created": created} | fields)


@pytest.fixture
def visit():
    with Store() as store:
        yield lambda *files: Visitor(store, *files)


def columns(table, *titles):
    return list(zip(*map(table.column, titles), strict=True))


FIELD = {f"{KEM}/avx2": kem(1000, 1500), f"{THEIRS}/avx2": kem(1200), f"{PLAIN}/avx2": kem(1100)}


def test_another_projects_build_is_filed_by_its_bytes_and_ranked_for_the_same_work(visit):
    visitor = visit(run(FIELD))
    front = visitor.page("/").exhibit()
    assert columns(
        front, "Variant", "Status", "Level", "Implementation", "Encaps + decaps", "Key checks"
    ) == [(KEM, "standard", "3", f"{THEIRS} avx2", "2,400", "yes")]
    page = visitor.page(front.link(KEM))
    assert columns(
        page.exhibit("implementations"), "Implementation", "Encaps + decaps", "Change", "Key checks"
    ) == [
        (f"{THEIRS} avx2", "2,400", "", "yes"),
        ("kembench avx2", "3,000", "+25.0%", "yes"),
        ("kembench avx2", "2,000", "", "no"),
        (f"{PLAIN} avx2", "2,200", "+10.0%", "no"),
    ]
    assert f"the fastest from another project is {PLAIN} avx2" in page.text
    assert columns(visitor.page("/leaderboard", rows="builds"), "Encaps + decaps", "Key checks") == [
        ("2,200", "no"),
        ("2,400", "yes"),
        ("3,000", "yes"),
    ]
    assert visitor.page(f"/variants/{THEIRS}").link(KEM) == f"/variants/{KEM}"


def test_an_implementation_has_its_own_name_version_licence_and_source(visit):
    upstream = Upstream(name="Native", version="2.1", licence="MIT", repository=REPOSITORY, commit="abc1234")
    library = {"validates_inputs": True, "upstream": upstream, "commit": commit(1)}
    builds = {f"{KEM}/native-c": library, f"{THEIRS}/avx2": {"commit": commit(2)}}
    visitor = visit(run(FIELD | {f"{KEM}/native-c": kem(900)}, builds))
    assert visitor.page("/").exhibit().column("Implementation") == ["Native 2.1 c"]
    ranking = visitor.page(f"/variants/{KEM}").exhibit("implementations")
    said = columns(ranking, "Implementation", "Licence", "Source")
    assert {("Native 2.1 c", "MIT", "lab/native abc1234"), (f"{THEIRS} avx2", "", "lab/native 2222222")} < {
        *said
    }
    assert ranking.link("lab/native abc1234") == f"{REPOSITORY}/commit/abc1234"
    assert "MIT" in visitor.page(ranking.link("Native 2.1 c")).text
    with TestClient(create_app(visitor.store)) as api:
        [row] = api.get("/api/v1/results?operation=decaps&backend=native-c").json()["items"]
    assert row["upstream"] == upstream.model_dump()


@pytest.mark.parametrize("validates", [True, False])
def test_a_build_that_was_timed_only_with_its_key_checks_is_ranked(visit, validates):
    only = {"keygen": 900, "encaps-checked": 900, "decaps-checked": 900}
    file = run(FIELD | {f"{KEM}/library": only}, {f"{KEM}/library": {"validates_inputs": validates}})
    front = visit(file).page("/").exhibit()
    assert columns(front, "Implementation", "Encaps + decaps", "Key checks") == [("library", "1,800", "yes")]


def test_the_first_machine_is_the_one_with_the_most_implementations(visit):
    ours = {f"{KEM}/{backend}": kem(1000) for backend in ("ref", "avx2", "avx512", "neon")}
    theirs = {f"{KEM}/{name}": {"upstream": Upstream(name=name)} for name in ("one", "two")}
    wider = run(dict.fromkeys(theirs, kem(1000)), theirs, machine=Machine(cpu="Wide", architecture="x86_64"))
    assert visit(wider, run(ours, day=2)).page("/").column("Implementation") == ["one"]


def test_a_published_scheme_outside_the_catalog_has_one_row_even_if_it_leaks(visit):
    found = {"upstream": Upstream(name="Other", repository=REPOSITORY), "constant_time": [LEAK]}
    builds = {f"other-t-{level}/avx2": found for level in (1, 3)}
    front = visit(run(FIELD | dict.fromkeys(builds, kem(10)), builds)).page("/").exhibit()
    assert columns(front, "Variant", "Timing leak")[1:] == [("other-t-1", "leak")]


@pytest.mark.parametrize("change", [{"known_answers": "0" * 64}, {"security": "IND-CPA"}])
def test_other_bytes_or_a_weaker_claim_inherit_nothing(visit, change):
    table = visit(run(FIELD, variants={PLAIN: change})).page("/", folded="show", q=PLAIN).exhibit()
    assert columns(table, "Variant", "Status", "Level") == [(PLAIN, "research", "")]


@pytest.mark.parametrize(
    ("checked", "times", "change"), [(1500, "3,000", "-20.0%"), (None, "2,000", "other work")]
)
def test_only_the_same_work_is_divided(visit, checked, times, change):
    visitor = visit(run(FIELD | {f"{KEM}/avx2": kem(1000, checked)}))
    rows = visitor.page("/versus", variants=f"{KEM},{THEIRS}").rows
    assert [row[1:] for row in rows if row[0] == "Encaps + decaps"] == [[times, "2,400"], ["", change]]
    board = visitor.page("/leaderboard", baseline=f"{KEM}/avx2/gcc -O3", q=THEIRS)
    assert board.column("Change") == [change]


def test_a_build_that_leaks_or_does_nothing_does_not_represent_its_scheme(visit):
    figures = {
        f"{KEM}/ref": kem(9000),
        f"{KEM}/avx2": kem(1000),
        f"{KEM}/avx512": kem({"median": 30, "empty_call": 30}),
    }
    traced = {
        f"{KEM}/ref": {"constant_time": CLEAN, "vector_code": "none"},
        f"{KEM}/avx2": {"constant_time": [*CLEAN[:2], LEAK], "vector_code": "AVX2"},
    }
    visitor = visit(run(figures, traced, method=Method(analysis=3, quiet_level=1.0)))
    front = visitor.page("/").exhibit()
    assert columns(front, "Implementation", "Vector code", "Timing leak") == [
        ("kembench ref", "none", "none found")
    ]
    ranking = visitor.page(f"/variants/{KEM}").exhibit("implementations")
    assert columns(ranking, "Vector code", "Timing leak") == [
        ("none", "none found"),
        ("AVX2", "leak"),
        ("unknown", "not checked"),
    ]
    assert any("empty call" in note for note in ranking.notes)
    assert visitor.get("/", format="latex").text.count(r"\toprule") == 1
    for address in ("/leaderboard?rows=builds", "/machines", "/runs/latest", "/runs/latest/builds/1"):
        assert "k.c:57" in visitor.get(address).text, address
        assert "k.c:57" in visitor.get(f"{address}{'&?'['?' not in address]}format=csv").text, address
    with TestClient(create_app(visitor.store)) as api:
        rows = api.get("/api/v1/results?operation=decaps").json()["items"]
    assert [(row["constant_time"], row["empty"]) for row in rows] == [
        ("none found", False),
        ("leak", False),
        ("not checked", True),
    ]
    assert rows[0]["p99"] == rows[0]["maximum"] == 9000


def test_a_partial_check_and_an_unproven_claim_are_not_shown_as_more(visit):
    checks = [
        Check(name="tamper", outcome="partial", reached="3 of 90 changes"),
        Check(name="kat", outcome="passed"),
    ]
    mine = {"mine": {"security": "unproven (derived from ml-kem-768)", "level": 3}}
    figures = {"mine/ref": kem(10), "ml-kem-768-xote/ref": kem(1000)}
    visitor = visit(run(figures, {"mine/ref": {"checks": checks}}, variants=mine))
    table = visitor.page("/", folded="show").exhibit()
    assert columns(table, "Variant", "Checks")[1] == ("mine", "1 passed, 1 partial")
    assert visitor.page("/", folded="show", security="unproven").column("Variant") == ["mine"]
    assert ["tamper", "partial", "3 of 90 changes"] in visitor.page("/runs/latest/builds/0").rows


def test_superseded_schemes_and_scratch_builds_fold_away(visit):
    figures = {f"{name}/ref": kem(1000) for name in (KEM, "kyber-768", "scratch", "published")}
    visitor = visit(
        run(figures, {"published/ref": {"commit": commit(1)}}),
        run({f"{KEM}/ref": kem(10), "x-wing/ref": kem(10)}, day=2, purpose="compare"),
    )
    assert columns(visitor.page("/").exhibit(), "Variant", "Decaps") == [
        (KEM, "1,000"),
        ("published", "1,000"),
    ]
    assert len(visitor.page("/", folded="show").exhibit().rows) == 5
    assert visitor.page("/", q="kyber").exhibit().column("Variant") == ["kyber-768"]


def test_times_can_be_shown_in_microseconds(visit):
    visitor = visit(run({f"{KEM}/ref": kem(50_000), "hqc-3/hqc-kem": kem(5_000_000)}, counter=TIMER))
    page = visitor.page(visitor.page("/").link("\N{MICRO SIGN}s"))
    assert [float(text.replace(",", "")) for text in page.column("Decaps")] == [20, 2000]
    assert visitor.page("/", unit="ns").column("Decaps") == ["20,000", "2,000,000"]
    rows = visitor.page("/versus", variants=f"{KEM},hqc-3", unit="us").rows
    assert [row[2] for row in rows if row[0] == "Decaps"] == ["2,000", "100\N{MULTIPLICATION SIGN}"]


def test_a_search_that_matches_only_on_another_machine_says_so(visit):
    other = Machine(cpu="Other CPU", architecture="x86_64")
    visitor = visit(run(FIELD), run({"hqc-3/hqc-kem": kem(9)}, machine=other))

    def notices(search):
        return [
            each for each in visitor.page("/", q=search).all(kind="notice") if "hidden" not in each.attributes
        ]

    assert notices("768") == notices("nothing") == []
    (notice,) = notices("hqc")
    assert visitor.page(notice.link("Other CPU")).column("Variant") == ["hqc-3"]


def test_a_build_is_drawn_over_its_projects_commits(visit):
    def at(day, medians, **fields):
        """One run of the commits with these numbers, as `kembench history` makes it."""
        file = run({f"{THEIRS}/avx2/{n}": {"decaps": m} for n, m in medians.items()}, day=day).run
        builds = [
            build.model_copy(
                update={
                    "commit": commit(n, **fields),
                    "revision": str(n),
                    "toolchain": Compilation(name="cc"),
                }
            )
            for n, build in zip(medians, file.builds, strict=True)
        ]
        return pack(file.model_copy(update={"builds": tuple(builds)}))

    visitor = visit(
        at(1, {5: 10_150}),
        at(2, {1: 10_000, 2: 10_000, 3: 10_050, 4: 10_150}),
        at(3, {6: 5000}, pull_request=True),
        at(4, {7: 5000}, dirty=True),
        at(5, {8: 5000}, branch="trial"),
        at(6, {9: 9135}),
    )
    page = visitor.page(f"/variants/{THEIRS}")
    assert [text[0] for text in page.exhibit("commits").column("Commit")] == list("954321")
    steps = page.exhibit("steps")
    assert steps.column("Change") == ["-10.0%", "+1.0%", "+0.5%"]
    assert steps.link("9" * 12) == f"{REPOSITORY}/commit/{'9' * 40}"
    assert page.plots[-1]["data"][0]["y"] == [10_000, 10_000, 10_050, 10_150, 10_150, 9135]
    assert visitor.page(page.permalink).rows == page.rows
    assert f"{THEIRS}  native main 9999999" in kembench("runs").stdout


def test_a_paper_shows_each_machines_verdicts_and_whose_code_was_judged(visit):
    suite = suites.load("kyber2018")
    theirs = suite.on_code(["kyber2018-*=authors-*"], "the authors' code")
    other = Machine(cpu="Other CPU", architecture="x86_64")
    visitor = visit(for_suite(suite), for_suite(theirs, machine=other))
    (judged,) = visitor.page("/suites/kyber2018").all("ul", kind="judged")
    own, authors = ([each for each in judged.all("li") if whose in each.text] for whose in ("own", "authors"))
    assert "Example CPU" in own[0].text and "Other CPU" in authors[0].text
    report = Report(theirs, for_suite(theirs, machine=other))
    tallies = [[f"{count} {word}" for word, count in report.tally(each).items()] for each in report.settings]
    assert [pill.text for pill in authors[0].all(kind="pill")] in tallies
    assert "contradicted" in authors[0].text


def test_the_comparison_opens_on_runs_that_share_rows_and_the_menu_has_no_idle_fleet(visit):
    runs = [
        run({f"{name}/ref": kem(1000 * day)}, day=day) for day, name in enumerate([KEM, "a", KEM, "b"], 1)
    ]
    page = visit(*runs).page("/compare")
    assert page.column("Change") == ["+200%"] * 3
    assert "Fleet" not in page.all("nav")[0].text

"""A user's suite: reading it, filling its tables and judging its claims."""

import codecs
import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kembench_results import suites
from kembench_results.charts import plots
from kembench_results.errors import KembenchError
from kembench_results.report import Analysed, Report
from kembench_results.settings import checkout
from support.made_up import for_suite, made_up, view_of

MINE = """name = "mine"

[[table]]
name = "main"
title = "Mine against theirs"
show = "value+change"
rows = [{ variant = "theirs" }, { variant = "mine-{n}", each.n = [1, 2] }]
columns = [
    { title = "Both", operation = "encaps + 2 * decaps" },
    { title = "ct", operation = "ct", statistic = "size" },
]
"""
SIZES = {"pk": 1, "sk": 1, "ss": 1}
VARIANTS = {
    "theirs": {"sizes": SIZES | {"ct": 100}},
    "mine-1": {"sizes": SIZES | {"ct": 116}, "baseline": "theirs", "caveat": "One use only."},
    "mine-2": {"baseline": "theirs"},
}


def tables_of(suite, view, setting):
    return Report(suite, Analysed(lambda _: view, ["cycles"]), keep=setting.__eq__).tables


def figures_of(suite, view, setting):
    return Report(suite, Analysed(lambda _: view, ["cycles"]), keep=setting.__eq__).figures


def drawn(text, figures, variants=None, draw=tables_of):
    suite, view = suites.parse(text, "mine.toml"), view_of(figures, variants)
    return draw(suite, view, suites.settings(suite, view)[0])


@pytest.mark.parametrize(("ref", "shown"), [(100, ["ref"]), ("unsupported", ["ref", "avx2"])])
def test_a_back_end_that_cannot_run_gets_tables_only_if_none_can(ref, shown):
    view = view_of({"theirs/ref": {"encaps": ref}, "theirs/avx2": {"encaps": "unsupported"}}, VARIANTS)
    assert [setting.backend for setting in suites.settings(suites.parse(MINE, ""), view)] == shown


def test_a_suite_says_what_to_measure():
    assert suites.parse(MINE, "").selections(["avx2"]) == [
        (("theirs/avx2", "mine-1/avx2", "mine-2/avx2"), ("encaps", "decaps"))
    ]


def test_a_users_table_takes_baselines_sizes_and_caveats_from_the_run():
    figures = {
        "theirs/ref": {"encaps": 1000, "decaps": 2000},
        "mine-1/ref": {"encaps": 1500, "decaps": 500},
        "mine-2/ref": {"encaps": 1000, "decaps": "failed"},
    }
    [table] = drawn(MINE, figures, VARIANTS)
    assert [list(map(str, row)) for row in table.rows] == [
        ["theirs", "5,000", "100"],
        ["mine-1", "2,500 (-50.0%)", "116 (+16.0%)"],
        ["mine-2", "failed", "missing"],
    ]
    assert table.rows[1][0].notes == ("One use only.",)
    assert table.rows[1][1].row == 2
    assert [column.unit for column in table.columns] == ["", "cycles", "bytes"]


def test_a_noisy_baseline_marks_the_change():
    figures = {
        "theirs/ref": {"encaps": {"median": 1000, "noisy": True}, "decaps": 2000},
        "mine-1/ref": {"encaps": 1500, "decaps": 500},
    }
    assert drawn(MINE, figures, VARIANTS)[0].rows[1][1].mark == "noisy"


@pytest.mark.parametrize(
    ("keys", "shown", "unit"),
    [
        ('operation = "max(a, b + b) + min(r-1..3)"', "4,700", "cycles"),
        ('operation = "y/avx2:a", decimals = 0', "250", "cycles"),
        ('operation = "a", baseline = "y/avx2", show = "speedup"', "0.25\N{MULTIPLICATION SIGN}", ""),
        ('operation = "a", baseline_operation = "b", show = "improvement"', "50.0%", ""),
        ('operation = "rtt", unit = "us", decimals = 1', "64.0", "\N{MICRO SIGN}s"),
        ('operation = "rtt", show = "throughput"', "4,000,000", "bps"),
        ('operation = "a", show = "throughput", unit = "ms"', "256,000", "bits per million cycles"),
        ('operation = "b - a - r-3"', "300", "cycles"),
        ('operation = "b - a", baseline_operation = "b", show = "ratio"', "0.50\N{MULTIPLICATION SIGN}", ""),
        ('operation = "b", unit = "kcycles", interval = true', "2.00 ± 0.01", "kcycles"),
        ('operation = "a", statistic = "stack"', "4,096", "bytes"),
        ('statistic = "code"', "12,345", "bytes"),
        ('operation = "a", statistic = "share", part = "hashing"', "75", "%"),
        ('operation = "a", part = "other"', "250", "cycles"),
        ('operation = "a + rtt"', "missing", ""),
        ('operation = "a", baseline_operation = "rtt", show = "ratio"', "", ""),
    ],
)
def test_quantities(keys, shown, unit):
    text = 'name = "q"\n[[table]]\nname = "t"\ntitle = ""\nrows = [{ variant = "x" }]\n'
    text += f"columns = [{{ {keys} }}]"
    own = {"a": 1000, "b": 2000, "r-1": 900, "r-2": 800, "r-3": 700, "rtt": {"median": 64_000, "unit": "ns"}}
    parts = {"hashing": 3000, "other": 1000}
    profile = [{"operation": "a", "part": p, "function": "f", "samples": [n]} for p, n in parts.items()]
    built = {"x/ref": {"stack_bytes": {"a": 4096}, "code_bytes": 12_345, "profile": profile}}
    [table] = Report(
        suites.parse(text, ""), made_up({"x/ref": own, "y/avx2": {"a": 250}}, builds=built)
    ).tables
    assert (str(table.rows[0][1]), table.columns[1].unit) == (shown, unit)


def finding(keys, *figures):
    text = f"""name = "c"
        [[claim]]
        text = "Faster"
        variant = "new-{{n}}"
        baseline = "old"
        operation = "decaps"
        each.n = {list(range(len(figures)))}
        {keys}"""
    made = {f"new-{n}/ref": {"decaps": figure} for n, figure in enumerate(figures)}
    return drawn(text, made | {"old/ref": {"decaps": 100_000}}, draw=suites.judge)[0]


# With a tenth more or less of the log ratio, 0.2 to 0.28 becomes 0.170 to 0.318.
@pytest.mark.parametrize(
    ("figure", "direction", "size"),
    [
        (25_000, "supported", "consistent"),
        (17_200, "supported", "consistent"),
        (31_800, "supported", "consistent"),
        (32_200, "supported", "smaller"),
        (16_800, "supported", "larger"),
        (100_000, "not detected", "smaller"),
        (150_000, "contradicted", None),
        ("unsupported", "not measured", None),
    ],
)
@pytest.mark.parametrize(
    "keys",
    ["range = [-80, -72]", 'range = [72, 80]\nshow = "improvement"', 'range = [3.5714, 5]\nshow = "speedup"'],
)
def test_the_rule(keys, figure, direction, size):
    found = finding(keys, figure)
    assert (found.direction, found.cases[0].size) == (direction, size)


@pytest.mark.parametrize(
    ("figure", "direction", "size"),
    [(105_000, "supported", "consistent"), (120_000, "supported", "larger"), (95_000, "contradicted", None)],
)
def test_the_rule_for_a_cost(figure, direction, size):
    [case] = finding("range = [3, 8]", figure).cases
    assert (case.direction, case.size, case.difference.value) == (direction, size, figure - 100_000)


@pytest.mark.parametrize(
    ("figure", "direction"), [(101_000, "supported"), (102_200, "not detected"), (90_000, "contradicted")]
)
def test_a_claim_of_little_change(figure, direction):
    assert finding("range = [-2, 2]", figure).direction == direction


@pytest.mark.parametrize(
    ("second", "direction"), [(90_000, "supported"), (100_000, "partly supported"), (110_000, "contradicted")]
)
def test_a_claim_counts_its_cases(second, direction):
    found = finding("range = [-80, -72]", 25_000, second)
    assert found.direction == direction
    # Two cases widen each interval.
    assert found.cases[0].interval[0] < finding("range = [-80, -72]", 25_000).cases[0].interval[0] < -75


PAPER = """name = "p"
[[claim]]
text = "Faster"
variant = "new-{n}"
baseline = "old"
operation = "decaps"
each.n = [1, 2]
range = [-80, -20]

[[claim]]
text = "Worked out"
basis = "derived"
variant = "new-1"
baseline = "old"
operation = "decaps"
range = [10, 20]

[published]
machine = "theirs"
times = { old.decaps = 100, new-1.decaps = 20, new-2.decaps = 80 }
"""


def on_both(prefix=""):
    times = {"old": 100_000, "new-1": 80_000, "new-2": 80_000}
    return {f"{prefix}{name}/{b}": {"decaps": time} for name, time in times.items() for b in ("ref", "avx2")}


def test_each_case_is_sized_by_its_own_published_figure_and_only_stated_claims_count():
    report = Report(suites.parse(PAPER, ""), made_up(on_both()))
    ours, extension = ([list(map(str, row)) for row in table.rows] for table in report.claims)
    assert ours[0][3:] == ["-20,000 cycles", "supported in 2 of 2", "consistent in 1 of 2, smaller in 1"]
    assert [ours[1][0], ours[1][4]] == ["Worked out (derived by us)", "contradicted"]
    assert [row[4:] for row in extension] == [["extension", ""]] * 2
    assert list(map(report.tally, report.settings)) == [{"supported": 1}, {"extension": 1}]
    assert "kembench's own implementations" in report.claims[0].notes[0]


def test_a_suite_on_other_builds_says_whose_code_it_judged():
    suite = suites.parse(PAPER, "").on_code(
        ["old=their-old/ref", "new-*=their-new-*/ref"], "the authors' own"
    )
    assert suite.selections() == [(("their-new-1/ref", "their-old/ref", "their-new-2/ref"), ("decaps",))]
    file = made_up(on_both("their-"), suite=suite.copy)
    [table] = Report(suites.of_run(file.run), file).claims
    assert str(table.rows[0][4]) == "supported in 2 of 2"
    assert table.notes[0] == "The code that was judged: the authors' own."
    with pytest.raises(KembenchError, match="did you mean old"):
        suites.parse(PAPER, "").on_code(["olt=x"])


@pytest.mark.parametrize(
    ("last", "direction"), [(3000, "supported"), (2001, "partly supported"), (1500, "contradicted")]
)
def test_orderings(last, direction):
    text = 'name = "c"\n[[claim]]\ntext = "a < b < c"\nvariant = "x"\n'
    text += 'order = [{ operation = "{op}", each.op = ["a", "b", "c"] }]'
    assert (
        drawn(text, {"x/ref": {"a": 1000, "b": 2000, "c": last}}, draw=suites.judge)[0].direction == direction
    )


@pytest.mark.parametrize(("size", "direction"), [(100, "supported"), (101, "contradicted")])
def test_sizes_must_match_the_published_ones(size, direction):
    text = f"""name = "c"
        claim = [{{ text = "ct", variant = "theirs", operation = "ct", statistic = "size", show = "value" }}]
        published = {{ machine = "theirs", sizes.theirs.ct = {size} }}"""
    assert drawn(text, {"theirs/ref": {"keygen": 1}}, VARIANTS, suites.judge)[0].direction == direction


def test_box_plots_draw_the_samples():
    text = 'name = "f"\n[[figure]]\nname = "f"\ntitle = "F"\noperation = "a"\nrows = [{ label = "r" }]\n'
    text += 'columns = [{ title = "<b>{v}", variant = "{v}", each.v = ["x", "y"] }]'
    [figure] = drawn(text, {"x/ref": {"a": {"median": 1000, "spread": 0.07}}}, draw=figures_of)
    [box] = plots.plot(figure)["data"]
    assert box["name"] == "&lt;b&gt;x"
    assert [box[key] for key in ("lowerfence", "q1", "median", "q3", "upperfence")] == [
        [930],
        [965],
        [1000],
        [1035],
        [1070],
    ]
    assert "<b>y is missing at r." in figure.notes


@pytest.mark.parametrize(
    "data",
    [
        MINE.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + MINE.encode(),
        MINE.encode("utf-16"),
        ("\n\n" + MINE.replace("\n", "  \n\n")).encode(),
        MINE.replace("encaps", "Encaps").replace('"size"', '"Size"').replace("value+", "VALUE+").encode(),
    ],
)
def test_a_suite_as_people_save_it(data, tmp_path):
    (tmp_path / "mine.toml").write_bytes(data)
    figures = {"theirs/ref": {"encaps": 1000, "decaps": 2000}}
    assert drawn(suites.load(tmp_path / "mine.toml").copy.toml, figures, VARIANTS) == drawn(
        MINE, figures, VARIANTS
    )


SECOND = MINE.removeprefix('name = "mine"\n').replace('"main"', '"second"')


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("show =", "shw =", "table.1.shw: unknown key"),
        ("value+change", "faster", "table.1.show: Input should be 'value'"),
        ('"size"', '"mode"', "table second: unknown statistic 'mode'"),
        ("mine-{n}", "mine-{m}", "table second: unknown placeholder {m}; those defined here: n"),
        ("[1, 2]", '"sizes"', "table second: 'sizes' is not in [lists]"),
        ("mine-{n}", "mine-*", "wildcard"),
        ("+ 2 *", "", "table second: unexpected 'decaps'"),
        ("encaps +", "min(min(min(min(min(a))))) +", "nested more than 4 deep"),
        ('"second"', '"main"', "table main: the name 'main' is used twice"),
        (
            "each.n = [1, 2]",
            "each = {" + ", ".join(f"{n} = {[*range(50)]}" for n in "nopq") + "}",
            "10,000 cells",
        ),
        ("rows = [", "rows = ", "line 17"),
        ("show =", 'label = "{x}"\nlet.x = "a}b"\nshow =', "may hold only letters"),
    ],
)
def test_a_fault_names_the_file_the_place_and_the_cause(old, new, message):
    with pytest.raises(KembenchError, match=r"^mine\.toml") as error:
        suites.parse(MINE + SECOND.replace(old, new), "mine.toml")
    assert message in str(error.value)


@given(
    st.text("ab1+*(),:/. {}", max_size=12)
    | st.from_regex(r"(m(in|ax)\(|[ab]|[,+)]| 2 \* ){1,8}", fullmatch=True)
)
def test_any_operation_gives_a_table_or_an_error(operation):
    with contextlib.suppress(KembenchError):
        text = MINE.replace("encaps + 2 * decaps", operation)
        assert len(drawn(text, {"theirs/ref": {"a": 1, "b": 0}}, VARIANTS)[0].rows) == 3


def test_a_run_with_too_many_toolchains_is_refused():
    file = made_up({f"theirs/ref/cc -DN={n}": {"encaps": 1} for n in range(101)})
    with pytest.raises(KembenchError, match="at most 100 back ends and toolchains"):
        _ = Report(suites.parse(MINE, ""), file).tables


def test_a_mistyped_suite_gets_the_nearest_name():
    with pytest.raises(KembenchError, match="did you mean etm-ml-kem"):
        suites.load("etm-mlkem")


def test_the_manuals_example_draws():
    manual = (checkout() / "docs/suites.md").read_text(encoding="utf-8")
    suite = suites.parse(re.search("```toml\n(.*?)```", manual, re.DOTALL)[1], "docs/suites.md")
    tables = Report(suite, for_suite(suite)).tables
    assert [(table.name, len(table.rows)) for table in tables] == [
        ("mine-main-ref", 6),
        ("mine-main-avx2", 6),
    ]
    assert not any(cell.mark for cell in tables[0].cells())

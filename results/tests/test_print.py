"""Tables, figures and paragraphs as a referee expects them."""

import random
import re
import subprocess

import pytest

from kembench_results import suites
from kembench_results.charts import Figure, Point, Series, pgfplots
from kembench_results.errors import KembenchError
from kembench_results.format.model import Check, Compilation, Counter, Environment
from kembench_results.render import latex, tex
from kembench_results.report import Report, exports, folder
from support.latex import overprinted, typeset
from support.made_up import made_up


def report(columns, figures, variants=None, rows=None, kind="table", more="", **fields):
    rows = rows or ", ".join(f'{{ variant = "{name.partition("/")[0]}" }}' for name in figures)
    text = f'name = "p"\n[[{kind}]]\nname = "t"\ntitle = "T"\nrows = [{rows}]\ncolumns = [{columns}]\n{more}'
    return Report(suites.parse(text, "p.toml"), made_up(figures, variants, **fields))


def paper(body, preamble=""):
    return rf"\documentclass{{article}}{preamble}\begin{{document}}{body}\end{{document}}"


def texts(table):
    return [list(map(str, row[1:])) for row in table.rows]


def test_a_column_has_one_number_of_decimals_and_no_signed_zero():
    figures = {"a/ref": {"x": 33_210}, "b/ref": {"x": 33_215}, "c/ref": {"x": 404_320}}
    column = '{ operation = "x", unit = "kcycles", show = "value+change", baseline = "a" }'
    assert texts(report(column, figures).tables[0]) == [["33.2"], ["33.2 (0.0%)"], ["404.3 (+1,117.5%)"]]
    macros = exports.export(Report(None, made_up(figures), "kcycles"), "macros")
    assert r"\kbdefine{c/ref/x}{404.3}" in macros
    [table] = Report(None, made_up(figures), "kcycles", columns=["median"]).named()
    assert [str(row[-1]) for row in table.rows] == ["33.2", "33.2", "404.3"]


def test_a_large_change_is_a_factor_on_the_page_and_a_percentage_with_its_interval_in_the_data():
    [table] = Report(
        None, made_up({"a/ref": {"x": 100}, "b/ref": {"x": 90_400}}, {"b": {"baseline": "a"}})
    ).tables
    record = table.to_records()[1]
    assert str(table.rows[1][-1]) == "900\N{MULTIPLICATION SIGN}"
    assert record["Change from"] < record["Change (%)"] == 90_300 < record["Change to"]
    assert record["Median (cycles) from"] < 90_400 < record["Median (cycles) to"]


@pytest.mark.parametrize(
    ("operation", "value"),
    [
        ("m / 9", 1000),
        ("m/9", 1000),
        ("a/ref:m / 4.5", 2000),
        ("(m + 3 * n) / 2 - n", 5000),
        ("max(m / 18, n)", 1000),
    ],
)
def test_division_by_a_constant(operation, value):
    compared = f'{{ operation = "{operation}", baseline_operation = "n * 1", show = "ratio" }}'.replace(
        " * 1", ""
    )
    drawn = report(f'{{ operation = "{operation}" }}, {compared}', {"a/ref": {"m": 9000, "n": 1000}})
    _, cell, ratio = drawn.tables[0].rows[0]
    assert cell.value == pytest.approx(value)
    assert ratio.interval[0] < ratio.value == pytest.approx(value / 1000)


@pytest.mark.parametrize("operation", ["m / 0", "m / n", "m /", "(m"])
def test_a_wrong_division_is_refused(operation):
    with pytest.raises(KembenchError, match=re.escape(repr(operation))):
        report(f'{{ operation = "{operation}" }}', {"a/ref": {"m": 1}})


def test_operations_per_second_stand_beside_cycles():
    timer = Counter(kind="timer", name="rdtsc", hertz=2e9, chain_cycles=1500)
    columns = '{ operation = "x" }, { operation = "x", show = "rate" }'
    [table] = report(columns, {"a/ref": {"x": 40_000}}, counter=timer).tables
    assert [column.unit for column in table.columns[1:]] == ["est-cycles", "ops/s"]
    assert texts(table) == [["60,000", "50,000"]]
    assert report(columns, {"a/ref": {"x": 40_000}}).tables[0].columns[2].unit == "ops per million cycles"


def test_rows_of_operations_are_headed_so():
    rows, figures = '{ operation = "x" }, { operation = "y" }', {"a/ref": {"x": 1, "y": 2}}
    assert report('{ variant = "a" }', figures, rows=rows).tables[0].columns[0].title == "Operation"
    bars = report('{ variant = "a" }', figures, rows=rows, kind="figure", more='kind = "bar"')
    assert bars.figure().x_title == "Operation"
    assert report('{ operation = "x" }', figures).tables[0].columns[0].title == "Variant"


def test_back_ends_stand_in_the_suites_order():
    drawn = report('{ operation = "x" }', {"a/avx2": {"x": 1}, "a/ref": {"x": 2}}, more='across = "backend"')
    assert [name for name, _ in drawn.tables[0].groups] == ["", "ref", "avx2"]


FAILING = {
    f"v{n}": {"estimates": {"failure_log2": -22.14 - 30 * n, "core_svp_quantum": 165}} for n in range(6)
}
TIMES = {f"{name}/ref": {"x": 1000} for name in FAILING}


def test_failure_rates_are_a_column_or_one_sentence_and_are_typeset():
    [table] = report('{ operation = "x" }', TIMES, FAILING).tables
    assert (table.columns[-1].title, texts(table)[0][-1], table.footnotes) == ("Failure rate", "2^-22.1", {})
    assert r"2\raisebox{.6ex}{\scriptsize $-$22.1}" in table.to_latex()
    assert '2<sup class="power">\N{MINUS SIGN}22.1</sup>' in table.to_html()
    figure = report('{ operation = "x" }', TIMES, FAILING, kind="figure", more='kind = "bar"').figure()
    assert figure.notes[1:] == [
        "Decapsulation fails with probability 2^-112.1 to 2^-22.1 in 4 of the variants."
    ]


def test_estimates_are_columns_macros_and_axes():
    columns = '{ title = "{e}", operation = "{e}", each.e = ["failure_log2", "core_svp_quantum"] }'
    drawn = report(columns, TIMES, FAILING, more='statistic = "estimate"')
    assert texts(drawn.tables[0])[1] == ["2^-52.1", "165"]
    assert "not a proof or a NIST level" in drawn.tables[0].to_latex(notes="none")
    assert r"\kbdefine{v1/failure-log2}{$-$52.1}" in exports.export(drawn, "macros")
    assert ",-52.14,,165" in exports.tidy_data(drawn, "csv")
    figure = report(
        columns, TIMES, FAILING, kind="figure", more='statistic = "estimate"\nkind = "scatter"'
    ).figure()
    assert (figure.x_title, figure.points[1].x, figure.points[1].value) == (
        "failure_log2 (log2)",
        -52.14,
        165,
    )


def test_a_noisy_figure_in_the_text_does_not_read_as_about():
    macros = exports.export(
        Report(None, made_up({"a/ref": {"x": {"median": 43_000, "noisy": True}}})), "macros"
    )
    assert r"\kbdefine{a/ref/x}{43,000\kbnoisy{}}" in macros
    assert r"\sim" not in macros


def test_the_users_own_claims_are_not_published():
    claim = '[[claim]]\ntext = "Faster"\nvariant = "b"\nbaseline = "a"\noperation = "x"\nrange = [-60, -40]'
    drawn = report('{ operation = "x" }', {"a/ref": {"x": 1000}, "b/ref": {"x": 500}}, more=claim)
    text = "".join(table.to_markdown() for table in (*drawn.claims, *drawn.cases))
    assert "supported" in text and "published" not in text.lower()


@pytest.mark.parametrize("libraries", [(), ("crypto",)])
def test_the_set_up_is_short_and_names_only_what_was_used(libraries):
    checks = [Check(name="a", outcome="passed"), Check(name="b", outcome="partial", reached="1 of 9")]
    file = made_up(
        {"a/avx2": {"x": 1000}},
        builds={"a/avx2": {"libraries": libraries, "checks": checks}},
        origin="measured",
        environment=Environment(openssl="OpenSSL 3.0.9 30 May 2023"),
    )
    chain = Compilation(name="gcc -O3", version="12.2.0", flags="-mavx2 -fwrapv -O3")
    builds = (file.run.builds[0].model_copy(update={"toolchain": chain}),)
    drawn = Report(None, type(file)(file.id, file.run.model_copy(update={"builds": builds}), b""))
    short, full = drawn.setup(), drawn.setup(full=True)
    assert len(re.findall(r"\.(?: |$)", short)) == 5
    assert "-fwrapv" in short and "1 ran out of time" in short and "-mavx2" in full and "-mavx2" not in short
    assert ("OpenSSL 3.0.9" in short) == ("OpenSSL" in full) == bool(libraries)


def test_a_folder_names_what_a_paper_inputs_and_keeps_other_tables_apart(tmp_path):
    assert folder.write(report('{ operation = "x" }', TIMES), tmp_path) == [
        "macros",
        "setup",
        "tables/p-t-ref",
    ]
    assert {path.stem for path in tmp_path.glob("tables/*")} == {"p-t-ref"}
    assert {path.stem for path in tmp_path.glob("more/*")} == {"method", "resources"}


@pytest.mark.full
def test_bars_are_drawn_with_the_documented_preamble(tmp_path):
    figure = Figure("f", "F", "bar", [Series("s", [Point("a", 100), Point("b", 50)])], "", "cycles")
    typeset(paper(pgfplots.picture(figure, latex.PLAIN), r"\usepackage{pgfplots}"), tmp_path)
    page = subprocess.run(["pdftoppm", "-r", "72", tmp_path / "paper.pdf"], capture_output=True, check=True)
    # Two bars of 60 points by 110 and 55.
    assert page.stdout.count(bytes.fromhex("0072b2")) > 8000


@pytest.mark.full
@pytest.mark.parametrize(
    ("count", "name"), [(12, "grid-u10-v{}"), (40, "a-rather-long-name-of-a-variant-{}")]
)
def test_labels_of_a_scatter_do_not_overprint(count, name, tmp_path):
    rng = random.Random(count)
    points = [
        Point(name.format(n), 100 + 20 * (n % 3) + rng.gauss(0, 2), 1.5, x=800 + 32 * (n % 4))
        for n in range(count)
    ]
    picture = pgfplots.picture(Figure("f", "F", "scatter", [Series("", points)], "x", "y"), latex.PLAIN)
    assert picture.count(r"\draw[kb0]") == count
    text = typeset(paper(rf"\noindent {picture}", pgfplots.PACKAGES + r"\textwidth=241pt"), tmp_path)
    assert all(re.search(rf"{point.place}\b", text) for point in points)
    assert not overprinted(tmp_path / "paper.pdf")


@pytest.mark.full
def test_every_character_compiles_with_no_further_package(tmp_path):
    text = r"\par ".join(tex.escape(chr(code)) for code in (*range(32, 0x500), *range(0x2000, 0x2300)))
    assert "é" in typeset(paper(text), tmp_path).replace("e\u0301", "é")

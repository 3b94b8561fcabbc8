"""What goes into a paper: LaTeX tables, numbers, figures, several runs, and the folder that holds them."""

import json
import re
import subprocess
from xml.etree import ElementTree

import pytest

import kembench
from kembench_results import suites
from kembench_results.charts import files, pgfplots, standard
from kembench_results.errors import KembenchError
from kembench_results.format import runfile
from kembench_results.format.model import Compilation, Counter, Machine, Variant
from kembench_results.owned import LISTING
from kembench_results.render import latex
from kembench_results.report import Report, exports, folder
from kembench_results.store import Store
from support.latex import small_type, typeset
from support.made_up import made_up
from support.tools import need
from support.toy import toy

SIZES = {"pk": 800, "sk": 1632, "ss": 32}
VARIANTS = {
    "old": {"sizes": SIZES | {"ct": 768}, "title": "Old KEM", "security": "IND-CCA2"},
    "new": {"sizes": SIZES | {"ct": 784}, "baseline": "old", "security": "IND-CPA", "claimed": "IND-CCA2"},
}
PROFILE = [
    {"operation": "decaps", "part": p, "function": "f", "samples": [n]}
    for p, n in (("hashing", 30), ("mac", 10))
]
SUITE = r"""name = "p"
[[table]]
name = "main"
title = "Main"
rows = [{ variant = "old" }, { variant = "new", latex = '\textsf{New}$^\star$' }]
columns = [
    { title = "Decaps", operation = "decaps", show = "value+change" },
    { title = "ct", operation = "ct", statistic = "size" },
]

[[figure]]
name = "bars"
title = "Bars"
kind = "bar"
rows = [{ variant = "old" }, { variant = "new" }]
columns = [{ title = "{op}", operation = "{op}", each.op = ["encaps", "decaps"] }]

[[number]]
name = "both"
variant = "new"
operation = "encaps + decaps"
show = "change"
"""


def run(scale=1, cpu="Example CPU", digest="d", toolchains=("gcc -O3",), **fields):
    times = {"old": {"encaps": 100_000, "decaps": 200_000}, "new": {"encaps": 110_000, "decaps": 128_000}}
    figures = {
        f"{name}/ref/{toolchain}": {operation: time * scale * (1 + number) for operation, time in own.items()}
        for number, toolchain in enumerate(toolchains)
        for name, own in times.items()
    }
    builds = {
        f"new/ref/{toolchains[0]}": {"notes": ["It divides"], "source_digest": digest, "profile": PROFILE}
    }
    fields.setdefault("machine", Machine(cpu=cpu, architecture="x86_64"))
    return made_up(figures, VARIANTS, builds, **fields)


def suite(text=SUITE):
    return suites.parse(text, "p.toml", trusted=True)


def texts(table):
    return [list(map(str, row)) for row in table.rows]


def exported(report, **options):
    return exports.export(report, "latex", style=latex.style(**options))


def test_the_user_chooses_the_float_its_caption_its_label_and_its_notes():
    report = Report(None, run())
    text = exported(report, wide=True, caption="50% less", label="tab:mine", notes="build")
    assert r"\begin{table*}" in text
    assert r"\caption{50\% less}\label{tab:mine}" in text
    assert "It divides" in text
    assert "IND-CPA" not in text
    printed = re.sub("(?m)^%.*\n", "", exported(report))
    assert "Its authors claim IND-CCA2; our assessment is IND-CPA." in printed
    assert "Example CPU" not in printed
    assert "resizebox" not in printed
    bare = re.sub("(?m)^%.*\n", "", exported(report, bare=True))
    assert re.fullmatch(r"\\begin\{tabular\}.*\\end\{tabular\}%\n", bare, re.DOTALL)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": "wide"}, "neither one of ieee"),
        ({"width": "1cm"}, "not between"),
        ({"notes": "securty"}, "did you mean security"),
        ({"label": "a}b"}, "only letters"),
        ({"caption_latex": "{"}, "braces"),
        ({"bare": True, "label": "a"}, "no float"),
    ],
)
def test_wrong_styles(options, message):
    with pytest.raises(KembenchError, match=message):
        latex.style(**options)


def test_kilocycles_intervals_and_titles():
    [table] = Report(None, run(), "kcycles", intervals=True, titles=True, columns=["median"]).named()
    assert table.sections[0].title.text == "Old KEM"
    assert table.columns[-1].heading == "Median (kcycles)"
    # The made-up launches agree, which leaves the allowance of 0.3%, rounded up.
    assert [row[-1] for row in texts(table)[2:]] == ["110.0 ± 0.4", "128.0 ± 0.4"]


def test_a_noisy_figure_has_the_fewest_digits():
    file = made_up({"old/ref": {"decaps": {"median": 383_615, "noisy": True}}})
    assert texts(Report(None, file).tables[0])[0][2] == "~380,000"
    fixed = SUITE.replace('title = "Main"', 'title = "Main"\ndecimals = 0')
    assert texts(Report(suite(fixed), file).tables[0])[0][1] == "~380,000"


@pytest.mark.parametrize("format", ["csv", "json", "latex", "markdown", "html"])
@pytest.mark.parametrize("drawn", [None, SUITE])
def test_every_output_has_the_builds_notes(format, drawn):
    assert "It divides" in exports.export(Report(drawn and suite(), run()), format)


def test_runs_stand_side_by_side_and_are_never_divided():
    [table] = Report(suite(), run(), beside=[run(3, "Other(R) CPU @ 2GHz", "e")]).tables
    assert [column.name for column in table.columns] == [
        *("Variant", "Example Decaps (cycles)", "Other Decaps (cycles)", "ct (bytes)"),
    ]
    assert texts(table)[1] == ["new", "128,000 (-36.0%)", "384,000 (-36.0%)", "784"]
    assert "different sources of new/ref" in table.to_latex(notes="none")


def test_cpus_of_one_name_are_told_apart_by_their_design():
    first, second = (
        run(machine=Machine(cpu="Intel(R) Xeon(R) Processor", architecture="x86_64", microarchitecture=name))
        for name in ("icelake", "Sapphire Rapids")
    )
    [table] = Report(suite(), first, beside=[second]).tables
    assert [column.name for column in table.columns[1:3]] == [
        "Ice Lake Decaps (cycles)",
        "Sapphire Rapids Decaps (cycles)",
    ]


def test_compilers_are_columns_on_request_or_by_the_suite():
    file = run(toolchains=("gcc -O3", "clang -O2"))
    [table] = Report(None, file, across="toolchain", columns=["median"]).named()
    assert [name for name, _ in table.groups] == ["", "gcc -O3", "clang -O2"]
    assert texts(table)[0] == ["ref", "encaps", "100,000", "200,000"]
    [own] = Report(
        suite(SUITE.replace('title = "Main"', 'title = "Main"\nacross = "toolchain"')), file
    ).tables
    assert (own.name, texts(own)[0]) == ("p-main-ref", ["old", "200,000", "400,000", "768"])


def test_back_ends_are_columns_on_request():
    file = made_up(
        {"a/ref": {"encaps": 9000}, "a/avx2": {"encaps": 3000}}, builds={"a/ref": {"code_bytes": 70}}
    )
    times, resources = Report(None, file, across="backend", columns=["median"]).named(["times", "resources"])
    assert texts(times) == [["encaps", "9,000", "3,000"]]
    assert [row[:2] for row in texts(resources)] == [["ref", "70"], ["avx2", ""]]


def test_a_row_that_one_run_lacks_is_missing_there():
    other = made_up({"old/ref": {"encaps": 5000}}, machine=Machine(cpu="Small", architecture="arm"))
    [table] = Report(None, run(), beside=[other], columns=["median"]).named()
    assert [row[-1] for row in texts(table)] == ["5,000", "missing", "missing", "missing"]


def test_a_ratio_has_one_value_whatever_the_unit():
    timer = Counter(kind="timer", name="rdtsc", hertz=2e9, chain_cycles=1500)
    file = run(counter=timer)
    # The clock was slower while one row ran, which only the estimated cycles correct.
    slow = {
        name: getattr(file.run.rows[3], name) * 2
        for name in ("samples", "chain_before", "chain_after", "wide_before", "wide_after")
    }
    rows = (*file.run.rows[:3], file.run.rows[3].model_copy(update=slow))
    file = type(file)(file.id, file.run.model_copy(update={"rows": rows}), file.data)
    assert {Report(suite(), file, unit).tables[0].rows[1][1].suffix for unit in (None, "us")} == {" (-36.0%)"}


def test_quoted_rows_are_marked_and_never_compared():
    text = SUITE.replace('{ variant = "old" }, {', '{ variant = "theirs", baseline = "old" }, {', 1)
    text += '[quoted.theirs]\nsource = "Table 9 of X"\ntimes.decaps = 123456\nsizes.ct = 1000\n'
    assert "theirs" not in suite(text).variants
    [table] = Report(suite(text), run()).tables
    assert texts(table)[0] == ["theirs", "†123,456", "†1,000"]
    assert "quoted from the literature" in table.to_latex(notes="none")


def test_anonymous_output_names_nobody():
    named = {
        "machine": Machine(cpu="C", architecture="x", label="alice"),
        "environment": {"commit": "abc123" * 6},
    }
    file = run(toolchains=("gcc -I/home/alice/include",), **named)
    report = Report(suite(), file, anonymous=True)
    text = (
        report.setup(full=True)
        + exports.tidy_data(report, "csv")
        + exported(report, notes="all")
        + exports.export(report, "macros")
    )
    assert not re.search(f"alice|abc123|{file.id[:12]}", text)


def test_the_setup_gives_each_back_ends_flags_and_admits_rows_that_were_never_quiet():
    file = made_up({"a/ref": {"encaps": 1000}, "a/avx2": {"encaps": {"median": 500, "noisy": True}}})
    flags = Compilation(name="gcc -O3", version="12.2.0", flags="-mavx2 -mbmi2 -O3")
    builds = (file.run.builds[0], file.run.builds[1].model_copy(update={"toolchain": flags}))
    setup = Report(None, type(file)(file.id, file.run.model_copy(update={"builds": builds}), b"")).setup(
        full=True
    )
    assert "compiled with gcc 12.2.0 and -O3; the avx2 back end adds -mavx2 -mbmi2." in setup
    assert "For 1 of the 2 results it never was" in setup


def test_the_setup_names_the_variants_whose_flags_differ():
    file = made_up({"a/ref": {"encaps": 1000}, "b/ref": {"encaps": 500}})
    flags = Compilation(name="gcc -O3", version="12.2.0", flags="-fwrapv -O3")
    builds = (file.run.builds[0], file.run.builds[1].model_copy(update={"toolchain": flags}))
    setup = Report(None, type(file)(file.id, file.run.model_copy(update={"builds": builds}), b"")).setup(
        full=True
    )
    assert "and -O3; the ref back end of b adds -fwrapv." in setup
    assert "more than a millisecond" not in setup


def test_a_caveat_stands_once_beside_a_run_that_does_not_record_the_authors_claim():
    def described(cpu, **more):
        file = made_up({"a/ref": {"encaps": 1000}})
        variants = {"a": Variant(security="IND-CPA", caveat="Use a key once.", **more)}
        machine = file.run.machine.model_copy(update={"cpu": cpu})
        return runfile.pack(file.run.model_copy(update={"variants": variants, "machine": machine}))

    [table] = Report(None, described("New", claimed="IND-CCA2"), beside=[described("Old")]).tables
    assert list(table.footnotes) == ["Its authors claim IND-CCA2; our assessment is IND-CPA. Use a key once."]


def paper(body, preamble=""):
    return rf"\documentclass{{article}}{preamble}\begin{{document}}{body}\end{{document}}"


def test_numbers_print_in_the_text_and_a_name_that_is_not_true_stops_latex(tmp_path):
    macros = exports.export(Report(suite(), run(), beside=[run(2, "Other")]), "macros")
    names = (
        "new/ref/decaps/faster",
        "other/new/ref/decaps",
        "new/ct/difference",
        "both/faster",
        "main-ref/old/ct",
    )
    body = r"\section{\kb{new/ct}} " + "; ".join(rf"\kb{{{name}}}" for name in names)
    assert "36.0%; 256,000; +16; 20.7%; 768" in typeset(paper(body, macros), tmp_path)
    with pytest.raises(AssertionError, match="No figure is named `new/ref/encaps/faster"):
        typeset(paper(r"\kb{new/ref/encaps/faster}", macros), tmp_path)


def test_bars_stand_at_the_measured_heights():
    picture = pgfplots.picture(Report(suite(), run(), "kcycles").figure(), latex.PLAIN)
    assert re.findall(r",0\) rectangle \(axis cs:[-0-9.e]+,(\d+)\)", picture) == ["100", "110", "200", "128"]
    assert "Bars" not in picture
    parts = Report(None, run()).figure("parts")
    assert {s.name: s.points[0].value for s in parts.series if s.points[0].value} == {
        "hashing": 96_000,
        "mac": 32_000,
    }
    [sizes] = Report(None, run()).figure("size").series
    assert [(point.x, point.value) for point in sizes.points] == [(1568, 300_000), (1584, 238_000)]


@pytest.mark.full
def test_every_figure_fits_a_column_in_readable_type(tmp_path):
    need("pdfinfo")
    style, body = latex.style(width="ieee"), ""
    for name in standard.FIGURES:
        figure = Report(None, run(toolchains=("gcc -O3", "clang -O2"))).figure(name)
        (tmp_path / f"{name}.pdf").write_bytes(files.draw(figure, "pdf", style))
        size = subprocess.check_output(["pdfinfo", tmp_path / f"{name}.pdf"], text=True)
        assert 248 < float(re.search(r"Page size: +([0-9.]+)", size)[1]) <= 252 * 72 / 72.27
        assert ElementTree.fromstring(files.draw(figure, "svg", style)).tag.endswith("svg")
        assert files.draw(figure, "pdf", style) == (tmp_path / f"{name}.pdf").read_bytes()
        body += (
            rf"\noindent {pgfplots.picture(figure, style)}\par\noindent\includegraphics{{{name}.pdf}}\par "
        )
    typeset(paper(body, pgfplots.PACKAGES + r"\textwidth=252pt"), tmp_path)
    assert not small_type(tmp_path / "paper.pdf")


def test_a_folder_keeps_its_names_and_drops_only_its_own_stale_files(tmp_path):
    folder.write(Report(suite(), run(toolchains=("gcc -O3", "clang -O2"))), tmp_path)
    assert r"\label{tab:p-main-ref}" in (tmp_path / "tables/p-main-ref.tex").read_text()
    assert (tmp_path / "tables/p-main-ref-clang-O2.tex").exists()
    (tmp_path / "tables/p-main-mine.tex").write_text("mine")
    folder.write(Report(suite(), run(2)), tmp_path)
    assert sorted(path.name for path in tmp_path.glob("tables/p-main*.tex")) == [
        "p-main-mine.tex",
        "p-main-ref.tex",
    ]
    assert "256,000" in (tmp_path / "tables/p-main-ref.tex").read_text()
    assert not list(tmp_path.glob("figures/*clang*"))


def test_a_users_own_file_is_never_overwritten(tmp_path):
    (tmp_path / "macros.tex").write_text("mine")
    with pytest.raises(KembenchError, match=r"macros\.tex is not kembench's"):
        folder.write(Report(suite(), run()), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["macros.tex"]


def test_a_listing_cannot_remove_files_outside_its_folder(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "mine.tex").write_text("mine")
    (tmp_path / "out" / LISTING).write_text(json.dumps(["../mine.tex", str(tmp_path / "mine.tex")]))
    folder.write(Report(suite(), run()), tmp_path / "out")
    assert (tmp_path / "mine.tex").exists()


def test_a_notebook_lists_runs_and_gives_tables_and_frames(tmp_path):
    first, second = run(suite=suite().copy), run(2, "Other")
    with Store() as store:
        store.add(first)
        store.add(second)
    assert kembench.runs()["cpu"].tolist() == ["Other", "Example CPU"]
    assert texts(kembench.tables("p")["main-ref"])[1][1] == "128,000 (-36.0%)"
    frame = kembench.results(first.id[:8], second.run, operations="decaps")
    assert frame["median"].tolist() == [200_000, 128_000, 400_000, 256_000]
    assert all(re.fullmatch("[a-z0-9_]+", name) for name in frame.columns)
    samples = kembench.samples(selectors="new", operations="decaps")
    assert samples["value"][samples["kept"]].median() == 256_000
    assert len(kembench.table(first.run, second.run).groups) == 3
    assert len(repr(kembench.load())) < 100
    with pytest.raises(KembenchError, match="did you mean budget"):
        kembench.run(budgt=1)


def test_a_notebook_compares(tmp_path):
    toy(tmp_path, "a")
    toy(tmp_path, "b", enc="spin(100000);")
    table = kembench.compare("a", "b", paths=tmp_path, operations="encaps", effort="quick", budget=0.3)
    base, head = (cell.value for cell in table.rows[0][1:3])
    assert head > 10 * base

"""Where one side checks its keys, comparisons, tables and exports divide only figures of the same work."""

import csv

import pytest

import kembench
from kembench_results.charts import standard as charts
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Upstream
from kembench_results.tables import numbers, standard, tidy
from kembench_runners import jobs
from kembench_runners.comparison import choosing, compare
from support.cli import kembench as command
from support.made_up import view_of
from support.toy import rows, toy

SIZES = {"pk": 1, "sk": 1, "ct": 1, "ss": 1}
PLAIN = {"keygen": 1000, "encaps": 1000, "decaps": 1000}
BOTH = PLAIN | {"encaps-checked": 1500, "decaps-checked": 1500}
UPSTREAM = Upstream(
    name="native", version="2.0", licence="MIT", repository="https://example.invalid/a/native"
)


def view(ours, baselines=None):
    theirs = {"validates_inputs": True, "upstream": UPSTREAM, "vector_code": "AVX2"}
    variants = {
        name: {"sizes": SIZES, "baseline": (baselines or {}).get(name)} for name in ("ours", "theirs")
    }
    figures = {"ours/avx2": ours, "theirs/avx2": dict.fromkeys(PLAIN, 3000)}
    return view_of(figures, variants, {"theirs/avx2": theirs})


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("ours", "expected"),
    [
        (BOTH, {"keygen": 3, "encaps-checked": 2, "decaps-checked": 2}),
        (PLAIN, {"keygen": 3, "encaps": None, "decaps": None}),
    ],
)
def test_a_comparison_pairs_the_same_work(ours, expected, order):
    made = view(ours)
    sides = tuple(map(BuildKey.of, made.run.builds))[::order]
    lines = compare.judge(made, choosing.Comparison(jobs.make_job(), (sides,)), trust_identity=False)
    assert {line.operation: line.ratio and round(line.ratio.value**order, 6) for line in lines} == expected
    assert all((line.verdict == "other work") == (line.ratio is None) for line in lines)
    printed = compare.table(made, lines).to_text(200)
    assert "theirs/avx2: native 2.0." in printed and " against ".join(["AVX2", "unknown"][::order]) in printed


@pytest.mark.parametrize(
    ("ours", "head", "expected"),
    [
        (BOTH, "theirs", {"keygen": 3, "encaps": 2, "decaps": 2}),
        (PLAIN, "theirs", {"keygen": 3}),
        (BOTH, "ours", {"keygen": 1 / 3, "encaps-checked": 0.5, "decaps-checked": 0.5}),
    ],
)
def test_tables_and_exports_divide_only_the_same_work(ours, head, expected):
    made = view(ours, {head: "theirs" if head == "ours" else "ours"})
    records = [record for record in tidy.records(made) if record["variant"] == head]
    assert {r["operation"]: r["ratio"] for r in records if r["ratio"]} == pytest.approx(expected, abs=1e-3)
    macros = [name for name, _ in numbers.of_run(made, made.results) if name.endswith("/speedup")]
    assert [name.split("/")[2] for name in macros if "/avx2/" in name] == list(expected)
    table = standard.run_table(made)
    titles = [column.title for column in table.columns]
    [section] = [section for section in table.sections if section.title.text == head]
    lines = [dict(zip(titles, row, strict=True)) for row in section.rows]
    assert [row["Operation"].text for row in lines if row["Change"].value] == list(expected)
    assert all(row["Change"].value or row["Change"].text == "other work" for row in lines)
    checking = [row["Operation"].text for row in lines if row["Key checks"].text == "yes"]
    assert checking == (["encaps", "decaps"] if head == "theirs" else ["encaps-checked", "decaps-checked"])


def test_an_export_says_whose_code_it_is():
    last = tidy.records(view(BOTH))[-1]
    said = [last[name] for name in ("work", "vector_code", "upstream_name", "upstream_licence")]
    assert said == ["decaps-checked", "AVX2", "native", "MIT"]


@pytest.mark.parametrize(("ours", "total", "exception"), [(BOTH, 4000, False), (PLAIN, 3000, True)])
def test_a_figure_counts_each_step_once(ours, total, exception):
    made = view(ours)
    figure = charts.figure("size", made, made.results)
    assert [point.value for series in figure.series for point in series.points] == [total, 9000]
    assert any("except in ours/avx2" in note for note in figure.notes) == exception


def test_the_checked_operations_are_measured_unasked(tmp_path):
    toy(tmp_path, "checking", "validates_inputs = true", pk=32, enc="if (pk[16] != 7) return 1;")
    quick = ("--path", tmp_path, "--effort", "quick", "--budget", 0.2, "--operation", "encaps")
    printed = command("compare", "ml-kem-512/ref", "checking", *quick, "--format", "csv").stdout
    assert [line["Operation"] for line in csv.DictReader(printed.splitlines())] == ["encaps-checked"]

    def timed(*selectors):
        run = kembench.run(*selectors, paths=[tmp_path], operations=["decaps"], effort="quick", budget=0.2)
        return [operation for variant, operation in rows(run) if variant == "ml-kem-512"], run.builds[0]

    assert timed("ml-kem-512/ref")[0] == ["decaps"]
    operations, build = timed("ml-kem-512/ref", "checking")
    assert operations == ["decaps", "decaps-checked"]
    assert build.constant_time_of("decaps-checked").outcome == "none found"

"""The tables and the tidy data of any run."""

import io

import pandas as pd
import pytest

from kembench_results.tables import cells, provenance, setup, tidy
from kembench_results.tables.standard import resources_table, run_table
from support.made_up import LAUNCHES, SLICES, view_of

PLUS = "ml-kem-plus-1024-poly1305"
CAVEAT = "Not IND-CCA secure when a key is reused."


@pytest.fixture(scope="module")
def view():
    return view_of(
        {
            "ml-kem-1024/ref": {"encaps": 200_000, "decaps": 250_000},
            "ml-kem-1024/avx2": {"encaps": "unsupported", "decaps": 50_000},
            f"{PLUS}/ref": {"encaps": {"median": 200_100, "note": "public key in cache"}, "decaps": 50_000},
            f"{PLUS}/avx2": {"encaps": "failed", "decaps": {"median": 60_000, "noisy": True}},
        },
        {
            PLUS: {
                "baseline": "ml-kem-1024",
                "security": "IND-CPA",
                "caveat": CAVEAT,
                "sizes": {"pk": 1568, "sk": 3168, "ct": 1584, "ss": 32},
            }
        },
        {
            f"{PLUS}/ref": {
                "stack_bytes": {"encaps": 9000},
                "random_bytes": {"encaps": 32},
                "code_bytes": 20_000,
                "checks": [{"name": "kat", "outcome": "passed"}, {"name": "timing", "outcome": "skipped"}],
            }
        },
    )


def test_the_change_is_against_the_baseline_on_the_same_back_end(view):
    plus = run_table(view).sections[1]
    assert [(str(row[-1]), row[-1].tone) for row in plus.rows] == [
        ("0.0%", None),
        ("-80.0%", "good"),
        ("", None),
        ("~+20.0%", None),
    ]


def test_the_table_says_everything_within_80_columns(view):
    text = run_table(view).to_text(80)
    assert max(map(len, text.splitlines())) <= 80
    assert text.count("Median") == 1
    flowing = " ".join(text.split())
    for expected in (
        f"Security: IND-CPA. {CAVEAT}",
        "pk 1,568, sk 3,168, ct 1,584 bytes",
        "public key in cache",
        "planted as failed",
        "planted as unsupported",
        "~60,000",
        f"Noisy rows: 1 of 8. For {PLUS}/avx2 decaps, only 0 of 24 slices were quiet: raise --budget",
        "Example CPU",
        "perf_event_open",
        "turbo off",
        "Quiet slices: 83%",
        "gcc -O3 (12.2.0)",
        "synthetic",
        view.id[:12],
    ):
        assert expected in flowing


@pytest.mark.parametrize(
    ("spread", "shown"), [(0, "123,500"), (0.01, "123,500"), (0.1, "123,000"), (0.9, "120,000")]
)
def test_digits_follow_the_noise(spread, shown):
    figures = view_of({"a/ref": {"encaps": {"median": 123_456, "spread": spread}}}).results[0].figures
    cell = cells.figure(figures, figures.median)
    assert cell.text == shown
    assert cell.value == pytest.approx(123_456, abs=1)


@pytest.mark.parametrize(
    ("value", "error", "shown"), [(812, 150, "810"), (-812, 150, "-810"), (12, 150, "0")]
)
def test_a_wide_figure_keeps_two_digits_until_it_drowns(value, error, shown):
    assert cells.digits(value, cells.supported_decimals(value, error)) == shown


def test_the_best_toolchain_is_marked_and_a_tie_is_admitted():
    figures = {
        "a/ref/gcc -O2": {"encaps": 2000, "decaps": 10_000},
        "a/ref/clang -O3": {"encaps": 1000, "decaps": 10_001},
        "a/avx2/gcc -O2": {"encaps": 10},
    }
    best = {cell.value: cell.notes[0] for cell in run_table(view_of(figures)).cells() if cell.strong}
    assert set(best) == {1000, 10_000}
    assert "not clearly" in best[10_000]
    assert "not clearly" not in best[1000]


def test_rows_in_different_units_say_which():
    records = run_table(
        view_of({"a/ref": {"encaps": 900, "ke-rtt": {"median": 70, "unit": "ns"}}})
    ).to_records()
    assert [(record["Median"], record["Unit"]) for record in records] == [(900, "cycles"), (70, "ns")]


def test_a_modified_checkout_stays_marked():
    view = view_of({"a/ref": {"encaps": 1}}, environment={"commit": "ab" * 20 + "-dirty"})
    assert dict(provenance.facts(view))["Run"].endswith("commit abababababab-dirty")


def test_resources(view):
    record = resources_table(view).to_records()[2]
    assert record["Peak stack (bytes) encaps"] == 9000
    assert record["Code (bytes)"] == 20_000
    assert record["Randomness (bytes) encaps"] == 32
    assert record["Checks passed"] == "1 passed"
    assert CAVEAT in record["Notes"]
    assert "Not applicable or not run: timing." in record["Notes"]


def test_tidy_csv_loads_with_numeric_columns_and_no_zero_for_an_absence(view):
    text = tidy.tidy_csv(view)
    assert text.startswith(
        "variant,backend,toolchain,revision,operation,unit,median,mean,q1,q3,ci_low,ci_high,samples,status,"
    )
    frame = pd.read_csv(io.StringIO(text))
    numbers = ["median", "mean", "q1", "q3", "ci_low", "ci_high", "samples", "stq1", "stq2", "stq3", "ratio"]
    assert {frame[name].dtype.kind for name in [*numbers, "ct_bytes"]} == {"f"}
    assert frame["status"].tolist() == ["ok", "ok", "unsupported", "ok", "ok", "ok", "failed", "noisy"]
    assert frame.loc[[2, 6], numbers].isna().all(axis=None)
    assert frame.loc[5, ["median", "ratio", "ct_bytes", "caveat", "run"]].tolist() == [
        50_000,
        0.2,
        1584,
        CAVEAT,
        view.id,
    ]


def test_the_samples_give_back_the_medians():
    view = view_of({'=a,"b/ref': {"encaps": {"median": 5000, "spread": 0.2, "batch": 4}, "decaps": "failed"}})
    frame = pd.read_csv(io.StringIO("".join(tidy.samples_csv(view))))
    assert len(frame) == SLICES
    assert frame["launch"].nunique() == LAUNCHES
    assert set(frame["variant"]) == {"'=a,\"b"}
    assert frame["raw"].median() == 5000
    assert frame["value"][frame["kept"] == 1].median() == view.results[0].figures.median == 1250


def test_the_setup_paragraph_says_what_the_run_records(view):
    paragraph = setup.of_run(view)
    for expected in (
        "Example CPU",
        "frequency boost was off",
        "gcc 12.2.0 and -O3",
        "core cycles",
        "83%",
        "1 of the 6",
        view.id[:12],
    ):
        assert expected in paragraph
    assert "wall clock" not in paragraph

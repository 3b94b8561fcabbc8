"""Every output says, beside a figure, what the checks and the analysis know against it."""

from dataclasses import replace

import pytest

from kembench_results import suites
from kembench_results.format.model import Check, ConstantTime, SourceLine
from kembench_results.render import latex, render
from kembench_results.report import Analysed, Report, exports
from kembench_results.tables import tidy
from kembench_results.tables.view import RunView
from support.made_up import made_up

SUITE = suites.parse(
    """
name = "p"
[[table]]
name = "t"
title = "T"
rows = [{ variant = "{v}", each.v = ["a", "b"] }]
columns = [{ operation = "encaps" }, { operation = "decaps" }, { operation = "decaps", statistic = "mean" }]
[[figure]]
name = "f"
title = "F"
kind = "bar"
rows = [{ variant = "{v}", each.v = ["a", "b"] }]
columns = [{ operation = "decaps" }]
""",
    "",
)
CLEAN = [ConstantTime(operation=name, outcome="none found") for name in ("encaps", "decaps")]
LEAK = ConstantTime(
    operation="decaps", outcome="leak", reason="a branch", place=SourceLine(file="kem.c", line=57)
)
SKIPPED = ConstantTime(operation="decaps", outcome="not checked", reason="it is a library")


def run(outcome=CLEAN[1], **fields):
    builds = {"a/ref": {"constant_time": CLEAN}, "b/ref": {"constant_time": [CLEAN[0], outcome], **fields}}
    return made_up({name: {"encaps": 1000, "decaps": 2000} for name in builds}, builds=builds)


def with_figures(file, suite=None, **changes):
    """A report in which the last row has these statistics."""
    *others, last = RunView.of(file).results
    view = RunView(file.run, file.id, [*others, replace(last, figures=replace(last.figures, **changes))])
    return Report(suite, Analysed(lambda _: view, ["cycles"]))


@pytest.mark.parametrize("suite", [None, SUITE], ids=["run", "suite"])
@pytest.mark.parametrize(
    ("outcome", "said"),
    [(CLEAN[1], ("no leak", "none found")), (LEAK, ("kem.c:57",)), (SKIPPED, ("it is a library",))],
)
def test_the_constant_time_outcome_is_in_every_output(suite, outcome, said):
    report = Report(suite, run(outcome))
    texts = [exports.export(report, format) for format in ("json", "latex", "markdown", "html")]
    texts += [report.tables[0].to_text(200), " ".join(report.figure().notes), exports.export(report, "csv")]
    for text in texts:
        assert any(words in text for words in said), text
        assert ("kem.c" in text) == (outcome is LEAK)


@pytest.mark.parametrize("suite", [None, SUITE], ids=["run", "suite"])
def test_a_leak_marks_only_its_own_figure_and_cannot_be_left_out(suite):
    [table] = Report(suite, run(LEAK), columns=[] if suite else ["median"]).named()
    marked = {cell.row for cell in table.cells() if any("kem.c:57" in note for note in cell.notes)}
    assert marked == {3}
    assert "kem.c:57" in render([table], "latex", style=latex.style(notes="none"))


def test_a_run_without_outcomes_does_not_pass_for_checked():
    report = Report(None, made_up({"a/ref": {"decaps": 1}}))
    assert "Constant time: this run holds no outcome" in report.tables[0].to_text()
    assert tidy.records(report.view)[0]["constant_time"] == "not checked"


def test_a_partial_check_is_not_counted_as_passed():
    checks = [
        Check(name="trip", outcome="passed"),
        Check(name="ct", outcome="partial", reached="3 of 9 changes"),
    ]
    report = Report(None, run(checks=checks))
    cell = report.resources.rows[1][-1]
    assert (cell.text, cell.notes) == ("1 passed, 1 partial", ("Ran out of time: ct (3 of 9 changes).",))
    assert tidy.records(report.view)[-1]["partial_checks"] == "ct (3 of 9 changes)"


@pytest.mark.parametrize("suite", [None, SUITE], ids=["run", "suite"])
def test_the_tail_is_exported_and_an_average_says_what_it_can_miss(suite):
    report = with_figures(run(), suite, p99=2500.0, maximum=90_000.0, calls_seen=3000)
    record = tidy.records(report.view)[-1]
    assert [record[name] for name in ("p99", "maximum", "calls_seen", "rarest")] == [2500, 90_000, 3000, 1000]
    assert r"\kbdefine{b/ref/decaps/maximum}{90,000}" in exports.export(report, "macros")
    assert "less than once in 1,000 calls" in report.tables[0].to_markdown()


def test_an_empty_operation_is_marked_and_never_wins():
    file = made_up(
        {f"a/ref/{cc}": {"mul": time} for cc, time in (("gcc -O0", 900), ("gcc -O1", 500), ("gcc -O3", 7))}
    )
    [table] = with_figures(file, empty=True, status="noisy").tables
    medians = [cell for cell in table.cells() if cell.row is not None]
    assert [cell.strong for cell in medians] == [False, True, False]
    assert "no more than an empty call" in medians[-1].notes[0]
    assert "empty call" in with_figures(run(), SUITE, empty=True, status="noisy").tables[0].to_latex(
        notes="none"
    )


@pytest.mark.parametrize("suite", [None, SUITE], ids=["run", "suite"])
def test_an_average_with_a_skewed_interval_keeps_two_digits(suite):
    report = with_figures(run(), suite, mean=61_700.0, mean_low=31_000.0, mean_high=280_000.0)
    assert "62,000" in map(str, report.tables[0].rows[-1])

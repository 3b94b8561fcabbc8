"""One operation of one variant over a machine's runs, with its changes found."""

from collections.abc import Sequence
from typing import NamedTuple

from kembench_dashboard import cells, charts, wording
from kembench_dashboard.page import Chart
from kembench_results.store import StoredResult
from kembench_results.tables import Cell, Column, Section, Table

RUNS = 30
LEGEND = "Medians with their 95% intervals. A diamond marks a change, and an open circle a noisy result."


class Moment(NamedTuple):
    result: StoredResult
    move: cells.Move  # From the last result before it that was not noisy.


def label(result: StoredResult, toolchain: bool) -> str:
    parts = [result.backend, result.toolchain if toolchain else "", result.revision, result.source]
    return ", ".join(filter(None, parts))


class History:
    """A line for each back end. `results` are in one unit, the oldest first."""

    def __init__(self, results: Sequence[StoredResult], unit: str) -> None:
        self.unit = unit
        results = [result for result in results if not (result.revision or _is_proposal(result))]
        self.runs = len({result.run for result in results})
        toolchains = len({result.toolchain for result in results}) > 1
        self.series: dict[str, list[Moment]] = {}
        for result in results:
            steps = self.series.setdefault(label(result, toolchains), [])
            before = next((step.result for step in reversed(steps) if step.result.status == "ok"), None)
            steps.append(Moment(result, cells.move(result, before) if before else cells.Move()))

    def tables(self, where: str, facts: Sequence[tuple[str, str]]) -> list[Table]:
        """Returns the changes, then every run. One run alone has no history."""
        if self.runs < 2:
            return []
        return [
            self._table(f"Changes in {where}", "changes", True, facts),
            self._table(f"The last {self.runs} runs of {where}", "history", False, facts),
        ]

    def _table(self, title: str, name: str, changes: bool, facts: Sequence[tuple[str, str]]) -> Table:
        columns = [*map(Column, ("Run", "Measured", "Commit")), *figure_columns(self.unit)]
        sections = [
            Section(rows, Cell(series, notes=cells.names(steps[-1].result)[1].notes))
            for series, steps in sorted(self.series.items())
            if (rows := [_row(step) for step in reversed(steps) if step.move.counts or not changes])
        ]
        return Table(title, columns, sections, [cells.ACROSS_RUNS], facts, name, "Back end")

    def charts(self, operation: str) -> list[Chart]:
        series = {
            name: [(s.result.run, s.result, s.move.label) for s in steps if s.result.median is not None]
            for name, steps in sorted(self.series.items())
        }
        timed = sorted((result for own in series.values() for _, result, _ in own), key=lambda r: r.created)
        if self.runs < 2 or not timed:
            return []
        ticks = {result.run: _commit(result, 7) or wording.day(result.created) for result in timed}
        plot = charts.history(series, ticks, "Commit, in the order of the runs", self.unit)
        return [Chart(f"Median of {operation}, run by run", plot, LEGEND)]


def _is_proposal(result: StoredResult) -> bool:
    return result.purpose == "review" or bool(result.project and result.project.pull_request)


def _commit(result: StoredResult, digits: int = 12) -> str:
    """Returns the commit of the measured code. Early runs know only kembench's own."""
    project = result.project
    return wording.commit(project.id + "-dirty" * project.dirty if project else result.commit, digits)


def figure_columns(unit: str) -> list[Column]:
    return [
        Column("Median", unit=unit, numeric=True),
        Column("Error", unit="95%", numeric=True),
        Column("Change", numeric=True),
        Column("Verdict"),
        cells.CONSTANT_TIME,
        cells.CHECKS,
    ]


def figure_cells(result: StoredResult, move: cells.Move) -> list[Cell]:
    checks = cells.checks(result.checks.items(), cells.evidence(result))
    return [cells.time([result]), cells.error(result), *move.cells(), cells.timing_leak([result]), checks]


def _row(step: Moment) -> list[Cell]:
    result = step.result
    named = [cells.run(result.run), Cell(wording.moment(result.created)), Cell(_commit(result))]
    return [*named, *figure_cells(result, step.move)]

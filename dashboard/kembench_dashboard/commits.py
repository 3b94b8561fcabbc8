"""One operation of one variant over the commits of its project, with the steps found."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from kembench_dashboard import cells, charts, history, wording
from kembench_dashboard.page import Chart
from kembench_results import analysis
from kembench_results.format.model import Commit, Method
from kembench_results.store import StoredResult
from kembench_results.tables import Cell, Column, Section, Table

MAIN_BRANCHES = ("main", "master")
RULE = (
    "A step is against the commit before it. Where one run measured both, as `kembench history` does, their "
    "launches are paired; otherwise the two 95% intervals must not overlap. Pull requests, other branches "
    "and uncommitted edits are left out."
)


class Point(NamedTuple):
    commit: Commit
    result: StoredResult
    move: cells.Move


class CommitHistory:
    """A line for each back end. `results` are in one unit, and `method_of` gives a run's method by its id."""

    def __init__(
        self, results: Sequence[StoredResult], unit: str, method_of: Callable[[str], Method]
    ) -> None:
        self.unit, self._method_of = unit, method_of
        kept = _on_one_branch([(result.project, result) for result in results if result.project])
        toolchains = len({result.toolchain for _, result in kept}) > 1
        lines: dict[str, dict[str, list[StoredResult]]] = defaultdict(lambda: defaultdict(list))
        commits = {commit.id: commit for commit, _ in kept}
        for commit, result in sorted(
            kept, key=lambda each: (each[0].committed, each[0].depth, each[1].created)
        ):
            lines[history.label(result._replace(revision=""), toolchains)][commit.id].append(result)
        self.lines = {
            name: self._points(commits, line) for name, line in sorted(lines.items()) if len(line) > 1
        }

    def _points(self, commits: dict[str, Commit], line: dict[str, list[StoredResult]]) -> list[Point]:
        moves = [cells.Move(), *(self._move(after, before) for before, after in pairwise(line.values()))]
        return [
            Point(commits[id], _best(own), move) for (id, own), move in zip(line.items(), moves, strict=True)
        ]

    def _move(self, after: list[StoredResult], before: list[StoredResult]) -> cells.Move:
        earlier = {result.run: result for result in before}
        if not (shared := [result for result in after if result.run in earlier]):
            return cells.move(_best(after), _best(before))
        head = _best(shared)
        base, unpaired = earlier[head.run], cells.move(head, earlier[head.run])
        if unpaired.ratio is None or unpaired.verdict == cells.SAME_BINARY:
            return unpaired
        ratio = analysis.ratio([head.figures], [base.figures], self._method_of(head.run))
        return cells.Move(ratio, ratio.verdict) if ratio else unpaired

    def tables(self, where: str, facts: Sequence[tuple[str, str]]) -> list[Table]:
        """Returns the steps, then every commit; or nothing if no back end was measured at two commits."""
        if not self.lines:
            return []
        return [
            self._table(f"Steps in {where}", "steps", True, facts),
            self._table(f"Commits of {where}", "commits", False, facts),
        ]

    def _table(self, title: str, name: str, steps: bool, facts: Sequence[tuple[str, str]]) -> Table:
        sections = [
            Section(rows, Cell(label))
            for label, line in self.lines.items()
            if (rows := [_row(point) for point in reversed(line) if point.move.counts or not steps])
        ]
        columns = [Column("Commit"), Column("Committed"), Column("Run"), *history.figure_columns(self.unit)]
        return Table(title, columns, sections, [RULE], facts, name, "Back end")

    def charts(self, operation: str) -> list[Chart]:
        commits = {point.commit.id: point.commit for line in self.lines.values() for point in line}
        order = sorted(commits.values(), key=lambda commit: (commit.committed, commit.depth))
        series = {
            label: [(p.commit.id, p.result, p.move.label) for p in line if p.result.median is not None]
            for label, line in self.lines.items()
        }
        if not any(series.values()):
            return []
        ticks = {commit.id: commit.id[:7] for commit in order}
        plot = charts.history(series, ticks, "Commit", self.unit)
        plot["links"] = [cells.commit(commit).link for commit in order]
        return [Chart(f"Median of {operation}, commit by commit", plot, history.LEGEND)]


def _on_one_branch(found: list[tuple[Commit, StoredResult]]) -> list[tuple[Commit, StoredResult]]:
    """Keeps the repository measured last and, in it, the main branch or else the one measured most."""
    if not found:
        return []
    repository = max(found, key=lambda each: each[1].created)[0].repository
    own = [each for each in found if each[0].repository == repository]
    branches = Counter(commit.branch for commit, _ in own if commit.branch)
    branch = max(branches, key=lambda name: (name in MAIN_BRANCHES, branches[name]), default="")
    return [each for each in own if each[0].branch in ("", branch)]


def _best(results: Sequence[StoredResult]) -> StoredResult:
    """Returns the newest result that is not noisy or, failing that, the newest."""
    return next((result for result in reversed(results) if result.status == "ok"), results[-1])


def _row(point: Point) -> list[Cell]:
    named = [
        cells.commit(point.commit),
        Cell(wording.moment(point.commit.committed)),
        cells.run(point.result.run),
    ]
    return [*named, *history.figure_cells(point.result, point.move)]

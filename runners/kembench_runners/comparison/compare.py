"""Judges the run of a comparison, and makes its table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from kembench_harness.measure.pairs import renamed_toolchains
from kembench_results.analysis import Ratio, Result
from kembench_results.errors import KembenchError
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Build
from kembench_results.format.work import CHECKED
from kembench_results.tables import Cell, Column, Section, Table, caveats, cells, provenance
from kembench_results.tables.view import RunView, other_work, work_of
from kembench_runners.comparison.choosing import Comparison, toolchains

Judgement = Literal[
    "faster",
    "slower",
    "no difference",
    "inconclusive",
    "mixed",
    "unchanged",
    "new",
    "other work",
    "failed",
    "unsupported",
    "not measured",
]
TONES: dict[Judgement, Literal["good", "bad", "muted"]] = {
    "faster": "good",
    "slower": "bad",
    "mixed": "bad",
    "failed": "bad",
    "unchanged": "muted",
}
MEANINGS = {
    "unchanged": "the operation runs the same machine code on both sides.",
    "other work": "one side checks its keys, and the other has no operation that does.",
}
CHANGES = ("faster", "slower")
# An inconclusive ratio of the averages is still named if it is this far from that of the medians.
FAR_APART = 0.05


@dataclass(frozen=True)
class Judged:
    """`ratio` is that of the medians and `mean_ratio` that of the averages. The verdict is of both."""

    base: Result | None
    head: Result
    ratio: Ratio | None
    verdict: Judgement
    mean_ratio: Ratio | None = None

    @property
    def operation(self) -> str:
        """The head's operation, or the work that both sides do under different names."""
        renamed = self.base and self.base.row.operation != self.head.row.operation
        return work_of(self.head) if renamed else self.head.row.operation

    @property
    def words(self) -> str:
        """The verdict to print, which names both statistics where they disagree."""
        if not (self.ratio and self.mean_ratio and _disagree(self.ratio, self.mean_ratio)):
            return self.verdict
        return f"median {self.ratio.verdict}, average {self.mean_ratio.verdict}"

    def exceeds(self, percent: float) -> bool:
        """Whether the median or the average is surely slower, and by over `percent` at the best estimate."""
        ratios = filter(None, (self.ratio, self.mean_ratio))
        return any(ratio.verdict == "slower" and ratio.value > 1 + percent / 100 for ratio in ratios)

    def undecided(self, percent: float) -> bool:
        """Whether it does not exceed `percent`, and yet an interval reaches above that."""
        ratios = filter(None, (self.ratio, self.mean_ratio))
        return not self.exceeds(percent) and any(ratio.straddles(1 + percent / 100) for ratio in ratios)


def _disagree(median: Ratio, mean: Ratio) -> bool:
    """Whether the verdicts differ by more than the two intervals falling on either side of 1 by chance."""
    if median.verdict == mean.verdict or mean.low is None or mean.high is None:
        return False
    apart = abs(mean.value / median.value - 1)
    if mean.verdict in CHANGES:
        return apart > (median.high or 0) / median.value - 1
    return apart > FAR_APART


def _verdict(median: Ratio | None, mean: Ratio | None) -> Judgement:
    if not median:
        return "inconclusive"
    if not mean or not _disagree(median, mean):
        return median.verdict
    if median.verdict in CHANGES:
        return "mixed"
    return mean.verdict if mean.verdict in CHANGES else "inconclusive"


def judge(view: RunView, plan: Comparison, trust_identity: bool = True) -> list[Judged]:
    """Gives each row of each pair its verdict.

    Intervals are corrected for the number of rows that get a verdict from them.
    """
    results: dict[BuildKey | None, dict[str, Result]] = {}
    for result in view.results:
        results.setdefault(BuildKey.of(result.build), {})[result.row.operation] = result
    renamed = renamed_toolchains(toolchains(plan.job), (build.toolchain.name for build in view.run.builds))

    def rows(side: BuildKey | None) -> dict[str, Result]:
        return results.get(side and side._replace(toolchain=renamed.get(side.toolchain, side.toolchain)), {})

    matched = [pair for base, head in plan.pairs for pair in _like_for_like(rows(base), rows(head))]
    if not matched:
        raise KembenchError("nothing was compared: the run holds none of the builds that were to be")

    def settled(base: Result | None, head: Result) -> Judgement | None:
        for status in (side.figures.status for side in (head, base) if side):
            if status != "ok" and status != "noisy":
                return status
        if base is None:
            return "new"
        if other_work([head], [base]):
            return "other work"
        same = base.build.binary_digest == head.build.binary_digest
        return "unchanged" if (same and trust_identity) or _timed_once(base, head) else None

    tested = sum(settled(*pair) is None for pair in matched)
    lines = []
    for base, head in matched:
        if (verdict := settled(base, head)) or not base:
            lines.append(Judged(base, head, None, verdict or "new"))
        else:
            median, mean = view.ratio([head], [base], tested), view.ratio([head], [base], tested, "mean")
            lines.append(Judged(base, head, median, _verdict(median, mean), mean))
    return lines


def _like_for_like(
    base: dict[str, Result], head: dict[str, Result]
) -> Iterator[tuple[Result | None, Result]]:
    """Yields each of the head's rows with the base's that does the same work, or else has the same name.

    A row without key checks is left out where only its twin with them has a match.
    """
    theirs, own = ({work_of(result): result for result in side.values()} for side in (base, head))
    for name, result in own.items():
        if name in theirs or CHECKED.get(name) not in theirs.keys() & own.keys():
            yield theirs.get(name) or base.get(result.row.operation), result


def _timed_once(base: Result, head: Result) -> bool:
    first, second = (row.build if row.timed_as is None else row.timed_as for row in (base.row, head.row))
    return first == second and base.row.build != head.row.build


def nothing_compared(lines: Sequence[Judged]) -> str:
    """Why a comparison says nothing about speed, or an empty text if it does. A new build has its figures."""
    if any(line.ratio or line.verdict in ("unchanged", "new") for line in lines):
        return ""
    return f"nothing was compared: {summary(lines) or 'there are no rows'}"


def summary(lines: Sequence[Judged]) -> str:
    verdicts = [line.verdict for line in lines]
    return ", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in dict.fromkeys(verdicts))


def _heading(base: Build | None, head: Build) -> str:
    """Names each side by what tells it from the other."""
    if base is None:
        return BuildKey.of(head).name
    first, second = ((key.name, key.toolchain, key.revision) for key in map(BuildKey.of, (base, head)))
    differing = [index for index in range(3) if first[index] != second[index]]
    sides = (" ".join(filter(None, (side[index] for index in differing))) for side in (second, first))
    return ("" if 0 in differing else f"{second[0]}: ") + " against ".join(sides)


def table(view: RunView, lines: Sequence[Judged]) -> Table:
    units = {line.head.figures.unit for line in lines}
    unit = next(iter(units)) if len(units) == 1 else ""
    several = len({line.head.build.toolchain.name for line in lines}) > 1

    def median(result: Result | None) -> Cell:
        if result is None:
            return Cell()
        cell = cells.figure(result.figures, result.figures.median)
        return replace(
            cell,
            row=view.index(result),
            suffix="" if unit or cell.value is None else f" {result.figures.unit}",
        )

    sections: dict[tuple[BuildKey | None, BuildKey], list[Judged]] = {}
    for line in lines:
        sections.setdefault(
            (BuildKey.of(line.base.build) if line.base else None, BuildKey.of(line.head.build)), []
        ).append(line)
    drawn = []
    for group in sections.values():
        builds = [result.build for result in (group[0].head, group[0].base) if result]
        notes = [note for build in builds for note in cells.security_notes(view.run.variants[build.variant])]
        notes += _build_notes(builds)
        notes += caveats.timing_remarks(
            [r for line in group for r in (line.head, line.base) if r and _leaks(r)]
        )
        title = _heading(builds[1] if len(builds) > 1 else None, builds[0])
        rows = [
            [
                Cell(line.operation, notes=cells.row_notes(line.head.figures)),
                median(line.base),
                median(line.head),
                *(cells.number(value, 3) for value in _bounds(line.ratio)),
                cells.number(line.mean_ratio.value if line.mean_ratio else None, 3),
                Cell(line.words, tone=TONES.get(line.verdict)),
            ]
            for line in group
        ]
        chain, vectors = builds[0].toolchain.name, dict.fromkeys(b.vector_code or "unknown" for b in builds)
        details = [chain] if several and chain not in title else []
        details += [f"vector code {' against '.join(vectors)}"] if len(vectors) > 1 else []
        drawn.append(Section(rows, Cell(title, notes=tuple(notes)), "; ".join(details)))
    columns = [
        Column("Operation"),
        Column("Base", unit=unit, numeric=True),
        Column("Head", unit=unit, numeric=True),
        *(Column(title, "Head / base", numeric=True) for title in ("Ratio", "Low", "High", "Average")),
        Column("Verdict"),
    ]
    notes = [f"{summary(lines)}. The intervals hold together with 95% confidence."]
    if any(line.mean_ratio for line in lines):
        notes.append("Ratio, Low and High are of the medians, and Average is the ratio of the averages.")
    notes += [f"{word}: {text}" for word, text in MEANINGS.items() if any(e.verdict == word for e in lines)]
    return Table("Comparison", columns, drawn, notes, provenance.facts(view), "comparison", "Builds")


def _build_notes(builds: Sequence[Build]) -> list[str]:
    """Returns the notes on the head and the base. One that holds for only one of them names that side."""
    works = {cells.timed_work(build) for build in builds}
    sides: dict[str, list[str]] = {}
    for side, build in zip(("Head", "Base"), builds, strict=False):
        for note in filter(
            None, (*cells.build_notes(build), cells.timed_work(build) if len(works) > 1 else "")
        ):
            sides.setdefault(note, []).append(f"{side}, {BuildKey.of(build).name}")
    return [
        note if len(own) == len(builds) else type(note)(f"{own[0]}: {note}") for note, own in sides.items()
    ]


def _leaks(result: Result) -> bool:
    return result.build.constant_time_of(result.row.operation).outcome == "leak"


def _bounds(ratio: Ratio | None) -> tuple[float | None, ...]:
    return (ratio.value, ratio.low, ratio.high) if ratio else (None, None, None)

"""A run with its figures worked out, and the look-ups that tables need."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from kembench_results import analysis
from kembench_results.analysis import Ratio, Result
from kembench_results.analysis.screening import Floats
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Build, Run
from kembench_results.format.runfile import RunFile
from kembench_results.format.work import PLAIN, work
from kembench_results.tables.number_format import USUAL, NumberFormat

# The statistics that a ratio reads and that are not shares of the median.
SIGNED = ("median", "mean", "ci_low", "ci_high", "mean_low", "mean_high")
BY_INPUT = ("input_medians", "input_means")


class Setting(NamedTuple):
    """What two builds must share for one to be the other's baseline."""

    backend: str
    toolchain: str
    revision: str

    @classmethod
    def of(cls, build: Build) -> Self:
        return cls(build.backend, build.toolchain.name, build.revision)


def scaled(result: Result, factor: float) -> Result:
    """Returns the result as a term with a factor, which is negative if the term is subtracted."""
    if factor == 1:
        return result
    figures = result.figures
    signed = {name: value * factor for name in SIGNED if (value := getattr(figures, name)) is not None}
    inputs: dict[str, Any] = {
        name: tuple(cost * abs(factor) for cost in getattr(figures, name)) for name in BY_INPUT
    }
    launches = {launch: median * factor for launch, median in figures.launch_medians.items()}
    return replace(result, figures=replace(figures, launch_medians=launches, **signed, **inputs))


def _key(result: Result) -> tuple[str, ...]:
    build = result.build
    return build.variant, build.backend, build.toolchain.name, build.revision, result.row.operation


def work_of(result: Result) -> str:
    return work(result.row.operation, result.build.validates_inputs)


def other_work(head: Sequence[Result], base: Sequence[Result]) -> bool:
    """Whether two sides name the same operations, but only one of them checks keys there."""
    if len({result.build.validates_inputs for result in (*head, *base)}) < 2:
        return False
    named = [sorted(result.row.operation for result in side) for side in (head, base)]
    return named[0] == named[1] and sorted(map(work_of, head)) != sorted(map(work_of, base))


class RunView:
    """A run with its statistics. Analysing takes time, so make one view and draw every table from it.

    Tables read no samples. So stored `results` will do, over a run whose rows have lost theirs; box
    plots then draw `sketches`, evenly spaced quantiles of each result's kept samples, which may be packed
    as the store keeps them.
    """

    def __init__(
        self,
        run: Run,
        id: str = "",
        results: Sequence[Result] | None = None,
        sketches: Sequence[Sequence[float] | bytes] | None = None,
    ) -> None:
        self.run, self.id, self._sketches = run, id, sketches
        self.results = analysis.analyse(run) if results is None else results
        self.number_format = USUAL
        self._best: RunView | None = None
        self._in_time: Callable[[], RunView] | None = None
        self._indices = {_key(result): index for index, result in enumerate(self.results)}

    @classmethod
    def of(cls, file: RunFile, unit: str | None = None) -> Self:
        return cls(file.run, file.id, analysis.analyse(file.run, unit))

    def shown(
        self, number_format: NumberFormat, best: "RunView", in_time: Callable[[], "RunView"] | None
    ) -> Self:
        """Returns a copy with this format, which takes its ratios from the run in its `best` unit."""
        view = copy(self)
        view.number_format, view._best, view._in_time = number_format, best, in_time
        return view

    @cached_property
    def in_time(self) -> "RunView":
        """The same run in nanoseconds, if its counter allows; otherwise this view."""
        return self._in_time() if self._in_time else self

    def name(self, variant: str) -> str:
        return (self.run.variants[variant].title if self.number_format.titles else "") or variant

    @cached_property
    def settings(self) -> list[Setting]:
        return list(dict.fromkeys(map(Setting.of, self.run.builds)))

    @cached_property
    def operations(self) -> dict[str, str]:
        """The run's operations, by their names in lower case."""
        return {result.row.operation.lower(): result.row.operation for result in self.results}

    def find(self, variant: str, setting: Setting, operation: str) -> Result | None:
        index = self._indices.get((variant, *setting, operation))
        return None if index is None else self.results[index]

    def index(self, result: Result) -> int:
        return self._indices[_key(result)]

    def distribution(self, result: Result) -> Floats:
        if self._sketches is None:
            return analysis.kept_samples(self.run, result)
        sketch = self._sketches[self.index(result)]
        return np.asarray(np.frombuffer(sketch, "<f4") if isinstance(sketch, bytes) else sketch, np.float64)

    def baseline(self, result: Result) -> Result | None:
        """Returns the row of the variant's baseline, built the same way, that does the same work.

        Failing that, it is the row of the same operation, to which there is no `ratio`.
        """
        place = BuildKey.of(result.build).baseline(self.run.variants[result.build.variant].baseline)
        if not place:
            return None
        done = work_of(result)
        names = dict.fromkeys((result.row.operation, done, PLAIN.get(done, done)))
        rows = [row for name in names if (row := self.find(place.variant, Setting(*place[1:]), name))]
        alike = [row for row in rows if work_of(row) == done or row.row.operation == result.row.operation]
        return min(alike, key=lambda row: work_of(row) != done, default=None)

    def factor(self, result: Result) -> float:
        """Returns the factor by which one of this view's results has been `scaled`."""
        own = self.results[self.index(result)].figures.median
        return (result.figures.median or 0) / own if own else 1

    def _twin(self, result: Result, factor: float) -> Result:
        return scaled(self.results[self.index(result)], factor)

    def ratio(
        self,
        head: Sequence[Result],
        base: Sequence[Result],
        comparisons: int = 1,
        statistic: Literal["median", "mean"] = "median",
    ) -> Ratio | None:
        """Returns the sum of `head` over the sum of `base`; None without a median, one unit and one work."""
        if other_work(head, base):
            return None
        if self._best and self._best.results is not self.results:
            best = self._best
            twins = ([best._twin(result, self.factor(result)) for result in side] for side in (head, base))
            if found := self._best.ratio(next(twins), next(twins), comparisons, statistic):
                return found
        if len({result.figures.unit for result in (*head, *base)}) > 1:
            return None
        sides = [r.figures for r in head], [r.figures for r in base]
        return analysis.ratio(*sides, self.run.method, comparisons, statistic)

"""The rows, settings and unit of one run that a user has chosen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from kembench_results import analysis, suites
from kembench_results.errors import UsageError, unknown
from kembench_results.format.runfile import RunFile
from kembench_results.tables import anonymity, choice
from kembench_results.tables.number_format import NumberFormat, unit_and_scale
from kembench_results.tables.view import RunView, Setting

# A submitted run brings both its suite and its toolchains, and the work is their product.
MAX_CELLS_DRAWN = 50_000
MAX_SETTINGS = 100


class Analysed(NamedTuple):
    """A run's figures in any of its `units`. `view(None)` gives the best unit."""

    view: Callable[[str | None], RunView]
    units: Sequence[str]


@dataclass
class Selection:
    """A run with a user's choices. The sequences are names or wildcards; `keep` filters the settings."""

    suite: suites.Suite | None
    run: RunFile | Analysed
    unit: str | None = None
    backends: Sequence[str] = ()
    selectors: Sequence[str] = ()
    operations: Sequence[str] = ()
    keep: Callable[[Setting], bool] = bool
    intervals: bool = False
    titles: bool = False
    anonymous: bool = False

    def __post_init__(self) -> None:
        if self.suite and (self.selectors or self.operations):
            raise UsageError("a suite chooses its own rows; use --table or --backend with it")
        if self.anonymous and isinstance(self.run, RunFile):
            self.run = anonymity.anonymous(self.run)
        self._verdicts: dict[Setting, list[suites.claims.JudgedClaim]] = {}
        self._readers: dict[Setting, suites.reading.Reader] = {}

    @cached_property
    def _analysed(self) -> Analysed:
        run = self.run
        return (
            Analysed(partial(RunView.of, run), analysis.units(run.run)) if isinstance(run, RunFile) else run
        )

    @cached_property
    def judged(self) -> RunView:
        """The run in its best unit. Verdicts use this, so that they do not change with the unit shown."""
        return self._analysed.view(None)

    @cached_property
    def view(self) -> RunView:
        """The run in the unit that the user asks for, or else in the suite's if its counter allows."""
        units = self._analysed.units
        wanted = (self.unit or "").lower() or (self.suite.file.unit if self.suite else None)
        unit, scale = unit_and_scale(wanted, units)
        if not self.unit and unit not in units:
            unit = None
        view = self._analysed.view(unit) if unit and unit != units[0] else self.judged
        shown = {result.figures.unit for result in view.results}
        if self.unit and scale and all(NumberFormat(scale).scaled(own)[1] == own for own in shown):
            raise UsageError(f"this run cannot be shown in {self.unit}, only in {', '.join(units)}")
        titles = self.titles or bool(self.suite and self.suite.file.titles)
        in_time = partial(self._analysed.view, "ns") if "ns" in units and shown != {"ns"} else None
        return view.shown(NumberFormat(scale, self.intervals, titles), self.judged, in_time)

    @cached_property
    def rows(self) -> list[analysis.Result]:
        chosen = choice.rows(self.view, self.selectors, self.operations, self.backends)
        return [result for result in chosen if self.keep(Setting.of(result.build))]

    @cached_property
    def shown(self) -> list[analysis.Result]:
        """The rows that the report rests on: with a suite, only those that it reads."""
        read: set[int] = set()
        for reader in self.readers:
            for formula in reader.suite.formulas:
                sides = filter(None, (reader.head(formula), reader.base(formula)))
                read.update(self.view.index(result) for side in sides for result in side.results)
        return [self.view.results[index] for index in sorted(read)] or self.rows

    @cached_property
    def settings(self) -> list[Setting]:
        """The back ends and toolchains for which the suite is drawn."""
        known = {setting.backend.lower() for setting in self.judged.settings}
        wanted = [backend.lower() for backend in self.backends]
        for backend in wanted:
            if backend not in known:
                raise unknown("back end of this run:", backend, known)
        settings = suites.reading.settings(self.suite, self.judged) if self.suite else []
        return list(filter(self.keep, [s for s in settings if s.backend.lower() in wanted] or settings))

    @cached_property
    def readers(self) -> list[suites.reading.Reader]:
        """A reader of the suite for each of the settings. Without a suite there is none."""
        if self.suite is None:
            return []
        most = min(MAX_SETTINGS, MAX_CELLS_DRAWN // len(self.suite.formulas))
        if len(self.settings) > most:
            raise UsageError(
                f"a suite like this is drawn for at most {most} back ends and toolchains at once, "
                f"but the run has {len(self.settings)}; choose among them"
            )
        self._readers = {each: suites.reading.Reader(self.suite, self.view, each) for each in self.settings}
        return list(self._readers.values())

    def judge(self, setting: Setting) -> suites.reading.Reader:
        """Returns a reader in the best unit: if possible that of the tables, which keeps what it read."""
        assert self.suite
        shown = self._readers.get(setting)
        if shown and shown.view.results is self.judged.results:
            return shown
        return suites.reading.Reader(self.suite, self.judged, setting)

    def verdicts(self, setting: Setting) -> list[suites.claims.JudgedClaim]:
        """Returns the suite's claims, judged on one setting."""
        if setting not in self._verdicts:
            self._verdicts[setting] = suites.claims.judged_by(self.judge(setting)) if self.suite else []
        return self._verdicts[setting]

    def tally(self, setting: Setting) -> dict[str, int]:
        """Counts the claims that the paper states, by their verdicts."""
        return suites.claims.tally(self.verdicts(setting))

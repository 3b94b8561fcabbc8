"""The tables and figures of one or more runs, for the command line, the API and the dashboard alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, TypeVar, get_args

from kembench_results import analysis, suites
from kembench_results.charts import Figure
from kembench_results.charts import standard as any_run
from kembench_results.errors import UsageError, unknown
from kembench_results.format.model import Unit
from kembench_results.format.runfile import RunFile
from kembench_results.report.selection import Selection
from kembench_results.tables import Table, beside, choice, setup, standard
from kembench_results.tables.number_format import SCALES
from kembench_results.tables.view import RunView, Setting

Drawn = TypeVar("Drawn", Table, Figure)
Heading = tuple[str, str, str, str]  # A run's heading, then a setting.

MAX_RUNS = 16


def check_choices(unit: str | None, headings: Sequence[str], runs: int) -> None:
    known = (*get_args(Unit), *SCALES)
    if unit and unit.lower() not in known:
        raise unknown("unit", unit, known)
    if headings and not len(set(headings)) == len(headings) == runs:
        raise UsageError(f"give a different --heading for each of the {runs} runs, or none")
    if runs > MAX_RUNS:
        raise UsageError(f"at most {MAX_RUNS} runs can stand side by side")


@dataclass
class Report(Selection):
    """Draws a selection. Runs `beside` it become further columns, as do the settings with `across`."""

    beside: Sequence[RunFile] = ()
    headings: Sequence[str] = ()
    across: str = ""
    columns: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_choices(self.unit, self.headings, 1 + len(self.beside))
        super().__post_init__()

    @cached_property
    def runs(self) -> dict[str, Selection]:
        """The same choices on each run, by the heading of its columns."""
        if not self.beside:
            return {self.headings[0] if self.headings else "": self}
        choices: dict[str, Any] = {field.name: getattr(self, field.name) for field in fields(Selection)}
        del choices["run"]
        others = [Selection(run=run, **choices) for run in self.beside]
        for other in others:
            assert isinstance(other.run, RunFile)
            other.run = replace(other.run, run=beside.with_claims(other.run.run, self.judged.run))
        views = [each.judged for each in (self, *others)]
        if len({view.id for view in views}) < len(views):
            raise UsageError("one run is given twice")
        return dict(zip(self.headings or beside.headings(views), (self, *others), strict=True))

    @property
    def prefix(self) -> str:
        """What the names of the suite's tables and figures start with."""
        return f"{self.suite.name}-" if self.suite else ""

    def _as_columns(self, across: str = "") -> set[str]:
        """Returns the parts of a setting that head columns, and so name no table or row."""
        chosen = {self.across or across} & {"toolchain", "backend"}
        return {*chosen, "toolchain"} if self.beside else chosen

    def _side_by_side(self, tables: dict[Heading, Table], keys: int | None = None) -> Table:
        if len(tables) == 1:
            return next(iter(tables.values()))
        varying = [index for index in range(4) if len({heading[index] for heading in tables}) > 1]
        named = {", ".join(filter(None, (heading[i] for i in varying))): t for heading, t in tables.items()}
        table = beside.beside(named, keys)
        warnings = beside.other_sources([(each.view, each.shown) for each in self.runs.values()])
        return replace(table, notes=[*warnings, *table.notes])

    @cached_property
    def tables(self) -> list[Table]:
        """The suite's tables or, without a suite, the time of each row."""
        if self.suite is None:
            return [self._times] if self.rows else []
        found: dict[str, dict[Heading, Table]] = {}
        for heading, selection in self.runs.items():
            for reader in selection.readers:
                for grid in self.suite.tables:
                    across, setting = self._as_columns(grid.across), reader.setting
                    if table := suites.grids.table(grid, reader, across):
                        # What does not depend on the back end, or was not measured, comes once.
                        own = setting if reader.by_backend(grid.formulas) else setting._replace(backend="")
                        place = (heading, *own) if across and table.stem else ("", "", "", "")
                        found.setdefault(table.name, {}).setdefault(place, table)
        further = self.suite.file.with_paths and self.rows and self.suite.leaves_out(self.view.run)
        drawn = [self._side_by_side(tables, keys=1) for tables in found.values()]
        return [*drawn, self._times] if further else drawn

    @cached_property
    def _times(self) -> Table:
        by_backend = self.across == "backend"
        return self._standard(partial(standard.run_table, backend=not by_backend), by_backend)

    @cached_property
    def resources(self) -> Table:
        return self._standard(standard.resources_table)

    def _standard(
        self, draw: Callable[[RunView, Sequence[analysis.Result]], Table], by_backend: bool = False
    ) -> Table:
        if not self._as_columns():
            return draw(self.view, self.rows)
        groups: dict[Heading, list[analysis.Result]] = {}
        for heading, selection in self.runs.items():
            for result in selection.rows:
                backend, toolchain, revision = Setting.of(result.build)
                key = (heading, backend if by_backend else "", toolchain, revision)
                groups.setdefault(key, []).append(result)
        return self._side_by_side({key: draw(self.runs[key[0]].view, rows) for key, rows in groups.items()})

    def _separately(self, draw: Callable[[Selection, suites.reading.Reader], Iterable[Drawn]]) -> list[Drawn]:
        """Draws each run and setting apart. The names of later runs' items carry the run's heading."""
        found: dict[str, Drawn] = {}
        for number, (heading, selection) in enumerate(self.runs.items()):
            for item in (item for reader in selection.readers for item in draw(selection, reader)):
                name, stem = (
                    suites.grids.slug(text, heading if number else "") for text in (item.name, item.stem)
                )
                title = f"{item.title} on {heading}" if self.beside else item.title
                found.setdefault(name, replace(item, name=name, stem=stem, title=title))
        return list(found.values())

    def _verdict_tables(self, draw: Callable[..., Table]) -> list[Table]:
        return self._separately(
            lambda own, reader: [draw(own.judge(reader.setting), own.verdicts(reader.setting))]
        )

    @cached_property
    def claims(self) -> list[Table]:
        return self._verdict_tables(suites.verdicts.claims_table) if self.suite and self.suite.claims else []

    @cached_property
    def cases(self) -> list[Table]:
        return self._verdict_tables(suites.verdicts.cases_table) if self.claims else []

    @cached_property
    def published(self) -> list[Table]:
        return suites.grids.published_tables(self.suite) if self.suite else []

    @cached_property
    def figures(self) -> list[Figure]:
        return self._separately(lambda _, reader: suites.charts.figures(reader))

    def figure(self, name: str | None = None) -> Figure:
        """Returns a figure of the suite, or one that any run gives; by default the first."""
        name = (name or (self.figures[0].name if self.figures else "bars")).lower()
        if name in any_run.FIGURES and not any(f.name.startswith(self.prefix + name) for f in self.figures):
            if self.beside:
                raise UsageError(f"the figure {name} shows one run; draw each run's apart")
            return any_run.figure(name, self.view, self.rows)
        first, *others = choice.named(self.figures, name, self.prefix, "figure", any_run.FIGURES)
        if others:
            raise UsageError(f"{name} could be {first.name} or {others[0].name}; name one, or give --backend")
        return first

    def setup(self, full: bool = False) -> str:
        """Returns the set-up paragraph of a paper: a few sentences, or the `full` method."""
        return setup.paragraph({name: (each.view, each.shown) for name, each in self.runs.items()}, full)

    def named(self, names: Sequence[str] = ()) -> list[Table]:
        """Returns the tables that a user names; by default the main ones and the verdicts."""
        chosen = {} if names else {table.name: table for table in (*self.tables, *self.claims)}
        for name in map(str.lower, names):
            available = self.published if name.endswith("published") else []
            available = available or [*self.tables, *self.claims, *self.cases, self._times, self.resources]
            pattern = "*-published" if name == "published" else name
            chosen.update({t.name: t for t in choice.named(available, pattern, self.prefix, "table")})
        return choice.columns(list(chosen.values()), self.columns)

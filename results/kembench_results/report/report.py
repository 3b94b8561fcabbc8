"""Everything that is drawn from a run, for the command line, the API and the dashboard alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import NamedTuple, TypeVar, get_args

from kembench_results import analysis, render
from kembench_results.charts import Figure
from kembench_results.charts import standard as any_run
from kembench_results.errors import UsageError, unknown
from kembench_results.format.model import Unit
from kembench_results.format.runfile import RunFile
from kembench_results.render import macros
from kembench_results.render.latex import PLAIN
from kembench_results.render.sheet import Style
from kembench_results.suites import charts, claims, layout, reading, verdicts
from kembench_results.suites.claims import Finding
from kembench_results.suites.suite import Suite
from kembench_results.tables import Table, anonymity, beside, choice, look, numbers, setup, standard, tidy
from kembench_results.tables.view import RunView, Setting

Drawn = TypeVar("Drawn", Table, Figure)
Heading = tuple[str, str, str, str]  # A run's, with a setting.

# A submitted run brings both its suite and its toolchains, and the work is their product.
MAX_CELLS_DRAWN = 50_000
MAX_SETTINGS = 100
MAX_RUNS = 16


class Analysed(NamedTuple):
    """A run's figures in any of its `units`. `view(None)` gives the best unit."""

    view: Callable[[str | None], RunView]
    units: Sequence[str]


def check_choices(unit: str | None, headings: Sequence[str], runs: int) -> None:
    known = (*get_args(Unit), *look.SCALES)
    if unit and unit.lower() not in known:
        raise unknown("unit", unit, known)
    if headings and not len(set(headings)) == len(headings) == runs:
        raise UsageError(f"give a different --heading for each of the {runs} runs, or none")
    if runs > MAX_RUNS:
        raise UsageError(f"at most {MAX_RUNS} runs can stand side by side")


@dataclass
class Report:
    """The sequences are names or wildcards as a user typed them; `keep` picks among the settings.

    Runs `beside` the first become further columns of its tables, as do the settings with `across`.
    """

    suite: Suite | None
    run: RunFile | Analysed
    unit: str | None = None
    backends: Sequence[str] = ()
    selectors: Sequence[str] = ()
    operations: Sequence[str] = ()
    keep: Callable[[Setting], bool] = bool
    beside: Sequence[RunFile] = ()
    headings: Sequence[str] = ()
    across: str = ""
    columns: Sequence[str] = ()
    intervals: bool = False
    titles: bool = False
    anonymous: bool = False

    def __post_init__(self) -> None:
        if self.suite and (self.selectors or self.operations):
            raise UsageError("a suite chooses its own rows; use --table or --backend with it")
        check_choices(self.unit, self.headings, 1 + len(self.beside))
        if self.anonymous and isinstance(self.run, RunFile):
            self.run = anonymity.anonymous(self.run)

    @cached_property
    def _analysed(self) -> Analysed:
        run = self.run
        return (
            Analysed(partial(RunView.of, run), analysis.units(run.run)) if isinstance(run, RunFile) else run
        )

    @cached_property
    def judged(self) -> RunView:
        """Verdicts always use the run's best unit, so that they do not change with the unit shown."""
        return self._analysed.view(None)

    @cached_property
    def view(self) -> RunView:
        """In the unit that the user asks for, or else in the suite's if the run's counter allows."""
        units = self._analysed.units
        wanted = (self.unit or "").lower() or (self.suite.file.unit if self.suite else None)
        unit, scale = look.unit_and_scale(wanted, units)
        if not self.unit and unit not in units:
            unit = None
        view = self._analysed.view(unit) if unit and unit != units[0] else self.judged
        shown = {result.figures.unit for result in view.results}
        if self.unit and scale and all(look.NumberFormat(scale).scaled(own)[0] == 1 for own in shown):
            raise UsageError(f"this run cannot be shown in {self.unit}, only in {', '.join(units)}")
        titles = self.titles or bool(self.suite and self.suite.file.titles)
        return view.shown(look.NumberFormat(scale, self.intervals, titles), self.judged)

    @cached_property
    def runs(self) -> dict[str, "Report"]:
        """A report of each run alone, by the heading of its columns."""
        if not self.beside:
            return {self.headings[0] if self.headings else "": self}
        alone = [replace(self, run=run, beside=(), headings=()) for run in (self.run, *self.beside)]
        for report in alone[1:]:
            if isinstance(self.run, RunFile) and isinstance(report.run, RunFile):
                report.run = replace(report.run, run=beside.with_claims(report.run.run, self.run.run))
        if len({report.judged.id for report in alone}) < len(alone):
            raise UsageError("one run is given twice")
        return dict(
            zip(self.headings or beside.headings([each.judged for each in alone]), alone, strict=True)
        )

    @cached_property
    def rows(self) -> list[analysis.Result]:
        chosen = choice.rows(self.view, self.selectors, self.operations, self.backends)
        return [result for result in chosen if self.keep(Setting.of(result.build))]

    @cached_property
    def shown(self) -> list[analysis.Result]:
        """The rows that the report rests on: with a suite, only those that it reads."""
        if self.suite is None:
            return self.rows
        read: set[int] = set()
        for setting in self._drawn_settings():
            reader = reading.Reader(self.suite, self.view, setting)
            sides = (side for f in self.suite.formulas for side in (reader.head(f), reader.base(f)) if side)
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
        settings = reading.settings(self.suite, self.judged) if self.suite else []
        return list(filter(self.keep, [s for s in settings if s.backend.lower() in wanted] or settings))

    def _drawn_settings(self) -> list[Setting]:
        most = min(MAX_SETTINGS, MAX_CELLS_DRAWN // len(self.suite.formulas)) if self.suite else MAX_SETTINGS
        if len(self.settings) > most:
            raise UsageError(
                f"a suite like this is drawn for at most {most} back ends and toolchains at once, "
                f"but the run has {len(self.settings)}; choose among them"
            )
        return self.settings

    def _hidden(self, across: str = "") -> set[str]:
        """The parts of a setting that head columns, and so name no table or row."""
        chosen = {self.across or across} & {"toolchain", "backend"}
        return {*chosen, "toolchain"} if self.beside else chosen

    def _together(self, tables: dict[Heading, Table], keys: int | None = None) -> Table:
        if len(tables) == 1:
            return next(iter(tables.values()))
        varying = [index for index in range(4) if len({heading[index] for heading in tables}) > 1]
        named = {", ".join(filter(None, (heading[i] for i in varying))): t for heading, t in tables.items()}
        table = beside.beside(named, keys)
        warnings = beside.other_sources([(report.view, report.shown) for report in self.runs.values()])
        return replace(table, notes=[*warnings, *table.notes])

    @cached_property
    def tables(self) -> list[Table]:
        """The suite's tables or, without a suite, the time of each row."""
        if self.suite is None:
            return [self._times] if self.rows else []
        found: dict[str, dict[Heading, Table]] = {}
        for heading, report in self.runs.items():
            for setting in report._drawn_settings():
                reader = reading.Reader(self.suite, report.view, setting)
                for grid in self.suite.tables:
                    hidden = self._hidden(grid.across)
                    if table := layout.table(grid, reader, hidden):
                        # What does not depend on the back end, or was not measured, comes once.
                        own = setting if reader.is_free(grid.formulas) else setting._replace(backend="")
                        place = (heading, *own) if hidden and table.stem else ("", "", "", "")
                        found.setdefault(table.name, {}).setdefault(place, table)
        return [self._together(tables, keys=1) for tables in found.values()]

    @cached_property
    def _times(self) -> Table:
        by_backend = self.across == "backend"
        return self._standard(partial(standard.run_table, backend=not by_backend), by_backend)

    def _standard(
        self, draw: Callable[[RunView, Sequence[analysis.Result]], Table], by_backend: bool = False
    ) -> Table:
        if not self._hidden():
            return draw(self.view, self.rows)
        groups: dict[Heading, list[analysis.Result]] = {}
        for heading, report in self.runs.items():
            for result in report.rows:
                backend, toolchain, revision = Setting.of(result.build)
                groups.setdefault((heading, backend if by_backend else "", toolchain, revision), []).append(
                    result
                )
        tables = {key: draw(self.runs[key[0]].view, rows) for key, rows in groups.items()}
        return self._together(tables)

    def _each(
        self, draw: Callable[[Suite, RunView, Setting], list[Drawn]], judged: bool = False
    ) -> list[Drawn]:
        """For each run and setting apart. Those of the runs beside the first carry their heading."""
        found: dict[str, Drawn] = {}
        for number, (heading, report) in enumerate(self.runs.items()):
            for setting in report._drawn_settings() if self.suite else ():
                assert self.suite
                for item in draw(self.suite, report.judged if judged else report.view, setting):
                    name, stem = (
                        layout.slug(text, heading if number else "") for text in (item.name, item.stem)
                    )
                    title = f"{item.title} on {heading}" if self.beside else item.title
                    found.setdefault(name, replace(item, name=name, stem=stem, title=title))
        return list(found.values())

    @cached_property
    def claims(self) -> list[Table]:
        return self._verdicts(
            lambda suite, view, setting: verdicts.claims_table(
                suite, view, setting, self._findings(suite, view, setting)
            )
        )

    @cached_property
    def cases(self) -> list[Table]:
        return self._verdicts(verdicts.cases_table)

    @cached_property
    def _found(self) -> dict[tuple[RunView, Setting], list[Finding]]:
        return {}

    def _findings(self, suite: Suite, view: RunView, setting: Setting) -> list[Finding]:
        if (view, setting) not in self._found:
            self._found[view, setting] = claims.judge(suite, view, setting)
        return self._found[view, setting]

    def _verdicts(self, draw: Callable[[Suite, RunView, Setting], Table]) -> list[Table]:
        return self._each(lambda *of: [draw(*of)], judged=True) if self.suite and self.suite.claims else []

    @cached_property
    def published(self) -> list[Table]:
        return layout.published_tables(self.suite) if self.suite else []

    @cached_property
    def resources(self) -> Table:
        return self._standard(standard.resources_table)

    @cached_property
    def figures(self) -> list[Figure]:
        return self._each(charts.figures)

    def figure(self, name: str | None = None) -> Figure:
        """One of the suite's, or of those that any run gives; by default the first."""
        name = (name or (self.figures[0].name if self.figures else "bars")).lower()
        prefix = f"{self.suite.name}-" if self.suite else ""
        if name in any_run.FIGURES and not any(
            figure.name.startswith(prefix + name) for figure in self.figures
        ):
            if self.beside:
                raise UsageError(f"the figure {name} shows one run; draw each run's apart")
            return any_run.figure(name, self.view, self.rows)
        first, *others = choice.named(self.figures, name, prefix, "figure", any_run.FIGURES)
        if others:
            raise UsageError(f"{name} could be {first.name} or {others[0].name}; name one, or give --backend")
        return first

    @property
    def setup(self) -> str:
        """The paragraph for a paper."""
        return setup.paragraph({heading: (each.view, each.shown) for heading, each in self.runs.items()})

    def tally(self, setting: Setting) -> dict[str, int]:
        """How many of the claims that the paper states have each verdict."""
        return claims.tally(self._findings(self.suite, self.judged, setting)) if self.suite else {}

    def named(self, names: Sequence[str] = ()) -> list[Table]:
        """The tables that a user names; by default the main ones and the verdicts."""
        chosen = {} if names else {table.name: table for table in (*self.tables, *self.claims)}
        for name in map(str.lower, names):
            available = self.published if name.endswith("published") else []
            if not available:
                usual = [self._times, self.resources]
                available = [*self.tables, *self.claims, *self.cases, *usual]
            prefix = f"{self.suite.name}-" if self.suite else ""
            found = choice.named(available, "*-published" if name == "published" else name, prefix, "table")
            chosen.update({table.name: table for table in found})
        return choice.columns(list(chosen.values()), self.columns)

    def numbers(self) -> Iterator[macros.Named]:
        """Every figure by name. With several runs, each run's are also under its heading."""
        for number, (heading, report) in enumerate(self.runs.items()):
            for name, cell in chain(numbers.of_run(report.view, report.rows), report._own_numbers()):
                if not number:
                    yield name, cell
                if heading:
                    yield macros.name(heading, name), cell
        for table in self.tables if self.suite else ():
            assert self.suite
            yield from macros.of_table(table, table.name.removeprefix(f"{self.suite.name}-"))

    def _own_numbers(self) -> Iterator[macros.Named]:
        """The suite's `[[number]]`s, for the first toolchain. Without a back end, a name means the first."""
        for setting in self.settings if self.suite else ():
            assert self.suite
            if setting[1:] == self.settings[0][1:]:
                reader = reading.Reader(self.suite, self.view, setting)
                for backend in ("", setting.backend) if setting == self.settings[0] else (setting.backend,):
                    yield from layout.numbers(reader, backend)

    def export(
        self, format: str, names: Sequence[str] = (), standalone: bool = False, style: Style = PLAIN
    ) -> str:
        """Without a suite, names or columns, CSV and JSON are tidy: one record for each row of each run."""
        if format == "macros":
            return macros.define(self.numbers())
        if format in ("csv", "json") and not (self.suite or names or self.across or self.columns):
            return self.tidy(format)
        return render.render(self.named(names), format, standalone=standalone, style=style)

    def tidy(self, format: str) -> str:
        first, *others = ((report.view, report.rows) for report in self.runs.values())
        return (tidy.tidy_csv if format == "csv" else tidy.tidy_json)(*first, others)

    def samples(self) -> Iterator[str]:
        """Every sample of every run, as CSV."""
        for number, report in enumerate(self.runs.values()):
            yield from islice(tidy.samples_csv(report.view, report.rows), 1 if number else 0, None)

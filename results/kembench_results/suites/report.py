"""Everything that is drawn from one run, for the command line, the API and the dashboard alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

from kembench_results import analysis, render
from kembench_results.errors import UsageError, unknown
from kembench_results.figures import Figure
from kembench_results.format.runfile import RunFile
from kembench_results.suites import charts, claims, layout, reading, verdicts
from kembench_results.suites.suite import Suite
from kembench_results.tables import Table, choice, standard, tidy
from kembench_results.tables.view import RunView, Setting

Drawn = TypeVar("Drawn", Table, Figure)

# A submitted run brings both its suite and its toolchains, and the work is their product.
MAX_CELLS_DRAWN = 50_000
MAX_SETTINGS = 100


class Analysed(NamedTuple):
    """A run's figures in any of its `units`. `view(None)` gives the best unit."""

    view: Callable[[str | None], RunView]
    units: Sequence[str]


@dataclass
class Report:
    """The sequences are names or wildcards as a user typed them; `keep` picks among the settings."""

    suite: Suite | None
    run: RunFile | Analysed
    unit: str | None = None
    backends: Sequence[str] = ()
    selectors: Sequence[str] = ()
    operations: Sequence[str] = ()
    keep: Callable[[Setting], bool] = bool

    def __post_init__(self) -> None:
        if self.suite and (self.selectors or self.operations):
            raise UsageError("a suite chooses its own rows; use --table or --backend with it")
        run = self.run
        if isinstance(run, RunFile):
            run = Analysed(partial(RunView.of, run), analysis.units(run.run))
        self._analysed = run
        if not self.unit and self.suite and self.suite.file.unit in run.units:
            self.unit = self.suite.file.unit

    @cached_property
    def judged(self) -> RunView:
        """Verdicts always use the run's best unit, so that they do not change with the unit shown."""
        return self._analysed.view(None)

    @cached_property
    def view(self) -> RunView:
        return self._analysed.view(self.unit) if self.unit else self.judged

    @cached_property
    def rows(self) -> list[analysis.Result]:
        chosen = choice.rows(self.view, self.selectors, self.operations, self.backends)
        return [result for result in chosen if self.keep(Setting.of(result.build))]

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

    def _each(self, draw: Callable[[Suite, RunView, Setting], list[Drawn]], view: RunView) -> list[Drawn]:
        """What does not depend on the back end has one name, and so comes once."""
        if self.suite is None:
            return []
        most = min(MAX_SETTINGS, MAX_CELLS_DRAWN // len(self.suite.formulas))
        if len(self.settings) > most:
            raise UsageError(
                f"the suite {self.suite.name} is drawn for at most {most} back ends and toolchains at once, "
                f"but the run has {len(self.settings)}; choose among them"
            )
        return list({item.name: item for s in self.settings for item in draw(self.suite, view, s)}.values())

    @cached_property
    def tables(self) -> list[Table]:
        """The suite's tables or, without a suite, the time of each row."""
        if self.suite:
            return self._each(layout.tables, self.view)
        return [standard.run_table(self.view, self.rows)] if self.rows else []

    @cached_property
    def claims(self) -> list[Table]:
        return self._verdicts(verdicts.claims_table)

    @cached_property
    def cases(self) -> list[Table]:
        return self._verdicts(verdicts.cases_table)

    def _verdicts(self, draw: Callable[[Suite, RunView, Setting], Table]) -> list[Table]:
        return self._each(lambda *of: [draw(*of)], self.judged) if self.suite and self.suite.claims else []

    @cached_property
    def published(self) -> list[Table]:
        return layout.published_tables(self.suite) if self.suite else []

    @cached_property
    def figures(self) -> list[Figure]:
        return self._each(charts.figures, self.view)

    def tally(self, setting: Setting) -> dict[str, int]:
        """How many of the suite's claims have each verdict."""
        return claims.tally(claims.judge(self.suite, self.judged, setting)) if self.suite else {}

    def named(self, names: Sequence[str] = ()) -> list[Table]:
        """The tables that a user names; by default the main ones and the verdicts."""
        if not names:
            return [*self.tables, *self.claims]
        usual = [draw(self.view, self.rows) for draw in (standard.run_table, standard.resources_table)]
        chosen = {}
        for name in map(str.lower, names):
            paper = self.published if name.endswith("published") else []
            available = paper or [*self.tables, *self.claims, *self.cases, *usual]
            prefix = f"{self.suite.name}-" if self.suite else ""
            found = choice.tables(available, "*-published" if name == "published" else name, prefix)
            chosen.update({table.name: table for table in found})
        return list(chosen.values())

    def export(self, format: str, names: Sequence[str] = (), standalone: bool = False) -> str:
        """Without a suite or names, CSV and JSON are tidy: one record for each row of the run."""
        if not self.suite and not names and format in ("csv", "json"):
            return (tidy.tidy_csv if format == "csv" else tidy.tidy_json)(self.view, self.rows)
        return render.render(self.named(names), format, standalone=standalone)

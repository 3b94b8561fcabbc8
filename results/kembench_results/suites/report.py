"""Everything that a suite draws from one run, and the folder of files that holds it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from kembench_results import analysis, render
from kembench_results.errors import KembenchError, UsageError, unknown
from kembench_results.figures import Figure, files
from kembench_results.format.runfile import SHORT_ID, RunFile
from kembench_results.render import latex
from kembench_results.suites import charts, layout, reading, verdicts
from kembench_results.suites.suite import Suite
from kembench_results.tables import Table, provenance, standard, tidy
from kembench_results.tables.view import RunView, Setting

Drawn = TypeVar("Drawn", Table, Figure)

# A submitted run brings both its suite and its toolchains, and the work is their product.
MAX_CELLS_DRAWN = 50_000
MAX_SETTINGS = 100


def for_each(
    suite: Suite, settings: Sequence[Setting], draw: Callable[[Setting], list[Drawn]]
) -> list[Drawn]:
    """What does not depend on the back end has one name, and so comes once."""
    most = min(MAX_SETTINGS, MAX_CELLS_DRAWN // len(suite.entries))
    if len(settings) > most:
        raise UsageError(
            f"the suite {suite.name} is drawn for at most {most} back ends and toolchains at once, "
            f"but the run has {len(settings)}; choose among them"
        )
    return list({item.name: item for setting in settings for item in draw(setting)}.values())


class Report:
    def __init__(
        self, suite: Suite, file: RunFile, unit: str | None = None, backends: Sequence[str] = ()
    ) -> None:
        self.suite, self.file = suite, file
        if not set(suite.variants) & {name.lower() for name in file.run.variants}:
            raise KembenchError(
                f"run {file.id[:SHORT_ID]} has none of the variants of the suite {suite.name}; "
                "measure them with `kembench reproduce`"
            )
        # Verdicts always use the run's best unit, so that they do not change with the unit shown.
        self._judged = RunView.of(file)
        shown = unit or (suite.file.unit if suite.file.unit in analysis.units(file.run) else None)
        self.view = RunView.of(file, shown) if shown else self._judged
        settings = reading.settings(suite, self.view)
        wanted = [backend.lower() for backend in backends]
        for backend in wanted:
            if backend not in {setting.backend.lower() for setting in self.view.settings}:
                raise unknown("back end of this run:", backend, (s.backend for s in self.view.settings))
        self.settings = [s for s in settings if s.backend.lower() in wanted] or settings

    @cached_property
    def tables(self) -> list[Table]:
        return for_each(
            self.suite, self.settings, lambda setting: layout.tables(self.suite, self.view, setting)
        )

    @cached_property
    def claims(self) -> list[Table]:
        return for_each(
            self.suite,
            self.settings,
            lambda s: [verdicts.claims_table(self.suite, self._judged, s)] * bool(self.suite.claims),
        )

    @cached_property
    def cases(self) -> list[Table]:
        return for_each(
            self.suite,
            self.settings,
            lambda s: [verdicts.cases_table(self.suite, self._judged, s)] * bool(self.suite.claims),
        )

    @cached_property
    def figures(self) -> list[Figure]:
        return for_each(
            self.suite, self.settings, lambda setting: charts.figures(self.suite, self.view, setting)
        )

    def write(self, folder: Path, images: Sequence[str] = ()) -> None:
        """The run file, its data, every table in every format, and the figures."""
        suite, view = self.suite, self.view
        main = [*self.tables, *self.claims]
        more = [*self.cases, standard.resources_table(view), *layout.published_tables(suite)]
        setup = provenance.setup_paragraph(view)
        texts = {
            "suite.toml": suite.copy.toml,
            "results.csv": tidy.tidy_csv(view),
            "results.json": tidy.tidy_json(view),
            "setup.txt": f"{setup}\n",
            "setup.tex": f"{latex.escape(setup)}\n",
            "report.tex": latex.document([*main, *self.cases], setup),
            **{
                f"report{render.SUFFIXES[format]}": render.render(
                    [*main, *self.cases], format, standalone=True
                )
                for format in ("markdown", "html", "json")
            },
            **{
                f"tables/{table.name}{render.SUFFIXES[format]}": render.render([table], format)
                for table in (*main, *more)
                for format in ("csv", "latex", "markdown", "json")
            },
        }
        if self.figures:
            texts["figures.html"] = files.html_page(suite.title, self.figures)
        self.file.write(folder / "run.json.gz")
        try:
            (folder / "tables").mkdir(exist_ok=True)
            for name, text in texts.items():
                (folder / name).write_bytes(text.encode())
            with (folder / "samples.csv").open("w", encoding="utf-8", newline="") as samples:
                samples.writelines(tidy.samples_csv(view))
            if images and self.figures:
                (folder / "figures").mkdir(exist_ok=True)
                files.write_images(self.figures, images, folder / "figures")
        except OSError as error:
            raise KembenchError(f"cannot write {error.filename or folder}: {error.strerror}") from None

"""The functions that `import kembench` offers."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kembench.cli.options import Measuring
from kembench_results.format import runfile
from kembench_results.format.model import Run
from kembench_results.tables import Table
from kembench_results.tables.standard import run_table
from kembench_results.tables.view import RunView
from kembench_runners import jobs


def _several(value: str | Path | Sequence[str | Path]) -> list[str]:
    return [str(value)] if isinstance(value, str | Path) else [str(item) for item in value]


def run(
    *selectors: str,
    suite: str | Path | None = None,
    operations: str | Sequence[str] = (),
    out: str | Path | None = None,
    **options: Any,
) -> Run:
    """Builds, checks, times and stores, with the options of `kembench run`. A failed build is a row."""
    options |= {name: _several(options[name]) for name in ("cc", "cflags", "paths") if name in options}
    options["paths"] = list(map(Path, options.get("paths", ())))
    how = Measuring(**options)
    chosen = jobs.or_default(selectors, suite, how.paths)
    job = how.job(chosen, suite=str(suite) if suite else None, operations=_several(operations))
    executed = how.execute(job, Path(out) if out else None)
    for problem in executed.problems:
        warnings.warn(problem, stacklevel=2)
    return executed.file.run


def _file(reference: str | Path | None) -> runfile.RunFile:
    from kembench_results.store import resolve

    return resolve(None if reference is None else str(reference))


def load(run: str | Path | None = None) -> Run:
    """A run by its file or the start of its id; by default the latest."""
    return _file(run).run


def table(run: Run | str | Path | None = None, *, unit: str | None = None) -> Table:
    """The median and average of each row. `run` may also be anything that `load` takes."""
    return run_table(RunView.of(runfile.pack(run) if isinstance(run, Run) else _file(run), unit))

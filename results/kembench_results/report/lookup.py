"""Finds the runs and the suite that a user names."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kembench_results import suites
from kembench_results.errors import KembenchError
from kembench_results.format.runfile import SHORT_ID, RunFile
from kembench_results.report.report import Report
from kembench_results.store import resolve


def report(runs: Sequence[str | RunFile], name: str | Path | None, **choices: Any) -> Report:
    """Returns a report on the runs. A suite's name means the first run's copy of it, if it has one."""
    name = str(name or "")
    own = suites.load(name) if Path(name).is_file() or name.lower().endswith(".toml") else None
    wanted = own.name if own else name.lower()
    files = [run if isinstance(run, RunFile) else _read(run, wanted, own) for run in runs or ["latest"]]
    suite = own or (suites.for_run(wanted, files[0].run) if name else None)
    for file in files:
        if suite and not set(suite.variants) & {variant.lower() for variant in file.run.variants}:
            raise KembenchError(
                f"run {file.id[:SHORT_ID]} has none of the variants of the suite {suite.name}; "
                "measure them with `kembench reproduce`"
            )
    return Report(
        suite, files[0], beside=files[1:], **{key: value for key, value in choices.items() if value}
    )


def _read(reference: str, name: str = "", suite: suites.Suite | None = None) -> RunFile:
    if name and reference == "latest":
        # The database's libraries take longer to import than a small table takes to draw.
        from kembench_results.report.suite_runs import default_run
        from kembench_results.store import Store

        with Store() as store:
            if chosen := default_run(store, name, suite):
                return store.load(chosen.id)
    return resolve(reference)


def paths(names: Sequence[str]) -> list[Path]:
    """Returns the run files that the names stand for: themselves, or those in a folder."""
    found = (sorted(Path(name).rglob("*.json.gz")) if Path(name).is_dir() else [Path(name)] for name in names)
    return [path for own in found for path in own]


def runs(names: Sequence[str]) -> list[RunFile]:
    """Reads ids, files, or folders of run files. Each run comes once."""
    return list({file.id: file for file in map(_read, map(str, paths(names)))}.values())

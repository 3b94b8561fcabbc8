"""Finds the runs and the suite that a user names."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kembench_results.errors import KembenchError
from kembench_results.format.runfile import SHORT_ID, RunFile
from kembench_results.store import resolve
from kembench_results.suites.report import Report
from kembench_results.suites.suite import for_run, load


def report(run: str | None, name: str | None, **choices: Any) -> Report:
    """A name means the copy in the run, if the run was made for that suite; a file is always read."""
    choices = {key: value for key, value in choices.items() if value}
    if not name:
        return Report(None, resolve(run), **choices)
    own = load(name) if Path(name).is_file() or name.lower().endswith(".toml") else None
    file = resolve(run, own.name if own else name.lower())
    suite = own or for_run(name.lower(), file.run)
    if not set(suite.variants) & {variant.lower() for variant in file.run.variants}:
        raise KembenchError(
            f"run {file.id[:SHORT_ID]} has none of the variants of the suite {suite.name}; "
            "measure them with `kembench reproduce`"
        )
    return Report(suite, file, **choices)


def runs(names: Sequence[str]) -> list[RunFile]:
    """Ids, files, or folders of run files. Each run comes once."""
    found: list[str | Path] = []
    for name in names:
        found += sorted(Path(name).rglob("*.json.gz")) if Path(name).is_dir() else [name]
    return list({file.id: file for file in map(resolve, found)}.values())

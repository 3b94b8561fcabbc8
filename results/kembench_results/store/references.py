"""Finds the run that a command names.

People ask for a table between two edits, and importing SQLAlchemy takes longer than drawing one. So a
file, or a run that is plainly in the local database, is read without it.
"""

import os
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from kembench_results.format import runfile
from kembench_results.format.runfile import SHORT_ID, RunFile
from kembench_results.settings import Settings, shipped

MIN_PREFIX = 4
ID_PREFIX = re.compile(f"[0-9a-f]{{{MIN_PREFIX},64}}")


def resolve(reference: str | Path | None = None) -> RunFile:
    """Returns the run that RUN names: a file, the start of an id, or by default the user's own last."""
    if isinstance(reference, Path) or (reference and os.path.isfile(reference)):  # noqa: PTH113
        return runfile.read(Path(reference))
    if reference and not reference.isalnum() and os.path.exists(reference):  # noqa: PTH110
        return runfile.read(Path(reference))
    prefix = None if reference == "latest" else reference
    if found := _local(prefix):
        return found

    from kembench_results.store.records import NotFound
    from kembench_results.store.runs import Store, own_runs

    if prefix and not prefix.isalnum():
        raise NotFound(f"{prefix}: no such file")
    with Store() as store:
        return store.load(next((run.id for run in own_runs(store)), None) if prefix is None else prefix)


def local_database() -> Path:
    return Settings().data_dir / "kembench.sqlite"


def is_own(id: str, sender: str | None, file_bytes: int) -> bool:
    """Returns whether nobody sent a stored run, and it did not come with kembench either."""
    twins = (path for path in shipped("results/runs").rglob("*.json.gz") if path.stat().st_size == file_bytes)
    return sender is None and not any(runfile.identify(path.read_bytes(), str(path)) == id for path in twins)


def _local(prefix: str | None) -> RunFile | None:
    """Returns the one run of the local database that is meant. Every doubt and fault is left to the Store."""
    if Settings().database_url or not (prefix is None or ID_PREFIX.fullmatch(prefix)):
        return None
    shown = "SELECT number, id, sender, file_bytes FROM runs WHERE retracted IS NULL AND id GLOB ?"
    address = f"{local_database().as_uri()}?mode=ro"
    with suppress(sqlite3.Error), closing(sqlite3.connect(address, timeout=0, uri=True)) as connection:
        found = connection.execute(f"{shown} ORDER BY number DESC", [f"{prefix or ''}*"]).fetchall()
        if prefix is None:
            found = next(([row] for row in found if is_own(*row[1:])), [])
        if len(found) == 1:
            number, id, *_ = found[0]
            (data,) = connection.execute("SELECT data FROM run_files WHERE run = ?", [number]).fetchone()
            return runfile.parse(data, f"run {id[:SHORT_ID]}", room=runfile.STORED_ROOM)
    return None

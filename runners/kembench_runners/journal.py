"""Remembers the job of every run, and the launches of those that have not finished, for `--resume`.

In the data folder, `unfinished/KEY.json` is a job that was started, and `unfinished/KEY.run` its run so far.
`jobs/ID.json` is the job that made the run with that id.
"""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import Field, ValidationError

from kembench_harness.job import Job
from kembench_results.atomic import replacing
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import runfile
from kembench_results.format.model import Record, Run
from kembench_results.settings import Settings
from kembench_runners.commits import Commits
from kembench_runners.protocol.attempt import new_key

# How long and how well to measure may change when a run is continued.
EFFORT = ("effort", "precision", "budget")


class Ticket(Record):
    """A job, its place, the commits of its code, and the command line that asked for it."""

    job: Job
    on: str
    commits: Commits = Field(default_factory=dict)
    key: str = Field(default_factory=new_key, pattern=r"^[0-9a-f]+$")
    command: tuple[str, ...] = Field(default_factory=lambda: tuple(map(_encodable, sys.argv[1:])))


def _encodable(word: str) -> str:
    return word.encode(errors="replace").decode()


def _unfinished(key: str, suffix: str) -> Path:
    return Settings().data_dir / "unfinished" / f"{key}{suffix}"


def _finished(run_id: str) -> Path:
    return Settings().data_dir / "jobs" / f"{run_id}.json"


def _read(path: Path) -> Ticket | None:
    try:
        return Ticket.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return None


def ticket_of(run_id: str) -> Ticket | None:
    """Returns how a run was asked for, if it was made from this data folder."""
    return _read(_finished(run_id))


class Journal:
    """Saves one job and its launches while it runs. A full disk costs a warning, and never the measuring."""

    def __init__(self, ticket: Ticket, say: Callable[[str], None]) -> None:
        self._ticket, self._say, self._warned = ticket, say, False

    @contextmanager
    def opened(self) -> Iterator[None]:
        with _lock(self._ticket.key) as alone:
            if not alone:
                raise UsageError(f"run {self._ticket.key} is being measured by another kembench")
            self._write(_unfinished(self._ticket.key, ".json"), self._ticket.model_dump_json().encode())
            yield

    def keep(self, run: bytes) -> None:
        self._write(_unfinished(self._ticket.key, ".run"), run)

    @property
    def begun(self) -> bool:
        return _unfinished(self._ticket.key, ".json").exists()

    @property
    def has_launches(self) -> bool:
        return _unfinished(self._ticket.key, ".run").exists()

    def close(self, file: runfile.RunFile) -> None:
        """Notes which job made the run. An interrupted run stays among the unfinished."""
        self._write(_finished(file.id), self._ticket.model_dump_json().encode())
        if file.run.interrupted:
            self.keep(file.data)
        else:
            drop(self._ticket.key)

    def _write(self, path: Path, data: bytes) -> None:
        try:
            with replacing(path) as file:
                file.write(data)
        except KembenchError as error:
            if not self._warned:
                self._say(f"Warning: {error}; --resume could not continue this run")
            self._warned = True


@contextmanager
def _lock(key: str) -> Iterator[bool]:
    """Locks a job, and yields False if another process holds it. Without file locks it yields True."""
    lock, alone = FileLock(_unfinished(key, ".lock")), True
    try:
        lock.acquire(blocking=False)
    except OSError as error:
        alone = not isinstance(error, Timeout)
    try:
        yield alone
    finally:
        lock.release()


def _waiting() -> Iterator[Ticket]:
    """Yields the unfinished jobs that no process holds, the newest first."""
    for path in sorted(_unfinished("", "x").parent.glob("*.json"), key=os.path.getmtime, reverse=True):
        with _lock(path.stem) as alone:
            ticket = _read(path) if alone else None
        if ticket:
            yield ticket


def launches(key: str) -> Run | None:
    """Returns what an unfinished job has measured so far."""
    kept = _unfinished(key, ".run")
    return runfile.read(kept).run if kept.exists() else None


def drop(key: str) -> None:
    for suffix in (".json", ".run", ".lock"):
        with suppress(OSError):
            _unfinished(key, suffix).unlink()


def like(job: Job, on: str) -> tuple[Ticket, Run | None]:
    """Finds the last unfinished run of this very job in this place."""
    wanted = job.model_dump(exclude={*EFFORT, "label"})
    for ticket in _waiting():
        if ticket.on == on and ticket.job.model_dump(exclude={*EFFORT, "label"}) == wanted:
            return ticket, launches(ticket.key)
    raise UsageError(f"--resume: no unfinished run has these selectors and options (on {on})")


def find(reference: str | None) -> tuple[Ticket, Run | None]:
    """Finds a job by its key, or by its run's id or file; by default the last unfinished one."""
    from kembench_results.store import resolve

    for ticket in _waiting():
        if reference is None or ticket.key == reference:
            return ticket, launches(ticket.key)
    if reference is None:
        raise UsageError("--resume: no run is unfinished; name a run to measure its noisy rows again")
    if _unfinished(reference, ".json").exists():
        raise UsageError(f"run {reference} is being measured by another kembench")
    file = resolve(reference)
    if not (made := ticket_of(file.id)):
        raise UsageError(f"--resume: run {file.id[:12]} was not made from {Settings().data_dir}")
    return made, file.run


def is_reference(word: str) -> bool:
    """Whether the word names a run, and not a variant."""
    return bool(re.fullmatch(r"[0-9a-f]{4,64}|latest", word)) or Path(word).is_file()

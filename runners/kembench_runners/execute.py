"""The one way to run a job, wherever it runs, and to see its run safely stored."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kembench_harness.job import Job
from kembench_harness.pipeline import Outcomes
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import runfile
from kembench_results.format.runfile import RunFile
from kembench_results.settings import Settings
from kembench_runners import journal, places
from kembench_runners.journal import Journal, Ticket
from kembench_runners.places import LOCAL
from kembench_runners.protocol.attempt import Attempt


@dataclass(frozen=True)
class Delivery:
    """Where a run goes: its file, and a service's URL. Without `store` it is only returned."""

    out: Path | None = None
    submit: str | None = None
    store: bool = True


@dataclass(frozen=True)
class Executed:
    """A finished run. `problems` are what went wrong after measuring; the file is safe all the same."""

    file: RunFile
    path: Path | None
    problems: tuple[str, ...]
    stopped: bool = False  # By a time limit or a fault, and not by the user.

    @property
    def failed(self) -> bool:
        return bool(self.problems) or any(row.failure == "failed" for row in self.file.run.rows)


def check(job: Job, progress: Progress, on: str = LOCAL) -> Outcomes:
    return places.place(on).check(job, Attempt(progress))


def execute(
    job: Job, progress: Progress, on: str = LOCAL, *, out: Path | None = None, submit: str | None = None
) -> Executed:
    """Measures, writes the run file, and then stores and submits it."""
    return carry_out(Ticket(job=job, on=on), places.place(on), Attempt(progress), Delivery(out, submit))


def resume(
    reference: str | None, progress: Progress, changes: Mapping[str, object], delivery: Delivery
) -> Executed:
    """Continues a run where it was made. `changes` are to its job, and may be those of `journal.EFFORT`."""
    ticket, earlier = journal.find(reference)
    ticket = ticket.model_copy(update={"job": ticket.job.model_copy(update=changes)})
    return carry_out(ticket, places.place(ticket.on), Attempt(progress, earlier=earlier), delivery)


def carry_out(ticket: Ticket, place: places.Place, attempt: Attempt, delivery: Delivery) -> Executed:
    """`execute`, for a job that may have begun before."""
    out, submit = delivery.out, delivery.submit
    if out:
        _refuse_unwritable(out)
    if submit:
        from kembench_runners import client

        client.check_target(submit)
    notes = Journal(ticket, attempt.progress.say)
    attempt.key, attempt.keep = ticket.key, notes.keep
    again = f"kembench run --resume {ticket.key}"
    # Until the other machine says otherwise: it may be out of reach just now.
    attempt.away = notes.begun and places.is_remote(ticket.on)
    with notes.opened():
        try:
            file = runfile.pack(place.measure(ticket.job, attempt))
        except (KembenchError, KeyboardInterrupt) as error:
            if attempt.away and isinstance(error, KembenchError):
                raise KembenchError(f"{error}\nThe run is kept there. Bring it home with: {again}") from None
            if not attempt.away and not notes.has_launches:
                notes.drop()
            raise
        problems = [attempt.stopped] if attempt.stopped else []
        if not delivery.store:
            notes.drop()
            return Executed(file, None, tuple(problems), bool(attempt.stopped))
        path, problems = _write(file, out)
        notes.close(file)
    attempt.progress.say(f"Run {file.id[:12]} is in {path}")
    if attempt.stopped:
        problems.append(f"{attempt.stopped}\nThe run holds what was finished. Continue it with: {again}")
    problems += _deliver(file, path, submit, attempt.progress)
    return Executed(file, path, tuple(problems), bool(attempt.stopped))


def _write(file: RunFile, out: Path | None) -> tuple[Path, list[str]]:
    """If the first choice fails, the data folder takes it, or the current one."""
    usual = Settings().data_dir / "runs" / f"{file.run.created:%Y%m%d-%H%M%S}-{file.id[:12]}.json.gz"
    try:
        file.write(out or usual)
    except KembenchError as error:
        path = usual if out else Path(usual.name).absolute()
        file.write(path)
        return path, [str(error)]
    return out or usual, []


def _deliver(file: RunFile, path: Path, submit: str | None, progress: Progress) -> list[str]:
    from kembench_results.store import Store

    problems = []
    try:
        with Store() as store:
            store.add(file)
    except KembenchError as error:
        problems.append(
            f"{error}\nThe run is safe. Store it later with: kembench import {shlex.quote(str(path))}"
        )
    if submit:
        from kembench_runners import client

        try:
            progress.say(f"Submitted: {client.submit(file, submit, progress=progress.say).url}")
        except KembenchError as error:
            later = shlex.join(["kembench", "submit", str(path), "--url", submit])
            problems.append(f"{error}\nThe run is safe. Send it later with: {later}")
    return problems


def _refuse_unwritable(out: Path) -> None:
    """Better now than after minutes of measuring."""
    folder = next((parent for parent in out.absolute().parents if parent.exists()), out)
    if out.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"--out {out}: " + ("is a folder" if out.is_dir() else f"cannot write in {folder}"))

"""The one way to run a job, wherever it runs, and to see its run safely stored."""

import os
import re
import shlex
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from kembench_harness.job import Job
from kembench_harness.pipeline import Outcome, Outcomes
from kembench_harness.progress import Progress
from kembench_results import owned, redaction
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import runfile
from kembench_results.format.model import Run
from kembench_results.format.runfile import RunFile
from kembench_results.settings import Settings, shipped
from kembench_runners import commits, journal, places
from kembench_runners.journal import Journal, Ticket
from kembench_runners.places import LOCAL
from kembench_runners.places.local import Child
from kembench_runners.protocol.attempt import Attempt
from kembench_runners.protocol.wire import Action

Done = TypeVar("Done")
Measure = Callable[[Job, Attempt], Run]
# Gives the progress of the place of that name. The only place has no name.
Reporter = Callable[[str], Progress]


@dataclass(frozen=True)
class Delivery:
    """Where a run goes: its file, a service's URL and the store. With none it is only returned."""

    out: Path | None = None
    submit: str | None = None
    store: bool = True


STORED = Delivery()


@dataclass(frozen=True)
class Executed:
    """A finished run. `problems` are what went wrong after measuring; the file is safe all the same."""

    file: RunFile
    # With the paths and the logs that the file leaves out, for the user's own terminal.
    private: Run
    path: Path | None
    problems: tuple[str, ...]
    stopped: bool = False  # By a time limit or a fault, and not by the user.

    @property
    def failed(self) -> bool:
        return bool(self.problems) or any(row.failure == "failed" for row in self.file.run.rows)


def outcomes(action: Action, job: Job, progress: Progress, on: str = LOCAL) -> tuple[Outcome, ...]:
    """Builds, or builds and checks, in one place."""
    return places.place(on).check(job, Attempt(progress), action).outcomes


def check(job: Job, reporter: Reporter, on: Sequence[str] = (LOCAL,)) -> dict[str, Outcomes | KembenchError]:
    return _in_each(on, reporter, lambda _on, _name, place, attempt: place.check(job, attempt))


def execute(
    job: Job,
    reporter: Reporter,
    on: Sequence[str] = (LOCAL,),
    delivery: Delivery = STORED,
    resume: bool = False,
) -> list[Executed]:
    """Measures in each place, writes the run files, and then stores and submits them.

    With several places, each run's label and file carry its place's name. The errors of places that gave no
    run are added to the last run's problems.
    """

    measured = commits.of(job)

    def measure(where: str, name: str, place: places.Place, attempt: Attempt) -> Executed:
        own = job.model_copy(update={"label": f"{job.label} {name}".strip()}) if name else job
        ticket = Ticket(job=own, on=where, commits=measured)
        if resume:
            begun, attempt.earlier = journal.like(own, where)
            ticket = begun.model_copy(update={"job": own})
        out = _named(delivery.out, name) if delivery.out and name else delivery.out
        return carry_out(ticket, place.measure, attempt, replace(delivery, out=out))

    ended = _in_each(on, reporter, measure)
    errors = [f"{name}: {each}" for name, each in ended.items() if isinstance(each, KembenchError)]
    runs = [each for each in ended.values() if isinstance(each, Executed)]
    if not runs:
        raise KembenchError("\n".join(errors))
    return [*runs[:-1], replace(runs[-1], problems=(*runs[-1].problems, *errors))]


def resume(
    reference: str | None, progress: Progress, changes: Mapping[str, object], delivery: Delivery
) -> Executed:
    """Continues a run where it was made. `changes` are to its job, and may be those of `journal.EFFORT`."""
    ticket, earlier = journal.find(reference)
    ticket = ticket.model_copy(update={"job": ticket.job.model_copy(update=changes)})
    return carry_out(ticket, places.place(ticket.on).measure, Attempt(progress, earlier=earlier), delivery)


def carry_out(ticket: Ticket, measure: Measure, attempt: Attempt, delivery: Delivery) -> Executed:
    """Measures one job in one place, with a journal from which it can be continued, and delivers the run."""
    out, submit = delivery.out, delivery.submit
    if out:
        owned.check_output(out)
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
            run = commits.recorded(measure(ticket.job, attempt), ticket.commits)
        except (KembenchError, KeyboardInterrupt) as error:
            if attempt.away and isinstance(error, KembenchError):
                raise KembenchError(f"{error}\nThe run is kept there. Bring it home with: {again}") from None
            if not attempt.away and not notes.has_launches:
                journal.drop(ticket.key)
            raise
        run = run.model_copy(update={"purpose": ticket.job.purpose})
        file = runfile.pack(redaction.publishable(run, _folders(ticket.job)))
        problems = [attempt.stopped] if attempt.stopped else []
        if not (delivery.store or out):
            journal.drop(ticket.key)
            return Executed(file, run, None, tuple(problems), bool(attempt.stopped))
        path, problems = _write(file, out)
        notes.close(file)
    attempt.progress.say(f"Run {file.id[:12]} is in {path}")
    if attempt.stopped:
        problems.append(f"{attempt.stopped}\nThe run holds what was finished. Continue it with: {again}")
    if delivery.store:
        problems += _deliver(file, path, submit, attempt.progress)
    return Executed(file, run, path, tuple(problems), bool(attempt.stopped))


def _folders(job: Job) -> list[Path]:
    """Returns the folders from which the paths in a run's messages start."""
    given = [path for tree in job.trees for path in job.paths_of(tree)]
    given += [tree.folder or shipped("implementations") for tree in job.trees]
    return [*given, *(path.resolve() for path in given)]


def _named(path: Path, name: str) -> Path:
    stem, dot, suffixes = path.name.partition(".")
    return path.parent / f"{stem}-{'-'.join(re.findall(r'[A-Za-z0-9_.]+', name))}{dot}{suffixes}"


def _in_each(
    on: Sequence[str], reporter: Reporter, work: Callable[[str, str, places.Place, Attempt], Done]
) -> dict[str, Done | KembenchError]:
    """Does the work in all places at once, and returns each one's result or error by its name.

    With one place, its error is raised.
    """
    chosen = [places.place(where) for where in on]
    if len(on) == 1:
        return {"": work(on[0], "", chosen[0], Attempt(reporter("")))}
    interrupted, cancelled = threading.Event(), threading.Event()
    with futures.ThreadPoolExecutor(len(on)) as threads:
        pending = {}
        for where, name, place in zip(on, places.names(on), chosen, strict=True):
            attempt = Attempt(reporter(name), cancelled, interrupted)
            # Only the main thread hears Ctrl-C, and this process must not be pinned to one core.
            pending[name] = threads.submit(
                work, where, name, Child() if where == places.LOCAL else place, attempt
            )
        for event in (interrupted, cancelled):
            try:
                futures.wait(pending.values())
            except KeyboardInterrupt:
                event.set()
    ended: dict[str, Done | KembenchError] = {}
    for name, future in pending.items():
        try:
            ended[name] = future.result()
        except KembenchError as error:
            ended[name] = error
        except KeyboardInterrupt:
            ended[name] = KembenchError("interrupted before anything was measured")
    if interrupted.is_set() and all(isinstance(each, KembenchError) for each in ended.values()):
        raise KeyboardInterrupt
    return ended


def _write(file: RunFile, out: Path | None) -> tuple[Path, list[str]]:
    """Writes the run file. If that fails, it goes to the data folder, or to the current one."""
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
    """Refuses a file that cannot be written, before minutes of measuring."""
    folder = next((parent for parent in out.absolute().parents if parent.exists()), out)
    if out.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"--out {out}: " + ("is a folder" if out.is_dir() else f"cannot write in {folder}"))

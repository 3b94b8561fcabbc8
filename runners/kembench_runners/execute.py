"""The one way to run a job, wherever it runs, and to see its run safely stored."""

import os
import shlex
import threading
from dataclasses import dataclass
from pathlib import Path

from kembench_harness import pipeline
from kembench_harness.job import Job
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import runfile
from kembench_results.format.model import Run
from kembench_results.format.runfile import RunFile
from kembench_results.settings import Settings
from kembench_runners.container import confined

# The places where a job can run: this process, a child that is given no secret, or containers.
LOCAL, CHILD, DOCKER = "local", "child", "docker"


def check(job: Job, progress: Progress, on: str = LOCAL) -> pipeline.Outcomes:
    return confined.check(job, progress) if on == DOCKER else pipeline.check(job, progress)


def measure(job: Job, progress: Progress, on: str = LOCAL, cancelled: threading.Event | None = None) -> Run:
    """Stores nothing. `cancelled` stops a job that runs outside this process."""
    if on == LOCAL:
        return pipeline.measure(job, progress)
    elsewhere = confined.measure if on == DOCKER else confined.measure_in_place
    return elsewhere(job, progress, cancelled or threading.Event())


@dataclass(frozen=True)
class Executed:
    """A finished run. `problems` are what went wrong after measuring; the file is safe all the same."""

    file: RunFile
    path: Path
    problems: tuple[str, ...]

    @property
    def failed(self) -> bool:
        return bool(self.problems) or any(row.failure == "failed" for row in self.file.run.rows)


def execute(
    job: Job, progress: Progress, on: str = LOCAL, *, out: Path | None = None, submit: str | None = None
) -> Executed:
    """Measures, writes the run file, and then stores and submits it."""
    from kembench_results.store import Store

    if out:
        _refuse_unwritable(out)
    if submit:
        from kembench_runners import client as service

        service.check_target(submit)
    file = runfile.pack(measure(job, progress, on))

    problems = []
    path = Settings().data_dir / "runs" / f"{file.run.created:%Y%m%d-%H%M%S}-{file.id[:12]}.json.gz"
    try:
        file.write(out or path)
        path = out or path
    except KembenchError as error:
        problems.append(str(error))
        path = path if out else Path(path.name).absolute()
        file.write(path)
    progress.say(f"Run {file.id[:12]} is in {path}")
    try:
        with Store() as store:
            store.add(file)
    except KembenchError as error:
        problems.append(
            f"{error}\nThe run is safe. Store it later with: kembench import {shlex.quote(str(path))}"
        )
    if submit:
        try:
            progress.say(f"Submitted: {service.submit(file, submit, progress=progress.say).url}")
        except KembenchError as error:
            later = shlex.join(["kembench", "submit", str(path), "--url", submit])
            problems.append(f"{error}\nThe run is safe. Send it later with: {later}")
    return Executed(file, path, tuple(problems))


def _refuse_unwritable(out: Path) -> None:
    """Better now than after minutes of measuring."""
    folder = next((parent for parent in out.absolute().parents if parent.exists()), out)
    if out.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"--out {out}: " + ("is a folder" if out.is_dir() else f"cannot write in {folder}"))

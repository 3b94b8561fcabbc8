"""Builds, checks and measures in containers of the runner image, with the signatures of the harness's own.

A first container only compiles, and its builds are kept. A second one runs them. What a container has
changed is never kept once code from outside kembench has run in it.
"""

import os
import subprocess
import sys
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from kembench_harness.host import machine, provenance
from kembench_harness.job import Job
from kembench_harness.measure.calibration import REMEMBERED, levels_file
from kembench_harness.pipeline import SILENT, Outcome, Outcomes
from kembench_harness.progress import Progress
from kembench_results.atomic import drafted
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import runfile
from kembench_results.format.model import Name, Positive, Row, Run, one_line
from kembench_results.textfile import explain
from kembench_runners.container.engine import ContainerSettings, confined, docker, engine_cpus
from kembench_runners.container.image import image_id
from kembench_runners.protocol.files import KeptBuilds, packed
from kembench_runners.protocol.session import KILLED, Deadline, Reply, Session
from kembench_runners.protocol.wire import Action, Assignment, Frame, Tag

# Each compiler takes memory and processes, and the limits do not grow with the machine.
MAX_CORES = 8
END_SECONDS = 60
ENTRY = ("-P", "-m", "kembench_runners.protocol.entry")

Checked = TypeVar("Checked")
Failed = TypeVar("Failed", Row, Outcome)
_Readings = Annotated[list[Positive], Field(max_length=REMEMBERED)]
_LEVELS: TypeAdapter[dict[str, list[float]]] = TypeAdapter(dict[Name, _Readings])
_SECRETS = ("KEMBENCH_TOKEN", "KEMBENCH_DATABASE_URL", "KEMBENCH_WORKER_PASSWORD", "PGPASSWORD")


def measure(job: Job, progress: Progress = SILENT, cancelled: threading.Event | None = None) -> Run:
    if job.peer:
        raise UsageError("a container has no network, so it cannot reach a peer")
    cpu = machine.choose_cpu(job.cpu)
    containers = _Containers(job, progress, cancelled or threading.Event())
    with machine.exclusive(progress):
        answer = containers.run("measure", cpu)
        run = runfile.parse(answer.result, "the container's result").run
        if containers.trusted:
            _remember(answer.levels)

    # The host knows these better than the container does.
    commit = "" if containers.settings.runner_image else provenance.commit()
    conditions = run.machine.conditions | ({"limits": answer.limits} if answer.limits else {})
    changes = {
        "origin": "measured",
        "source": "",
        "suite": job.suite,
        "environment": run.environment.model_copy(update={"image": containers.image, "commit": commit}),
        "machine": dict(run.machine) | {"label": job.label, "conditions": conditions},
        "rows": [_with_limits(row, answer) if row.failure == "failed" else row for row in run.rows],
    }
    return _valid(Run.model_validate, dict(run) | changes)


def check(job: Job, progress: Progress = SILENT) -> Outcomes:
    answer = _Containers(job, progress, threading.Event()).run("check")
    outcomes = _valid(Outcomes.model_validate_json, answer.result).outcomes
    if not outcomes:
        raise KembenchError("the container's result names no build")
    return Outcomes(outcomes=tuple(_with_limits(o, answer) if o.status == "failed" else o for o in outcomes))


def measure_in_place(job: Job, progress: Progress, cancelled: threading.Event) -> Run:
    """In a child process, which can be cancelled, ends with its parent and is given no secret."""
    settings = ContainerSettings.read()
    environment = {name: value for name, value in os.environ.items() if name not in _SECRETS}
    request = Assignment(action="measure", job=job, contained=False)
    deadline = Deadline(settings.container_seconds)
    session = Session([sys.executable, *ENTRY], progress, cancelled, environment)
    answer = session.ask([(Tag.ASSIGNMENT, request.model_dump_json().encode())], deadline)
    return runfile.parse(answer.result, "the result").run


class _Containers:
    def __init__(self, job: Job, progress: Progress, cancelled: threading.Event) -> None:
        self.settings = ContainerSettings.read()
        self.trusted = not job.paths and not any(tree.folder for tree in job.trees)
        self._job, self._sources = packed(job)
        self._progress, self._cancelled = progress, cancelled
        count = engine_cpus()
        allowed = sorted(os.sched_getaffinity(0))
        self._cores = ([cpu for cpu in allowed if cpu < count] or allowed)[-MAX_CORES:]
        self.image = image_id(self.settings, progress.say)

    def run(self, action: Action, cpu: int | None = None) -> Reply:
        deadline = Deadline(self.settings.container_seconds)
        kept = KeptBuilds(self.image, self._job, self.trusted)
        builds = kept.load()
        if builds is None:
            seed = kept.seed()
            built = self._start("build", self._cores, [(Tag.ARCHIVE, seed)], deadline)
            builds = built.archive or seed
            if not built.limits:
                kept.save(builds)
        frames = [(Tag.ARCHIVE, builds)]
        with suppress(OSError):
            frames.append((Tag.LEVELS, levels_file().read_bytes()))
        answer = self._start(action, self._cores if cpu is None else [cpu], frames, deadline)
        if self.trusted and answer.archive:
            kept.save(answer.archive)
        return answer

    def _start(self, action: Action, cpus: list[int], frames: list[Frame], deadline: Deadline) -> Reply:
        name = f"kembench-{action}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
        command = [*confined(name, cpus, self.settings), "--entrypoint=python", self.image, *ENTRY]
        request = Assignment(action=action, job=self._job, hand_back=self.trusted or action == "build")
        sources = [(Tag.ARCHIVE, archive) for archive in self._sources]
        frames = [*sources, *frames, (Tag.ASSIGNMENT, request.model_dump_json().encode())]
        session = _Container(command, self._progress, self._cancelled)
        session.name, session.settings = name, self.settings
        answer = session.ask(frames, deadline, partial=action == "measure")
        if answer.limits:
            self._progress.say(f"Warning: {answer.limits}")
        return answer


class _Container(Session):
    subject = "the container"
    name: str
    settings: ContainerSettings

    def stop(self) -> None:
        """Killing Docker's client would leave the container, which may not even exist yet."""
        for _ in range(END_SECONDS):
            status = self.process.poll()
            if status != 0:
                docker("rm", "--force", self.name)
            if status is not None:
                break
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(1)
        super().stop()

    def death(self) -> str:
        hint = f"; it may have reached its limit of {self.settings.container_memory_mib} MiB of memory"
        return super().death() + hint if self.process.returncode in KILLED else super().death()

    def limits(self) -> str:
        memory = self.settings.container_memory_mib
        names = {
            b"m": f"{memory} MiB of memory",
            b"p": f"{self.settings.container_processes} processes",
            b"s": f"{memory // 2} MiB of scratch space",
        }
        reached = [text for letter, text in names.items() if letter in self.reached]
        return f"the container reached its limit of {' and of '.join(reached)}" if reached else ""


def _valid(validate: Callable[[Any], Checked], data: object) -> Checked:
    try:
        return validate(data)
    except ValidationError as error:
        raise KembenchError(str(explain(error, "the container's result"))) from None


def _with_limits(failed: Failed, answer: Reply) -> Failed:
    reason = f"{one_line(failed.reason, 1500)} ({answer.limits})" if answer.limits else failed.reason
    return failed.model_copy(update={"reason": reason})


def _remember(levels: bytes) -> None:
    """Called with the machine's lock held, so no other run has added a level meanwhile."""
    with suppress(ValidationError, KembenchError), drafted(levels_file()) as draft:
        draft.write_bytes(_LEVELS.dump_json(_LEVELS.validate_json(levels)))

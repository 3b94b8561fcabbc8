"""Builds, checks and measures in containers of the runner image, with the signatures of the harness's own.

A first container only compiles, and its builds are kept. A second one runs them. What a container has
changed is never kept once code from outside kembench has run in it.
"""

import os
import sys
import threading
import time
import uuid
from contextlib import suppress
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from kembench_harness.host import machine, provenance
from kembench_harness.job import Job
from kembench_harness.measure.calibration import REMEMBERED, levels_file
from kembench_harness.pipeline import SILENT, Outcomes
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import runfile
from kembench_results.format.model import Name, Positive, Run, one_line
from kembench_results.textfile import explain
from kembench_runners.container.engine import ContainerSettings, confined, engine_cpus
from kembench_runners.container.files import KeptBuilds, packed
from kembench_runners.container.image import image_id
from kembench_runners.container.session import Answer, Frame, Session
from kembench_runners.container.wire import Action, Kind, Request

# Each compiler takes memory and processes, and the limits do not grow with the machine.
MAX_CORES = 8
ENTRY = ("-P", "-m", "kembench_runners.container.entry")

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
        "rows": [
            row.model_copy(update={"reason": _with_limits(row.reason, answer)})
            if row.failure == "failed"
            else row
            for row in run.rows
        ],
    }
    try:
        return Run.model_validate(dict(run) | changes)
    except ValidationError as error:
        raise KembenchError(str(explain(error, "the container's result"))) from None


def check(job: Job, progress: Progress = SILENT) -> Outcomes:
    answer = _Containers(job, progress, threading.Event()).run("check")
    try:
        outcomes = Outcomes.model_validate_json(answer.result).outcomes
    except ValidationError as error:
        raise KembenchError(str(explain(error, "the container's result"))) from None
    if not outcomes:
        raise KembenchError("the container's result names no build")
    return Outcomes(
        outcomes=tuple(
            each.model_copy(update={"reason": _with_limits(each.reason, answer)})
            if each.status == "failed"
            else each
            for each in outcomes
        )
    )


def measure_in_place(job: Job, progress: Progress, cancelled: threading.Event) -> Run:
    """In a child process, which can be cancelled, ends with its parent and is given no secret."""
    settings = ContainerSettings.read()
    environment = {name: value for name, value in os.environ.items() if name not in _SECRETS}
    session = Session([sys.executable, *ENTRY], settings, progress, cancelled, environment=environment)
    request = Request(action="measure", job=job, contained=False)
    deadline = time.monotonic() + settings.container_seconds
    answer = session.ask([(Kind.REQUEST, request.model_dump_json().encode())], deadline)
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

    def run(self, action: Action, cpu: int | None = None) -> Answer:
        deadline = time.monotonic() + self.settings.container_seconds
        kept = KeptBuilds(self.image, self._job, self.trusted)
        builds = kept.load()
        if builds is None:
            seed = kept.seed()
            built = self._start("build", self._cores, [(Kind.ARCHIVE, seed)], deadline)
            builds = built.archive or seed
            if not built.limits:
                kept.save(builds)
        frames = [(Kind.ARCHIVE, builds)]
        with suppress(OSError):
            frames.append((Kind.LEVELS, levels_file().read_bytes()))
        answer = self._start(action, self._cores if cpu is None else [cpu], frames, deadline)
        if self.trusted and answer.archive:
            kept.save(answer.archive)
        return answer

    def _start(self, action: Action, cpus: list[int], frames: list[Frame], deadline: float) -> Answer:
        name = f"kembench-{action}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
        command = [*confined(name, cpus, self.settings), "--entrypoint=python", self.image, *ENTRY]
        request = Request(action=action, job=self._job, hand_back=self.trusted or action == "build")
        sources = [(Kind.ARCHIVE, archive) for archive in self._sources]
        frames = [*sources, *frames, (Kind.REQUEST, request.model_dump_json().encode())]
        session = Session(command, self.settings, self._progress, self._cancelled, name)
        answer = session.ask(frames, deadline, partial=action == "measure")
        if answer.limits:
            self._progress.say(f"Warning: {answer.limits}")
        return answer


def _with_limits(reason: str, answer: Answer) -> str:
    return f"{one_line(reason, 1500)} ({answer.limits})" if answer.limits else reason


def _remember(levels: bytes) -> None:
    """Called with the machine's lock held, so no other run has added a level meanwhile."""
    with suppress(ValidationError, OSError):
        checked = _LEVELS.dump_json(_LEVELS.validate_json(levels))
        part = levels_file().with_suffix(f".{os.getpid()}")
        part.write_bytes(checked)
        part.replace(levels_file())

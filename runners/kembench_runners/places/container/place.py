"""Builds, checks and measures in containers of the runner image.

A first container only compiles, and its builds are kept. A second one runs them. What a container has
changed is never kept once code from outside kembench has run in it.
"""

import os
import subprocess
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from kembench_harness.host import machine
from kembench_harness.job import Job
from kembench_harness.measure.calibration import REMEMBERED, levels_file
from kembench_harness.pipeline import Outcomes
from kembench_results.atomic import drafted
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import Name, Positive, Run
from kembench_runners.places.container.builds import KeptBuilds
from kembench_runners.places.container.engine import ContainerSettings, Engine
from kembench_runners.places.container.image import runner_image
from kembench_runners.protocol import files, results
from kembench_runners.protocol.attempt import Attempt
from kembench_runners.protocol.session import KILLED, Deadline, Reply, Session
from kembench_runners.protocol.wire import ENTRY, SCRATCH, Action, Frame, Tag

END_SECONDS = 60

_Readings = Annotated[list[Positive], Field(max_length=REMEMBERED)]
_LEVELS: TypeAdapter[dict[str, list[float]]] = TypeAdapter(dict[Name, _Readings])


def packed(job: Job, say: Callable[[str], None], compile_here: bool = False) -> tuple[Job, list[bytes]]:
    """Returns the job as a container sees it, and the archives of its folders."""
    seen, archives = files.packed(job, SCRATCH, say, nested=True, compile_here=compile_here)
    return seen, list(archives.values())


class InContainer:
    def __init__(self, program: str) -> None:
        self._program = program

    def measure(self, job: Job, attempt: Attempt) -> Run:
        if job.peer:
            raise UsageError("a container has no network, so it cannot reach a peer")
        engine = Engine.find(self._program)
        cpu = engine.measuring_cpu(job.cpu)
        containers = _Containers(engine, job, attempt)
        with machine.exclusive(attempt.progress):
            reply = containers.run("measure", [cpu])
            image = containers.image
            run = results.run(reply, _Container.subject, job, commit=image.commit, image=image.id)
            if containers.trusted:
                _remember(reply.levels)
        return run

    def check(self, job: Job, attempt: Attempt, action: Action = "check") -> Outcomes:
        engine = Engine.find(self._program)
        reply = _Containers(engine, job, attempt).run(action, engine.cores())
        return results.outcomes(reply, _Container.subject)


class _Containers:
    def __init__(self, engine: Engine, job: Job, attempt: Attempt) -> None:
        self._engine, self._attempt, self._settings = engine, attempt, ContainerSettings.read()
        self.trusted = attempt.sources is None and not job.paths and not any(t.folder for t in job.trees)
        say = attempt.progress.say
        self._job, self._sources = packed(job, say) if attempt.sources is None else (job, attempt.sources)
        self.image = runner_image(engine, self._settings, say)

    def run(self, action: Action, cpus: list[int]) -> Reply:
        deadline = Deadline(self._settings.container_seconds)
        kept = KeptBuilds(self.image.id, self._job, self._sources, self.trusted)
        builds = kept.load()
        if builds is None:
            seed = kept.seed()
            built = self._start("build", self._engine.cores(), [(Tag.ARCHIVE, seed)], deadline)
            builds = built.archive or seed
            if not built.limits:
                kept.save(builds)
        frames = [(Tag.ARCHIVE, builds)]
        with suppress(OSError):
            frames.append((Tag.LEVELS, levels_file().read_bytes()))
        reply = self._start(action, cpus, frames, deadline)
        if self.trusted and reply.archive:
            kept.save(reply.archive)
        return reply

    def _start(self, action: Action, cpus: list[int], frames: list[Frame], deadline: Deadline) -> Reply:
        hand_back = self.trusted or action == "build"
        with _Container(
            self._engine, self._settings, self.image.id, action, cpus, self._attempt
        ) as container:
            container.send(*((Tag.SOURCES, archive) for archive in self._sources), *frames)
            container.send(*self._attempt.frames(action, self._job, contained=True, hand_back=hand_back))
            reply = container.reply(deadline)
        if reply.limits:
            self._attempt.progress.say(f"Warning: {reply.limits}")
        return reply


class _Container(Session):
    subject = "the container"

    def __init__(
        self,
        engine: Engine,
        settings: ContainerSettings,
        image: str,
        action: Action,
        cpus: list[int],
        attempt: Attempt,
    ) -> None:
        self._engine, self._settings = engine, settings
        self._name = f"kembench-{action}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
        super().__init__(
            [
                *engine.run_command(self._name, cpus, settings, timed=action == "measure"),
                "--entrypoint=python",
                image,
                *ENTRY,
            ],
            attempt,
        )

    def stop(self) -> None:
        """Removes the container. Killing the engine's client would leave it, and it may not exist yet."""
        if self.answered:
            self.status()
        for _ in range(END_SECONDS):
            status = self.process.poll()
            if status != 0:
                self._engine.call("rm", "--force", *(["--time=0"] if self._engine.podman else []), self._name)
            if status is not None:
                break
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(1)
        super().stop()

    def death(self) -> str:
        hint = f"; it may have reached its limit of {self._settings.container_memory_mib} MiB of memory"
        return super().death() + hint if self.status() in KILLED else super().death()

    def limits(self) -> str:
        memory = self._settings.container_memory_mib
        names = {
            b"m": f"{memory} MiB of memory",
            b"p": f"{self._settings.container_processes} processes",
            b"s": f"{memory // 2} MiB of scratch space",
        }
        reached = [text for letter, text in names.items() if letter in self.reached]
        return f"the container reached its limit of {' and of '.join(reached)}" if reached else ""


def _remember(levels: bytes) -> None:
    """Saves the container's quiet levels. The machine's lock is held, so no other run has added any."""
    with suppress(ValidationError, KembenchError), drafted(levels_file()) as draft:
        draft.write_bytes(_LEVELS.dump_json(_LEVELS.validate_json(levels)))

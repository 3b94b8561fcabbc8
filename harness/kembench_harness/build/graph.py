"""Runs the compiler calls whose outputs the cache lacks, confined and in parallel."""

import functools
import hashlib
import os
import subprocess
import tempfile
import threading
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

from kembench_harness import cache, confinement
from kembench_harness.build import access
from kembench_harness.build.inputs import Disk
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError

STEP_SECONDS = 900
MAX_LOG_BYTES = 1 << 20


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@dataclass(eq=False)
class Step:
    """A compiler call, to which `-o` and the output are added. The output's name stands for all its inputs.

    It may read what its command names, and `read`. `within` limits both, for a stranger's job.
    """

    output: Path
    command: tuple[str, ...]
    inputs: tuple["Step", ...] = ()
    read: tuple[Path, ...] = ()
    within: tuple[Path, ...] | None = None
    # None until it was tried. Then the compiler's messages if it failed, or else empty.
    log: str | None = field(default=None, init=False)

    def walk(self) -> Iterator["Step"]:
        for step in self.inputs:
            yield from step.walk()
        yield self

    @property
    def made(self) -> bool:
        return self.log == ""

    def restore(self, session: "Session") -> bool:
        """Returns whether the cache holds its output."""
        return session.intact(self.output)

    def likely_twins(self, session: "Session") -> Hashable:
        """Returns a key that it shares with the steps that will probably give the same output."""
        return self.output

    def run(self, session: "Session", scratch: Path) -> str:
        """Makes its output. Returns the messages if that fails."""
        worked, log = session.call(self, self.command, scratch)
        if worked:
            session.keep(scratch, self.output)
        return "" if worked else log


class Session:
    """What the steps of one `make` share: a view of the disk, and the processes that are running."""

    def __init__(self) -> None:
        self.disk = Disk()
        self.failed: dict[Path, Step] = {}
        self._was_intact = functools.cache(cache.intact)
        self._kept: set[Path] = set()
        self._running: set[subprocess.Popen[bytes]] = set()
        self._nearby: frozenset[Path] = frozenset()
        self._stopping = False
        self.lock = threading.Lock()

    def intact(self, output: Path) -> bool:
        return output in self._kept or self._was_intact(output)

    def call(
        self, step: Step, command: Sequence[str], scratch: Path, name: str = "output"
    ) -> tuple[bool, str]:
        """Runs a compiler in `scratch`. Returns whether it wrote its output there, and its messages."""
        within = next((one.within for one in (step, *step.inputs) if one.within is not None), None)
        named = access.granted([*step.read, *access.named_in(step.command)], within)
        while True:
            read = {*named, *(self._nearby if within is None else ())}
            worked, log = self._start(confinement.confined([*command, "-o", name], read, [scratch]), scratch)
            output = scratch / name
            # A project's sources reach each other through `..` and links, which no manifest lists.
            nearby = [] if worked or within is not None else access.sources_nearby(log)
            if read.issuperset(nearby):
                return worked and output.is_file() and not output.is_symlink(), log or "no message\n"
            with self.lock:
                self._nearby = self._nearby.union(nearby)

    def _start(self, confined: Sequence[str], scratch: Path) -> tuple[bool, str]:
        with tempfile.TemporaryFile(dir=scratch) as messages:
            with self.lock:
                if self._stopping:
                    return False, "interrupted"
                # `timeout` passes a signal on to the compiler's own children.
                process = subprocess.Popen(
                    ["timeout", "-v", "-k", "5", str(STEP_SECONDS), *confined],
                    cwd=scratch,
                    env=confinement.environment(scratch),
                    stdin=subprocess.DEVNULL,
                    stdout=messages,
                    stderr=messages,
                )
                self._running.add(process)
            status = process.wait()
            with self.lock:
                self._running.remove(process)
            messages.seek(0)
            return status == 0, messages.read(MAX_LOG_BYTES).decode(errors="replace")

    def keep(self, scratch: Path, output: Path) -> None:
        """Moves an output into the cache, unless another process was quicker.

        Its file must stay, since a confined process has leave to read a file and not a name.
        """
        cache.provide(output, (scratch / "output").replace)
        self._kept.add(output)

    def run(self, step: Step) -> None:
        step.output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=cache.SCRATCH, dir=step.output.parent) as scratch:
            step.log = step.run(self, Path(scratch))
        if step.log:
            with self.lock:
                self.failed[step.output] = step
            if not cache.intact(step.output):
                step.output.unlink(missing_ok=True)

    def stop(self) -> None:
        with self.lock:
            self._stopping = True
            for process in self._running:
                process.terminate()


def make(targets: Iterable[Step], progress: Progress) -> None:
    """Makes what is missing or damaged. Each step's `log` then says whether it worked."""
    steps = list(dict.fromkeys(step for target in targets for step in target.walk()))
    session = Session()
    if ready := _ready(steps, session, {}):
        steps_left = [step for step in steps if step.log is None]
        progress.stage("Building", len(steps_left))
        # One more than the cores, which would otherwise wait while a step's inputs are recorded.
        threads = len(os.sched_getaffinity(0)) + 1
        running: dict[Future[None], tuple[Hashable, Step]] = {}
        with ThreadPoolExecutor(threads) as pool:
            try:
                while ready or running:
                    running |= {pool.submit(session.run, step): (key, step) for key, step in ready.items()}
                    progress.idle("checks")
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        future.result()
                        del running[future]
                    progress.reach(sum(step.log is not None for step in steps_left))
                    # Seeking what is ready takes a while, so it waits until a thread is free.
                    with session.lock:
                        free = len(running) < threads
                        ready = _ready(steps_left, session, dict(running.values())) if free else {}
            except OSError as error:
                raise KembenchError(
                    f"cannot build in {error.filename or steps[0].output.parent}: {error.strerror}; "
                    "set KEMBENCH_CACHE"
                ) from None
            finally:
                session.stop()
                pool.shutdown(cancel_futures=True)
        cache.trim()


def _ready(steps: Iterable[Step], session: Session, running: Mapping[Hashable, Step]) -> dict[Hashable, Step]:
    """Settles the steps that need no compiler, and returns those to run next. Their likely twins wait."""
    ready: dict[Hashable, Step] = {}
    for step in steps:
        if step.log is not None or step in running.values() or any(one.log is None for one in step.inputs):
            continue
        if failures := [one.log for one in step.inputs if one.log]:
            step.log = "".join(dict.fromkeys(failures))
        elif step.restore(session):
            step.log = ""
        elif step.output in session.failed:
            step.log = session.failed[step.output].log
        elif (key := step.likely_twins(session)) not in running:
            ready.setdefault(key, step)
    return ready

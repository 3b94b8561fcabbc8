"""Samples each timed operation in fresh workers, and counts the samples by part and function."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from kembench_harness.build.subject import Subject
from kembench_harness.check.subject import Checked
from kembench_harness.job import Effort, Job
from kembench_harness.measure import inputs
from kembench_harness.measure.inputs import Ready
from kembench_harness.profile import parts, symbols
from kembench_harness.profile.symbols import Function
from kembench_harness.progress import Progress
from kembench_harness.worker import ON_WALL_CLOCK, Fault, number
from kembench_results.analysis.shares import NO_PROFILE
from kembench_results.format.model import MAX_SAMPLED, Build, Part, Run, Sampled, one_line

LAUNCHES = 8
# Of sampling for one operation. A sample is taken about every 0.1 ms.
SECONDS: dict[Effort, float] = {"quick": 0.4, "default": 1.6, "thorough": 8}
# Operations that need more than this get only two launches.
SLOW_SECONDS = 20
MAX_FUNCTIONS = 200
REST = "[others]"

# Binaries and addresses in them, from the interrupted instruction outward.
Stack = tuple[tuple[Path, int], ...]


def attach(job: Job, run: Run, subjects: Sequence[Checked], cpu: int, progress: Progress) -> Run:
    """The run with a profile of each row that has samples. `subjects` are its builds, in order."""
    ready = inputs.prepare(subjects, progress)
    rows = [
        row
        for row in run.rows
        if not row.failure and not ready[row.build].description.operations[row.operation] & ON_WALL_CLOCK
    ]
    builds = list(run.builds)
    progress.stage("Profiling", len(rows))
    try:
        for done, row in enumerate(rows, 1):
            builds[row.build] = _profiled(builds[row.build], ready[row.build], row.operation, job.effort, cpu)
            progress.reach(done)
    except KeyboardInterrupt:
        run = run.model_copy(update={"interrupted": True})
    return run.model_copy(update={"builds": tuple(builds)})


def _profiled(build: Build, subject: Ready, operation: str, effort: Effort, cpu: int) -> Build:
    try:
        found = _tally(subject, operation, list(_launches(subject, operation, SECONDS[effort], cpu)))
        if len(build.profile) + len(found) > MAX_SAMPLED:
            raise Fault(f"a build's profile has at most {MAX_SAMPLED:,} lines")
    except Fault as fault:
        note = one_line(f"{NO_PROFILE} {operation}: {fault}")
        return build.model_copy(update={"notes": (*build.notes, note)[:50]})
    return build.model_copy(update={"profile": (*build.profile, *found)})


def _launches(subject: Ready, operation: str, seconds: float, cpu: int) -> Iterator[Counter[Stack]]:
    start = time.monotonic()
    for launch in range(LAUNCHES):
        if launch >= 2 and time.monotonic() - start > SLOW_SECONDS:
            return
        with subject.start() as worker:
            worker.request("pin", cpu)
            if subject.pool:
                subject.pool.load(worker)
            worker.send("profile", operation, launch << 20, int(seconds / LAUNCHES * 1e9))
            yield _stacks(worker.reply(operation), Path(subject.worker_command[-1]))


def _stacks(reply: Sequence[bytes], program: Path) -> Counter[Stack]:
    depth, samples, *rest = reply
    code = [
        (
            Path(os.fsdecode(file)) if file else program,
            number(bias),
            range(number(start), number(start) + number(size)),
        )
        for file, bias, start, size in zip(rest[::4], rest[1::4], rest[2::4], rest[3::4], strict=True)
    ]
    raw = np.frombuffer(samples, "<u8").reshape(-1, number(depth))
    places = {
        address: (file, address - bias)
        for address in np.unique(raw).tolist()
        for file, bias, addresses in code
        if address - bias in addresses
    }
    return Counter(tuple(places[address] for address in stack if address in places) for stack in raw.tolist())


def _tally(subject: Ready, operation: str, launches: Sequence[Counter[Stack]]) -> list[Sampled]:
    stacks = {stack for launch in launches for stack in launch}
    addresses: dict[Path, set[int]] = defaultdict(set)
    for file, address in {place for stack in stacks for place in stack}:
        addresses[file].add(address)
    located = {file: symbols.locate(file, wanted) for file, wanted in addresses.items()}
    mapped = _mapped(subject)
    counts: dict[tuple[Part, str], np.ndarray] = defaultdict(lambda: np.zeros(len(launches), dtype=int))
    for stack in stacks:
        functions = [function for file, address in stack for function in located[file][address]]
        functions = functions or [Function("[unknown]")]
        name = one_line(functions[0].name, 200) or REST
        counts[parts.classify(functions, mapped), name] += [launch[stack] for launch in launches]
    for part, name in sorted(counts, key=lambda key: -counts[key].sum())[MAX_FUNCTIONS:]:
        counts[part, REST] += counts.pop((part, name))
    return [
        Sampled(operation=operation, part=part, function=name, samples=tuple(samples.tolist()))
        for (part, name), samples in sorted(counts.items())
    ]


def _mapped(subject: Subject) -> dict[str, Part]:
    """A combiner's members keep their own manifests' parts."""
    inherited = {pattern: part for member in subject.members for pattern, part in _mapped(member).items()}
    return inherited | subject.implementation.parts

"""Samples each timed operation in fresh workers, and counts the samples by part and function."""

import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from kembench_harness import confinement
from kembench_harness.build.subject import Subject
from kembench_harness.check.subject import Checked
from kembench_harness.job import Effort, Job
from kembench_harness.measure import inputs
from kembench_harness.measure.inputs import Ready
from kembench_harness.profile import parts, symbols
from kembench_harness.profile.symbols import Function
from kembench_harness.progress import Progress
from kembench_harness.worker import ON_WALL_CLOCK, Fault, number
from kembench_results.format.model import MAX_SAMPLED, Build, Part, Run, Sampled, one_line

LAUNCHES = 8
# Of sampling for one operation. A sample is taken about every 0.05 ms.
SECONDS: dict[Effort, float] = {"quick": 0.16, "default": 0.4, "thorough": 4}
# Operations that need more than this get only two launches.
SLOW_SECONDS = 20
MAX_FUNCTIONS = 200
REST, UNKNOWN = "[others]", "[unknown]"

# Binaries and addresses in them, from the interrupted instruction outward.
Stack = tuple[tuple[str, int], ...]
Counts = NDArray[np.int64]
Key = TypeVar("Key")
# Samples by launch.
Tally = dict[Key, Counts]


def attach(job: Job, run: Run, subjects: Sequence[Checked], cpu: int, progress: Progress) -> Run:
    """Returns the run with a profile of each row that has samples. `subjects` are its builds, in order."""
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
        own, whole = _tally(subject, operation, list(_launches(subject, operation, SECONDS[effort], cpu)))
        found = {
            "profile": (*build.profile, *own),
            "profile_with_callees": (*build.profile_with_callees, *whole),
        }
        if max(map(len, found.values())) > MAX_SAMPLED:
            raise Fault(f"a build's profile has at most {MAX_SAMPLED:,} lines")
    except Fault as fault:
        failures = {**build.profile_failures, operation: one_line(str(fault))}
        return build.model_copy(update={"profile_failures": failures})
    return build.model_copy(update=found)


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
            yield _stacks(worker.reply(operation), subject.worker_command[-1])


def _stacks(reply: Sequence[bytes], program: str) -> Counter[Stack]:
    depth, samples, *rest = reply
    code = [
        (
            os.fsdecode(file) or program,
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
    found: Counter[Stack] = Counter()
    for stack, count in Counter(map(tuple, raw.tolist())).items():
        found[tuple(filter(None, map(places.get, stack)))] += count
    return found


def _refuse_other_files(subject: Ready, files: Iterable[str]) -> None:
    """The worker names the files whose symbols go into the run, and it runs other people's code."""
    if confinement.missing() or not subject.binary:
        return
    own = (*subject.binary.loading(*subject.extensions).files(), Path(subject.worker_command[-1]))
    places = [place.resolve() for place in (*own, *confinement.always_readable(tools=False))]
    for file in map(Path, files):
        if file.is_file() and not any(map(file.resolve().is_relative_to, places)):
            raise Fault(f"the worker names {file.name}, which it cannot have loaded")


def _tally(
    subject: Ready, operation: str, launches: Sequence[Counter[Stack]]
) -> tuple[list[Sampled], list[Sampled]]:
    """Returns the samples that fell in each function itself, and those that fell in it or its callees."""
    addresses: dict[str, set[int]] = defaultdict(set)
    for file, address in {place for launch in launches for stack in launch for place in stack}:
        addresses[file].add(address)
    _refuse_other_files(subject, addresses)
    located = {file: symbols.locate(Path(file), wanted) for file, wanted in addresses.items()}
    chains: Tally[tuple[Function, ...]] = defaultdict(lambda: np.zeros(len(launches), dtype=int))
    for index, launch in enumerate(launches):
        for stack, count in launch.items():
            called = _inside_build(stack, subject.worker_command[-1])
            chains[tuple(one for file, address in called for one in located[file][address])][index] += count

    mapped = _mapped(subject)
    own, whole = (
        defaultdict[tuple[Part, str], Counts](lambda: np.zeros(len(launches), int)) for _ in range(2)
    )
    # A function has the part that it has on its most frequent stack.
    usual: dict[str, Part] = {}
    for chain, counts in sorted(chains.items(), key=lambda item: -item[1].sum()):
        own[parts.classify(chain, mapped), _name(chain[0]) if chain else UNKNOWN] += counts
        for name, depth in {_name(function): depth for depth, function in enumerate(chain)}.items():
            if name not in usual:
                usual[name] = parts.classify(chain[depth:], mapped)
            whole[usual[name], name] += counts
    for part, name in _by_size(own)[MAX_FUNCTIONS:]:
        own[part, REST] += own.pop((part, name))
    return _lines(operation, own, own), _lines(operation, whole, _by_size(whole)[:MAX_FUNCTIONS])


def _inside_build(stack: Stack, worker: str) -> Stack:
    """Returns the stack without the worker's functions that called the build, and all below them."""
    files = [file for file, _ in stack]
    entered = max((i for i in range(1, len(files)) if files[i] == worker != files[i - 1]), default=len(files))
    return stack[:entered]


def _name(function: Function) -> str:
    return one_line(function.name, 200) or REST


def _by_size(counts: Tally[tuple[Part, str]]) -> list[tuple[Part, str]]:
    return sorted(counts, key=lambda key: -counts[key].sum())


def _lines(
    operation: str, counts: Tally[tuple[Part, str]], keys: Iterable[tuple[Part, str]]
) -> list[Sampled]:
    return [
        Sampled(operation=operation, part=part, function=name, samples=tuple(counts[part, name].tolist()))
        for part, name in sorted(keys)
    ]


def _mapped(subject: Subject) -> dict[str, Part]:
    """Returns the `parts` table of a build's manifest, with those of its members."""
    inherited = {pattern: part for member in subject.members for pattern, part in _mapped(member).items()}
    return inherited | subject.implementation.parts

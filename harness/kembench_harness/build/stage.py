"""Builds subjects, and the workers that load them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from kembench_harness import confinement
from kembench_harness.build import declared, graph, inputs, planner, reports, sources, unused
from kembench_harness.build import toolchain as toolchains
from kembench_harness.build.foreign import needs
from kembench_harness.build.planner import Plan, Planner
from kembench_harness.build.subject import Built, Subject
from kembench_harness.host import system
from kembench_harness.job import Compiler
from kembench_harness.progress import Progress
from kembench_harness.worker import Binary
from kembench_results.errors import KembenchError

SHARED_LIBRARY = re.compile(r"\.so[.\d]*$")
S = TypeVar("S", bound=Subject)


def build(subjects: Sequence[Subject], progress: Progress) -> list[Built]:
    planner_for = cache(Planner)
    plans: dict[Subject, Plan] = {}
    refused: dict[Subject, Subject] = {}
    # Foreign folders are compiled as they are planned, so they come last and have a stage of their own.
    ordered = sorted(_with_members(subjects), key=lambda subject: bool(subject.implementation.origin))
    own = sum(not subject.implementation.origin for subject in ordered)
    for place, subject in enumerate(ordered):
        if place == own:
            progress.stage("Compiling folders", len(ordered) - own)
        if place > own:
            progress.reach(place - own)
        try:
            plans[subject] = sources.plan(subject, planner_for(subject.within), progress.say)
        except needs.Needs as error:
            refused[subject] = subject.refused("unsupported", str(error))
        except KembenchError as error:
            refused[subject] = _failed(subject, str(error).partition("\n")[0], str(error))
    toolchains_used = {subject.toolchain for subject in plans}
    workers = {toolchain: planner_for(None).worker(toolchain) for toolchain in toolchains_used}
    planned = (step for plan in plans.values() for step in (plan.step, *plan.scans))
    graph.make([*workers.values(), *planned], progress)
    for toolchain, step in workers.items():
        if step.log:
            raise KembenchError(f"{toolchain.name} cannot build the worker:\n{_advised(step.log)}")

    def collect(subject: Subject) -> Built:
        built = Built.of(refused.get(subject, subject), members=tuple(map(collect, subject.members)))
        if subject not in plans:
            return built
        return _made(built, plans[subject], workers[subject.toolchain].output, planner_for(subject.within))

    return [collect(subject) for subject in subjects]


def _with_members(subjects: Sequence[Subject]) -> Iterator[Subject]:
    for subject in subjects:
        if not subject.failure:
            yield from _with_members(subject.members)
            yield subject


def _made(subject: Built, plan: Plan, worker: Path, steps: Planner) -> Built:
    source_digest, files = sources.read_by(plan, steps)
    subject = replace(
        subject,
        flags=plan.flags,
        files=files,
        library=plan.library,
        notes=plan.notes,
        source_digest=sources.with_members(source_digest, [one.source_digest for one in subject.members]),
    ).unless_refused(subject.members)
    if subject.failure:
        return subject
    if log := plan.step.log:
        return _failed(subject, f"does not compile: {reports.first_error(log)}", log)
    shared = {path for path in files if SHARED_LIBRARY.search(path.name)}
    # Only a build that names a shared library or a folder for them can load one from outside the system.
    named = (
        shared or re.search(r"rpath|-R|\.so\b|@", " ".join(plan.step.command)) or "LD_RUN_PATH" in os.environ
    )
    members = tuple(member.binary for member in subject.members if member.binary)
    binary = Binary(plan.step.output, members, libraries=None if named else ())
    digest, code_bytes = planner.inspect(binary.path, steps.cache)
    # A shared library of the user's can change while the build that loads it stays the same.
    loaded = sorted(inputs.content(str(library)) for library in shared.union(binary.libraries or ()))
    return replace(
        subject,
        link=plan.step,
        binary=binary,
        worker_command=(*_launcher(subject.toolchain), str(worker)),
        binary_digest=sources.with_members(
            digest, [*(one.binary_digest for one in subject.members), *loaded]
        ),
        code_bytes=code_bytes + sum(planner.inspect(library, steps.cache)[1] for library in plan.shared),
        notes=(*plan.notes, *unused.notes(subject, plan.step, files, steps)),
    )


def _failed(subject: S, reason: str, log: str) -> S:
    reason = declared.advice(subject.implementation, log) or reason
    return subject.refused("failed", "; ".join(filter(None, (reason, confinement.advice(log)))), log)


def _advised(log: str) -> str:
    return log + confinement.advice(log)


def plain_worker(progress: Progress, flags: Sequence[str] = ()) -> tuple[str, ...]:
    """Returns the command of the worker that times native builds, or of its twin with further flags."""
    step = Planner().worker(toolchains.resolve(Compiler()), flags)
    graph.make([step], progress)
    if step.log:
        raise KembenchError(f"cannot build the worker:\n{_advised(step.log)}")
    return (str(step.output),)


def _launcher(toolchain: toolchains.Toolchain) -> tuple[str, ...]:
    return (*(system.without_aslr() if toolchain.sanitize else ()), *toolchain.emulator())

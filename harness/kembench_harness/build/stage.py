"""Builds subjects, and the workers that load them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kembench_harness.build import graph, planner
from kembench_harness.build import toolchain as toolchains
from kembench_harness.build.foreign import linking, needs
from kembench_harness.build.planner import Plan, Planner
from kembench_harness.build.subject import Built, Subject
from kembench_harness.host import system
from kembench_harness.job import Compiler
from kembench_harness.progress import Progress
from kembench_harness.worker import Binary
from kembench_results.errors import KembenchError


def build(subjects: Sequence[Subject], progress: Progress) -> list[Built]:
    steps = Planner()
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
        plan = linking.plan if subject.implementation.origin else Planner.plan
        try:
            plans[subject] = plan(steps, subject.implementation, subject.toolchain, progress.say)
        except needs.Needs as error:
            refused[subject] = subject.refused("unsupported", str(error))
        except KembenchError as error:
            refused[subject] = subject.refused("failed", str(error).partition("\n")[0], str(error))
    workers = {toolchain: steps.worker(toolchain) for toolchain in {subject.toolchain for subject in plans}}
    logs = graph.make([*workers.values(), *(plan.step for plan in plans.values())], progress)
    for toolchain, step in workers.items():
        if not step.output.exists():
            raise KembenchError(f"{toolchain.name} cannot build the worker:\n{_messages(step, logs)}")

    def collect(subject: Subject) -> Built:
        built = Built.of(refused.get(subject, subject), members=tuple(map(collect, subject.members)))
        if subject not in plans:
            return built
        return _made(built, plans[subject], workers[subject.toolchain].output, logs)

    return [collect(subject) for subject in subjects]


def _with_members(subjects: Sequence[Subject]) -> Iterator[Subject]:
    for subject in subjects:
        if not subject.failure:
            yield from _with_members(subject.members)
            yield subject


def _made(subject: Built, plan: Plan, worker: Path, logs: dict[Path, str]) -> Built:
    subject = replace(
        subject,
        flags=plan.flags,
        files=plan.files,
        library=plan.library,
        notes=plan.notes,
        source_digest=plan.source_digest,
    ).unless_refused(subject.members)
    if subject.failure:
        return subject
    if not plan.step.output.exists():
        log = _messages(plan.step, logs)
        return subject.refused("failed", f"does not compile: {planner.first_error(log)}", log)
    source, (binary, code_bytes) = plan.source_digest, planner.inspect(plan.step.output)
    code_bytes += sum(planner.inspect(library)[1] for library in plan.shared)
    if subject.members:
        binary = graph.digest(binary, *(member.binary_digest for member in subject.members))
        source = graph.digest(source, *(member.source_digest for member in subject.members))
    return replace(
        subject,
        link=plan.step,
        binary=Binary(plan.step.output, tuple(member.binary for member in subject.members if member.binary)),
        worker_command=(*_launcher(subject.toolchain), str(worker)),
        binary_digest=binary,
        source_digest=source,
        code_bytes=code_bytes,
    )


def plain_worker(progress: Progress, flags: Sequence[str] = ()) -> tuple[str, ...]:
    """The command of the worker that times native builds, or of its twin with further flags."""
    step = Planner().worker(toolchains.resolve(Compiler()), flags)
    logs = graph.make([step], progress)
    if not step.output.exists():
        raise KembenchError(f"cannot build the worker:\n{_messages(step, logs)}")
    return (str(step.output),)


def _messages(target: graph.Step, logs: dict[Path, str]) -> str:
    return "".join(dict.fromkeys(logs[step.output] for step in target.walk() if step.output in logs))


def _launcher(toolchain: toolchains.Toolchain) -> tuple[str, ...]:
    return (*(system.without_aslr() if toolchain.sanitize else ()), *toolchain.emulator())

"""Turns a job into subjects and builds them. No code of theirs runs here."""

from collections.abc import Sequence
from pathlib import Path

from kembench_harness.build import graph, planner, providers
from kembench_harness.build import toolchain as toolchains
from kembench_harness.build.dropin import linking, needs
from kembench_harness.build.subject import Subject
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog import Catalog
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.job import Compiler, Job
from kembench_harness.progress import Progress
from kembench_harness.worker import Binary
from kembench_results.errors import KembenchError, UsageError

MAX_MEMBER_DEPTH = 4


def unavailable(implementation: Implementation, toolchain: Toolchain) -> str | None:
    """Why this machine cannot run it, whatever its code is like."""
    if reason := needs.elsewhere(implementation, toolchain) or toolchain.lacks(implementation.features):
        return reason
    if implementation.provider and not toolchain.native:
        return f"{implementation.provider} is built only for this machine's architecture"
    if implementation.provider and (reason := providers.missing(implementation.provider)):
        return reason
    if "crypto" in implementation.libraries and not implementation.provider:
        version = toolchains.openssl_version(toolchain.command)
        if not version or version.startswith("OpenSSL 1."):
            return f"needs the headers of OpenSSL 3 for {toolchain.architecture}: sudo apt install libssl-dev"
    return None


def select(job: Job) -> list[Subject]:
    """A selector may be missing from some of the job's trees, but not from all."""
    chains = list(dict.fromkeys(toolchains.resolve(compiler, job.sanitize) for compiler in job.compilers))
    catalogs = [(tree.revision, Catalog(tree.folder, job.paths)) for tree in job.trees]
    subjects: dict[tuple[str, str, str], Subject] = {}
    for selection in job.selections:
        for selectors in [[selector] for selector in selection.selectors] or [[]]:
            errors = []
            for revision, catalog in catalogs:
                try:
                    found = catalog.select(selectors)
                except UsageError as error:
                    errors.append(error)
                    continue
                for implementation in found:
                    for toolchain in chains:
                        key = (implementation.name, toolchain.name, revision)
                        if key not in subjects:
                            subjects[key] = Subject(implementation, toolchain, revision, job.timeout)
                            resolve(subjects[key], catalog)
                        subjects[key].wanted += selection.operations or [""]
            if len(errors) == len(catalogs):
                raise errors[-1]
    return list(subjects.values())


def resolve(subject: Subject, catalog: Catalog, depth: int = 0) -> None:
    """Finds its members, and marks it unsupported if it or any of them is."""
    if reason := unavailable(subject.implementation, subject.toolchain):
        return subject.give_up("unsupported", reason)
    if depth > MAX_MEMBER_DEPTH:
        return subject.give_up("failed", f"members go round in a circle, or deeper than {MAX_MEMBER_DEPTH}")
    try:
        members = catalog.members(subject.implementation)
    except KembenchError as error:
        return subject.give_up("unsupported", str(error))
    for implementation in members:
        member = Subject(implementation, subject.toolchain, subject.revision, subject.timeout)
        resolve(member, catalog, depth + 1)
        subject.members.append(member)
    return _inherit_failure(subject)


def _inherit_failure(subject: Subject) -> None:
    for member in subject.members:
        if member.failure and not subject.failure:
            subject.give_up(member.failure, f"member {member.name}: {member.reason}", member.log)


def with_members(subjects: Sequence[Subject]) -> list[Subject]:
    """Those that have not failed, each after its members."""
    return [
        found
        for subject in subjects
        if not subject.failure
        for found in (*with_members(subject.members), subject)
    ]


def build(subjects: Sequence[Subject], progress: Progress) -> None:
    dropin = linking.DropInBuilder()
    plans: dict[Subject, planner.Plan] = {}
    for subject in with_members(subjects):
        try:
            plans[subject] = dropin.plan(subject.implementation, subject.toolchain, progress.say)
        except needs.Needs as error:
            subject.give_up("unsupported", str(error))
        except KembenchError as error:
            subject.give_up("failed", str(error).partition("\n")[0], str(error))
    workers = {toolchain: dropin.worker(toolchain) for toolchain in {subject.toolchain for subject in plans}}
    logs = graph.make([*workers.values(), *(plan.step for plan in plans.values())], progress)

    for toolchain, step in workers.items():
        if not step.output.exists():
            raise KembenchError(f"{toolchain.name} cannot build the worker:\n{_messages(step, logs)}")
    for subject, plan in plans.items():
        subject.flags, subject.files, subject.library = plan.flags, plan.files, plan.library
        subject.source_digest = plan.source_digest
        _inherit_failure(subject)
        if subject.failure:
            continue
        if not plan.step.output.exists():
            log = _messages(plan.step, logs)
            subject.give_up("failed", f"does not compile: {planner.first_error(log)}", log)
            continue
        subject.binary = Binary(plan.step.output, tuple(m.binary for m in subject.members if m.binary))
        subject.worker_command = (*subject.toolchain.emulator(), str(workers[subject.toolchain].output))
        subject.binary_digest, subject.code_bytes = planner.inspect(plan.step.output)
        if subject.members:
            parts = [subject, *subject.members]
            subject.binary_digest = graph.digest(*(part.binary_digest for part in parts))
            subject.source_digest = graph.digest(*(part.source_digest for part in parts))


def plain_worker(progress: Progress) -> tuple[str, ...]:
    """The command of the worker that times native builds."""
    step = planner.Builder().worker(toolchains.resolve(Compiler()))
    logs = graph.make([step], progress)
    if not step.output.exists():
        raise KembenchError(f"cannot build the worker:\n{_messages(step, logs)}")
    return (str(step.output),)


def _messages(target: graph.Step, logs: dict[Path, str]) -> str:
    return "".join(dict.fromkeys(logs[step.output] for step in target.walk() if step.output in logs))

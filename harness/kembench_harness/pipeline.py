"""The harness's entry points: catalog, build, check and measure, in that order.

The stages after building are imported late, so that the compilers start without waiting for NumPy.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

from kembench_harness.build import selection, toolchain
from kembench_harness.build import stage as building
from kembench_harness.build.subject import Built
from kembench_harness.host import machine, provenance
from kembench_harness.job import Compiler, Job, Selection
from kembench_harness.profile import symbols
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import runfile
from kembench_results.format.model import Build, Line, Record, Run, Variant

if TYPE_CHECKING:
    from kembench_harness.check.subject import Checked

SILENT = Progress()


class Outcome(Record):
    build: Build
    status: Literal["ok", "failed", "unsupported"]
    reason: Line = ""
    variant: Variant | None = None


class Outcomes(Record):
    """What `check` found."""

    outcomes: tuple[Outcome, ...]


def build(job: Job, progress: Progress = SILENT) -> list[Built]:
    """Compiles, and runs nothing of what it compiled."""
    return building.build(selection.select(job), progress)


def build_one(selector: str, job: Job, progress: Progress = SILENT) -> Built:
    """The first build that a selector gives, which must be of one variant and must compile."""
    wanted = Selection(selectors=(selector,) if selector else ())
    subjects = selection.select(job.model_copy(update={"selections": (wanted,)}))
    if all(subject.implementation.origin for subject in subjects):
        subjects = [subject for subject in subjects if not subject.failure] or subjects
        subjects = [
            s for s in subjects if s.implementation.origin and s.implementation.origin.preferred
        ] or subjects
    variants = list(dict.fromkeys(subject.implementation.variant for subject in subjects))
    if len(variants) > 1:
        raise UsageError(
            f"{selector or '--path'} gives {len(variants)} variants; name one, such as {variants[0]}"
        )
    [built] = building.build([next((s for s in subjects if not s.failure), subjects[0])], progress)
    if built.failure:
        raise KembenchError(f"{built.name}: {built.reason}\n{built.log}".strip())
    return built


def check(job: Job, progress: Progress = SILENT) -> Outcomes:
    subjects = _checked(job, build(_plain(job), progress), progress)
    outcomes = (
        Outcome(build=s.record(), status=s.failure or "ok", reason=s.reason, variant=s.variant())
        for s in subjects
    )
    return Outcomes(outcomes=tuple(outcomes))


def _checked(job: Job, built: list[Built], progress: Progress) -> list["Checked"]:
    from kembench_harness.check import stage as checking

    return checking.check(job, built, progress)


def _plain(job: Job) -> Job:
    """Returns the job without sanitizers, for the builds that are traced and timed."""
    return job.model_copy(update={"sanitize": False})


def measure(
    job: Job,
    progress: Progress = SILENT,
    earlier: Run | None = None,
    keep: Callable[[Run], None] = lambda run: None,
) -> Run:
    """Builds, checks and times. Ctrl-C during the timing returns what there is, marked interrupted.

    `keep` gets such a run after each launch. The samples of `earlier` are taken over, and topped up.
    """
    cpu = machine.choose_cpu(job.cpu)
    host = machine.describe(cpu, job.label)
    if earlier:
        from kembench_harness.measure import resuming

        resuming.refuse_other_machine(earlier, host)
    if job.profile:
        symbols.require_tools()
    if job.peer:
        from kembench_harness.measure import exchange

        exchange.parse_address(job.peer)
    selected = selection.select(_plain(job))
    if machine.emulated() or not all(subject.toolchain.native for subject in selected):
        raise UsageError("emulated timings mean nothing; `kembench check` and `kembench kat` do work there")

    def build_meanwhile(cpus: list[int]) -> None:
        with machine.pinned(*cpus):
            building.build(selected, progress)
        progress.stage("Waiting for the other run", 1)

    with machine.exclusive(progress, cpu, build_meanwhile):
        built = building.build(selected, progress)
        from kembench_harness.measure import stage as measuring

        with measuring.linking_meanwhile(job, built):
            subjects = _checked(job, built, progress)
        failed = [subject.name for subject in subjects if subject.failure == "failed"]
        if failed and not all(subject.failure for subject in subjects):
            # A long run should not end in this news.
            more = f" and {len(failed) - 1} more" if len(failed) > 1 else ""
            progress.say(f"{failed[0]}{more} failed; the others are measured, and the reasons follow")
        environment = provenance.environment(toolchain.openssl_version(toolchain.resolve(Compiler()).command))
        variants = {
            subject.implementation.variant: subject.variant()
            for subject in [*subjects, *(s for s in reversed(subjects) if not s.failure)]
        }
        resumes = runfile.pack(earlier).id if earlier else ""

        def as_run(measured: measuring.Measured) -> Run:
            return Run(
                created=datetime.now(UTC).replace(microsecond=0),
                resumes=resumes,
                machine=host,
                environment=environment,
                suite=job.suite,
                variants=variants,
                **vars(measured),
            )

        def report(measured: measuring.Measured) -> None:
            keep(part := as_run(measured))
            progress.so_far(part)

        run = as_run(measuring.measure(job, subjects, host, cpu, progress, earlier, report))
        if job.profile and not run.interrupted:
            from kembench_harness.profile import stage as profiling

            return profiling.attach(job, run, subjects, cpu, progress)
        return run


def serve_exchanges(job: Job, host: str, port: int, progress: Progress = SILENT) -> None:
    """Serves other machines' round trips, until interrupted."""
    from kembench_harness.measure import exchange

    cpu = machine.choose_cpu(job.cpu)
    exchange.serve(_checked(job, build(job, progress), progress), host, port, cpu, progress)

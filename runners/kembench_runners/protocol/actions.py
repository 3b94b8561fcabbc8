"""Builds or checks a job in this process."""

from kembench_harness import confinement, pipeline
from kembench_harness.job import Job
from kembench_harness.pipeline import Outcome, Outcomes
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError
from kembench_runners.protocol.wire import Action


def outcomes(action: Action, job: Job, progress: Progress) -> Outcomes:
    """Returns each build's outcome. `build` runs nothing of what it compiles."""
    if action == "check":
        return pipeline.check(job, progress)
    from kembench_harness.check.subject import Checked

    built = map(Checked.of, pipeline.build(job, progress))
    found = (Outcome(build=s.record(), status=s.failure or "ok", reason=s.reason) for s in built)
    return Outcomes(outcomes=tuple(found))


def require_confinement(job: Job) -> None:
    """Refuses a bundle where it would run with all of the user's rights."""
    if job.untrusted and (why := confinement.missing()):
        raise KembenchError(
            f"a bundle is a stranger's code, and cannot be confined here: {why}. "
            "Add --docker, or --trust if you trust its authors"
        )

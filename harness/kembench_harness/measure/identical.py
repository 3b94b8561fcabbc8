"""Plans one series for each operation's machine code, however many builds hold that code."""

from collections.abc import Callable, Sequence

from kembench_harness.job import Job
from kembench_harness.measure.inputs import Ready
from kembench_harness.measure.series import Series
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Run


def plan(
    job: Job, subjects: Sequence[Ready], operations: Callable[[Ready], list[str]], earlier: Run | None
) -> dict[Ready, dict[str, Series]]:
    """Returns each build's series by operation. Builds with the same code share the first one's."""
    resumed = {
        (BuildKey.of(earlier.builds[row.build]), row.operation)
        for row in (earlier.rows if earlier else ())
        if earlier and row.samples.size and row.timed_as is None
    }
    timed: dict[object, Series] = {}
    rows: dict[Ready, dict[str, Series]] = {subject: {} for subject in subjects}
    for subject in (one for one in subjects if not one.failure):
        for name in (one for one in operations(subject) if one not in subject.refusals):
            own = Series(subject, name)
            first = own if job.time_identical else timed.setdefault(_identity(subject, name), own)
            rows[subject][name] = own if (subject.key, name) in resumed else first
            first.shared |= rows[subject][name] is not own
    return rows


def _identity(subject: Ready, operation: str) -> object:
    """Returns all that decides what the operation's calls execute."""
    assert subject.binary
    pool = subject.pool and (subject.pool.keys, subject.pool.ciphertexts, subject.pool.may_fail)
    surroundings = subject.binary.libraries, subject.library, subject.worker_command
    return subject.binary_digest, operation, pool, surroundings

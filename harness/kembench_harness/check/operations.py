"""A subject that is no KEM verifies its operations itself."""

from kembench_harness.check.subject import Checked, Skipped
from kembench_harness.worker import Worker


def check(subject: Checked, worker: Worker) -> str:
    if not (names := subject.description.self_verifying):
        raise Skipped("no operation is on by default")
    for name in names:
        worker.request("slice", name, 0, 0, 2, 1, 1)
    return f"{', '.join(names)} verify"

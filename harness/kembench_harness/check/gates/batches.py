"""A declared operation is repeated within a sample only if its path does not depend on its variables.

Otherwise the CPU would learn its branches, and the figure would be too low.
"""

from dataclasses import replace

from pydantic import TypeAdapter

from kembench_harness.check import outcome_cache
from kembench_harness.check.constant_time import tracing
from kembench_harness.check.subject import Checked
from kembench_harness.check.trial import Trial
from kembench_harness.worker import BATCHABLE, Fault

NAME = "batches"
NAMES = TypeAdapter(list[str])


def read(trial: Trial) -> Checked:
    """Returns the build with the flag for batches taken from those operations that must not have it."""
    subject, declared = trial.subject, list(trial.subject.implementation.operation)

    def varying() -> list[str]:
        with trial.start() as worker:
            return [name for name in declared if not tracing.has_one_path(subject, worker, name)]

    try:
        single = outcome_cache.remembered(subject, NAME, NAMES, varying)
    except Fault:
        # Timing the operation at fault will name it.
        single = declared
    offered = subject.description.operations
    flags = offered | {name: offered[name] & ~BATCHABLE for name in single if name in offered}
    return replace(subject, description=replace(subject.description, operations=flags))

"""The process that holds one build, for the checks and for timing."""

from kembench_harness.worker.binary import Binary
from kembench_harness.worker.process import (
    BATCHABLE,
    DEFAULT,
    ON_WALL_CLOCK,
    STEPS_SHIFT,
    Description,
    Fault,
    Worker,
    number,
)

__all__ = [
    "BATCHABLE",
    "DEFAULT",
    "ON_WALL_CLOCK",
    "STEPS_SHIFT",
    "Binary",
    "Description",
    "Fault",
    "Worker",
    "number",
]

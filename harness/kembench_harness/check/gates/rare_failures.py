"""None of thousands of round trips fails, crashes or repeats an output."""

from kembench_harness.check import trips
from kembench_harness.check.subject import Covered
from kembench_harness.check.trial import Trial


def check(trial: Trial) -> Covered:
    made, rate = trips.of(trial), trial.subject.implementation.failure_rate
    rows = made.rows
    detail = f"{rows['failed'].sum():,} of {trips.described(rows)} failed"
    return Covered(detail, made.shortfall(rows), (f"a failure_rate of {rate:g}",) if rate else ())

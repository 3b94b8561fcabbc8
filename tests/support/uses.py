"""Short ways to a KEM in use: readied for its protocols, or measured briefly."""

from unittest import mock

from kembench_harness import pipeline
from kembench_harness.check import stage as checking
from kembench_harness.job import Job, Selection
from kembench_harness.measure import scheduler
from kembench_harness.progress import Progress


def job_for(selectors, operations, **how):
    return Job(selections=(Selection(selectors=tuple(selectors.split()), operations=operations),), **how)


def readied(selectors, *operations, **how):
    job = job_for(selectors, operations, **how)
    return checking.check(job, pipeline.build(job), Progress())


def measured(selectors, *operations, **how):
    """One round, which reaches every row however busy the machine is."""
    with mock.patch.object(scheduler, "FIRST_ROUND_SECONDS", 600):
        return pipeline.measure(job_for(selectors, operations, effort="quick", budget=0.05, **how))

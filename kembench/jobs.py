"""Forwards to `kembench_runners.jobs` and `kembench_runners.execute`."""

from pathlib import Path
from typing import Any

from kembench_harness.job import Job
from kembench_harness.pipeline import Outcomes
from kembench_harness.progress import Progress
from kembench_runners import execute as running
from kembench_runners import jobs

MAIN_JOB = jobs.DEFAULT_SELECTORS


def make_job(*arguments: Any, docker: bool = False, **options: Any) -> Job:
    return jobs.make_job(*arguments, elsewhere=docker, **options)


def check(job: Job, progress: Progress, docker: bool = False) -> Outcomes:
    return running.check(job, progress, "docker" if docker else "local")


def execute(
    job: Job, progress: Progress, *, docker: bool = False, out: Path | None = None, submit: str | None = None
) -> running.Executed:
    return running.execute(job, progress, "docker" if docker else "local", out=out, submit=submit)

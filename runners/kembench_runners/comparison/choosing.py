"""Chooses what to compare from what a user named."""

from collections.abc import Sequence

from kembench_harness.job import Job
from kembench_results.errors import UsageError
from kembench_runners import jobs
from kembench_runners.comparison import compare, revisions


def comparison(job: Job, selectors: Sequence[str], base: str | None, head: str | None) -> compare.Comparison:
    """Plans to compare two revisions, selectors or toolchains, or else variants with their baselines."""
    if head and not base:
        raise UsageError("--head needs --base")
    job = job.model_copy(update={"purpose": "compare"})
    chosen = jobs.or_default(selectors, job.paths)
    if base:
        project = revisions.Project(job, chosen)
        return compare.of_trees(job, project.selectors, project.tree(base), project.tree(head))
    if len(selectors) == 2:
        return compare.of_selectors(job, *selectors)
    if len(set(job.compilers)) > 1:
        return compare.of_toolchains(job, chosen)
    return compare.of_baselines(job, chosen)

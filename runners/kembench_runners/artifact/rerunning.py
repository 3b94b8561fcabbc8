"""Measures a bundle again, and sets the new runs beside the authors'."""

from collections.abc import Sequence

from kembench_harness.job import Job
from kembench_results import suites
from kembench_results.format.runfile import RunFile
from kembench_results.report import Report
from kembench_runners.artifact import bundle
from kembench_runners.artifact.archive import Opened


def job(opened: Opened, chosen: Job) -> Job:
    """The bundle's job, with the options that the reviewer chose."""
    usual = Job()
    own = {name: value for name, value in chosen if value != getattr(usual, name)}
    return opened.job.model_copy(update=own)


def report(authors: RunFile, files: Sequence[RunFile], unit: str | None = None) -> Report:
    yours = [f"Yours: {file.run.machine.label}" for file in files] if len(files) > 1 else ["Yours"]
    return Report(suites.of_run(authors.run), authors, unit, beside=files, headings=["Authors", *yours])


def other_sources(authors: RunFile, files: Sequence[RunFile]) -> list[str]:
    built = (build for file in files for build in file.run.builds if build.source_digest)
    return bundle.differing(authors.run, ((bundle.key(build), build.source_digest) for build in built))

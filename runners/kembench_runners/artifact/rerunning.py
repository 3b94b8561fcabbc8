"""Measures a bundle again, and sets the new runs beside the authors'."""

from collections.abc import Sequence
from statistics import median

from kembench_harness.job import Job
from kembench_results import suites
from kembench_results.format.build_key import BuildKey
from kembench_results.format.runfile import RunFile
from kembench_results.report import Report
from kembench_results.tables.view import RunView
from kembench_runners.artifact import bundle
from kembench_runners.artifact.archive import Opened

# Figures agree within this share, after the difference between the two machines is taken out.
TOLERANCE = 0.1


def job(opened: Opened, chosen: Job, trusted: bool = False) -> Job:
    """Returns the bundle's job, with the options that the reviewer chose."""
    usual = Job()
    own = {name: value for name, value in chosen if value != getattr(usual, name)}
    return opened.job.model_copy(update=own | {"untrusted": not trusted})


def report(authors: RunFile, files: Sequence[RunFile], unit: str | None = None) -> Report:
    yours = [f"Yours: {file.run.machine.label}" for file in files] if len(files) > 1 else ["Yours"]
    return Report(suites.of_run(authors.run), authors, unit, beside=files, headings=["Authors", *yours])


def other_sources(authors: RunFile, files: Sequence[RunFile]) -> list[str]:
    built = (build for file in files for build in file.run.builds if build.source_digest)
    return bundle.differing(authors.run, ((BuildKey.of(build), build.source_digest) for build in built))


def conclusion(shown: Report) -> str:
    """Says in one sentence whether the reviewer's figures and verdicts agree with the authors'."""
    authors, *reviewers = shown.runs.values()
    theirs = _medians(authors.judged)
    quotients, scales = [], []
    for mine in (_medians(reviewer.judged) for reviewer in reviewers):
        if own := {row: mine[row] / theirs[row] for row in theirs if row in mine}:
            scales.append(median(own.values()))
            quotients += [(value / scales[-1], row) for row, value in own.items()]
    if not quotients:
        return "None of the authors' figures was measured here."
    apart = sorted((abs(value - 1), value, row) for value, row in quotients if abs(value - 1) > TOLERANCE)
    total, factor = len(theirs) * len(reviewers), " and ".join(f"{scale:.2f}" for scale in scales)
    parts = [
        f"Your figures are typically {factor} times the authors', and {len(quotients) - len(apart)} of "
        f"{total} agree with that to within {TOLERANCE:.0%}"
    ]
    if apart:
        _, value, (key, operation) = apart[-1]
        parts[0] += f" (furthest: {key.name} {operation}, {value - 1:+.0%})"
    if total > len(quotients):
        parts.append(f"{total - len(quotients)} could not be measured here")
    pairs = [
        (first.direction, second.direction)
        for reviewer in reviewers
        for setting in authors.settings
        for mine in [s for s in reviewer.settings if s == setting]
        or [s for s in reviewer.settings if s.backend == setting.backend][:1]
        for first, second in zip(authors.verdicts(setting), reviewer.verdicts(mine), strict=True)
    ]
    if pairs:
        parts.append(f"{sum(a == b for a, b in pairs)} of {len(pairs)} verdicts on the claims are the same")
    return "; ".join(parts) + "."


def _medians(view: RunView) -> dict[tuple[BuildKey, str], float]:
    """Returns each row's median. A single toolchain is left out of the key, since reviewers may change it."""
    several = len({build.toolchain.name for build in view.run.builds}) > 1
    return {
        (key if several else key._replace(toolchain=""), result.row.operation): result.figures.median
        for result in view.results
        if result.figures.median and (key := BuildKey.of(result.build))
    }

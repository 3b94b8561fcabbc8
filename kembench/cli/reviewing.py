"""`review` and `comment`: what the workflows do with a pull request."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from kembench.cli import options as o
from kembench.cli.output import note
from kembench.cli.running import conclude, print_log
from kembench_results.errors import KembenchError

commands = typer.Typer()
MAX_SUMMARY_BYTES = 1_000_000


@commands.command()
def review(
    selectors: o.Selectors = None,
    base: Annotated[
        str, typer.Option(metavar="REV", help="The revision that the change starts from.")
    ] = "main",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write review.json and the run file here.")
    ] = None,
    paths: o.Paths = None,
    cc: o.Cc = None,
    cflags: o.Cflags = None,
    effort: o.EffortOption = o.Effort.default,
    budget: o.Budget = None,
    timeout: o.Timeout = o.TIMEOUT,
    docker: o.Docker = False,
) -> None:
    """Check and time the variants that the working tree changes, and print the report as Markdown."""
    from kembench.cli import bars
    from kembench_results.format.build_key import BuildKey
    from kembench_runners.jobs import make_job
    from kembench_runners.review import process, report

    job = make_job(paths=paths, cc=cc, cflags=cflags, effort=effort.value, budget=budget, timeout=timeout)
    with bars.shown() as progress:
        reviewed = process.review(job, selectors or (), base, progress, "docker" if docker else "local", out)
    for build in reviewed.refused:
        print_log(f"{BuildKey.of(build).name} ({build.toolchain.name})", build.log)
    found, executed = reviewed.review, reviewed.executed
    sys.stdout.write(report.markdown(found, MAX_SUMMARY_BYTES))
    if executed and (executed.problems or executed.file.run.interrupted):
        conclude(executed)
    if found.problem:
        raise KembenchError(found.problem)
    if found.failures:
        raise typer.Exit(1)


@commands.command()
def comment(
    file: Annotated[Path, typer.Argument(help="The review.json that a pull request's job left.")],
) -> None:
    """Post or update a review's comment, from a workflow_run job on GitHub."""
    from kembench_runners.review import github

    note(github.comment(file))

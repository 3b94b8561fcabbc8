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
    base: Annotated[
        str, typer.Option(metavar="REV", help="The revision that the change starts from.")
    ] = "main",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write review.json and the run file here.")
    ] = None,
    effort: o.EffortOption = o.Effort.default,
    timeout: o.Timeout = o.TIMEOUT,
    docker: o.Docker = False,
) -> None:
    """Check and time the variants that the working tree changes, and print the report as Markdown."""
    from kembench.cli import bars
    from kembench_runners.jobs import make_job
    from kembench_runners.review import findings, process

    job = make_job(effort=effort.value, timeout=timeout)
    with bars.shown() as progress:
        found, refused, executed = process.review(job, base, progress, "docker" if docker else "local", out)
    for build in refused:
        print_log(f"{build.variant}/{build.backend}", build.log)
    sys.stdout.write(findings.markdown(found, MAX_SUMMARY_BYTES))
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

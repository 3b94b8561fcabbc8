"""`history`."""

import sys
from typing import Annotated, Literal

import typer

from kembench.cli import options as o
from kembench.cli.output import emit, note
from kembench.cli.running import INTERRUPTED
from kembench_results.errors import KembenchError, UsageError

commands = typer.Typer()


@commands.command()
@o.grouped
def history(
    how: o.Measuring,
    revisions: Annotated[
        str, typer.Argument(metavar="A..B", help="The commits after A up to B, by first parents.")
    ],
    selectors: o.Selectors = None,
    threshold: Annotated[
        float, typer.Option(min=0, max=100, metavar="PERCENT", help="Name no smaller change than this.")
    ] = 0.5,
    format: Annotated[
        Literal["text", "csv", "markdown", "json"],
        typer.Option(help="csv and json have a row for every commit."),
    ] = "text",
    operations: o.Operations = None,
    out: o.RunOut = None,
) -> None:
    """Name the commits of a range that changed the speed.

    The commits are those of the repository that holds the code. --out gets the first run; all are stored.
    """
    from kembench.cli import bars
    from kembench_harness.job import Job
    from kembench_harness.pipeline import Outcome
    from kembench_results.render import flat, json, render, terminal
    from kembench_results.tables import provenance
    from kembench_results.tables.view import RunView
    from kembench_runners import execute, jobs
    from kembench_runners.comparison import history_tables
    from kembench_runners.comparison.history import Search

    if how.resume or len(how.places) > 1:
        raise UsageError("a history is measured in one place and in one go; drop --resume or a second --on")
    views: list[RunView] = []
    problems: list[str] = []

    def build(job: Job) -> tuple[Outcome, ...]:
        with bars.shown() as progress:
            return execute.outcomes("build", job, progress, how.places[0])

    def measure(job: Job) -> RunView:
        executed = how.execute(job, None if views else out)
        if executed.stopped:
            raise KembenchError("\n".join(executed.problems))
        if executed.file.run.interrupted:
            raise typer.Exit(INTERRUPTED)
        problems.extend(executed.problems)
        views.append(RunView.of(executed.file))
        return views[-1]

    job = how.job(operations=operations)
    chosen = jobs.or_default(selectors, job.paths)
    steps = Search(job, revisions, chosen, threshold / 100, build, measure, note).run()
    summary = history_tables.summary(steps, threshold / 100)
    table = history_tables.table(steps, provenance.facts(views[-1]) if views else ())
    records = history_tables.records(steps)
    if format == "csv":
        emit([flat.write_csv([list(records[0]), *(list(each.values()) for each in records)])])
    elif format == "json":
        emit([json.dumps({"steps": records})])
    elif table.sections and format == "text":
        terminal.show([table])
    elif table.sections:
        emit([render([table], format), "\n"])
    print(summary, file=sys.stderr if format in ("csv", "json") else sys.stdout)
    if not any(step.ratio for step in steps):
        problems.append(f"nothing was compared: {next((s.reason for s in steps if s.reason), 'all is new')}")
    if problems:
        raise KembenchError("\n".join(problems))

"""`review` and `comment`: what the workflows do with a pull request."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from kembench.cli import options as o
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
    from kembench import jobs
    from kembench.cli import bars
    from kembench_results.tables.view import RunView
    from kembench_runners.comparison import compare, revisions
    from kembench_runners.review import changes
    from kembench_runners.review import findings as report

    before, after = revisions.tree(base), revisions.tree(None)
    affected = changes.affected(before, after)
    names = [found.name for found in affected if found.default and not found.provider]
    optional = (found.name for found in affected if found.name not in names)
    gates = [report.Gate(build=name, status="not built", detail="off by default") for name in optional]
    found, executed = report.Review(gates=tuple(gates)), None
    if names:
        with bars.shown() as progress:
            job = jobs.make_job(names, trees=(after,), sanitize=True, constant_time=True, timeout=timeout)
            outcomes = jobs.check(job, progress, docker).outcomes
            found = report.Review(gates=(*map(report.gate, outcomes), *gates))
            if passed := [gate.build for gate in found.gates if gate.status == "ok"]:
                plan = compare.of_trees(
                    jobs.make_job(effort=effort.value, timeout=timeout), passed, before, after
                )
                executed = jobs.execute(
                    plan.job, progress, docker=docker, out=out / "run.json.gz" if out else None
                )
                view = RunView.of(executed.file)
                timings = tuple(map(report.timing, compare.judge(view, plan)))
                found = report.Review(gates=found.gates, timings=timings, notes=report.notes(view))
        for outcome in (outcome for outcome in outcomes if outcome.status == "failed"):
            print_log(compare.Side.of(outcome.build).name, outcome.build.log)
    sys.stdout.write(report.markdown(found, MAX_SUMMARY_BYTES))
    if out:
        try:
            out.mkdir(parents=True, exist_ok=True)
            (out / "review.json").write_text(found.model_dump_json(), encoding="utf-8")
        except OSError as error:
            raise KembenchError(f"cannot write in {out}: {error.strerror}") from None
    if executed and (executed.problems or executed.file.run.interrupted):
        conclude(executed)
    if found.failures:
        raise typer.Exit(1)


@commands.command()
def comment(
    file: Annotated[Path, typer.Argument(help="The review.json that a pull request's job left.")],
) -> None:
    """Post or update a review's comment, from a workflow_run job on GitHub."""
    from kembench_runners.review import github

    print(github.comment(file), file=sys.stderr)

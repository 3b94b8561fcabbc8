"""`compare`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kembench.cli import options as o
from kembench.cli.output import note, show
from kembench.cli.running import conclude
from kembench_results.errors import KembenchError

if TYPE_CHECKING:
    from kembench_runners.comparison.compare import Judged

commands = typer.Typer()


def conclusion(lines: Sequence["Judged"]) -> str:
    """Counts the verdicts, and names the row whose median rose most and the one whose median fell most."""
    from kembench_results.format.build_key import BuildKey
    from kembench_runners.comparison.compare import summary

    sentences = [f"Head against base: {summary(lines)}."]
    for verdict, title, most in (("slower", "Largest loss", max), ("faster", "Largest gain", min)):
        changes = [
            (line.ratio.value - 1, BuildKey.of(line.head.build).name, line.operation)
            for line in lines
            if line.ratio and line.ratio.verdict == verdict
        ]
        if changes:
            change, build, operation = most(changes)
            sentences.append(f"{title}: {build} {operation}, {change:+.1%}.")
    return " ".join(sentences)


@commands.command()
@o.grouped
def compare(
    how: o.Measuring,
    selectors: o.Selectors = None,
    base: Annotated[str | None, typer.Option(metavar="REV", help="Compare with this git revision.")] = None,
    head: Annotated[
        str | None, typer.Option(metavar="REV", help="With --base; else the working tree.")
    ] = None,
    fail_above: Annotated[
        float | None, typer.Option(min=0, metavar="PERCENT", help="Exit with 1 if a row is slower by more.")
    ] = None,
    time_identical: Annotated[
        bool, typer.Option("--time-identical", help="Judge identical binaries by their times too.")
    ] = False,
    format: Annotated[
        Literal["text", "csv", "latex", "markdown", "json"], typer.Option(help="How to print the table.")
    ] = "text",
    operations: o.Operations = None,
    out: o.RunOut = None,
) -> None:
    """Time two things interleaved, and give their ratio and a verdict.

    \b
    compare BASE HEAD                     two selectors
    compare SELECTOR --cc gcc --cc clang  two toolchains
    compare SELECTOR... --base REV        two revisions of the repository that holds the code
    compare SELECTOR                      variants and their baselines
    """
    from kembench_runners.comparison import choosing

    job = how.job(operations=operations, fail_above=fail_above, time_identical=time_identical)
    plan = choosing.comparison(job, selectors or (), base, head)
    ended = how.execute_all(plan.job, out)

    from kembench_results.tables.beside import beside
    from kembench_results.tables.view import RunView
    from kembench_runners.comparison import compare as comparison

    lines, drawn = [], {}
    for view in (RunView.of(executed.file) for executed in ended):
        judged = comparison.judge(view, plan, trust_identity=not time_identical)
        drawn[view.run.machine.label] = comparison.table(view, judged)
        lines += judged
    show([beside(drawn, keys=1)], format)
    if format == "text":
        print(conclusion(lines))
    conclude(*ended)
    if reason := comparison.nothing_compared(lines):
        raise KembenchError(reason)
    if fail_above is not None and (unsure := sum(line.undecided(fail_above) for line in lines)):
        note(f"{unsure} of {len(lines)} rows could not be told from the limit in time; raise --budget")
    if fail_above is not None and (slow := sum(line.exceeds(fail_above) for line in lines)):
        note(f"error: {slow} of {len(lines)} rows are more than {fail_above:g}% slower")
        raise typer.Exit(1)

"""`profile`."""

import sys
from typing import Annotated, Literal

import typer

from kembench.cli import options as o
from kembench.cli.output import note, show
from kembench.cli.running import conclude
from kembench_results.errors import KembenchError, UsageError

commands = typer.Typer()


@commands.command()
@o.grouped
def profile(
    how: o.Measuring,
    selectors: o.Selectors = None,
    operations: o.Operations = None,
    format: Annotated[
        Literal["text", "csv", "latex", "markdown", "json"], typer.Option(help="How to print the shares.")
    ] = "text",
    store: Annotated[bool, typer.Option("--store", help="Keep the run, with its profile.")] = False,
    run: Annotated[
        str | None, typer.Option("--run", metavar="RUN", help="Show a stored profile; an id or a file.")
    ] = None,
    out: o.RunOut = None,
) -> None:
    """Say where the cycles go: each operation's shares by part and by function."""
    from kembench_results.render import flat
    from kembench_results.store import resolve
    from kembench_results.tables import profile as tables
    from kembench_results.tables.view import RunView

    ended = []
    if run is not None:
        if selectors or operations or store or out or how.given():
            raise UsageError("--run shows a stored profile and measures nothing; give only --format with it")
        files = [resolve(run)]
    elif selectors or how.paths:
        job = how.job(selectors, operations=operations, profile=True)
        ended = how.execute_all(job, out, store=bool(store or out or how.submit))
        files = [executed.file for executed in ended]
    else:
        raise UsageError("name a variant, such as ml-kem-768, or a folder with --path")
    views = [RunView.of(file) for file in files]
    records = [record for view in views for record in tables.records(view)]
    if records and format == "csv":
        sys.stdout.write(flat.write_csv([tables.COLUMNS, *records]))
    elif records:
        show(tables.side_by_side(views), format)
    for reason in (reason for view in views for reason in tables.absent(view)):
        note(reason)
    conclude(*ended)
    if not records:
        raise KembenchError(
            "there is no profile" + ("; store one with `kembench run --profile`" if run else "")
        )

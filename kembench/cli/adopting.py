"""`adopt`: a manifest for somebody else's repository."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def adopt(
    project: Annotated[Path, typer.Argument(metavar="DIR")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write; by default a new folder outside the project."),
    ] = None,
    build: Annotated[
        str,
        typer.Option(
            metavar="COMMAND", help="Run this in a copy of the project, and take its compiler calls."
        ),
    ] = "",
    force: Annotated[bool, typer.Option("--force", help="Replace the manifest.")] = False,
) -> None:
    """Write a manifest for a KEM in any layout, or say what could not be worked out."""
    from kembench.cli import bars
    from kembench_harness.adopt import writing
    from kembench_results.errors import KembenchError

    with bars.shown() as progress:
        adopted = writing.adopt(project, out, build, force, progress)
    print(adopted.manifest.parent)
    print(
        f"Wrote {adopted.manifest}, with {', '.join(adopted.names)}.",
        *adopted.remarks,
        sep="\n",
        file=sys.stderr,
    )
    if adopted.trouble:
        raise KembenchError(f"the manifest is not yet enough. {adopted.trouble}")
    print(f"Next:\n  kembench check --path {shlex.quote(str(adopted.manifest.parent))}", file=sys.stderr)

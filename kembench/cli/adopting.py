"""`adopt`: a manifest for somebody else's repository."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from kembench_harness.adopt.model import Findings

commands = typer.Typer()


@commands.command()
def adopt(
    project: Annotated[Path, typer.Argument(metavar="DIR")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to write; by default a new folder outside the project."),
    ] = None,
    build: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COMMAND", help="How the project is built, if that is unusual. May be repeated."
        ),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace an earlier manifest that you have not edited.")
    ] = False,
) -> None:
    """Follow a project's own build, and write a manifest for its KEMs."""
    from kembench.cli import bars, output
    from kembench_harness.adopt import adoption
    from kembench_results.errors import KembenchError

    with bars.shown() as progress:
        adopted = adoption.adopt(project, out, build or (), force, progress)
    # Standard output has only the folder, so that a script can pass it on.
    if adopted.manifest:
        print(adopted.manifest.parent, flush=True)
    with redirect_stdout(sys.stderr):
        if rows := list(_found(adopted.findings)):
            output.print_columns(("found", "pk", "sk", "ct", "ss", "from", "state"), rows)
        if reasons := list(_left_out(adopted.findings)):
            print()
            output.print_columns(("left out", "why"), reasons)
        print("", *adopted.findings.remarks, sep="\n")
        if adopted.manifest:
            print(f"Wrote {adopted.manifest}.")
        if adopted.trouble or not adopted.manifest:
            raise KembenchError(adopted.trouble)
        print(f"Next:\n  kembench check --path {shlex.quote(str(adopted.manifest.parent))}")


def _found(findings: "Findings") -> Iterator[list[object]]:
    for one in findings.candidates:
        if not one.doubt:
            state = "meets its vectors" if one.meets_vectors else "runs"
            yield [one.name, *(one.sizes or [""] * 4), one.recipe.described(), one.trouble or state]


def _left_out(findings: "Findings") -> Iterator[list[str]]:
    yield from ([one.name, one.doubt] for one in findings.candidates if one.doubt)
    yield from ([what, why] for what, why in findings.left_out.items())

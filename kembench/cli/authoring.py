"""`new` and `record`: from an idea to a variant with known answers."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from kembench.cli import options as o
from kembench.cli.output import note

commands = typer.Typer()


@commands.command()
def new(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    template: Annotated[
        str, typer.Option("--from", metavar="VARIANT", help="What to start from.")
    ] = "ml-kem-768",
    parent: Annotated[
        Path | None,
        typer.Option(
            "--path",
            metavar="DIR",
            help="Where to make the folder; by default the checkout's implementations, or here.",
        ),
    ] = None,
) -> None:
    """Make a folder with a variant that builds and passes, ready to be changed."""
    from kembench_harness.catalog.scaffold import scaffold
    from kembench_results.settings import checkout

    tree = root / "implementations" if (root := checkout()) else None
    name = name.strip().lower()
    folder = scaffold(name, template, (parent or tree or Path()).resolve())
    print(folder)
    words = shlex.join([name] if tree and folder.is_relative_to(tree) else [name, "--path", str(folder)])
    note(f"Edit it, then run:\n  kembench check {words}\n  kembench record {words}")


@commands.command()
def record(
    variant: Annotated[str, typer.Argument(metavar="VARIANT")],
    force: Annotated[bool, typer.Option("--force", help="Replace digests that differ.")] = False,
    paths: o.Paths = None,
    timeout: o.Timeout = o.TIMEOUT,
) -> None:
    """Check a variant, and write its sizes and known-answer digests into its manifest."""
    from kembench.cli import bars
    from kembench_harness import recording
    from kembench_runners import jobs

    with bars.shown() as progress:
        path, lines = recording.record(variant, jobs.make_job(paths=paths, timeout=timeout), force, progress)
    print(lines, end="")
    note(f"Recorded in {path}")

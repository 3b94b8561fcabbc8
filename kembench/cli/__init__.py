"""The command line. Each module holds related commands and imports the heavy packages when one runs."""

import atexit
import gc
import os
import signal
from importlib import import_module
from typing import Annotated

import typer

from kembench.cli import faults, groups

app = typer.Typer(
    cls=groups.Grouped,
    help="Build, check, time and compare key encapsulation mechanisms.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

# Each has a Typer named `commands`.
MODULES = (
    *("adopting", "artifacts", "authoring", "caching", "checking", "comparing", "doctor", "fleet", "history"),
    *("profiling", "provider", "reproducing", "reviewing", "running", "service", "showing", "site", "stored"),
)
for module in MODULES:
    app.add_typer(import_module(f"{__name__}.{module}").commands)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"kembench {version('kembench')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Exit status: 0 done, 1 something failed, 2 wrong call."""
    # NumPy's threads take long to start, and would spin beside a measurement.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A stopped CI job or container ends as tidily as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Most objects come from imports and live to the end. Searching them for cycles slows a short run.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    command = typer.main.get_command(app)
    faults.refuse_unusable_values(command)
    with faults.explained():
        command()

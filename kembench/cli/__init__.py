"""The command line. Each module holds related commands and imports the heavy packages when one runs."""

import atexit
import gc
import os
import signal
import sys
from importlib import import_module
from typing import Annotated, Any

import typer

from kembench.cli import faults, groups

# Each module has a Typer named `commands`, which holds these.
MODULES = {
    "adopting": ("adopt",),
    "artifacts": ("bundle", "rerun", "supercop"),
    "authoring": ("new", "record"),
    "backups": ("backup", "restore"),
    "caching": ("cache",),
    "checking": ("list", "check", "kat"),
    "comparing": ("compare",),
    "doctor": ("doctor",),
    "fleet": ("worker", "job"),
    "history": ("history",),
    "profiling": ("profile",),
    "provider": ("provider",),
    "reproducing": ("reproduce", "verdicts"),
    "reviewing": ("review", "comment"),
    "running": ("run", "peer"),
    "service": ("token", "submit", "serve", "feature"),
    "showing": ("table", "export", "figure"),
    "site": ("site",),
    "stored": ("runs", "import", "retract"),
}


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"kembench {version('kembench')}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def parser(*wanted: str) -> Any:
    """Returns the parser of all commands, or more quickly that of the modules which hold those named."""
    app = typer.Typer(
        cls=groups.Grouped,
        callback=_options,
        help="Build, check, time and compare key encapsulation mechanisms.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in [module for module, names in MODULES.items() if set(names) & set(wanted)] or MODULES:
        app.add_typer(import_module(f"{__name__}.{module}").commands)
    return typer.main.get_command(app)


def main() -> None:
    """Exit status: 0 done, 1 something failed, 2 wrong call."""
    # NumPy's threads take long to start, and would spin beside a measurement.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Pydantic would search every installed package for them.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # A stopped CI job or container ends as tidily as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Most objects come from imports and live to the end. Searching them for cycles slows a short run.
    gc.set_threshold(300_000)
    # Only the first search is put off that long, so that a server holds little garbage.
    gc.callbacks.append(lambda *_: gc.set_threshold(50_000))
    atexit.register(gc.freeze)
    command = parser(*sys.argv[1:2])
    faults.refuse_unusable_values(command)
    with faults.explained():
        command()

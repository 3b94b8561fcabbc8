"""`backup` and `restore`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from kembench.cli.output import note
from kembench_results.errors import UsageError

commands = typer.Typer()


@commands.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The zip archive to write; - for standard output.")],
) -> None:
    """Write every run and token to one file. The service may keep running."""
    from kembench_results.store import Store
    from kembench_results.store.backup import write

    if str(file) == "-" and sys.stdout.isatty():
        raise UsageError("a backup is not text; redirect it to a file")
    with Store() as store, _progress("Backing up") as progress:
        tally = write(store, sys.stdout.buffer if str(file) == "-" else file, progress)
    note(f"Backed up {_count(tally.runs, 'run')} and {_count(tally.tokens, 'token')}.")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(help="From `kembench backup`; - for standard input.")],
) -> None:
    """Add a backup's runs and tokens to the database, SQLite or PostgreSQL. What is there stays."""
    from kembench_results.store import Store
    from kembench_results.store.backup import restore

    with Store() as store, _progress("Restoring") as progress:
        tally = restore(store, sys.stdin.buffer if str(file) == "-" else file, progress)
        note(f"Restored {_count(tally.runs, 'run')} and {_count(tally.tokens, 'token')} to {store.database}.")
    if tally.runs_skipped or tally.tokens_skipped:
        note(
            f"Already there: {_count(tally.runs_skipped, 'run')} and {_count(tally.tokens_skipped, 'token')}."
        )


@contextmanager
def _progress(title: str) -> Iterator[Callable[[int, int], object]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

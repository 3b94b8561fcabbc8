"""`kembench site`."""

from pathlib import Path
from typing import Annotated

import typer

from kembench.cli.output import note

commands = typer.Typer()


@commands.command()
def site(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="An empty or new folder, or one that holds an earlier site.")
    ],
    keep: Annotated[
        int,
        typer.Option(min=0, metavar="MB", help="How much of earlier sites to keep for their cited links."),
    ] = 500,
) -> None:
    """Write the dashboard as static files, for GitHub Pages or any file server."""
    from rich.console import Console

    from kembench_dashboard.site import write_site
    from kembench_results.store import Store

    with Store() as store, Console(stderr=True).status("Writing the site") as status:
        made = write_site(store, folder, lambda done: status.update(f"Writing: {done:,} files"), keep)
    kept = f", and kept {made.kept:,} of earlier sites" if made.kept else ""
    note(f"Wrote {made.files:,} files{kept}. The front page is {folder / 'index.html'}.")
    if made.dropped:
        note(f"Dropped the {made.dropped:,} oldest files, which did not fit in --keep {keep}.")

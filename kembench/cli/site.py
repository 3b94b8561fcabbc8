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
) -> None:
    """Write the dashboard as static files, for GitHub Pages or any file server."""
    from rich.console import Console

    from kembench_dashboard.site import write_site
    from kembench_results.store import Store

    with Store() as store, Console(stderr=True).status("Writing the site") as status:
        count = write_site(store, folder, lambda done: status.update(f"Writing the site: {done:,} files"))
    note(f"Wrote {count:,} files. The front page is {folder / 'index.html'}.")

"""`cache`."""

from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Empty it. Stored runs are not in the cache.")
    ] = False,
) -> None:
    """Show where the cache of builds and keys is and what it holds, or empty it."""
    from kembench.cli import bars
    from kembench_harness import cache
    from kembench_harness.host import machine
    from kembench_results.settings import Settings

    if clear:
        with machine.exclusive(bars.Lines()):
            cache.clear()
    settings, held = Settings(), list(cache.holdings())
    print(settings.cache_dir)
    for area in cache.AREAS:
        print(f"{area:12}{sum(one.size for one in held if one.area == area) / 1e6:9,.1f} MB")
    print(f"{'in all':12}{sum(one.size for one in held) / 1e6:9,.1f} MB of {settings.cache_megabytes:,} MB")

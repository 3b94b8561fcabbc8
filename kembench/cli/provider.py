"""`provider`: a KEM as a TLS 1.3 group for any OpenSSL 3 program."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from kembench.cli import options as o

commands = typer.Typer()


@commands.command()
def provider(
    selector: Annotated[str, typer.Argument(metavar="VARIANT[/BACKEND]")] = "",
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write it.")] = Path("providers"),
    code_point: Annotated[
        str, typer.Option(metavar="NUMBER", help="The group's number in TLS, such as 0xFE01.")
    ] = "",
    paths: o.Paths = None,
    timeout: o.Timeout = o.TIMEOUT,
) -> None:
    """Check a KEM, and write an OpenSSL provider that offers it as a TLS 1.3 group. For experiments only."""
    from kembench.cli import bars
    from kembench_harness import tls_provider

    job = o.Building(paths=paths, timeout=timeout).job()
    with bars.shown() as progress:
        written = tls_provider.write(selector, job, out, code_point, progress)
    print(written.path)
    options = ["-provider-path", str(out.absolute()), "-provider", written.group, "-provider", "default"]
    print(
        f"{written.build} is the group {written.group}, code point 0x{written.code_point:04X}. "
        "It is for experiments, and must protect nothing.\nGive openssl s_server or s_client these options:\n"
        f"  {shlex.join([*options, '-groups', written.group])}",
        file=sys.stderr,
    )

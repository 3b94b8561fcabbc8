"""`list`, `check` and `kat`: all that needs no timing."""

import json
import sys
from typing import Annotated

import typer

from kembench.cli import options as o
from kembench.cli.output import note, show
from kembench.cli.running import print_build_logs, print_log
from kembench_results.errors import KembenchError, UsageError

commands = typer.Typer()


@commands.command("list")
def list_(selectors: o.Selectors = None, paths: o.Paths = None, as_json: o.Json = False) -> None:
    """List variants and their back ends, and why any cannot run here."""
    from kembench import listing

    entries = listing.entries(selectors or (), paths or ())
    if as_json:
        print(json.dumps(entries, indent=2))
    else:
        show([listing.catalog_table(entries)])


@commands.command()
@o.grouped
def check(
    how: o.Building,
    selectors: o.Selectors = None,
    effort: Annotated[
        o.Effort, typer.Option(help="thorough gives the checks ten times the time, or more.")
    ] = o.Effort.default,
    details: Annotated[bool, typer.Option("--details", help="List every check of every build.")] = False,
    as_json: o.Json = False,
) -> None:
    """Build and run the checks that gate timing. Without a selector: everything that is on by default."""
    from kembench import check_report
    from kembench_results.tables.beside import beside

    ended = how.check(how.job(selectors, effort=effort))
    reports = {name: report for name, report in ended.items() if not isinstance(report, KembenchError)}
    failed = len(reports) < len(ended)
    for name, report in ended.items():
        if isinstance(report, KembenchError):
            note(f"error: {name}: {report}")
        elif builds := [outcome.build for outcome in report.outcomes if outcome.status == "failed"]:
            print_build_logs(builds, name)
            failed = True
    if as_json and len(ended) > 1:
        print(
            json.dumps({name: report.model_dump(mode="json") for name, report in reports.items()}, indent=2)
        )
    elif as_json:
        print(reports[""].model_dump_json(indent=2))
    elif reports:
        tables = {name: check_report.table(report, details) for name, report in reports.items()}
        keys = min([column.title for column in table.columns].index("Status") for table in tables.values())
        show([beside(tables, keys)])
    if failed:
        raise typer.Exit(1)


@commands.command()
def kat(
    selector: Annotated[str, typer.Argument(metavar="VARIANT[/BACKEND]")] = "",
    count: Annotated[int, typer.Option(min=1, max=100_000, metavar="N", help="Records.")] = 100,
    entropy: Annotated[
        str | None, typer.Option(metavar="HEX", help="48 bytes; 00 01 .. 2f by default.")
    ] = None,
    tampered: Annotated[bool, typer.Option("--tampered", help="Add ss_first and ss_last.")] = False,
    paths: o.Paths = None,
    cc: o.Cc = None,
    cflags: o.Cflags = None,
    timeout: o.Timeout = o.TIMEOUT,
) -> None:
    """Print NIST known-answer records."""
    from kembench.cli import bars
    from kembench_harness import pipeline
    from kembench_harness.check import kat as known
    from kembench_harness.worker import Fault, randomness
    from kembench_runners import jobs

    try:
        start = randomness.DEFAULT_ENTROPY if entropy is None else bytes.fromhex(entropy)
    except ValueError as error:
        raise UsageError(f"--entropy: {error}") from None
    if len(start) != 48:
        raise UsageError(f"--entropy needs 48 bytes (96 hex digits), not {len(start)}")
    if not selector and not paths:
        raise UsageError("name a variant, such as ml-kem-768; `kembench list` shows all")
    with bars.shown() as progress:
        job = jobs.make_job(paths=paths, cc=cc, cflags=cflags, timeout=timeout)
        subject = pipeline.build_one(selector, job, progress)
    if not subject.kind.has_records:
        raise UsageError(f"{subject.name} is not an ordinary KEM, so it has no such records")
    try:
        with subject.start() as worker:
            for record in known.records(worker, count, start, tampered, known.rng(subject.implementation)):
                sys.stdout.write(("\n" if record.count else "") + record.text())
    except Fault as fault:
        print_log(subject.name, fault.log)
        raise KembenchError(f"{subject.name}: {fault}") from None

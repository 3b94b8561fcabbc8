"""`doctor`."""

import json
from dataclasses import asdict

import typer

from kembench.cli import options as o

commands = typer.Typer()


@commands.command()
def doctor(cpu: o.Cpu = None, as_json: o.Json = False) -> None:
    """Say how well this machine can measure, and the smallest fix for each weakness."""
    from kembench.cli import bars
    from kembench_harness.doctor import examine
    from kembench_results.render import terminal
    from kembench_results.tables import Cell, Column, Section, Table

    with bars.shown() as progress:
        diagnoses = examine(cpu, progress)
    if as_json:
        print(json.dumps([asdict(one) for one in diagnoses], indent=2))
        return
    rows = [[Cell(one.topic), Cell(one.found, notes=(one.fix,) if one.fix else ())] for one in diagnoses]
    terminal.show([Table("This machine", [Column("Topic"), Column("Found", wraps=True)], [Section(rows)])])

"""What the benchmarks share: their usual options, ways to measure, and the line that judges a figure."""

import argparse
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import kembench
from kembench.cli import bars
from kembench_harness.job import Compiler, Job, Selection
from kembench_runners.execute import Delivery, execute

KEMBENCH = (sys.executable, "-m", "kembench")


def measuring_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--effort", choices=("quick", "default", "thorough"), default="default")
    parser.add_argument("--cflags", help="for our code; the default is -O3")
    parser.add_argument("--label", default="", help="a name for this machine in the run file")
    parser.add_argument("--out", type=Path, help="where to write the run file")
    parser.add_argument("--run", help="report on this earlier run instead of measuring")
    return parser


def measured(
    given: argparse.Namespace,
    selections: Iterable[Selection],
    paths: Iterable[Path] = (),
    ccs: Iterable[str] = (),
) -> kembench.Run:
    """As `measuring_options` ask."""
    if given.run:
        return kembench.load(given.run)
    job = Job(
        selections=tuple(selections),
        paths=tuple(paths),
        compilers=tuple(Compiler(cc=cc, cflags=given.cflags) for cc in ccs)
        or (Compiler(cflags=given.cflags),),
        effort=given.effort,
        label=given.label,
    )
    with bars.shown() as progress:
        return execute(job, lambda _: progress, delivery=Delivery(given.out))[0].file.run


def seconds(*arguments: object, **options: Any) -> float:
    """How long the command takes. `options` are those of `subprocess.run`."""
    start = time.monotonic()
    done = subprocess.run([*KEMBENCH, *map(str, arguments)], capture_output=True, check=False, **options)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return time.monotonic() - start


def show(label: str, figure: str, target: str, met: bool) -> bool:
    print(f"{label}: {figure}; {target}: {'met' if met else 'MISSED'}", flush=True)
    return met

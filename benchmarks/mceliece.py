"""McEliece against its budgets: timer ticks for each operation, and time and memory for the family.

The tick budgets are PQClean's AVX2 figures on a 2.25 GHz Zen 2, so on another CPU they are only a
guide; peers.py compares with the libraries on this one. The family is built from an empty cache.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import kembench
from common import KEMBENCH, show
from kembench_results import analysis
from kembench_results.format.model import Run

TICKS = {
    ("mceliece-348864/avx2", "keygen"): 110_000_000,
    ("mceliece-348864/avx2", "encaps"): 40_000,
    ("mceliece-348864/avx2", "decaps"): 96_000,
    ("mceliece-6688128/avx2", "keygen"): 420_000_000,
    ("mceliece-6688128/avx2", "encaps"): 132_000,
    ("mceliece-6688128/avx2", "decaps"): 258_000,
    ("mceliece-348864/ref", "decaps"): 500_000,
}
FAMILY_ROWS, FAMILY_SECONDS, FAMILY_MIB = 50, 300, 2048


def resident_bytes(pid: int) -> int:
    """Of a process and all its descendants. Shared pages count once for each, so this errs high."""
    total = 0
    with suppress(FileNotFoundError, ProcessLookupError):
        process = Path(f"/proc/{pid}")
        total = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        for thread in (process / "task").iterdir():
            total += sum(resident_bytes(int(child)) for child in (thread / "children").read_text().split())
    return total


def measure(arguments: list[str], cold: bool) -> tuple[Run, float, int]:
    """The run, its seconds and its peak of resident bytes."""
    with tempfile.TemporaryDirectory() as scratch:
        out, peak = Path(scratch, "run.json.gz"), 0
        environment = os.environ | {"KEMBENCH_HOME": f"{scratch}/home"}
        if cold:
            environment["KEMBENCH_CACHE"] = f"{scratch}/cache"
        command = [*KEMBENCH, "run", *arguments, "--out", str(out)]
        start = time.monotonic()
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peak = max(peak, resident_bytes(process.pid))
                time.sleep(0.1)
        seconds = time.monotonic() - start
        if process.returncode:
            sys.exit(f"kembench run {' '.join(arguments)} ended with status {process.returncode}")
        return kembench.load(out), seconds, peak


def report(subject: str, value: float | None, limit: int, unit: str, note: str = "") -> bool:
    shown = "not measured" if value is None else f"{value:,.0f} {unit}{note}"
    return show(subject, shown, f"at most {limit:,}", value is not None and value <= limit)


def ticks(effort: str) -> bool:
    run, _, _ = measure([*dict.fromkeys(build for build, _ in TICKS), "--effort", effort], cold=False)
    print(run.machine.cpu)
    found = {
        (f"{result.build.variant}/{result.build.backend}", result.row.operation): result.figures
        for result in analysis.analyse(run, "ticks")
    }
    met = True
    for row, limit in TICKS.items():
        note = " (noisy)" if found[row].status == "noisy" else ""
        met &= report(" ".join(row), found[row].median, limit, "ticks", note)
    return met


def family(backend: str, effort: str) -> bool:
    arguments = [f"mceliece-*/{backend}", "--operation", "encaps", "--operation", "decaps"]
    run, seconds, peak = measure([*arguments, "--effort", effort], cold=True)
    measured = sum(result.figures.median is not None for result in analysis.analyse(run))
    subject = f"{measured} of {FAMILY_ROWS} rows on {backend}, {len(os.sched_getaffinity(0))} cores"
    quick = report(subject, seconds, FAMILY_SECONDS, "s")
    small = report(subject, peak / 2**20, FAMILY_MIB, "MiB")
    return quick and small and measured == FAMILY_ROWS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=("ticks", "family"))
    parser.add_argument("--backend", choices=("avx2", "ref"), default="avx2", help="for the family")
    parser.add_argument("--effort", choices=("quick", "default", "thorough"), default="default")
    arguments = parser.parse_args()
    met = True
    if arguments.only != "family":
        met &= ticks(arguments.effort)
    if arguments.only != "ticks":
        met &= family(arguments.backend, arguments.effort)
    return not met


if __name__ == "__main__":
    sys.exit(main())

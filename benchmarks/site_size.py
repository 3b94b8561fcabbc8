"""Writes the static site of the committed runs, and reports its files, bytes and seconds.

With `--times N` it does so again for N times as many runs. Each copy is a day older than the last.
"""

import argparse
import sys
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from common import show
from kembench_dashboard.site import write_site
from kembench_results.format import runfile
from kembench_results.store import Store

RUNS = Path(__file__).parents[1] / "results" / "runs"
TARGETS = {"files": 3000, "MB": 60, "seconds": 120}


def add(store: Store, paths: list[Path], days: int) -> None:
    for path in paths:
        file = runfile.read(path)
        older = {"created": file.run.created - timedelta(days)}
        store.add(runfile.pack(file.run.model_copy(update=older)) if days else file)


def written(store: Store, folder: Path) -> dict[str, float]:
    start, busy = time.monotonic(), time.process_time()
    files = write_site(store, folder).files
    seconds, busy = time.monotonic() - start, time.process_time() - busy
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"{store.count_runs()} runs, with {busy:.0f} s of CPU time:")
    return {"files": files, "MB": size / 1e6, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, help="run files; by default those in results/runs")
    parser.add_argument("--times", type=int, default=1, help="how many times as many runs to try as well")
    given = parser.parse_args()
    paths = given.runs or sorted(RUNS.rglob("*.json.gz"))
    with tempfile.TemporaryDirectory() as folder, Store(f"sqlite:///{folder}/runs.sqlite") as store:
        add(store, paths, 0)
        once = written(store, Path(folder, "once"))
        met = [
            show(name, f"{once[name]:,.1f}", f"under {most:,}", once[name] < most)
            for name, most in TARGETS.items()
        ]
        if given.times > 1:
            for days in range(1, given.times):
                add(store, paths, days)
            for name, figure in written(store, Path(folder, "more")).items():
                growth = figure / once[name]
                grown = f"{figure:,.1f}, or {growth:.1f} times as much"
                met.append(show(name, grown, f"at most {given.times} times", growth <= given.times))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()

"""What confinement does to the figures of ML-KEM-768, and to the time of a warm run."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import kembench
from common import KEMBENCH

TRIALS = int(sys.argv[1]) if sys.argv[1:] else 8


def main() -> None:
    seconds: dict[str, list[float]] = defaultdict(list)
    medians: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "run.json.gz")
        # The first trial fills the cache. The order alternates, so that a drift favours neither.
        for trial in range(TRIALS + 1):
            for confine in "01" if trial % 2 else "10":
                environment = os.environ | {"KEMBENCH_CONFINE": confine, "KEMBENCH_HOME": scratch}
                started = time.monotonic()
                command = [*KEMBENCH, "run", "ml-kem-768", "--out", str(file)]
                subprocess.run(command, env=environment, capture_output=True, check=True)
                if trial:
                    seconds[confine].append(time.monotonic() - started)
                    for row in kembench.results(file).dropna(subset="median").itertuples():
                        medians[row.backend, row.operation][confine].append(row.median)

    def change(found: dict[str, list[float]]) -> str:
        without, confined = (statistics.median(found[confine]) for confine in "01")
        return f"{without:,.2f} without, {confined:,.2f} confined: {confined / without - 1:+.2%}"

    for (backend, operation), found in medians.items():
        print(f"{backend} {operation}: {change(found)}")
    print(f"seconds of a warm run: {change(seconds)}")


if __name__ == "__main__":
    main()

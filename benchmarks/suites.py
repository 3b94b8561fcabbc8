"""How long each suite takes for one back end at default effort, once builds and keys are cached.

python benchmarks/suites.py [SUITE...] [--backend NAME] [--keep DIR]
"""

import argparse
import tempfile
from pathlib import Path

from common import seconds, show
from kembench_results import suites
from kembench_results.format import runfile
from kembench_results.tables.view import RunView

LIMIT_SECONDS = 300


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=suites.names())
    parser.add_argument("--backend", action="append", help="ref and avx2 by default")
    parser.add_argument("--keep", type=Path, help="keep each run and its tables in this folder")
    parser.add_argument("--cold", action="store_true", help="fill the caches first, untimed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for suite in arguments.suites:
            for backend in arguments.backend or ("ref", "avx2"):
                folder = (arguments.keep or Path(scratch)) / f"{suite}-{backend}"
                command = ("reproduce", suite, "--backend", backend, "--out", folder)
                if arguments.cold:
                    seconds(*command, "--effort", "quick", "--budget", "1")
                taken = seconds(*command)
                results = RunView.of(runfile.read(folder / "run.json.gz")).results
                noisy = sum(result.figures.status == "noisy" for result in results)
                figure = f"{taken:.0f} s, {noisy} of {len(results)} rows noisy"
                show(f"{suite} {backend}", figure, f"at most {LIMIT_SECONDS} s", taken <= LIMIT_SECONDS)


if __name__ == "__main__":
    main()

"""How long each suite takes for one back end at default effort, once builds and keys are cached.

python benchmarks/suites.py [SUITE...] [--backend NAME] [--keep DIR]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from kembench_results import suites
from kembench_results.format import runfile
from kembench_results.tables.view import RunView

LIMIT_SECONDS = 300


def reproduce(suite: str, backend: str, folder: Path, *options: str) -> float:
    command = [
        sys.executable,
        "-m",
        "kembench",
        "reproduce",
        suite,
        "--backend",
        backend,
        "--out",
        str(folder),
    ]
    start = time.monotonic()
    subprocess.run([*command, *options], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - start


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
                if arguments.cold:
                    reproduce(suite, backend, folder, "--effort", "quick", "--budget", "1")
                seconds = reproduce(suite, backend, folder)
                results = RunView.of(runfile.read(folder / "run.json.gz")).results
                noisy = sum(result.figures.status == "noisy" for result in results)
                print(
                    f"{suite:13} {backend:5} {seconds:4.0f} s of {LIMIT_SECONDS}; "
                    f"{noisy} of {len(results)} rows noisy",
                    flush=True,
                )


if __name__ == "__main__":
    main()

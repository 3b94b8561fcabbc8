"""How long a user waits: for the help page, for the first table from an empty cache, and for a warm run."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KEMBENCH = Path(sys.executable).with_name("kembench")


def seconds(home: str, *arguments: str) -> float:
    environment = {key: value for key, value in os.environ.items() if not key.startswith("KEMBENCH_")}
    start = time.monotonic()
    subprocess.run(
        [KEMBENCH, *arguments], env=environment | {"KEMBENCH_HOME": home}, capture_output=True, check=True
    )
    return time.monotonic() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        for name, arguments, repeats, target in (
            ("kembench --help", ["--help"], 9, 0.4),
            ("first table", ["run"], 1, 30),
            ("warm run ml-kem-768", ["run", "ml-kem-768"], 5, 10),
        ):
            taken = [seconds(home, *arguments) for _ in range(repeats)]
            median = statistics.median(taken)
            print(f"{name}: median {median:.2f} s, at most {max(taken):.2f} s (target {target} s)")


if __name__ == "__main__":
    main()

"""How long a user waits: for the help page, for the first table from an empty cache, and for a warm run."""

import os
import statistics
import tempfile

from common import seconds, show

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        environment = {key: value for key, value in os.environ.items() if not key.startswith("KEMBENCH_")}
        for name, arguments, repeats, target in (
            ("kembench --help", ["--help"], 9, 0.4),
            ("first table", ["run"], 1, 20),
            ("warm run ml-kem-768", ["run", "ml-kem-768"], 5, 10),
        ):
            taken = [seconds(*arguments, env=environment | {"KEMBENCH_HOME": home}) for _ in range(repeats)]
            median = statistics.median(taken)
            show(
                name,
                f"median {median:.2f} s, slowest {max(taken):.2f} s",
                f"at most {target} s",
                median <= target,
            )

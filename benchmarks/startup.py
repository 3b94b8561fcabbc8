"""How long a user waits: for the help page, for the first table from an empty cache, and for a warm run."""

import os
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from common import seconds, show
from support.terminal import figures, watch

FIRST_TABLE_SECONDS, COLD_RUNS = 20, 3


def first_table(environment: dict[str, str]) -> float:
    """On a terminal. A table counts once every row has a figure, and most of them have no mark."""
    tables = [(second, figures(text)) for second, text in watch("run", env=environment)]
    end, final = tables[-1]
    second, first = next(
        (second, table)
        for second, table in tables
        if len(table) == len(final) and 2 * table.count(None) < len(table)
    )
    apart = max(abs(early / late - 1) for early, late in zip(first, final, strict=True) if early and late)
    print(
        f"a table after {second:.1f} s, with {first.count(None)} of {len(first)} rows marked and the others "
        f"within {apart:.1%} of the final table, which took {end:.1f} s and has {final.count(None)} marked"
    )
    return second


def judge(name: str, taken: list[float], target: float) -> None:
    median = statistics.median(taken)
    show(name, f"median {median:.2f} s, slowest {max(taken):.2f} s", f"at most {target} s", median <= target)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("KEMBENCH_")}
        homes = [inherited | {"KEMBENCH_HOME": f"{folder}/{number}"} for number in range(COLD_RUNS)]
        judge("first table", [first_table(home) for home in homes], FIRST_TABLE_SECONDS)
        judge("kembench --help", [seconds("--help", env=homes[0]) for _ in range(9)], 0.4)
        judge("warm run ml-kem-768", [seconds("run", "ml-kem-768", env=homes[0]) for _ in range(5)], 10)

"""How long a user waits: for the help page, for the first table from an empty cache, and for a warm run."""

import os
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from common import seconds, show
from support.terminal import figures, watch

FIRST_TABLE_SECONDS = 20


def first_table(environment: dict[str, str]) -> None:
    """On a terminal. A table counts once every row has a figure, and most of them have no mark."""
    tables = [(second, figures(text)) for second, text in watch("run", env=environment)]
    end, final = tables[-1]
    second, first = next(
        (second, table)
        for second, table in tables
        if len(table) == len(final) and 2 * table.count(None) < len(table)
    )
    apart = max(abs(early / late - 1) for early, late in zip(first, final, strict=True) if early and late)
    figure = (
        f"{second:.1f} s, with {first.count(None)} of {len(first)} rows marked and the others within "
        f"{apart:.1%} of the final table, which took {end:.1f} s and has {final.count(None)} marked"
    )
    show("first table", figure, f"at most {FIRST_TABLE_SECONDS} s", second <= FIRST_TABLE_SECONDS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        environment = {key: value for key, value in os.environ.items() if not key.startswith("KEMBENCH_")}
        environment["KEMBENCH_HOME"] = home
        first_table(environment)
        for name, arguments, repeats, target in (
            ("kembench --help", ["--help"], 9, 0.4),
            ("warm run ml-kem-768", ["run", "ml-kem-768"], 5, 10),
        ):
            taken = [seconds(*arguments, env=environment) for _ in range(repeats)]
            median = statistics.median(taken)
            figure = f"median {median:.2f} s, slowest {max(taken):.2f} s"
            show(name, figure, f"at most {target} s", median <= target)

"""Writes a run's medians as the JSON that github-action-benchmark and Bencher read."""

import json
from collections.abc import Callable, Iterator, Sequence

from kembench_results.analysis import Result
from kembench_results.format.build_key import BuildKey
from kembench_results.tables.view import RunView


def _named(view: RunView, rows: Sequence[Result]) -> Iterator[tuple[str, Result]]:
    """Yields the rows that have a figure, under names that stay the same from commit to commit.

    Of a comparison of revisions, only the last is taken.
    """
    several = len({build.toolchain.name for build in view.run.builds}) > 1
    named = {}
    for result in rows:
        key = BuildKey.of(result.build)
        named[f"{key.name} {result.row.operation}" + f" ({key.toolchain})" * several] = result
    return ((name, result) for name, result in named.items() if result.figures.median is not None)


def github_action_benchmark(view: RunView, rows: Sequence[Result]) -> str:
    """Returns the input of its tool `customSmallerIsBetter`."""
    entries = []
    for name, result in _named(view, rows):
        figures, median = result.figures, result.figures.median or 0
        spread = (
            {"range": f"\N{PLUS-MINUS SIGN} {figures.half_width * median:.1f}"} if figures.half_width else {}
        )
        extra = [view.run.machine.cpu, result.build.toolchain.name, *filter(None, [figures.doubt])]
        entries.append(
            {
                "name": name,
                "unit": figures.unit,
                "value": round(median, 1),
                **spread,
                "extra": "\n".join(extra),
            }
        )
    return json.dumps(entries, indent=1) + "\n"


def bencher(view: RunView, rows: Sequence[Result]) -> str:
    """Returns the Bencher Metric Format. Each unit is a measure, and nanoseconds are Bencher's `latency`."""
    benchmarks = {}
    for name, result in _named(view, rows):
        figures = result.figures
        metric = {"value": figures.median, "lower_value": figures.ci_low, "upper_value": figures.ci_high}
        measure = "latency" if figures.unit == "ns" else figures.unit
        benchmarks[name] = {measure: {key: round(v, 1) for key, v in metric.items() if v is not None}}
    return json.dumps(benchmarks, indent=1) + "\n"


FORMATS: dict[str, Callable[[RunView, Sequence[Result]], str]] = {
    "github-action-benchmark": github_action_benchmark,
    "bencher": bencher,
}

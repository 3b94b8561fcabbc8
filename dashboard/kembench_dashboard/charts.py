"""Which stored figures each chart shows. The browser adds the colours of the page (static/charts.js)."""

from collections.abc import Mapping, Sequence

import numpy as np

from kembench_dashboard import links, wording
from kembench_results.analysis.shares import Share
from kembench_results.charts import Figure, Kind, Point, Series
from kembench_results.charts.model import quantiles
from kembench_results.charts.plots import Plot, label, plot
from kembench_results.store import StoredResult
from kembench_results.tables.cells import error_of

TAIL = 2  # Of the 41 quantiles that the store keeps for each result.
TIMES = {"type": "linear", "rangemode": "tozero", "tickformat": "~s", "hoverformat": ",.0f"}
PERCENT = {"type": "linear", "ticksuffix": "%", "range": [0, 100]}


def _figure(kind: Kind, points: Mapping[str, Sequence[Point]], x_title: str, y_title: str) -> Figure:
    return Figure("", "", kind, [Series(name, own) for name, own in points.items()], x_title, y_title)


def trade_off(measure: str, unit: str) -> Plot:
    """Returns only the axes: the points follow the filters, so static/tradeoff.js adds them."""
    scale = {"type": "log", "tickformat": "~s"}
    empty = _figure("scatter", {}, "Public key + ciphertext (bytes)", f"{measure} ({unit})")
    return plot(empty, scale, scale, height=340, showlegend=False)


def profile(shares: Mapping[str, Sequence[Share]]) -> Plot:
    """Returns a stacked bar for each operation."""
    points: dict[str, list[Point]] = {
        part: [
            Point(operation, round(100 * sum(share.value for share in own if share.part == part), 1))
            for operation, own in shares.items()
        ]
        for part in dict.fromkeys(share.part for own in shares.values() for share in own)
    }
    figure, names = (
        _figure("stack", points, "", "Share of the time"),
        {"autorange": "reversed", "ticksuffix": " "},
    )
    return plot(figure, names, PERCENT, True, height=180 + 36 * len(shares), legend={"traceorder": "normal"})


def drawable(results: Mapping[str, StoredResult]) -> dict[str, StoredResult]:
    return {name: each for name, each in results.items() if each.median and len(each.sketch) > 2 * TAIL}


def spread(results: Mapping[str, StoredResult], unit: str) -> Plot:
    points = {
        name: [Point(name, result.median or 0, quantiles=quantiles(np.array(result.sketch, dtype=float)))]
        for name, result in results.items()
    }
    return plot(_figure("box", points, "", unit), y=TIMES, showlegend=False, boxmode="overlay", height=300)


def distributions(results: Mapping[str, StoredResult]) -> Plot:
    """Returns the middle 90% of each result, relative to its median, so that fast and slow share the axis."""
    points = {
        name: [
            Point("", 100 * rank / (len(each.sketch) - 1), x=round(100 * (value / (each.median or 1) - 1), 2))
            for rank, value in enumerate(each.sketch)
        ][TAIL:-TAIL:2]
        for name, each in results.items()
    }
    figure = _figure("curve", points, "Distance from the median", "Samples at or below")
    x = {"type": "linear", "ticksuffix": "%", "hoverformat": "+.2f"}
    drawn = plot(figure, x, PERCENT | {"dtick": 25}, height=300)
    for trace in drawn["data"]:  # The ranks are evenly spaced, and every build's page has several curves.
        first, second, *_ = trace.pop("y")
        trace |= {"y0": first, "dy": second - first}
    return drawn


def history(
    series: Mapping[str, Sequence[tuple[str, StoredResult, str]]],
    ticks: Mapping[str, str],
    title: str,
    unit: str,
) -> Plot:
    """Returns a line for each series. A point is a key of `ticks`, a result, and a text for a change."""
    place = {key: index for index, key in enumerate(ticks)}

    def point(key: str, r: StoredResult, text: str) -> Point:
        detail = f"{ticks[key]}, run {links.short(r.run)} of {wording.moment(r.created)}"
        return Point(text, r.median or 0, error_of(r), r.status == "noisy", place[key], detail=detail)

    points = {name: [point(*each) for each in own] for name, own in series.items() if own}
    every, labels = -(-len(ticks) // 8), list(map(label, ticks.values()))
    x = {"showgrid": False, "tickvals": list(range(len(ticks)))[::-every], "ticktext": labels[::-every]}
    # A step of 1% would not show on an axis from zero.
    y = TIMES | {"rangemode": "normal" if len(points) == 1 else "tozero", "tickformat": ",~r"}
    return plot(_figure("line", points, title, unit), x, y, height=340)

"""Which stored figures each chart shows. The browser adds the colours of the page (static/charts.js)."""

from collections.abc import Mapping, Sequence

import numpy as np

from kembench_dashboard import links, wording
from kembench_results.analysis.shares import Share
from kembench_results.charts import plots
from kembench_results.charts.plots import Plot, axis, label
from kembench_results.store import StoredResult

TAIL = 2  # Of the 41 quantiles that the store keeps for each result.


def trade_off(measure: str, unit: str) -> Plot:
    """Only the axes: the points follow the filters, so static/tradeoff.js adds them."""
    scale = {"type": "log", "tickformat": "~s"}
    x, y = axis("Public key + ciphertext (bytes)", **scale), axis(f"{measure} ({unit})", **scale)
    return plots.figure([], x, y, height=340, showlegend=False)


def profile(shares: Mapping[str, Sequence[Share]]) -> Plot:
    """A stacked bar for each operation."""
    traces = []
    for index, part in enumerate(dict.fromkeys(share.part for own in shares.values() for share in own)):
        values = [round(100 * sum(s.value for s in own if s.part == part), 1) for own in shares.values()]
        bar = {"type": "bar", "orientation": "h", "marker": {"color": plots.distinct(index)}}
        traces.append({**bar, "name": label(part), "x": values, "y": list(map(label, shares))})
    x = axis("Share of the time", ticksuffix="%", range=[0, 100])
    y = {"type": "category", "autorange": "reversed", "ticksuffix": " "}
    layout = {"barmode": "stack", "showlegend": True, "legend": {"traceorder": "normal"}}
    return plots.figure(traces, x, y, height=180 + 36 * len(shares), **layout)


def drawable(results: Mapping[str, StoredResult]) -> dict[str, StoredResult]:
    return {name: each for name, each in results.items() if each.median and len(each.sketch) > 2 * TAIL}


def spread(results: Mapping[str, StoredResult], unit: str) -> Plot:
    traces = [
        plots.boxes(name, {name: np.array(result.sketch, dtype=float)}, index)
        for index, (name, result) in enumerate(results.items())
    ]
    y = axis(unit, rangemode="tozero", tickformat="~s", hoverformat=",.0f")
    return plots.figure(traces, {"type": "category"}, y, showlegend=False, height=300)


def distributions(results: Mapping[str, StoredResult]) -> Plot:
    """The middle 90% of each, on the scale of its own median, so that fast and slow share the axis."""
    traces = []
    for index, (name, result) in enumerate(results.items()):
        offsets = [round(100 * (value / (result.median or 1) - 1), 2) for value in result.sketch]
        step = 100 / (len(offsets) - 1)
        traces.append(plots.curve(name, index, x=offsets[TAIL:-TAIL], y0=TAIL * step, dy=step))
    x = axis("Distance from the median", ticksuffix="%", hoverformat="+.2f")
    y = axis("Samples at or below", ticksuffix="%", range=[0, 100], dtick=25)
    return plots.figure(traces, x, y, showlegend=True, height=300)


def history(series: Mapping[str, Sequence[tuple[StoredResult, str]]], unit: str) -> Plot:
    """A step for each run, named by its commit. A result's text, if any, marks it as a change."""
    runs = {r.run: r for r in sorted((r for own in series.values() for r, _ in own), key=lambda r: r.created)}
    place = {run: index for index, run in enumerate(runs)}
    traces = []
    for index, (name, own) in enumerate(series.items()):
        medians = [(result, round(result.median or 0, 2)) for result, _ in own]
        errors = {
            "array": [round((r.ci_high or m) - m, 2) for r, m in medians],
            "arrayminus": [round(m - (r.ci_low or m), 2) for r, m in medians],
        }
        shapes = [
            "diamond" if mark else "circle-open" if r.status == "noisy" else "circle" for r, mark in own
        ]
        trace = plots.curve(name, index, x=[place[r.run] for r, _ in own], y=[m for _, m in medians]) | {
            "error_y": errors | {"thickness": 1, "width": 0},
            "mode": "lines+markers+text",
            "text": [mark for _, mark in own],
            "textposition": "top center",
            "cliponaxis": False,
            "hovertext": [f"{wording.moment(r.created)}, run {links.short(r.run)}" for r, _ in own],
            "hoverinfo": "y+text+name",
            "marker": {"size": [11 if mark else 6 for _, mark in own], "symbol": shapes},
        }
        traces.append(trace)
    every = -(-len(runs) // 8)
    labels = [label(wording.commit(r.commit, 7)) or wording.day(r.created) for r in runs.values()]
    ticks = {"tickvals": list(range(len(runs)))[::-every], "ticktext": labels[::-every]}
    x = axis("Commit, in the order of the runs", showgrid=False, **ticks)
    y = axis(unit, rangemode="tozero", zeroline=True, tickformat="~s", hoverformat=",.0f")
    return plots.figure(traces, x, y, showlegend=True, height=340)

"""Builds Plotly's dictionaries directly: importing its classes takes longer than drawing a page."""

import html
import re
from typing import Any

import numpy as np

from kembench_results.analysis.screening import Floats

Plot = dict[str, Any]

# Okabe and Ito's colours, which stay apart for colour-blind readers and on light and dark pages.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
MORE_COLOURS = ("#8a9a1b", "#8e5bd0", "#7b8594", "#a0693c", "#e0457b", "#17b3b3", "#b0303a", "#5fbf45")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x")
BOX_KEY = "Boxes show the quartiles and the median of single samples; whiskers, the 5th and 95th percentiles."
LOG_FROM_SPREAD = 30


def label(text: str) -> str:
    """Plotly reads tags in its labels."""
    return html.escape(text, quote=False)


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def distinct(index: int) -> str:
    """No two indices share a colour: past the palette, hues step by the golden angle."""
    if index < len(palette := (*COLOURS, *MORE_COLOURS)):
        return palette[index]
    return f"hsl({index * 137.508 % 360:.1f}, {(70, 50)[index % 2]}%, {(42, 52, 60)[index % 3]}%)"


def axis(title: str, **more: Any) -> Plot:
    return {"title": {"text": label(title)}, **more}


def figure(traces: list[Plot], x: Plot, y: Plot, **layout: Any) -> Plot:
    return {"data": traces, "layout": {"xaxis": x, "yaxis": y, **layout}}


def boxes(series: str, samples: dict[str, Floats], index: int) -> Plot:
    levels = np.array([np.percentile(values, [5, 25, 50, 75, 95]) for values in samples.values()]).round(2)
    names = ("lowerfence", "q1", "median", "q3", "upperfence")
    return {
        "type": "box",
        "name": label(series),
        "x": list(map(label, samples)),
        **dict(zip(names, levels.T.tolist(), strict=True)),
        "marker": {"color": colour(index)},
        "line": {"width": 1.5},
    }


def line(series: str, points: dict[str, float], index: int) -> Plot:
    numeric = all(re.fullmatch("[1-9][0-9]{0,14}", place) for place in points)
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": label(series),
        "x": [int(place) if numeric else label(place) for place in points],
        "y": [round(value, 4) for value in points.values()],
        "marker": {
            "color": colour(index),
            "symbol": SYMBOLS[index % len(SYMBOLS)],
            "size": 8,
        },
    }


def plot(traces: list[Plot], x_title: str, y_title: str) -> Plot:
    """An axis whose values span orders of magnitude is logarithmic, and its title says so."""
    places = list(dict.fromkeys(place for trace in traces for place in trace["x"]))
    heights = [height for trace in traces for height in trace.get("y") or trace["median"]]
    x_axis: Plot = axis(x_title, type="category")
    if all(isinstance(place, int) for place in places):
        x_axis = scale(x_title, places) | {"tickvals": places}
    y_axis = scale(y_title, heights)
    y_axis |= {"dtick": "D2"} if y_axis["type"] == "log" else {}
    return figure(traces, x_axis, y_axis, boxmode="group", showlegend=True)


def scale(title: str, values: list[float]) -> Plot:
    log = min(values) > 0 and max(values) / min(values) > LOG_FROM_SPREAD
    if log:
        return axis(f"{title} (log scale)", exponentformat="none", type="log", minorloglabels="complete")
    return axis(title, exponentformat="none", type="linear")


def curve(series: str, index: int, **points: Any) -> Plot:
    return {"name": label(series), "mode": "lines", "line": {"color": colour(index)}, **points}

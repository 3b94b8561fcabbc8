"""Builds Plotly's dictionaries directly: importing its classes takes longer than drawing a page."""

import html
import re
from typing import Any

import numpy as np

from kembench_results.analysis.screening import Floats

# Okabe and Ito's colours, which stay apart for colour-blind readers and on light and dark pages.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x")
BOX_KEY = "Boxes show the quartiles and the median of single samples; whiskers, the 5th and 95th percentiles."
LOG_FROM_SPREAD = 30


def label(text: str) -> str:
    """Plotly reads tags in its labels."""
    return html.escape(text, quote=False)


def boxes(series: str, samples: dict[str, Floats], index: int) -> dict[str, Any]:
    levels = np.array([np.percentile(values, [5, 25, 50, 75, 95]) for values in samples.values()]).round(2)
    names = ("lowerfence", "q1", "median", "q3", "upperfence")
    return {
        "type": "box",
        "name": label(series),
        "x": list(map(label, samples)),
        **dict(zip(names, levels.T.tolist(), strict=True)),
        "marker": {"color": COLOURS[index % len(COLOURS)]},
        "line": {"width": 1.5},
    }


def line(series: str, points: dict[str, float], index: int) -> dict[str, Any]:
    numeric = all(re.fullmatch("[1-9][0-9]{0,14}", place) for place in points)
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": label(series),
        "x": [int(place) if numeric else label(place) for place in points],
        "y": [round(value, 4) for value in points.values()],
        "marker": {
            "color": COLOURS[index % len(COLOURS)],
            "symbol": SYMBOLS[index % len(SYMBOLS)],
            "size": 8,
        },
    }


def plot(traces: list[dict[str, Any]], x_title: str, y_title: str) -> dict[str, Any]:
    """An axis whose values span orders of magnitude is logarithmic, and its title says so."""
    places = list(dict.fromkeys(place for trace in traces for place in trace["x"]))
    heights = [height for trace in traces for height in trace.get("y") or trace["median"]]
    x_axis: dict[str, Any] = {"title": {"text": label(x_title)}, "type": "category"}
    if all(isinstance(place, int) for place in places):
        x_axis = _axis(x_title, places) | {"tickvals": places}
    y_axis = _axis(y_title, heights)
    y_axis |= {"dtick": "D2"} if y_axis["type"] == "log" else {}
    layout = {"xaxis": x_axis, "yaxis": y_axis, "boxmode": "group", "showlegend": True}
    return {"data": traces, "layout": layout}


def _axis(title: str, values: list[float]) -> dict[str, Any]:
    log = min(values) > 0 and max(values) / min(values) > LOG_FROM_SPREAD
    text = label(title) + " (log scale)" * log
    scale = {"type": "log", "minorloglabels": "complete"} if log else {"type": "linear"}
    return {"title": {"text": text}, "exponentformat": "none", **scale}

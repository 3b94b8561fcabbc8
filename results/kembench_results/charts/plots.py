"""Figures for Plotly, as plain dictionaries: importing its classes takes longer than drawing a page."""

import html
from collections.abc import Sequence
from typing import Any

from kembench_results.charts.model import COLOURS, Figure, Point, needs_log

Plot = dict[str, Any]

MORE_COLOURS = ("#8a9a1b", "#8e5bd0", "#7b8594", "#a0693c", "#e0457b", "#17b3b3", "#b0303a", "#5fbf45")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "x")


def label(text: str) -> str:
    """Escapes text, since Plotly reads tags in its labels."""
    return html.escape(text, quote=False)


def distinct(index: int) -> str:
    """Returns a colour that no other index has. Past the palette, hues step by the golden angle."""
    if index < len(palette := (*COLOURS, *MORE_COLOURS)):
        return palette[index]
    return f"hsl({index * 137.508 % 360:.1f}, {(70, 50)[index % 2]}%, {(42, 52, 60)[index % 3]}%)"


def plot(
    figure: Figure, x: Plot | None = None, y: Plot | None = None, sideways: bool = False, **layout: Any
) -> Plot:
    """Returns Plotly's `data` and `layout`, with no colours for the background or the text.

    `x`, `y` and `layout` add Plotly's own options. `sideways` makes the bars horizontal.
    """
    points, counted = figure.points, figure.counted
    across = {"title": {"text": label(figure.x_title)}, "type": "category"} | (x or {})
    if counted:
        ticks = {"tickvals": sorted({p.position for p in points if p.x is None}) or None}
        across = _axis(figure.x_title, [point.position for point in points], ticks | (x or {}))
    heights = [] if figure.kind in ("bar", "stack") else [point.value for point in points]
    axes = across, _axis(figure.y_title, heights, y or {})
    traces = [
        {"name": label(series.name), **_trace(figure, series.points, index, counted)}
        for index, series in enumerate(figure.series)
    ]
    if sideways:
        axes = axes[1], axes[0]
        traces = [trace | {"x": trace["y"], "y": trace["x"], "orientation": "h"} for trace in traces]
    modes = {"barmode": "relative" if figure.kind == "stack" else "group", "boxmode": "group"}
    usual = {"xaxis": axes[0], "yaxis": axes[1], "showlegend": True, **modes}
    return {"data": traces, "layout": usual | layout}


def _axis(title: str, values: Sequence[float], options: Plot) -> Plot:
    """Returns an axis of numbers. Unless `options` give its type, a wide range makes it logarithmic."""
    if "type" not in options and needs_log(values):
        title, options = f"{title} (log scale)", {"type": "log", "minorloglabels": "complete", **options}
    given = {name: value for name, value in options.items() if value is not None}
    return {"title": {"text": label(title)}, "exponentformat": "none", "type": "linear", **given}


def _trace(figure: Figure, points: Sequence[Point], index: int, counted: bool) -> Plot:
    places = [label(point.place) for point in points]
    marker: Plot = {"color": distinct(index)}
    if figure.kind == "box":
        levels = zip(*([round(level, 2) for level in point.box] for point in points), strict=True)
        boxes = dict(zip(("lowerfence", "q1", "median", "q3", "upperfence"), map(list, levels), strict=True))
        return {"type": "box", "x": places, **boxes, "marker": marker, "line": {"width": 1.5}}
    trace: Plot = {
        "x": [point.position for point in points] if counted else places,
        "y": [round(point.value, 4) for point in points],
    }
    for name, errors in (("error_y", [p.error for p in points]), ("error_x", [p.x_error for p in points])):
        if any(errors) and figure.kind != "stack":
            trace[name] = {"array": [round(error or 0, 4) for error in errors], "thickness": 1, "width": 0}
    if any(point.detail for point in points):
        trace |= {"hovertext": [label(point.detail) for point in points], "hoverinfo": "y+text+name"}
    if figure.kind in ("bar", "stack"):
        return trace | {"type": "bar", "marker": marker}
    if figure.kind == "curve":
        return trace | {"mode": "lines", "line": marker}
    labelled = any(point.x is not None for point in points)
    shapes = [SYMBOLS[index % len(SYMBOLS)]] * len(points)
    if labelled and figure.kind == "line":
        shapes = ["diamond" if point.place else "circle" for point in points]
    symbols = [f"{shape}-open" if point.noisy else shape for shape, point in zip(shapes, points, strict=True)]
    mode = "markers" if figure.kind == "scatter" else "lines+markers"
    if labelled:
        mode, trace = f"{mode}+text", trace | {"text": places, "textposition": "top center"}
    marker |= {"symbol": symbols, "size": 8}
    return trace | {"type": "scatter", "mode": mode, "marker": marker, "cliponaxis": False}

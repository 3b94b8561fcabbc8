"""Figures as PDF or SVG, through Matplotlib. It needs no browser, and always gives the same bytes."""

import io
import shlex
import sys
from importlib import import_module
from typing import Any

from kembench_results.charts import Figure
from kembench_results.charts.geometry import LINE, Axis, Geometry, Label, Placed, geometry
from kembench_results.charts.model import COLOURS
from kembench_results.errors import KembenchError
from kembench_results.render import fitting, tex
from kembench_results.render.table_data import Style

MARKS = "osD^pX"
# A Times that comes with Matplotlib, embedded as TrueType since publishers refuse Type 3.
SETTINGS = {
    "font.family": ["STIXGeneral", "DejaVu Serif"],
    "font.size": 8,
    "axes.linewidth": 0.5,
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "kembench",
}
UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def require_matplotlib() -> Any:
    try:
        return import_module("matplotlib")
    except ImportError:
        # Installing the extra by kembench's own name would replace a checkout with a frozen copy of it.
        command = shlex.join([sys.executable, "-m", "pip", "install", "matplotlib"])
        raise KembenchError(
            f"PDF and SVG need Matplotlib; pgfplots needs nothing. Install it with: {command}"
        ) from None


def _axis(axes: Any, name: str, axis: Axis) -> None:
    axes.set(**{f"{name}scale": "log" if axis.log else "linear"})
    axes.set(**{f"{name}label": axis.title, f"{name}lim": (axis.low, axis.high)})
    getattr(axes, f"set_{name}ticks")(list(axis.ticks), list(axis.ticks.values()))


def _series(axes: Any, figure: Figure, laid: Geometry, own: list[Placed], index: int) -> Any:
    """Draws a series, and returns its handle for the legend."""
    colour = COLOURS[index % len(COLOURS)]
    x, tops = [placed.x for placed in own], [placed.top for placed in own]
    if figure.kind in ("line", "scatter"):
        line = "-" if figure.kind == "line" else "none"
        errors = ([p.point.error or 0 for p in own], [p.point.x_error or 0 for p in own])
        axes.errorbar(x, tops, *errors, fmt="none", color=colour, lw=0.5)
        return axes.plot(x, tops, color=colour, marker=MARKS[index % len(MARKS)], ms=3.5, ls=line, lw=0.8)[0]
    if figure.kind == "box":
        low, first, median, third, high = zip(*(placed.point.box for placed in own), strict=True)
        half = 0.4 * laid.breadth
        axes.vlines(x, low, high, colour, lw=0.6)
        axes.hlines(median, [each - half for each in x], [each + half for each in x], colour, lw=1)
        heights = [top - bottom for bottom, top in zip(first, third, strict=True)]
        return axes.bar(x, heights, 2 * half, first, color=f"{colour}59", edgecolor=colour, lw=0.5)
    bars = [placed.point.error or 0 for placed in own] if figure.kind == "bar" else None
    values, bottoms = [placed.point.value for placed in own], [placed.bottom for placed in own]
    return axes.bar(
        x,
        values,
        laid.breadth,
        bottoms,
        yerr=bars,
        color=colour,
        edgecolor="white",
        lw=0.3,
        error_kw={"lw": 0.6},
    )


def _label(axes: Any, label: Label) -> None:
    dx, dy, across, up = label.spot
    place = {"xy": (label.x, label.y), "xytext": (dx, dy), "textcoords": "offset points"}
    sides = {"ha": ("right", "center", "left")[across + 1], "va": ("top", "center", "bottom")[up + 1]}
    axes.annotate(label.text, **place, **sides, size=7)
    if label.spot.far:
        axes.annotate("", **place, arrowprops={"arrowstyle": "-", "lw": 0.3, "color": "0.5", "shrinkA": 0})


def image(figure: Figure, format: str, chosen: Style) -> bytes:
    """Draws the figure as wide as the line, so that it can be included unscaled."""
    matplotlib = require_matplotlib()
    style = figure.style | chosen
    line = tex.line_width(style.width, style.wide)
    laid = geometry(figure, line)
    legend = len(figure.series) > 1
    names = laid.x.ticks.values()
    breaks = max((name.count("\n") for name in names), default=0)
    below = max(map(fitting.span, names)) if laid.upright else LINE * breaks
    above = 12 * -(-len(figure.series) // laid.legend_columns) if legend else 0
    below += 28 + LINE * len(laid.key)
    width, height = line - 0.5, laid.height + below + above + 4
    # The axes get the size that the labels were placed for.
    area = (width - laid.width - 3) / width, below / height, laid.width / width, laid.height / height
    with matplotlib.rc_context(matplotlib.rcParamsDefault | {"backend": "agg"} | SETTINGS):
        canvas = import_module("matplotlib.figure").Figure(figsize=(width / 72.27, height / 72.27))
        axes = canvas.add_axes(area, axisbelow=True)
        handles = [_series(axes, figure, laid, own, index) for index, own in enumerate(laid.series)]
        _axis(axes, "x", laid.x)
        _axis(axes, "y", laid.y)
        axes.minorticks_off()
        axes.tick_params(length=2, width=0.5)
        axes.tick_params("x", labelrotation=90 if laid.upright else 0)
        axes.grid(axis="y", color="0.88", lw=0.4)
        for label in laid.labels:
            _label(axes, label)
        for number, text in enumerate(reversed(laid.key)):
            canvas.text(4 / width, (3 + LINE * number) / height, text, size=7)
        if legend:
            spacing = {
                "handlelength": 1.2,
                "columnspacing": 1,
                "handletextpad": 0.4,
                "borderaxespad": 0,
                "frameon": False,
            }
            titles = [series.name for series in figure.series]
            axes.legend(
                handles,
                titles,
                loc="lower center",
                bbox_to_anchor=(0.5, 1),
                ncols=laid.legend_columns,
                **spacing,
            )
        data = io.BytesIO()
        canvas.savefig(data, format=format, metadata=UNDATED[format])
    return data.getvalue()

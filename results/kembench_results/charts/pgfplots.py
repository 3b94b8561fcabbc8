"""Figures as pgfplots pictures, in the paper's own fonts."""

import re
from dataclasses import replace

from kembench_results.charts import Figure
from kembench_results.charts.geometry import Axis, Geometry, Label, Placed, geometry
from kembench_results.charts.model import COLOURS
from kembench_results.render import tex
from kembench_results.render.table_data import Style

PACKAGES = r"\usepackage{pgfplots}"
MARKS = ("*", "square*", "diamond*", "triangle*", "pentagon*", "x")
BELOW = "(current bounding box.south east)"
SMALL = r"font=\fontsize{7}{8.5}\selectfont"


def _text(text: str) -> str:
    return "{" + r"\\".join(map(tex.marked, text.split("\n"))) + "}"


def _number(value: float) -> str:
    return f"{value:.6g}"


def _at(x: float, y: float) -> str:
    """Names a place for `\\draw` and `\\node`. Without `axis cs`, its meaning depends on the preamble."""
    return f"(axis cs:{_number(x)},{_number(y)})"


def _coordinate(x: float, y: float) -> str:
    return f"({_number(x)},{_number(y)})"


def _error_bars(placed: Placed, options: str) -> list[str]:
    x, y, point = placed.x, placed.top, placed.point
    halves = [(point.x_error, 0)] if point.x_error else []
    ends = (*halves, *([(0, point.error)] if point.error else []))
    return [rf"\draw[{options}] {_at(x - dx, y - dy)} -- {_at(x + dx, y + dy)};" for dx, dy in ends]


def _label(label: Label) -> str:
    dx, dy, across, up = label.spot
    anchor = f"{('north', '', 'south')[up + 1]} {('east', '', 'west')[across + 1]}".strip()
    line = "--" if label.spot.far else ""
    node = f"node[black, anchor={anchor}, inner sep=0.5pt, {SMALL}] {_text(label.text)}"
    return rf"\draw[black!50, very thin] {_at(label.x, label.y)} {line} ++({dx:.1f}pt,{dy:.1f}pt) {node};"


def _axis(name: str, axis: Axis) -> list[str]:
    return [
        f"{name}label={_text(axis.title)}",
        f"{name}min={_number(axis.low)}, {name}max={_number(axis.high)}",
        f"{name}mode={'log' if axis.log else 'linear'}",
        f"{name}tick={{{','.join(map(_number, axis.ticks))}}}",
        f"{name}ticklabels={{{','.join(map(_text, axis.ticks.values()))}}}",
    ]


def _shapes(figure: Figure, placed: Placed, half: float, colour: str) -> list[str]:
    point, x = placed.point, placed.x
    if figure.kind == "box":
        low, first, median, third, high = point.box
        half *= 0.8
        return [
            rf"\draw[{colour}] {_at(x, low)} -- {_at(x, high)};",
            rf"\draw[{colour}, fill={colour}!35] {_at(x - half, first)} rectangle {_at(x + half, third)};",
            rf"\draw[{colour}, thick] {_at(x - half, median)} -- {_at(x + half, median)};",
        ]
    corners = f"{_at(x - half, placed.bottom)} rectangle {_at(x + half, placed.top)}"
    bar = [rf"\draw[white, very thin, fill={colour}] {corners};"]
    return [*bar, *_error_bars(placed, "black")] if figure.kind == "bar" else bar


def _series(figure: Figure, laid: Geometry, index: int) -> list[str]:
    own, colour = laid.series[index], f"kb{index % len(COLOURS)}"
    if figure.kind in ("line", "scatter"):
        joined = ", only marks" if figure.kind == "scatter" else ""
        points = " ".join(_coordinate(placed.x, placed.top) for placed in own)
        options = f"{colour}, mark={MARKS[index % len(MARKS)]}, mark size=1.8pt{joined}"
        lines = [rf"\addplot[{options}] coordinates {{{points}}};"]
        lines += (line for placed in own for line in _error_bars(placed, colour))
    else:
        lines = [line for placed in own for line in _shapes(figure, placed, laid.breadth / 2, colour)]
        lines.append(rf"\addlegendimage{{{colour}, only marks, mark=square*, mark size=3pt}}")
    series = figure.series[index]
    if series.name and len(figure.series) > 1:
        lines.append(rf"\addlegendentry{f'{{{series.latex}}}' if series.latex else _text(series.name)}")
    return lines


def picture(figure: Figure, chosen: Style) -> str:
    """Returns the `tikzpicture`, without title or notes, which belong in the caption."""
    style = figure.style | chosen
    laid = geometry(figure, tex.line_width(style.width, style.wide))
    options = [
        f"scale only axis, width={laid.width:.1f}pt, height={laid.height:.1f}pt",
        *_axis("x", laid.x),
        *_axis("y", laid.y),
        "scaled ticks=false, tick pos=left, tick align=outside, major tick length=2pt, minor tick length=0pt",
        "ymajorgrids, grid style={black!12}",
        f"xticklabel style={{{'rotate=90, anchor=east' if laid.upright else 'align=center'}}}",
        f"legend columns={laid.legend_columns}, legend cell align=left",
        "legend style={at={(0.5,1)}, anchor=south, draw=none, fill=none, column sep=3pt}",
    ]
    lines = [
        r"\begin{tikzpicture}[font=\fontsize{8}{9.5}\selectfont]",
        r"\pgfplotsset{compat=1.16}",
        *(rf"\definecolor{{kb{i}}}{{HTML}}{{{colour[1:].upper()}}}" for i, colour in enumerate(COLOURS)),
        "\\begin{axis}[\n  " + ",\n  ".join(options) + "]",
        # An axis with no plot of its own would ignore its limits.
        rf"\addplot[draw=none, forget plot] coordinates {{{_coordinate(laid.x.low, laid.y.low)}}};",
        *(line for index in range(len(laid.series)) for line in _series(figure, laid, index)),
        *map(_label, laid.labels),
        r"\end{axis}",
    ]
    if laid.key:
        key = _text("\n".join(laid.key))
        lines.append(rf"\node[anchor=north east, align=left, inner xsep=0pt, {SMALL}] at {BELOW} {key};")
    lines.append(r"\end{tikzpicture}%")
    return f"% Needs {PACKAGES}\n" + "\n".join(lines) + "\n"


def notes(figure: Figure, chosen: Style) -> str:
    """Returns the figure's notes, for a caption."""
    return " ".join(map(tex.marked, replace(figure, style=figure.style | chosen).notes))


def floating(figure: Figure, chosen: Style) -> str:
    """The picture in a `figure`, with its title and notes as the caption."""
    caption = f"{tex.escape(figure.title)}. {notes(figure, chosen)}"
    label = re.sub("[^A-Za-z0-9]+", "-", figure.name)
    body = picture(figure, chosen)
    ending = f"\\caption{{{caption}}}\\label{{fig:{label}}}\n\\end{{figure}}\n"
    return f"\\begin{{figure}}[htbp]\n\\centering\n{body}{ending}"

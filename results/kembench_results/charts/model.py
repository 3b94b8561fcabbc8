"""What a figure shows, apart from how it is drawn."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from kembench_results.analysis.screening import Floats
from kembench_results.charts import plots
from kembench_results.render.table_data import LEGEND, NOTE_KINDS, Style, kept

Kind = Literal["bar", "stack", "box", "line", "scatter"]
BAR_KEY = "Error bars are 95% intervals."


@dataclass(frozen=True)
class Point:
    place: str  # On the x axis or, in a scatter, beside the point.
    value: float
    error: float | None = None
    noisy: bool = False
    x: float = 0  # Only in a scatter.
    quantiles: tuple[float, ...] = ()  # Only in a box: at 0, 5, ... 100 percent.

    @property
    def box(self) -> tuple[float, ...]:
        """The whiskers' ends around the quartiles."""
        return tuple(self.quantiles[index] for index in (1, 5, 10, 15, 19))


def quantiles(samples: Floats) -> tuple[float, ...]:
    return tuple(np.percentile(samples, range(0, 101, 5)).tolist()) if samples.size else ()


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    latex: str = ""


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    kind: Kind
    series: Sequence[Series]
    x_title: str
    y_title: str
    remarks: Sequence[str] = ()
    facts: Sequence[tuple[str, str]] = ()
    style: Style = field(default_factory=Style)
    stem: str = ""
    order: Sequence[str] = ()  # Of the places, where a series may lack some.

    @property
    def points(self) -> list[Point]:
        return [point for series in self.series for point in series.points]

    @property
    def places(self) -> list[str]:
        used = dict.fromkeys(point.place for point in self.points)
        return [place for place in dict.fromkeys([*self.order, *used]) if place in used]

    @property
    def counted(self) -> bool:
        """Whether the x axis is one of numbers."""
        numbers = all(re.fullmatch("[1-9][0-9]{0,14}", place) for place in self.places)
        return self.kind == "scatter" or (self.kind == "line" and numbers)

    @property
    def notes(self) -> list[str]:
        """What a caption should say."""
        keys = [plots.BOX_KEY] if self.kind == "box" else []
        if self.kind == "bar" and any(point.error for point in self.points):
            keys.append(BAR_KEY)
        if any(point.noisy for point in self.points):
            keys.append(LEGEND["noisy"])
        return [*keys, *kept(self.remarks, NOTE_KINDS if self.style.notes is None else self.style.notes)]

    @property
    def plot(self) -> dict[str, Any]:
        """Plotly's `data` and `layout`, with no colours for the background or the text."""
        traces = [self._trace(series, index) for index, series in enumerate(self.series)]
        if self.kind in ("box", "line"):
            return plots.plot(traces, self.x_title, self.y_title)
        x, y = plots.axis(self.x_title, type="category"), plots.axis(self.y_title, exponentformat="none")
        if self.kind == "scatter":
            x = plots.scale(self.x_title, [point.x for point in self.points])
            y = plots.scale(self.y_title, [point.value for point in self.points])
        return plots.figure(
            traces, x, y, barmode="relative" if self.kind == "stack" else "group", showlegend=True
        )

    def _trace(self, series: Series, index: int) -> dict[str, Any]:
        if self.kind == "box":
            return plots.boxes(series.name, {p.place: np.array(p.quantiles) for p in series.points}, index)
        trace = plots.line(series.name, {point.place: point.value for point in series.points}, index)
        places = [plots.label(point.place) for point in series.points]
        if self.kind == "line":
            return trace
        trace["y"] = [round(point.value, 4) for point in series.points]
        if self.kind == "scatter":
            beside = {"mode": "markers+text", "text": places, "textposition": "top center"}
            return trace | beside | {"x": [point.x for point in series.points]}
        return {
            "type": "bar",
            "name": trace["name"],
            "x": places,
            "y": trace["y"],
            "marker": {"color": plots.colour(index)},
        }

"""What a figure shows, apart from how it is drawn."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from kembench_results.analysis.screening import Floats
from kembench_results.render.table_data import LEGEND, NOTE_KINDS, Style, kept

Kind = Literal["bar", "stack", "box", "line", "curve", "scatter"]  # A curve is a line without marks.
# Okabe and Ito's colours, which stay apart for colour-blind readers and on light and dark pages.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
LOG_FROM_SPREAD = 30
BOX_KEY = "Boxes show the quartiles and the median of single samples; whiskers, the 5th and 95th percentiles."
BAR_KEY = "Error bars are 95% intervals."


@dataclass(frozen=True)
class Point:
    place: str  # On the x axis or, in a scatter, beside the point.
    value: float
    error: float | None = None
    noisy: bool = False
    x: float | None = None  # Where the x axis is one of numbers that `place` does not give.
    quantiles: tuple[float, ...] = ()  # Only in a box: at 0, 5, ... 100 percent.
    x_error: float | None = None
    detail: str = ""  # Shown when a pointer rests on it.

    @property
    def position(self) -> float:
        """Its x, in a figure that is `counted`."""
        return int(self.place) if self.x is None else self.x

    @property
    def box(self) -> tuple[float, ...]:
        """The whiskers' ends around the quartiles."""
        return tuple(self.quantiles[index] for index in (1, 5, 10, 15, 19))


def needs_log(values: Sequence[float]) -> bool:
    """Whether the values span so many orders of magnitude that their axis should be logarithmic."""
    return min(values, default=0) > 0 and max(values) / min(values) > LOG_FROM_SPREAD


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
        numbers = (p.x is not None or re.fullmatch("[1-9][0-9]{0,14}", p.place) for p in self.points)
        return self.kind in ("scatter", "line", "curve") and all(numbers)

    @property
    def notes(self) -> list[str]:
        """What a caption should say."""
        keys = [BOX_KEY] if self.kind == "box" else []
        if self.kind not in ("box", "stack") and any(point.error or point.x_error for point in self.points):
            keys.append(BAR_KEY)
        if any(point.noisy for point in self.points):
            keys.append(LEGEND["noisy"])
        return [*keys, *kept(self.remarks, NOTE_KINDS if self.style.notes is None else self.style.notes)]

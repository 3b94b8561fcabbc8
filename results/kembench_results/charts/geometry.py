"""Where everything in a printed figure goes, so that pgfplots and Matplotlib draw the same picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from kembench_results.charts import Figure, Point, labels
from kembench_results.charts.labels import NEAR, Spot
from kembench_results.charts.model import needs_log
from kembench_results.render import fitting
from kembench_results.tables import cells

GROUP = 0.8  # Of the distance between two places.
ASPECT = 0.62
TALLEST = 210
LINE = 9.5
LABEL = 0.95  # The width of a label's type, as a share of the axes'.
ABOVE = Spot(0, NEAR, 0, 1)
# A label further than this from its point is hard to follow.
FURTHEST_LABEL = 50


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]
    log: bool = False

    def share(self, value: float) -> float:
        scale = math.log if self.log else float
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))


@dataclass(frozen=True)
class Placed:
    """A point with its middle on the x axis. A bar reaches from `bottom` to `top`."""

    point: Point
    x: float
    bottom: float
    top: float


@dataclass(frozen=True)
class Label:
    text: str
    x: float
    y: float
    spot: Spot = ABOVE


@dataclass(frozen=True)
class Geometry:
    series: list[list[Placed]]
    breadth: float  # Of a bar or a box.
    x: Axis
    y: Axis
    labels: list[Label]
    width: float  # Of the area within the axes, in points.
    height: float
    upright: bool  # Whether the places' names must be turned to fit.
    legend_columns: int
    key: list[str]  # Lines under a scatter whose points have numbers in place of their names.


def _axis(title: str, values: Sequence[float], from_zero: bool, room: float = 0.08) -> Axis:
    low, high = min(values), max(values)
    if not from_zero and needs_log(values):
        margin = (high / low) ** room
        powers = range(math.ceil(math.log10(low / margin)), math.floor(math.log10(high * margin)) + 1)
        ticks = {10.0**power: cells.digits(10.0**power, max(-power, 0)) for power in powers}
        return Axis(f"{title} (log scale)", low / margin, high * margin, ticks, log=True)
    if from_zero:
        low, high = min(low, 0), max(high, 0)
    spread = high - low or abs(high) or 1
    low, high = low - room * spread if low else 0, high + room * spread
    magnitude = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(size * magnitude for size in (1, 2, 5, 10) if (high - low) / (size * magnitude) <= 6)
    decimals = max(-math.floor(math.log10(step)), 0)
    marks = [number * step for number in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Axis(title, low, high, {mark: cells.digits(mark, decimals) for mark in marks})


def _placed(figure: Figure, breadth: float) -> list[list[Placed]]:
    places = {place: index for index, place in enumerate(figure.places)}
    stacked: dict[tuple[str, bool], float] = {}
    every, counted = [], figure.counted
    for number, series in enumerate(figure.series):
        shift = (number - (len(figure.series) - 1) / 2) * breadth if figure.kind in ("bar", "box") else 0
        own = []
        for point in series.points:
            x = point.position if counted else places[point.place] + shift
            pile = point.place, point.value < 0
            bottom = stacked.get(pile, 0) if figure.kind == "stack" else 0
            stacked[pile] = bottom + point.value
            own.append(Placed(point, x, bottom, bottom + point.value))
        every.append(own)
    return every


def _extent(figure: Figure, placed: Placed) -> tuple[float, float]:
    if figure.kind == "box":
        return placed.point.box[0], placed.point.box[-1]
    error = (placed.point.error or 0) if figure.kind != "stack" else 0
    return placed.top - error, placed.top + error


def _named(
    every: list[Placed], x: Axis, y: Axis, width: float, height: float
) -> tuple[list[Label], list[str]]:
    """Labels the points with their names or, where those have no room, with numbers and a key to them."""

    def at(placed: Placed, across: float = 0, up: float = 0) -> tuple[float, float]:
        return x.share(placed.x + across) * width, y.share(placed.top + up) * height

    bars = []
    for placed in every:
        for across, up in ((placed.point.x_error or 0, 0), (0, placed.point.error or 0)):
            (left, bottom), (right, top) = at(placed, -across, -up), at(placed, across, up)
            bars += [(left - 0.5, bottom - 0.5, right + 0.5, top + 0.5)] if across or up else []

    def clusters(within: float) -> list[list[Placed]]:
        found: list[list[Placed]] = []
        for placed in every:
            near = (group for group in found if math.dist(at(group[0]), at(placed)) <= within)
            if group := next(near, None):
                group.append(placed)
            else:
                found.append([placed])
        return found

    def names(group: list[Placed]) -> str:
        return ", ".join(dict.fromkeys("~" * each.point.noisy + each.point.place for each in group))

    def labelled(groups: list[list[Placed]], texts: list[str], furthest: float) -> list[Label]:
        firsts, widths = [group[0] for group in groups], [LABEL * fitting.span(text) for text in texts]
        others = [(a - 2, b - 2, a + 2, b + 2) for group in groups for a, b in map(at, group[1:])]
        area = (1, 1, width - 1, height - 1)
        spots = labels.place(list(map(at, firsts)), widths, [*bars, *others], area, furthest)
        return [Label(t, p.x, p.top, spot) for t, p, spot in zip(texts, firsts, spots, strict=True) if spot]

    groups = clusters(1)
    if len(found := labelled(groups, list(map(names, groups)), FURTHEST_LABEL)) == len(groups):
        return found, []
    # Points that lie close together share a number, and more of them do until all numbers have room.
    for within in (3, 6, 12, 24, math.inf):
        groups = clusters(within)
        numbers = [str(number) for number in range(1, len(groups) + 1)]
        if len(found := labelled(groups, numbers, FURTHEST_LABEL)) == len(groups):
            break
    key = "; ".join(f"{number}: {names(group)}" for number, group in zip(numbers, groups, strict=True))
    return found, fitting.wrapped(key, (width + 24) / LABEL)


def geometry(figure: Figure, line: float) -> Geometry:
    """Lays out a figure that is `line` points wide in all."""
    breadth = GROUP / len(figure.series) if figure.kind in ("bar", "box") else 0.6
    series = _placed(figure, breadth)
    every = [placed for own in series for placed in own]
    ends = [end for placed in every for end in _extent(figure, placed)]
    y = _axis(figure.y_title, ends, figure.kind in ("bar", "stack"), 0.12)
    width = line - 28 - max(map(fitting.span, y.ticks.values()), default=0)
    height = min(ASPECT * width, TALLEST)
    places = figure.places
    if figure.counted:
        sides = [p.x + side * (p.point.x_error or 0) for p in every for side in (-1, 1)]
        x = _axis(figure.x_title, sides, from_zero=False, room=0.12)
        if figure.kind == "line" and x.log:
            x = Axis(x.title, x.low, x.high, {int(place): place for place in places}, log=True)
        room = width / max(len(x.ticks), 1)
    else:
        room = width / len(places)
        names = {
            float(index): "\n".join(fitting.wrapped(place, room - 4)) for index, place in enumerate(places)
        }
        x = Axis(figure.x_title, -0.5, len(places) - 0.5, names)
    upright = any(fitting.span(part) > room - 2 for text in x.ticks.values() for part in text.split("\n"))
    if upright:
        x = Axis(x.title, x.low, x.high, {at: text.replace("\n", " ") for at, text in x.ticks.items()}, x.log)
    key: list[str] = []
    if figure.kind == "scatter":
        texts, key = _named(every, x, y, width, height)
    else:
        # A stack has one mark, on its top.
        marked = {placed.x for placed in every if placed.point.noisy}
        tops = {placed.x if figure.kind != "line" else id(placed): placed for placed in every}.values()
        doubted = [p for p in tops if p.point.noisy or (figure.kind == "stack" and p.x in marked)]
        texts = [Label("~", placed.x, _extent(figure, placed)[1]) for placed in doubted]
    entry = 24 + max(fitting.span(own.name) for own in figure.series)
    rows = math.ceil(len(series) / max(int(width // entry), 1))
    return Geometry(series, breadth, x, y, texts, width, height, upright, math.ceil(len(series) / rows), key)

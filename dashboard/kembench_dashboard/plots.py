"""Plotly figures as plain data. The browser adds the colours of the page (static/charts.js)."""

import re
import zlib
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from kembench_dashboard import links, wording
from kembench_results.store import StoredResult

Plot = dict[str, Any]

# Each has a contrast of 3:1 on the light page and on the dark one.
PALETTE = ("#3b7dd8", "#d9631e", "#1f9a6a", "#a55fd0", "#d8486c", "#1e95ab", "#a2840f", "#7b8594")
SYMBOLS = ("circle", "diamond", "square", "triangle-up", "cross", "triangle-down", "x")
TAIL = 2  # Of the 41 quantiles that the store keeps for each result.
_SCHEMES = ("ml-kem", "ml-kem-plus", "mceliece", "kyber", "mceliece-plus", "skem")
_BACKENDS = ("avx2", "ref", "liboqs", "libcrux", "openssl", "pqclean")


class Point(NamedTuple):
    variant: str
    backend: str
    toolchain: str
    size: int
    time: float
    shown: str  # The time as the table gives it.


def text(words: str) -> str:
    """Plotly reads tags in labels."""
    return escape(words, quote=False)


def scheme(variant: str) -> str:
    """The name up to its parameter set: `ml-kem-plus` of `ml-kem-plus-768-gmac`."""
    stem, *rest = re.split(r"-?\d{3,}", variant, maxsplit=1)
    if stem == "ml-kem":  # With a suffix, such as another cipher's name, it is no longer the standard.
        return stem + "".join(rest)
    return "skem" if stem.startswith("skem-") else stem if len(stem) > 1 else variant


def _slot(name: str, usual: Sequence[str], slots: int) -> int:
    """Depends on the name alone, so that it looks the same on every page."""
    spare = slots - len(usual)
    return usual.index(name) if name in usual else len(usual) + zlib.crc32(name.encode()) % spare


def _axis(title: str, **more: Any) -> dict[str, Any]:
    return {"title": {"text": text(title)}, **more}


def _log_axis(title: str, values: Sequence[float]) -> dict[str, Any]:
    """With ticks written out in full, and few enough of them to be read on a phone."""
    low, high = np.log10(min(values)), np.log10(max(values))
    margin = max(0.08 * (high - low), 0.05)
    low, high = low - margin, high + 1.5 * margin
    steps = (1,) if high - low > 2.6 else (1, 2, 5) if high - low > 0.9 else (1, 1.5, 2, 3, 5, 7)
    ticks = [step * 10.0**power for power in range(int(np.floor(low)), int(high) + 1) for step in steps]
    chosen = {"tickvals": ticks} if high - low > 0.35 else {}
    return _axis(f"{title}, log scale", type="log", range=[low, high], tickformat="~s", **chosen)


def frontier(points: Sequence[Point]) -> list[Point]:
    """Those that nothing beats in both size and time, from the smallest to the fastest."""
    best: list[Point] = []
    for point in sorted(points, key=lambda point: (point.size, point.time)):
        if not best or point.time < best[-1].time:
            best.append(point)
    return best


def trade_off(points: Sequence[Point], measure: str, unit: str) -> Plot:
    """A colour for each scheme and a shape for each back end. The frontier is joined and labelled."""
    best = frontier(points)
    groups: dict[str, list[Point]] = {}
    for point in points:
        groups.setdefault(scheme(point.variant), []).append(point)
    line = {
        "x": [point.size for point in best],
        "y": [point.time for point in best],
        "mode": "lines",
        "line": {"shape": "hv", "width": 1, "dash": "dot", "color": PALETTE[-1]},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    traces = [
        {
            "legendgroup": text(name),
            "showlegend": False,
            "x": [point.size for point in own],
            "y": [point.time for point in own],
            "hovertext": [
                f"{text(p.variant)}/{text(p.backend)}, {text(p.toolchain)}"
                f"<br>{p.shown} {unit}, {p.size:,} bytes"
                for p in own
            ],
            "hoverinfo": "text",
            "mode": "markers",
            "marker": {
                "size": 9,
                "opacity": 0.85,
                "color": PALETTE[_slot(name, _SCHEMES, len(PALETTE))],
                "symbol": [SYMBOLS[_slot(point.backend, _BACKENDS, len(SYMBOLS))] for point in own],
            },
        }
        for name, own in sorted(groups.items())
    ]
    # The key is drawn apart, since a scheme's own trace would lend it the shape of its first point.
    for name in sorted(groups):
        traces.append(
            _key(name, PALETTE[_slot(name, _SCHEMES, len(PALETTE))], "square", legendgroup=text(name))
        )
    for name in sorted({point.backend for point in points}):
        traces.append(_key(name, PALETTE[-1], f"{SYMBOLS[_slot(name, _BACKENDS, len(SYMBOLS))]}-open"))
    x = _log_axis("Public key + ciphertext (bytes)", [point.size for point in points])
    y = _log_axis(f"{measure} ({unit})", [point.time for point in points])
    return {
        "data": [line, *traces],
        "layout": {
            "xaxis": x,
            "yaxis": y,
            "height": 460,
            "showlegend": True,
            "annotations": _labels(best, x, y),
        },
    }


def _key(name: str, colour: str, symbol: str, **more: str) -> Plot:
    marker = {"size": 10, "color": colour, "symbol": symbol}
    return {"name": text(name), "x": [None], "y": [None], "mode": "markers", "marker": marker, **more}


def _labels(points: Sequence[Point], x: Plot, y: Plot) -> list[Plot]:
    """To the lower left, where the frontier leaves room; one that would touch the next is left out."""
    (left, right), (bottom, top) = x["range"], y["range"]
    labels: list[Plot] = []
    for point in reversed(points):
        across, up = np.log10(point.size), np.log10(point.time)
        if not labels or up - labels[-1]["y"] > 0.05 * (top - bottom):
            side = "left" if across < left + 0.3 * (right - left) else "right"
            place = {"x": across, "y": up, "xanchor": side, "yanchor": "top", "yshift": -4}
            labels.append({**place, "text": text(point.variant), "showarrow": False, "font": {"size": 11}})
    return labels


def _colours(results: Mapping[str, StoredResult]) -> dict[str, str]:
    """By back end, unless that would give two series one colour."""
    slots = [_slot(result.backend, _BACKENDS, len(PALETTE)) for result in results.values()]
    if len(set(slots)) < len(slots):
        slots = [index % len(PALETTE) for index in range(len(slots))]
    return {name: PALETTE[slot] for name, slot in zip(results, slots, strict=True)}


def _quantiles(result: StoredResult) -> list[float]:
    """From the 5th percentile to the 95th: the tails would squeeze all else into a line."""
    return [round(float(value), 2) for value in result.sketch[TAIL:-TAIL]]


def _around_median(result: StoredResult) -> list[float]:
    return [round(100 * (value / (result.median or 1) - 1), 3) for value in _quantiles(result)]


def drawable(results: Mapping[str, StoredResult]) -> dict[str, StoredResult]:
    return {
        name: result for name, result in results.items() if result.median and len(result.sketch) > 2 * TAIL
    }


def boxes(results: Mapping[str, StoredResult], unit: str) -> Plot:
    """Quartiles and median, with whiskers over the middle 90% of the samples."""
    colours = _colours(results)
    traces = [
        {
            "type": "box",
            "orientation": "h",
            "name": text(name),
            "y": [text(name)],
            "q1": [result.q1],
            "median": [result.median],
            "q3": [result.q3],
            "lowerfence": _quantiles(result)[:1],
            "upperfence": _quantiles(result)[-1:],
            "line": {"color": colours[name], "width": 1.5},
            "hoverinfo": "x",
        }
        for name, result in results.items()
    ]
    x = _axis(unit, rangemode="tozero", tickformat="~s", hoverformat=",.0f", showgrid=True)
    y = {"autorange": "reversed", "type": "category", "ticksuffix": " "}
    height = max(300, 70 + 26 * len(traces))
    return {"data": traces, "layout": {"xaxis": x, "yaxis": y, "showlegend": False, "height": height}}


def distributions(results: Mapping[str, StoredResult]) -> Plot:
    """Each on the scale of its own median, so that a fast and a slow one can share the axis."""
    colours = _colours(results)
    traces = [
        {
            "name": text(name),
            "x": _around_median(result),
            "y": np.linspace(0, 100, len(result.sketch))[TAIL:-TAIL].round(1).tolist(),
            "mode": "lines",
            "line": {"color": colours[name], "width": 2},
        }
        for name, result in results.items()
    ]
    x = _axis("Distance from the median", ticksuffix="%", hoverformat="+.2f")
    y = _axis("Samples at or below", ticksuffix="%", range=[0, 100], dtick=25)
    return {"data": traces, "layout": {"xaxis": x, "yaxis": y, "showlegend": True, "height": 300}}


def history(series: Mapping[str, Sequence[tuple[StoredResult, str]]], unit: str) -> Plot:
    """A step for each run, named by its commit. A result's text, if any, marks it as a change."""
    runs = {r.run: r for r in sorted((r for own in series.values() for r, _ in own), key=lambda r: r.created)}
    place = {run: index for index, run in enumerate(runs)}
    colours = _colours({name: own[0][0] for name, own in series.items()})
    traces = []
    for name, own in series.items():
        results = [result for result, _ in own]
        medians = [result.median or 0 for result in results]
        traces.append(
            {
                "name": text(name),
                "x": [place[result.run] for result in results],
                "y": [round(median, 2) for median in medians],
                "error_y": {
                    "array": [round((r.ci_high or m) - m, 2) for r, m in zip(results, medians, strict=True)],
                    "arrayminus": [
                        round(m - (r.ci_low or m), 2) for r, m in zip(results, medians, strict=True)
                    ],
                    "thickness": 1,
                    "width": 0,
                },
                "mode": "lines+markers+text",
                "text": [mark for _, mark in own],
                "textposition": "top center",
                "cliponaxis": False,
                "hovertext": [f"{wording.moment(r.created)}, run {links.short(r.run)}" for r in results],
                "hoverinfo": "y+text+name",
                "line": {"color": colours[name], "width": 1.5},
                "marker": {
                    "size": [11 if mark else 6 for _, mark in own],
                    "symbol": [
                        "diamond" if mark else "circle-open" if r.status == "noisy" else "circle"
                        for r, mark in own
                    ],
                },
            }
        )
    every = -(-len(runs) // 8)
    labels = [
        text(wording.commit(result.commit, 7)) or wording.day(result.created) for result in runs.values()
    ]
    ticks = {"tickvals": list(range(len(runs)))[::-every], "ticktext": labels[::-every]}
    x = _axis("Commit, in the order of the runs", showgrid=False, **ticks)
    y = _axis(unit, rangemode="tozero", zeroline=True, tickformat="~s", hoverformat=",.0f")
    return {"data": traces, "layout": {"xaxis": x, "yaxis": y, "showlegend": True, "height": 340}}

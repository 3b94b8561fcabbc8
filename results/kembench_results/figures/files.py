"""Saves figures: as one HTML file that needs no network, and as SVG or PDF through Kaleido."""

import json
import os
import shutil
import textwrap
from collections.abc import Sequence
from html import escape
from importlib import import_module, resources
from pathlib import Path
from typing import Any

from kembench_results.errors import KembenchError
from kembench_results.figures import Figure
from kembench_results.figures.plots import label
from kembench_results.render.html import page

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
WIDTH, HEIGHT = 720, 400
CAPTION_COLUMNS, CAPTION_LINE = 145, 12
CONFIG = {"displaylogo": False, "showSendToCloud": False, "responsive": True}


def _on_paper(figure: Figure) -> dict[str, Any]:
    axis = {
        "gridcolor": "#e4e4e4",
        "linecolor": "#444",
        "showline": True,
        "zeroline": False,
        "automargin": True,
    }
    layout = figure.plot["layout"]
    return figure.plot | {
        "layout": layout
        | {"xaxis": axis | layout["xaxis"], "yaxis": axis | layout["yaxis"]}
        | {"paper_bgcolor": "white", "plot_bgcolor": "white", "margin": {"t": 20, "r": 20}}
    }


def _caption(figure: Figure) -> list[str]:
    return [*figure.notes, " ".join(f"{name}: {text}." for name, text in figure.facts)]


def html_page(title: str, figures: Sequence[Figure]) -> str:
    library = (resources.files("plotly") / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    parts = [f"<script>{library}</script>", f"<h1>{escape(title)}</h1>"]
    for number, figure in enumerate(figures):
        data = json.dumps(_on_paper(figure) | {"config": CONFIG}).replace("<", "\\u003c")
        parts += [
            f'<h2>{escape(figure.title)}</h2>\n<div id="figure-{number}" style="max-width: 60em"></div>',
            f'<script>Plotly.newPlot("figure-{number}", {data})</script>',
            *(f'<p class="kb-facts">{escape(text)}</p>' for text in _caption(figure)),
        ]
    return page(title, "\n".join(parts) + "\n")


def require_kaleido() -> Any:
    try:
        return import_module("kaleido")
    except ImportError:
        raise KembenchError("SVG and PDF need an extra: pip install 'kembench[figures]'") from None


def browser() -> str | None:
    return os.environ.get("BROWSER_PATH") or next(filter(None, map(shutil.which, BROWSERS)), None)


def write_images(figures: Sequence[Figure], formats: Sequence[str], folder: Path) -> list[Path]:
    """One file for each figure and format, with the figure's caveats and provenance in small print."""
    kaleido = require_kaleido()
    jobs = []
    for figure in figures:
        lines = [line for text in _caption(figure) for line in textwrap.wrap(text, CAPTION_COLUMNS)]
        below = CAPTION_LINE * len(lines)
        plot = _on_paper(figure)
        caption = {"text": "<br>".join(map(label, lines)), "font": {"size": 8}, "showarrow": False}
        caption |= {"xref": "paper", "yref": "paper", "x": 0, "y": 0, "xshift": -70, "yshift": -55}
        caption |= {"xanchor": "left", "yanchor": "top", "align": "left"}
        margin = {"t": 45, "r": 20, "l": 85, "b": 65 + below}
        plot["layout"] |= {"title": {"text": label(figure.title)}, "annotations": [caption], "margin": margin}
        for format in formats:
            options = {"format": format, "width": WIDTH, "height": HEIGHT + below}
            jobs.append({"fig": plot, "path": folder / f"{figure.name}.{format}", "opts": options})
    if not jobs:
        return []
    try:
        # Without `mathjax`, Kaleido would fetch it from the network.
        kaleido.write_fig_from_object_sync(
            jobs, kopts={"mathjax": False, "path": browser()}, cancel_on_error=True
        )
    except Exception as error:
        raise KembenchError(f"Kaleido could not draw the figures (it needs Chromium): {error}") from None
    return [folder / f"{figure.name}.{format}" for figure in figures for format in formats]

"""Saves figures: as one HTML file that needs no network, and for print."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from importlib import resources
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from kembench_results.charts import Figure, images, pgfplots, plots
from kembench_results.errors import UsageError
from kembench_results.owned import output_file
from kembench_results.render.html import page
from kembench_results.render.table_data import Style

SUFFIXES = {"pgfplots": ".tex", "pdf": ".pdf", "svg": ".svg"}
CONFIG = {"displaylogo": False, "showSendToCloud": False, "responsive": True}


def _on_paper(figure: Figure) -> dict[str, Any]:
    axis = {
        "gridcolor": "#e4e4e4",
        "linecolor": "#444",
        "showline": True,
        "zeroline": False,
        "automargin": True,
    }
    plot = plots.plot(figure)
    layout = plot["layout"]
    return plot | {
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


def draw(figure: Figure, format: str, style: Style) -> bytes:
    """Draws the figure for print, in one of `SUFFIXES`."""
    if format == "pgfplots":
        return pgfplots.picture(figure, style).encode()
    return images.image(figure, format, style)


def format_of(path: Path) -> str:
    """Returns the format that a file's name asks for."""
    formats = {suffix: format for format, suffix in SUFFIXES.items()}
    if path.suffix.lower() not in formats:
        raise UsageError(f"{path} must end in one of {', '.join(formats)}")
    return formats[path.suffix.lower()]


@dataclass(frozen=True, repr=False)
class Drawing:
    """A figure that shows itself in a notebook."""

    figure: Figure
    style: Style

    @property
    def notes(self) -> list[str]:
        """What its caption should say."""
        return self.figure.notes

    def save(self, path: str | Path) -> None:
        """Writes a .pdf, an .svg, or a .tex for pgfplots."""
        data = draw(self.figure, format_of(Path(path)), self.style)
        with output_file(Path(path)) as file:
            file.write(data)

    def to_plotly(self) -> plots.Plot:
        """Returns what `plotly.graph_objects.Figure` takes."""
        return _on_paper(self.figure)

    def __repr__(self) -> str:
        return f"<Figure {self.figure.title!r} of {len(self.figure.points)} values>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        if find_spec("matplotlib"):
            return {"image/svg+xml": draw(self.figure, "svg", self.style).decode()}
        return {"application/vnd.plotly.v1+json": self.to_plotly()}

"""The one table that page, terminal and export all show, so that they cannot disagree."""

from importlib import import_module
from typing import Any

from kembench_results.render.sheet import Sheet
from kembench_results.render.sheet import Tone as Tone


class Table(Sheet):
    """Shows itself in a notebook or with `print`; `to_pandas` and the other `to_*` methods export it."""

    def to_records(self) -> list[dict[str, Any]]:
        """One dictionary per row, with plain numbers. Marks and footnotes are under `Notes`."""
        from kembench_results.render.flat import flatten

        names, rows = flatten(self)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def to_pandas(self) -> Any:
        """The records as a DataFrame. Needs pandas."""
        return import_module("pandas").DataFrame(self.to_records())

    def to_text(self, width: int = 100) -> str:
        from kembench_results.render.terminal import draw

        return draw(self, width).plain

    def to_html(self) -> str:
        return self._render("html")

    def to_csv(self) -> str:
        return self._render("csv")

    def to_markdown(self) -> str:
        return self._render("markdown")

    def to_json(self) -> str:
        return self._render("json")

    def to_latex(self, standalone: bool = False) -> str:
        """A fragment for `\\input`, or a whole document."""
        return self._render("latex", standalone)

    def _render(self, format: str, standalone: bool = False) -> str:
        from kembench_results.render import render

        return render([self], format, standalone=standalone)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        from kembench_results.render.html import STYLE

        return f"<style>{STYLE}</style>\n{self.to_html()}"

"""The one table that page, terminal and export all show, so that they cannot disagree."""

from importlib import import_module
from typing import Any

from kembench_results.render import flat, html, latex, render
from kembench_results.render.table_data import TableData
from kembench_results.render.table_data import Tone as Tone


class Table(TableData):
    """Shows itself in a notebook or with `print`; `to_pandas` and the other `to_*` methods export it."""

    def to_records(self) -> list[dict[str, Any]]:
        """One dictionary per row, with plain numbers. Marks and footnotes are under `Notes`."""
        names, rows = flat.flatten(self)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def to_pandas(self) -> Any:
        """The records as a DataFrame. Needs pandas."""
        return import_module("pandas").DataFrame(self.to_records())

    def to_text(self, width: int = 100) -> str:
        from kembench_results.render import terminal

        return terminal.draw(self, width).plain

    def to_html(self) -> str:
        return render([self], "html")

    def to_csv(self) -> str:
        return render([self], "csv")

    def to_markdown(self) -> str:
        return render([self], "markdown")

    def to_json(self) -> str:
        return render([self], "json")

    def to_latex(self, standalone: bool = False, **options: Any) -> str:
        """A fragment for `\\input`, or a whole document, with the options of `kembench export`."""
        return render([self], "latex", standalone=standalone, style=latex.style(**options))

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return f"<style>{html.STYLE}</style>\n{self.to_html()}"

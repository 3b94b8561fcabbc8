"""Turns tables into text. The same tables always give the same bytes."""

from collections.abc import Sequence

from kembench_results.errors import unknown
from kembench_results.render import flat, html, json, latex, markdown
from kembench_results.render.table_data import Style, TableData

SUFFIXES = {"csv": ".csv", "latex": ".tex", "markdown": ".md", "json": ".json", "html": ".html"}
MEDIA_TYPES = {
    "csv": "text/csv",
    "latex": "application/x-tex",
    "markdown": "text/markdown",
    "json": "application/json",
    "html": "text/html",
}


def render(
    tables: Sequence[TableData], format: str, *, standalone: bool = False, style: Style = latex.PLAIN
) -> str:
    """Writes the tables in `format`. `standalone` makes LaTeX or HTML a whole document."""
    if format != "latex" and style.notes is not None:
        tables = [table.with_notes(style.notes) for table in tables]
    match format:
        case "csv":
            return flat.tables_csv(tables)
        case "latex":
            return latex.document(tables, style=style) if standalone else latex.fragments(tables, style)
        case "markdown":
            return "\n".join(map(markdown.draw, tables))
        case "json":
            return json.dumps({"tables": [json.as_data(table) for table in tables]})
        case "html":
            body = "\n".join(map(html.draw, tables))
            return html.page(tables[0].title if tables else "kembench", body) if standalone else body
    raise unknown("format", format, SUFFIXES)

"""Tables in GitHub's Markdown."""

import re
from collections.abc import Iterable
from urllib.parse import quote

from kembench_results.render.table_data import Cell, TableData, safe_link, with_powers

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "&#64;"}


def escape(text: str) -> str:
    """Escapes text for a cell, or for anywhere after the start of a line."""
    return with_powers(" ".join(text.split()), _plain, "<sup>{}</sup>".format)


def _plain(text: str) -> str:
    return re.sub("[&<>@]", lambda found: _ENTITIES[found[0]], re.sub(r"[\\`*_\[\]|~#$]", r"\\\g<0>", text))


def draw(table: TableData) -> str:
    lines = [f"**{escape(table.title)}**", ""] if table.title else []
    lines.append(_line(escape(column.name) for column in table.columns))
    lines.append(_line("--:" if column.numeric else ":--" for column in table.columns))
    for section in table.sections:
        if section.title.text:
            heading = f"**{escape(section.title.text)}**{_letters(table, section.title)}"
            lines.append(
                _line([f"{heading} {escape(section.detail)}".strip(), *[""] * (len(table.columns) - 1)])
            )
        lines += [_line(_cell(table, cell) for cell in row) for row in section.rows]
    notes = [f"<sup>{letter}</sup> {escape(text)}" for text, letter in table.footnotes.items()]
    notes += map(escape, table.remarks)
    if notes:
        lines += ["", *(f"- {note}" for note in notes)]
    if table.facts:
        lines += ["", f"<sub>{escape(table.source)}</sub>"]
    return "\n".join(lines) + "\n"


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _letters(table: TableData, cell: Cell) -> str:
    return f"<sup>{table.letters(cell)}</sup>" if cell.notes else ""


def _cell(table: TableData, cell: Cell) -> str:
    text = escape(str(cell))
    if text and safe_link(cell.link):
        text = f"[{text}]({quote(cell.link, safe='/:?&=#%+')})"
    return (f"**{text}**" if text and cell.strong else text) + _letters(table, cell)

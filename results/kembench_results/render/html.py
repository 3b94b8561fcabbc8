"""Tables as HTML that needs no script. A page may bring its own styles for the classes in `STYLE`."""

from collections.abc import Sequence
from functools import cache
from html import escape
from itertools import starmap

from kembench_results.render.table_data import Cell, TableData, safe_link, with_powers

STYLE = """
.kb-table { margin: 1.5em 0; }
.kb-table figcaption { font-weight: 600; margin-bottom: .4em; }
.kb-scroll { overflow-x: auto; }
.kb-table table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
.kb-table th, .kb-table td { padding: .2em .7em; text-align: left; white-space: nowrap; }
.kb-table thead, .kb-table tbody { border-bottom: 1px solid #8888; }
.kb-table .num { text-align: right; }
.kb-table .group { text-align: center; }
.kb-table .wraps { white-space: normal; }
.kb-table .detail { font-weight: normal; margin-left: .7em; }
.kb-table .good { color: light-dark(#116329, #56d364); }
.kb-table .bad, .kb-table .failed { color: light-dark(#b3261e, #ff7b72); }
.kb-table .muted, .kb-table .missing, .kb-table .unsupported { color: light-dark(#59636e, #9198a1); }
.kb-notes, .kb-facts { font-size: .85em; list-style: none; margin: .5em 0; padding: 0; }
"""


def typeset(text: str) -> str:
    """Escapes text for the body of an element, with powers of two raised."""
    return with_powers(text, escape, '<sup class="power">{}</sup>'.format)


def page(title: str, body: str) -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n"
        f"<style>\n:root {{ color-scheme: light dark; font-family: system-ui, sans-serif; }}{STYLE}</style>\n"
        f"<main>\n{body}</main>\n</html>\n"
    )


def draw(table: TableData) -> str:
    lines = ['<figure class="kb-table">']
    if table.title:
        lines.append(f"<figcaption>{escape(table.title)}</figcaption>")
    label = escape(table.title or table.name)
    lines.append(f'<div class="kb-scroll" tabindex="0" role="group" aria-label="{label}">')
    lines += [Grid(table).draw(), "</div>"]
    notes = [f"<sup>{letter}</sup> {typeset(text)}" for text, letter in table.footnotes.items()]
    notes += map(typeset, table.remarks)
    if notes:
        lines += ['<ul class="kb-notes">', *(f"<li>{note}</li>" for note in notes), "</ul>"]
    if table.facts:
        facts = " ".join(f"<b>{escape(label)}:</b> {escape(text)}." for label, text in table.facts)
        lines.append(f'<p class="kb-facts">{facts}</p>')
    return "\n".join([*lines, "</figure>", ""])


class Grid:
    """The <table> itself. A page that sorts, or shows notes its own way, overrides a method."""

    def __init__(self, table: TableData) -> None:
        self.table = table
        self.classes = cache(self._classes)

    def draw(self) -> str:
        table, lines = self.table, ["<table>", "<thead>"]
        if table.groups:
            groups = (
                f'<th class="group" scope="colgroup" colspan="{span}">{escape(group)}</th>'
                if group
                else f'<td colspan="{span}"></td>'
                for group, span in table.groups
            )
            lines.append(f"<tr>{''.join(groups)}</tr>")
        lines += [self.headings(), "</thead>"]
        for section in table.sections:
            lines.append("<tbody>")
            if section.title.text:
                detail = f' <span class="detail">{typeset(section.detail)}</span>' if section.detail else ""
                title, span = self.content(section.title) + detail, len(table.columns)
                lines.append(f'<tr class="section"><th scope="rowgroup" colspan="{span}">{title}</th></tr>')
            lines += map(self.row, section.rows)
            lines.append("</tbody>")
        return "\n".join([*lines, "</table>"])

    def headings(self) -> str:
        return f"<tr>{''.join(map(self.heading, range(len(self.table.columns))))}</tr>"

    def row(self, cells: Sequence[Cell]) -> str:
        return f"<tr>{''.join(starmap(self.cell, enumerate(cells)))}</tr>"

    def heading(self, index: int) -> str:
        text = escape(self.table.columns[index].heading)
        return f'<th scope="col"{self.classes(index)}>{text}</th>' if text else "<td></td>"

    def cell(self, index: int, cell: Cell) -> str:
        return f"<td{self.classes(index, cell.tone, cell.mark)}>{self.content(cell)}</td>"

    def _classes(self, index: int, *others: str | None) -> str:
        column = self.table.columns[index]
        names = " ".join(
            filter(None, ["num" if column.numeric else "", "wraps" if column.wraps else "", *others])
        )
        return f' class="{escape(names)}"' if names else ""

    def content(self, cell: Cell) -> str:
        text = typeset(str(cell))
        if text and safe_link(cell.link):
            text = f'<a href="{escape(cell.link)}">{text}</a>'
        if cell.strong:
            text = f"<strong>{text}</strong>"
        return text + self.notes(cell) if cell.notes else text

    def notes(self, cell: Cell) -> str:
        return f'<sup title="{escape(" ".join(cell.notes))}">{self.table.letters(cell)}</sup>'

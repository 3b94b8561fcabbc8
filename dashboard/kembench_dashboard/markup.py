"""What the dashboard adds to a table's HTML: headings that sort, notes that open and links on a row."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from html import escape

from markupsafe import Markup

from kembench_dashboard.page import PageTable
from kembench_results.render.html import Grid
from kembench_results.tables import Cell, Column


def draw(page_table: PageTable) -> Markup:
    return Markup(PageGrid(page_table).draw())


@lru_cache(maxsize=256)
def prose(text: str) -> Markup:
    """A note or a message, with the commands that it quotes set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", escape(text)))


class PageGrid(Grid):
    def __init__(self, page_table: PageTable) -> None:
        self.page_table, table = page_table, page_table.table
        if page_table.actions is not None:
            acts = (Cell(link.text, link=link.url) for link in page_table.actions)
            sections = [replace(s, rows=[[*row, next(acts)] for row in s.rows]) for s in table.sections]
            table = replace(table, columns=[*table.columns, Column("")], sections=sections)
        super().__init__(table)
        self._brief = [
            index for index, each in enumerate(table.columns) if each.title in ("Status", "Security")
        ]

    def heading(self, index: int) -> str:
        column, (by, direction) = self.table.columns[index], self.page_table.sorted_by or (None, "")
        text = escape(column.title)
        if index in self.page_table.sorts:
            name, address = map(escape, self.page_table.sorts[index])
            text = f'<a href="{address}" rel="nofollow" data-sorts="{name}">{text}</a>'
        if column.unit:
            text += f" <small>{escape(column.unit)}</small>"
        order = f' aria-sort="{direction}"' if index == by else ""
        return f'<th scope="col"{self.classes(index)}{order}>{text}</th>' if text else "<td></td>"

    def row(self, cells: Sequence[Cell]) -> str:
        """On a phone, the style sheet repeats the status and the security under the row's name."""
        brief = " \N{MIDDLE DOT} ".join(filter(None, (cells[index].text for index in self._brief)))
        drawn = super().row(cells)
        return drawn.replace("<th ", f'<th data-brief="{escape(brief)}" ', 1) if brief else drawn

    def cell(self, index: int, cell: Cell) -> str:
        if index == 0 and cell.text:
            return f'<th scope="row"{self.classes(0, cell.tone, cell.mark)}>{self.content(cell)}</th>'
        if index == len(self.page_table.table.columns):
            return f'<td class="action"><a href="{escape(cell.link)}" rel="nofollow">{cell.text}</a></td>'
        return super().cell(index, cell)

    def notes(self, cell: Cell) -> str:
        if self.page_table.lettered:
            return f"<sup>{self.table.letters(cell)}</sup>"  # static/page.js gives it the notes as its title.
        caveat = cell.link.startswith("/variants")
        summary = (
            '<summary class="caveat">caveat</summary>' if caveat else '<summary aria-label="Note">*</summary>'
        )
        return f'<details class="note">{summary}<p>{prose(" ".join(cell.notes))}</p></details>'

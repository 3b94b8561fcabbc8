"""An exhibit's <table>. Not a template: a page has thousands of cells, and this is several times faster."""

import re
from collections.abc import Iterator
from html import escape

from markupsafe import Markup

from kembench_dashboard.page import Exhibit, Link
from kembench_results.render.html import safe_link
from kembench_results.tables import Cell, Table


def draw(exhibit: Exhibit) -> Markup:
    return Markup("".join(["<table>", *_head(exhibit), *_body(exhibit), "</table>"]))


def prose(text: str) -> Markup:
    """A note or a message, with the commands that it quotes set as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", escape(text)))


def _head(exhibit: Exhibit) -> Iterator[str]:
    table, spare = exhibit.table, "<td></td>" * bool(exhibit.actions)
    yield "<thead>"
    if table.groups:
        yield "<tr>"
        for group, span in table.groups:
            titled = f'<th scope="colgroup" colspan="{span}"><span>{escape(group)}</span></th>'
            yield titled if group else f'<td colspan="{span}"></td>'
        yield f"{spare}</tr>"
    yield "<tr>"
    sorted_column, direction = exhibit.sorted_by or (None, "")
    for index, column in enumerate(table.columns):
        text = escape(column.title)
        if index in exhibit.sorts:
            text = f'<a href="{escape(exhibit.sorts[index])}" rel="nofollow">{text}</a>'
        if column.unit:
            text += f" <small>{escape(column.unit)}</small>"
        attributes = ' class="n"' * column.numeric + f' aria-sort="{direction}"' * (index == sorted_column)
        yield f'<th scope="col"{attributes}>{text}</th>' if text else "<td></td>"
    yield f"{spare}</tr></thead>\n"


def _body(exhibit: Exhibit) -> Iterator[str]:
    table, actions = exhibit.table, iter(exhibit.actions)
    kinds = ["n" if column.numeric else "prose" if column.wraps else "" for column in table.columns]
    for section in table.sections:
        yield "<tbody>"
        if section.title.text:
            span = len(kinds) + bool(exhibit.actions)
            detail = f' <span class="detail">{escape(section.detail)}</span>' if section.detail else ""
            title = _content(table, section.title) + detail
            yield f'<tr class="band"><th scope="rowgroup" colspan="{span}">{title}</th></tr>\n'
        for row in section.rows:
            yield "<tr>"
            for index, (kind, cell) in enumerate(zip(kinds, row, strict=True)):
                names = " ".join(filter(None, (kind, cell.tone, cell.mark)))
                classes = f' class="{names}"' if names else ""
                if index == 0 and cell.text:
                    yield f'<th scope="row"{classes}>{_content(table, cell)}</th>'
                else:
                    yield f"<td{classes}>{_content(table, cell)}</td>"
            yield f"{_action(next(actions)) if exhibit.actions else ''}</tr>\n"
        yield "</tbody>"


def _content(table: Table, cell: Cell) -> str:
    text = escape(cell.text + cell.suffix)
    if cell.sign:
        text = f'<span class="sign">{cell.sign}</span>{text}'
    if text and cell.link and safe_link(cell.link):
        text = f'<a href="{escape(cell.link)}">{text}</a>'
    if cell.strong:
        text = f"<strong>{text}</strong>"
    if cell.notes:
        text += f'<sup title="{escape(" ".join(cell.notes))}">{table.letters(cell)}</sup>'
    return text


def _action(link: Link | None) -> str:
    anchor = f'<a href="{escape(link.url)}" rel="nofollow">{escape(link.text)}</a>' if link else ""
    return f'<td class="action">{anchor}</td>'

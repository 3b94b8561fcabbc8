"""Fits a table to a printed line at 8 pt, without scaling: text wraps first, and then columns move below."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from kembench_results.render.flat import key_columns
from kembench_results.render.table_data import Cell, Column, TableData

EM = 8.6  # Computer Modern at 8 pt, which is wider than the publishers' other fonts.
GAP = 8
BOLD = 1.17
NARROWEST_TEXT = 50
# In ems, rounded up within each class of characters. Others count as a wide capital.
_WIDTHS = {
    character: width
    for width, characters in (
        (0.28, "il.,:;'|!"),
        (0.34, " -fj"),
        (0.39, "rst()[]I"),
        (0.45, "cez"),
        (0.5, "0123456789ago/*†"),
        (0.56, "bdhknpquvxySJ_"),
        (0.7, "EFLPZ"),
        (0.78, "ABCDGHKNOQRTUVXYw+~±<>=\N{MULTIPLICATION SIGN}"),
        (0.84, "m%"),
    )
    for character in characters
}


@lru_cache(maxsize=2048)
def span(text: str) -> float:
    """The width in points. A minus sign is as wide as a plus."""
    printed = re.sub(r"(?<![^ (^])-(?=[0-9])", "+", text).replace("2^", "2")
    return EM * sum(_WIDTHS.get(character, 1.03) for character in printed)


def unit(column: Column) -> str:
    """Returns the unit as it stands under a heading, with a place to break a long one."""
    return f"({column.unit.replace('est-', 'est. ')})" if column.unit else ""


def wrapped(text: str, width: float) -> list[str]:
    """Breaks the text at spaces into lines of at most `width` points."""
    lines: list[str] = []
    for word in text.split():
        if lines and span(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _longest_word(text: str, at_hyphens: bool = False) -> float:
    return max(map(span, re.split(r" |(?<=\w-)(?=\w)" if at_hyphens else " ", text)))


@dataclass
class Fitted:
    """A column's room. `tail` is for what follows its numbers; a `broken` one is a paragraph."""

    index: int
    width: float
    least: float
    tail: float = 0
    broken: bool = False


def _column(table: TableData, index: int, tight: bool) -> Fitted:
    """Measures a column. With `tight`, its heading wraps to the width of the cells."""
    column, cells = table.columns[index], [row[index] for row in table.rows]

    def head(cell: Cell) -> float:
        return span(cell.sign + cell.text) * (BOLD if cell.strong else 1)

    def tail(cell: Cell) -> float:
        return span(cell.suffix + table.letters(cell))

    heading = max(map(_longest_word if tight else span, (column.title, unit(column))))
    if column.numeric:
        after = max(map(tail, cells), default=0)
        width = max(heading, max(map(head, cells), default=0) + after)
        return Fitted(index, width, width, after)
    width = max([heading, *(head(cell) + tail(cell) for cell in cells)])
    words = (_longest_word(cell.text, at_hyphens=True) + tail(cell) for cell in cells)
    return Fitted(index, width, min(width, max([heading, NARROWEST_TEXT, *words])))


def total(columns: Sequence[Fitted]) -> float:
    return sum(column.width + GAP for column in columns) - GAP


def _block(table: TableData, indices: Sequence[int], limit: float) -> list[Fitted]:
    """Narrows these columns until they meet the limit, or as far as they go."""
    for tight in (False, True):
        columns = [_column(table, index, tight) for index in indices]
        for group, run in groupby(columns, lambda column: table.columns[column.index].group):
            under = list(run)
            lacking = (_longest_word(group) if tight else span(group)) - total(under)
            if lacking > 0:
                under[-1].width += lacking
                under[-1].least = under[-1].width
        if total(columns) <= limit:
            return columns
    while total(columns) > limit and (yielding := [c for c in columns if c.width > c.least]):
        widest = max(yielding, key=lambda column: column.width)
        widest.width, widest.broken = max(widest.least, widest.width * 0.97), True
    return columns


def blocks(table: TableData, limit: float, split: bool = True) -> list[list[Fitted]]:
    """Divides the columns into blocks that fit `limit`. Each repeats the columns that name the rows."""
    everything = range(len(table.columns))
    whole = _block(table, everything, limit)
    if total(whole) <= limit or not split:
        return [whole]
    keys = list(everything[: key_columns(table)])

    def fits(indices: list[int]) -> bool:
        return total(_block(table, keys + indices, limit)) <= limit

    parts: list[list[int]] = []
    for _, run in groupby(everything[len(keys) :], lambda index: table.columns[index].group or index):
        group = list(run)
        for piece in [group] if fits(group) else [[index] for index in group]:
            if parts and fits(parts[-1] + piece):
                parts[-1] += piece
            else:
                parts.append(piece)
    return [_block(table, keys + part, limit) for part in parts] or [whole]

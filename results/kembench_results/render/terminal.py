"""Tables for a terminal. Rich's own cannot span columns, and cut numbers short when space runs out."""

import shutil
import textwrap
from collections.abc import Sequence
from itertools import groupby, zip_longest

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from kembench_results.format.model import one_line, printable
from kembench_results.render.flat import key_columns
from kembench_results.render.table_data import Cell, TableData

GAP = 2
PIPE_WIDTH = 120
NARROWEST_WRAP = 18
WIDEST_PROSE = 110
STYLES = {"good": "green", "bad": "red", "muted": "dim", "failed": "red", "noisy": "yellow"}


def show(tables: Sequence[TableData]) -> None:
    """Prints to standard output, as wide as the terminal or as COLUMNS says."""
    console = Console(highlight=False)
    width = shutil.get_terminal_size((PIPE_WIDTH, 24)).columns
    for number, table in enumerate(tables, 1):
        text = draw(table, width, compact=number < len(tables))
        text.plain = text.plain.encode(console.encoding, "replace").decode(console.encoding)
        console.print(text, soft_wrap=True)


def draw(table: TableData, width: int, compact: bool = False) -> Text:
    """Lays a table out for `width`. Columns that do not fit continue in a block below."""
    prose = min(width, WIDEST_PROSE)
    lines = [Text(line, "bold") for line in _wrap(table.title, prose)]
    for indices in _blocks(table, width):
        lines += [Text(), *_Block(table, indices, width).lines()]
    notes = [f"[{letter}] {text}" for text, letter in table.footnotes.items()] + table.remarks
    facts = [f"{label}: {text}" for label, text in table.facts]
    facts = [". ".join(facts)] if compact and facts else facts
    for texts, style in ((notes, ""), (facts, "dim")):
        lines += [Text()] if texts else []
        lines += [Text(line, style) for text in texts for line in _wrap(text, prose, "    ")]
    for line in lines:
        line.rstrip()
    return Text("\n").join([*lines, Text()])


def _wrap(text: str, width: int, indent: str = "") -> list[str]:
    # Control characters would reach the terminal as commands.
    text = one_line(text, len(text))
    return textwrap.wrap(text, max(width, len(indent) + 1), subsequent_indent=indent, break_on_hyphens=False)


def _blocks(table: TableData, width: int) -> list[list[int]]:
    keys = list(range(min(key_columns(table), len(table.columns))))
    rest = range(len(keys), len(table.columns))
    blocks = [keys]
    for _, run in groupby(rest, lambda i: table.columns[i].group or i):
        group = list(run)
        if blocks[-1] == keys or _Block(table, blocks[-1] + group, width).width <= width:
            blocks[-1] = blocks[-1] + group
        else:
            blocks.append(keys + group)
    return blocks


class _Block:
    """Some of a table's columns, laid out for a width."""

    def __init__(self, table: TableData, indices: list[int], limit: int) -> None:
        self.table, self.indices, self.limit = table, indices, limit
        self.columns = [table.columns[i] for i in indices]
        rows = table.rows
        # Numbers end in one place; what follows them has room of its own.
        self.tails = {i: max((cell_len(self._tail(row[i])) for row in rows), default=0) for i in indices}
        self.widths = {}
        for i, column in zip(indices, self.columns, strict=True):
            texts = [column.title, column.unit, *(self._text(i, row[i]) for row in rows)]
            self.widths[i] = max(map(cell_len, texts))
        self.spans = [(name, list(run)) for name, run in groupby(indices, lambda i: table.columns[i].group)]
        for name, run in self.spans:
            self.widths[run[0]] += max(cell_len(name) - self._span(run), 0)
        wrapping = [i for i in indices if table.columns[i].wraps]
        while self.width > limit and max(map(self.widths.__getitem__, wrapping), default=0) > NARROWEST_WRAP:
            self.widths[max(wrapping, key=self.widths.__getitem__)] -= 1

    @property
    def width(self) -> int:
        return self._span(self.indices)

    def _span(self, indices: list[int]) -> int:
        return sum(self.widths[i] + GAP for i in indices) - GAP

    def _tail(self, cell: Cell) -> str:
        return cell.suffix + (f" [{self.table.letters(cell)}]" if cell.notes else "")

    def _text(self, index: int, cell: Cell) -> str:
        tail = self._tail(cell)
        text = printable(cell.sign + cell.text + tail)
        return (
            text + " " * (self.tails[index] - cell_len(tail)) if self.table.columns[index].numeric else text
        )

    def _line(self, texts: Sequence[str], styles: Sequence[str]) -> Text:
        parts = []
        for index, text, style in zip(self.indices, texts, styles, strict=True):
            room = " " * (self.widths[index] - cell_len(text))
            parts.append(Text(room + text if self.table.columns[index].numeric else text + room, style))
        return Text(" " * GAP).join(parts)

    def _headings(self) -> list[Text]:
        lines = []
        if any(name for name, _ in self.spans):
            groups = (one_line(name).center(self._span(run)) for name, run in self.spans)
            lines.append(Text((" " * GAP).join(groups), "bold"))
        lines.append(self._line([one_line(c.title) for c in self.columns], ["bold"] * len(self.columns)))
        if any(column.unit for column in self.columns):
            lines.append(self._line([one_line(c.unit) for c in self.columns], ["dim"] * len(self.columns)))
        return [*lines, Text("-" * self.width, "dim")]

    def lines(self) -> list[Text]:
        lines = self._headings()
        for number, section in enumerate(self.table.sections):
            lines += [Text()] if number else []
            if section.title.text:
                title = f"{section.title.text}{self._tail(section.title)}"
                for line in _wrap(f"{title} {section.detail}", self.limit, "    "):
                    lines.append(Text(line))
                    lines[-1].stylize("bold", 0, len(title) if not line.startswith(" ") else 0)
            for row in section.rows:
                cells = [row[i] for i in self.indices]
                pieces = [
                    _wrap(self._text(i, row[i]), self.widths[i]) if column.wraps else [self._text(i, row[i])]
                    for i, column in zip(self.indices, self.columns, strict=True)
                ]
                styles = list(map(_style, cells))
                lines += [self._line(texts, styles) for texts in zip_longest(*pieces, fillvalue="")]
        return lines


def _style(cell: Cell) -> str:
    return f"{'bold' if cell.strong else ''} {STYLES.get(cell.mark or cell.tone or '', '')}".strip()

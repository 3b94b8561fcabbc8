"""The one table that every renderer draws, so that page, terminal and export cannot disagree."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, groupby, product
from string import ascii_lowercase
from typing import Any, Literal, Self

Mark = Literal["missing", "failed", "unsupported", "noisy"]
Tone = Literal["good", "bad", "muted"]

NOISY_SIGN = "~"
LEGEND: dict[Mark, str] = {
    "noisy": f"{NOISY_SIGN} noisy: the machine was too busy, or the launches disagreed.",
    "missing": "missing: not in this run.",
}


@dataclass(frozen=True)
class Cell:
    """`text` and `suffix` are what a reader sees; `value` and `change` are the numbers behind them."""

    text: str = ""
    value: float | None = None
    suffix: str = ""  # Follows the number without upsetting its alignment: "%" or " (-72.2%)".
    change: float | None = None  # In percent, where the suffix shows one.
    mark: Mark | None = None
    notes: tuple[str, ...] = ()  # The footnotes' texts; the table gives them their letters.
    tone: Tone | None = None
    strong: bool = False
    link: str = ""
    row: int | None = None  # The row of the run that is this cell's evidence.

    @property
    def sign(self) -> str:
        return NOISY_SIGN if self.mark == "noisy" else ""

    def __str__(self) -> str:
        return f"{self.sign}{self.text}{self.suffix}"


@dataclass(frozen=True)
class Column:
    """Neighbours with the same `group` share a heading. Only a column that `wraps` may break its lines."""

    title: str
    group: str = ""
    unit: str = ""
    numeric: bool = False
    wraps: bool = False

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    @property
    def name(self) -> str:
        """The heading with its group, for formats that have one line of headings."""
        return f"{self.group} {self.heading}".strip()


@dataclass(frozen=True)
class Section:
    """A panel of rows under an optional title."""

    rows: Sequence[Sequence[Cell]]
    title: Cell = field(default_factory=Cell)
    detail: str = ""


@dataclass(frozen=True, repr=False)
class Table:
    """Shows itself in a notebook or with `print`; `to_pandas` and the other `to_*` methods export it."""

    title: str
    columns: Sequence[Column]
    sections: Sequence[Section]
    notes: Sequence[str] = ()
    facts: Sequence[tuple[str, str]] = ()  # Provenance, as labels and texts.
    name: str = "table"  # For file names and LaTeX labels.
    section_heading: str = "Section"  # Heads the sections' titles where they become a column.

    def __post_init__(self) -> None:
        for row in self.rows:
            if len(row) != len(self.columns):
                raise ValueError(f"a row has {len(row)} cells, but there are {len(self.columns)} columns")

    @property
    def rows(self) -> list[Sequence[Cell]]:
        return [row for section in self.sections for row in section.rows]

    def cells(self) -> Iterator[Cell]:
        """In reading order, the sections' titles included."""
        for section in self.sections:
            yield section.title
            for row in section.rows:
                yield from row

    @cached_property
    def footnotes(self) -> dict[str, str]:
        """Each footnote's letter, by its text."""
        letters = ("".join(word) for size in count(1) for word in product(ascii_lowercase, repeat=size))
        texts = dict.fromkeys(note for cell in self.cells() for note in cell.notes)
        return dict(zip(texts, letters, strict=False))

    def letters(self, cell: Cell) -> str:
        return ",".join(sorted({self.footnotes[note] for note in cell.notes}))

    @property
    def remarks(self) -> list[str]:
        """The notes on the whole table, and a key to the marks that it uses."""
        used = {cell.mark for cell in self.cells()}
        return [*self.notes, *(text for mark, text in LEGEND.items() if mark in used)]

    @property
    def groups(self) -> list[tuple[str, int]]:
        """The upper line of headings with their spans; empty if there is none."""
        if not any(column.group for column in self.columns):
            return []
        return [(group, len(list(run))) for group, run in groupby(c.group for c in self.columns)]

    def linked(self, address: Callable[[int], str]) -> Self:
        """A copy in which each measured cell links to `address(index of its row in the run)`."""

        def link(cell: Cell) -> Cell:
            return cell if cell.row is None else replace(cell, link=address(cell.row))

        sections = [replace(s, rows=[[link(cell) for cell in row] for row in s.rows]) for s in self.sections]
        return replace(self, sections=sections)

    def to_records(self) -> list[dict[str, Any]]:
        """One dictionary per row, with plain numbers. Marks and footnotes are under `Notes`."""
        from kembench_results.render.flat import flatten

        names, rows = flatten(self)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def to_pandas(self) -> Any:
        """The records as a DataFrame. Needs pandas."""
        from importlib import import_module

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

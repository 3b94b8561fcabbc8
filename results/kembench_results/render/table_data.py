"""What every renderer draws: cells in columns and sections, with their notes."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, groupby, product
from string import ascii_lowercase
from typing import Literal, NamedTuple, Self

from kembench_results.values import changed, immutable

Mark = Literal["missing", "failed", "unsupported", "not measured", "noisy", "quoted"]
Tone = Literal["good", "bad", "muted"]

# Such as 2^-22.1 or 2^{128}, whose exponent print and pages raise.
POWER = re.compile(r"(?<![\w.])2\^(\{)?(?P<exponent>[-\u2212]?[0-9]+(?:\.[0-9]+)?)(?(1)\})")
NOISY_SIGN, QUOTED_SIGN = "~", "\N{DAGGER}"
SIGNS: dict[Mark | None, str] = {"noisy": NOISY_SIGN, "quoted": QUOTED_SIGN}
LEGEND: dict[Mark, str] = {
    "noisy": f"{NOISY_SIGN} noisy: the machine was too busy, or the launches disagreed.",
    "quoted": f"{QUOTED_SIGN} quoted from the literature, not measured here.",
    "missing": "missing: not in this run.",
}


class SecurityNote(str):
    """What a variant is secure against, with its caveat."""


class BuildNote(str):
    """What a build's code does or leaves out."""


class MethodNote(str):
    """How a row was measured."""


class WarningNote(str):
    """Why figures are not what they seem. Like the key to the marks, it cannot be left out."""


# The notes that a user can choose among. A plain text is "other", and "source" is the provenance.
NOTE_TYPES: dict[type, str] = {SecurityNote: "security", BuildNote: "build", MethodNote: "method"}
NOTE_KINDS = (*NOTE_TYPES.values(), "other", "source")


def kept(notes: Sequence[str], kinds: Collection[str]) -> tuple[str, ...]:
    return tuple(n for n in notes if isinstance(n, WarningNote) or NOTE_TYPES.get(type(n), "other") in kinds)


@dataclass(frozen=True)
class Style:
    """How LaTeX sets a table. None leaves the choice to the suite, or to the default."""

    bare: bool | None = None
    wide: bool | None = None  # In a `table*`.
    width: float | None = None  # Of a column of the paper, in points.
    caption: str | None = None  # In LaTeX.
    label: str | None = None
    notes: Collection[str] | None = None

    def __or__(self, later: "Style") -> "Style":
        return replace(self, **{name: value for name, value in vars(later).items() if value is not None})


def with_powers(text: str, escape: Callable[[str], str], raised: Callable[[str], str]) -> str:
    """Escapes text, and sets the exponent of each power of two with `raised`."""
    if "^" not in text:
        return escape(text)
    first, *rest = POWER.split(text)
    exponents = (raised(escape(exponent.replace("-", "\N{MINUS SIGN}"))) for exponent in rest[1::3])
    return escape(first) + "".join(f"2{up}{escape(on)}" for up, on in zip(exponents, rest[2::3], strict=True))


def safe_link(address: str) -> bool:
    """Whether the address is a web address or a relative one."""
    return bool(address) and (":" not in address or bool(re.match(r"https?://|[^:]*[/?#]", address)))


class Rounding(NamedTuple):
    """How a cell's value was written, so that its column can write it again with other decimals."""

    decimals: int
    separator: str = ","
    signed: bool = False
    error: float | None = None  # Half its interval, where that is shown.
    after: str = ""


@immutable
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
    latex: str = ""  # Stands for `text` in LaTeX.
    rounding: Rounding | None = None
    interval: tuple[float, float] | None = None  # The 95% interval of `value`.
    percent: bool = False  # Whether `value` is a percentage, though the cell shows a factor.

    @property
    def sign(self) -> str:
        return SIGNS.get(self.mark, "")

    def __str__(self) -> str:
        return f"{self.sign}{self.text}{self.suffix}"


@dataclass(frozen=True)
class Column:
    """A column's heading and alignment. Neighbours with the same `group` share an upper heading."""

    title: str
    group: str = ""
    unit: str = ""
    numeric: bool = False
    wraps: bool = False
    fixed: bool = False  # It depends on no machine, so runs that stand side by side share it.
    latex: str = ""
    group_latex: str = ""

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
class TableData:
    title: str
    columns: Sequence[Column]
    sections: Sequence[Section]
    notes: Sequence[str] = ()
    facts: Sequence[tuple[str, str]] = ()  # Provenance, as labels and texts.
    name: str = "table"  # For file names and LaTeX labels.
    section_heading: str = "Section"  # Heads the sections' titles where they become a column.
    style: Style = Style()
    stem: str = ""  # The name without the toolchain, where the name has one.

    def __post_init__(self) -> None:
        for row in self.rows:
            if len(row) != len(self.columns):
                raise ValueError(f"a row has {len(row)} cells, but there are {len(self.columns)} columns")

    @property
    def rows(self) -> list[Sequence[Cell]]:
        return [row for section in self.sections for row in section.rows]

    def cells(self) -> Iterator[Cell]:
        """Yields the cells in reading order, the sections' titles included."""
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
    def source(self) -> str:
        """The provenance as one paragraph."""
        return " ".join(f"{label}: {text}." for label, text in self.facts)

    @property
    def groups(self) -> list[tuple[str, int]]:
        """The upper line of headings with their spans; empty if there is none."""
        if not any(column.group for column in self.columns):
            return []
        return [(group, len(list(run))) for group, run in groupby(c.group for c in self.columns)]

    def mapped(self, change: Callable[[Cell], Cell]) -> Self:
        """A copy with every cell changed, the sections' titles included."""
        sections = [
            replace(
                section, title=change(section.title), rows=[list(map(change, row)) for row in section.rows]
            )
            for section in self.sections
        ]
        return replace(self, sections=sections)

    def linked(self, address: Callable[[int], str]) -> Self:
        """A copy in which each measured cell links to `address(index of its row in the run)`."""
        return self.mapped(lambda cell: cell if cell.row is None else changed(cell, link=address(cell.row)))

    def with_columns(self, indices: Sequence[int]) -> Self:
        sections = [
            replace(s, rows=[[row[index] for index in indices] for row in s.rows]) for s in self.sections
        ]
        return replace(self, columns=[self.columns[index] for index in indices], sections=sections)

    def with_notes(self, kinds: Collection[str]) -> Self:
        """Returns a copy with only the notes of these `NOTE_KINDS`, and the key to the marks."""
        table = self.mapped(lambda cell: replace(cell, notes=kept(cell.notes, kinds)) if cell.notes else cell)
        return replace(table, notes=kept(self.notes, kinds), facts=self.facts if "source" in kinds else ())

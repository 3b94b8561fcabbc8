"""Figures as LaTeX macros, for the text of a paper. An unknown name is an error when the paper is built."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from kembench_results.render import tex
from kembench_results.render.flat import key_columns
from kembench_results.render.table_data import Cell, TableData

Named = tuple[str, Cell]

PREAMBLE = r"""% Write \kb{NAME} for a figure. Each line below gives a name and what it prints.
\ifdefined\kb\else
\protected\def\kb#1{\ifcsname kb:#1\endcsname\csname kb:#1\endcsname\else
  \PackageError{kembench}{No figure is named `#1'}{The names are in the file of macros.}\fi}
\providecommand\kbnoisy{\textsuperscript{\,noisy}}
\def\kbdefine#1{\expandafter\gdef\csname kb:#1\endcsname}
\fi
"""


def name(*parts: str) -> str:
    """Joins the parts with `/`, each reduced to lower-case letters, digits and `. + -`."""
    plain = (unicodedata.normalize("NFKD", part).encode("ascii", "ignore").decode().lower() for part in parts)
    words = (re.sub(" ?[+] ?", "+", " ".join(part.split())) for part in plain)
    return "/".join(filter(None, (re.sub("[^a-z0-9.+/]+", "-", word).strip("-") for word in words)))


def of_table(table: TableData, prefix: str) -> Iterator[Named]:
    """Every number of a table, by section, row and column. A change in brackets gets a name of its own."""
    keys = key_columns(table)
    for section in table.sections:
        for row in section.rows:
            for column, cell in zip(table.columns[keys:], row[keys:], strict=True):
                place = name(
                    prefix, section.title.text, *(key.text for key in row[:keys]), column.group, column.title
                )
                if cell.change is not None:
                    shown = cell.suffix.rpartition("(")[2].removesuffix(")")
                    yield f"{place}/change", Cell(shown, cell.change, mark=cell.mark)
                    yield place, Cell(cell.text, cell.value, cell.suffix.rpartition(" (")[0], mark=cell.mark)
                elif cell.value is not None:
                    yield place, cell


def define(figures: Iterable[Named]) -> str:
    """Returns the file of macros. A name that would stand for two different figures stays undefined."""
    texts: dict[str, set[str]] = {}
    for key, cell in figures:
        write = tex.escape if cell.value is None else tex.number
        text = write(cell.text) + tex.number(cell.suffix).replace(" ", "~")
        # In a sentence, a tilde would read as "about".
        text = rf"{text}\kbnoisy{{}}" if cell.mark == "noisy" else tex.escape(cell.sign) + text
        texts.setdefault(key, set()).add(text)
    lines = (
        rf"\kbdefine{{{key}}}{{{min(found)}}}" if len(found) == 1 else f"% {key} is ambiguous"
        for key, found in texts.items()
    )
    return PREAMBLE + "".join(f"{line}\n" for line in lines)

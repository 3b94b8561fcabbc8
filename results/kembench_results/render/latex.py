"""Tables for pdfLaTeX, with booktabs, siunitx and graphicx. None is wider than the line."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kembench_results.format.model import one_line
from kembench_results.render.sheet import Cell, Section, Sheet

PACKAGES = r"\usepackage{array,booktabs,graphicx,siunitx}"
# A float cannot break across pages, so a longer table continues in another.
LINES_PER_FLOAT = 48
NOTE_CHARACTERS_PER_LINE = 130
WRAP_CHARACTERS = 42
NOISY = r"$\sim$"

_SPECIAL = {
    **{c: "\\" + c for c in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "\N{SUPERSCRIPT PLUS SIGN}": r"\textsuperscript{+}",
    "\N{SUPERSCRIPT TWO}": r"\textsuperscript{2}",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{MINUS SIGN}": "$-$",
    "\N{EN DASH}": "--",
    "\N{EM DASH}": "---",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{MICRO SIGN}": r"$\mu$",
    "±": r"$\pm$",
    "→": r"$\rightarrow$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "·": r"$\cdot$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "ł": r"\l{}",
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_NUMBER = re.compile(r"([+-]?)([0-9]+(?:([, ])[0-9]{3}(?:\3[0-9]{3})*)?(?:\.[0-9]+)?)")


def escape(text: str) -> str:
    """ASCII that prints as `text` in any font encoding. A character that LaTeX lacks shows its code point."""
    text = unicodedata.normalize("NFC", re.sub(r"\s", " ", text))
    # "--" in a flag would become a dash.
    return "-{}".join("".join(map(_character, part)) for part in re.split("-(?=-)", text))


def _character(character: str) -> str:
    if character in _SPECIAL:
        return _SPECIAL[character]
    if " " <= character <= "~":
        return character
    base, *accents = list(unicodedata.normalize("NFD", character))
    if base.isascii() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{base}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"


def fragments(tables: Sequence[Sheet]) -> str:
    return f"% Needs {PACKAGES}\n" + "\n".join(text for table in tables for text in _floats(table))


def document(tables: Sequence[Sheet], introduction: str = "") -> str:
    # LaTeX holds only so many floats back, and \clearpage lets them out.
    floats = [text for table in tables for text in _floats(table)]
    body = "\n".join(text if number % 12 else f"{text}\\clearpage\n" for number, text in enumerate(floats, 1))
    preamble = [r"\documentclass[a4paper]{article}", r"\usepackage[margin=2cm]{geometry}", PACKAGES]
    opening = [rf"\noindent {escape(introduction)}", ""] if introduction else []
    return "\n".join([*preamble, r"\begin{document}", r"\sloppy", *opening, body, r"\end{document}", ""])


def _floats(table: Sheet) -> Iterator[str]:
    for number, part in enumerate(_parts(table)):
        label = re.sub("[^A-Za-z0-9]+", "-", table.name)
        caption = rf"\caption{{{escape(table.title)}{' (continued)' if number else ''}}}"
        notes = [rf"\textsuperscript{{{letter}}}\,{escape(text)}" for text, letter in part.footnotes.items()]
        notes += (re.sub(r"^\\textasciitilde", lambda _: NOISY, escape(text)) for text in part.remarks)
        if table.facts:
            notes.append(escape(table.source))
        lines = [
            *(f"% {escape(one_line(f'{name}: {text}'))}" for name, text in table.facts),
            r"\begin{table}[htbp]",
            r"\centering\small",
            caption + (rf"\label{{tab:{label}}}" if not number else ""),
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *_tabular(part),
            r"\par\smallskip",
            r"\begin{minipage}{\linewidth}\scriptsize\raggedright",
            *(rf"{note}\par" for note in notes),
            r"\end{minipage}",
            r"\end{table}",
        ]
        yield "\n".join(lines) + "\n"


def _parts(table: Sheet) -> Iterator[Sheet]:
    """The table in pieces that each fit a page with their footnotes."""

    def note_lines(texts: set[str]) -> float:
        return sum(0.75 * (1 + len(text) // NOTE_CHARACTERS_PER_LINE) for text in texts)

    fixed = note_lines({*table.remarks, str(table.facts)})
    sections: list[Section] = []
    used, notes = fixed, set[str]()
    for section in table.sections:
        rows: list[Sequence[Cell]] = []
        for row in section.rows:
            own = {note for cell in (section.title, *row) for note in cell.notes}
            wrapped = (len(cell.text) for c, cell in zip(table.columns, row, strict=True) if c.wraps)
            height = 1 + max(wrapped, default=0) // WRAP_CHARACTERS + (0 if rows else 1.5)
            if used + height + note_lines(notes | own) > LINES_PER_FLOAT and (rows or sections):
                yield replace(table, sections=[*sections, replace(section, rows=rows)] if rows else sections)
                sections, rows, used, notes = [], [], fixed + 1.5, set()
            rows.append(row)
            used += height
            notes |= own
        sections.append(replace(section, rows=rows))
    yield replace(table, sections=sections)


def _tabular(table: Sheet) -> list[str]:
    """Numbers with something after them take two columns: the number set right, and the rest set left."""
    sizes = [
        1 + (column.numeric and any(row[index].suffix or row[index].notes for row in table.rows))
        for index, column in enumerate(table.columns)
    ]
    layout = "".join("r@{}l" if size == 2 else _layout(table, index) for index, size in enumerate(sizes))
    lines = [rf"\begin{{tabular}}{{{layout}}}", r"\toprule"]
    if table.groups:
        headings, rules, start = [], [], 0
        for group, span in table.groups:
            first, size = sum(sizes[:start]) + 1, sum(sizes[start : start + span])
            headings.append(rf"\multicolumn{{{size}}}{{c}}{{{escape(group)}}}")
            rules.append(rf"\cmidrule(lr){{{first}-{first + size - 1}}}" if group else "")
            start += span
        lines += [_row(headings), "".join(rules)]
    lines.append(_headings([column.title for column in table.columns], sizes))
    if any(column.unit for column in table.columns):
        lines.append(_headings([f"({c.unit})" if c.unit else "" for c in table.columns], sizes))
    for section in table.sections:
        lines.append(r"\midrule")
        if section.title.text:
            title = rf"\textbf{{{escape(str(section.title))}}}{_letters(table, section.title)}"
            detail = rf"\quad {escape(section.detail)}" if section.detail else ""
            lines.append(_row([rf"\multicolumn{{{sum(sizes)}}}{{l}}{{{title}{detail}}}"]))
        for row in section.rows:
            lines.append(_row([_cell(table, cell, size) for cell, size in zip(row, sizes, strict=True)]))
    return [*lines, r"\bottomrule", r"\end{tabular}}"]


def _layout(table: Sheet, index: int) -> str:
    column = table.columns[index]
    if column.numeric:
        return "r"
    long = column.wraps and any(len(row[index].text) > WRAP_CHARACTERS for row in table.rows)
    return rf">{{\raggedright\arraybackslash}}p{{{WRAP_CHARACTERS // 2}em}}" if long else "l"


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _headings(texts: list[str], sizes: list[int]) -> str:
    escaped = zip(map(escape, texts), sizes, strict=True)
    return _row([rf"\multicolumn{{2}}{{c}}{{{text}}}" if size == 2 else text for text, size in escaped])


def _letters(table: Sheet, cell: Cell) -> str:
    return rf"\textsuperscript{{{table.letters(cell)}}}" if cell.notes else ""


def _cell(table: Sheet, cell: Cell, size: int) -> str:
    text = _number(cell.text) if cell.value is not None else _signed(cell.text)
    text = NOISY + text if cell.sign else text
    if cell.strong:
        text = rf"{{\bfseries\boldmath {text}}}"
    suffix = re.sub("^ ", "~", _signed(cell.suffix))
    return f"{text}{' & ' * (size - 1)}{suffix}{_letters(table, cell)}"


def _signed(text: str) -> str:
    """A hyphen that starts a number is a minus sign."""
    return escape(re.sub(r"(?<![^ (])-(?=[0-9])", "\N{MINUS SIGN}", text))


def _number(text: str) -> str:
    found = _NUMBER.fullmatch(text)
    if not found:
        return escape(text)
    sign, digits, separator = found.groups()
    options = {
        None: "group-digits=false",
        ",": "group-digits=integer,group-minimum-digits=4,group-separator={,}",
        " ": "group-digits=integer,group-minimum-digits=4",
    }[separator]
    return rf"{f'${sign}$' if sign else ''}\num[{options}]{{{re.sub('[, ]', '', digits)}}}"

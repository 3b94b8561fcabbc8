"""Tables for pdfLaTeX, with array and booktabs. They are set in 8 pt and never scaled."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from kembench_results.errors import UsageError, unknown
from kembench_results.format.model import one_line
from kembench_results.render import fitting, tex
from kembench_results.render.fitting import Fitted
from kembench_results.render.table_data import NOTE_KINDS, Cell, Column, Section, Style, TableData
from kembench_results.render.tex import escape

__all__ = ["PLAIN", "document", "escape", "floats", "fragments", "style"]

PLAIN = Style()
PACKAGES = r"\usepackage{array,booktabs}"
TYPE = rf"\fontsize{{8}}{{9.5}}\selectfont\setlength{{\tabcolsep}}{{{fitting.GAP / 2:g}pt}}"
# A float cannot break across pages, so a longer table continues in another. This fits an LNCS page.
LINES_PER_FLOAT = 48
# A paper gives the provenance once, in its set-up paragraph.
PAPER_NOTES = tuple(kind for kind in NOTE_KINDS if kind != "source")
MAX_COMMENT = 300


def style(
    *,
    bare: bool = False,
    wide: bool = False,
    width: str | None = None,
    caption: str | None = None,
    caption_latex: str | None = None,
    label: str | None = None,
    notes: str | Sequence[str] | None = None,
) -> Style:
    """Makes a style of a user's options."""
    if caption and caption_latex:
        raise UsageError("give a caption as text or as LaTeX, not both")
    if bare and (wide or caption or caption_latex or label):
        raise UsageError("a bare tabular has no float, caption or label")
    if caption_latex and not tex.balanced(caption_latex):
        raise UsageError("the braces of the caption do not match")
    if label and not tex.LABEL.fullmatch(label):
        raise UsageError(f"the label {label!r} may hold only letters, digits and : . / _ -")
    kinds = None
    if notes is not None:
        listed = notes if isinstance(notes, str) else ",".join(notes)
        kinds = set(listed.lower().replace(",", " ").split())
        if strange := kinds - {*NOTE_KINDS, "all", "none"}:
            raise unknown("kind of note", min(strange), (*NOTE_KINDS, "all", "none"))
        kinds = set(NOTE_KINDS) if "all" in kinds else kinds
    text = escape(caption) if caption else caption_latex
    return Style(bare, wide or None, tex.points(width) if width else None, text, label, kinds)


def fragments(tables: Sequence[TableData], style: Style = PLAIN) -> str:
    if len(tables) > 1 and (style.caption or style.label):
        names = ", ".join(table.name for table in tables[:6])
        raise UsageError(f"a caption or a label is for one table, but there are {len(tables)}: {names}")
    return f"% Needs {PACKAGES}\n" + "\n".join(text for table in tables for text in floats(table, style))


def document(
    tables: Sequence[TableData],
    style: Style = PLAIN,
    preamble: Sequence[str] = (),
    opening: str = "",
    more: Sequence[str] = (),
) -> str:
    """Returns a whole document, with `opening` before the tables and the floats `more` after them."""
    a4 = Style(width=tex.CLASSES["a4"][0], wide=False)
    page = Style(notes=PAPER_NOTES if opening else NOTE_KINDS) | style | a4
    parts = [*(text for table in tables for text in floats(table, page)), *more]
    # LaTeX holds only so many floats back, and \clearpage lets them out.
    body = "\n".join(text if number % 12 else f"{text}\\clearpage\n" for number, text in enumerate(parts, 1))
    start = [r"\documentclass[a4paper]{article}", r"\usepackage[margin=2cm]{geometry}", PACKAGES, *preamble]
    return "\n".join([*start, r"\begin{document}", r"\sloppy", opening, body, r"\end{document}", ""])


def floats(table: TableData, chosen: Style = PLAIN) -> Iterator[str]:
    """The table as floats that each fit a page, or as a bare tabular."""
    style = Style(notes=PAPER_NOTES) | table.style | chosen
    width = tex.line_width(style.width, style.wide)
    comments = [_comment(f"{name}: {text}") for name, text in table.facts]
    if style.bare:
        comments += map(_comment, [*table.footnotes, *table.remarks])
        plain = table.with_notes(())
        [block] = fitting.blocks(plain, width, split=False)
        yield "\n".join([*comments, *_tabular(plain, block, width)]) + "%\n"
        return

    table = table.with_notes(style.notes or ())
    blocks = fitting.blocks(table, width)
    environment = "table*" if style.wide else "table"
    label = style.label or f"tab:{re.sub('[^A-Za-z0-9]+', '-', table.name)}"
    caption = style.caption or escape(table.title)
    for number, part in enumerate(_parts(table, blocks, width)):
        lines = [
            *comments,
            f"% Laid out for a line of {width:.0f}pt; --width changes that.",
            rf"\begin{{{environment}}}[{'tp' if style.wide else 'htbp'}]",
            rf"\caption{{{caption} (continued)}}" if number else rf"\caption{{{caption}}}\label{{{label}}}",
            rf"\centering{TYPE}",
            *(line for block in blocks for line in (r"\smallskip", *_tabular(part, block, width), r"\par")),
            *_notes(part),
            rf"\end{{{environment}}}",
        ]
        yield "\n".join(lines) + "\n"


def _comment(text: str) -> str:
    return f"% {escape(one_line(text, MAX_COMMENT))}"


def _notes(table: TableData) -> list[str]:
    notes = [rf"{tex.raised(letter)}\,{escape(text)}" for text, letter in table.footnotes.items()]
    notes += map(tex.marked, table.remarks)
    if table.facts:
        notes.append(escape(table.source))
    if not notes:
        return []
    opening = r"\smallskip\begin{minipage}{\linewidth}\fontsize{7}{8.5}\selectfont\raggedright"
    return [opening, *(rf"{note}\par" for note in notes), r"\end{minipage}"]


def _parts(table: TableData, blocks: list[list[Fitted]], width: float) -> Iterator[TableData]:
    """The table in pieces that each fit a page with their footnotes."""

    def note_lines(texts: set[str]) -> float:
        return sum(0.9 * (1 + 0.95 * fitting.span(text) // width) for text in texts)

    def row_lines(row: Sequence[Cell], block: list[Fitted]) -> int:
        return max([1, *(len(fitting.wrapped(row[c.index].text, c.width)) for c in block if c.broken)])

    fixed = note_lines({*table.remarks, table.source}) + 5 * (len(blocks) - 1)
    sections: list[Section] = []
    used, notes = fixed, set[str]()
    for section in table.sections:
        rows: list[Sequence[Cell]] = []
        title = len(blocks) * (0.5 + len(fitting.wrapped(f"{section.title} {section.detail}", 0.8 * width)))
        for row in section.rows:
            own = {note for cell in (section.title, *row) for note in cell.notes}
            height = sum(row_lines(row, block) for block in blocks)
            needed = used + height + (0 if rows else title) + note_lines(notes | own)
            if needed > LINES_PER_FLOAT and (rows or sections):
                yield replace(table, sections=[*sections, replace(section, rows=rows)] if rows else sections)
                sections, rows, used, notes = [], [], fixed, set()
            used += height + (0 if rows else title)
            rows.append(row)
            notes |= own
        sections.append(replace(section, rows=rows))
    yield replace(table, sections=sections)


def _tabular(table: TableData, block: list[Fitted], width: float) -> list[str]:
    """Returns a tabular's lines. A number with a suffix takes two columns, so that numbers align."""
    columns = [table.columns[fitted.index] for fitted in block]
    count = sum(map(_size, block))

    def spanning(first: int, size: int, kind: str, text: str) -> str:
        edges = f"{'@{}' if first == 0 else ''}{kind}{'@{}' if first + size == count else ''}"
        return rf"\multicolumn{{{size}}}{{{edges}}}{{{text}}}"

    lines = [rf"\begin{{tabular}}{{@{{}}{''.join(map(_column_type, columns, block))}@{{}}}}", r"\toprule"]
    if any(column.group for column in columns):
        headings, rules, first = [], [], 0
        for _, run in groupby(block, lambda fitted: table.columns[fitted.index].group):
            under = list(run)
            column, size = table.columns[under[0].index], sum(map(_size, under))
            text = column.group_latex or _stacked(_lines(column.group, fitting.total(under)), "c")
            headings.append(spanning(first, size, "c", text))
            if column.group:
                rules.append(
                    rf"\cmidrule({'l' if first + size == count else 'lr'}){{{first + 1}-{first + size}}}"
                )
            first += size
        lines += [_row(headings), "".join(rules)]
    headings, first = [], 0
    for column, fitted in zip(columns, block, strict=True):
        texts = [column.latex] if column.latex else _lines(column.title, fitted.width)
        texts += _lines(fitting.unit(column), fitted.width)
        kind = "r" if column.numeric else "l"
        text = _stacked(texts, kind)
        headings.append(spanning(first, _size(fitted), kind, text) if fitted.tail or fitted.broken else text)
        first += _size(fitted)
    lines.append(_row(headings))
    for section in table.sections:
        lines.append(r"\midrule")
        if section.title.text:
            lines.append(
                _row([spanning(0, count, *_section_title(table, section, fitting.total(block), width))])
            )
        for row in section.rows:
            lines.append(_row([_cell(table, row[fitted.index], _size(fitted)) for fitted in block]))
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _section_title(table: TableData, section: Section, natural: float, limit: float) -> tuple[str, str]:
    """Returns the title's column type and text. A long title wraps and does not stretch the table."""
    title = section.title
    text = rf"\textbf{{{title.latex or escape(str(title))}}}{_letters(table, title)}"
    if section.detail:
        text += rf"\quad {escape(section.detail)}"
    needed = fitting.BOLD * fitting.span(str(title)) + fitting.span(
        f"{table.letters(title)}   {section.detail}"
    )
    room = min(limit, max(0.9 * natural, limit / 2))
    return "l" if needed <= room else _paragraph(room), text


def _size(fitted: Fitted) -> int:
    return 2 if fitted.tail else 1


def _paragraph(width: float) -> str:
    return rf">{{\raggedright\arraybackslash}}p{{{width:.1f}pt}}"


def _column_type(column: Column, fitted: Fitted) -> str:
    if column.numeric:
        return "r@{}l" if fitted.tail else "r"
    return _paragraph(fitted.width) if fitted.broken else "l"


def _lines(text: str, width: float) -> list[str]:
    return list(map(escape, fitting.wrapped(text, width + 0.01)))


def _stacked(lines: list[str], kind: str) -> str:
    joined = r"\\".join(lines)
    return rf"\begin{{tabular}}[b]{{@{{}}{kind}@{{}}}}{joined}\end{{tabular}}" if len(lines) > 1 else joined


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def _letters(table: TableData, cell: Cell) -> str:
    return tex.raised(table.letters(cell)) if cell.notes else ""


def _cell(table: TableData, cell: Cell, size: int) -> str:
    text = cell.latex or (tex.signed if cell.value is None else tex.number)(cell.text)
    text = _sign(cell) + text
    if cell.strong:
        text = rf"{{\bfseries\boldmath {text}}}"
    suffix = tex.number(cell.suffix).replace(" ", "~")
    return f"{text}{' & ' if size == 2 else ''}{suffix}{_letters(table, cell)}"


def _sign(cell: Cell) -> str:
    return tex.NOISY if cell.mark == "noisy" else escape(cell.sign)

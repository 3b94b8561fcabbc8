"""Fills a suite's tables, from a run or from the paper's own figures."""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kembench_results.render import macros
from kembench_results.render.table_data import Mark, MethodNote
from kembench_results.suites.expansion import COMPARISONS, Formula, Grid, GridRow
from kembench_results.suites.quantity import Term
from kembench_results.suites.reading import Reader, Reading
from kembench_results.suites.schema import Spec
from kembench_results.suites.suite import Suite
from kembench_results.tables import Cell, Column, Section, Table, cells, provenance
from kembench_results.tables.number_format import NumberFormat
from kembench_results.tables.numbers import of_ratio
from kembench_results.values import changed

Filled = tuple[Cell, str]  # A cell and its unit.
LONGEST_NAME = 150  # A table's name is a file's name, and a toolchain's flags can be long.


class Naming(NamedTuple):
    name: str
    title: str
    stem: str  # The name without the toolchain.


def table(grid: Grid, reader: Reader, across: Collection[str] = ()) -> Table | None:
    """Fills a table. The parts of the setting in `across` will head columns, and stay out of its name.

    A table of extras that the run lacks shows the paper's figures instead, and says so.
    """
    suite = reader.suite
    formulas = [formula for formula in grid.formulas if formula.head]
    measured = {"", *reader.extras}
    if not formulas or any(formula.spec.extra in measured for formula in formulas):
        naming = qualified(grid, reader, across)
        drawn = _table(grid, reader, units_in_labels=not across)
        return replace(drawn, facts=provenance.facts(reader.view), **naming._asdict())
    paper = Reader.of_paper(suite)
    if not paper or not (theirs := _published(grid, paper)):
        return None
    reasons = dict.fromkeys(suite.file.extras[formula.spec.extra] for formula in formulas)
    title = f"{_title(grid, suite)} (not measured: the published figures)"
    return replace(theirs, title=title, notes=[*reasons, *theirs.notes])


def published_tables(suite: Suite) -> list[Table]:
    """The paper's figures through the same code, with their errata."""
    paper = Reader.of_paper(suite)
    return [drawn for grid in suite.tables if paper and (drawn := _published(grid, paper))]


def _title(grid: Grid, suite: Suite) -> str:
    """Returns the title, with the paper's number if it is named after the paper's table or figure."""
    found = re.match(r"(table|figure)-([0-9]+)\b", grid.name) if suite.file.published else None
    return f"The paper's {found[1].capitalize()} {found[2]}: {grid.title}" if found else grid.title


def qualified(grid: Grid, reader: Reader, across: Collection[str] = ()) -> Naming:
    """A name and a title that tell this setting's table from the run's others."""
    hidden = across if reader.by_backend(grid.formulas) else {*across, "backend"}
    return with_setting(grid.name, _title(grid, reader.suite), reader, hidden)


def with_setting(name: str, title: str, reader: Reader, hidden: Collection[str] = ()) -> Naming:
    known, setting = reader.view.settings, reader.setting
    backend = [] if "backend" in hidden else [setting.backend]
    rest = (
        []
        if "toolchain" in hidden
        else [setting[i] for i in (1, 2) if len({other[i] for other in known}) > 1]
    )
    parts, stem = [*backend, *rest], [reader.suite.name, name, *backend]
    return Naming(slug(*stem, *rest), f"{title} ({', '.join(parts)})" if parts else title, slug(*stem))


def slug(*words: str) -> str:
    text = re.sub("[^A-Za-z0-9_.]+", "-", " ".join(words)).strip("-")
    return text if len(text) <= LONGEST_NAME else f"{text[:LONGEST_NAME]}-{zlib.crc32(text.encode()):08x}"


def _published(grid: Grid, paper: Reader) -> Table | None:
    if all(paper.head(formula).absent for formula in grid.formulas if formula.head):
        return None
    suite = paper.suite
    facts = [("Source", suite.citation or suite.title), ("CPU", paper.view.run.machine.cpu)]
    drawn = _table(grid, paper)
    sections = [
        replace(section, rows=rows)
        for section in drawn.sections
        if (rows := [row for row in section.rows if any(cell.value is not None for cell in row)])
    ]
    name, title = f"{suite.name}-{grid.name}-published", f"{_title(grid, suite)} (published)"
    style = replace(grid.style, caption=None, label=None)
    return replace(
        drawn, name=name, title=title, sections=sections, notes=grid.errata, facts=facts, style=style
    )


def label(line: GridRow, reader: Reader) -> str:
    """Returns a row's label. If titles are wanted, a variant's name becomes its manifest's title."""
    variant, _, backend = line.label.lower().partition("/")
    build = reader.build(Term(variant, backend, "")) if reader.view.number_format.titles else None
    if build is None:
        return line.label
    return f"{reader.view.name(build.variant)} ({backend})" if backend else reader.view.name(build.variant)


def _column(column: Column, formulas: Sequence[Formula], filled: Sequence[Filled]) -> Column:
    own = {unit for cell, unit in filled if unit and cell.mark != "quoted"}
    units = own or {unit for _, unit in filled if unit}
    return replace(
        column,
        unit=units.pop() if len(units) == 1 else "",
        numeric=any(formula.head for formula in formulas),
        fixed=all(not formula.head or formula.spec.statistic == "size" for formula in formulas),
    )


def _table(grid: Grid, reader: Reader, units_in_labels: bool = True) -> Table:
    lines = [line for _, own in grid.sections for line in own]
    filled = {id(line): [fill(formula, reader) for formula in line.formulas] for line in lines}
    columns = [
        _column(column, [line.formulas[index] for line in lines], [filled[id(line)][index] for line in lines])
        for index, column in enumerate(grid.columns)
    ]

    def row(line: GridRow, seen: set[tuple[int, str]]) -> list[Cell]:
        own = filled[id(line)]
        # Cycles that are quoted need no unit of their own under a heading of estimated ones.
        loose = [
            "" if column.unit in (unit, f"est-{unit}") else unit
            for (_, unit), column in zip(own, columns, strict=True)
        ]
        shared = next(filter(None, loose)) if units_in_labels and len(set(loose) - {""}) == 1 else ""
        caveats = [reader.notes(formula) for formula in line.formulas]
        read = [notes for notes, formula in zip(caveats, line.formulas, strict=True) if formula.head]
        on_label = tuple(note for notes in read[:1] for note in notes if all(note in other for other in read))
        unit = f" ({shared})" if shared else ""
        latex = line.latex and line.latex + unit.replace("\N{MICRO SIGN}", r"$\mu$").replace("%", r"\%")
        made = [
            Cell(
                label(line, reader) + unit,
                notes=(*on_label, line.note) if line.note else on_label,
                latex=latex,
            )
        ]
        for index, ((cell, _), unit, notes) in enumerate(zip(own, loose, caveats, strict=True)):
            # Where the variants are columns, a caveat stands once in each, at the top of the section.
            fresh = [note for note in notes if note not in on_label and (index, note) not in seen]
            seen.update((index, note) for note in fresh)
            suffix = f" {unit}{cell.suffix}" if unit and not shared else cell.suffix
            as_it_is = suffix == cell.suffix and not fresh
            made.append(cell if as_it_is else changed(cell, suffix=suffix, notes=(*cell.notes, *fresh)))
        return made

    sections = []
    for title, own in grid.sections:
        seen: set[tuple[int, str]] = set()
        sections.append(Section([row(line, seen) for line in own], title))
    notes = [*grid.notes, *_row_notes(grid.formulas, reader)]
    return Table(grid.title, [Column(grid.heading), *columns], sections, notes, style=grid.style)


def _row_notes(formulas: Sequence[Formula], reader: Reader) -> list[str]:
    """Remarks on how rows were measured, each once, after the operations that it concerns."""
    operations: dict[str, dict[str, None]] = defaultdict(dict)
    for result in (result for formula in formulas if formula.head for result in reader.head(formula).results):
        for note in cells.row_notes(result.figures):
            operations[note][result.row.operation] = None
    return [MethodNote(f"{', '.join(names)}: {note}") for note, names in operations.items()]


def fill(formula: Formula, reader: Reader) -> Filled:
    spec = formula.spec
    if not formula.head:
        return Cell(spec.text or "", latex=spec.text_latex), ""
    number_format = (
        replace(reader.view.number_format, intervals=True) if spec.interval else reader.view.number_format
    )
    head = reader.head(formula)
    base = reader.base(formula) if spec.show in COMPARISONS else None
    alone = spec.show in ("value", "value+change", "throughput")
    absent = head.absent or (base.absent if base and not alone else None)
    if absent:
        return Cell() if reader.is_paper else absent, ""
    ratio = reader.ratio(formula, head, base)
    cell, unit = Cell(), ""
    if alone:
        cell, unit = _amount(spec, head, number_format)
        if ratio and spec.show == "value+change":
            change = cells.change(ratio, number_format, most=spec.percent_decimals, separator=spec.separator)
            cell = changed(
                cell,
                suffix=f"{cell.suffix} ({change.text}{change.suffix})",
                change=change.value,
                tone=change.tone,
            )
    elif ratio and base and spec.show == "difference":
        cell, unit = _amount(spec, difference(head, base), number_format)
    elif base and spec.show == "difference" and not base.value:
        cell, unit = _amount(spec, head, number_format)
    elif ratio:
        most = spec.decimals if spec.show in ("ratio", "speedup") else spec.percent_decimals
        cell = cells.change(ratio, number_format, spec.show, most, spec.separator)
        cell = cell if spec.percent_sign else changed(cell, suffix=cell.suffix.removesuffix("%"))
    mark: Mark | None = "quoted" if head.quoted else None
    if head.noisy or (ratio and ratio.noisy):
        mark = "noisy"
    row = reader.view.index(head.results[0]) if head.results and not reader.is_paper else None
    return changed(cell, mark=mark if cell.text else None, row=row), unit


def numbers(reader: Reader, backend: str) -> Iterator[macros.Named]:
    """The suite's numbers for the text. One that compares also has the other forms of its ratio."""
    for formula in reader.suite.numbers:
        name, (cell, unit) = macros.name(formula.label, backend), fill(formula, reader)
        if cell.value is not None:
            yield name, cell
            yield f"{name}/unit", Cell(unit)
        if cell.value is not None and formula.spec.show in COMPARISONS:
            ratio = reader.ratio(formula, reader.head(formula), reader.base(formula))
            yield from of_ratio(name, ratio, reader.view.number_format)


def difference(head: Reading, base: Reading) -> Reading:
    error = None if head.error is None or base.error is None else head.error + base.error
    return changed(head, value=head.value - base.value, error=error, noise=head.noise + base.noise)


def _amount(spec: Spec, reading: Reading, number_format: NumberFormat) -> Filled:
    """Writes a time or a size, with at most the suite's `decimals`: noise can take digits away."""
    factor, unit = number_format.scaled(reading.unit, spec.unit)
    most = spec.decimals
    if reading.unit not in ("ns", "%") and factor == 1 and most:
        most = 0  # They were meant for fractions of a millisecond.
    if spec.show == "throughput":
        if not reading.value:
            return Cell(), ""
        per, unit = (1e9, "bps") if reading.unit == "ns" else (1e6, f"bits per million {reading.unit}")
        factor, most = spec.bits * per / reading.value**2, most if reading.unit == "ns" else None
    value, noise = reading.value * factor, reading.noise * factor
    decimals = cells.supported_decimals(value, noise)
    if most is not None and not 0 < abs(value) < 1:
        decimals = min(most, decimals) if noise else most
    elif most is not None and not noise:
        decimals = max(most, decimals)
    text = cells.digits(value, decimals, spec.separator, signed=spec.show == "difference")
    error = reading.error * factor if number_format.intervals and reading.error is not None else None
    return Cell(text, value, cells.plus_minus(error, decimals, spec.separator)), unit

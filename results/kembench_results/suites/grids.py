"""Fills a suite's tables, from a run or from the paper's own figures."""

import re
import zlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from kembench_results.render import tex
from kembench_results.suites.expansion import Formula, Grid, GridRow
from kembench_results.suites.quantity import Term
from kembench_results.suites.reading import Reader
from kembench_results.suites.suite import Suite
from kembench_results.suites.values import Filled, fill_column
from kembench_results.tables import Cell, Column, Section, Table, caveats, cells, provenance
from kembench_results.values import changed

FAILURE_RATE = Column("Failure rate", numeric=True, fixed=True)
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
    varying = [setting[i] for i in (1, 2) if len({other[i] for other in known}) > 1]
    rest = [] if "toolchain" in hidden else varying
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
    by_column = [[line.formulas[index] for line in lines] for index in range(len(grid.columns))]
    filled = [fill_column(formulas, reader) for formulas in by_column]
    columns = list(map(_column, grid.columns, by_column, filled))
    results = [reader.head(formula).results if formula.head else () for formula in grid.formulas]
    timing, timing_remarks = caveats.timing_notes(results)
    rates, rate_remarks = _failure_rates(grid, lines, reader)
    rows, timings = zip(*filled, strict=True), iter(timing)

    def row(line: GridRow, seen: set[tuple[int, str]]) -> list[Cell]:
        own = next(rows)
        # Cycles that are quoted need no unit of their own under a heading of estimated ones.
        loose = [
            "" if column.unit in (unit, f"est-{unit}") else unit
            for (_, unit), column in zip(own, columns, strict=True)
        ]
        shared = next(filter(None, loose)) if units_in_labels and len(set(loose) - {""}) == 1 else ""
        noted = [reader.notes(formula) for formula in line.formulas]
        read = [notes for notes, formula in zip(noted, line.formulas, strict=True) if formula.head]
        on_label = tuple(note for notes in read[:1] for note in notes if all(note in other for other in read))
        unit = f" ({shared})" if shared else ""
        latex = line.latex and line.latex + tex.escape(unit)
        notes = (*on_label, line.note) if line.note else on_label
        made = [Cell(label(line, reader) + unit, notes=notes, latex=latex)]
        for index, ((cell, _), unit, notes) in enumerate(zip(own, loose, noted, strict=True)):
            # Where the variants are columns, a caveat stands once in each, at the top of the section.
            fresh = [note for note in notes if note not in on_label and (index, note) not in seen]
            seen.update((index, note) for note in fresh)
            fresh += next(timings)
            suffix = f" {unit}{cell.suffix}" if unit and not shared else cell.suffix
            as_it_is = suffix == cell.suffix and not fresh
            made.append(cell if as_it_is else changed(cell, suffix=suffix, notes=(*cell.notes, *fresh)))
        return [*made, rates[id(line)]] if rates else made

    sections = []
    for title, own in grid.sections:
        seen: set[tuple[int, str]] = set()
        sections.append(Section([row(line, seen) for line in own], title))
    notes = [
        *grid.notes,
        *caveats.estimate_notes(grid.names),
        *rate_remarks,
        *timing_remarks,
        *_row_notes(grid.formulas, reader),
    ]
    every = [Column(grid.heading), *columns, *([FAILURE_RATE] if rates else [])]
    return Table(grid.title, every, sections, notes, style=grid.style)


def _failure_rates(grid: Grid, lines: Sequence[GridRow], reader: Reader) -> tuple[dict[int, Cell], list[str]]:
    """Returns a column's cells, by the `id` of their rows, if the rates differ by row; or else a note."""
    if caveats.FAILURE in grid.names:
        return {}, []
    variants = reader.variants(grid.formulas)
    if len({caveats.failure(each).text for each in variants.values() if caveats.can_fail(each)}) > 1:
        by_row = {
            id(line): set(map(caveats.failure, reader.variants(line.formulas).values())) for line in lines
        }
        if all(len(own) <= 1 for own in by_row.values()):
            return {key: next(iter(own), Cell()) for key, own in by_row.items()}, []
    return {}, caveats.failure_notes(variants)


def _row_notes(formulas: Sequence[Formula], reader: Reader) -> list[str]:
    """Returns the remarks on how rows were measured, each once, after the operations that it concerns."""
    operations: dict[str, dict[str, None]] = defaultdict(dict)
    for result in (result for formula in formulas if formula.head for result in reader.head(formula).results):
        for note in cells.row_notes(result.figures):
            operations[note][result.row.operation] = None
    averages = (formula for formula in formulas if formula.head and formula.spec.statistic == "mean")
    rare = caveats.rare_costs(result for formula in averages for result in reader.head(formula).results)
    return [*caveats.about(operations), *rare]

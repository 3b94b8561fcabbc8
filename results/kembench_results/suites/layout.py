"""Fills a suite's tables, from a run or from the paper's own figures."""

import math
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kembench_results.analysis import Ratio
from kembench_results.suites.expansion import COMPARISONS, Formula, Grid, GridRow
from kembench_results.suites.published import NANOSECONDS
from kembench_results.suites.quantity import terms
from kembench_results.suites.reading import Reader, Reading
from kembench_results.suites.schema import Spec
from kembench_results.suites.suite import Suite
from kembench_results.tables import Cell, Column, Section, Table, cells, provenance
from kembench_results.tables.view import RunView, Setting

Filled = tuple[Cell, str]  # A cell and its unit.
LONGEST_NAME = 150  # A table's name is a file's name, and a toolchain's flags can be long.
TIMES = "\N{MULTIPLICATION SIGN}"


def tables(suite: Suite, view: RunView, setting: Setting) -> list[Table]:
    """A table of extras that the run lacks shows the paper's figures instead, and says so."""
    reader, paper = Reader(suite, view, setting), Reader.of_paper(suite)
    facts = provenance.facts(view)
    measured = {"", *suite.extras_in(view.run)}
    drawn = []
    for grid in suite.tables:
        formulas = [formula for formula in grid.formulas if formula.head]
        if not formulas or any(formula.spec.extra in measured for formula in formulas):
            name, title = qualified(grid, reader)
            drawn.append(replace(_table(grid, reader), name=name, title=title, facts=facts))
        elif paper and (table := _published(grid, paper)):
            reasons = dict.fromkeys(suite.file.extras[formula.spec.extra] for formula in formulas)
            title = f"{grid.title} (not measured: the published figures)"
            drawn.append(replace(table, title=title, notes=[*reasons, *table.notes]))
    return drawn


def published_tables(suite: Suite) -> list[Table]:
    """The paper's figures through the same code, with their errata."""
    paper = Reader.of_paper(suite)
    return [table for grid in suite.tables if paper and (table := _published(grid, paper))]


def qualified(grid: Grid, reader: Reader) -> tuple[str, str]:
    """A name and a title that tell this setting's table from the run's others."""
    free = any(
        not term.backend
        for formula in grid.formulas
        if formula.spec.statistic != "size"
        for term in terms(formula.head)
    )
    return with_setting(grid.name, grid.title, reader, free)


def with_setting(name: str, title: str, reader: Reader, backend: bool = True) -> tuple[str, str]:
    known, setting = reader.view.settings, reader.setting
    parts = [setting.backend] if backend else []
    parts += [setting[i] for i in (1, 2) if len({other[i] for other in known}) > 1]
    slug = re.sub("[^A-Za-z0-9_.]+", "-", " ".join([reader.suite.name, name, *parts])).strip("-")
    if len(slug) > LONGEST_NAME:
        slug = f"{slug[:LONGEST_NAME]}-{zlib.crc32(slug.encode()):08x}"
    return slug, f"{title} ({', '.join(parts)})" if parts else title


def _published(grid: Grid, paper: Reader) -> Table | None:
    if all(paper.head(formula).absent for formula in grid.formulas if formula.head):
        return None
    suite = paper.suite
    facts = [("Source", suite.citation or suite.title), ("CPU", paper.view.run.machine.cpu)]
    table = _table(grid, paper)
    sections = [
        replace(section, rows=rows)
        for section in table.sections
        if (rows := [row for row in section.rows if any(cell.value is not None for cell in row)])
    ]
    name, title = f"{suite.name}-{grid.name}-published", f"{grid.title} (published)"
    return replace(table, name=name, title=title, sections=sections, notes=grid.errata, facts=facts)


def _table(grid: Grid, reader: Reader) -> Table:
    lines = [line for _, own in grid.sections for line in own]
    filled = {id(line): [fill(formula, reader) for formula in line.formulas] for line in lines}
    columns = [Column(grid.heading)]
    for index, (group, title) in enumerate(grid.columns):
        units = {filled[id(line)][index][1] for line in lines} - {""}
        numeric = any(line.formulas[index].head for line in lines)
        columns.append(Column(title, group, units.pop() if len(units) == 1 else "", numeric))

    def row(line: GridRow, seen: set[tuple[int, str]]) -> list[Cell]:
        own = filled[id(line)]
        loose = [
            unit if unit != column.unit else "" for (_, unit), column in zip(own, columns[1:], strict=True)
        ]
        shared = next(filter(None, loose)) if len(set(loose) - {""}) == 1 else ""
        security = [reader.security_notes(formula) for formula in line.formulas]
        common = {notes for notes, formula in zip(security, line.formulas, strict=True) if formula.head}
        on_label = common.pop() if len(common) == 1 else ()
        label = f"{line.label} ({shared})" if shared else line.label
        made = [Cell(label, notes=(*on_label, line.note) if line.note else on_label)]
        for index, ((cell, _), unit, notes) in enumerate(zip(own, loose, security, strict=True)):
            # Where the variants are columns, a caveat stands once in each, at the top of the section.
            fresh = [note for note in notes if note not in on_label and (index, note) not in seen]
            seen.update((index, note) for note in fresh)
            suffix = f" {unit}{cell.suffix}" if unit and not shared else cell.suffix
            made.append(replace(cell, suffix=suffix, notes=(*cell.notes, *fresh)))
        return made

    sections = []
    for title, own in grid.sections:
        seen: set[tuple[int, str]] = set()
        sections.append(Section([row(line, seen) for line in own], Cell(title)))
    return Table(grid.title, columns, sections, [*grid.notes, *_row_notes(grid.formulas, reader)])


def _row_notes(formulas: Sequence[Formula], reader: Reader) -> list[str]:
    """Remarks on how rows were measured, each once, after the operations that it concerns."""
    operations: dict[str, dict[str, None]] = defaultdict(dict)
    for result in (result for formula in formulas if formula.head for result in reader.head(formula).results):
        for note in cells.row_notes(result.figures):
            operations[note][result.row.operation] = None
    return [f"{', '.join(names)}: {note}" for note, names in operations.items()]


def fill(formula: Formula, reader: Reader) -> Filled:
    spec = formula.spec
    if not formula.head:
        return Cell(spec.text or ""), ""
    head = reader.head(formula)
    base = reader.base(formula) if spec.show in COMPARISONS else None
    alone = spec.show in ("value", "value+change", "throughput")
    absent = head.absent or (base.absent if base and not alone else None)
    if absent:
        return Cell() if reader.is_paper else absent, ""
    ratio = reader.ratio(formula, head, base)
    if alone or (base and spec.show == "difference"):
        cell, unit = _amount(spec, head, base)
        if ratio and spec.show == "value+change":
            change = compared(spec, "change", ratio)
            cell = replace(cell, suffix=f" ({change.text}%)", change=change.value, tone=change.tone)
    else:
        cell, unit = compared(spec, spec.show, ratio) if ratio else Cell(), ""
    noisy = bool(cell.text) and (head.noisy or bool(ratio and ratio.noisy))
    row = reader.view.index(head.results[0]) if head.results and not reader.is_paper else None
    return replace(cell, mark="noisy" if noisy else None, row=row), unit


def scaled(spec: Spec, reading: Reading) -> tuple[float, str]:
    """The factor into the unit that the suite asks for, and that unit. Cycles cannot become seconds."""
    if reading.unit != "ns":
        return 1, reading.unit
    return 1 / NANOSECONDS[spec.unit], spec.unit.replace("us", "\N{MICRO SIGN}s")


def _amount(spec: Spec, head: Reading, base: Reading | None) -> Filled:
    factor, unit = scaled(spec, head)
    value = head.value * factor
    error = factor * sum((r.figures.half_width or 0) * (r.figures.median or 0) for r in head.results)
    decimals = spec.decimals
    if spec.show == "difference" and base:
        value -= base.value * factor
        return Cell(cells.digits(value, decimals or 0, spec.separator, signed=True), value), unit
    if spec.show == "throughput":
        if not value:
            return Cell(), ""
        per, unit = (1e9, "bps") if head.unit == "ns" else (1e6, f"bits per million {head.unit}")
        rate = spec.bits * per / head.value
        value, error, decimals = rate, rate * error / value, decimals if head.unit == "ns" else None
    elif head.unit != "ns" and decimals:
        decimals = 0  # They were meant for fractions of a millisecond.
    if decimals is None:
        decimals = cells.supported_decimals(value, error)
    if 0 < value < 1:
        # A layout made for slower code still leaves two digits.
        decimals = max(decimals, 1 - math.floor(math.log10(value)))
    return cells.number(value, decimals, spec.separator), unit


def expressed(show: str, ratio: float) -> float:
    """A ratio of times in the form that a paper prints."""
    if show == "speedup":
        return 1 / max(ratio, 1e-12)
    return {"change": 100 * (ratio - 1), "improvement": 100 * (1 - ratio)}.get(show, ratio)


def compared(spec: Spec, show: str, ratio: Ratio) -> Cell:
    value, plain = expressed(show, ratio.value), cells.change(ratio)
    if show in ("ratio", "speedup"):
        text = cells.digits(value, 2 if spec.decimals is None else spec.decimals, spec.separator)
        return Cell(text, value, TIMES, tone=plain.tone)
    decimals = len(plain.text.partition(".")[2]) if spec.percent_decimals is None else spec.percent_decimals
    text = cells.digits(value, decimals, spec.separator, signed=show == "change")
    return Cell(text, value, "%" if spec.percent_sign else "", tone=plain.tone)

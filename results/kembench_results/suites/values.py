"""Writes the value of one formula: for a table's cell, a figure's point or a number in the text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kembench_results.render import macros
from kembench_results.render.table_data import Mark, Rounding
from kembench_results.suites.expansion import COMPARISONS, Formula
from kembench_results.suites.quantity import Term
from kembench_results.suites.reading import Reader, Reading
from kembench_results.suites.schema import Spec
from kembench_results.tables import Cell, caveats, cells
from kembench_results.tables.number_format import NumberFormat
from kembench_results.tables.numbers import of_ratio
from kembench_results.tables.view import other_work
from kembench_results.values import changed

Filled = tuple[Cell, str]  # A cell and its unit.


def fill(formula: Formula, reader: Reader) -> Filled:
    cell, unit, change = _parts(formula, reader)
    return _joined(cell, change, formula.spec), unit


def fill_column(formulas: Sequence[Formula], reader: Reader) -> list[Filled]:
    """Fills a column, with one number of decimals for its values and one for their changes."""
    values, units, changes = zip(*(_parts(formula, reader) for formula in formulas), strict=True)
    joined = map(_joined, cells.aligned(values, units), cells.aligned(changes), (f.spec for f in formulas))
    return list(zip(joined, units, strict=True))


def _joined(cell: Cell, change: Cell, spec: Spec) -> Cell:
    if change.text:
        suffix = f"{cell.suffix} ({change.text}{change.suffix})"
        return changed(cell, suffix=suffix, change=change.value, tone=change.tone)
    return cell if spec.percent_sign else changed(cell, suffix=cell.suffix.removesuffix("%"))


def _parts(formula: Formula, reader: Reader) -> tuple[Cell, str, Cell]:
    """Returns the formula's cell, its unit, and the change that follows it in brackets, if any."""
    spec, number_format, none = formula.spec, reader.view.number_format, Cell()
    if not formula.head:
        return Cell(spec.text or "", latex=spec.text_latex), "", none
    if spec.interval:
        number_format = replace(number_format, intervals=True)
    head = reader.head(formula)
    base = reader.base(formula) if spec.show in COMPARISONS else None
    alone = spec.show not in COMPARISONS or spec.show == "value+change"
    if absent := head.absent or (base.absent if base and not alone else None):
        return none if reader.is_paper else absent, "", none
    ratio = reader.ratio(formula, head, base)
    cell, unit, change = none, "", none
    if alone:
        cell, unit = _amount(formula, head, number_format)
        change = cells.change(
            ratio, number_format, "change", spec.percent_decimals, spec.separator, large_as_factor=False
        )
    elif base and spec.show == "difference" and (ratio or not base.value):
        cell, unit = _amount(formula, difference(head, base) if ratio else head, number_format)
    elif ratio:
        most = spec.decimals if spec.show in ("ratio", "speedup") else spec.percent_decimals
        cell = cells.change(ratio, number_format, spec.show, most, spec.separator, large_as_factor=False)
    mark: Mark | None = (
        "noisy" if head.noisy or (ratio and ratio.noisy) else "quoted" if head.quoted else None
    )
    row = reader.view.index(head.results[0]) if head.results and not reader.is_paper else None
    empty = cell.text and any(result.figures.empty for result in head.results)
    notes: tuple[str, ...] = (cells.EMPTY,) if empty else ()
    if base and other_work(head.results, base.results):
        cell, notes = cell if alone else cells.OTHER_WORK, (*notes, cells.ONE_CHECKS)
    return changed(cell, mark=mark if cell.text else None, row=row, notes=notes), unit, change


def numbers(reader: Reader, backend: str) -> Iterator[macros.Named]:
    """Yields the suite's numbers for the text. One that compares also has the other forms of its ratio."""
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


def is_logarithm(formula: Formula) -> bool:
    """Whether the formula shows an estimate such as `failure_log2` as it is."""
    [first, *others] = formula.head
    as_it_is = not others and formula.spec.show == "value"
    return as_it_is and isinstance(first, Term) and first.name.endswith("_log2")


def _amount(formula: Formula, reading: Reading, number_format: NumberFormat) -> Filled:
    """Writes a time or a size, with at most the suite's `decimals`: noise can take digits away."""
    spec = formula.spec
    if is_logarithm(formula):
        return caveats.estimate("_log2", reading.value if spec.decimals != 0 else round(reading.value)), ""
    factor, unit = number_format.scaled(reading.unit, spec.unit)
    most = spec.decimals
    if reading.unit not in ("ns", "%", "") and factor == 1 and most:
        most = 0  # They were meant for fractions of a millisecond.
    if spec.show in ("throughput", "rate"):
        if not reading.value:
            return Cell(), ""
        amount, word, per_second = (1, "ops", "ops/s") if spec.show == "rate" else (spec.bits, "bits", "bps")
        per, unit = (1e9, per_second) if reading.unit == "ns" else (1e6, f"{word} per million {reading.unit}")
        factor, most = amount * per / reading.value**2, most if reading.unit == "ns" else None
    value, noise = reading.value * factor, reading.noise * factor
    decimals = cells.supported_decimals(value, noise)
    if most is not None and not 0 < abs(value) < 1:
        decimals = min(most, decimals) if noise else most
    elif most is not None and not noise:
        decimals = max(most, decimals)
    error = None if reading.error is None else reading.error * factor
    rounding = Rounding(
        decimals, spec.separator, spec.show == "difference", error if number_format.intervals else None
    )
    interval = None if error is None else (value - error, value + error)
    return cells.written(value, rounding, interval=interval), unit

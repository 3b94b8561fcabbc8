"""Tables as plain rows of numbers and texts, and those rows as CSV (RFC 4180)."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import compress

from kembench_results.render.table_data import Cell, Column, TableData, kept

Value = str | float | None

DECIMALS = 4
FORMULA_STARTS = ("=", "+", "-", "@")
# The provenance that fits on every line of a CSV file.
CSV_FACTS = ("Run", "CPU", "Counter")


def plain(value: float | None) -> float | None:
    """Rounds away the last bits, which differ between machines. A whole number becomes an int."""
    if value is None:
        return None
    rounded = round(value, DECIMALS) if abs(value) >= 1 else float(f"{value:.{DECIMALS + 1}g}")
    return int(rounded) if rounded == int(rounded) else rounded


def write_csv(lines: Iterable[Sequence[Value]]) -> str:
    """Writes CSV. A text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def field(value: Value) -> Value:
        if not isinstance(value, str):
            return plain(value)
        return f"'{value}" if value.lstrip().startswith(FORMULA_STARTS) else value

    out = io.StringIO()
    csv.writer(out).writerows(map(field, line) for line in lines)
    return out.getvalue()


def flatten(table: TableData) -> tuple[list[str], list[list[Value]]]:
    """Returns the columns' names and the rows. A numeric column holds only numbers."""
    changes = [any(row[i].change is not None for row in table.rows) for i in range(len(table.columns))]
    titled = any(section.title.text for section in table.sections)
    detailed = any(section.detail for section in table.sections)
    names = list(compress([table.section_heading, "Detail"], [titled, detailed]))
    for index, (column, changed) in enumerate(zip(table.columns, changes, strict=True)):
        numbers = [row[index] for row in table.rows if row[index].value is not None]
        percent = numbers and all(cell.percent or cell.suffix.endswith("%") for cell in numbers)
        names.append(f"{column.name} (%)" if percent else column.name)
        if changed:
            names.append(f"{column.group} {column.title} change (%)".strip())

    bounded = [i for i in range(len(table.columns)) if any(row[i].interval for row in table.rows)]
    ends = [f"{table.columns[index].name} {end}" for index in bounded for end in ("from", "to")]
    rows = []
    for section in table.sections:
        for row in section.rows:
            values: list[Value] = list(compress([section.title.text, section.detail], [titled, detailed]))
            notes = [*_caveats(table), *section.title.notes]
            for column, changed, cell in zip(table.columns, changes, row, strict=True):
                values.append(plain(cell.value) if column.numeric else str(cell))
                if changed:
                    values.append(plain(cell.change))
                notes += [*_words(column, cell), *cell.notes]
            intervals = (plain(end) for index in bounded for end in row[index].interval or (None, None))
            rows.append([*values, " ".join(dict.fromkeys(notes)), *intervals])
    return _distinct([*names, "Notes", *ends]), rows


def _caveats(table: TableData) -> list[str]:
    """Returns the notes on the whole table that each of its lines must carry."""
    return list(kept(table.notes, ["security"]))


def _words(column: Column, cell: Cell) -> list[str]:
    words = cell.mark or (cell.text if cell.value is None else "")
    return [f"{column.name}: {words}."] if column.numeric and words else []


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} {seen[name]}")
    return distinct


def tables_csv(tables: Sequence[TableData]) -> str:
    """Writes one table in its own layout, or several as one line for each cell."""
    if len(tables) == 1:
        names, rows = flatten(tables[0])
        facts = {label: text for label, text in tables[0].facts if label in CSV_FACTS}
        return write_csv([_distinct([*names, *facts]), *([*row, *facts.values()] for row in rows)])
    header = ["table", "section", "row", "column", "value", "change", "text", "mark", "notes"]
    lines: list[Sequence[Value]] = [[*header, *(label.lower() for label in CSV_FACTS)]]
    for table in tables:
        source = [dict(table.facts).get(label, "") for label in CSV_FACTS]
        keys = key_columns(table)
        for section in table.sections:
            for row in section.rows:
                place = [table.name, section.title.text, " / ".join(str(cell) for cell in row[:keys])]
                shared = _caveats(table) + [
                    note for cell in (section.title, *row[:keys]) for note in cell.notes
                ]
                for column, cell in zip(table.columns[keys:], row[keys:], strict=True):
                    notes = " ".join(dict.fromkeys([*shared, *cell.notes]))
                    shown = [cell.value, cell.change, str(cell), cell.mark, notes]
                    if cell.text:
                        lines.append([*place, column.name, *shown, *source])
    return write_csv(lines)


def key_columns(table: TableData) -> int:
    """How many columns at the left name a row: those before the first number, and at least one."""
    return max(1, next((i for i, column in enumerate(table.columns) if column.numeric), 1))

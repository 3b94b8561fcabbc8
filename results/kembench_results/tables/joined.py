"""One table from the same table of several machines. Figures stand side by side, and are never divided."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from kembench_results.tables import Cell, Section, Table

_MISSING = Cell("missing", mark="missing")


def joined(tables: Mapping[str, Table], keys: int = 1) -> Table:
    """The first `keys` columns tell a section's rows apart. The others come once for each machine."""
    first, *others = tables.values()
    if not others:
        return first
    heads: dict[tuple[str, str], Section] = {}
    rows: dict[tuple[str, str], dict[tuple[str, ...], dict[str, Sequence[Cell]]]] = {}
    for name, table in tables.items():
        for section in table.sections:
            heads.setdefault(head := (section.title.text, section.detail), section)
            for row in section.rows:
                key = tuple(cell.text for cell in row[:keys])
                rows.setdefault(head, {}).setdefault(key, {})[name] = row

    def across(found: dict[str, Sequence[Cell]]) -> list[Cell]:
        cells = [replace(cell, notes=()) for cell in next(iter(found.values()))[:keys]]
        for name, table in tables.items():
            if row := found.get(name):
                # A note on the row's name is about that machine's figures.
                notes = tuple(note for cell in row[: keys + 1] for note in cell.notes)
                cells += [replace(row[keys], notes=notes), *row[keys + 1 :]]
            else:
                cells += [_MISSING, *(Cell() for _ in table.columns[keys + 1 :])]
        return cells

    columns = [
        replace(column, group=name) for name, table in tables.items() for column in table.columns[keys:]
    ]
    shared = [note for note in first.notes if all(note in table.notes for table in others)]
    own = [f"{name}: {note}" for name, table in tables.items() for note in table.notes if note not in shared]
    return replace(
        first,
        columns=[*first.columns[:keys], *columns],
        sections=[
            replace(heads[head], rows=list(map(across, found.values()))) for head, found in rows.items()
        ],
        notes=[*own, *shared],
        facts=[(f"{name}: {label}", text) for name, table in tables.items() for label, text in table.facts],
    )

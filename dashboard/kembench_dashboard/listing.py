"""A leaderboard's rows, and the filters and orders that choose among them.

static/board.js applies the same rules to the same rows, so that a choice needs no server.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from kembench_dashboard import cells, entries, schemes, wording
from kembench_dashboard.entries import BuildRow, Measure
from kembench_dashboard.markup import PageGrid
from kembench_dashboard.page import PageTable
from kembench_results.tables import Cell, Column, Table

NO_LEVEL = "none"
FACETS: dict[str, tuple[str, Callable[[BuildRow], str]]] = {
    "level": ("NIST level", lambda entry: str(entry.facts.level or NO_LEVEL)),
    "status": ("Status", lambda entry: entry.scheme.status),
    "security": ("Security", lambda entry: schemes.security_class(entry.facts.security)),
    "backend": ("Back end", lambda entry: entry.key.backend),
    "toolchain": ("Toolchain", lambda entry: entry.key.toolchain),
}
COST = "cost"


class Field(NamedTuple):
    """A column. One that has a `name` can be sorted by: by its `key`, or else by its cells' values."""

    column: Column
    cell: Callable[[BuildRow], Cell]
    name: str = ""
    key: Callable[[BuildRow], Any] | None = None


@dataclass(frozen=True, eq=False)
class Listed:
    """A row. `keys` hold a number for each order, or None where the row has no figure."""

    entry: BuildRow
    cells: Sequence[Cell]
    facets: Mapping[str, str]
    groups: Mapping[str, str]
    keys: Mapping[str, float | None]
    summary: str

    def cost(self, weight: int) -> float | None:
        time, size = self.keys["time"], self.entry.traffic
        if not weight:
            return time
        return None if time is None or size is None else time + weight * size

    def cost_cell(self, weight: int) -> Cell:
        """To three digits: the weight is a rough figure."""
        if not (cost := self.cost(weight)):
            return Cell()
        step = 10 ** max(math.floor(math.log10(cost)) - 2, 0)
        noisy = any(cell.mark == "noisy" and cell.value == self.keys["time"] for cell in self.cells)
        return Cell(f"{math.floor(cost / step + 0.5) * step:,}", cost, mark="noisy" if noisy else None)


class Listing:
    def __init__(self, rows: Sequence[BuildRow], fields: Sequence[Field], ranked: Measure, unit: str) -> None:
        self.fields, self.ranked, self.unit = fields, ranked, unit
        rows = sorted(rows, key=lambda entry: (wording.natural(entry.key.variant), entry.key))
        made = [[field.cell(entry) for field in fields] for entry in rows]
        keys = {"time": [entry.time(ranked) for entry in rows], "tier": _places([e.tier for e in rows])}
        for index, field in enumerate(fields):
            if field.key:
                keys[field.name] = _places(list(map(field.key, rows)))
            elif field.name:  # The one strong cell is the baseline's own change.
                keys[field.name] = [0 if row[index].strong else row[index].value for row in made]
        self.rows = [
            Listed(
                entry,
                made[index],
                {name: read(entry) for name, (_, read) in FACETS.items()},
                {"schemes": entry.scheme.name, "variants": entry.key.variant, "builds": str(index)},
                {name: values[index] for name, values in keys.items()},
                self._summary(entry),
            )
            for index, entry in enumerate(rows)
        ]

    def choose(self, state: Mapping[str, str]) -> list[Listed]:
        """Of each group, the row that is best in the chosen order. Rows without a figure come last."""
        sort, weight = state["sort"].removeprefix("-"), int(state["weight"] or 0)

        def key(row: Listed) -> float | None:
            return row.cost(weight) if sort == COST else row.keys[sort or "tier"]

        def rank(row: Listed) -> tuple[float, ...]:
            return tuple(math.inf if value is None else value for value in (key(row), row.cost(weight)))

        best: dict[str, Listed] = {}
        for row in sorted(self.rows, key=rank):
            wanted = all(state[name] in ("", value) for name, value in row.facets.items())
            if wanted and entries.matches(state["q"], *row.entry.key[:2]):
                best.setdefault(row.groups[state["rows"]], row)
        if state["sort"].startswith("-"):
            return sorted(best.values(), key=lambda row: (key(row) is None, -(key(row) or 0)))
        return list(best.values())

    @cached_property
    def markup(self) -> Markup:
        """Every row as HTML, for the script to choose from."""
        grid = PageGrid(PageTable(Table("", [field.column for field in self.fields], [])))
        return Markup("".join(grid.row(row.cells) for row in self.rows))

    @cached_property
    def data(self) -> Markup:
        """What the script needs to know of each row, as JSON."""
        colours = schemes.colours(row.entry.scheme.name for row in self.rows)
        rows = [
            {
                "facets": row.facets,
                "groups": row.groups,
                "keys": row.keys,
                "summary": row.summary,
                "size": row.entry.traffic,
                "noisy": row.entry.cell(self.ranked).mark == "noisy",
                "sound": not any(row.entry.tier[:2]),
                "colour": colours[row.entry.scheme.name],
            }
            for row in self.rows
        ]
        return htmlsafe_json_dumps(rows, separators=(",", ":"))

    def _summary(self, entry: BuildRow) -> str:
        cell, name = entry.cell(self.ranked), f"{entry.key.variant}/{entry.key.backend}"
        if cell.value is None:
            return f"{name}, which has no figure."
        size = f", and {wording.size(entry.traffic)} on the wire" if entry.traffic else ""
        caveat = cells.caveat(entry.key.variant, entry.facts.security, entry.facts.caveat)
        return f"{name}, with {cell} {self.unit} for {' + '.join(self.ranked)}{size}. {caveat}".strip()


def _places(values: Sequence[Any]) -> list[float | None]:
    """Anything that sorts, as numbers that sort alike."""
    places = {value: place for place, value in enumerate(sorted(set(values) - {None}))}
    return [places.get(value) for value in values]

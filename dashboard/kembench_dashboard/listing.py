"""A leaderboard's rows, and the filters and orders that choose among them.

static/board.js applies the same rules to the same rows, so that a choice needs no server.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from kembench_dashboard import cells, entries, fields, schemes, wording
from kembench_dashboard.entries import BuildRow, Measure
from kembench_dashboard.fields import Field
from kembench_dashboard.markup import PageGrid
from kembench_dashboard.page import PageTable
from kembench_results.tables import Cell, Table

NO_LEVEL = "none"
FACETS: dict[str, tuple[str, Callable[[BuildRow], str]]] = {
    "level": ("NIST level", lambda entry: str(entry.facts.level or NO_LEVEL)),
    "status": ("Status", lambda entry: entry.scheme.status),
    "security": ("Security", lambda entry: schemes.security_class(entry.facts.security)),
    "keychecks": ("Key checks", fields.key_checks),
    "backend": ("Back end", lambda entry: entry.key.backend),
    "toolchain": ("Toolchain", lambda entry: entry.key.toolchain),
}
COST = "cost"


@dataclass(frozen=True, eq=False)
class Listed:
    """A row. `keys` hold a number for each order, or None where the row has no figure.

    Of a group's rows, one with the least `handicap` is shown. A `folded` row is shown only on request.
    """

    entry: BuildRow
    cells: Sequence[Cell]
    facets: Mapping[str, str]
    groups: Mapping[str, str]
    keys: Mapping[str, float | None]
    summary: str
    handicap: int
    folded: bool

    def cost(self, weight: int) -> float | None:
        time, size = self.keys["time"], self.entry.traffic
        if not weight:
            return time
        return None if time is None or size is None else time + weight * size

    def cost_cell(self, weight: int) -> Cell:
        """Returns the cost to three digits, since the weight is a rough figure."""
        if not (cost := self.cost(weight)):
            return Cell()
        step = 10 ** max(math.floor(math.log10(cost)) - 2, 0)
        noisy = any(cell.mark == "noisy" and cell.value == self.keys["time"] for cell in self.cells)
        return Cell(f"{math.floor(cost / step + 0.5) * step:,}", cost, mark="noisy" if noisy else None)


class Listing:
    """The rows of one board. A `summary` has one for each scheme or parameter set, ranked like for like."""

    def __init__(
        self, builds: Sequence[BuildRow], columns: Sequence[Field], ranked: Measure, unit: str, summary: bool
    ) -> None:
        self.fields, self.ranked, self.unit = columns, ranked, unit
        alike = entries.like_for_like(builds) if summary else dict.fromkeys(builds, True)
        folded = {entry for entry in alike if summary and (entry.scratch or entry.scheme.superseded)}
        folded = folded if len(folded) < len(alike) else set()
        rows = sorted(alike, key=lambda entry: (wording.natural(entry.key.variant), entry.key))
        made = [[field.cell(entry) for field in columns] for entry in rows]
        tiers = _places([None if entry.time(ranked) is None else entry.tier for entry in rows])
        keys = {"time": [entry.time(ranked) for entry in rows], "tier": tiers}
        for index, field in enumerate(columns):
            if field.key:
                keys[field.name] = _places(list(map(field.key, rows)))
            elif field.name:  # The one strong cell is the baseline's own change.
                keys[field.name] = [0 if row[index].strong else row[index].value for row in made]
        handicaps = _places([(e.time(ranked) is None, e in folded, e.leaks, not alike[e]) for e in rows])
        self.rows = [
            Listed(
                entry,
                made[index],
                {name: read(entry) for name, (_, read) in FACETS.items()},
                {"schemes": entry.scheme.name, "variants": entry.facts.parameter_set, "builds": str(index)},
                {name: values[index] for name, values in keys.items()},
                self._summary(entry),
                int(handicaps[index] or 0),
                entry in folded,
            )
            for index, entry in enumerate(rows)
        ]

    def choose(self, state: Mapping[str, str]) -> list[Listed]:
        """Returns of each group the row that is best in the chosen order. Rows without a figure come last."""
        sort, weight = state["sort"].removeprefix("-"), int(state["weight"] or 0)

        def key(row: Listed) -> float | None:
            return row.cost(weight) if sort == COST else row.keys[sort or "tier"]

        def rank(row: Listed) -> tuple[float, ...]:
            return tuple(math.inf if value is None else value for value in (key(row), row.cost(weight)))

        def wanted(row: Listed) -> bool:
            names = {row.entry.key.variant, row.groups["variants"]}
            return (
                bool(not row.folded or state["folded"] or state["q"])
                and all(state[name] in ("", value) for name, value in row.facets.items())
                and any(entries.matches(state["q"], name, row.entry.key.backend) for name in names)
            )

        best: dict[str, Listed] = {}
        for row in sorted(filter(wanted, self.rows), key=lambda row: (row.handicap, rank(row))):
            best.setdefault(row.groups[state["rows"]], row)
        chosen = sorted(best.values(), key=rank)
        if state["sort"].startswith("-"):
            return sorted(chosen, key=lambda row: (key(row) is None, -(key(row) or 0)))
        return chosen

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
                "variant": row.entry.key.variant,
                "handicap": row.handicap,
                "folded": row.folded,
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
        cell, name = entry.cell(self.ranked), entry.key.name
        name += f", an implementation of {entry.facts.implements}" if entry.facts.implements else ""
        if entry.time(self.ranked) is None:
            return f"{name}, which has no figure to rank."
        size = f", and {wording.size(entry.traffic)} on the wire" if entry.traffic else ""
        leak = "Its timing depends on a secret. " * entry.leaks
        caveat = cells.caveat(entry.facts.parameter_set, entry.facts.security, entry.facts.caveat)
        return f"{name}, with {cell} {self.unit} for {' + '.join(self.ranked)}{size}. {leak}{caveat}".strip()


def _places(values: Sequence[Any]) -> list[float | None]:
    """Returns numbers that sort as the values do. None stays None."""
    places = {value: place for place, value in enumerate(sorted(set(values) - {None}))}
    return [places.get(value) for value in values]

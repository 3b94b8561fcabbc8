"""Stored results, regrouped as the rows of a leaderboard: one entry for each build of each run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from kembench_dashboard import cells, schemes
from kembench_results import analysis
from kembench_results.analysis import Ratio
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import KEM_OPERATIONS as KEM_OPERATIONS
from kembench_results.format.model import Method, Unit
from kembench_results.store import StoredResult
from kembench_results.tables import Cell

# One operation, or several whose medians are added.
Measure = tuple[str, ...]

EXCHANGE: Measure = ("encaps", "decaps")


class Key(NamedTuple):
    variant: str
    backend: str
    toolchain: str

    def __str__(self) -> str:
        return "/".join(self)


@dataclass(eq=False)
class BuildRow:
    """A run never changes, so an entry keeps the cells and the ratios that it has made."""

    key: Key
    results: dict[str, StoredResult]
    _cells: dict[Measure, Cell] = field(default_factory=dict)
    _ratios: dict[Measure, Ratio | None] = field(default_factory=dict)

    @cached_property
    def facts(self) -> StoredResult:
        """Any result will do for what the run, the variant and the build say."""
        return next(iter(self.results.values()))

    @cached_property
    def names(self) -> tuple[Cell, Cell, Cell]:
        """The variant with its caveat, the back end and the toolchain."""
        return cells.names(self.facts)

    @cached_property
    def checks(self) -> Cell:
        return cells.checks(self.facts.checks.items(), cells.evidence(self.facts))

    @cached_property
    def scheme(self) -> schemes.Scheme:
        return schemes.of(self.key.variant, self.facts.borrowed)

    @property
    def tier(self) -> tuple[bool, bool, int]:
        return schemes.tier(self.scheme, self.facts.security, self.facts.level)

    @property
    def traffic(self) -> int | None:
        """Public key plus ciphertext."""
        pk, ct = self.facts.pk, self.facts.ct
        return None if pk is None or ct is None else pk + ct

    @property
    def baseline(self) -> Key | None:
        """The variant's own baseline, built the same way."""
        place = BuildKey(*self.key).baseline(self.facts.baseline)
        return Key(*place[:3]) if place else None

    def parts(self, measure: Measure) -> list[StoredResult]:
        return [self.results[operation] for operation in measure if operation in self.results]

    def unit(self, measure: Measure) -> Unit | None:
        return next((result.unit for result in self.parts(measure)), None)

    def cell(self, measure: Measure) -> Cell:
        if measure not in self._cells:
            self._cells[measure] = cells.time([self.results.get(operation) for operation in measure])
        return self._cells[measure]

    def time(self, measure: Measure) -> float | None:
        return self.cell(measure).value

    def ratio(self, base: "BuildRow", measure: Measure, method: Method) -> Ratio | None:
        """Against a build of the same run, paired by launch."""
        assert base.facts.run == self.facts.run
        if base.key != self.baseline:
            return self._ratio(base, measure, method)
        if measure not in self._ratios:
            self._ratios[measure] = self._ratio(base, measure, method)
        return self._ratios[measure]

    def _ratio(self, base: "BuildRow", measure: Measure, method: Method) -> Ratio | None:
        if self.time(measure) is None or base.time(measure) is None:
            return None
        if self.unit(measure) != base.unit(measure):
            return None
        top, bottom = ([result.figures for result in side.parts(measure)] for side in (self, base))
        return analysis.ratio(top, bottom, method)


def entries(results: Iterable[StoredResult]) -> list[BuildRow]:
    """The builds of other revisions come before the working tree's."""
    found: dict[tuple[str, int], BuildRow] = {}
    for result in sorted(results, key=lambda result: not result.revision):
        if (place := (result.run, result.build)) not in found:
            found[place] = BuildRow(Key(result.variant, result.backend, result.toolchain), {})
        found[place].results[result.operation] = result
    return list(found.values())


def holding(candidates: Iterable[BuildRow], operations: Sequence[str]) -> list[BuildRow]:
    return [entry for entry in candidates if any(operation in entry.results for operation in operations)]


def usual_unit(candidates: Iterable[BuildRow], measure: Measure) -> str:
    units = [entry.unit(measure) or "" for entry in candidates]
    return max(sorted(set(units)), key=units.count, default="")


def against(entry: BuildRow, base: BuildRow | None, measure: Measure, method: Method) -> Cell:
    """The change from `base`, which is None if it was not in the entry's run."""
    if base is None:
        return Cell(
            "other run", tone="muted", notes=("Not measured in one run with the baseline, so no ratio.",)
        )
    return cells.change(entry.ratio(base, measure, method))


def operations_of(candidates: Iterable[BuildRow]) -> list[str]:
    """A KEM's three first."""
    found = dict.fromkeys(operation for entry in candidates for operation in entry.results)
    return sorted(found, key=lambda name: KEM_OPERATIONS.index(name) if name in KEM_OPERATIONS else 3)


def title(measure: Measure) -> str:
    text = " + ".join(measure)
    return text.capitalize() if set(measure) <= set(KEM_OPERATIONS) else text


def matches(search: str, variant: str, backend: str) -> bool:
    """Every word must occur in `variant/backend`; one with a wildcard must match as a selector does."""
    if not search:
        return True
    name, variant = f"{variant}/{backend}".lower(), variant.lower()
    return all(
        fnmatchcase(name if "/" in word else variant, word) if set(word) & set("*?[") else word in name
        for word in search.lower().split()
    )

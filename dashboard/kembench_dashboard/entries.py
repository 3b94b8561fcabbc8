"""Stored results, regrouped as the rows of a leaderboard: one entry for each build of each run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NamedTuple

from kembench_dashboard import cells
from kembench_results import analysis
from kembench_results.analysis import Ratio
from kembench_results.analysis.baselines import Place
from kembench_results.format.model import Method, Unit
from kembench_results.store import StoredResult
from kembench_results.tables import Cell

# One operation, or several whose medians are added.
Measure = tuple[str, ...]

KEM_OPERATIONS = ("keygen", "encaps", "decaps")
EXCHANGE: Measure = ("encaps", "decaps")


class Key(NamedTuple):
    variant: str
    backend: str
    toolchain: str

    def __str__(self) -> str:
        return "/".join(self)


@dataclass(eq=False)
class Contender:
    """A run never changes, so an entry keeps the cells and the ratios that it has made."""

    key: Key
    results: dict[str, StoredResult]
    peers: dict[Key, "Contender"] = field(repr=False)  # The entries of the same run.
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
    def sizes(self) -> tuple[Cell, Cell]:
        return cells.number(self.facts.pk), cells.number(self.facts.ct)

    @property
    def traffic(self) -> int | None:
        """Public key plus ciphertext."""
        pk, ct = self.facts.pk, self.facts.ct
        return None if pk is None or ct is None else pk + ct

    @property
    def baseline(self) -> "Contender | None":
        """The variant's own baseline, built the same way in the same run."""
        place = Place(*self.key).baseline(self.facts.baseline)
        return self.peers.get(Key(*place[:3])) if place else None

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

    def ratio(self, base: "Contender", measure: Measure, method: Method) -> Ratio | None:
        """Against a peer, paired by launch."""
        assert base.peers is self.peers
        if base is not self.baseline:
            return self._ratio(base, measure, method)
        if measure not in self._ratios:
            self._ratios[measure] = self._ratio(base, measure, method)
        return self._ratios[measure]

    def _ratio(self, base: "Contender", measure: Measure, method: Method) -> Ratio | None:
        if self.time(measure) is None or base.time(measure) is None:
            return None
        if self.unit(measure) != base.unit(measure):
            return None
        top, bottom = ([result.figures for result in side.parts(measure)] for side in (self, base))
        return analysis.ratio(top, bottom, method)


def entries(results: Iterable[StoredResult]) -> list[Contender]:
    """Of several revisions of a build in one run the working tree's counts, or else the last."""
    runs: dict[str, dict[Key, Contender]] = {}
    for result in sorted(results, key=lambda result: not result.revision):
        peers = runs.setdefault(result.run, {})
        key = Key(result.variant, result.backend, result.toolchain)
        entry = peers.get(key)
        if entry is None or next(iter(entry.results.values())).revision != result.revision:
            entry = peers[key] = Contender(key, {}, peers)
        entry.results[result.operation] = result
    return [entry for peers in runs.values() for entry in peers.values()]


def newest(candidates: Iterable[Contender], operations: Sequence[str]) -> list[Contender]:
    """For each build, the newest entry among those that have the most of `operations`.

    A row never mixes runs, and an import never displaces a measurement.
    """
    chosen: dict[tuple[object, ...], tuple[tuple[object, ...], Contender]] = {}
    for entry in candidates:
        if held := sum(operation in entry.results for operation in operations):
            facts = entry.facts
            series, rank = (
                (facts.machine, facts.origin, facts.source, entry.key),
                (held, facts.created, facts.run),
            )
            if series not in chosen or rank > chosen[series][0]:
                chosen[series] = rank, entry
    return [entry for _, entry in chosen.values()]


def operations_of(candidates: Iterable[Contender]) -> list[str]:
    """A KEM's three first."""
    found = dict.fromkeys(operation for entry in candidates for operation in entry.results)
    return sorted(found, key=lambda name: KEM_OPERATIONS.index(name) if name in KEM_OPERATIONS else 3)


def title(measure: Measure) -> str:
    text = " + ".join(measure)
    return text.capitalize() if set(measure) <= set(KEM_OPERATIONS) else text


def matches(search: str, variant: str, backend: str) -> bool:
    """Every word must occur in `variant/backend`; one with a wildcard must match as a selector does."""
    name, variant = f"{variant}/{backend}".lower(), variant.lower()
    return all(
        fnmatchcase(name if "/" in word else variant, word) if set(word) & set("*?[") else word in name
        for word in search.lower().split()
    )

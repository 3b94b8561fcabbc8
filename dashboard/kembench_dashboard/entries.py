"""Stored results, regrouped as the rows of a leaderboard: one entry for each build of each run."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import cast

from kembench_dashboard import cells, schemes
from kembench_results import analysis
from kembench_results.analysis import Ratio
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import KEM_OPERATIONS as KEM_OPERATIONS
from kembench_results.format.model import Method, Unit
from kembench_results.format.work import CHECKED, PLAIN, work
from kembench_results.store import StoredResult
from kembench_results.store.ranking import OWN_TREE
from kembench_results.tables import Cell
from kembench_results.tables.cells import BOTH_CHECK, OTHER_WORK
from kembench_results.values import changed

# One operation, or several whose medians are added.
Measure = tuple[str, ...]

EXCHANGE: Measure = ("encaps", "decaps")


# The units of time that a board offers: each one's name in a table, and its length in nanoseconds.
TIME_UNITS = {"us": ("\N{MICRO SIGN}s", 1000), "ns": ("ns", 1)}
OURS = "kembench"


@dataclass(eq=False)
class BuildRow:
    """One build's results in one run. A run never changes, so it keeps the cells and ratios that it makes."""

    key: BuildKey
    results: dict[str, StoredResult]
    measured: "BuildRow | None" = None  # The same in the run's own unit, if this was converted.
    _cells: dict[Measure, Cell] = field(default_factory=dict)
    _ratios: dict[Measure, Ratio | None] = field(default_factory=dict)

    @property
    def label(self) -> str:
        """`VARIANT/BACKEND/TOOLCHAIN`, as the parameter `baseline` takes it."""
        return f"{self.key.name}/{self.key.toolchain}"

    @cached_property
    def facts(self) -> StoredResult:
        """One of its results, for what they all say of the run, the variant and the build."""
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
        return schemes.of(self.facts.parameter_set, self.facts.borrowed)

    @cached_property
    def leaks(self) -> bool:
        return any(result.constant_time == "leak" for result in self.results.values())

    @property
    def tier(self) -> tuple[bool, bool, int]:
        return schemes.tier(self.scheme, self.facts.security, self.facts.level, self.leaks)

    @property
    def ours(self) -> bool:
        return self.facts.origin != "imported" and schemes.is_ours(self.key.variant, self.key.backend)

    @property
    def implementation(self) -> str:
        """Whose code it is, and which of their back ends, less the words that the project's name has."""
        if self.ours:
            return f"{OURS} {self.key.backend}"
        name, backend = str(self.facts.upstream or ""), self.key.backend
        if not name:
            return f"{self.key.variant} {backend}" if self.facts.implements else backend
        rest = (word for word in backend.split("-") if not re.search(rf"\b{re.escape(word)}\b", name, re.I))
        return f"{name} {'-'.join(rest)}".strip()

    @property
    def scratch(self) -> bool:
        """Whether it was built to judge a change, or is a user's code that a reader could not find."""
        facts, commit = self.facts, self.facts.project
        if facts.merit < OWN_TREE:
            return True
        if facts.origin != "measured" or facts.variant in schemes.catalog():
            return False
        published = any(source and source.repository for source in (commit, facts.upstream))
        return bool(commit and commit.dirty) or not (facts.implements or published)

    @cached_property
    def checked(self) -> "BuildRow | None":
        """The build as it checks its keys inside the timed calls, or None if it cannot."""
        if not self.results.keys() >= PLAIN.keys():
            return self if self.facts.validates_inputs else None
        results = self.results | {plain: self.results[checked] for plain, checked in CHECKED.items()}
        results = {name: result._replace(validates_inputs=True) for name, result in results.items()}
        return BuildRow(self.key, results, self.measured and self.measured.checked)

    def work(self, measure: Measure) -> list[str]:
        return [work(operation, self.facts.validates_inputs) for operation in measure]

    def in_unit(self, unit: str, measure: Measure) -> "BuildRow | None":
        """Returns the build with those operations in a unit, or None if they cannot be converted."""
        if self.unit(measure) == unit:
            return self
        timed = [part for part in self.parts(measure) if part.median is not None]
        if unit not in TIME_UNITS or any(part.ns_median is None for part in timed):
            return None
        name, length = TIME_UNITS[unit]

        def converted(result: StoredResult) -> StoredResult:
            median, low, high = (
                ns and ns / length for ns in (result.ns_median, result.ns_low, result.ns_high)
            )
            return result._replace(unit=cast(Unit, name), median=median, ci_low=low, ci_high=high)

        return BuildRow(self.key, {name: converted(result) for name, result in self.results.items()}, self)

    @property
    def traffic(self) -> int | None:
        """Public key plus ciphertext."""
        pk, ct = self.facts.pk, self.facts.ct
        return None if pk is None or ct is None else pk + ct

    @property
    def baseline(self) -> BuildKey | None:
        """The variant's own baseline, built the same way."""
        return self.key.baseline(self.facts.baseline)

    def parts(self, measure: Measure) -> list[StoredResult]:
        return [self.results[operation] for operation in measure if operation in self.results]

    def unit(self, measure: Measure) -> Unit | None:
        return next((result.unit for result in self.parts(measure)), None)

    def cell(self, measure: Measure) -> Cell:
        if measure not in self._cells:
            self._cells[measure] = cells.time([self.results.get(operation) for operation in measure])
        return self._cells[measure]

    def time(self, measure: Measure) -> float | None:
        """Returns the figure to rank by. An operation that costs no more than an empty call has none."""
        return None if any(part.empty for part in self.parts(measure)) else self.cell(measure).value

    def ratio(self, base: "BuildRow", measure: Measure, method: Method) -> Ratio | None:
        """Returns the ratio to a build of the same run, paired by launch."""
        assert base.facts.run == self.facts.run
        if self.measured or base.measured:
            return (self.measured or self).ratio(base.measured or base, measure, method)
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
    """Groups results by build. Those of other revisions come before the working tree's."""
    found: dict[tuple[str, int], BuildRow] = {}
    for result in sorted(results, key=lambda result: not result.revision):
        if (place := (result.run, result.build)) not in found:
            found[place] = BuildRow(BuildKey(result.variant, result.backend, result.toolchain), {})
        found[place].results[result.operation] = result
    # One that was timed only with its key checks stands as a build that makes them.
    return [each if each.parts(EXCHANGE) else each.checked or each for each in found.values()]


def holding(candidates: Iterable[BuildRow], operations: Sequence[str]) -> list[BuildRow]:
    return [entry for entry in candidates if any(operation in entry.results for operation in operations)]


def usual_unit(candidates: Iterable[BuildRow], measure: Measure) -> str:
    units = [entry.unit(measure) or "" for entry in candidates]
    return max(sorted(set(units)), key=units.count, default="")


def units_of(candidates: Sequence[BuildRow], measure: Measure) -> dict[str, str]:
    """Returns the units in which builds can be ranked, with their names. The usual one is first."""
    found = [usual_unit(candidates, measure), *sorted({entry.unit(measure) or "" for entry in candidates})]
    timed = any(part.ns_median is not None for entry in candidates for part in entry.parts(measure))
    return {unit: unit for unit in found} | ({"us": TIME_UNITS["us"][0]} if timed else {})


def against(entry: BuildRow, base: BuildRow | None, measure: Measure, method: Method) -> Cell:
    """Returns the change from `base` for the same work. `base` is None if it was not in the entry's run."""
    if base is None:
        return Cell(
            "other run", tone="muted", notes=("Not measured in one run with the baseline, so no ratio.",)
        )
    if entry.work(measure) == base.work(measure):
        return cells.change(entry.ratio(base, measure, method))
    if not (entry.checked and base.checked):
        return OTHER_WORK
    cell = cells.change(entry.checked.ratio(base.checked, measure, method))
    return cell if entry.facts.validates_inputs else changed(cell, notes=(BOTH_CHECK,))


def like_for_like(builds: Iterable[BuildRow]) -> dict[BuildRow, bool]:
    """Returns the builds as a board ranks them, each with whether it does the work of its set's ranking.

    Where a build of a parameter set checks keys, the others are taken with their key checks too. If the
    fastest of them has none to show, the set is ranked without.
    """
    sets: dict[str, list[BuildRow]] = defaultdict(list)
    for entry in builds:
        sets[entry.facts.parameter_set].append(entry)
    ranked = {}
    for own in sets.values():
        timed = sorted((e for e in own if e.time(EXCHANGE) is not None), key=lambda e: e.time(EXCHANGE) or 0)
        plain = next((entry for entry in timed if not entry.facts.validates_inputs), None)
        checking = any(e.facts.validates_inputs for e in timed) and (plain is None or bool(plain.checked))
        for entry in own:
            shown = (entry.checked or entry) if checking else entry
            ranked[shown] = shown.facts.validates_inputs == checking
    return ranked


def operations_of(candidates: Iterable[BuildRow]) -> list[str]:
    """Returns the operations that any of the builds has, a KEM's three first."""
    found = dict.fromkeys(operation for entry in candidates for operation in entry.results)
    return sorted(found, key=lambda name: KEM_OPERATIONS.index(name) if name in KEM_OPERATIONS else 3)


def title(measure: Measure) -> str:
    text = " + ".join(measure)
    return text.capitalize() if set(measure) <= set(KEM_OPERATIONS) else text


def matches(search: str, variant: str, backend: str) -> bool:
    """Returns whether every word occurs in `variant/backend` or, with a wildcard, matches as a selector."""
    if not search:
        return True
    name, variant = f"{variant}/{backend}".lower(), variant.lower()
    return all(
        fnmatchcase(name if "/" in word else variant, word) if set(word) & set("*?[") else word in name
        for word in search.lower().split()
    )

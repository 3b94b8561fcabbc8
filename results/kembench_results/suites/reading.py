"""Looks up a suite's quantities in a run."""

from dataclasses import dataclass, replace

from kembench_results.analysis import Ratio, Result
from kembench_results.format.model import Build
from kembench_results.suites import published
from kembench_results.suites.expansion import Formula
from kembench_results.suites.quantity import Choice, Quantity, Term, terms
from kembench_results.suites.suite import Suite
from kembench_results.tables import Cell, cells
from kembench_results.tables.view import RunView, Setting

IN_BYTES = ("pk", "sk", "ct", "ss", "-tx", "bytes")


@dataclass(frozen=True)
class Reading:
    """A quantity's value with the rows that add up to it, or else the cell that says why there is none."""

    value: float = 0
    unit: str = ""
    results: tuple[Result, ...] = ()
    absent: Cell | None = None

    @property
    def noisy(self) -> bool:
        return any(result.figures.status == "noisy" for result in self.results)


def settings(suite: Suite, view: RunView) -> list[Setting]:
    """The back ends and toolchains for which the run can fill the suite's tables."""
    wanted = {(t.variant, t.name) for e in suite.formulas for t in terms(e.head) if not t.backend}
    found = (r.build for r in view.results if (r.build.variant.lower(), r.row.operation.lower()) in wanted)
    chosen = list(dict.fromkeys(map(Setting.of, found)))
    # Where every cell names its back end, only the toolchain is left to choose.
    return chosen or list({setting[1:]: setting for setting in reversed(view.settings)}.values())[::-1]


class Reader:
    def __init__(self, suite: Suite, view: RunView, setting: Setting) -> None:
        self.suite, self.view, self.setting = suite, view, setting
        self.is_paper = view is suite.paper
        self._builds: dict[tuple[str, str], Build] = {
            (build.variant.lower(), build.backend.lower()): build
            for build in view.run.builds
            if Setting.of(build)[1:] == setting[1:]
        }
        self._operations = {result.row.operation.lower(): result.row.operation for result in view.results}

    @classmethod
    def of_paper(cls, suite: Suite) -> "Reader | None":
        return cls(suite, suite.paper, published.setting(suite.file)) if suite.paper else None

    def build(self, term: Term) -> Build | None:
        return self._builds.get((term.variant, term.backend or self.setting.backend.lower()))

    def head(self, formula: Formula) -> Reading:
        return self._read(self._own(formula).head, formula)

    def base(self, formula: Formula) -> Reading | None:
        """None where there is nothing to compare with, as in the baseline's own row."""
        formula = self._own(formula)
        base = formula.base or self._own_baseline(formula.head)
        return self._read(base, formula) if base and base != formula.head else None

    def ratio(
        self, formula: Formula, head: Reading, base: Reading | None, comparisons: int = 1
    ) -> Ratio | None:
        if base is None or head.absent or base.absent or not base.value:
            return None
        if formula.spec.statistic == "median":
            return self.view.ratio(head.results, base.results, comparisons)
        comparable = head.unit == base.unit or formula.spec.statistic == "size"
        return Ratio(head.value / base.value, None, None, head.noisy or base.noisy) if comparable else None

    def security_notes(self, formula: Formula) -> tuple[str, ...]:
        builds = filter(None, map(self.build, terms(formula.head)))
        notes = (
            note for build in builds for note in cells.security_notes(self.view.run.variants[build.variant])
        )
        return tuple(dict.fromkeys(notes))

    def _own(self, formula: Formula) -> Formula:
        return formula.printed if self.is_paper and formula.printed else formula

    def _own_baseline(self, head: Quantity) -> Quantity:
        base = []
        for term in head:
            build = self.build(term) if isinstance(term, Term) else None
            name = self.view.run.variants[build.variant].baseline if build else None
            if not name or not isinstance(term, Term):
                return ()
            base.append(replace(term, variant=name.lower()))
        return tuple(base)

    def _read(self, quantity: Quantity, formula: Formula) -> Reading:
        parts = [self._part(part, formula) for part in quantity]
        return _obstacle(parts) or Reading(
            sum(part.value for part in parts), parts[0].unit, tuple(r for part in parts for r in part.results)
        )

    def _part(self, part: Term | Choice, formula: Formula) -> Reading:
        if isinstance(part, Choice):
            options = [self._read(option, formula) for option in part.options]
            pick = min if part.function == "min" else max
            return _obstacle(options) or pick(options, key=lambda option: option.value)
        reading = self._size(part) if formula.spec.statistic == "size" else self._time(part, formula)
        why = (self.suite.file.extras[formula.spec.extra],) if formula.spec.extra else ()
        return reading or Reading(absent=replace(cells.MISSING, notes=why))

    def _size(self, term: Term) -> Reading | None:
        """Back ends give the same bytes, so any of the variant's will do."""
        others = (build for (variant, _), build in self._builds.items() if variant == term.variant)
        for build in filter(None, (self.build(term), *others)):
            sizes = self.view.run.variants[build.variant].sizes
            known = (sizes.model_dump() if sizes else {}) | build.facts
            if term.name in known:
                return Reading(known[term.name], "bytes" if term.name.endswith(IN_BYTES) else "")
        return None

    def _time(self, term: Term, formula: Formula) -> Reading | None:
        build = self.build(term)
        if build is None:
            return None
        # A build that never loaded may have one row for all its operations.
        names = (self._operations.get(term.name, ""), "all")
        result = next(
            filter(None, (self.view.find(build.variant, Setting.of(build), n) for n in names)), None
        )
        if result is None:
            return None
        absent = cells.absent(result.figures)
        if absent:
            return Reading(absent=replace(absent, row=self.view.index(result)))
        value = getattr(result.figures, formula.spec.statistic)
        return None if value is None else Reading(value, result.figures.unit, (result,))


def _obstacle(parts: list[Reading]) -> Reading | None:
    """Why these readings cannot be added or compared."""
    units = sorted({part.unit for part in parts if part.results})
    mixed = Reading(absent=replace(cells.MISSING, notes=(f"Cannot combine {' with '.join(units)}.",)))
    return next((part for part in parts if part.absent), mixed if len(units) > 1 else None)

"""Looks up a suite's quantities in a run."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

from kembench_results.analysis import Ratio, Result, shares
from kembench_results.format.model import Build, Variant
from kembench_results.suites import published
from kembench_results.suites.expansion import Formula
from kembench_results.suites.quantity import Choice, Quantity, Term, terms
from kembench_results.suites.schema import Quoted
from kembench_results.suites.suite import Suite
from kembench_results.tables import Cell, cells
from kembench_results.tables.number_format import NANOSECONDS
from kembench_results.tables.view import RunView, Setting, scaled
from kembench_results.values import changed, immutable

IN_BYTES = ("pk", "sk", "ct", "ss", "-tx", "bytes")


@immutable
class Reading:
    """A quantity's value with the rows that add up to it, or else the cell that says why there is none."""

    value: float = 0
    unit: str = ""
    results: tuple[Result, ...] = ()
    absent: Cell | None = None
    error: float | None = None  # Half its interval.
    noise: float = 0  # What to round it to.
    quoted: bool = False

    @property
    def noisy(self) -> bool:
        return any(result.figures.status == "noisy" for result in self.results)

    def scaled(self, factor: float) -> "Reading":
        return changed(
            self,
            value=self.value * factor,
            results=tuple(scaled(result, factor) for result in self.results),
            error=self.error and self.error * abs(factor),
            noise=self.noise * abs(factor),
        )


def settings(suite: Suite, view: RunView) -> list[Setting]:
    """The back ends and toolchains for which the run can fill the suite's tables."""
    every = suite.terms
    wanted = {(term.variant, term.name) for term in every if not term.backend}
    # A library that is there only because a cell names it is no setting of its own.
    guests = {(t.variant, t.backend) for t in every if t.backend and t.backend not in suite.file.backends}
    asked = (r for r in view.results if (r.build.variant.lower(), r.row.operation.lower()) in wanted)
    found = [r for r in asked if (r.build.variant, r.build.backend) not in guests]
    # Nor is a back end that the machine cannot run, unless there is no other.
    found = [r for r in found if r.row.failure != "unsupported"] or found
    chosen = list(dict.fromkeys(Setting.of(r.build) for r in found))
    order = {backend: place for place, backend in enumerate(suite.file.backends)}
    chains = list(dict.fromkeys(setting[1:] for setting in chosen))
    chosen.sort(key=lambda each: (order.get(each.backend.lower(), len(order)), chains.index(each[1:])))
    # Where every cell names its back end, only the toolchain is left to choose.
    return chosen or list({setting[1:]: setting for setting in reversed(view.settings)}.values())[::-1]


class Reader:
    def __init__(self, suite: Suite, view: RunView, setting: Setting) -> None:
        self.suite, self.view, self.setting = suite, view, setting
        self.is_paper = view is suite.paper
        self._builds: dict[tuple[str, str], Build] = {
            (build.variant.lower(), build.backend.lower()): build
            for build in view.run.builds
            if (build.toolchain.name, build.revision) == setting[1:]
        }
        self._by_variant: dict[str, list[Build]] = {}
        for (variant, _), build in self._builds.items():
            self._by_variant.setdefault(variant, []).append(build)
        self._backend = setting.backend.lower()
        self._terms: dict[tuple[object, ...], Reading] = {}
        self._notes: dict[tuple[str, str], tuple[str, ...]] = {}
        # By identity, since a formula is slow to hash. Holding it keeps its id from being used again.
        self._heads: dict[int, tuple[Formula, Reading]] = {}

    @cached_property
    def extras(self) -> list[str]:
        """The suite's optional parts that the run has measured."""
        return self.suite.extras_in(self.view.run)

    @classmethod
    def of_paper(cls, suite: Suite) -> "Reader | None":
        return cls(suite, suite.paper, published.setting(suite.file)) if suite.paper else None

    def build(self, term: Term) -> Build | None:
        term = self._mapped(term)
        return self._builds.get((term.variant, term.backend or self._backend))

    def _mapped(self, term: Term) -> Term:
        return term if self.is_paper else self.suite.built_as(term)

    def by_backend(self, formulas: Sequence[Formula]) -> bool:
        """Whether any of the formulas depends on the back end that is being shown."""
        varying = (formula for formula in formulas if formula.spec.statistic != "size")
        return any(not term.backend for formula in varying for term in self.suite.built(formula.head))

    def head(self, formula: Formula) -> Reading:
        if (key := id(formula)) not in self._heads:
            self._heads[key] = formula, self._read(self._own(formula).head, formula)
        return self._heads[key][1]

    def base(self, formula: Formula) -> Reading | None:
        """Reads what the formula is compared with. In the baseline's own row that is None."""
        formula = self._own(formula)
        base = formula.base or self._own_baseline(formula.head)
        return self._read(base, formula) if base and base != formula.head else None

    def ratio(
        self, formula: Formula, head: Reading, base: Reading | None, comparisons: int = 1
    ) -> Ratio | None:
        if base is None or head.absent or base.absent or not base.value:
            return None
        statistic = formula.spec.statistic
        if (head.quoted or base.quoted) and statistic != "size":
            return None  # They are from other machines.
        if statistic in ("median", "mean") and not formula.spec.part:
            return self.view.ratio(
                head.results, base.results, comparisons, "mean" if statistic == "mean" else "median"
            )
        if head.unit != base.unit and statistic != "size":
            return None
        value = head.value / base.value
        if head.error is None or base.error is None:
            return Ratio(value, None, None, head.noisy or base.noisy)
        error = (head.error + abs(value) * base.error) / abs(base.value)
        return Ratio(value, value - error, value + error, head.noisy or base.noisy)

    def notes(self, formula: Formula) -> tuple[str, ...]:
        """What goes with the formula's figures: security, the builds' notes, or a quotation's source."""
        if len(formula.head) == 1 and isinstance(formula.head[0], Term):
            return self._notes_on(formula.head[0])
        return tuple(dict.fromkeys(note for term in terms(formula.head) for note in self._notes_on(term)))

    def variants(self, formulas: Iterable[Formula]) -> dict[str, Variant]:
        """Returns the run's variants that the formulas show, by their names as shown."""
        builds = filter(None, (self.build(term) for formula in formulas for term in terms(formula.head)))
        return {self.view.name(build.variant): self.view.run.variants[build.variant] for build in builds}

    def _notes_on(self, term: Term) -> tuple[str, ...]:
        if (key := (term.variant, term.backend)) not in self._notes:
            notes: tuple[str, ...] = ()
            if quoted := self.suite.file.quoted.get(term.variant):
                machine = f", measured on {quoted.machine}" if quoted.machine else ""
                notes = (f"From {quoted.source}{machine}. {cells.sentence(quoted.note)}".strip(),)
            elif build := self.build(term):
                notes = cells.security_notes(self.view.run.variants[build.variant]) + cells.build_notes(build)
            self._notes[key] = tuple(dict.fromkeys(notes))
        return self._notes[key]

    def _own(self, formula: Formula) -> Formula:
        return formula.printed if self.is_paper and formula.printed else formula

    def _own_baseline(self, head: Quantity) -> Quantity:
        base = []
        for term in head:
            build = self.build(term) if isinstance(term, Term) else None
            name = self.view.run.variants[build.variant].baseline if build else None
            if not name or not isinstance(term, Term):
                return ()
            base.append(changed(term, variant=name.lower()))
        return tuple(base)

    def _read(self, quantity: Quantity, formula: Formula) -> Reading:
        if len(quantity) == 1:
            return self._part(quantity[0], formula)
        parts = [self._part(part, formula) for part in quantity]
        errors = [part.error for part in parts if part.error is not None]
        return _obstacle(parts) or Reading(
            sum(part.value for part in parts),
            parts[0].unit,
            tuple(result for part in parts for result in part.results),
            error=sum(errors) if len(errors) == len(parts) else None,
            noise=sum(part.noise for part in parts),
            quoted=parts[0].quoted,
        )

    def _part(self, part: Term | Choice, formula: Formula) -> Reading:
        if isinstance(part, Choice):
            options = [self._read(option, formula) for option in part.options]
            pick = min if part.function == "min" else max
            reading = _obstacle(options) or pick(options, key=lambda option: option.value)
        else:
            spec = formula.spec
            rate = spec.show == "rate"
            key = part.variant, part.backend, part.name, spec.statistic, spec.part, spec.extra, rate
            if key not in self._terms:
                why = (self.suite.file.extras[spec.extra],) if spec.extra else ()
                found = self._term(part, formula)
                self._terms[key] = found or Reading(absent=changed(cells.MISSING, notes=why))
            reading = self._terms[key]
        return reading if part.factor == 1 else reading.scaled(part.factor)

    def _term(self, term: Term, formula: Formula) -> Reading | None:
        statistic = formula.spec.statistic
        if quoted := self.suite.file.quoted.get(term.variant):
            return _quotation(quoted, term.name, formula)
        if statistic == "size":
            return self._size(term)
        if (build := self.build(term)) is None:
            return None
        if statistic in ("stack", "code"):
            size = build.code_bytes if statistic == "code" else build.stack_bytes.get(term.name)
            return None if size is None else Reading(size, "bytes")
        view = self.view.in_time if formula.spec.show == "rate" else self.view
        reading = self._time(view, build, term.name, "median" if statistic == "share" else statistic)
        if reading and not reading.absent and formula.spec.part:
            return _part_of(reading, formula)
        return reading

    def _size(self, term: Term) -> Reading | None:
        """Reads a size from any build of the variant, since back ends give the same bytes."""
        wanted = self._mapped(term).variant
        if term.name.endswith("-calls") and self.view.run.environment.kembench.startswith("0.1."):
            return None  # That release declared these counts, so they would confirm any claim.
        for build in filter(None, [self.build(term), *self._by_variant.get(wanted, ())]):
            variant = self.view.run.variants[build.variant]
            for known in (build.facts, variant.estimates, vars(variant.sizes) if variant.sizes else {}):
                if term.name in known:
                    return Reading(known[term.name], "bytes" if term.name.endswith(IN_BYTES) else "")
        return None

    def _time(self, view: RunView, build: Build, operation: str, statistic: str) -> Reading | None:
        # A build that never loaded may have one row for all its operations.
        find = partial(view.find, build.variant, Setting.of(build))
        result = find(self.view.operations.get(operation, "")) or find("all")
        if result is None:
            return None
        absent = cells.absent(result.figures)
        if absent:
            return Reading(absent=changed(absent, row=self.view.index(result)))
        figures = result.figures
        if (value := getattr(figures, statistic)) is None:
            return None
        error, noise = cells.error_of(figures, statistic), cells.noise_of(figures, statistic)
        return Reading(value, figures.unit, (result,), error=error, noise=noise)


def _quotation(quoted: Quoted, name: str, formula: Formula) -> Reading:
    statistic = formula.spec.statistic
    if statistic == "size" and name in quoted.sizes:
        return Reading(quoted.sizes[name], "bytes" if name.endswith(IN_BYTES) else "", quoted=True)
    if statistic == "median" and name in quoted.times and not formula.spec.part:
        unit = "ns" if quoted.unit in NANOSECONDS else quoted.unit
        return Reading(quoted.times[name] * NANOSECONDS.get(quoted.unit, 1), unit, quoted=True)
    return Reading(absent=Cell())


def _part_of(whole: Reading, formula: Formula) -> Reading | None:
    """The share of an operation that its profile gives to one part: in percent, or as a time."""
    [result] = whole.results
    for share in shares.by_part(result.build, result.row.operation):
        if share.part == formula.spec.part and formula.spec.statistic == "share":
            return Reading(100 * share.value, "%", error=100 * share.error, noise=100 * share.error)
        if share.part == formula.spec.part:
            error = whole.value * share.error + share.value * whole.noise
            return changed(whole, value=whole.value * share.value, error=error, noise=error)
    return None


def _obstacle(parts: list[Reading]) -> Reading | None:
    """Why these readings cannot be added or compared."""
    kinds = sorted(
        {"quoted figures" if part.quoted else part.unit for part in parts if part.results or part.quoted}
    )
    mixed = Reading(absent=changed(cells.MISSING, notes=(f"Cannot combine {' with '.join(kinds)}.",)))
    return next((part for part in parts if part.absent), mixed if len(kinds) > 1 else None)

"""Expands a suite's repetitions and placeholders into plain grids and cases. Faults raise ValueError."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, product
from typing import Any, TypeVar

from kembench_results.analysis import shares
from kembench_results.render import tex
from kembench_results.render.table_data import Cell, Column, Style
from kembench_results.suites import quantity
from kembench_results.suites.quantity import Quantity
from kembench_results.suites.schema import (
    STATISTICS,
    ClaimSpec,
    ColumnSpec,
    Layer,
    NumberSpec,
    RowSpec,
    Spec,
    SuiteFile,
    TableSpec,
)

MAX_CELLS = 10_000
MAX_TERMS = 30_000
MAX_TEXT = 2000
MAX_CHARACTERS = 3_000_000
COMPARISONS = ("value+change", "change", "improvement", "ratio", "speedup", "difference")
RATIOS = ("change", "improvement", "ratio", "speedup")

_PLACEHOLDER = re.compile(r"\{([A-Za-z][\w-]*)\}")
_SPEC_KEYS = frozenset(Spec.model_fields)
_parse = lru_cache(maxsize=4096)(quantity.parse)

Kind = TypeVar("Kind", bound=Layer)


@dataclass(frozen=True)
class Formula:
    """One cell or comparison. Without `base`, a comparison is against the variant's own baseline."""

    spec: Spec
    head: Quantity = ()
    base: Quantity = ()
    label: str = ""
    printed: "Formula | None" = None  # What to read instead among the paper's figures.


@dataclass(frozen=True)
class GridRow:
    label: str
    note: str
    formulas: list[Formula]
    latex: str = ""


@dataclass(frozen=True)
class Grid:
    name: str
    title: str
    heading: str
    kind: str
    notes: list[str]
    errata: list[str]
    columns: list[Column]
    sections: list[tuple[Cell, list[GridRow]]]
    across: str
    style: Style

    @cached_property
    def formulas(self) -> list[Formula]:
        return [formula for _, lines in self.sections for line in lines for formula in line.formulas]

    @cached_property
    def names(self) -> set[str]:
        """The operations, sizes and estimates that its cells read."""
        return {term.name for formula in self.formulas for term in quantity.terms(formula.head)}


@dataclass(frozen=True)
class Claim:
    text: str
    show: str
    range: tuple[float, float] | None
    ordering: bool
    notes: tuple[str, ...]
    formulas: list[Formula]
    basis: str
    within: float  # How far a size or an estimate may be from the published one.


@dataclass(frozen=True)
class Scope:
    """The keys and the variables that the levels so far have set."""

    keys: dict[str, Any]
    variables: dict[str, str]

    def __or__(self, inner: "Scope") -> "Scope":
        return Scope(self.keys | inner.keys, self.variables | inner.variables)


def _label(text: str) -> str | None:
    if text and not tex.LABEL.fullmatch(text):
        raise ValueError(f"the label {text!r} may hold only letters, digits and : . / _ -")
    return text or None


def _heading(sections: Sequence[tuple[Cell, list[GridRow]]]) -> str:
    """Returns the word for what tells the rows of a section apart."""
    for word, key in (("Variant", "variant"), ("Back end", "backend"), ("Operation", "name")):
        for _, lines in sections:
            read = (
                [getattr(t, key) for f in line.formulas for t in quantity.terms(f.head)] for line in lines
            )
            if len(set(map(frozenset, read)) - {frozenset()}) > 1:
                return word
    lines = [line for _, own in sections for line in own]
    if len({line.formulas[0].spec.part for line in lines}) > 1:
        return "Part"
    named = all(line.label == line.formulas[0].spec.operation for line in lines)
    return "Operation" if named else "Variant"


class Expander:
    """Expands one suite within its limits. Unless it is `trusted`, what it gives as LaTeX is dropped."""

    def __init__(self, file: SuiteFile, trusted: bool) -> None:
        self.file, self.trusted = file, trusted
        self.spent = self.terms = self.characters = 0
        self.dropped_latex = False

    def _fill(self, scope: Scope, text: str, latex: bool = False) -> str:
        """Replaces the placeholders. LaTeX has braces of its own, so there an unknown one is left."""
        if latex and text and not self.trusted:
            self.dropped_latex = True
            return ""

        def value(found: re.Match[str]) -> str:
            if latex:
                return tex.escape(scope.variables[found[1]]) if found[1] in scope.variables else found[0]
            if found[1] not in scope.variables:
                known = ", ".join(sorted(scope.variables)) or "none"
                raise ValueError(f"unknown placeholder {found[0]}; those defined here: {known}")
            return scope.variables[found[1]]

        filled = _PLACEHOLDER.sub(value, text)
        self.characters += max(len(text), len(filled))
        if len(filled) > MAX_TEXT:
            raise ValueError(f"a text grows beyond {MAX_TEXT:,} characters")
        if self.characters > MAX_CHARACTERS:
            raise ValueError(f"the suite's texts expand to more than {MAX_CHARACTERS:,} characters in all")
        return filled

    def _column(self, spec: ColumnSpec, scope: Scope) -> Column:
        title, group = (self._fill(scope, text) for text in (spec.title, spec.group))
        latex, group_latex = (self._fill(scope, text, latex=True) for text in (spec.latex, spec.group_latex))
        return Column(title, group, latex=latex, group_latex=group_latex)

    def _spend(self) -> None:
        self.spent += 1
        if self.spent > MAX_CELLS:
            raise ValueError(f"the suite expands to more than {MAX_CELLS:,} cells")

    def _repeat(self, layers: Sequence[Kind], outer: Scope) -> Iterator[tuple[Kind, Scope]]:
        """Each layer once for every combination in its `each`, with only what the layer itself sets."""
        for layer in layers:
            keys = {key: getattr(layer, key) for key in layer.model_fields_set & _SPEC_KEYS}
            for choice in product(*(self._choices(*item, outer) for item in layer.each.items())):
                self._spend()
                chosen = {name: value for variables in choice for name, value in variables.items()}
                known = outer | Scope({}, chosen)
                variables = chosen | {name: self._fill(known, text) for name, text in layer.let.items()}
                yield layer, Scope(keys, variables)

    def _choices(
        self, name: str, choices: list[str | dict[str, str]] | str, outer: Scope
    ) -> list[dict[str, str]]:
        if isinstance(choices, str):
            listed = self._fill(outer, choices)
            if listed not in self.file.lists:
                raise ValueError(f"{listed!r} is not in [lists]; write a list of values in brackets")
            choices = self.file.lists[listed]
        return [{name: choice} if isinstance(choice, str) else choice for choice in choices]

    def _formula(self, scope: Scope, label: str = "") -> Formula:
        self._spend()
        keys: dict[str, Any] = {
            key: self._fill(scope, v, key == "text_latex") if isinstance(v, str) else v
            for key, v in scope.keys.items()
        }
        keys["statistic"] = keys.get("statistic", "median").lower()
        keys["part"] = keys.get("part", "").lower()
        if keys["statistic"] == "estimate":
            keys["statistic"] = "size"  # Both are exact, and the same on every back end.
        if keys["statistic"] == "code":
            keys["operation"] = "code"
        spec = Spec.model_construct(**keys)
        if spec.statistic not in STATISTICS:
            raise ValueError(f"unknown statistic {spec.statistic!r}; choose from {', '.join(STATISTICS)}")
        if spec.text is not None:
            return Formula(spec)
        if (spec.part or spec.statistic == "share") and spec.part not in shares.PARTS:
            raise ValueError(f"the part is {spec.part!r}; choose from {', '.join(shares.PARTS)}")
        if spec.extra and spec.extra not in self.file.extras:
            raise ValueError(f"extra {spec.extra!r} is not in [extras]")
        base: Quantity = ()
        if spec.show in COMPARISONS and (spec.baseline or spec.baseline_operation):
            same = spec.variant.partition("/")[0] if spec.baseline.startswith("/") else ""
            base = _parse(spec.baseline_operation or spec.operation, same + spec.baseline or spec.variant)
        instead = Scope({"operation": spec.published, "published": ""}, {})
        printed = self._formula(scope | instead) if spec.published else None
        head = _parse(spec.operation, spec.variant)
        self.terms += sum(1 for _ in quantity.terms(head + base))
        if self.terms > MAX_TERMS:
            raise ValueError(f"the suite's operations have more than {MAX_TERMS:,} terms in all")
        return Formula(spec, head, base, label, printed)

    def grids(self, spec: TableSpec) -> Iterator[Grid]:
        for _, table in self._repeat([spec], Scope({}, {})):
            columns = list(self._repeat(spec.columns, table))
            if getattr(spec, "kind", "") == "scatter" and len(columns) < 2:
                raise ValueError("a scatter needs a first column for its x axis, and another for each series")
            sections = []
            for section, own in self._repeat(spec.sections, table):
                scope = table | own
                rows = enumerate(self._repeat(section.rows or spec.rows, scope))
                lines = [self._line(row, scope | inner, columns, not number) for number, (row, inner) in rows]
                title = self._fill(scope, section.title)
                sections.append((Cell(title, latex=self._fill(scope, section.latex, latex=True)), lines))
            yield Grid(
                name=re.sub("[^a-z0-9_.-]+", "-", self._fill(table, spec.name).lower()),
                title=self._fill(table, spec.title),
                heading=_heading(sections) if spec.heading is None else self._fill(table, spec.heading),
                kind=getattr(spec, "kind", "table"),
                notes=[text for note in spec.notes if (text := self._fill(table, note))],
                errata=[text for note in spec.errata if (text := self._fill(table, note))],
                columns=[self._column(column, table | own) for column, own in columns],
                sections=sections,
                across=spec.across,
                style=Style(
                    wide=spec.wide,
                    caption=self._fill(table, spec.latex, latex=True) or None,
                    label=_label(self._fill(table, spec.label)),
                    notes=spec.footnotes,
                ),
            )

    def _line(
        self, row: RowSpec, scope: Scope, columns: list[tuple[ColumnSpec, Scope]], first: bool
    ) -> GridRow:
        blank = Scope({"text": "", "text_latex": ""}, {})
        formulas = [self._formula(blank if c.once and not first else scope | own) for c, own in columns]
        label = self._fill(scope, row.label or row.variant or row.operation)
        return GridRow(label, self._fill(scope, row.note), formulas, self._fill(scope, row.latex, latex=True))

    def numbers(self, spec: NumberSpec) -> Iterator[Formula]:
        for _, scope in self._repeat([spec], Scope({}, {})):
            yield self._formula(scope, self._fill(scope, spec.name).lower())

    def claim(self, spec: ClaimSpec) -> Claim:
        formulas: list[Formula] = []
        for _, claim in self._repeat([spec], Scope({}, {})):
            for case, own in self._repeat(spec.cases or [RowSpec()], claim):
                scope = Scope({"show": spec.show}, {}) | claim | own | Scope({"text": None}, {})
                label = self._fill(scope, case.label or spec.label)
                formulas += self._order(spec, scope, label) if spec.order else [self._formula(scope, label)]
        for formula in formulas:
            timed = formula.spec.statistic != "size"
            if timed and (
                formula.spec.statistic != "median" or formula.spec.part or formula.spec.show not in RATIOS
            ):
                raise ValueError(f"a claim compares medians, shown as one of {', '.join(RATIOS)}")
            if formula.spec.show != spec.show or formula.spec.show in ("value+change", "throughput", "rate"):
                raise ValueError(f"a case of this claim cannot be shown as {formula.spec.show}")
        return Claim(
            spec.text, spec.show, spec.range, bool(spec.order), spec.notes, formulas, spec.basis, spec.within
        )

    def _order(self, spec: ClaimSpec, scope: Scope, label: str) -> Iterator[Formula]:
        """Each entry of an order against the next, which the claim says is slower."""
        steps = [
            self._formula(scope | own, self._fill(scope | own, step.label or step.variant or step.operation))
            for step, own in self._repeat(spec.order, scope)
        ]
        if len(steps) < 2:
            raise ValueError("an order needs two or more entries")
        for fast, slow in pairwise(steps):
            pair = f"{fast.label} against {slow.label}"
            printed = Formula(fast.spec, (fast.printed or fast).head, (slow.printed or slow).head)
            yield Formula(fast.spec, fast.head, slow.head, f"{label}: {pair}" if label else pair, printed)

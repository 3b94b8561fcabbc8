"""Finds, reads and checks suite files, and says what a suite needs measured."""

import fnmatch
import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from pydantic import ValidationError

from kembench_results import textfile
from kembench_results.errors import KembenchError, UsageError, unknown
from kembench_results.format.model import KEM_OPERATIONS, Run, SuiteCopy
from kembench_results.settings import shipped
from kembench_results.suites import published
from kembench_results.suites.expansion import Claim, Expander, Formula, Grid
from kembench_results.suites.quantity import Quantity, Term, terms
from kembench_results.suites.schema import SuiteFile
from kembench_results.tables.view import RunView

# Sizes and facts come with any timed operation.
ANY_OPERATION = "keygen"


@dataclass(frozen=True)
class Suite:
    file: SuiteFile
    copy: SuiteCopy
    tables: list[Grid]
    figures: list[Grid]
    claims: list[Claim]
    numbers: list[Formula]
    trusted: bool = False  # Whether it came from a file that the user named, so that its LaTeX is obeyed.
    dropped_latex: bool = False

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def title(self) -> str:
        return self.file.title or self.name

    @property
    def citation(self) -> str:
        return self.file.citation

    @cached_property
    def formulas(self) -> list[Formula]:
        parts: list[Grid | Claim] = [*self.tables, *self.figures, *self.claims]
        every = [*(formula for part in parts for formula in part.formulas), *self.numbers]
        return [formula for formula in every if formula.head]

    @cached_property
    def _uses(self) -> list[tuple[str, str, str, str]]:
        """The entries of `[code]`: a name split at its `*`, and what takes its place."""
        return [(*ours.partition("*"), theirs) for ours, theirs in self.file.code.use.items()]

    def _replacement(self, name: str) -> str:
        for before, star, after, theirs in self._uses:
            if name.startswith(before) and name.endswith(after):
                middle = name[len(before) : len(name) - len(after)]
                if bool(middle) == bool(star):
                    return theirs.replace("*", middle)
        return name

    @cached_property
    def _replacements(self) -> dict[str, tuple[str, str]]:
        """For each variant so far, the variant that stands for it and its back end, if that is fixed."""
        return {}

    def built_as(self, term: Term) -> Term:
        """Returns the term as it is built: itself, unless `[code]` puts another build in its place."""
        if not self.file.code.use:
            return term
        if term.variant not in self._replacements:
            self._replacements[term.variant] = self._replacement(term.variant).partition("/")[::2]
        variant, backend = self._replacements[term.variant]
        return replace(term, variant=variant, backend=backend or term.backend)

    def built(self, quantity: Quantity) -> list[Term]:
        """The terms that need a build."""
        return [self.built_as(term) for term in terms(quantity) if term.variant not in self.file.quoted]

    @property
    def needs_profile(self) -> bool:
        return any(formula.spec.part for formula in self.formulas)

    def on_code(self, use: Sequence[str] = (), whose: str = "", outside: bool = False) -> "Suite":
        """The suite for other builds of its variants, each given as `OURS=THEIRS`.

        Folders from `outside` the tree can replace variants, so a paper's verdicts then say that too.
        """
        import tomlkit

        if outside and self.file.published and not (use or whose or self.file.code.whose):
            whose = "kembench's own implementations, except where a folder given with --path replaced them"
        if not (use or whose):
            return self
        pairs = {}
        for text in use:
            ours, _, theirs = (part.strip().lower() for part in text.partition("="))
            if not theirs:
                raise UsageError(f"--use {text}: write VARIANT=VARIANT[/BACKEND]")
            if not fnmatch.filter(self.variants, ours):
                raise unknown(f"variant of the suite {self.name}:", ours, self.variants)
            pairs[ours] = theirs
        document = tomlkit.parse(self.copy.toml)
        document["code"] = {
            "whose": whose or "builds that the user supplied",
            "use": pairs or self.file.code.use,
        }
        return parse(tomlkit.dumps(document), f"the suite {self.name} with --use", self.trusted)

    @cached_property
    def variants(self) -> list[str]:
        built = (term for formula in self.formulas for term in self.built(formula.head + formula.base))
        return list(dict.fromkeys(term.variant for term in built))

    @cached_property
    def paper(self) -> RunView | None:
        """The published figures, as if they were a run."""
        return published.view(self.file)

    @cached_property
    def printed(self) -> dict[int, float | None]:
        """By a claim's formula's `id`, what it gives on the `paper`. Judging fills it."""
        return {}

    @cached_property
    def terms(self) -> set[Term]:
        """The terms that its cells show and that need a build."""
        return {term for formula in self.formulas for term in self.built(formula.head)}

    @cached_property
    def _needs(self) -> dict[str, set[str]]:
        """The variants of each optional part, and under "" those of the rest. A library's has its name."""
        needs: dict[str, set[str]] = {extra: set() for extra in ("", *self.file.extras)}
        for formula in self.formulas:
            for term in self.built(formula.head):
                usual = not term.backend or term.backend in self.file.backends
                needs[formula.spec.extra].add(term.variant if usual else f"{term.variant}/{term.backend}")
        return needs

    def leaves_out(self, run: Run) -> bool:
        """Whether the run has a build that no table of the suite names."""
        named = {(term.variant, term.backend) for term in self.terms}
        return any(
            (build.variant, build.backend) not in named
            and ((build.variant, "") not in named or build.upstream)
            for build in run.builds
        )

    def extras_in(self, run: Run) -> list[str]:
        """The optional parts of which the run has a variant or a library that nothing else needs."""
        names = (*run.variants, *(f"{build.variant}/{build.backend}" for build in run.builds))
        built = {name.lower() for name in names} - self._needs[""]
        return [extra for extra in self.file.extras if self._needs[extra] & built]

    def selections(
        self, backends: Sequence[str] = (), extras: Collection[str] = ()
    ) -> list[tuple[tuple[str, ...], tuple[str, ...]]]:
        """Pairs of selectors and the operations to time on them. No back end means the suite's own."""
        for extra in extras:
            if extra not in self.file.extras:
                raise unknown(f"extra of the suite {self.name}:", extra, self.file.extras)
        needs: dict[str, dict[str, None]] = defaultdict(dict)
        for formula in self.formulas:
            if formula.spec.extra and formula.spec.extra not in extras:
                continue
            own = set(terms(formula.head + formula.base))
            for term in self.built(formula.head + formula.base):
                for backend in [term.backend] if term.backend else backends or self.file.backends:
                    timed = [] if formula.spec.statistic in ("size", "code") else [term.name]
                    if timed and term.name not in KEM_OPERATIONS and term not in own:
                        timed = ["*"]  # Other people's code may lack it, which must not stop the run.
                    needs[f"{term.variant}/{backend}"].update(dict.fromkeys(timed))
        alike = defaultdict(list)
        for selector, operations in needs.items():
            alike[tuple(operations) or (ANY_OPERATION,)].append(selector)
        return [(tuple(selectors), operations) for operations, selectors in alike.items()]


def names() -> list[str]:
    """The suites that ship with kembench."""
    return sorted(path.stem for path in shipped("results/suites").glob("*.toml"))


def load(name: str | Path) -> Suite:
    """A shipped suite by its name, or a file."""
    path = Path(name)
    if isinstance(name, str) and name.lower() in names():
        path = shipped("results/suites") / f"{name.lower()}.toml"
    elif isinstance(name, str) and path.suffix.lower() != ".toml" and not path.is_file():
        raise unknown("suite", name, names())
    return parse(textfile.read_text(path, textfile.MAX_TOML_BYTES), str(path), trusted=True)


def of_run(run: Run) -> Suite | None:
    """The suite as it was when the run was made, unless a shipped one has since corrected that very text."""
    if run.suite is None:
        return None
    then = parse(run.suite.toml, f"the run's suite {run.suite.name}")
    now = load(then.name) if then.name in names() else then
    if hashlib.sha256(run.suite.toml.encode()).hexdigest() not in now.file.supersedes:
        return now if now.copy == then.copy else then
    # The run has no figures for tables that were added since.
    had = {grid.name for grid in then.tables}
    return replace(
        now, tables=[g for g in now.tables if g.name in had or not any(f.head for f in g.formulas)]
    )


def for_run(name: str, run: Run) -> Suite:
    """Returns the run's own copy of the named suite, or else the shipped one. It reads no path."""
    if run.suite and run.suite.name == name and (carried := of_run(run)):
        return carried
    if name not in names():
        raise unknown("suite", name, names())
    return load(name)


@lru_cache(maxsize=32)
def parse(text: str, source: str, trusted: bool = False) -> Suite:
    """Reads a suite. LaTeX can read and write files, so only that of a `trusted` suite is kept."""
    try:
        file = SuiteFile.model_validate(textfile.parse_toml(text, source))
    except ValidationError as error:
        raise textfile.explain(error, source) from None

    @contextmanager
    def located(place: str) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
            raise KembenchError(f"{source}: {place}: {cause}") from None

    expander = Expander(file, trusted)
    grids: dict[str, dict[str, Grid]] = {"table": {}, "figure": {}}
    for kind, specs in (("table", file.table), ("figure", file.figure)):
        for spec in specs:
            with located(f"{kind} {spec.name}"):
                for grid in expander.grids(spec):
                    if grids[kind].setdefault(grid.name, grid) is not grid:
                        raise ValueError(f"the name {grid.name!r} is used twice")
    claims = []
    for claim in file.claim:
        with located(f"claim {claim.text[:60]!r}"):
            claims.append(expander.claim(claim))
    numbers: list[Formula] = []
    for named in file.number:
        with located(f"number {named.name}"):
            numbers += expander.numbers(named)
            if len({each.label for each in numbers}) < len(numbers):
                raise ValueError(f"the name {named.name!r} is used twice")
    copy = SuiteCopy(name=file.name, toml=text)
    tables, figures = list(grids["table"].values()), list(grids["figure"].values())
    suite = Suite(file, copy, tables, figures, claims, numbers, trusted, expander.dropped_latex)
    if not suite.variants:
        raise KembenchError(f"{source}: nothing to measure; add a [[table]], a [[figure]] or a [[claim]]")
    with located("published"):
        _ = suite.paper
    return suite

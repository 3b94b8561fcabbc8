"""Chooses the stored run from which a suite is drawn, for the pages, the API and the commands alike."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice

from kembench_results import suites
from kembench_results.cache import Cache
from kembench_results.store import RunInfo, Store
from kembench_results.store.runs import own_runs
from kembench_results.suites import Suite
from kembench_results.suites.expansion import Formula

# So many runs of each kind have their contents read. Further ones keep the order of their boards.
MAX_CANDIDATES = 8

_coverages: Cache[tuple[int, int]] = Cache(4096)


def best_runs(store: Store, name: str, suite: Suite | None = None) -> list[RunInfo]:
    """Returns the best run of each board for a suite, the best of them first.

    A trusted board comes first. Then comes the run that decides the most claims, then one that was made
    for the suite, then the one that fills the most cells. Another run needs over half of those cells.
    """
    suite = suite or (suites.load(name) if name in suites.names() else None)
    made = store.suite_runs(name)
    if suite is None:
        return made
    boards = {board.key: (not board.featured, place) for place, board in enumerate(store.boards())}
    others = [run for run in store.runs_holding(suite.variants, MAX_CANDIDATES) if run.board in boards]
    ranked = _ranked(store, suite, sorted([*made[:MAX_CANDIDATES], *others], key=lambda r: boards[r.board]))
    best: dict[str, RunInfo] = {}
    for run in sorted([*ranked, *made], key=lambda run: boards[run.board][0]):
        best.setdefault(run.board, run)
    return list(best.values())


def default_run(store: Store, name: str, suite: Suite | None = None) -> RunInfo | None:
    """Returns the run that a command draws: the user's own if one suits, or else the best of all."""
    if made := next(own_runs(store, name), None):
        return made
    suite = suite or (suites.load(name) if name in suites.names() else None)
    own = _ranked(store, suite, list(islice(own_runs(store), MAX_CANDIDATES))) if suite else []
    return next(iter(own or best_runs(store, name, suite)), None)


def _ranked(store: Store, suite: Suite, runs: Sequence[RunInfo]) -> list[RunInfo]:
    """Sorts the runs that suit the suite, the best first. Equal ones keep their order."""
    scores = {}
    for run in runs:
        claims, cells = _coverages.get((run.id, hash(suite.copy.toml)), partial(_coverage, store, suite, run))
        made = run.suite == suite.name
        if made or 2 * cells > len(_required(suite.formulas)):
            scores[run.id] = run.origin == "synthetic", run.interrupted, -claims, not made, -cells
    return sorted((run for run in runs if run.id in scores), key=lambda run: scores[run.id])


def _required(formulas: Iterable[Formula]) -> list[Formula]:
    return [formula for formula in formulas if not formula.spec.extra]


def _coverage(store: Store, suite: Suite, run: RunInfo) -> tuple[int, int]:
    """Counts the claims that the run has all the figures for, and the cells. Their values play no part."""
    held: set[tuple[str, str, str]] = set()
    for row in store.contents(run):
        if row.status in ("ok", "noisy"):
            variant, backend, operation = row.variant.lower(), row.backend.lower(), row.operation.lower()
            held |= {(variant, backend, operation), (variant, "", operation), (variant, "", "")}

    def filled(formula: Formula, backend: str = "") -> bool:
        terms = suite.built(formula.head + formula.base)
        if formula.spec.statistic in ("size", "code"):
            return all((term.variant, "", "") in held for term in terms)
        return all((term.variant, term.backend or backend, term.name) in held for term in terms)

    # Only the paper's own back end gets verdicts.
    judged = suite.file.published.backend.lower() if suite.file.published else ""
    claims = sum(all(filled(formula, judged) for formula in claim.formulas) for claim in suite.claims)
    return claims, sum(map(filled, _required(suite.formulas)))

"""Which runs speak for a suite, and what they say of its claims."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, partial

from kembench_dashboard.cached_store import CachedStore
from kembench_results import suites
from kembench_results.errors import KembenchError, unknown
from kembench_results.report import Analysed, Report
from kembench_results.report.suite_runs import best_runs
from kembench_results.store import NotFound, RunInfo, Store
from kembench_results.suites import Suite
from kembench_results.tables.view import Setting

# Each verdict with the class that colours it.
VERDICTS = {word: {"muted": "soft"}.get(tone or "", tone or "warn") for word, tone in suites.TONES.items()}
RECENT_RUNS = 6


@dataclass(frozen=True)
class Card:
    """A suite at a glance. `tallies` counts the verdicts of `run` for each setting."""

    name: str
    title: str
    citation: str = ""
    run: RunInfo | None = None
    tallies: tuple[tuple[Setting, dict[str, int]], ...] = ()


@cache
def shipped() -> dict[str, Suite]:
    return {name: suites.load(name) for name in suites.names()}


def names(cached: CachedStore, boards: Collection[str] | None = None) -> list[str]:
    """The shipped suites, then those that came with a run, on one of `boards` if they are given."""
    runs = cached.current("suite runs", cached.store.suite_runs)
    stored = {run.suite for run in runs if run.suite and run.board in (boards or cached.boards)}
    return [*shipped(), *sorted(stored - set(shipped()))]


def report(store: Store, run: RunInfo, name: str | None, keep: Callable[[Setting], bool] = bool) -> Report:
    """Returns a report on a stored run. The suite is found by name only, never by a request's path."""
    if name is not None and name not in (run.suite, *shipped()):
        raise NotFound(str(unknown("suite", name, shipped())))
    # A shipped suite wins over a run's copy, or a sender could rewrite a paper's claims.
    suite = None if name is None else shipped().get(name) or suites.of_run(store.view(run).run)
    return Report(suite, Analysed(partial(store.view, run), run.units), keep=keep)


def newest_runs(cached: CachedStore, name: str) -> dict[str, RunInfo]:
    """Returns the suite's best run on each board, by board. The first is shown by default."""
    runs = cached.current(("best runs", name), lambda: best_runs(cached.store, name, shipped().get(name)))
    return {run.board: run for run in runs}


def settings(drawn: Report) -> list[Setting]:
    """Returns the report's settings, the back end of the paper's own code first."""
    paper = drawn.suite and drawn.suite.file.published
    return sorted(drawn.settings, key=lambda each: not paper or each.backend != paper.backend)


def card(cached: CachedStore, name: str, boards: Collection[str] | None = None) -> Card:
    """Returns the suite's card, from its best run on one of `boards` or on any."""
    runs = newest_runs(cached, name)
    run = next((run for key, run in runs.items() if boards is None or key in boards), None)

    def make() -> Card:
        if run is None:
            return Card(name, shipped()[name].title, shipped()[name].citation)
        try:
            drawn = report(cached.store, run, name)
            judged = tuple((each, drawn.tally(each)) for each in settings(drawn)[:2])
        except KembenchError:
            # Anyone with a token can send a suite; a broken one must not take the front page with it.
            return Card(name, name, "The suite that came with this run cannot be read.", run)
        assert drawn.suite
        return Card(name, drawn.suite.title, drawn.suite.citation, run, judged)

    return cached.lasting(("card", name, run and run.id), make)

"""Which runs speak for a suite, and what they say of its claims."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, partial

from kembench_dashboard.cached_store import CachedStore
from kembench_results import suites
from kembench_results.errors import KembenchError, unknown
from kembench_results.store import NotFound, RunInfo, Store
from kembench_results.suites import Suite
from kembench_results.suites.report import Analysed, Report
from kembench_results.tables.view import Setting

# Each verdict with the class that colours it.
VERDICTS = {word: {"muted": "soft"}.get(tone or "", tone or "warn") for word, tone in suites.TONES.items()}
RECENT_RUNS = 6
SEARCHED_MACHINES = 4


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


def names(library: CachedStore, boards: Collection[str] | None = None) -> list[str]:
    """The shipped suites, then those that came with a run, on one of `boards` if they are given."""
    runs = library.current("suite runs", library.store.suite_runs)
    stored = {run.suite for run in runs if run.suite and run.board in (boards or library.boards)}
    return [*shipped(), *sorted(stored - set(shipped()))]


def report(store: Store, run: RunInfo, name: str | None, keep: Callable[[Setting], bool] = bool) -> Report:
    """The suite is looked up by name only: no path may come from a request."""
    if name is not None and name not in (run.suite, *shipped()):
        raise NotFound(str(unknown("suite", name, shipped())))
    # A shipped suite wins over a run's copy, or a sender could rewrite a paper's claims.
    suite = None if name is None else shipped().get(name) or suites.of_run(store.view(run).run)
    return Report(suite, Analysed(partial(store.view, run), run.units), keep=keep)


def newest_runs(library: CachedStore, name: str) -> dict[str, RunInfo]:
    """By board. Failing a run of the suite itself, one that holds most of what it needs will do."""

    def find() -> dict[str, RunInfo]:
        stored = library.current("suite runs", library.store.suite_runs)
        found = {run.board: run for run in stored if run.suite == name}
        for key in list(library.boards)[:SEARCHED_MACHINES] if name in shipped() else ():
            if key not in found and (run := _covering(library, key, shipped()[name])):
                found[key] = run
        return {key: found[key] for key in library.boards if key in found}

    return library.current(("newest runs", name), find)


def _covering(library: CachedStore, key: str, suite: Suite) -> RunInfo | None:
    wanted = set(suite.variants)
    standing = library.standing(key)
    held = Counter(
        run for run, _ in {(e.facts.run, e.key.variant) for e in standing.entries if e.key.variant in wanted}
    )
    best = max(standing.runs, key=lambda run: held[run.id], default=None)
    return best if best and 2 * held[best.id] > len(wanted) else None


def settings(drawn: Report) -> list[Setting]:
    """The back end of the paper's own code comes first."""
    paper = drawn.suite and drawn.suite.file.published
    return sorted(drawn.settings, key=lambda each: not paper or each.backend != paper.backend)


def card(library: CachedStore, name: str, boards: Collection[str] | None = None) -> Card:
    """From the first board that has a run for it: of `boards`, or of all."""
    runs = newest_runs(library, name)
    run = next((run for key, run in runs.items() if boards is None or key in boards), None)

    def make() -> Card:
        if run is None:
            return Card(name, shipped()[name].title, shipped()[name].citation)
        try:
            drawn = report(library.store, run, name)
            judged = tuple((each, drawn.tally(each)) for each in settings(drawn)[:2])
        except KembenchError:
            # Anyone with a token can send a suite; a broken one must not take the front page with it.
            return Card(name, name, "The suite that came with this run cannot be read.", run)
        assert drawn.suite
        return Card(name, drawn.suite.title, drawn.suite.citation, run, judged)

    return library.lasting(("card", name, run and run.id), make)

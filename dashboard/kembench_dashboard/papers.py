"""Which runs speak for a suite, and what they say of its claims."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache, lru_cache, partial

from pydantic import ValidationError

from kembench_dashboard.cached_store import CachedStore
from kembench_results import suites
from kembench_results.errors import KembenchError, unknown
from kembench_results.report import Analysed, Report
from kembench_results.report.suite_runs import best_runs
from kembench_results.store import NotFound, RunInfo, Store
from kembench_results.suites import Suite
from kembench_results.suites.schema import Code
from kembench_results.tables.view import Setting
from kembench_results.textfile import parse_toml

# Each verdict with the class that colours it.
VERDICTS = {word: {"muted": "soft"}.get(tone or "", tone or "warn") for word, tone in suites.TONES.items()}
RECENT_RUNS, MAX_JUDGED = 6, 8
OWN_CODE = "kembench's own code"


@dataclass(frozen=True)
class Card:
    """A suite at a glance. `tallies` counts the verdicts of `run` for each setting."""

    name: str
    title: str
    citation: str = ""
    run: RunInfo | None = None
    tallies: tuple[tuple[Setting, dict[str, int]], ...] = ()
    whose: str = ""  # The code that was judged.


@cache
def shipped() -> dict[str, Suite]:
    """Returns the suites that come with kembench, those with claims first."""
    return {
        suite.name: suite for suite in sorted(map(suites.load, suites.names()), key=lambda s: not s.claims)
    }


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
    suite = None if name is None else _shipped_for(store, run, name) or suites.of_run(store.view(run).run)
    view = partial(store.view, run, names=suite.variants if suite else None)
    return Report(suite, Analysed(view, run.units), keep=keep)


def _shipped_for(store: Store, run: RunInfo, name: str) -> Suite | None:
    """Returns the shipped suite, applied to the builds that the run put in the place of ours, if any."""
    suite = shipped().get(name)
    copy = store.view(run, names=suite.variants).run.suite if suite and run.suite == name else None
    return _on_code(name, copy.toml) if suite and copy and copy != suite.copy else suite


@lru_cache(maxsize=8)
def _on_code(name: str, toml: str) -> Suite:
    try:
        code = Code.model_validate(parse_toml(toml, name).get("code", {}))
        return shipped()[name].on_code([f"{ours}={theirs}" for ours, theirs in code.use.items()], code.whose)
    except (KembenchError, ValidationError):
        return shipped()[name]


def newest_runs(cached: CachedStore, name: str) -> dict[str, RunInfo]:
    """Returns the suite's best run on each board, by board. The first is shown by default."""
    runs = cached.current(("best runs", name), lambda: best_runs(cached.store, name, shipped().get(name)))
    return {run.board: run for run in runs}


def settings(drawn: Report) -> list[Setting]:
    """Returns the report's settings, the back end of the paper's own code first."""
    paper = drawn.suite and drawn.suite.file.published
    return sorted(drawn.settings, key=lambda each: not paper or each.backend != paper.backend)


def whose(suite: Suite) -> str:
    """Returns the code on which a suite's claims are judged."""
    return suite.file.code.whose or (OWN_CODE if suite.claims else "")


def card(cached: CachedStore, name: str, boards: Collection[str] | None = None) -> Card:
    """Returns the suite's card, from its best run on one of `boards` or on any."""
    runs = newest_runs(cached, name)
    run = next((run for key, run in runs.items() if boards is None or key in boards), None)
    return _card(cached, name, run)


def cards(cached: CachedStore, name: str) -> list[Card]:
    """Returns a card for each board's best run, and for its last run of the suite on other code."""
    best = newest_runs(cached, name)
    made = [run for run in cached.current("suite runs", cached.store.suite_runs) if run.suite == name]
    found: dict[tuple[str, str], Card] = {}
    for key in list(best)[:MAX_JUDGED]:
        for run in (best[key], *(run for run in made if run.board == key)):
            each = _card(cached, name, run)
            found.setdefault((key, each.whose), each)
    return list(found.values())


def _card(cached: CachedStore, name: str, run: RunInfo | None) -> Card:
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
        return Card(name, drawn.suite.title, drawn.suite.citation, run, judged, whose(drawn.suite))

    return cached.lasting(("card", name, run and run.id), make)

"""The store as the pages read it, with the answers that many of them need kept in memory."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast

from kembench_dashboard import entries, wording
from kembench_dashboard.entries import BuildRow, Measure
from kembench_results.cache import Cache
from kembench_results.errors import UsageError, unknown
from kembench_results.format.build_key import BuildKey
from kembench_results.store import Board, RunInfo, Store, StoredResult, VariantInfo
from kembench_results.store.ranking import Ranking
from kembench_results.tables import Cell
from kembench_results.tables.provenance import UNITS, compiler

T = TypeVar("T")

# As many as a permalink can list. Beyond that it names the last, after UP_TO.
MAX_RUNS = 150
UP_TO = ".."
CACHED_RESULTS = 12_000
CACHED_ANSWERS = 1024


@dataclass(frozen=True)
class SharedCaches:
    """The answers that requests share. A large one is kept with the number of results that it holds."""

    large: Cache[tuple[Any, int]] = field(
        default_factory=lambda: Cache(CACHED_RESULTS, lambda kept: min(10 + kept[1], CACHED_RESULTS))
    )
    answers: Cache[Any] = field(default_factory=lambda: Cache(CACHED_ANSWERS))


@dataclass(frozen=True)
class BoardResults:
    """The builds that one board shows, and the runs that they come from, the newest first."""

    board: Board
    runs: Sequence[RunInfo]
    entries: Sequence[BuildRow]
    set_aside: Sequence[tuple[StoredResult, str]] = ()

    def facts(self, shown: Sequence[BuildRow], unit: str) -> list[tuple[str, str]]:
        """The provenance of a table of `shown`, under the labels that a single run's has."""
        ids = {entry.facts.run for entry in shown}
        used = [run for run in self.runs if run.id in ids] or self.runs
        kind = ", ".join(filter(None, [used[0].microarchitecture, self.board.architecture]))
        versions = sorted({compiler(e.key.toolchain, v) for e in shown if (v := e.facts.toolchain_version)})
        found = {
            "CPU": f"{wording.machine(used[0])} ({kind})",
            "Counter": used[0].counter + (f"; {unit} are {UNITS[unit]}" if unit in UNITS else ""),
            "Compilers": "; ".join(versions),
            "Run": "; ".join(map(wording.run, used)),
        }
        return [(label, text) for label, text in found.items() if text]


class CachedStore:
    """One request's view of the store. `generation` rises whenever the stored runs change."""

    def __init__(self, store: Store, caches: SharedCaches, generation: int) -> None:
        self.store, self.generation, self._caches = store, generation, caches

    def current(self, key: Hashable, make: Callable[[], T]) -> T:
        """A small answer that holds until the stored runs change."""
        return self.lasting((self.generation, key), make)

    def lasting(self, key: Hashable, make: Callable[[], T]) -> T:
        """A small answer that depends on nothing but `key`."""
        return cast(T, self._caches.answers.get(key, make))

    def large(self, key: Hashable, make: Callable[[], T], results: Callable[[T], int]) -> T:
        """As `current`, for an answer that holds many results."""
        return cast(T, self._caches.large.get((self.generation, key), lambda: (v := make(), results(v)))[0])

    @cached_property
    def boards(self) -> dict[str, Board]:
        """The boards by key, the featured ones first."""
        return self.current("boards", lambda: {board.key: board for board in self.store.boards()})

    @cached_property
    def names(self) -> dict[str, str]:
        """Each board's short name, by its key."""
        return self.current("names", lambda: wording.board_names(list(self.boards.values())))

    def keys(self, pinned: Sequence[RunInfo]) -> list[str]:
        """The boards of the `pinned` runs or, without any, all."""
        named = {run.board for run in pinned}
        return [key for key in self.boards if key in named or not pinned]

    def choose(self, name: str, among: Iterable[str]) -> str:
        """The board that an address names, by default the first. A machine's key names its first."""
        keys = list(among)
        for key in [name] if name in keys else keys:
            if name in ("", key, self.boards[key].newest.machine):
                return key
        raise unknown("machine", name, keys)

    @property
    def variants(self) -> list[VariantInfo]:
        return self.current("variants", self.store.variants)

    def run(self, reference: str) -> RunInfo:
        return self.current(("run", reference), lambda: self.store.info(reference))

    def runs(self, references: str) -> list[RunInfo]:
        """Returns the runs that a permalink lists by their ids, separated by commas, newest first."""
        if references.startswith(UP_TO):
            last = self.run(references.removeprefix(UP_TO)).number
            every = self.large("runs", lambda: self.store.runs(limit=None), len)
            return [run for run in every if run.number <= last]
        named = set(filter(None, references.split(",")))
        if len(named) > MAX_RUNS:
            raise UsageError(f"a view can name at most {MAX_RUNS} runs")
        return newest_first([self.run(reference) for reference in sorted(named)])

    def numbered(self, numbers: Iterable[int]) -> list[RunInfo]:
        wanted = frozenset(numbers)
        return self.large(("runs", wanted), lambda: self.store.runs(numbers=wanted, limit=None), len)

    def entries(self, run: str) -> dict[BuildKey, BuildRow]:
        def make() -> dict[BuildKey, BuildRow]:
            return {entry.key: entry for entry in entries.entries(self.store.results(run=run))}

        return self.large(("entries", run), make, lambda found: 3 * len(found))

    def change(self, entry: BuildRow, base: BuildKey, measure: Measure) -> Cell:
        """Returns the change against a build as it was measured in the entry's own run."""
        run = entry.facts.run
        return entries.against(entry, self.entries(run).get(base), measure, self.run(run).method)

    def standing(self, key: str, pinned: Sequence[RunInfo] = ()) -> BoardResults:
        """Returns what a board shows: of its `pinned` runs or, without any, of all."""
        among = [run for run in pinned if run.board == key]
        return self.large(
            ("standing", key, *(run.number for run in among)),
            lambda: self.arranged(key, self.store.ranking(key, among=among)),
            lambda made: sum(len(entry.results) for entry in made.entries) + len(made.set_aside),
        )

    def arranged(self, key: str, ranking: Ranking) -> BoardResults:
        """The part of a ranking that is one board's."""
        shown = [result for result in ranking.shown if result.board == key]
        runs = self.numbered(result.number for result in shown)
        aside = [(result, reason) for result, reason in ranking.set_aside if result.board == key]
        return BoardResults(
            self.boards[key], runs or [self.boards[key].newest], entries.entries(shown), aside
        )


def newest_first(runs: Sequence[RunInfo]) -> list[RunInfo]:
    return sorted({run.id: run for run in runs}.values(), key=lambda run: (run.created, run.id), reverse=True)


def pin(runs: Sequence[RunInfo]) -> str:
    """The value of `runs` in a permalink."""
    if len(distinct := newest_first(runs)) > MAX_RUNS:
        return UP_TO + max(runs, key=lambda run: run.number).short_id
    return ",".join(run.short_id for run in distinct)

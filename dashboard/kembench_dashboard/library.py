"""The store as the pages read it, with the answers that many of them need kept in memory."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast

from kembench_dashboard import entries, wording
from kembench_dashboard.entries import Contender
from kembench_results.cache import Cache
from kembench_results.errors import UsageError
from kembench_results.store import MachineInfo, RunInfo, Store, VariantInfo
from kembench_results.tables.provenance import UNITS

T = TypeVar("T")

# As many as a permalink can name.
MAX_RUNS = 150
CACHED_RESULTS = 12_000
CACHED_ANSWERS = 1024


def _results(kept: list[Contender]) -> int:
    return sum(len(entry.results) for entry in kept)


@dataclass(frozen=True)
class Memory:
    """Outlives a request."""

    entries: Cache[list[Contender]] = field(default_factory=lambda: Cache(CACHED_RESULTS, _results))
    answers: Cache[Any] = field(default_factory=lambda: Cache(CACHED_ANSWERS))


@dataclass(frozen=True)
class Standing:
    """What some runs of one machine say. The newest comes first."""

    machine: MachineInfo
    runs: Sequence[RunInfo]
    entries: Sequence[Contender]

    def facts(self, shown: Sequence[Contender], unit: str) -> list[tuple[str, str]]:
        """The provenance of a table of `shown`, under the labels that a single run's has."""
        ids = {entry.facts.run for entry in shown}
        used = [run for run in self.runs if run.id in ids] or self.runs
        kind = ", ".join(filter(None, [self.machine.microarchitecture, self.machine.architecture]))
        versions = sorted({f"{e.key.toolchain} ({v})" for e in shown if (v := e.facts.toolchain_version)})
        found = {
            "CPU": f"{wording.machine(used[0])} ({kind})",
            "Counter": used[0].counter + (f"; {unit} are {UNITS[unit]}" if unit in UNITS else ""),
            "Compilers": "; ".join(versions),
            "Run": "; ".join(map(wording.run, used)),
        }
        return [(label, text) for label, text in found.items() if text]


class Library:
    """One request's view of the store. `generation` rises whenever the stored runs change."""

    def __init__(self, store: Store, memory: Memory, generation: int) -> None:
        self.store, self.generation, self._memory = store, generation, memory

    def current(self, key: Hashable, make: Callable[[], T]) -> T:
        """A small answer that holds until the stored runs change."""
        return self.lasting((self.generation, key), make)

    def lasting(self, key: Hashable, make: Callable[[], T]) -> T:
        """A small answer that depends on nothing but `key`."""
        return cast(T, self._memory.answers.get(key, make))

    @cached_property
    def machines(self) -> dict[str, MachineInfo]:
        """By key: those that kembench measured on first, then by their newest run."""
        found = self.current("machines", self.store.machines)
        return {machine.key: machine for machine in sorted(found, key=lambda m: m.origin != "measured")}

    @cached_property
    def machine_names(self) -> dict[str, str]:
        return wording.machine_names(list(self.machines.values()))

    @property
    def variants(self) -> list[VariantInfo]:
        return self.current("variants", self.store.variants)

    def run(self, reference: str) -> RunInfo:
        return self.current(("run", reference), lambda: self.store.info(reference))

    def runs(self, references: str) -> list[RunInfo]:
        """Those of a permalink: ids or their beginnings, separated by commas. The newest comes first."""
        named = set(filter(None, references.split(",")))
        if len(named) > MAX_RUNS:
            raise UsageError(f"a view can name at most {MAX_RUNS} runs")
        return newest_first([self.run(reference) for reference in sorted(named)])

    def entries(self, run: RunInfo) -> list[Contender]:
        return self._memory.entries.get(run.id, lambda: entries.entries(self.store.results(run=run.id)))

    def standing(self, machine: str, pinned: Sequence[RunInfo] = ()) -> Standing:
        """From the `pinned` runs or, without any, from each run that holds a newest result."""
        if pinned:
            runs = [run for run in pinned if run.machine == machine]
        else:
            ids = self.current(("current", machine), lambda: self.store.current_runs(machine))
            runs = newest_first([self.run(id) for id in ids[:MAX_RUNS]])
        return Standing(self.machines[machine], runs, [entry for run in runs for entry in self.entries(run)])


def newest_first(runs: Sequence[RunInfo]) -> list[RunInfo]:
    return sorted({run.id: run for run in runs}.values(), key=lambda run: (run.created, run.id), reverse=True)


def pin(runs: Sequence[RunInfo]) -> str:
    """The value of `runs` in a permalink."""
    return ",".join(run.short_id for run in newest_first(runs))

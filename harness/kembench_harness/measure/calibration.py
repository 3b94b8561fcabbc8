"""Remembers what the probes read on an idle core. A neighbour can stay for longer than a run lasts."""

import json
import math
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from kembench_harness import cache
from kembench_harness.host import cores
from kembench_harness.measure.counters import Instrument
from kembench_harness.measure.slices import Slice
from kembench_results.analysis import screening
from kembench_results.atomic import drafted
from kembench_results.errors import KembenchError
from kembench_results.format.model import Machine, machine_key
from kembench_results.settings import Settings

PROBES_VERSION = 1
REMEMBERED = 100
# Few enough that one quiet stretch stands out after a long wait.
RECENT_SLICES = 1000
# Levels that we have measured. A cluster far above its core's is a neighbour that never pauses.
KNOWN_LEVELS = {
    "Skylake-SP or Cascade Lake": 0.82,
    "Ice Lake": 0.66,
    "Zen 3": 0.55,
    "Zen 4": 0.55,
    "Zen 5": 0.47,
}
KNOWN_MARGIN = 1.15
# The wide probe's instructions for each cycle of the chain probe. Over the issue width, it gives the level.
WIDE_PER_CHAIN_CYCLE = 400 * 49 / 6000
# A neighbour is not expected to stay just as busy for this long.
CONFIRMING_SECONDS = 3600


def levels_file() -> Path:
    return Settings().cache_dir / cache.QUIET_LEVELS


class QuietLevel:
    """The lowest level that this run found, or that earlier runs on this kind of machine agreed on."""

    def __init__(
        self, machine: Machine, instrument: Instrument, resumed: float | None = None, cpu: int | None = None
    ) -> None:
        self._machine, self._counter = machine, instrument.counter
        self._siblings = [] if cpu is None else cores.siblings(cpu)
        self._start = cores.busy_and_idle(self._siblings)
        self._key = f"{machine_key(machine, self._counter)}-{PROBES_VERSION}-{instrument.scale}"
        self._highest = KNOWN_MARGIN * KNOWN_LEVELS.get(machine.microarchitecture, math.inf)
        self._probes: deque[tuple[int, int, int, int]] = deque(maxlen=RECENT_SLICES)
        self._own: float | None = None
        self._seen = [(level, when) for level, when in _load().get(self._key, []) if level < self._highest]
        self._earlier = resumed or agreed([level for level, _ in self._seen])

    def observe(self, slices: Iterable[Slice]) -> None:
        self._probes += [(s.chain_before, s.chain_after, s.wide_before, s.wide_after) for s in slices]

    def current(self) -> float | None:
        if self._probes:
            probes = screening.net(np.array(self._probes), self._counter)
            # A disturbed chain probe makes a quotient too low, but seldom twice alike.
            steady = probes[np.abs(probes[:, 0] / probes[:, 1] - 1) < 0.005]
            found = screening.find_quiet_level((steady[:, 2:] / steady[:, :2]).ravel())
            if found and found < self._highest and found < 1.005 * (self._own or math.inf):
                self._own = found
        if self._own and self._earlier and abs(self._own / self._earlier - 1) < 0.01:
            return self._own
        return min(filter(None, (self._own, self._earlier)), default=None)

    def confirmed(self) -> bool:
        """Whether the current level is shown to be an idle core's, and not that of a steady neighbour."""
        level, core = self.current(), self._machine.microarchitecture
        if level is None or core in KNOWN_LEVELS:
            return True
        if self._machine.conditions.get("SMT") == "off" or cores.single_threaded(core):
            return True
        if (width := cores.issue_width(core)) and level <= KNOWN_MARGIN * WIDE_PER_CHAIN_CYCLE / width:
            return True
        busy, idle = np.subtract(cores.busy_and_idle(self._siblings), self._start)
        if idle > busy:
            return True
        long_ago = time.time() - CONFIRMING_SECONDS
        return any(abs(earlier / level - 1) < 0.01 and when < long_ago for earlier, when in self._seen)

    def save(self) -> None:
        """Remembers this run's level for later runs, unless the cache cannot be written."""
        if self._own is not None:
            levels = _load()
            seen = [*levels.get(self._key, []), (round(self._own, 5), round(time.time()))]
            # The oldest stays, so that many runs within an hour cannot push out the one that confirms them.
            levels[self._key] = [seen[0], *seen[1:][-REMEMBERED:]]
            with suppress(KembenchError), drafted(levels_file()) as draft:
                draft.write_text(json.dumps(levels))


def agreed(levels: list[float]) -> float | None:
    """The lowest level that a tenth of the runs saw, so that one stray reading does not stay for good."""
    needed = max(len(levels) // 10, min(len(levels) - 1, 2), 1)
    for level in sorted(levels):
        near = [other for other in levels if level <= other <= level * 1.01]
        if len(near) >= needed:
            return float(np.median(near))
    return None


def _load() -> dict[str, list[tuple[float, float]]]:
    """Returns the levels that runs have found, each with its time, by kind of machine."""
    try:
        stored = json.loads(levels_file().read_text())
        return {
            key: [(float(level), float(when)) for level, when in levels if 1e-6 < level < 1e6]
            for key, levels in stored.items()
        }
    except (OSError, ValueError, TypeError, AttributeError):
        return {}

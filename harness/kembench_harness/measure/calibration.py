"""Remembers what the probes read on an idle core. A neighbour can stay for longer than a run lasts."""

import json
import math
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from kembench_harness import cache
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
KNOWN_LEVELS = {"Ice Lake": 0.66, "Zen 3": 0.55, "Zen 4": 0.55}
KNOWN_MARGIN = 1.15


def levels_file() -> Path:
    return Settings().cache_dir / cache.QUIET_LEVELS


class QuietLevel:
    """The lowest level that this run found, or that earlier runs on this kind of machine agreed on."""

    def __init__(self, machine: Machine, instrument: Instrument, resumed: float | None = None) -> None:
        self._counter = instrument.counter
        self._key = f"{machine_key(machine, self._counter)}-{PROBES_VERSION}-{instrument.scale}"
        self._highest = KNOWN_MARGIN * KNOWN_LEVELS.get(machine.microarchitecture, math.inf)
        self._probes: deque[tuple[int, int, int, int]] = deque(maxlen=RECENT_SLICES)
        self._own: float | None = None
        self._earlier = resumed or agreed(
            [level for level in _load().get(self._key, []) if level < self._highest]
        )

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

    def save(self) -> None:
        """Remembers this run's level for later runs, unless the cache cannot be written."""
        if self._own is not None:
            levels = _load()
            levels[self._key] = [*levels.get(self._key, []), round(self._own, 5)][-REMEMBERED:]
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


def _load() -> dict[str, list[float]]:
    try:
        stored = json.loads(levels_file().read_text())
        return {
            key: [float(level) for level in levels if 1e-6 < level < 1e6] for key, levels in stored.items()
        }
    except (OSError, ValueError, TypeError, AttributeError):
        return {}

"""Finds the best counter that works here, and proves that it does."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kembench_harness.host import cores
from kembench_harness.measure.slices import MAX_CALLS, SliceRequest
from kembench_harness.worker import Fault, Worker, number
from kembench_results.errors import KembenchError, unknown
from kembench_results.format.model import Counter

Kind = Literal["perf", "timer", "clock"]
KINDS: tuple[Kind, ...] = ("perf", "timer", "clock")
CHAIN_MULTIPLICATIONS = 2000
# A probe or a sample must span this many of the counter's steps, so that rounding stays at 0.2%.
MIN_STEPS = 500


@dataclass(frozen=True)
class Instrument:
    """The counter in use, the length of the probes to suit it, and why better ones were passed over."""

    counter: Counter
    scale: int
    per_ns: float
    rejected: dict[str, str]
    pmu: int = 0
    warm_up_ns: int = cores.WARM_UP_NS

    def attach(self, worker: Worker) -> None:
        worker.request("counter", self.counter.kind, self.pmu)


def step_of(readings: NDArray[np.int64]) -> float:
    """The counter's resolution, from pairs of readings around ever longer delays.

    Raises if it stands still or runs backwards.
    """
    if (np.diff(readings) < 0).any():
        raise Fault("it runs backwards")
    if readings[-1] == readings[0]:
        raise Fault("it does not advance")
    spans = np.sort(readings[1::2] - readings[::2])
    values = np.unique(spans[: len(spans) // 2])
    if len(values) < 2:
        gaps = np.diff(readings)
        return float(gaps[gaps > 0].min())
    # A step of 22.5 shows as 22, 23, 45, 67, 68: the wide gaps are the step, the gaps of 1 its rounding.
    return float(np.percentile(np.diff(values), 60, method="higher"))


def examine(worker: Worker, kind: Kind, core: cores.Core, request: str = "") -> Instrument:
    """Self-tests one counter. The worker itself refuses one that is multiplexed."""
    name = worker.request("counter", request or kind, core.pmu)[0].decode()
    readings, counted, nanoseconds = worker.request("test-counter")
    step = step_of(np.frombuffer(readings, dtype=np.int64))
    per_ns = number(counted) / number(nanoseconds)
    empty = SliceRequest("", warm_up_ns=5000, calls=MAX_CALLS, slices=40).take(worker)[0]
    overhead = float(np.percentile([np.median(taken.samples) for taken in empty], 25))
    wide = max(min(taken.wide_before for taken in empty) - overhead, step)
    # A power of two, so that it is the same from run to run. The overhead varies too, by about a tenth.
    scale = 2 ** min(max(math.ceil(math.log2(max(MIN_STEPS * step, 20 * overhead) / wide)), 0), 8)
    latency = core.multiply_latency if kind == "timer" else None
    counter = Counter(
        kind=kind,
        name=name,
        hertz=round(per_ns * 1e9, -4) if kind == "timer" else None,
        step=step,
        overhead=overhead,
        chain_cycles=latency * CHAIN_MULTIPLICATIONS * scale if latency else None,
    )
    return Instrument(counter, scale, per_ns, {}, core.pmu, core.warm_up_ns)


def choose(command: Sequence[str], cpu: int) -> Instrument:
    """Returns the first counter that passes its self-test, or the one that KEMBENCH_COUNTER names."""
    forced = os.environ.get("KEMBENCH_COUNTER")
    if forced and forced not in KINDS:
        raise unknown("KEMBENCH_COUNTER", forced, KINDS)
    rejected: dict[str, str] = {}
    for kind in KINDS:
        if not forced or kind == forced:
            try:
                with Worker(command, None, timeout=60) as worker:
                    worker.request("pin", cpu)
                    found = examine(worker, kind, cores.core(cpu))
            except Fault as fault:
                rejected[kind] = str(fault)
            else:
                return replace(found, rejected=rejected)
    raise KembenchError("no counter works: " + "; ".join(f"{kind}: {why}" for kind, why in rejected.items()))

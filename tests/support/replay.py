"""A made-up machine for the real scheduler, whose neighbour comes and goes as a recorded one did.

Its worker answers `slice` by the rules of driver/timing.c, in made-up time.
"""

import random
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

import numpy as np

from kembench_harness.job import Job
from kembench_harness.measure.calibration import QuietLevel
from kembench_harness.measure.counters import Instrument
from kembench_harness.measure.launcher import Launcher
from kembench_harness.measure.pairs import Pairs
from kembench_harness.measure.scheduler import Scheduler
from kembench_harness.measure.series import Series
from kembench_harness.measure.slices import SliceRequest
from kembench_harness.progress import Progress
from kembench_harness.worker import Description
from kembench_results import analysis
from kembench_results.format.model import Counter, Machine, Method

TRACES = Path(__file__).parents[2] / "results" / "tests" / "traces"
# Those of the recorded Zen 4, with a tick and a cycle of one nanosecond.
CHAIN_NS, LEVEL = 13_000, 0.55
PROBES_NS = 3 * CHAIN_NS + 7 * LEVEL * CHAIN_NS
WIDE_SLOWDOWN = 0.6
INTERRUPT_NS, INTERRUPT_EVERY_NS = 23_000, 4_000_000
START_NS = 6_000_000
SLOW_LAUNCH_SHARE, SLOW_LAUNCH = 1 / 15, 1.055
COUNTER = Counter(kind="timer", name="replay", hertz=1e9, chain_cycles=CHAIN_NS)
HOST = Machine(cpu="replay", architecture="x86_64", microarchitecture="Zen 4")


@dataclass(frozen=True)
class Call:
    """`slowdown` is what a neighbour adds. `by_input` and `by_layout` are relative deviations."""

    ns: float
    slowdown: float = 0.45
    by_input: float = 0
    by_layout: float = 0.005
    name: str = "op"
    # One input in `rare_inputs`, and every `rare_calls`-th call of a process, costs `rare_ns` more.
    rare_inputs: int = 0
    rare_calls: int = 0
    rare_ns: float = 0

    def cost(self, sample: int, count: int = 1) -> float:
        if not (self.by_input or self.rare_ns):
            return self.ns
        draw = random.Random(sample)
        usual = self.ns * draw.lognormvariate(0, self.by_input)
        by_input = self.rare_inputs and not draw.randrange(self.rare_inputs)
        return usual + self.rare_ns * (by_input or (self.rare_calls and not count % self.rare_calls))


class Replay:
    """Stands in for the launcher and for its workers. `trace` is busy, calm, quiet or never."""

    instrument = Instrument(COUNTER, 1, 1, {})
    beside: "Replay | None" = None

    def __init__(self, trace: str, seed: int) -> None:
        self._random = random.Random(seed)
        if trace in ("quiet", "never"):
            edges = np.array([0, 1e12 if trace == "quiet" else 1, 1e12])
        else:
            windows = np.loadtxt(TRACES / f"zen4-windows-{trace}.csv", delimiter=",", skiprows=1) * 1000
            edges = np.cumsum(windows, axis=1).ravel()
        spans = np.diff(edges)
        spans[::2] = 0
        self._edges: list[float] = edges.tolist()
        self._busy: list[float] = [0, *np.cumsum(spans).tolist()]
        self._ns = self._start = self._random.uniform(0, self._edges[-1])
        self.calls: dict[Series, Call] = {}
        self._call, self._factor, self._count = Call(0), 1.0, 0

    def now(self) -> float:
        return (self._ns - self._start) / 1e9

    def link(self, subjects: Iterable[object], launches: Sequence[int]) -> None:
        pass

    @contextmanager
    def started(self, series: Series, launch: int, pool: None = None) -> Iterator["Replay"]:
        self._ns += START_NS
        self._count = 0
        self._call = call = self.calls[series]
        layout = random.Random(f"{call} {launch}").lognormvariate(0, call.by_layout)
        self._factor = layout * (SLOW_LAUNCH if self._random.random() < SLOW_LAUNCH_SHARE else 1)
        yield self

    def _busy_until(self, ns: float) -> float:
        laps, rest = divmod(ns, self._edges[-1])
        span = bisect_right(self._edges, rest) - 1
        return laps * self._busy[-1] + self._busy[span] + (rest - self._edges[span] if span % 2 else 0)

    def _work(self, ns: float, slowdown: float, interrupted: bool = True) -> float:
        """How long work of `ns` takes, starting now."""
        start, took, before = self._ns, ns, self._busy_until(self._ns)
        for _ in range(4):
            took = ns + (self._busy_until(start + took) - before) * slowdown / (1 + slowdown)
        if interrupted:
            took += INTERRUPT_NS * ((start + took) // INTERRUPT_EVERY_NS - start // INTERRUPT_EVERY_NS)
        self._ns += took
        return took

    def _probes(self) -> tuple[int, int]:
        self._ns += PROBES_NS - LEVEL * CHAIN_NS
        wide = self._work(LEVEL * CHAIN_NS, WIDE_SLOWDOWN * self._random.uniform(0.7, 1.3), interrupted=False)
        return CHAIN_NS, round(wide * self._random.gauss(1, 0.0005))

    def _sample(self, order: SliceRequest, sample: int) -> int:
        self._count += 1
        cost = (
            self._call.cost(sample, self._count) * self._factor * self._random.gauss(1, 0.001)
            if order.operation
            else 1
        )
        return round(self._work(cost, self._call.slowdown))

    def send(self, *fields: Any) -> None:
        self._reply = self.request(*fields)

    def reply(self, doing: str) -> list[bytes]:
        return self._reply

    def request(self, command: str, *fields: Any) -> list[bytes]:
        self._ns += 200_000
        if command == "footprint":
            took = self._sample(SliceRequest(*fields), 0)
            return [np.int64(value).tobytes() for value in (256, 0, took, took, 0, 0)]
        order, replies, waited = SliceRequest(*fields), [], 0.0
        warm_ns = self._call.ns if order.operation else 0

        def quiet(probes: tuple[int, int]) -> bool:
            return not order.ceiling or probes[1] * 1e6 <= probes[0] * order.ceiling

        if order.warm_up_ns > 1:
            self._ns += max(order.warm_up_ns, warm_ns)
        before = self._probes()
        for first in range(order.first, order.first + order.slices * order.calls, order.calls):
            streak = int(quiet(before))
            while streak < order.streak and (streak or waited < order.patience_ns):
                start = self._ns
                self._ns += warm_ns if order.streak == 1 else 0
                before = self._probes()
                streak = streak + 1 if quiet(before) else 0
                waited += self._ns - start
            if streak < order.streak:
                break
            samples = [self._sample(order, first + call) for call in range(order.calls)]
            after, took, control = self._probes(), sum(samples), 0
            if order.control_ns and quiet(after):
                length = min(took, order.control_ns)
                control = round(self._work(length, WIDE_SLOWDOWN) / length * LEVEL * CHAIN_NS)
            replies.append(np.array([took, took, *before, *after, control, *samples]).tobytes())
            before = after
        return [b"".join(replies), np.int64(waited).tobytes()]


@dataclass(frozen=True)
class Replayed:
    figures: list[analysis.Statistics]
    method: Method
    seconds: float


def replay(
    trace: str,
    calls: Sequence[Call],
    seed: int = 0,
    progress: Progress | None = None,
    beside: str = "",
    **job: Any,
) -> Replayed:
    """One run, on a machine whose quiet level is not known yet. `job` are a Job's fields.

    With `fail_above`, the first call is the base of the others. `beside` is the trace of a second core.
    """
    machine = Replay(trace, seed)
    for call in calls:
        subject = type("Subject", (SimpleNamespace,), {"__hash__": object.__hash__})
        described = subject(description=Description(operations={call.name: 0}), pool=None, constant_time=())
        machine.calls[Series(cast(Any, described), call.name)] = call
    if beside:
        machine.beside = Replay(beside, seed + 1)
        machine.beside.calls = machine.calls
    level = QuietLevel(HOST, machine.instrument)
    series = list(machine.calls)
    pairs = Pairs(compared=[(series[0], head) for head in series[1:] if "fail_above" in job])
    scheduler = Scheduler(Job(**job), series, pairs, cast(Launcher, machine), level, progress or Progress())
    scheduler.run(lambda: None)
    method = scheduler.method()
    figures = [analysis.summarize(series.row(), COUNTER, method) for series in machine.calls]
    return Replayed(figures, method, machine.now())

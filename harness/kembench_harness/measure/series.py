"""One operation of one build while it is measured: how to slice it, and the slices so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kembench_harness.measure import counters, inputs
from kembench_harness.measure.counters import Instrument, Slice
from kembench_harness.measure.inputs import Ready
from kembench_harness.worker import BATCHABLE, ON_WALL_CLOCK, STEPS_SHIFT, Fault, Worker, number
from kembench_results.format.model import Row, one_line

SLICE_NS = 1_000_000
# After a pause of under a millisecond, Ice Lake runs wide vector code at a quarter of its speed for a
# stretch of the next two. The scalar probes cannot see that, so the warm-up outlasts it.
WARM_UP_NS = 3_000_000
SLICES_PER_LAUNCH = 6
# A long operation gets about this much of each launch, and no warm-up if it takes longer than that.
LONG_LAUNCH_NS = 10_000_000
COLD_NS = 1_000_000_000


@dataclass(eq=False)
class Series:
    subject: Ready
    operation: str
    note: str = ""
    reason: str = ""
    log: str = ""
    stack_bytes: int | None = None
    random_bytes: int | None = None
    call_ns: float = 0
    batch: int = 1
    launches: list[int] = field(default_factory=list)
    slices: list[Slice] = field(default_factory=list)

    @property
    def round_trip(self) -> bool:
        return bool(self.subject.description.operations.get(self.operation, 0) & ON_WALL_CLOCK)

    @property
    def screened(self) -> bool:
        return self.call_ns <= SLICE_NS

    @property
    def calls(self) -> int:
        return min(max(int(SLICE_NS / (self.call_ns * self.batch)), 1), counters.MAX_CALLS)

    @property
    def slices_per_launch(self) -> int:
        return min(max(int(LONG_LAUNCH_NS / self.call_ns), 1), SLICES_PER_LAUNCH)

    def size_up(self, worker: Worker, instrument: Instrument) -> None:
        """Learns how long a call takes, and what stack and randomness it needs."""
        if not self.round_trip:
            footprint = worker.request("footprint", self.operation)
            self.stack_bytes, self.random_bytes, self.call_ns = map(number, footprint)
        if self.call_ns > LONG_LAUNCH_NS:
            return
        counter = instrument.counter
        taken = counters.take_slice(
            worker, self.operation, warm_up_ns=WARM_UP_NS, calls=5, scale=instrument.scale
        )
        cost = max(float(np.median(taken.samples)) - counter.overhead, counter.step)
        self.call_ns = cost if self.round_trip else cost / instrument.per_ns
        if self.subject.description.operations[self.operation] & BATCHABLE:
            # The overhead is subtracted, but it varies, so a sample must dwarf that too.
            shortest = max(counters.MIN_STEPS * counter.step, 40 * counter.overhead)
            self.batch = 2 ** max(math.ceil(math.log2(shortest / cost)), 0)
        if self.subject.description.large and self.operation == "encaps":
            self.note = inputs.LARGE_NOTE

    def measure(self, worker: Worker, launch: int, turn: int, instrument: Instrument) -> Slice:
        """Takes slice number `turn` of a launch. A long operation has one input for the whole launch."""
        warmed = self.call_ns <= LONG_LAUNCH_NS or (turn == 0 and self.call_ns < COLD_NS)
        taken = counters.take_slice(
            worker,
            self.operation,
            block=launch * 1001 + (turn if self.screened else 0),
            warm_up_ns=WARM_UP_NS if warmed else 0,
            calls=self.calls,
            batch=self.batch,
            scale=instrument.scale,
        )
        self.launches.append(launch)
        self.slices.append(taken)
        return taken

    def fail(self, fault: Fault) -> None:
        self.reason = one_line(str(fault))
        self.log = fault.log

    def row(self, build: int, last: int | None = None) -> Row:
        """All slices, or the `last` few."""
        if self.reason or not self.slices:
            reason = self.reason or "interrupted before it was measured"
            return Row(build=build, operation=self.operation, failure="failed", reason=reason)
        part = slice(-last if last else None, None)
        steps = max(self.subject.description.operations[self.operation] >> STEPS_SHIFT, 1)
        return slices_row(
            self.slices[part],
            # Ctrl-C can come between a slice's two entries.
            self.launches[: len(self.slices)][part],
            build=build,
            operation=self.operation,
            unit="ns" if self.round_trip else None,
            batch=self.batch * steps,
            screened=self.screened,
            note=self.note,
        )


def slices_row(slices: Sequence[Slice], launches: Sequence[int], **fields: Any) -> Row:
    # A client is meant to sleep while its server works.
    waits = fields.get("unit") == "ns"
    return Row(
        samples=np.concatenate([taken.samples for taken in slices]),
        launch=np.array(launches),
        calls=np.array([len(taken.samples) for taken in slices]),
        chain_before=np.array([taken.chain_before for taken in slices]),
        chain_after=np.array([taken.chain_after for taken in slices]),
        wide_before=np.array([taken.wide_before for taken in slices]),
        wide_after=np.array([taken.wide_after for taken in slices]),
        off_cpu=np.array([0 if waits else taken.off_cpu for taken in slices]),
        **fields,
    )

"""One operation of one build while it is measured: how to slice it, and the slices so far."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from kembench_harness.host import cores
from kembench_harness.measure import counters, inputs, slices
from kembench_harness.measure.counters import Instrument
from kembench_harness.measure.inputs import Ready
from kembench_harness.measure.slices import Slice, SliceRequest
from kembench_harness.worker import BATCHABLE, ON_WALL_CLOCK, STEPS_SHIFT, Fault, Worker, number
from kembench_results.format.model import KEM_OPERATIONS, Method, Row, Tail, one_line

# A call is long if it takes more than this. Shorter ones are put into slices of about the second length.
LONG_NS = 1_000_000
SLICE_NS = 400_000
# A longer call dwarfs any warm-up. It waits for this many quiet probes in a row, and is not kept warm.
KEPT_WARM_NS = 10_000_000
STREAK = 10
# The long round trips of a launch take about this long together.
ROUND_TRIPS_NS = 30_000_000
# A shorter call is compared with an empty one.
NEARLY_EMPTY_NS = 200
# A warm-up goes on while its calls take this many times their usual time.
THROTTLED = 2
NOT_REACHED = "the run ended before its turn"


@dataclass(eq=False)
class Series:
    subject: Ready
    operation: str
    note: str = ""
    reason: str = ""
    log: str = ""
    wrong: bool = False
    stack_bytes: int | None = None
    random_bytes: int | None = None
    call_ns: float = 0
    batch: int = 1
    uses: Literal["threads", "waiting"] | None = None
    # Set once a call has been far quicker the second time that it met its input.
    remembers: bool = False
    # The builds that have this code for this operation, and so take their figures from this row.
    copies: int = 1
    empty_call: int | None = None
    tail: Tail | None = None
    slices: list[Slice] = field(default_factory=list)

    @property
    def _flags(self) -> int:
        return self.subject.description.operations[self.operation]

    @property
    def _plain_name(self) -> str:
        return self.operation.removesuffix("-checked")

    @property
    def _narrow(self) -> bool:
        """Whether its trace showed no vector code of a width that a core may throttle."""
        traced = (one.operation for one in self.subject.constant_time if one.outcome == "none found")
        return self.operation in traced and self.subject.vector_code in ("none", "SSE")

    @property
    def _steps(self) -> int:
        return max(self._flags >> STEPS_SHIFT, 1)

    @property
    def steps_per_sample(self) -> int:
        return self.batch * self._steps

    @property
    def round_trip(self) -> bool:
        return bool(self._flags & ON_WALL_CLOCK)

    @property
    def long(self) -> bool:
        """Whether it is timed one reading at a time. A round trip's lowest reading would flatter it."""
        return self.call_ns > LONG_NS and not self.round_trip

    @property
    def pool(self) -> inputs.Pool | None:
        return self.subject.pool if self._plain_name in ("encaps", "decaps") else None

    @property
    def isolated(self) -> bool:
        """Whether each reading of a long call needs a process that has not met its input."""
        return self.remembers or bool(self.pool and self.pool.keys > 1)

    def first_call(self, worker: Worker, instrument: Instrument, method: Method) -> Slice:
        request = SliceRequest(self.operation, scale=instrument.scale, control_ns=int(method.control_ns))
        [first], _ = request.take(worker)
        self.call_ns = max(first.wall_ns, 1)
        if first.wall_ns > 50 * first.cpu_ns + 1e9 and not self.round_trip:
            self.uses = "waiting"
        return first

    def size_up(self, worker: Worker, instrument: Instrument) -> None:
        """Learns how long a call takes and what it needs. The first may build tables, so this follows it."""
        if not self.round_trip:
            footprint = map(number, worker.request("footprint", self.operation))
            self.stack_bytes, self.random_bytes, wall_ns, cpu_ns, others_ns, blocked = footprint
            waits = blocked and wall_ns > 1.02 * cpu_ns
            self.uses = "threads" if others_ns > 1000 else "waiting" if waits else None
            self.call_ns = max(wall_ns if self.uses == "waiting" else cpu_ns, 1)
        if self.call_ns > (100 if self.round_trip else 1) * KEPT_WARM_NS:
            return
        counter = instrument.counter
        [taken], _ = SliceRequest(self.operation, 1, instrument.warm_up_ns, 5, scale=instrument.scale).take(
            worker
        )
        cost = max(float(np.median(taken.samples)) - counter.overhead, counter.step)
        self.call_ns = cost if self.round_trip else cost / instrument.per_ns
        if not self.round_trip and self.uses != "waiting":
            self.call_ns = min(self.call_ns, max(taken.cpu_ns / 5, 1))
        if self._flags & BATCHABLE:
            # A batch repeats its input, so a KEM's calls put up with a coarser reading instead.
            steps = counters.MIN_STEPS // 5 if self.pool else counters.MIN_STEPS
            # The overhead is subtracted, but it varies, so a sample must dwarf that too.
            shortest = max(steps * counter.step, 40 * counter.overhead)
            self.batch = 2 ** max(math.ceil(math.log2(shortest / cost)), 0)
        # The checks have shown that a KEM's own operations do their work.
        checked = self.subject.description.sizes and self._plain_name in KEM_OPERATIONS
        if self.call_ns < NEARLY_EMPTY_NS and not (self.round_trip or checked):
            empty, _ = SliceRequest("", calls=slices.MAX_CALLS, batch=self.batch, slices=8).take(worker)
            self.empty_call = round(min(float(np.median(one.samples)) for one in empty))
        if self.pool and not self.long:
            self.note = self._inputs_note(self.pool)

    def _inputs_note(self, pool: inputs.Pool) -> str:
        if self.subject.description.large and self._plain_name == "encaps":
            return inputs.LARGE_NOTE
        if pool.keys >= inputs.INPUTS:
            return ""
        keys = "only one key" if pool.keys == 1 else f"only {pool.keys} keys"
        return f"timed with {keys}, so work that the build saves on a key that it has met is not counted"

    def resume(self, row: Row) -> None:
        self.note, self.uses, self.call_ns = row.note, row.uses, row.call_ns
        self.batch, self.slices = row.batch // self._steps, slices.of_row(row)
        self.empty_call, self.tail = row.empty_call, row.tail

    def request(self, launch: int, round_trips: int, instrument: Instrument, method: Method) -> SliceRequest:
        """Plans a launch of a short call, which times each input once, or one reading of a long call."""
        warm_up_ns = cores.SHORT_WARM_UP_NS if self._narrow else instrument.warm_up_ns
        request = SliceRequest(self.operation, 0, warm_up_ns, batch=self.batch, scale=instrument.scale)
        if self.call_ns > KEPT_WARM_NS:
            request = replace(request, warm_up_ns=int(self.isolated or self.round_trip), streak=STREAK)
        if self.long:
            stay = self.pool.stay if self.pool else 1
            first = launch * stay + launch % stay
            return replace(request, first=first, control_ns=int(method.control_ns))
        if self.call_ns > LONG_NS:
            count = min(max(int(ROUND_TRIPS_NS / self.call_ns), 1), round_trips)
            return replace(request, first=launch * slices.MAX_SLICES, slices=count)
        fitting = max(SLICE_NS / (self.call_ns * self.batch), 1)
        calls = min(2 ** int(math.log2(fitting)), slices.MAX_CALLS)
        count = max(inputs.INPUTS, round_trips) if self.round_trip else inputs.INPUTS
        if self.subject.description.large and self._plain_name == "encaps":
            count = inputs.LARGE_INPUTS
        throttled = 0 if self.round_trip else round(THROTTLED * self.call_ns * self.batch * instrument.per_ns)
        return replace(request, calls=calls, slices=math.ceil(count / calls), throttled=throttled)

    @property
    def numbers(self) -> int:
        """About how many its row adds to the run file."""
        sliced = len(self.slices) * (len(self.slices[0].samples) + 8) if self.slices else 0
        return sliced + (3 * len(self.tail.cost) if self.tail else 0)

    def of_launch(self, launch: int) -> list[Slice]:
        return [taken for taken in self.slices if taken.launch == launch]

    def fail(self, fault: Fault) -> None:
        self.reason = one_line(str(fault))
        self.log = fault.log

    def row(self, build: int = 0, launch: int | None = None) -> Row:
        """Returns the row with all slices, or with those of one launch."""
        if self.reason:
            return Row(build=build, operation=self.operation, failure="failed", reason=self.reason)
        if not self.slices:
            return Row(build=build, operation=self.operation, failure="not measured", reason=NOT_REACHED)
        note = self.note
        if self.long and self.pool and self.pool.keys == 1:
            note = self._inputs_note(self.pool)
        return slices.as_row(
            self.slices if launch is None else self.of_launch(launch),
            ["control"] if self.long else ["first_input"],
            build=build,
            operation=self.operation,
            unit="ns" if self.round_trip else None,
            batch=self.steps_per_sample,
            screened=self.call_ns <= LONG_NS,
            call_ns=self.call_ns,
            uses=self.uses,
            note=note,
            empty_call=self.empty_call,
            tail=self.tail,
        )

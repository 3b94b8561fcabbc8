"""Starts the process of one launch of one row."""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from kembench_harness.host import cores, machine
from kembench_harness.measure import exchange
from kembench_harness.measure.counters import Instrument
from kembench_harness.measure.inputs import Pool, Ready
from kembench_harness.measure.relink import Layouts
from kembench_harness.measure.series import Series
from kembench_harness.worker import Binary, Worker, number

# Workers that sleep until their build's next turn. Each holds four open files.
MOST_IDLE = 100
# Starting more would take as long as they save.
MOST_UNTIMED = 4


class Loaded(NamedTuple):
    """A worker with one layout and pool. It may read the build's next layouts too."""

    worker: Worker
    launch: int
    pool: Pool | None
    readable: frozenset[Path]


class Launcher:
    """All that the scheduler knows of the machine, so that a recorded one can stand in for it."""

    def __init__(self, instrument: Instrument, cpu: int, peer: str, most_idle: int = MOST_IDLE) -> None:
        self.instrument, self.layouts = instrument, Layouts()
        self._cpu, self._peer, self._most_idle = cpu, peer, most_idle
        self._all_cpus = os.sched_getaffinity(0)
        self._idle: dict[Ready, Loaded] = {}
        self._linked: dict[Ready, Sequence[int]] = {}

    def now(self) -> float:
        return time.monotonic()

    @cached_property
    def beside(self) -> "Launcher | None":
        """A launcher on a like core, if there is one. A hypervisor may hide that the two are one."""
        cpu = cores.like(self._cpu, self._all_cpus)
        return None if cpu is None else Launcher(self.instrument, cpu, self._peer, most_idle=1)

    def link(self, subjects: Collection[Ready], launches: Sequence[int]) -> None:
        self._linked |= dict.fromkeys(subjects, launches)
        with machine.pinned(*self._all_cpus):
            self.layouts.make(subjects, launches)

    @contextmanager
    def untimed(self, subject: Ready) -> Iterator[list[Worker]]:
        """Gives workers that are free to use all cores."""
        count = min(len(self._all_cpus), MOST_UNTIMED)
        with machine.pinned(*self._all_cpus), ExitStack() as stack:
            yield [stack.enter_context(subject.start()) for _ in range(count)]

    @contextmanager
    def started(self, series: Series, launch: int, pool: Pool | None = None) -> Iterator[Worker]:
        """Gives a fresh process in the launch's layout, with `pool` or else the build's usual inputs."""
        pool = pool or series.subject.pool
        if series.round_trip:
            series.note = "round trips to another machine" if self._peer else "round trips over loopback"
            subject = replace(series.subject, binary=self._layout(series.subject, launch))
            with exchange.client(subject, pool, series.operation, self._cpu, self._peer) as worker:
                self.instrument.attach(worker)
                yield worker
                worker.request("hang-up")
            return
        loaded = self._loaded(series.subject, launch, pool)
        with ExitStack() as stack:
            worker = stack.enter_context(closing(loaded.worker))
            copied = number(worker.request("copy")[0])
            self.instrument.attach(worker)
            yield worker
            if copied and not number(worker.request("drop-copy")[0]):
                self._idle[series.subject] = loaded
                stack.pop_all()

    def _loaded(self, subject: Ready, launch: int, pool: Pool | None) -> Loaded:
        """Returns a worker that has not called its build. A build's rows take copies of one in each round."""
        idle = self._idle.pop(subject, None)
        if idle and (idle.launch, idle.pool) == (launch, pool):
            return idle
        if len(self._idle) >= self._most_idle:
            self._idle.popitem()[1].worker.close()
        binary = self._layout(subject, launch)
        with ExitStack() as stack:
            if idle and idle.readable.issuperset(binary.files()):
                worker, readable = stack.enter_context(idle.worker), idle.readable
                worker.restart(binary)
                subject.extended(worker)
            else:
                if idle:
                    idle.worker.close()
                layouts = (binary, *(self._layout(subject, later) for later in self._linked.get(subject, ())))
                readable = frozenset(file for layout in layouts for file in layout.files())
                granted = replace(binary, libraries=tuple(readable))
                worker = stack.enter_context(replace(subject, binary=granted).start())
                worker.request("pin", self._cpu)
            if pool:
                pool.load(worker)
            stack.pop_all()
        return Loaded(worker, launch, pool, readable)

    def _layout(self, subject: Ready, launch: int) -> Binary:
        assert subject.binary
        return self.layouts.binary(subject.binary, launch)

    def close(self) -> None:
        if beside := vars(self).get("beside"):
            beside.close()
        while self._idle:
            self._idle.popitem()[1].worker.close()

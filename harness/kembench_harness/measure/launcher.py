"""Starts the process of one launch of one row."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from kembench_harness.host import machine
from kembench_harness.measure import exchange
from kembench_harness.measure.counters import Instrument
from kembench_harness.measure.inputs import Pool, Ready
from kembench_harness.measure.relink import Layouts
from kembench_harness.measure.series import Series
from kembench_harness.worker import Worker, number


class Launcher:
    """All that the scheduler knows of the machine, so that a recorded one can stand in for it."""

    def __init__(self, instrument: Instrument, cpu: int, peer: str) -> None:
        self.instrument, self.layouts = instrument, Layouts()
        self._cpu, self._peer = cpu, peer
        self._all_cpus = os.sched_getaffinity(0)
        self._idle: tuple[tuple[Ready, int, Pool | None], Worker] | None = None

    def now(self) -> float:
        return time.monotonic()

    def link(self, subjects: Iterable[Ready], launches: Sequence[int]) -> None:
        with machine.pinned(*self._all_cpus):
            self.layouts.make(subjects, launches)

    @contextmanager
    def started(self, series: Series, launch: int, pool: Pool | None = None) -> Iterator[Worker]:
        """Gives a fresh process in the launch's layout, with `pool` or else the build's usual inputs."""
        pool = pool or series.subject.pool
        if series.round_trip:
            series.note = "round trips to another machine" if self._peer else "round trips over loopback"
            subject = self._laid_out(series.subject, launch)
            with exchange.client(subject, pool, series.operation, self._cpu, self._peer) as worker:
                self.instrument.attach(worker)
                yield worker
                worker.request("hang-up")
            return
        worker = self._loaded(series.subject, launch, pool)
        try:
            copied = number(worker.request("copy")[0])
            self.instrument.attach(worker)
            yield worker
            if copied:
                worker.request("drop-copy")
                self._idle = (series.subject, launch, pool), worker
        finally:
            if not self._idle:
                worker.close()

    def _loaded(self, subject: Ready, launch: int, pool: Pool | None) -> Worker:
        """Returns a worker that has not called its build. A build's rows take copies of one in each round."""
        if self._idle and self._idle[0] == (subject, launch, pool):
            (_, worker), self._idle = self._idle, None
            return worker
        self.close()
        with ExitStack() as stack:
            worker = stack.enter_context(self._laid_out(subject, launch).start())
            worker.request("pin", self._cpu)
            if pool:
                pool.load(worker)
            stack.pop_all()
        return worker

    def _laid_out(self, subject: Ready, launch: int) -> Ready:
        return replace(subject, binary=subject.binary and self.layouts.binary(subject.binary, launch))

    def close(self) -> None:
        if self._idle:
            self._idle[1].close()
        self._idle = None

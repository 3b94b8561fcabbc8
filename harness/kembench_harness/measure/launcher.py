"""Starts the process of one launch of one row."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from kembench_harness.host import machine
from kembench_harness.measure import exchange
from kembench_harness.measure.counters import Instrument
from kembench_harness.measure.inputs import Pool, Ready
from kembench_harness.measure.relink import Layouts
from kembench_harness.measure.series import Series
from kembench_harness.worker import Worker


class Launcher:
    """All that the scheduler knows of the machine, so that a recorded one can stand in for it."""

    def __init__(self, instrument: Instrument, cpu: int, peer: str) -> None:
        self.instrument, self.layouts = instrument, Layouts()
        self._cpu, self._peer = cpu, peer
        self._all_cpus = os.sched_getaffinity(0)

    def now(self) -> float:
        return time.monotonic()

    def link(self, subjects: Iterable[Ready], launches: Sequence[int]) -> None:
        with machine.pinned(*self._all_cpus):
            self.layouts.make(subjects, launches)

    @contextmanager
    def started(self, series: Series, launch: int, pool: Pool | None = None) -> Iterator[Worker]:
        """Starts a worker in the launch's layout, with `pool` or else the build's usual inputs."""
        subject, pool = series.subject, pool or series.subject.pool
        subject = replace(subject, binary=subject.binary and self.layouts.binary(subject.binary, launch))
        if series.round_trip:
            series.note = "round trips to another machine" if self._peer else "round trips over loopback"
            with exchange.client(subject, pool, series.operation, self._cpu, self._peer) as worker:
                self.instrument.attach(worker)
                yield worker
                worker.request("hang-up")
            return
        with subject.start() as worker:
            worker.request("pin", self._cpu)
            if pool:
                pool.load(worker)
            self.instrument.attach(worker)
            yield worker

"""Asks a worker for slices, and turns them into a row and back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kembench_harness.worker import Fault, Worker, number
from kembench_results.format.model import Row

MAX_CALLS = 16
MAX_SLICES = 256
# The numbers before each slice's samples in a reply.
HEAD = 7
# As a warm-up, this only takes the page faults of the build's variables.
NO_WARM_UP_CALL = 1
PROBES = ("chain_before", "wide_before", "chain_after", "wide_after")


@dataclass(frozen=True)
class Slice:
    """A few calls between two readings of the probes. `off_cpu` is in thousandths."""

    chain_before: int
    wide_before: int
    chain_after: int
    wide_after: int
    samples: NDArray[np.int64]
    control: int = 0
    off_cpu: int = 0
    cpu_ns: int = 0
    wall_ns: int = 0
    launch: int = 0
    first_input: int = 0


@dataclass(frozen=True)
class SliceRequest:
    """The fields of the worker's `slice`, which timing.c explains."""

    operation: str
    first: int = 0
    warm_up_ns: int = 0
    calls: int = 1
    batch: int = 1
    scale: int = 1
    slices: int = 1
    ceiling: int = 0
    patience_ns: int = 0
    streak: int = 1
    control_ns: int = 0
    throttled: int = 0

    def take(self, worker: Worker, launch: int = 0) -> tuple[list[Slice], float]:
        """Returns the slices, fewer if the wait for a quiet core ran out, and the seconds spent waiting."""
        return self._read(worker.request("slice", *vars(self).values()), launch)

    def begin(self, worker: Worker) -> Callable[[], list[Slice]]:
        """Sets the worker going, and returns the function that waits for its slices."""
        worker.send("slice", *vars(self).values())
        return lambda: self._read(worker.reply(self.operation), 0)[0]

    def _read(self, fields: list[bytes], launch: int) -> tuple[list[Slice], float]:
        reply, waited = (fields + [b""] * 2)[:2]
        count, rest = divmod(len(reply), 8 * (HEAD + self.calls))
        values = np.frombuffer(reply[: len(reply) - rest], dtype=np.int64).reshape(count, HEAD + self.calls)
        if (
            rest
            or values.min(initial=0) < 0
            or count > self.slices
            or (count < self.slices and not self.ceiling)
        ):
            raise Fault(f"{self.operation} garbled its reply")
        taken: list[Slice] = []
        for head, own in zip(values[:, :HEAD].tolist(), values[:, HEAD:], strict=True):
            wall, cpu, chain, wide, chain_after, wide_after, control = head
            off_cpu, first = (
                max(0, round(1000 * (1 - cpu / max(wall, 1)))),
                self.first + len(taken) * self.calls,
            )
            taken.append(
                Slice(chain, wide, chain_after, wide_after, own, control, off_cpu, cpu, wall, launch, first)
            )
        return taken, max(number(waited), 0) / 1e9


def as_row(slices: Sequence[Slice], more: Sequence[str] = (), **fields: Any) -> Row:
    """Returns the slices as a row. `more` names the lists that only some rows have."""
    lists = {name: np.array([getattr(one, name) for one in slices]) for name in ("launch", *PROBES, *more)}
    return Row(
        samples=np.concatenate([one.samples for one in slices]),
        calls=np.array([len(one.samples) for one in slices]),
        # A client is meant to sleep while its server works.
        off_cpu=np.array([0 if fields.get("unit") else one.off_cpu for one in slices]),
        **lists,
        **fields,
    )


def of_row(row: Row) -> list[Slice]:
    names = ("launch", *PROBES, "off_cpu", "control", "first_input")
    lists = {name: values for name in names if (values := getattr(row, name).tolist())}
    return [
        Slice(samples=samples, **{name: values[index] for name, values in lists.items()})
        for index, samples in enumerate(np.split(row.samples, np.cumsum(row.calls)[:-1]))
    ]

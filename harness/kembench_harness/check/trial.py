"""What the gates of one build share: its workers, a key pair with ciphertexts, and their use of time."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple, TypeVar

from kembench_harness.check import kat, stored_keys
from kembench_harness.check.subject import Checked
from kembench_harness.parallel import Tracked
from kembench_harness.worker import Fault, Worker

T = TypeVar("T")
ENCAPSULATIONS = 8
# With the highest failure rate that a manifest may declare, this many give enough that succeed.
MAX_ATTEMPTS = 64
BATCH_SECONDS = 0.03
MAX_BATCH = 1024
THOROUGH_TIME_FACTOR = 10
KEY_SEED, OTHER_KEY_SEED, FIRST_ENC_SEED = 1, 2, 100


class Exchange(NamedTuple):
    ct: bytes
    ss: bytes


@dataclass(frozen=True)
class Sample:
    """A key pair, the seconds that it took, and ciphertexts that dec has confirmed, with their seeds."""

    pk: bytes
    sk: bytes
    keypair_seconds: float = field(compare=False)
    exchanges: tuple[Exchange, ...]
    seeds: tuple[int, ...]


@dataclass(frozen=True)
class Trial:
    """One build under its gates."""

    subject: Checked
    tracked: Tracked
    thorough: bool = False

    @property
    def time_factor(self) -> int:
        """Multiplies the time that each gate may spend."""
        return THOROUGH_TIME_FACTOR if self.thorough else 1

    def start(self) -> Worker:
        """Starts a fresh process, since a build may keep state between calls, such as spare randomness."""
        return self.tracked(self.subject.start())

    @cached_property
    def sample(self) -> Sample:
        with self.start() as worker:
            return self._draw(worker)

    @cached_property
    def other_pair(self) -> tuple[bytes, bytes] | None:
        """A second pk and sk, or None if the build has only a stored key."""
        if stored_keys.slow(self.subject):
            return None
        with self.start() as worker:
            return keypair(worker, OTHER_KEY_SEED)

    def _draw(self, worker: Worker) -> Sample:
        started = worker.spent_seconds()
        pk, sk = keypair(worker, KEY_SEED)
        seconds = worker.spent_seconds() - started
        exchanges = {}
        for seed in range(FIRST_ENC_SEED, FIRST_ENC_SEED + MAX_ATTEMPTS):
            ct, ss = encapsulate(worker, pk, seed)
            status, received = worker.dec(ct, sk)
            if not status and received == ss:
                exchanges[seed] = Exchange(ct, ss)
            elif not self.subject.implementation.failure_rate:
                kat.succeed("dec", status)
                raise Fault(f"dec gave another ss than enc, with keypair seed {KEY_SEED} and enc seed {seed}")
            if len(exchanges) == ENCAPSULATIONS:
                return Sample(pk, sk, seconds, tuple(exchanges.values()), tuple(exchanges))
        raise Fault(f"dec gave another ss than enc for most of {MAX_ATTEMPTS} ciphertexts")

    def batches(
        self,
        worker: Worker,
        items: Iterable[T],
        seconds: float,
        least: int = 0,
        longest: float = math.inf,
        largest: int = MAX_BATCH,
    ) -> Iterator[list[T]]:
        """Yields the items in growing batches, until the worker has spent `seconds` on them.

        A slow build goes on until `least` are done, or it has spent `longest`.
        """
        rest, started, done, size = iter(items), worker.spent_seconds(), 0, 1
        while batch := list(islice(rest, size)):
            yield batch
            done += len(batch)
            spent = max(worker.spent_seconds() - started, 1e-6)
            if spent >= self.time_factor * (seconds if done >= least else longest):
                return
            size = max(1, min(4 * size, largest, int(BATCH_SECONDS * done / spent)))


def keypair(worker: Worker, seed: int) -> tuple[bytes, bytes]:
    worker.use(seed)
    status, pk, sk = worker.keypair()
    kat.succeed("keypair", status)
    return pk, sk


def encapsulate(worker: Worker, pk: bytes, seed: int) -> Exchange:
    worker.use(seed)
    status, ct, ss = worker.enc(pk)
    kat.succeed("enc", status)
    return Exchange(ct, ss)

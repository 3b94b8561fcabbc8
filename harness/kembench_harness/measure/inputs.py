"""The key pairs and ciphertexts that a build's samples rotate over, kept on disk between launches."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

from kembench_harness import cache
from kembench_harness.build.graph import digest
from kembench_harness.check.subject import Checked
from kembench_harness.parallel import in_workers
from kembench_harness.progress import Progress
from kembench_harness.worker import Worker
from kembench_harness.worker.process import WORDS
from kembench_results.settings import Settings

# The inputs of a launch. Its process meets each once, so neither a cache nor the branch predictor helps.
INPUTS = 64
# Encapsulation to the large keys of code-based schemes retries at random, so its average needs more.
LARGE_INPUTS = 256
# worker.h's SAMPLE_BLOCK.
BLOCK = 32
# A slow key generation gets fewer keys, so that making them takes about this long at most.
KEY_SECONDS = 30
LEAST_KEY_SECONDS = 5
# Limits on the further inputs of a scan for rare costs.
LEAST_FURTHER_SECONDS, FURTHER_BYTES, MOST_FURTHER_KEYS = 0.03, 16 << 20, 4096
LARGE_NOTE = "the public key was in cache: one key per slice, warmed first"


@dataclass(frozen=True)
class Pool:
    # A file of the cache, or the bytes themselves.
    entries: Path | bytes
    keys: int
    ciphertexts: int
    # The samples for which a key stays.
    stay: int = 1
    may_fail: bool = False
    # Chooses other seeds than the usual ones.
    salt: int = 0

    @property
    def stored_keys(self) -> int:
        """The number of keys, counting the one for warming up."""
        return self.keys + 1 if self.ciphertexts == 1 else self.keys

    def load(self, worker: Worker) -> None:
        shape = self.keys, self.ciphertexts, self.stay, int(self.may_fail), self.salt
        worker.request("load-keys", *worker.share(self.entries), *shape)


@dataclass(frozen=True, eq=False)
class Ready(Checked):
    """A build that can be timed. A KEM has its pool of inputs."""

    pool: Pool | None = None


def prepare(subjects: Sequence[Checked], progress: Progress, budget: float | None = None) -> list[Ready]:
    seconds = min(max(budget or KEY_SECONDS, LEAST_KEY_SECONDS), KEY_SECONDS)
    ready = [Ready.of(subject) for subject in subjects]
    return in_workers("Making keys", ready, partial(_with_pool, seconds), progress)


def _shape(subject: Ready, keys: int) -> Pool:
    large = subject.description.large
    ciphertexts = max(math.ceil(LARGE_INPUTS / keys), BLOCK) if large else math.ceil(INPUTS / keys)
    return Pool(b"", keys, ciphertexts, BLOCK if large else 1, subject.implementation.failure_rate > 0)


def _path(subject: Ready, pool: Pool) -> Path:
    name = digest(subject.binary_digest, pool.keys, pool.ciphertexts, "with a spare")[:32]
    return Settings().cache_dir / "keys" / f"{name}.keys"


def _with_pool(seconds: float, subject: Ready, worker: Worker) -> Ready:
    """Makes the pool unless it is cached. The seeds are the same for every build."""
    if not subject.description.sizes or subject.wanted == ("keygen",):
        return subject
    pool = _shape(subject, subject.implementation.keys or (2 if subject.description.large else INPUTS))
    if not cache.intact(_path(subject, pool)):
        # The worker keeps its last pair, so only the first of these two requests makes one.
        start = time.monotonic()
        worker.request("make-keys", 0, 1, 1, 0)
        affordable = seconds / (time.monotonic() - start)
        if affordable < pool.keys:
            pool = _shape(subject, next(keys for keys in (16, 4, 1) if keys <= max(affordable, 1)))

    def make(draft: Path) -> None:
        with draft.open("wb") as file:
            for key in range(pool.stored_keys):
                file.writelines(worker.request("make-keys", key, 1, pool.ciphertexts, 0))

    return replace(subject, pool=replace(pool, entries=cache.provide(_path(subject, pool), make)))


def further(subject: Ready, workers: Sequence[Worker], calls: int, seconds: float, salt: int) -> Pool:
    """Makes inputs for up to `calls` calls, each with its own ciphertext and as many keys as are affordable.

    The workers share the keys among them. Keys and ciphertexts may each take about `seconds` of CPU time.
    """
    pool, sizes, worker = subject.pool, subject.description.sizes, workers[0]
    assert pool
    for one in workers:
        pool.load(one)

    def affordable(first: int, ciphertexts: int, size: int) -> int:
        start = worker.cpu_seconds()
        worker.request("make-keys", first, 1, ciphertexts, salt)
        each = max(worker.cpu_seconds() - start, 1e-9) / ciphertexts
        return int(min(2 * seconds / each, FURTHER_BYTES / size))

    calls = max(min(calls, affordable(0, 8, sizes["ct"] + sizes["ss"])), 2)
    # A large key is timed in cache, so it stays.
    keys = 1 if subject.description.large else pool.keys
    if keys == INPUTS:
        most = min(
            calls // 4, INPUTS + affordable(INPUTS + 1, 1, sizes["pk"] + sizes["sk"]), MOST_FURTHER_KEYS
        )
        # An odd number, so that a cost with a fixed period does not always fall on one key.
        keys = 2 ** max(most, INPUTS).bit_length() // 2 + 1
    ciphertexts = max(math.ceil(calls / keys), 2)
    ends = [keys * place // len(workers) for place in range(len(workers) + 1)]
    for one, (first, end) in zip(workers, pairwise(ends), strict=True):
        one.send("make-keys", first, end - first, ciphertexts, salt)
    entries = b"".join(entry for one in workers for entry in one.reply(WORDS["make-keys"]))
    return replace(pool, entries=entries, keys=keys, ciphertexts=ciphertexts, stay=1, salt=salt)

"""The key pairs and ciphertexts that a build's samples rotate over, kept on disk between launches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kembench_harness.build.graph import digest
from kembench_harness.check.subject import Checked
from kembench_harness.parallel import in_workers
from kembench_harness.progress import Progress
from kembench_harness.worker import Worker
from kembench_results.atomic import drafted
from kembench_results.settings import Settings

# Enough that the branch predictor cannot learn them.
INPUTS = 64
LARGE_NOTE = "the public key was in cache: one key per slice, warmed first"


@dataclass(frozen=True)
class Pool:
    path: Path
    keys: int
    ciphertexts: int

    def load(self, worker: Worker) -> None:
        worker.request("load-keys", str(self.path), self.keys, self.ciphertexts)


@dataclass(frozen=True, eq=False)
class Ready(Checked):
    """Only a KEM has a pool."""

    pool: Pool | None = None


def prepare(subjects: Sequence[Checked], progress: Progress) -> list[Ready]:
    return in_workers("Making keys", [Ready.of(subject) for subject in subjects], _with_pool, progress)


def _with_pool(subject: Ready, worker: Worker) -> Ready:
    """Makes the pool unless it is cached. The seeds are the same for every build."""
    if not subject.description.sizes:
        return subject
    large = subject.description.large
    keys = subject.implementation.keys or (2 if large else INPUTS)
    ciphertexts = 1 if keys >= INPUTS and not large else INPUTS
    name = digest(subject.binary_digest, keys, ciphertexts)[:32]
    pool = Pool(Settings().cache_dir / "keys" / f"{name}.keys", keys, ciphertexts)
    if not pool.path.exists():
        with drafted(pool.path) as draft:
            for key in range(keys):
                worker.request("make-keys", str(draft), key, ciphertexts)
    return replace(subject, pool=pool)

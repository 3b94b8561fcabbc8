"""The key pairs and ciphertexts that a build's samples rotate over, kept on disk between launches."""

import os
import threading
from dataclasses import dataclass
from pathlib import Path

from kembench_harness.build.graph import digest
from kembench_harness.build.subject import Subject
from kembench_harness.worker import Worker
from kembench_results.settings import Settings

LARGE_PAIR_BYTES = 128 << 10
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


def large(subject: Subject) -> bool:
    sizes = subject.description.sizes
    return sizes.get("pk", 0) + sizes.get("sk", 0) > LARGE_PAIR_BYTES


def provide(subject: Subject, worker: Worker) -> Pool | None:
    """Makes the pool unless it is cached. The seeds are the same for every build."""
    if not subject.description.sizes:
        return None
    keys = subject.implementation.keys or (2 if large(subject) else INPUTS)
    ciphertexts = 1 if keys >= INPUTS and not large(subject) else INPUTS
    name = digest(subject.binary_digest, keys, ciphertexts)[:32]
    pool = Pool(Settings().cache_dir / "keys" / f"{name}.keys", keys, ciphertexts)
    if not pool.path.exists():
        pool.path.parent.mkdir(parents=True, exist_ok=True)
        scratch = pool.path.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        try:
            for key in range(keys):
                worker.request("make-keys", str(scratch), key, ciphertexts)
            scratch.replace(pool.path)
        finally:
            scratch.unlink(missing_ok=True)
    return pool

"""The builds of earlier containers, which the host keeps and never unpacks."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress

from kembench_harness import cache
from kembench_harness.job import Job
from kembench_results.atomic import drafted
from kembench_results.errors import KembenchError
from kembench_results.settings import Settings

MAX_SEED_BYTES = 16 << 20


class KeptBuilds:
    """The archive of one job's builds. A missing one only costs time.

    A manifest's flags can make a compiler do anything, so builds from outside folders serve only a job with
    the very same files.
    """

    def __init__(self, image: str, job: Job, sources: Sequence[bytes], trusted: bool) -> None:
        inputs = {"selections", "compilers", "trees", "paths", "sanitize", "constant_time", "profile"}
        parts = [job.model_dump_json(include=inputs).encode(), *sources]
        key = hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()
        self._image = image.rpartition(":")[2][:24]
        name = f"{self._image}-{'shipped' if trusted else 'outside'}-{key[:32]}.tar"
        self._path = Settings().cache_dir / "containers" / name

    def seed(self) -> bytes:
        """Returns recent builds of shipped code, which spare compiling the worker and the baselines again."""
        with suppress(OSError):
            shipped = self._path.parent.glob(f"{self._image}-shipped-*.tar")
            for path in sorted(shipped, key=os.path.getmtime, reverse=True):
                if path.stat().st_size <= MAX_SEED_BYTES and cache.intact(path):
                    return path.read_bytes()
        return b""

    def load(self) -> bytes | None:
        with suppress(OSError):
            if cache.intact(self._path):
                return self._path.read_bytes()
        return None

    def save(self, archive: bytes) -> None:
        with suppress(OSError, KembenchError):
            with drafted(self._path) as draft:
                draft.write_bytes(archive)
            cache.seal(self._path)
            cache.trim()

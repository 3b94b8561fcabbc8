"""Keeps the tree's expanded manifests in the cache, since every command begins by reading them all."""

import hashlib
import pickle
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import pydantic

import kembench_results
from kembench_harness import cache
from kembench_harness.catalog import manifest
from kembench_harness.catalog.manifest import Answers, Implementation
from kembench_results.errors import KembenchError
from kembench_results.settings import Settings


def expand_all(manifests: Sequence[Path], root: Path) -> list[Implementation]:
    """Returns what `manifest.expand_all` does, from the cache while the disk gives the same answers."""
    name = hashlib.sha256(repr((_code(), root, manifests)).encode()).hexdigest()[:32]
    path = Settings().cache_dir / "builds" / f"{name}.catalog"
    with suppress(OSError):
        if cache.intact(path):
            builds, answers = _loaded(path.read_bytes())
            if manifest.unchanged(answers):
                return builds
            path.unlink()
    answers = {}
    builds = manifest.expand_all(manifests, root, answers)
    with suppress(OSError, KembenchError):
        cache.provide(path, lambda draft: draft.write_bytes(pickle.dumps((builds, answers))))
    return builds


@lru_cache(maxsize=8)
def _loaded(data: bytes) -> tuple[list[Implementation], Answers]:
    """Only kembench writes the cache, which is trusted as far as the programs in it are."""
    kept: tuple[list[Implementation], Answers] = pickle.loads(data)
    return kept


@lru_cache(maxsize=1)
def _code() -> object:
    """Returns what changes with the code that reads manifests."""
    results = Path(kembench_results.__file__).parent
    files = [*Path(__file__).parent.glob("*.py"), results / "textfile.py", results / "format" / "model.py"]
    return pydantic.VERSION, [hashlib.sha256(file.read_bytes()).digest() for file in sorted(files)]

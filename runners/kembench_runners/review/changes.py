"""Finds the builds that a change affects, by what the compiler reads for each."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from kembench_harness.build.planner import Planner
from kembench_harness.build.sources import scanned, sources
from kembench_harness.build.subject import Subject
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog import Catalog
from kembench_harness.catalog.foreign import rsp_files
from kembench_harness.catalog.manifest import Implementation
from kembench_results.errors import KembenchError
from kembench_runners.protocol import inputs

# Where a tree lies says nothing about what it builds.
_PLACES = {"manifests": True, "root": True, "origin": {"header", "likes", "tree", "home", "folder"}}


def affected(
    base: Catalog, head: Catalog, chosen: Sequence[Implementation], toolchain: Toolchain | None
) -> list[Implementation]:
    """Returns those of the head's `chosen` builds that are new, or that differ from the base's.

    Without a toolchain to ask, every file that a build might read counts.
    """
    earlier = [base.matching(found.name)[0] for found in chosen if found.name in base]
    before, after = _fingerprints(base, earlier, toolchain), _fingerprints(head, chosen, toolchain)
    return [found for found in chosen if before.get(found.name) != after[found.name]]


def _fingerprints(
    catalog: Catalog, chosen: Sequence[Implementation], toolchain: Toolchain | None
) -> dict[str, object]:
    """Returns each build's keys and the digests of what it reads, with the same for its members."""
    parts = {found.name: inputs.with_members(catalog, [found]) for found in chosen}
    every = {one.name: one for group in parts.values() for one in group}
    plain = [found for found in every.values() if not found.origin] if toolchain else []
    scans = dict(zip((f.name for f in plain), scanned(plain, toolchain), strict=True)) if toolchain else {}
    planner = Planner() if toolchain else None

    def read(found: Implementation) -> object:
        if found.name in scans:
            # A source that does not compile is not in the compiler's list.
            return sorted((path.name, sha) for path, sha in scans[found.name].items()), _hashed(found.sources)
        if not found.origin:
            return _hashed(inputs.with_alternatives(found, filter(Path.is_file, found.sources)))
        with suppress(KembenchError):
            if toolchain and planner and (made := sources(Subject(found, toolchain), planner, _quiet)).digest:
                return made.digest
        return _hashed(inputs.might_read(found) - set(found.manifests))

    keys = {name: _names(found.model_dump(exclude=_PLACES)) for name, found in every.items()}  # type: ignore[arg-type]
    own = {name: (keys[name], read(f), _hashed(rsp_files.of(f))) for name, f in every.items()}
    return {name: [own[one.name] for one in group] for name, group in parts.items()}


def _quiet(_: str) -> None:
    pass


def _hashed(files: Iterable[Path]) -> list[tuple[str, str]]:
    return sorted((f.name, hashlib.sha256(f.read_bytes()).hexdigest()) for f in files if f.is_file())


def _names(value: object) -> object:
    """Returns a manifest's keys with each path cut down to its name."""
    if isinstance(value, dict):
        return {key: _names(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return list(map(_names, value))
    return value.name if isinstance(value, Path) else value

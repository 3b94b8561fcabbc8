"""Finds the directories under `--path` that have no manifest, and names them."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from kembench_harness.catalog.foreign import layouts
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.catalog.origin import Origin
from kembench_results.errors import KembenchError, UsageError

MAX_FOLDERS = 100_000


def discover(paths: Sequence[Path], root: Path, known: Sequence[Implementation]) -> list[Implementation]:
    """Each name starts with its convention, and gets a number if it is taken all the same."""
    claimed = {found.origin.folder for found in known if found.origin}
    folders = dict.fromkeys(folder for path in paths for folder in _walk(path.resolve()))
    taken = {found.variant for found in known}
    alike = {_bare(found.variant): found.variant for found in known}
    likes = {found.kat1_sha256: found.variant for found in known if found.kat1_sha256}
    variants: dict[tuple[Path, str], str] = {}
    backends: dict[str, set[str]] = {}
    named = []
    for found in (one for folder in folders if folder not in claimed for one in layouts.recognise(folder)):
        if (found.home, found.scheme) not in variants:
            variants[found.home, found.scheme] = _fresh(f"{found.origin['convention']}-{found.scheme}", taken)
        variant = variants[found.home, found.scheme]
        origin = Origin(scheme=found.scheme, likes=likes, **found.origin)
        named.append(
            Implementation(
                variant=variant,
                backend=_fresh(found.backend, backends.setdefault(variant, set())),
                manifests=(origin.folder / "api.h",),
                root=root,
                origin=origin,
                baseline=alike.get(_bare(found.scheme), ""),
                **found.keys,
            )
        )
    # The first back end is the yardstick of the others.
    return sorted(named, key=lambda one: (one.variant, one.backend not in ("ref", "clean"), one.backend))


def adopt(found: Implementation) -> Implementation:
    """Completes a manifest that names a `directory`. What the manifest says wins."""
    if not found.directory:
        return found
    sets = layouts.recognise(found.directory)
    if not sets:
        raise KembenchError(f"{found.manifests[0]}: directory {found.directory} holds no api.h of a KEM")
    read = next(one for one in sets if one.origin.get("preferred", True))
    keys = {key: value for key, value in read.keys.items() if key not in found.model_fields_set}
    keys["defines"] = read.keys.get("defines", {}) | found.defines
    return found.model_copy(update=keys | {"origin": Origin(scheme=read.scheme, **read.origin)})


def _walk(top: Path) -> Iterator[Path]:
    """Links to folders are followed, but not round in a circle."""
    for visited, (name, folders, files) in enumerate(os.walk(top, followlinks=True)):
        if visited == MAX_FOLDERS:
            raise UsageError(f"--path {top}: holds more than the limit of {MAX_FOLDERS:,} folders")
        here = Path(name)
        above = {parent.resolve() for parent in (here, *here.parents)}
        wanted = (f for f in folders if not f.startswith(".") and (here / f).resolve() not in above)
        folders[:] = [] if "manifest.toml" in files else sorted(wanted)
        if "api.h" in files and "manifest.toml" not in files:
            yield here


def _bare(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _fresh(name: str, taken: set[str]) -> str:
    slug = re.sub(r"[^a-z0-9._+-]+", "-", name.lower()).strip("-._+")[:90] or "unnamed"
    fresh = next(one for n in count(1) if (one := slug if n == 1 else f"{slug}-{n}") not in taken)
    taken.add(fresh)
    return fresh

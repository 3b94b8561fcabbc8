"""Decides which of the user's files a compiler may read. Confinement adds the system and the toolchain."""

# os.path takes a file that cannot be reached for a missing one.
# ruff: noqa: PTH110

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kembench_harness.catalog.foreign import files
from kembench_harness.catalog.manifest import Implementation
from kembench_results.settings import Settings, shipped

OPTION = re.compile(r"^(?:@|-[\w-]*)")
DENIED = re.compile(r"error: (?:cannot open file ')?(/.*?)'?: Permission denied")
CODE_SUFFIXES = {*files.SOURCE_SUFFIXES, *files.HEADER_SUFFIXES, ".inc"}
# What a compiler may read beside a source that it was denied.
NEARBY_SUFFIXES = {*CODE_SUFFIXES, ".hh", ".i", ".def", ".macros"}


def named_by(implementation: Implementation) -> list[Path]:
    """Returns the outermost folders that a build's manifest names, without the tree of shared code."""
    origin = implementation.origin
    folders = [
        *((origin.tree or origin.folder, origin.folder) if origin else ()),
        implementation.manifests[0].parent,
        *(source.parent for source in implementation.sources),
        *implementation.include_dirs,
    ]
    tree = f"{implementation.root}/"
    outside = [folder for folder in dict.fromkeys(folders) if not f"{folder}/".startswith(tree)]
    return [folder for folder in outside if not any(other in folder.parents for other in outside)]


def named_in(words: Iterable[str]) -> list[Path]:
    """Returns the files and folders that exist, of those that a command names by absolute paths."""
    parts = (part for word in words if "/" in word for part in (word, *re.split("[,=]", word)))
    names = dict.fromkeys(OPTION.sub("", part).strip('"<>') for part in parts)
    return [Path(name) for name in names if name.startswith("/") and os.path.exists(name)]


def granted(named: Iterable[Path], within: Sequence[Path] | None) -> list[Path]:
    """Returns what a step that names these places may read. A stranger's job gets nothing beyond `within`."""
    cache, ours = Settings().cache_dir, (shipped("harness/driver"), shipped("implementations"))
    places = dict.fromkeys(named)
    folders = [place for place in places if place.is_dir() and not _lies_in(place, (cache, *ours))]
    places |= dict.fromkeys(target for folder in folders for target in _link_targets(folder))
    if within is None:
        return [place for place in places if not (place.is_dir() and _holds_home(place))]
    entries = (cache.resolve() / "builds", cache.resolve() / "libraries")
    limits = [folder.resolve() for folder in (*within, *ours)]
    real = (place.resolve() for place in places)
    return [*within, *(p for p in real if _lies_in(p, limits) or _lies_in(p.parent, entries))]


def sources_nearby(log: str) -> list[Path]:
    """Returns the sources beside one that a compiler was denied, if it was reached through `..` or a link."""
    for name in DENIED.findall(log):
        path, real = Path(name), Path(os.path.realpath(name))
        if real != path:
            with suppress(OSError):
                found = [one for one in real.parent.iterdir() if _is_source(one)]
                return found if real in found else []
    return []


def _is_source(path: Path) -> bool:
    return path.suffix in NEARBY_SUFFIXES and not path.name.startswith(".") and not path.is_symlink()


def _lies_in(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def _holds_home(folder: Path) -> bool:
    return Path.home().resolve().is_relative_to(folder.resolve())


def _link_targets(folder: Path) -> Iterator[Path]:
    """Yields the targets of a folder's links that keep the link's suffix, and so are nobody's keys."""
    with suppress(OSError):
        for link in (Path(entry) for entry in os.scandir(folder) if entry.is_symlink() and entry.is_file()):
            if link.suffix in (target := link.resolve()).suffixes:
                yield target

"""Decides which of the user's files a compiler may read. Confinement adds the system and the toolchain."""

# os.path takes a file that cannot be reached for a missing one.
# ruff: noqa: PTH110

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kembench_harness.catalog.manifest import Implementation
from kembench_results.settings import Settings, shipped

OPTION = re.compile(r"^(?:@|-[\w-]*)")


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
    """Returns what a step that names these places may read. A stranger's job gets nothing beyond `within`.

    A project's sources reach each other through `..` and links, so its repository counts as named too.
    """
    cache, ours = Settings().cache_dir, (shipped("harness/driver"), shipped("implementations"))
    places = dict.fromkeys(named)
    folders = [place for place in places if place.is_dir() and not _lies_in(place, (cache, *ours))]
    places |= dict.fromkeys(target for folder in folders for target in _link_targets(folder))
    for repository in {found for folder in folders if (found := _repository(folder))}:
        places |= dict.fromkeys(path for path in repository.iterdir() if not _is_private(path))
    if within is None:
        return [place for place in places if not _holds_home(place)]
    entries = (cache.resolve() / "builds", cache.resolve() / "libraries")
    limits = [folder.resolve() for folder in (*within, *ours)]
    real = (place.resolve() for place in places)
    return [*within, *(p for p in real if _lies_in(p, limits) or _lies_in(p.parent, entries))]


def _lies_in(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))


def _holds_home(folder: Path) -> bool:
    return Path.home().resolve().is_relative_to(folder.resolve())


def _is_private(path: Path) -> bool:
    return path.name.startswith(".") or path.is_symlink()


def _repository(folder: Path) -> Path | None:
    found = next((above for above in (folder, *folder.parents) if os.path.exists(above / ".git")), None)
    return None if found is None or _holds_home(found) else found


def _link_targets(folder: Path) -> Iterator[Path]:
    """Only those of the link's own kind, so that a header cannot lead to somebody's key."""
    with suppress(OSError):
        for link in (Path(entry) for entry in os.scandir(folder) if entry.is_symlink() and entry.is_file()):
            if link.suffix in (target := link.resolve()).suffixes:
                yield target

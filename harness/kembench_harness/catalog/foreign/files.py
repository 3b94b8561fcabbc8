"""Which files of a folder belong to its KEM."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from kembench_harness.catalog.origin import Origin
from kembench_results.errors import KembenchError

MAX_FILES = 2000
MAX_SOURCE_BYTES = 32 << 20
CXX_SUFFIXES = (".cc", ".cpp", ".cxx")
SOURCE_SUFFIXES = (".c", ".s", ".S", *CXX_SUFFIXES)
HEADER_SUFFIXES = (".h", ".hpp")
UNWANTED = re.compile(r"\..*|tests?|kats?|nistkat|bench\w*|PQCgenKAT.*|CMakeFiles", re.I)
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.M)


def text_of(path: Path) -> str:
    """Returns a source's text, whatever its encoding, or nothing if the file is missing."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_SOURCE_BYTES).removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    except OSError:
        return ""


def walk(top: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As os.walk, in order. Links to folders are followed, but not round in a circle."""
    for name, folders, files in os.walk(top, followlinks=True):
        here = Path(name)
        above = {parent.resolve() for parent in (here, *here.parents)} if folders else set()
        folders[:] = sorted(f for f in folders if not f.startswith(".") and (here / f).resolve() not in above)
        yield here, folders, sorted(files)


def of(origin: Origin, exclude: Sequence[str] = ()) -> list[Path]:
    """Lists a folder's files, top level first, without tests and the subfolders of other KEMs."""
    found: list[Path] = []
    for part in (origin.folder,) if origin.parts is None else origin.parts:
        for here, folders, files in walk(part):
            if origin.convention == "supercop":
                found += [here / file for file in files if not file.startswith(".")]
                break
            others = () if origin.convention == "project" else ("api.h",)
            folders[:] = [
                f
                for f in folders
                if not UNWANTED.fullmatch(f) and not any((here / f / o).exists() for o in others)
            ]
            found += [here / file for file in files if not UNWANTED.fullmatch(file)]
            found = [path for path in found if not excluded(path, origin.folder, exclude)]
            if len(found) > MAX_FILES:
                raise KembenchError(f"{origin.folder} holds more than the limit of {MAX_FILES:,} files")
    return [path for path in found if not excluded(path, origin.folder, exclude)]


def excluded(path: Path, folder: Path, patterns: Sequence[str]) -> bool:
    """Tells whether a pattern matches the path below `folder`, a folder on the way, or the name."""
    if not patterns:
        return False
    relative = Path(os.path.relpath(path, folder))
    names = (path.name, str(relative), *map(str, relative.parents[:-1]))
    return any(fnmatchcase(name, os.path.normpath(pattern)) for name in names for pattern in patterns)

"""Follows a source's includes, to learn what its object depends on without running the compiler."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kembench_harness.catalog.manifest import normalized
from kembench_results.errors import KembenchError

INCLUDE = re.compile(
    rb'^[ \t]*(?:#[ \t]*include(?:_next)?|\.include|\.incbin)[ \t]*(?:["<]([^">\n]+)[">]|(\w))', re.M
)
WORD = re.compile(rb"[A-Za-z_]\w*")


@dataclass(frozen=True)
class File:
    digest: str
    includes: tuple[str, ...]
    words: frozenset[bytes]
    computed_include: bool


@dataclass(frozen=True)
class Closure:
    """A source and all that it might include. Conditions are ignored, so it errs toward more."""

    files: dict[Path, File]

    def mentions(self, macro: str) -> bool:
        return any(macro.encode() in file.words for file in self.files.values())


def _file_at(folder: Path, name: str) -> Path | None:
    path = normalized(folder / name)
    return path if path.is_file() else None


def _headers_under(folder: Path) -> list[Path]:
    return sorted(filter(Path.is_file, folder.rglob("*.h")))


class Scanner:
    """Reads each file once, so it must not outlive one build."""

    def __init__(self) -> None:
        self._files: dict[Path, File] = {}
        self._closures: dict[tuple[Path, ...], Closure] = {}
        self._named: dict[tuple[Path, tuple[Path, ...]], list[Path]] = {}
        self._at = cache(_file_at)
        self._headers = cache(_headers_under)

    def closure(self, source: Path, folders: Sequence[Path], forced: Iterable[Path] = ()) -> Closure:
        """`forced` are headers that the command line includes."""
        key = (source, *folders, *forced)
        if key not in self._closures:
            searched = tuple(folders)
            files: dict[Path, File] = {}
            waiting = [source, *forced]
            while waiting:
                path = waiting.pop()
                if path not in files:
                    files[path] = self._read(path)
                    if (path, searched) not in self._named:
                        self._named[path, searched] = self._included(path, searched)
                    waiting += self._named[path, searched]
            self._closures[key] = Closure(files)
        return self._closures[key]

    def _included(self, path: Path, folders: Sequence[Path]) -> list[Path]:
        file = self._files[path]
        places = (path.parent, *folders)
        found = [named for name in file.includes for folder in places if (named := self._at(folder, name))]
        if file.computed_include:
            # A macro names the file, so it could be any header in reach.
            found += [header for folder in places for header in self._headers(folder)]
        return list(dict.fromkeys(found))

    def _read(self, path: Path) -> File:
        if path not in self._files:
            try:
                text = path.read_bytes()
            except OSError as error:
                raise KembenchError(f"cannot read {path}: {error.strerror}") from None
            found = INCLUDE.findall(text.removeprefix(b"\xef\xbb\xbf"))
            self._files[path] = File(
                hashlib.sha256(text).hexdigest(),
                tuple(name.decode(errors="replace") for name, _ in found if name),
                frozenset(WORD.findall(text)),
                any(macro for _, macro in found),
            )
        return self._files[path]

"""Follows a source's includes, to learn what its object depends on without running the compiler."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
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


class Scanner:
    """Reads each file once, so it must not outlive one build."""

    def __init__(self) -> None:
        self._files: dict[Path, File] = {}
        self._closures: dict[tuple[Path, ...], Closure] = {}

    def closure(self, source: Path, folders: Sequence[Path], forced: Iterable[Path] = ()) -> Closure:
        """`forced` are headers that the command line includes."""
        key = (source, *folders, *forced)
        if key not in self._closures:
            files: dict[Path, File] = {}
            waiting = [source, *forced]
            while waiting:
                path = waiting.pop()
                if path not in files:
                    files[path] = self._read(path)
                    waiting += self._included(path, folders)
            self._closures[key] = Closure(files)
        return self._closures[key]

    def _included(self, path: Path, folders: Sequence[Path]) -> list[Path]:
        file = self._files[path]
        places = (path.parent, *folders)
        candidates = [normalized(folder / name) for name in file.includes for folder in places]
        if file.computed_include:
            # A macro names the file, so it could be any header in reach.
            candidates += [header for folder in places for header in sorted(folder.rglob("*.h"))]
        return [candidate for candidate in candidates if candidate in self._files or candidate.is_file()]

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

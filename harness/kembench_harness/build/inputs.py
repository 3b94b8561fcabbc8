"""The record of what a compiler call read, and the test of whether it would read the same again."""

# Paths are strings here, since a warm run handles thousands of them.
# ruff: noqa: PTH116, PTH123, PTH208

import hashlib
import json
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

from kembench_results.atomic import drafted

# For each command, the cache remembers this many states of the files that it reads.
MAX_RECORDS = 32
COMMENT_OR_STRING = re.compile(rb'("(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\')|/\*.*?\*/|//[^\n]*', re.S)
WORD = re.compile(rb"\w+")


class Roots:
    """Folders that count by a name and not by their place, so that checkouts share what is equal in them."""

    def __init__(self, names: Mapping[Path, str]) -> None:
        # The innermost first.
        self.names = tuple(sorted(((f"{path}/", name) for path, name in names.items()), reverse=True))
        self._places = {name: place for place, name in self.names}

    def portable(self, path: str) -> str:
        for place, name in self.names:
            if f"{path}/".startswith(place):
                return f"<{name}>{path[len(place) :]}"
        return path

    def in_flag(self, flag: str) -> str:
        option, slash, rest = flag.partition("/")
        return option + self.portable(slash + rest) if slash else flag

    def local(self, path: str) -> str:
        if not path.startswith("<"):
            return path
        name, _, rest = path[1:].partition(">")
        return (self._places.get(name, "/no such root/") + rest).rstrip("/")


@dataclass(eq=False)
class Inputs:
    """What one call read, by portable paths. The user's files count by content, the system's by date."""

    own: dict[str, str]
    system: dict[str, str]
    # A new file can take the place of one that was read. So the record has the folders that were searched,
    # the names that were sought, and every such name that was present in any such folder.
    folders: list[str]
    names: list[str]
    present: list[str]
    # Headers that a scan found nowhere, and objects of which the linker kept nothing.
    missing: list[str] = field(default_factory=list)
    discarded: list[str] = field(default_factory=list)
    digest: str = ""
    # What calls with these inputs showed about their defines: which can be read, and which were overridden.
    macros: dict[str, bool] = field(default_factory=dict)
    overridden: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        state = (self.own, self.system, self.present)
        self.digest = self.digest or hashlib.sha256(json.dumps(state).encode()).hexdigest()


class Disk:
    """Reads each file and folder once, so it must not outlive one round of building."""

    def __init__(self) -> None:
        self.content, self.stamp, self.text = cache(content), cache(stamp), cache(_text)
        self.words, self._listing, self._exists = cache(self._words), cache(_listing), cache(os.path.exists)
        self._lines, self._parse = cache(_lines), cache(_parse)
        self._by_start = cache(_by_start)
        self._current: dict[tuple[Inputs, object], bool] = {}

    def _words(self, path: str) -> frozenset[bytes]:
        return _words(self.text(path))

    def present(self, folders: Iterable[str], names: Iterable[str], roots: Roots) -> list[str]:
        """Returns each of the names that exists in any of the folders."""
        sought = self._by_start(tuple(names))
        found = []
        for folder in folders:
            place = roots.local(folder)
            for start in self._listing(place).intersection(sought):
                found += [
                    f"{folder}/{n}" for n in sought[start] if n == start or self._exists(f"{place}/{n}")
                ]
        return sorted(found)

    def is_current(self, inputs: Inputs, roots: Roots) -> bool:
        if (inputs, roots.names) not in self._current:
            self._current[inputs, roots.names] = (
                all(self.content(roots.local(path)) == was for path, was in inputs.own.items())
                and list(map(self.stamp, inputs.system)) == list(inputs.system.values())
                and self.present(inputs.folders, inputs.names, roots) == inputs.present
            )
        return self._current[inputs, roots.names]

    def records(self, index: str) -> Iterable[Inputs]:
        """Returns what earlier calls of a command read, the latest first."""
        return filter(None, map(self._parse, tuple(self._lines(index))))

    def record(self, index: str, inputs: Inputs) -> None:
        """Adds to what a command's index holds. If two processes race, one record is lost and made again."""
        others = []
        for earlier in filter(None, map(_parse, _lines(index))):
            if earlier.digest == inputs.digest:
                inputs.macros |= earlier.macros
                inputs.overridden = sorted({*inputs.overridden, *earlier.overridden})
            else:
                others.append(earlier)
        lines = [json.dumps(vars(one)).encode() for one in (inputs, *others)[:MAX_RECORDS]]
        with drafted(Path(index)) as draft:
            draft.write_bytes(b"\n".join(lines))
        self._lines(index)[:] = lines


def content(path: str) -> str:
    """Returns a file's SHA-256, or nothing if it cannot be read."""
    with suppress(OSError):
        if stat.S_ISREG(os.stat(path).st_mode):
            with open(path, "rb", buffering=0) as file:
                whole = hashlib.sha256()
                while part := file.read(1 << 16):
                    whole.update(part)
                return whole.hexdigest()
    return ""


def stamp(path: str) -> str:
    """Returns a file's size and date, or nothing. Images and archives keep no fraction of a second."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime:.0f}"


def plain_path(path: str) -> Path:
    """Returns the path without `..`. Links stay, unless `..` leads out of one."""
    if "/../" in path and os.path.realpath(path) != os.path.realpath(os.path.normpath(path)):
        return Path(os.path.realpath(path))
    return _normalized(path)


@lru_cache(maxsize=1 << 14)
def _normalized(path: str) -> Path:
    return Path(os.path.normpath(path))


def _text(path: str) -> bytes:
    """Returns a file with its continued lines joined, as the preprocessor sees it."""
    try:
        return re.sub(rb"\\\r?\n", b"", Path(path).read_bytes())
    except OSError:
        return b""


@lru_cache(maxsize=256)
def _words(text: bytes) -> frozenset[bytes]:
    return frozenset(WORD.findall(COMMENT_OR_STRING.sub(rb"\1 ", text)))


@lru_cache(maxsize=1 << 16)
def spells(path: str, stamp: str, name: bytes) -> bool:
    """Returns whether a file of the system holds the word. Most compiler calls ask about the same ones."""
    text = _system_text(path, stamp)
    return name in text and bool(re.search(rb"\b%s\b" % re.escape(name), text))


@lru_cache(maxsize=1024)
def _system_text(path: str, stamp: str) -> bytes:
    return _text(path)


def _by_start(names: Iterable[str]) -> dict[str, list[str]]:
    """Groups relative paths by their first part."""
    grouped = defaultdict(list)
    for name in names:
        grouped[name.partition("/")[0]].append(name)
    return grouped


def _listing(folder: str) -> frozenset[str]:
    try:
        return frozenset((*os.listdir(folder), ".", ".."))
    except OSError:
        return frozenset()


def _lines(index: str) -> list[bytes]:
    lines = []
    with suppress(OSError), open(index, "rb") as file:
        lines = file.read().split(b"\n")
        # The cache sheds what was used longest ago.
        os.utime(index)
    return lines


def _parse(line: bytes) -> Inputs | None:
    try:
        return Inputs(**json.loads(line))
    except (ValueError, TypeError):
        return None

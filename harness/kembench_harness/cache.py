"""The cache of builds, keys and libraries. It notices damage, and it stays within a bound.

Beside each entry lies a seal with the hash of its content. An entry that does not match its seal counts as
missing, and is made again. The seal's date is that of the entry's last use.
"""

import hashlib
import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kembench_results.atomic import drafted
from kembench_results.errors import KembenchError
from kembench_results.settings import Settings

AREAS = ("builds", "keys", "checks", "libraries", "revisions", "containers")
QUIET_LEVELS = "quiet-levels.json"
SCRATCH = ".kembench-"
# KEMBENCH_CACHE may name a folder that holds other things too, so only what has a seal is ever removed, and
# these: the records of what a compiler read, and what a crash left.
UNSEALED = re.compile(r"[0-9a-f]{32}\.inputs|\.kembench-\w{8}")
SEAL = re.compile(rb"[0-9a-f]{64}")
# A run that is still going may need what it used at its start.
SPARED_SECONDS = 24 * 3600
TRIM_SECONDS = 600
_ITSELF = Path()


def _seal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.seal")


def _files(path: Path) -> list[Path]:
    return sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]


def _hash(path: Path) -> bytes:
    whole = hashlib.sha256()
    for file in _files(path):
        with file.open("rb", buffering=0) as stream:
            runs = bool(os.fstat(stream.fileno()).st_mode & 0o100)
            whole.update(f"{_ITSELF if file is path else file.relative_to(path)!r} {runs}".encode())
            # hashlib.file_digest spends longer on its buffer than on a small object.
            content = hashlib.sha256()
            while part := stream.read(1 << 16):
                content.update(part)
            whole.update(content.digest())
    return whole.hexdigest().encode()


def intact(path: Path) -> bool:
    """Returns whether a file or folder is there as it was sealed. This counts as a use."""
    seal = _seal_of(path)
    try:
        if seal.read_bytes() != _hash(path):
            return False
    except OSError:
        return False
    with suppress(OSError):
        os.utime(seal)
    return True


def seal(path: Path) -> None:
    """A seal that is only partly written matches nothing, so it needs no draft."""
    try:
        _seal_of(path).write_bytes(_hash(path))
    except OSError as error:
        raise KembenchError(f"cannot write {_seal_of(path)}: {error.strerror}") from None


def provide(path: Path, make: Callable[[Path], object]) -> Path:
    """Returns `path`. Unless it is intact, `make` writes it under another name while others wait."""
    if not intact(path):
        from filelock import FileLock

        lock = FileLock(path.with_name(f"{path.name}.lock"))
        try:
            held = lock.acquire()
        except OSError as error:
            raise KembenchError(
                f"cannot lock {lock.lock_file}: {error.strerror}; set KEMBENCH_HOME to a local folder"
            ) from None
        with held:
            if not intact(path):
                with drafted(path) as draft:
                    make(draft)
                    if path.is_dir():
                        shutil.rmtree(path)
                seal(path)
                trim()
    return path


@dataclass(frozen=True)
class Holding:
    """An entry with its seal and its lock."""

    area: str
    paths: tuple[Path, ...]
    size: int
    used: float

    def remove(self) -> None:
        for path in self.paths:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def _is_ours(entry: Path) -> bool:
    with suppress(OSError), _seal_of(entry).open("rb") as file:
        return bool(SEAL.fullmatch(file.read(65)))
    return bool(UNSEALED.fullmatch(entry.name))


def holdings() -> Iterator[Holding]:
    """Yields the entries that kembench wrote, and nothing else that lies among them."""
    root = Settings().cache_dir
    for area in AREAS:
        named = defaultdict(list)
        for path in (root / area).glob("*"):
            named[path.name.removesuffix(".seal").removesuffix(".lock")].append(path)
        for paths in (paths for name, paths in named.items() if _is_ours(root / area / name)):
            # Another process may rename or remove it meanwhile.
            with suppress(FileNotFoundError):
                size = sum(file.lstat().st_size for path in paths for file in _files(path))
                yield Holding(area, tuple(paths), size, max(path.lstat().st_mtime for path in paths))


def trim() -> None:
    """Removes what was used longest ago, until the cache is within its bound. It looks every ten minutes."""
    settings, now = Settings(), time.time()
    stamp = settings.cache_dir / "trimmed"
    with suppress(OSError):
        if stamp.exists() and abs(now - stamp.stat().st_mtime) < TRIM_SECONDS:
            return
        stamp.touch()
        held = sorted(holdings(), key=lambda holding: holding.used)
        excess = sum(holding.size for holding in held) - settings.cache_megabytes * 10**6
        for holding in held:
            if excess <= 0 or now - holding.used < SPARED_SECONDS:
                break
            holding.remove()
            excess -= holding.size


def clear() -> None:
    for holding in list(holdings()):
        holding.remove()
    (Settings().cache_dir / QUIET_LEVELS).unlink(missing_ok=True)

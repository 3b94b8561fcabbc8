"""Finds the known-answer files that belong to a folder."""

import gzip
import re
import zlib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TextIO

from kembench_harness.catalog.foreign import files
from kembench_harness.catalog.manifest import Implementation, normalized

MAX_FOLDERS = 2000
ANSWERS = re.compile(r"(.*[ _-])?(kats?|known.?answers?.*|test.?vectors?)([ _-].*)?", re.I)


def bare(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def of(implementation: Implementation) -> tuple[Path, ...]:
    """Returns the files of vectors that its manifest names, or else those that were found near its folder."""
    beside = implementation.manifests[0].parent
    named = tuple(normalized(beside / name) for name in implementation.known_answers)
    return named or (implementation.origin.responses if implementation.origin else ())


def opened(path: Path) -> TextIO:
    """Opens a file of vectors as text, through gzip if its name says so."""
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig", errors="replace")
    return path.open(encoding="utf-8-sig", errors="replace")


def title(path: Path) -> str:
    """Returns the scheme that its first line names."""
    try:
        with opened(path) as file:
            line = file.readline(200)
    except (OSError, EOFError, zlib.error):
        return ""
    return line[1:].strip() if line.startswith("#") else ""


def under(home: Path) -> list[Path]:
    """Returns the .rsp files in `home` itself, and in its folders with names such as KAT."""
    found = []
    for here, folders, names in islice(files.walk(home), MAX_FOLDERS):
        if here == home:
            folders[:] = [name for name in folders if ANSWERS.fullmatch(name) or name in ("test", "tests")]
        found += [here / name for name in names if name.lower().endswith((".rsp", ".rsp.gz"))]
    return [path for path in found if not re.search(r"sign|encrypt", str(path.relative_to(home)), re.I)]


def find(folder: Path, home: Path, scheme: str, others: Iterable[str]) -> list[Path]:
    """Returns a folder's own files, else those named for its scheme, else those not named for `others`."""
    if own := under(folder):
        return own

    def names(path: Path) -> set[str]:
        return {bare(name) for name in (*path.relative_to(home).parent.parts, title(path))}

    found = under(home)
    taken = set(map(bare, others)) - {""}
    return [p for p in found if bare(scheme) in names(p)] or [p for p in found if not names(p) & taken]

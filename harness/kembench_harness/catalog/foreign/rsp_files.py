"""Finds the known-answer files that belong to a folder."""

import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from kembench_harness.catalog.foreign import files

MAX_FOLDERS = 2000
ANSWERS = re.compile(r"(.*[ _-])?(kats?|known.?answers?.*|test.?vectors?)([ _-].*)?", re.I)


def bare(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def title(path: Path) -> str:
    """The scheme that its first line names."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            line = file.readline(200)
    except OSError:
        return ""
    return line[1:].strip() if line.startswith("#") else ""


def under(home: Path) -> list[Path]:
    """Those in `home` itself, and in its folders with names such as KAT."""
    found = []
    for here, folders, names in islice(files.walk(home), MAX_FOLDERS):
        if here == home:
            folders[:] = [name for name in folders if ANSWERS.fullmatch(name) or name in ("test", "tests")]
        found += [here / name for name in names if name.lower().endswith(".rsp")]
    return [path for path in found if not re.search(r"sign|encrypt", str(path.relative_to(home)), re.I)]


def find(folder: Path, home: Path, scheme: str, others: Iterable[str]) -> list[Path]:
    """A folder's own; else those named for its scheme; else all that are not named for one of `others`."""
    if own := under(folder):
        return own

    def names(path: Path) -> set[str]:
        return {bare(name) for name in (*path.relative_to(home).parent.parts, title(path))}

    found = under(home)
    taken = set(map(bare, others)) - {""}
    return [p for p in found if bare(scheme) in names(p)] or [p for p in found if not names(p) & taken]

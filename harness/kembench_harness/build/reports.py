"""Reads what compilers, assemblers and linkers report about their own work."""

# os.path takes a name that is too long for a missing file.
# ruff: noqa: PTH113

import os
import re
from collections.abc import Iterable
from pathlib import Path

# The preprocessor's answer to -v.
SEARCH_REPORT = re.compile(
    r'^(?:clang -cc1 version .*\n)?(?:(?:ignoring \w+ directory "|  as it is a non-system ).*\n)*'
    r'#include "\.\.\." search starts here:\n(?:.*\n)*?End of search list\.\n',
    re.M,
)
SEARCHED = re.compile(r'^ (/.*)$|^ignoring nonexistent directory "(/.*)"$', re.M)
REDEFINED = re.compile(r"""warning: ["'](\w+)["'] (?:macro )?redefined""")
TELLING = re.compile(r"error:|Error:|undefined reference|cannot find|multiple definition|sending signal")


def _text(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if path.is_file() and not path.is_symlink() else ""


def prerequisites(path: Path) -> list[str]:
    """Returns the files of the first rule in a makefile that a tool wrote, or none if there is none."""
    rule = _text(path).replace("\\\n", "\0").partition("\n")[0].partition(":")[2]
    found = []
    for line in map(str.strip, rule.split("\0")):
        # GNU ld gives each file a line, and escapes nothing.
        words = [line] if os.path.isfile(line) else re.findall(r"(?:\\.|\S)+", line)
        found += [re.sub(r"\\([ #\t])|\$(\$)", r"\1\2", word) for word in words]
    return found


def searched(log: str) -> tuple[list[str], str]:
    """Returns the folders in which the preprocessor looks for headers, and the log without that report."""
    pairs = (pair for report in SEARCH_REPORT.findall(log) for pair in SEARCHED.findall(report))
    return [there or absent for there, absent in pairs], SEARCH_REPORT.sub("", log)


def discarded(link_map: Path, objects: Iterable[Path]) -> list[str]:
    """Returns the names of the objects of which GNU ld kept no code and no data."""
    _, gnu, layout = _text(link_map).partition("Linker script and memory map")
    placed = r"^ (?!\.(?:debug|comment|note|eh_frame))\S+\s+0x\w+ +0x0*[1-9a-f]\w* .*/(.+)$"
    kept = set(re.findall(placed, layout, re.M))
    return [path.name for path in objects if path.name not in kept] if gnu else []


def first_error(log: str) -> str:
    """Returns the line of a compiler's output that says most."""
    lines = [line for line in log.splitlines() if line.strip()]
    return next((line for line in lines if TELLING.search(line)), lines[-1] if lines else "no message")

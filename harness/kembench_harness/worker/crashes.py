"""Turns the call stack that a crashing worker prints into functions and source lines."""

import re
import subprocess
from collections.abc import Collection
from pathlib import Path

from kembench_harness import confinement

FRAME = re.compile(r"\nkembench frame: ([0-9a-f]+) (.*)\n")
# The compiler's intrinsics and the C library's wrappers, inlined into the build's own functions.
SYSTEM_HEADER = ("/usr/include/", "/usr/lib/")
SECONDS = 30


def locate(log: str, builds: Collection[Path]) -> tuple[list[str], str]:
    """The places in the builds, innermost first, and the log with those in place of the raw frames."""
    frames = [(Path(file), offset) for offset, file in FRAME.findall(log) if Path(file) in builds]
    places = [place for file, offset in frames for place in _places(file, offset)]
    stack = "".join(f"\n  in {place}" for place in places)
    return places, FRAME.sub("", log) + (f"\nThe crash happened{stack}\n" if places else "")


def _places(file: Path, offset: str) -> list[str]:
    """Several, where functions were inlined. None without addr2line: the crash is reported all the same."""
    question = ["addr2line", "--functions", "--inlines", "--demangle", "--exe", str(file), offset]
    command = confinement.confined(question, read=[file])
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return [
        f"{name.partition('(')[0]} at {Path(source).name}:{line}" if line.isdigit() else name
        for name, source, line in re.findall(r"^(.+)\n(.*):(\d+|\?)", done.stdout, re.M)
        if name != "??" and not source.startswith(SYSTEM_HEADER)
    ]

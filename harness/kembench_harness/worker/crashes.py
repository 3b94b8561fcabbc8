"""Turns the call stack that a crashing worker prints into functions and source lines."""

import re
import subprocess
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from kembench_harness import confinement

FRAME = re.compile(r"\nkembench frame: ([0-9a-f]+) (.*)\n")
# The compiler's intrinsics and the C library's wrappers, inlined into the build's own functions.
SYSTEM_HEADER = ("/usr/include/", "/usr/lib/")
SECONDS = 30


class Frame(NamedTuple):
    """`line` is 0 for code without line tables."""

    function: str
    file: str
    line: int


def locate(log: str, builds: Collection[Path]) -> tuple[list[str], str]:
    """The places in the builds, innermost first, and the log with those in place of the raw frames."""
    stack_frames = [(Path(file), offset) for offset, file in FRAME.findall(log) if Path(file) in builds]
    places = [place for file, offset in stack_frames for place in _places(file, offset)]
    stack = "".join(f"\n  in {place}" for place in places)
    return places, FRAME.sub("", log) + (f"\nThe crash happened{stack}\n" if places else "")


def frames(file: Path, offset: int) -> list[Frame]:
    """Returns the functions at an address, innermost first if they were inlined; none without addr2line."""
    question = ["addr2line", "--functions", "--inlines", "--demangle", "--exe", str(file), hex(offset)]
    command = confinement.confined(question, read=[file])
    try:
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    return [
        Frame(name.partition("(")[0], source, int(line or 0))
        for name, source, line in re.findall(r"^(.+)\n(.*):(?:(\d+)|\?)", done.stdout, re.M)
        if name != "??"
    ]


def _places(file: Path, offset: str) -> list[str]:
    return [
        f"{frame.function} at {Path(frame.file).name}:{frame.line}" if frame.line else frame.function
        for frame in frames(file, int(offset, 16))
        if not frame.file.startswith(SYSTEM_HEADER)
    ]

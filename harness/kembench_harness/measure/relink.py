"""Links each build anew for each launch, with its functions in another order and at other offsets.

Where the code lies moves a figure by a few percent, and a restart moves only whole pages. Varied, that
bias becomes scatter between launches, which the interval holds.
"""

import math
import os
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from kembench_harness import cache
from kembench_harness.build import graph
from kembench_harness.build.graph import Step
from kembench_harness.build.subject import Built
from kembench_harness.measure import linker
from kembench_harness.progress import Progress
from kembench_harness.worker import Binary
from kembench_results.settings import Settings

VERSION = 4
FIXED_NOTE = "It could not be linked in other layouts, so its intervals leave out their effect of up to 3%"


class Layouts:
    """Makes and finds the relinked binaries. Each depends only on its build and launch, so it is cached."""

    def __init__(self) -> None:
        self._folder = Settings().cache_dir / "builds"
        self._refused: set[Path] = set()

    def _path(self, original: Path, launch: int) -> Path:
        return self._folder / f"{graph.digest(VERSION, original.name, launch)[:32]}.so"

    def make(self, subjects: Iterable[Built], launches: Sequence[int]) -> None:
        links = {link.output: link for subject in subjects for link in _links(subject)}
        due = {link: missing for link in links.values() if (missing := self._missing(link, launches))}
        batches = {}
        # With few builds, each has several batches, so that all cores link.
        shares = math.ceil(len(os.sched_getaffinity(0)) / max(len(due), 1))
        for link, missing in due.items():
            for part in filter(None, (missing[start::shares] for start in range(shares))):
                scripts = {f"{launch}.ld": _script(link, launch) for launch in part}
                outputs = {
                    self._path(link.output, launch): _commands(link, f"{launch}.ld") for launch in part
                }
                batches[linker.batch(link, outputs, scripts)] = link.output
        graph.make(batches, Progress())
        self._refused |= {original for step, original in batches.items() if not step.made}

    def _missing(self, link: Step, launches: Sequence[int]) -> list[int]:
        if link.output in self._refused:
            return []
        return [launch for launch in launches if not cache.intact(self._path(link.output, launch))]

    def fixed(self, subject: Built) -> bool:
        return any(link.output in self._refused for link in _links(subject))

    def binary(self, original: Binary, launch: int) -> Binary:
        """Returns a launch's binary, or the original if it could not be relinked."""
        path = self._path(original.path, launch)
        members = tuple(self.binary(member, launch) for member in original.members)
        return replace(original, path=path if path.exists() else original.path, members=members)


def _links(subject: Built) -> Iterator[Step]:
    for member in subject.members:
        yield from _links(member)
    if subject.link:
        yield subject.link


@lru_cache(maxsize=4096)
def _pieces(link: Step) -> list[str]:
    """Returns patterns for what can move alone: our functions, assembly objects and archive members."""
    pieces = {f"*{part.output.name}(.text)" for part in link.inputs}
    for kind, name in linker.symbols(link.output):
        if kind == "STT_FUNC":
            pieces.add(f"*(.text.{name})")
        elif kind == "STT_FILE":
            pieces.add(f"*.a:*{Path(name).stem}.*(.text)")
    return sorted(pieces)


def _commands(link: Step, script: str) -> list[tuple[str, ...]]:
    """Returns the quick way to link with a script, if there is one, and then the sure way."""
    quick = linker.direct(link).command
    # The first flag is for code that is compiled as it is linked.
    sure = (*link.command, "-ffunction-sections")
    return [(*command, "-s", "-T", script) for command in (quick, sure) if command]


def _script(link: Step, launch: int) -> str:
    """Adds to the linker's own script. Gaps keep the code as dense as it was, but for its alignment."""
    share = random.Random(f"{link.output.name} {launch}").random

    def draw(limit: int) -> int:
        return int(limit * share())

    lines = [f". += {16 * draw(256)};"]
    for piece in sorted(_pieces(link), key=lambda _: share()):
        gap = 16 * draw(4) if piece.startswith("*(") else 0
        lines.append(f". += {gap}; {piece}")
    lines.append(f". += {16 * draw(256)}; *(.text .text.*)")
    sections = {
        ".text": "\n".join(lines),
        ".rodata": f". += {16 * draw(256)}; *(.rodata .rodata.*)",
        ".bss": f". += {16 * draw(256)}; *(.bss .bss.*)",
    }
    return "".join(
        f"SECTIONS {{ {name}.moved : {{\n{body}\n}} }} INSERT AFTER {name};\n"
        for name, body in sections.items()
    )

"""Links each build anew for each launch, with its functions in another order and at other offsets.

Where the code lies moves a figure by a few percent, and a restart moves only whole pages. Varied, that
bias becomes scatter between launches, which the interval holds.
"""

import random
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from kembench_harness import cache
from kembench_harness.build import graph
from kembench_harness.build.graph import Step
from kembench_harness.build.subject import Built
from kembench_harness.progress import Progress
from kembench_harness.worker import Binary
from kembench_results.settings import Settings

VERSION = 3
FIXED_NOTE = "It could not be linked in other layouts, so its intervals leave out their effect of up to 3%"
PLAIN_NAME = re.compile(r"[\w.+-]+", re.ASCII)


class Layouts:
    """Makes and finds the relinked binaries. Each depends only on its build and launch, so it is cached."""

    def __init__(self) -> None:
        self._folder = Settings().cache_dir / "builds"
        self._refused: set[Path] = set()

    def _path(self, original: Path, launch: int) -> Path:
        return self._folder / f"{graph.digest(VERSION, original.name, launch)[:32]}.so"

    def make(self, subjects: Iterable[Built], launches: Sequence[int]) -> None:
        links = {link.output: link for subject in subjects for link in _links(subject)}
        with tempfile.TemporaryDirectory(prefix="kembench-") as scratch:
            steps = {}
            for link in links.values():
                for launch in launches:
                    output = self._path(link.output, launch)
                    if link.output not in self._refused and not cache.intact(output):
                        script = Path(scratch, f"{output.stem}.ld")
                        script.write_text(_script(link, launch))
                        # The first flag is for code that is compiled as it is linked.
                        command = (*link.command, "-ffunction-sections", "-s", "-T", str(script))
                        steps[Step(output, command, link.inputs)] = link.output
            graph.make(steps, Progress())
        self._refused |= {original for step, original in steps.items() if not step.output.exists()}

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


@lru_cache(maxsize=64)
def _pieces(link: Step) -> list[str]:
    """Returns patterns for what can move alone: our functions, assembly objects and archive members."""
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    pieces = {f"*{part.output.name}(.text)" for part in link.inputs}
    with link.output.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".symtab")
        for symbol in table.iter_symbols() if isinstance(table, SymbolTableSection) else ():
            if not PLAIN_NAME.fullmatch(symbol.name):
                continue
            if symbol["st_info"]["type"] == "STT_FUNC" and symbol["st_shndx"] != "SHN_UNDEF":
                pieces.add(f"*(.text.{symbol.name})")
            elif symbol["st_info"]["type"] == "STT_FILE":
                pieces.add(f"*.a:*{Path(symbol.name).stem}.*(.text)")
    return sorted(pieces)


def _script(link: Step, launch: int) -> str:
    """Adds to the linker's own script. Gaps keep the code as dense as it was, but for its alignment."""
    draw = random.Random(f"{link.output.name} {launch}").randrange
    lines = [f". += {16 * draw(256)};"]
    for piece in sorted(_pieces(link), key=lambda _: draw(2**32)):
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

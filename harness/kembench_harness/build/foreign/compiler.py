"""Compiles foreign sources one by one, and reads which symbols each object defines and uses."""

import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NoReturn

from kembench_harness import confinement
from kembench_harness.build import graph, planner, reports
from kembench_harness.build import toolchain as toolchains
from kembench_harness.build.foreign import needs
from kembench_harness.build.graph import Step
from kembench_harness.build.steps import Compile
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog.foreign.files import text_of
from kembench_harness.host import system
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError

MAX_NAMES = 500
# GCC 15 reads C23, and GCC 14 and clang 16 make errors of what were warnings.
OLD_C = (
    *("-std=gnu17", "-Wno-implicit-function-declaration", "-Wno-implicit-int", "-Wno-int-conversion"),
    *("-Wno-incompatible-pointer-types", "-Wno-incompatible-function-pointer-types", "-Wno-return-type"),
    *("-Wno-return-mismatch", "-Wno-declaration-missing-parameter-type"),
)
MAIN = re.compile(r"\bmain\s*\([^;{)]*\)\s*\{")


@dataclass(eq=False)
class Unit:
    """One source and its object. `credit` says whose it is, if it is not the folder's own.

    `last` are flags that win over the toolchain's. A weak or tentative symbol is both defined and used.
    """

    source: Path
    step: Compile
    folders: tuple[Path, ...]
    flags: tuple[str, ...]
    credit: str = ""
    last: tuple[str, ...] = ()
    defined: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)

    @property
    def is_old_c(self) -> bool:
        return self.flags[: len(OLD_C)] == OLD_C

    def has_constructor(self) -> bool:
        return bool(
            self.step.made and re.search(rb"\.(init_array|ctors)[\0.]", self.step.output.read_bytes())
        )


class ForeignCompiler:
    """`flags` apply to every source, after its own. `roots` name the folders of its code."""

    def __init__(
        self,
        steps: planner.Planner,
        toolchain: Toolchain,
        root: Path,
        flags: Sequence[str],
        roots: Mapping[Path, str],
    ) -> None:
        self.steps, self.toolchain, self.root, self.flags = steps, toolchain, root, tuple(flags)
        self.roots, self.support = roots, steps.driver / "support"

    def without_sanitizers(self) -> "ForeignCompiler":
        flags = [flag for flag in self.flags if flag not in toolchains.SANITIZERS]
        return ForeignCompiler(
            self.steps, replace(self.toolchain, sanitize=False), self.root, flags, self.roots
        )

    def unit(
        self,
        source: Path,
        folders: Sequence[Path],
        flags: Sequence[str] = (),
        credit: str = "",
        last: Sequence[str] = (),
    ) -> Unit:
        step = self._step(source, folders, (*flags, *self.flags, *last), ("-c",))
        return Unit(source, step, tuple(folders), tuple(flags), credit, tuple(last))

    def _step(
        self, source: Path, folders: Sequence[Path], flags: Sequence[str], action: Sequence[str]
    ) -> Compile:
        # A source that is a link includes the files beside the link, and also those beside its target.
        linked = {path.resolve() for path in (source, *folders)} - {source, *folders}
        read = [path for path in sorted(linked) if path.is_dir() or path.suffix == source.suffix]
        return self.steps.object(source, self.toolchain, flags, folders, self.roots, read, action)

    def ours(self, source: Path, *flags: str) -> Unit:
        """Returns the unit for a source of kembench's, which all projects share."""
        folders = (self.support / "include", self.root, self.steps.driver / "include")
        roots = {self.root: "implementations", self.steps.driver: "driver"}
        return ForeignCompiler(self.steps, self.toolchain, self.root, self.flags, roots).unit(
            source, folders, flags
        )

    def has_library(self, name: str) -> bool:
        return _has_library(self.toolchain.command, name)

    def make(self, steps: Iterable[Step]) -> None:
        graph.make(steps, Progress())

    def compile(self, units: Sequence[Unit]) -> None:
        """Makes the objects and reads their symbols. C that fails is tried again in its older form."""
        fresh = [unit for unit in units if unit.step.log is None]
        self.make(unit.step for unit in fresh)
        again = {
            unit: self.unit(unit.source, unit.folders, (*OLD_C, *unit.flags), last=unit.last)
            for unit in fresh
            if unit.step.log and unit.source.suffix == ".c" and "fatal error" not in unit.step.log
        }
        self.make(old.step for old in again.values())
        for unit, old in again.items():
            if old.step.made:
                unit.step, unit.flags = old.step, old.flags
        made = [unit for unit in units if unit.step.made and not (unit.defined or unit.used)]
        found = symbols([unit.step.output for unit in made], *_ordinary_symbols(made))
        for unit in made:
            unit.defined, unit.used = found[unit.step.output]

    def scan(self, sources: Iterable[Path], folders: Sequence[Path], flags: Sequence[str]) -> list[Compile]:
        """Returns the finished steps that list what each source reads, and the headers that it lacks."""
        steps = [self._step(source, folders, (*flags, *self.flags), ("-M", "-MG")) for source in sources]
        self.make(steps)
        return steps

    def output_of(self, unit: Unit, *action: str) -> str:
        """Returns what the compiler makes of a unit under -E or -S, or nothing if it fails."""
        step = self._step(unit.source, unit.folders, (*unit.flags, *self.flags, *unit.last), action)
        self.make([step])
        return text_of(step.output) if step.made else ""

    def refuse(self, units: Iterable[Unit], otherwise: str, link: Step | None = None) -> NoReturn:
        """Raises the likeliest cause: a source that did not compile says more than a missing symbol."""
        failed = [unit for unit in units if unit.step.log]
        linking = (link.log or "") if link and all(step.made for step in link.inputs) else ""
        missing = re.findall(r"undefined (?:reference to|symbol:) [`']?(\w+)", linking)
        # Test programs and code for other CPUs may fail without harm, so they explain only as a last resort.
        telling = [unit for unit in failed if any(symbol in text_of(unit.source) for symbol in missing)]
        telling = telling or [unit for unit in failed if not is_aside(unit)]
        logs = (unit.step.log or "" for unit in telling or ([] if linking else failed))
        log = "".join(dict.fromkeys(logs)) + linking or (link and link.log) or ""
        needs.refuse_if_lacking(log, self.toolchain)
        raise KembenchError(f"does not compile: {reports.first_error(log)}\n{log}" if log else otherwise)


def is_aside(unit: Unit) -> bool:
    """Tells whether a source is a program, or failed for being meant for another CPU."""
    elsewhere = re.search(r"fatal error: '?(arm_\w+|\w+intrin)\.h", unit.step.log or "")
    return bool(elsewhere or MAIN.search(text_of(unit.source)))


def _ordinary_symbols(units: Sequence[Unit]) -> list[str]:
    """Returns the option under which nm ignores the table of -flto, which lacks the symbols of assembly."""
    late = any("-ffat-lto-objects" in unit.flags for unit in units)
    return ["--target=elf64-little"] if late else []


@cache
def _has_library(compiler: tuple[str, ...], name: str) -> bool:
    asked = subprocess.run([*compiler, f"-print-file-name=lib{name}.so"], capture_output=True, check=False)
    return asked.stdout.startswith(b"/")


def symbols(paths: Sequence[Path], *options: str) -> dict[Path, tuple[set[str], set[str]]]:
    """Returns what each object or library defines, and what it uses."""
    found: dict[Path, tuple[set[str], set[str]]] = {path: (set(), set()) for path in paths}
    for start in range(0, len(paths), MAX_NAMES):
        some = paths[start : start + MAX_NAMES]
        command = ["nm", "--portability", "--extern-only", "--print-file-name", *options, *map(str, some)]
        if not shutil.which("nm"):
            raise needs.Needs(f"needs nm: {system.install('binutils')}")
        done = subprocess.run(confinement.confined(command, some), capture_output=True, check=False)
        lines = re.findall(
            r"^(.+?)(?:\[[^]]*])?: ([^\s@]+)\S* (\w)", done.stdout.decode(errors="replace"), re.M
        )
        for file, symbol, kind in lines:
            defined, used = found.get(Path(file), (set(), set()))
            if kind in "UwvCWV":
                used.add(symbol)
            if kind not in "Uwv":
                defined.add(symbol)
    return found

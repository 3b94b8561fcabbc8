"""Compiles foreign sources one by one, and reads which symbols each object defines and uses."""

import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NoReturn

from kembench_harness.build import graph, planner
from kembench_harness.build import toolchain as toolchains
from kembench_harness.build.foreign import needs
from kembench_harness.build.graph import Step
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog.foreign.files import text_of
from kembench_harness.catalog.includes import Closure
from kembench_harness.host import system
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError

MAX_NAMES = 500


@dataclass(eq=False)
class Unit:
    """One source and its object. `credit` says whose it is, if it is not the folder's own."""

    source: Path
    step: Step
    closure: Closure
    folders: tuple[Path, ...]
    flags: tuple[str, ...]
    credit: str = ""
    defined: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)


def includes(closures: Iterable[Closure]) -> set[str]:
    return {name for closure in closures for file in closure.files.values() for name in file.includes}


class ForeignCompiler:
    """`flags` apply to every source, after its own. `logs` has the compiler's words on what failed."""

    def __init__(
        self, steps: planner.Planner, toolchain: Toolchain, root: Path, flags: Sequence[str]
    ) -> None:
        self.steps, self.toolchain, self.root, self.flags = steps, toolchain, root, tuple(flags)
        self.support = steps.driver / "support"
        self.openssl = toolchains.openssl_version(toolchain.command)
        self.logs: dict[Path, str] = {}

    def without_sanitizers(self) -> "ForeignCompiler":
        flags = [flag for flag in self.flags if flag not in toolchains.SANITIZERS]
        return ForeignCompiler(self.steps, replace(self.toolchain, sanitize=False), self.root, flags)

    def unit(
        self, source: Path, folders: Sequence[Path], flags: Sequence[str] = (), credit: str = ""
    ) -> Unit:
        forced = [Path(flag[8:]) for flag in flags if flag.startswith("-include/")]
        closure = self.steps.scanner.closure(source, folders, forced)
        roots = {self.root: "implementations", self.steps.driver: "driver"}
        step = self.steps.compile(
            source, closure, self.toolchain, (*flags, *self.flags), folders, roots, (self.openssl,)
        )
        return Unit(source, step, closure, tuple(folders), tuple(flags), credit)

    def ours(self, source: Path, *flags: str) -> Unit:
        return self.unit(source, (self.support / "include", self.root, self.steps.driver / "include"), flags)

    def has_library(self, name: str) -> bool:
        return _has_library(self.toolchain.command, name)

    def make(self, steps: Iterable[Step]) -> None:
        """What has failed is not tried again."""
        self.logs |= graph.make([step for step in steps if step.output not in self.logs], Progress())

    def compile(self, units: Sequence[Unit]) -> None:
        self.make(unit.step for unit in units)
        made = [unit for unit in units if unit.step.output.exists()]
        found = symbols([unit.step.output for unit in made])
        for unit in made:
            unit.defined, unit.used = found[unit.step.output]

    def preprocessed(self, unit: Unit, *flags: str) -> Step:
        return self.unit(unit.source, unit.folders, (*unit.flags, "-E", *flags)).step

    def refuse(self, units: Iterable[Unit], otherwise: str, link: Step | None = None) -> NoReturn:
        """A source that did not compile explains more than the symbol which is then missing."""
        failed = [unit for unit in units if unit.step.output in self.logs]
        linking = self.logs.get(link.output, "") if link else ""
        missing = re.findall(r"undefined (?:reference to|symbol:) [`']?(\w+)", linking)
        # Test programs and code for other CPUs may fail without harm, so they explain only as a last resort.
        telling = [unit for unit in failed if any(unit.closure.mentions(symbol) for symbol in missing)]
        telling = telling or [unit for unit in failed if not self._is_aside(unit)]
        logs = (self.logs[unit.step.output] for unit in telling or ([] if linking else failed))
        log = "".join(dict.fromkeys(logs)) + linking
        needs.refuse_if_lacking(log, self.toolchain)
        raise KembenchError(f"does not compile: {planner.first_error(log)}\n{log}" if log else otherwise)

    def _is_aside(self, unit: Unit) -> bool:
        elsewhere = re.search(r"fatal error: '?(arm_\w+|\w+intrin)\.h", self.logs[unit.step.output])
        return bool(elsewhere or re.search(r"\bmain\s*\(", text_of(unit.source)))


@cache
def _has_library(compiler: tuple[str, ...], name: str) -> bool:
    asked = subprocess.run([*compiler, f"-print-file-name=lib{name}.so"], capture_output=True, check=False)
    return asked.stdout.startswith(b"/")


def symbols(paths: Sequence[Path], *options: str) -> dict[Path, tuple[set[str], set[str]]]:
    """What each object or library defines, and what it uses. A tentative definition, `int x;`, is both."""
    found: dict[Path, tuple[set[str], set[str]]] = {path: (set(), set()) for path in paths}
    for start in range(0, len(paths), MAX_NAMES):
        command = ["nm", "--portability", "--extern-only", "--print-file-name", *options]
        try:
            done = subprocess.run(
                [*command, *paths[start : start + MAX_NAMES]], capture_output=True, check=False
            )
        except OSError:
            raise needs.Needs(f"needs nm: {system.install('binutils')}") from None
        lines = re.findall(
            r"^(.+?)(?:\[[^]]*])?: ([^\s@]+)\S* (\w)", done.stdout.decode(errors="replace"), re.M
        )
        for file, symbol, kind in lines:
            defined, used = found.get(Path(file), (set(), set()))
            if kind in "UwvC":
                used.add(symbol)
            if kind not in "Uwv":
                defined.add(symbol)
    return found

"""Builds as SUPERCOP does: its macros, its generated headers, and the fastest subroutines of the tree."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kembench_harness import cache
from kembench_harness.build import graph
from kembench_harness.build.foreign import fastest_subroutine, headers, operations
from kembench_harness.build.foreign.compiler import ForeignCompiler, Unit
from kembench_harness.catalog.foreign import files, supercop

MACROS = ("-DSUPERCOP", "-DCRYPTO_ALIGN(n)=__attribute__((aligned(n)))")


@dataclass
class Setting:
    """How to compile one folder, and the objects of the tree that it may call."""

    folders: tuple[Path, ...]
    flags: tuple[str, ...]
    lent: list[Unit]
    # Of all that the folder and its subroutines read.
    digest: str


@dataclass
class Candidate:
    """One implementation of a subroutine."""

    folder: Path
    namespace: str
    setting: Setting
    units: list[Unit]


def namespace_macros(namespace: str) -> list[str]:
    forms = (
        "{0}CRYPTO_NAMESPACETOP={0}{1}",
        "{0}CRYPTO_NAMESPACE(x)={0}{1}_##x",
        "{0}CRYPTO_SHARED_NAMESPACE(x)={0}{1}_##x",
    )
    return ["-D" + form.format(underscore, namespace) for form in forms for underscore in ("", "_")]


class Tree:
    """A checkout of SUPERCOP. Without a `root`, every subroutine is kembench's."""

    def __init__(self, compiler: ForeignCompiler, root: Path | None) -> None:
        self.compiler, self.root = compiler, root
        self._chosen: dict[tuple[Path, bool], Candidate | None] = {}
        self._open: set[Path] = set()

    def setting(
        self,
        operation: str,
        home: Path,
        folder: Path,
        sources: Sequence[Path],
        more: Sequence[Path] = (),
        defines: Sequence[str] = (),
        cxx: bool = False,
    ) -> Setting:
        """Returns how to compile a folder of the tree. `more` are further folders of headers."""
        compiler, namespace = self.compiler, supercop.namespace(operation, home, folder)
        flags, own = (*namespace_macros(namespace), *MACROS), (folder, *more)
        integers, shared = ([self.root / name] if self.root else [] for name in supercop.SHARED)
        texts, lent = operations.own_headers(operation, home.name, folder, namespace), []
        # What the compiler misses is what SUPERCOP would have generated.
        searched = (*own, headers.write(texts, compiler.steps.cache), compiler.support / "include", *shared)
        scans = compiler.scan(sources, searched, (*flags, *defines, *(["-xc++"] if cxx else [])))
        read: list[object] = [sorted(step.files.values()) for step in scans]
        for name in sorted({name for step in scans for name in step.missing}):
            primitive = supercop.primitive(self.root, name)
            if integers and re.fullmatch(r"crypto_u?int\d+\.h", name) and (integers[0] / name).is_file():
                blockers = sorted(integers[0].glob("*[0-9]_optblocker.c"))
                lent += [compiler.unit(path, integers, credit="cryptoint") for path in blockers]
            elif primitive and (chosen := self._choose(primitive, supercop.claims_constant_time(folder))):
                texts[name] = operations.for_callers(name[:-2], chosen.folder, chosen.namespace)
                lent += [*chosen.units, *chosen.setting.lent]
                read.append(chosen.setting.digest)
            elif text := headers.body(name, home.name):
                texts[name] = text
        generated = headers.write(texts, compiler.steps.cache)
        folders = (*own, generated, compiler.support / "include", *integers, *shared)
        return Setting(
            folders, flags, list({unit.source: unit for unit in lent}.values()), graph.digest(read)
        )

    def _choose(self, home: Path, constant_time: bool) -> Candidate | None:
        """Returns the fastest implementation, and one that claims constant time if the caller does."""
        if home in self._open or home.parent.name not in operations.OPERATIONS:
            return None
        if (home, constant_time) not in self._chosen:
            self._open.add(home)
            folders = [folder for folder in supercop.implementations(home) if self._is_for_here(folder)]
            careful = list(filter(supercop.claims_constant_time, folders)) if constant_time else []
            self._chosen[home, constant_time] = self._fastest(home, careful) or self._fastest(home, folders)
            self._open.remove(home)
        return self._chosen[home, constant_time]

    def _is_for_here(self, folder: Path) -> bool:
        """Tells whether a subroutine is for this CPU, and in C or assembly as SUPERCOP demands."""
        suffixes = {path.suffix for path in folder.iterdir()}
        allowed = supercop.architectures(folder) or [self.compiler.toolchain.architecture]
        return self.compiler.toolchain.architecture in allowed and not suffixes & {".rs", *files.CXX_SUFFIXES}

    def _candidate(self, home: Path, folder: Path) -> Candidate:
        sources = sorted(p for p in folder.iterdir() if p.suffix in files.SOURCE_SUFFIXES and p.is_file())
        setting = self.setting(home.parent.name, home, folder, sources)
        credit = str(folder.relative_to(home.parents[1]))
        units = [self.compiler.unit(source, setting.folders, setting.flags, credit) for source in sources]
        return Candidate(folder, supercop.namespace(home.parent.name, home, folder), setting, units)

    def _fastest(self, home: Path, folders: Sequence[Path]) -> Candidate | None:
        """Returns the fastest of `folders`. The choice is cached, so that a build stays the same."""
        if not folders:
            return None
        if self.compiler.toolchain.sanitize:
            chosen = Tree(self.compiler.without_sanitizers(), self.root)._fastest(home, folders)
            return chosen and self._candidate(home, chosen.folder)
        candidates = [self._candidate(home, folder) for folder in folders]
        call = f"-DKB_CALL={operations.OPERATIONS[home.parent.name].call}"
        programs = []
        for one in candidates:
            flags = (*one.setting.flags, f'-DKB_HEADER="{home.parent.name}.h"', call)
            main = self.compiler.unit(self.compiler.support / "race.c", one.setting.folders, flags)
            programs.append(
                fastest_subroutine.Program(one.folder.name, main, [*one.units, *one.setting.lent])
            )
        key = graph.digest(
            [(one.setting.digest, [unit.step.key for unit in one.units]) for one in candidates], call
        )
        record = self.compiler.steps.cache / f"{key[:32]}.fastest"
        if not cache.intact(record):
            if (winner := fastest_subroutine.run(self.compiler, programs)) is None:
                return None
            cache.provide(record, lambda draft: draft.write_text(str(winner)))
        return candidates[int(record.read_text())]

"""Plans the compiler calls for a build and for the worker, and reads the result."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kembench_harness import confinement, kinds
from kembench_harness.build import access, declared, inputs, providers
from kembench_harness.build import toolchain as toolchains
from kembench_harness.build.graph import Step, digest
from kembench_harness.build.steps import DEFINE, Compile, Link
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.cache import provide
from kembench_harness.catalog import architectures
from kembench_harness.catalog.foreign.files import CXX_SUFFIXES
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.host import machine
from kembench_harness.job import Compiler
from kembench_results.errors import KembenchError
from kembench_results.settings import Settings, shipped

SIZE_MACROS = {
    "pk": "CRYPTO_PUBLICKEYBYTES",
    "sk": "CRYPTO_SECRETKEYBYTES",
    "ct": "CRYPTO_CIPHERTEXTBYTES",
    "ss": "CRYPTO_BYTES",
}
# Line tables change no code and let the checks name file and line. Valgrind 3.19 cannot read clang's DWARF 5.
COMMON_FLAGS = ("-fPIC", "-fvisibility=hidden", "-ffunction-sections", "-fdata-sections", "-gdwarf-4", "-g1")
# For files that are compiled together, since the first of them decides what the system's headers declare.
JOINED = "-D_GNU_SOURCE="
# As in "gcc (Debian 12.2.0-14) 12.2.0".
GCC = re.compile(r"(?!.*clang)\S+ \(.*\) \d")
SYSTEM = ("/usr/", "/lib/", "/lib32/", "/lib64/", "/nix/store/", "/gnu/store/")
# To preprocess for one architecture with the compiler of another.
ARCHITECTURE_MACROS = {"x86_64": ("__x86_64__", "__SSE2__"), "aarch64": ("__aarch64__", "__ARM_NEON")}


@dataclass(frozen=True)
class Plan:
    """`source_digest` and `files` hold only what no step reads. The build adds the rest."""

    step: Step
    flags: tuple[str, ...]
    source_digest: str
    files: frozenset[Path] = frozenset()
    library: str = ""
    notes: tuple[str, ...] = ()
    # Shared libraries that hold part of its code.
    shared: tuple[Path, ...] = ()
    # These list what it would read on a CPU with other optional features.
    scans: tuple[Step, ...] = ()


class Planner:
    """Plans the steps of one build stage. They may read nothing of the user's outside `within`."""

    def __init__(self, within: tuple[Path, ...] | None = None) -> None:
        self.cache = Settings().cache_dir / "builds"
        self.driver = shipped("harness/driver")
        self.within = within
        self._content, self._identity = cache(inputs.content), cache(_identity)
        self._roots = cache(lambda pairs: inputs.Roots(dict(pairs)))
        self._installed = cache(_installed)
        self._libraries: tuple[str, ...] = (f"{self.cache.parent}/libraries/",)

    def roots(self, subject: Implementation) -> dict[Path, str]:
        """Returns names for the folders of its code, under which the place of a checkout does not matter."""
        own = {folder: f"project{number or ''}" for number, folder in enumerate(access.named_by(subject))}
        return own | {subject.root: "implementations", self.driver: "driver"}

    def plan(self, subject: Implementation, toolchain: Toolchain, say: Callable[[str], None]) -> Plan:
        """Builds the third-party library that it needs, if any, but none of its own code."""
        if not subject.sources:
            raise KembenchError(f"{subject.manifests[0]}: {subject.name} has no sources")
        provided = providers.prepare(subject.provider, say) if subject.provider else providers.NOTHING
        self._libraries = tuple(dict.fromkeys((*self._libraries, *provided.folders)))
        # The user's flags come last, so that they apply as given.
        flags = (*toolchain.feature_flags(subject.features), *subject.cflags, *toolchain.all_flags)
        compile_flags = (*defines(subject), *provided.cflags, *flags)
        folders, roots = self.folders(subject), self.roots(subject)
        objects = [
            self.object(source, toolchain, compile_flags, folders, roots)
            for source in (*subject.sources, self.driver / "shim.c")
        ]
        if subject.operation:
            source = declared.source(subject, all(path.suffix in CXX_SUFFIXES for path in subject.sources))
            searched = (*declared.folders(subject), *folders)
            objects.append(self.object(source, toolchain, compile_flags, searched, roots))
        libraries = [*provided.ldflags, *(f"-l{name}" for name in subject.libraries)]
        if any(step.command[-1].endswith(CXX_SUFFIXES) for step in objects):
            libraries.append("-lstdc++")
        step = self.link(".so", toolchain, [*self.link_options(flags), *flags], objects, libraries)
        settings = digest(sorted(defines(subject)), subject.cflags, provided.digest)
        return Plan(step, flags, settings, library=provided.version)

    def folders(self, subject: Implementation) -> tuple[Path, ...]:
        return (*subject.include_dirs, subject.root, self.driver / "include")

    def scans(self, subject: Implementation, toolchain: Toolchain) -> list[Compile]:
        """Returns steps that list what its sources read. They need neither its CPU nor its library."""
        flags = [*defines(subject), *subject.cflags, *toolchain.flags]
        if (architecture := architectures.of(subject.features)) in (None, toolchain.architecture):
            flags = [*toolchain.feature_flags(subject.features), *flags]
        else:
            flags = [flag for flag in flags if not flag.startswith("-m")]
            flags += [f"-U{macro}" for macro in ARCHITECTURE_MACROS.get(toolchain.architecture, ())]
            flags += ["-nostdinc", *(f"-D{macro}" for macro in ARCHITECTURE_MACROS[str(architecture)])]
        folders, roots = self.folders(subject), self.roots(subject)
        steps = [self.scan(source, toolchain, flags, folders, roots) for source in subject.sources]
        if subject.operation:
            searched = (*declared.folders(subject), *folders)
            steps.append(self.scan(declared.source(subject), toolchain, flags, searched, roots))
        return steps

    def link_options(self, flags: Sequence[str]) -> list[str]:
        exports = self.driver / "exports.map"
        options = ["-shared", "-Wl,--gc-sections,-Bsymbolic,-z,now,-z,noexecstack,--build-id=none"]
        # The lines of each function that the linker drops lie from address 0 on, so no code may lie there.
        options.append("-Wl,--section-start=.init=0x400000")
        if not any(flag.startswith("-fsanitize") for flag in flags):
            options.append("-Wl,-z,defs")
        return [*options, "-Xlinker", f"--version-script={exports}"]

    def worker(self, toolchain: Toolchain, extra: Sequence[str] = ()) -> Step:
        """Returns the step that makes the worker. Only sanitizers and other targets get one of their own."""
        if toolchain.native and not toolchain.sanitize:
            toolchain = toolchains.resolve(Compiler())
        targeting = (flag for flag in toolchain.flags if flag.startswith("--target="))
        flags = ("-O2", "-pthread", *targeting, *(toolchains.SANITIZERS if toolchain.sanitize else extra))
        root = shipped("implementations")
        folders = (root, self.driver / "include")
        roots = {root: "implementations", self.driver: "driver"}
        # Starting the compiler and reading the system's headers cost more than most of these files do.
        joined = (
            sorted({*(self.driver / part).glob("*.c")} - {self.driver / "shim.c"}) for part in ("", "kem")
        )
        objects = [
            self.object(last, toolchain, (*flags, *_included(others)), folders, roots)
            for *others, last in (*joined, [root / "common" / "keccak.c"])
        ]
        # The tracer's time goes to the code that it writes, so it need not be slow to compile.
        objects += [
            self.object(source, toolchain, (*flags, "-O1"), folders, roots)
            for source in sorted(self.driver.glob("trace/*.c"))
        ]
        return self.link(".worker", toolchain, flags, objects, ["-ldl"])

    def object(
        self,
        source: Path,
        toolchain: Toolchain,
        flags: Sequence[str],
        folders: Sequence[Path],
        roots: Mapping[Path, str],
        read: Sequence[Path] = (),
        action: Sequence[str] = ("-c",),
    ) -> Compile:
        """Returns the step that compiles one source. It may read what its command names, and `read`."""
        named = self._roots(tuple(roots.items()))
        words = (*COMMON_FLAGS, *(f"-I{folder}" for folder in folders), *flags, *action, str(source))
        fixed = [named.in_flag(word) for word in words if not DEFINE.match(word)]
        key = digest(self._identity(toolchain), fixed, self._content(str(source)))
        mapped = (f"-ffile-prefix-map={place}={name}/" for place, name in reversed(named.names))
        command = (*toolchain.command, *mapped, *words)
        return Compile(
            self.cache / f"{digest(key, command)[:32]}.o",
            command,
            read=(source.parent, *read),
            within=self.within,
            key=key,
            roots=named,
            installed=(*self._installed(toolchain.command[0]), *self._libraries),
            defines=tuple(filter(DEFINE.match, flags)),
            gnu_assembler=bool(GCC.match(toolchain.version)),
        )

    def scan(
        self,
        source: Path,
        toolchain: Toolchain,
        flags: Sequence[str],
        folders: Sequence[Path],
        roots: Mapping[Path, str],
        read: Sequence[Path] = (),
    ) -> Compile:
        """Returns the step that lists the files that a source reads, and the headers that it lacks."""
        return self.object(source, toolchain, flags, folders, roots, read, ("-M", "-MG"))

    def link(
        self,
        suffix: str,
        toolchain: Toolchain,
        flags: Sequence[str],
        objects: Sequence[Step],
        libraries: Sequence[str],
    ) -> Link:
        named = self._roots(((self.driver, "driver"),))
        fixed = [named.in_flag(flag) for flag in flags]
        key = digest(self._identity(toolchain), fixed, tuple(libraries))
        return Link(
            self.cache / f"{digest(key, [step.output.name for step in objects])[:32]}{suffix}",
            (*toolchain.command, *flags, *libraries),
            tuple(objects),
            within=self.within,
            key=key,
            roots=named,
            installed=(*self._installed(toolchain.command[0]), *self._libraries),
            objects_at=len(toolchain.command) + len(flags),
        )


def defines(subject: Implementation) -> list[str]:
    """Returns the flags that give its sources their sizes and the manifest's macros."""
    sizes = {SIZE_MACROS[name]: size for name, size in subject.sizes.items()}
    macros = sizes | subject.defines | kinds.of(subject).macros(subject)
    return [f"-D{name}={value}" for name, value in macros.items()]


def _included(sources: Sequence[Path]) -> list[str]:
    return [JOINED, *(f"-include{source}" for source in sources)] if sources else []


def _identity(toolchain: Toolchain) -> str:
    """Returns a hash of the programs and of all that steers them. -march=native depends on the CPU."""
    helpers = (f"{prefix}{tool}" for prefix in ("", f"{toolchain.target}-") for tool in ("as", "ld"))
    programs = filter(None, map(shutil.which, (*toolchain.command, *helpers)))
    return digest(
        (toolchain.command, toolchain.version, toolchain.target, [inputs.stamp(path) for path in programs]),
        [(name, os.environ[name]) for name in confinement.SEARCH_PATHS if name in os.environ],
        (machine.cpuinfo().get("model name"), sorted(machine.features())),
    )


def _installed(compiler: str) -> tuple[str, ...]:
    """Returns the folders of the system, and those of a toolchain that lies elsewhere, such as conda's."""
    prefix = Path(shutil.which(compiler) or compiler).resolve().parent.parent
    if prefix == Path("/usr") or not any((prefix / "lib" / name).is_dir() for name in ("gcc", "clang")):
        return SYSTEM
    parts = (path for part in confinement.TOOLCHAIN_PARTS for path in prefix.glob(part))
    return (*SYSTEM, f"{prefix}/bin/", *(f"{path}/" for path in parts))


def inspect(binary: Path, folder: Path) -> tuple[str, int]:
    """Returns the digest of what gets loaded, without paths and comments, and the bytes of code and tables.

    Reading ELF is slow, so the answer is kept in `folder`.
    """
    kept = folder / f"{inputs.content(str(binary))[:32]}.sections"
    loaded, size = provide(kept, lambda draft: draft.write_text(_sections(binary))).read_text().split()
    return loaded, int(size)


def _sections(binary: Path) -> str:
    from elftools.elf.constants import SH_FLAGS
    from elftools.elf.elffile import ELFFile

    loaded = hashlib.sha256()
    code_bytes = 0
    with binary.open("rb") as file:
        for section in ELFFile(file).iter_sections():
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC:
                stored = section["sh_type"] != "SHT_NOBITS"
                loaded.update(f"{section.name} {section['sh_size']}".encode())
                loaded.update(section.data() if stored else b"")
                if section.name.startswith((".text", ".rodata", ".data")):
                    code_bytes += section["sh_size"]
    return f"{loaded.hexdigest()} {code_bytes}"

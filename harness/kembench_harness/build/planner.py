"""Plans the compiler calls for a build and for the worker, and reads the result."""

import hashlib
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from kembench_harness import kinds
from kembench_harness.build import providers
from kembench_harness.build import toolchain as toolchains
from kembench_harness.build.graph import Step, digest
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog.includes import Closure, Scanner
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
CXX_SUFFIXES = (".cc", ".cpp", ".cxx")
# These read no macro of a user's but NDEBUG and those that start with an underscore.
STANDARD_HEADER = re.compile(r"(assert|errno|inttypes|limits|std\w+|string|\w+intrin|arm_\w+)\.h")


@dataclass(frozen=True)
class Plan:
    step: Step
    flags: tuple[str, ...]
    source_digest: str
    files: frozenset[Path]
    library: str = ""
    notes: tuple[str, ...] = ()
    # Shared libraries that hold part of its code.
    shared: tuple[Path, ...] = ()


class Planner:
    def __init__(self) -> None:
        self.cache = Settings().cache_dir / "builds"
        self.driver = shipped("harness/driver")
        self.scanner = Scanner()
        self._cpu = digest(machine.cpuinfo().get("model name"), sorted(machine.features()))

    def plan(self, subject: Implementation, toolchain: Toolchain, say: Callable[[str], None]) -> Plan:
        """Builds the third-party library that it needs, if any, but none of its own code."""
        if not subject.sources:
            raise KembenchError(f"{subject.manifests[0]}: {subject.name} has no sources")
        provided = providers.prepare(subject.provider, say) if subject.provider else None
        # The user's flags come last, so that they apply as given.
        flags = (*toolchain.feature_flags(subject.features), *subject.cflags, *toolchain.all_flags)
        outside = (
            provided.digest if provided else "",
            toolchains.openssl_version(toolchain.command) if "crypto" in subject.libraries else "",
        )
        defines = {SIZE_MACROS[name]: size for name, size in subject.sizes.items()} | subject.defines
        defines |= kinds.of(subject).macros(subject)
        folders = (*subject.include_dirs, subject.root, self.driver / "include")
        compile_flags = (*(provided.cflags if provided else ()), *flags)
        closures = {
            source: self.scanner.closure(source, *_search(folders, flags)) for source in subject.sources
        }
        files = {path: file.digest for closure in closures.values() for path, file in closure.files.items()}
        # No source spells these out, so they are pasted together, or they are for headers from elsewhere.
        unnamed = {
            name for name in subject.defines if not any(one.mentions(name) for one in closures.values())
        }
        closures[self.driver / "shim.c"] = self.scanner.closure(
            self.driver / "shim.c", *_search(folders, flags)
        )
        roots = {subject.root: "implementations", self.driver: "driver"}
        objects = []
        for source, closure in closures.items():
            hidden = unnamed | _read_outside(closure, subject.defines)
            used = [
                f"-D{name}={value}"
                for name, value in defines.items()
                if name in hidden or closure.mentions(name)
            ]
            objects.append(
                self.compile(source, closure, toolchain, (*used, *compile_flags), folders, roots, outside)
            )

        options = self.link_options(flags)
        libraries = [*(provided.ldflags if provided else ()), *(f"-l{name}" for name in subject.libraries)]
        if any(source.suffix in CXX_SUFFIXES for source in subject.sources):
            libraries.append("-lstdc++")
        step = self.link(".so", toolchain, [*options, *flags], objects, libraries, outside)

        source_digest = digest(sorted(files.values()), sorted(defines.items()), subject.cflags, outside[0])
        return Plan(step, flags, source_digest, frozenset(files), provided.version if provided else "")

    def link_options(self, flags: Sequence[str]) -> list[str]:
        exports = self.driver / "exports.map"
        options = ["-shared", "-Wl,--gc-sections,-Bsymbolic,-z,now,-z,noexecstack,--build-id=none"]
        if not any(flag.startswith("-fsanitize") for flag in flags):
            options.append("-Wl,-z,defs")
        return [*options, "-Xlinker", f"--version-script={exports}"]

    def worker(self, toolchain: Toolchain, extra: Sequence[str] = ()) -> Step:
        """One plain worker times every native build. Sanitizers and other targets need their own."""
        if toolchain.native and not toolchain.sanitize:
            toolchain = toolchains.resolve(Compiler())
        targeting = (flag for flag in toolchain.flags if flag.startswith("--target="))
        flags = ("-O2", "-pthread", *targeting, *(toolchains.SANITIZERS if toolchain.sanitize else extra))
        root = shipped("implementations")
        folders = (root, self.driver / "include")
        roots = {root: "implementations", self.driver: "driver"}
        sources = sorted({*self.driver.glob("*.c"), *self.driver.glob("kem/*.c")} - {self.driver / "shim.c"})
        objects = [
            self.compile(source, self.scanner.closure(source, folders), toolchain, flags, folders, roots, ())
            for source in (*sources, root / "common" / "keccak.c")
        ]
        return self.link(".worker", toolchain, flags, objects, ["-ldl"], ())

    def compile(
        self,
        source: Path,
        closure: Closure,
        toolchain: Toolchain,
        flags: Sequence[str],
        folders: Sequence[Path],
        roots: dict[Path, str],
        outside: Sequence[str],
    ) -> Step:
        """Paths count only relative to `roots`, so two revisions share the objects that did not change."""

        def portable(path: Path) -> str:
            text = str(path)
            for root, name in roots.items():
                if text.startswith(f"{root}/") or path == root:
                    return name + text.removeprefix(str(root))
            return text

        contents = sorted((portable(path), file.digest) for path, file in closure.files.items())
        order = [portable(path) for path in (source, *folders)]
        key = digest(self._identity(toolchain), COMMON_FLAGS, tuple(flags), order, contents, tuple(outside))
        command = (
            *toolchain.command,
            *COMMON_FLAGS,
            *(f"-ffile-prefix-map={root}={name}" for root, name in roots.items()),
            *(f"-I{folder}" for folder in folders),
            *flags,
            "-c",
            str(source),
        )
        return Step(self.cache / f"{key[:32]}.o", command)

    def link(
        self,
        suffix: str,
        toolchain: Toolchain,
        flags: Sequence[str],
        objects: Sequence[Step],
        libraries: Sequence[str],
        outside: Sequence[str],
    ) -> Step:
        names = [step.output.name for step in objects]
        options = [flag for flag in flags if not flag.startswith("--version-script=")]
        key = digest(self._identity(toolchain), options, names, tuple(libraries), tuple(outside))
        command = (*toolchain.command, *flags, *(str(step.output) for step in objects), *libraries)
        return Step(self.cache / f"{key[:32]}{suffix}", command, tuple(objects))

    def _identity(self, toolchain: Toolchain) -> tuple[object, ...]:
        """The CPU counts because -march=native depends on it."""
        return (toolchain.command, toolchain.version, toolchain.target, self._cpu)


def _read_outside(closure: Closure, macros: Iterable[str]) -> set[str]:
    """Those that the system's headers may read. The rest are left out, so that variants share objects."""
    own = {path.name for path in closure.files}
    included = (name for file in closure.files.values() for name in file.includes)
    if all(Path(name).name in own or STANDARD_HEADER.fullmatch(name) for name in included):
        return {name for name in macros if name == "NDEBUG" or name.startswith("_")}
    return set(macros)


def _search(folders: Sequence[Path], flags: Sequence[str]) -> tuple[tuple[Path, ...], tuple[Path, ...]]:
    """The folders to search and the forced headers, with those that the flags add."""
    pairs = list(zip(("", *flags), flags, strict=False))
    added = [flag for before, flag in pairs if before in ("-I", "-isystem", "-iquote")]
    added += [flag[2:] for flag in flags if flag.startswith("-I") and flag != "-I"]
    searched = (*folders, *map(Path, added))
    forced = [folder / flag for before, flag in pairs if before == "-include" for folder in searched]
    return searched, tuple(dict.fromkeys(path for path in forced if path.is_file()))


def inspect(binary: Path) -> tuple[str, int]:
    """The digest of what gets loaded, which ignores paths and comments, and the bytes of code and tables."""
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
    return loaded.hexdigest(), code_bytes


def first_error(log: str) -> str:
    """The line of a compiler's output that says most."""
    lines = [line for line in log.splitlines() if line.strip()]
    telling = re.compile(r"error:|Error:|undefined reference|cannot find|multiple definition|sending signal")
    return next((line for line in lines if telling.search(line)), lines[-1] if lines else "no message")

"""Gathers what a foreign KEM is made from: a folder's sources, a build's commands, or its libraries."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kembench_harness.build.foreign import headers, needs, subroutines
from kembench_harness.build.foreign.compiler import ForeignCompiler, Unit
from kembench_harness.catalog.foreign import files, languages, supercop
from kembench_harness.catalog.foreign.commands import Command
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.catalog.origin import Origin
from kembench_results.errors import KembenchError

# Headers that are ours even in a checkout of PQClean, whose own are empty or draw from the system.
ALWAYS_OURS = ("crypto_declassify.h",)
LTO = ("-flto", "-ffat-lto-objects")


@dataclass
class Sources:
    """`own` are the project's, and `lent` its tree's. `folders` and `flags` serve the header of sizes."""

    own: list[Unit]
    folders: tuple[Path, ...]
    flags: tuple[str, ...]
    lent: list[Unit] = field(default_factory=list)
    namespace: str = ""


@dataclass(frozen=True)
class Files:
    """The sources to compile, the headers beside them, the calls of its build, and all their text."""

    compiled: list[Path]
    beside: list[Path]
    commands: Sequence[Command]
    code: str


def listed(subject: Implementation, origin: Origin, commands: Sequence[Command]) -> Files:
    found = [] if commands else files.of(origin, subject.exclude)
    for path in found:
        if path.suffix in files.SOURCE_SUFFIXES and not path.exists():
            raise KembenchError(f"needs {path.readlink()}: the link {path} leads nowhere")
    named = [path for path in subject.sources if not files.excluded(path, origin.folder, subject.exclude)]
    compiled = list(dict.fromkeys([*named, *(f for f in found if f.suffix in files.SOURCE_SUFFIXES)]))
    if not compiled and (language := languages.of(found)):
        raise needs.Needs(f"needs {language}, for which `kembench adopt` shows the way")
    beside = [path for path in found if path.suffix in (*files.HEADER_SUFFIXES, ".inc")]
    searched = [path for folder in subject.include_dirs for path in sorted(folder.glob("*.h"))]
    code = code_of([*compiled, *(one.source for one in commands)], [*beside, *searched])
    return Files(compiled, beside, commands, code)


def code_of(compiled: Sequence[Path], headers: Sequence[Path]) -> str:
    """Returns the text of the sources, and of the headers that they name in turn."""
    texts: dict[Path, str] = {}
    named = compiled
    while named:
        texts |= {path: files.text_of(path) for path in named}
        words = {word for path in named if headers for word in re.findall(r"[\w.+-]+", texts[path])}
        named = [path for path in headers if path.name in words and path not in texts]
    return "\n".join(texts.values())


def gather(
    compiler: ForeignCompiler, subject: Implementation, origin: Origin, found: Files, extra: Sequence[str]
) -> Iterator[Sources]:
    """Yields each way to build it, compiled, the likeliest first. `extra` are flags for its own sources."""
    flags = (*extra, *(f"-D{name}={value}" for name, value in subject.defines.items()))
    if origin.convention == "supercop":
        made = _supercop(compiler, subject, origin, found, flags)
        compiler.compile([*made.own, *made.lent])
        yield made
        return
    given = " ".join([*flags, *compiler.flags, *(flag for one in found.commands for flag in one.flags)])
    if "CRYPTO_NAMESPACE" in found.code and not re.search(
        r"(define\s+|-D)CRYPTO_NAMESPACE", given + found.code
    ):
        flags = (*subroutines.namespace_macros("crypto_kem"), *flags)
    # Where C and C++ are mixed, some projects give every file to the C++ compiler and some do not.
    top = [path for path in found.compiled if path.parent == origin.folder] or found.compiled
    likely = _is_cxx(top, code_of(top, found.beside))
    for all_cxx in (likely, not likely) if _is_cxx(found.compiled, found.code) else (False,):
        made = _folder(compiler, subject, origin, found, all_cxx, flags)
        compiler.compile([*made.own, *made.lent])
        # A source that another includes as text is probably not meant to be compiled alone.
        as_text = {path for unit in made.own for path in unit.step.files if path != unit.source}
        as_text -= {one.source for one in found.commands}
        alone = [unit for unit in made.own if unit.source not in as_text]
        yield replace(made, own=alone)
        if len(alone) < len(made.own):
            yield replace(made, own=list(dict.fromkeys([*alone, *made.own])))


def _language(source: Path, cxx: bool) -> tuple[str, ...]:
    return ("-x", "c++") if cxx and source.suffix == ".c" else ()


def _is_cxx(sources: Sequence[Path], code: str) -> bool:
    uses_ntl = sources and any(name.startswith("NTL/") for name in files.INCLUDE.findall(code))
    return bool(uses_ntl) or any(source.suffix in files.CXX_SUFFIXES for source in sources)


def _supercop(
    compiler: ForeignCompiler, subject: Implementation, origin: Origin, found: Files, flags: Sequence[str]
) -> Sources:
    assert origin.home
    tree = subroutines.Tree(compiler, origin.tree)
    cxx = _is_cxx(found.compiled, found.code)
    scanned = [*found.compiled, origin.folder / "api.h"]
    setting = tree.setting(
        "crypto_kem", origin.home, origin.folder, scanned, subject.include_dirs, flags, cxx
    )
    path = f"crypto_kem/{origin.home.name}/{origin.folder.relative_to(origin.home)}"
    flags = (
        *setting.flags,
        f"-DKB_PRIMITIVE={headers.quoted(origin.scheme)}",
        f"-DKB_IMPLEMENTATION={headers.quoted(path)}",
        *flags,
    )
    own = [compiler.unit(path, setting.folders, (*flags, *_language(path, cxx))) for path in found.compiled]
    namespace = supercop.namespace("crypto_kem", origin.home, origin.folder)
    return Sources(own, setting.folders, flags, lent=setting.lent, namespace=namespace)


def _folder(
    compiler: ForeignCompiler,
    subject: Implementation,
    origin: Origin,
    found: Files,
    cxx: bool,
    flags: tuple[str, ...],
) -> Sources:
    first = [(origin.folder / origin.header).parent] if origin.header else []
    # A manifest that lists its sources tells headers of one name apart by the order of its folders.
    listing = subject.include_dirs if origin.parts == () else ()
    own = (*listing, *first, origin.folder, *subject.include_dirs, *(path.parent for path in found.beside))
    common = [origin.tree / "common"] if origin.tree else []
    named = files.INCLUDE.findall(found.code + files.text_of(origin.folder / origin.header))
    texts = {name: text for name in named if (text := headers.body(name, origin.scheme))}
    if common:
        texts |= {name: files.text_of(compiler.support / "include" / name) for name in ALWAYS_OURS}
    ours = (headers.write(texts, compiler.steps.cache), *common, compiler.support / "include")
    if subject.sources:
        ours += (compiler.steps.driver / "include",)
    folders = (*dict.fromkeys(own), *ours)
    units = [
        compiler.unit(
            path,
            folders,
            (*flags, *_language(path, cxx), *needs.flags_of_file(path, origin, compiler.toolchain)),
        )
        for path in found.compiled
    ]
    level = usual_level(found.commands)
    units += [
        _commanded(compiler, one, (*subject.include_dirs, *ours), flags, level) for one in found.commands
    ]
    made = Sources(units, folders, flags)
    for folder in common:
        shared = (path for path in sorted(folder.rglob("*.c")) if not needs.for_arm(path, compiler.toolchain))
        made.lent += [
            compiler.unit(path, common, credit=f"common/{path.relative_to(folder)}") for path in shared
        ]
    return made


def usual_level(commands: Sequence[Command]) -> str:
    """Returns the -O that most of a build's C has. The toolchain's level takes its place."""
    levels = Counter(one.level for one in commands if one.source.suffix.lower() != ".s")
    return max(sorted(levels, reverse=True), key=levels.__getitem__, default="")


def _commanded(
    compiler: ForeignCompiler, command: Command, folders: Sequence[Path], flags: Sequence[str], level: str
) -> Unit:
    toolchain = compiler.toolchain
    own = [flag for flag in command.flags if toolchain.native or not flag.startswith("-m")]
    own += [f"-include{path}" for path in command.forced]
    if command.lto and "clang" not in toolchain.version and not toolchain.sanitize:
        own += LTO
    last = [command.level] if command.level not in ("", level) else []
    return compiler.unit(command.source, (*command.folders, *folders), (*own, *flags), last=last)

"""Gathers what a foreign KEM is made from: a folder's sources, a build's commands, or its libraries."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kembench_harness.build.foreign import headers, needs, subroutines
from kembench_harness.build.foreign.compiler import ForeignCompiler, Unit, includes
from kembench_harness.catalog.foreign import commands, files, supercop
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.catalog.origin import Origin
from kembench_results.errors import KembenchError

# Headers that are ours even in a checkout of PQClean, whose own are empty or draw from the system.
ALWAYS_OURS = ("crypto_declassify.h",)


@dataclass
class Sources:
    """`spare` are sources that others include as text. `folders` and `flags` serve the header of sizes."""

    own: list[Unit]
    folders: tuple[Path, ...]
    flags: tuple[str, ...]
    spare: list[Unit] = field(default_factory=list)
    lent: list[Unit] = field(default_factory=list)
    namespace: str = ""


def sources(subject: Implementation, origin: Origin) -> tuple[list[Path], list[Path]]:
    """The files to compile, and the headers beside them."""
    found = files.of(origin, subject.exclude)
    for path in found:
        if path.suffix in files.SOURCE_SUFFIXES and not path.exists():
            raise KembenchError(f"needs {path.readlink()}: the link {path} leads nowhere")
    named = [path for path in subject.sources if not files.excluded(path, origin.folder, subject.exclude)]
    compiled = list(dict.fromkeys([*named, *(f for f in found if f.suffix in files.SOURCE_SUFFIXES)]))
    if not compiled and any(path.suffix == ".rs" for path in found):
        raise needs.Needs("needs Rust, which kembench does not build; a manifest can name its `library`")
    return compiled, [path for path in found if path.suffix in (*files.HEADER_SUFFIXES, ".inc")]


def code_of(compiled: Sequence[Path], headers: Sequence[Path]) -> str:
    """The sources, and the headers that they name in turn. A header for another CPU may lie there unused."""
    texts: dict[Path, str] = {}
    named = compiled
    while named:
        texts |= {path: files.text_of(path) for path in named}
        words = {word for path in named for word in re.findall(r"[\w.+-]+", texts[path])}
        named = [path for path in headers if path.name in words and path not in texts]
    return "\n".join(texts.values())


def gather(
    compiler: ForeignCompiler, subject: Implementation, origin: Origin, extra: Sequence[str]
) -> Iterator[Sources]:
    """The ways to build it, the likeliest first. `extra` are flags for the project's own sources."""
    compiled, beside = sources(subject, origin)
    flags = (*extra, *(f"-D{name}={value}" for name, value in subject.defines.items()))
    if origin.convention == "supercop":
        yield _supercop(compiler, subject, origin, compiled, flags)
        return
    listed = (
        [_commanded(compiler, subject, one, flags) for one in commands.of(subject)] if origin.commands else []
    )
    if origin.commands and not listed:
        raise KembenchError(f"{origin.commands}: `exclude` and `defines` leave none of its commands")
    # Where C and C++ are mixed, some projects give every file to the C++ compiler and some do not.
    top = [path for path in compiled if path.parent == origin.folder] or compiled
    likely = _is_cxx(compiler, top, [origin.folder])
    for all_cxx in (likely, not likely) if _is_cxx(compiler, compiled, [origin.folder]) else (False,):
        made = _folder(compiler, subject, origin, _language(compiled, all_cxx), beside, flags)
        made.own += listed
        yield made
        if made.spare:
            yield replace(made, own=[*made.own, *made.spare])


def _language(sources: Sequence[Path], cxx: bool) -> dict[Path, tuple[str, ...]]:
    return {source: ("-x", "c++") if cxx and source.suffix == ".c" else () for source in sources}


def _is_cxx(compiler: ForeignCompiler, sources: Sequence[Path], folders: Sequence[Path]) -> bool:
    names = includes(compiler.steps.scanner.closure(source, folders) for source in sources)
    return any(s.suffix in files.CXX_SUFFIXES for s in sources) or any(n.startswith("NTL/") for n in names)


def _supercop(
    compiler: ForeignCompiler,
    subject: Implementation,
    origin: Origin,
    compiled: list[Path],
    flags: Sequence[str],
) -> Sources:
    assert origin.home
    tree = subroutines.Tree(compiler, origin.tree)
    scanned = [*compiled, origin.folder / "api.h"]
    setting = tree.setting("crypto_kem", origin.home, origin.folder, scanned, subject.include_dirs)
    path = f"crypto_kem/{origin.home.name}/{origin.folder.relative_to(origin.home)}"
    flags = (
        *setting.flags,
        f"-DKB_PRIMITIVE={headers.quoted(origin.scheme)}",
        f"-DKB_IMPLEMENTATION={headers.quoted(path)}",
        *flags,
    )
    cxx = _is_cxx(compiler, compiled, [origin.folder])
    own = [
        compiler.unit(path, setting.folders, (*flags, *more))
        for path, more in _language(compiled, cxx).items()
    ]
    namespace = supercop.namespace("crypto_kem", origin.home, origin.folder)
    return Sources(own, setting.folders, flags, lent=setting.lent, namespace=namespace)


def _folder(
    compiler: ForeignCompiler,
    subject: Implementation,
    origin: Origin,
    languages: dict[Path, tuple[str, ...]],
    beside: list[Path],
    flags: tuple[str, ...],
) -> Sources:
    header = origin.folder / origin.header
    first = [header.parent] if origin.header else []
    places = (*first, origin.folder, *subject.include_dirs, *(path.parent for path in beside))
    own = tuple(dict.fromkeys(places))
    closures = [compiler.steps.scanner.closure(path, own) for path in (*languages, header) if path.is_file()]
    common = [origin.tree / "common"] if origin.tree else []
    texts = {name: text for name in includes(closures) if (text := headers.body(name, origin.scheme))}
    if common:
        texts |= {name: files.text_of(compiler.support / "include" / name) for name in ALWAYS_OURS}
    folders = (*own, headers.write(texts, compiler.steps.cache), *common, compiler.support / "include")
    units = [
        compiler.unit(path, folders, (*flags, *more, *needs.flags_of_file(path, origin, compiler.toolchain)))
        for path, more in languages.items()
    ]
    as_text = {path for unit in units for path in unit.closure.files if path != unit.source}
    made = Sources([unit for unit in units if unit.source not in as_text], folders, flags)
    made.spare = [unit for unit in units if unit.source in as_text]
    for folder in common:
        shared = (path for path in sorted(folder.rglob("*.c")) if not needs.for_arm(path, compiler.toolchain))
        made.lent += [
            compiler.unit(path, common, credit=f"common/{path.relative_to(folder)}") for path in shared
        ]
    return made


def _commanded(
    compiler: ForeignCompiler, subject: Implementation, command: commands.Command, flags: Sequence[str]
) -> Unit:
    forced = (f"-include{path}" for path in command.forced)
    folders = (*command.folders, *subject.include_dirs)
    return compiler.unit(command.source, folders, (*command.flags, *forced, *flags))

"""Lists what a build declares public. It reads the sources, so the build need not be able to run here."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from kembench_harness.build import elf, sources, toolchain
from kembench_harness.build.access import CODE_SUFFIXES
from kembench_harness.build.planner import Planner
from kembench_harness.build.subject import Built, Subject
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.check.constant_time import source_paths
from kembench_harness.job import Compiler
from kembench_results.format.model import Exemption, SourceLine, one_line
from kembench_results.settings import shipped

KEYGEN = Exemption(what="key generation")
PUBLIC_SEED = Exemption(what="the seed at one end of pk, which is taken to be public")
OPENSSL = Exemption(what="the insides of OpenSSL")

# A combiner can also call its host's `declassify`.
NAMES = ("crypto_declassify", "declassify")
# Strings stay, since assembly can make a call. They are matched because one can hold a comment's start.
STRING_OR_COMMENT = re.compile(r"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+')|/\*.*?\*/|//[^\n]*""", re.S)
MACRO = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)((?:.*\\\n)*.*)", re.M)
FUNCTION = re.compile(r"^(?:\w[^;{}\n]*?\b)??(?!__attribute__)(\w+)\((?!\()[^;{}]*\)\s*\{", re.M)
# What stands before a name that is only declared, included or defined.
NO_USE = re.compile(r"(\b(void|define|undef|ifn?def)\s+|#\s*include\s*[<\"][\w./]*)$")


def of_build(subject: Built, unbuilt: bool) -> tuple[Exemption, ...]:
    """Returns what a build and its members declare. With `unbuilt`, also if it was not compiled."""
    files = subject.files or (_files(subject) if unbuilt else ())
    own = _listed(subject.implementation, files)
    if any(one.what == NAMES[0] for one in own) and _never_declassifies(subject):
        own = _listed(subject.implementation, ())
    return tuple(dict.fromkeys([*own, *(one for m in subject.members for one in of_build(m, unbuilt))]))


def declared(implementation: Implementation) -> tuple[Exemption, ...]:
    """Returns what a back end declares, whichever CPU it is for. Only the preprocessor runs."""
    return _listed(implementation, _files(Subject(implementation, toolchain.resolve(Compiler()))))


def public_functions(subject: Subject) -> set[str]:
    return set(subject.implementation.public_functions).union(*map(public_functions, subject.members))


def is_among(function: str, names: Iterable[str]) -> bool:
    """Returns whether a symbol is one of the names, with any namespace before and compiler's suffix after."""
    return any(re.fullmatch(rf"(\w*_)?{name}(\..*)?", function) for name in names)


def _never_declassifies(subject: Built) -> bool:
    """A project has files that it never compiles, or defines the call away. The linker then drops ours."""
    if not (subject.implementation.origin and subject.binary):
        return False
    names = [symbol.name for symbol in elf.symbols(subject.binary.path)]
    return bool(names) and not any(NAMES[0] in name for name in names)


def _files(subject: Subject) -> Collection[Path]:
    own = subject.implementation
    if own.origin:
        return [
            path for path in own.origin.folder.rglob("*") if path.suffix in CODE_SUFFIXES and path.is_file()
        ]
    return {*own.sources, *sources.scanned([own], subject.toolchain, Planner(subject.within))[0]}


def _listed(own: Implementation, files: Collection[Path]) -> tuple[Exemption, ...]:
    found = [KEYGEN] * (own.variable_time_keygen or own.slow_keygen)
    found += [Exemption(what=f"the function {name}, as its manifest asks") for name in own.public_functions]
    driver = f"{shipped('harness/driver')}/"
    paths = (path for path in sorted(files) if not str(path).startswith(driver) and path.is_file())
    texts = {path: path.read_bytes() for path in paths if path.suffix not in (".a", ".o", ".so")}
    for path, line, function in sorted(_uses(texts, set(NAMES))):
        place = SourceLine(file=source_paths.shown(own, path), line=line, function=one_line(function))
        found.append(Exemption(what=NAMES[0], place=place))
    return tuple(found)


def _uses(texts: dict[Path, bytes], names: set[str]) -> set[tuple[Path, int, str]]:
    """Returns the file, line and function of each use of these names, and of each macro that uses one."""
    pattern = re.compile(rf"\b(?:{'|'.join(names)})\b")
    words = [name.encode() for name in names]
    code = {path: _code(text) for path, text in texts.items() if any(word in text for word in words)}
    macros = {name for text in code.values() for name, body in MACRO.findall(text) if pattern.search(body)}
    if macros - names:
        return _uses(texts, names | macros)
    return {(path, *use) for path, text in code.items() for use in _lines(text, pattern)}


def _code(text: bytes) -> str:
    """Returns a source without its comments, but with all their lines."""
    plain = "\n".join(line.decode(errors="replace") for line in text.splitlines())
    return STRING_OR_COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), plain)


def _lines(code: str, pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    for use in pattern.finditer(code):
        before = code[: use.start()]
        if not NO_USE.search(before.rpartition("\n")[2]):
            functions = FUNCTION.findall(before.rpartition("\n}")[2])
            yield before.count("\n") + 1, functions[-1] if functions else ""

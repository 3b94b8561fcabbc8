"""Links a build's objects again, many times and cheaply.

Most of a link's time goes to the compiler's driver and to reading the C library's symbols. So `ld` is called
directly, against stubs that hold only the symbols which the build uses, with their versions.
"""

import re
import shlex
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from kembench_harness import cache
from kembench_harness.build import elf, graph
from kembench_harness.build.graph import Session, Step
from kembench_harness.worker import Binary

PLAIN_NAME = re.compile(r"[\w.+-]+", re.ASCII)


@dataclass(eq=False, kw_only=True)
class Batch(Step):
    """Makes several files in one confined shell, since starting that costs as much as a link.

    Each of `outputs` has commands, which are tried in turn until one works. They can read `files` by name.
    """

    outputs: Mapping[Path, Sequence[Sequence[str]]]
    files: Mapping[str, str]

    def restore(self, session: Session) -> bool:
        return all(map(session.intact, self.outputs))

    def run(self, session: Session, scratch: Path) -> str:
        lines = (
            " || ".join(shlex.join([*command, "-o", output.name]) for command in commands) + " || exit"
            for output, commands in self.outputs.items()
        )
        for name, text in {**self.files, "links.sh": "\n".join([*lines, ": >output"])}.items():
            (scratch / name).write_text(text)
        worked, log = session.call(self, ["sh", "links.sh"], scratch)
        made = {output: scratch / output.name for output in self.outputs}
        if not worked or any(draft.is_symlink() or not draft.is_file() for draft in made.values()):
            return log
        for output, draft in made.items():
            cache.provide(output, draft.replace)
        return ""


def batch(link: Step, outputs: Mapping[Path, Sequence[Sequence[str]]], files: Mapping[str, str]) -> Batch:
    """Returns a step that may read what `link` may, and its stubs."""
    stubs = tuple(direct(link).stubs.values())
    read = (*link.read, *(stub.output for stub in stubs))
    first = next(iter(outputs))
    return Batch(first, link.command, stubs, read, _within(link), outputs=outputs, files=files)


def _within(link: Step) -> tuple[Path, ...] | None:
    return next((step.within for step in link.walk() if step.within is not None), None)


@dataclass(frozen=True)
class Direct:
    """The call of `ld` behind a link, without its output, or none if only the driver can make that link."""

    command: tuple[str, ...] = ()
    # By the option that each replaces, such as -lc.
    stubs: Mapping[str, Step] = field(default_factory=dict)


@lru_cache(maxsize=4096)
def direct(link: Step) -> Direct:
    # Archives may hold code that only the driver's plug-in can compile.
    if any(re.match(r"-flto|-fuse-ld|--ld-path|-L|.*\.a$", word) for word in link.command):
        return Direct()
    with tempfile.TemporaryDirectory(prefix=cache.SCRATCH, dir=link.output.parent) as scratch:
        asking = ["sh", "-c", '"$@" -print-prog-name=ld; "$@" -###', "sh", *link.command]
        program, *lines = Session().call(link, asking, Path(scratch))[1].splitlines()
    calls = [shlex.split(line) for line in lines if line.startswith(" ") and "-shared" in line]
    if len(calls) != 1 or "-o" not in calls[0]:
        return Direct()
    words = calls[0][1:]
    for option in {"-o", "-plugin"}.intersection(words):
        del words[words.index(option) : words.index(option) + 2]
    needed = _needed(link.output)
    stubs = {
        _option(name): _stub(link, program, name, symbols) for name, symbols in needed.items() if symbols
    }
    unused = {"-lgcc_s"} - set(map(_option, needed))
    kept = (word for word in words if word not in unused and not word.startswith("-plugin-opt"))
    command = (program, *(str(stubs[word].output) if word in stubs else word for word in kept))
    # The loader, for one, comes with the C library and has no option of its own.
    command += tuple(str(stub.output) for option, stub in stubs.items() if option not in words)
    # Clearing its tables at their usual size takes a tenth of a small link.
    return Direct((*command, "--hash-size=1021"), stubs)


def _option(library: str) -> str:
    """Returns -lc for libc.so.6."""
    return "-l" + library.removeprefix("lib").partition(".so")[0]


def _needed(binary: Path) -> dict[str, list[tuple[str, str, str]]]:
    """Returns the libraries that a binary needs, with the version, name and type of each versioned symbol."""
    from elftools.elf.elffile import ELFFile
    from elftools.elf.gnuversions import GNUVerNeedSection, GNUVerSymSection

    needed: dict[str, list[tuple[str, str, str]]] = {
        name: [] for name in Binary(binary, libraries=()).needed()
    }
    with binary.open("rb") as file:
        wanted, versions = map(ELFFile(file).get_section_by_name, (".gnu.version_r", ".gnu.version"))
        if isinstance(wanted, GNUVerNeedSection) and isinstance(versions, GNUVerSymSection):
            for symbol, version in zip(elf.symbols(binary, ".dynsym"), versions.iter_symbols(), strict=True):
                if isinstance(version["ndx"], int) and (found := wanted.get_version(version["ndx"])):
                    kind = "object" if symbol.type == "STT_OBJECT" else "function"
                    needed.setdefault(found[0].name or "", []).append((found[1].name, symbol.name, kind))
    return needed


def _stub(link: Step, program: str, library: str, symbols: Sequence[tuple[str, str, str]]) -> Step:
    """Returns the step for a library with only these symbols. The real one is loaded in its place."""
    by_version, source = defaultdict(list), ""
    for version, name, kind in sorted(symbols):
        if PLAIN_NAME.fullmatch(name) and PLAIN_NAME.fullmatch(version):
            by_version[version].append(name)
            source += f".globl {name}\n.type {name}, %{kind}\n{name}: .byte 0\n"
    script = "".join(f"{version} {{ {'; '.join(names)}; }};\n" for version, names in by_version.items())
    compiler = link.command[: next(i for i, word in enumerate(link.command) if word.startswith("-"))]
    command = (
        *compiler,
        "-shared",
        "-nostdlib",
        "stub.s",
        f"-Wl,-soname={library},--version-script=stub.map",
    )
    output = link.output.with_name(f"{graph.digest(command, program, source, script)[:32]}.stub")
    files = {"stub.s": source, "stub.map": script}
    return Batch(output, command, within=_within(link), outputs={output: [command]}, files=files)


@lru_cache(maxsize=16)
def symbols(binary: Path) -> list[tuple[str, str]]:
    """Returns the type and name of each symbol that a binary defines."""
    return [
        (one.type, one.name) for one in elf.symbols(binary) if one.defined and PLAIN_NAME.fullmatch(one.name)
    ]

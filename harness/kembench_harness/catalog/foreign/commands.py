"""Reads and writes compile_commands.json, and parses the flags of a compiler call."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, FailFast, Field, TypeAdapter, ValidationError

from kembench_harness.catalog.foreign import files
from kembench_harness.catalog.manifest import Implementation, normalized
from kembench_results.errors import KembenchError
from kembench_results.textfile import explain, read_text

MAX_BYTES = 32 << 20
MAX_VALUES = 2_000_000
# Beside the files that `adopt` writes: what the project was like when they were recorded.
STATE = "recorded-from.json"
FOLDER_OPTIONS = ("-isystem", "-iquote", "-idirafter", "-I")
FORCED_OPTIONS = ("-include", "-imacros")
# Options that take the next word, and those that kembench decides: outputs, warnings and the kind of object.
PAIRED = (
    *("-D", "-U", "-x", "-o", "-MF", "-MT", "-MQ", "-L", "-l", "-z", "-Xlinker"),
    *(*FOLDER_OPTIONS, *FORCED_OPTIONS),
)
DROPPED = re.compile(
    r"-([cSEsw]|[oMLlgOz].*|W(?![ap],).*|Wp,-M.*|pedantic.*|Xlinker.*|shared|static|(no-)?pie|-coverage|pg|pipe"
    r"|rdynamic|-(64|noexecstack)|f(no-)?(pic|PIC|pie|PIE|lto.*|visibility.*|sanitize.*|profile.*|diagnostics.*"
    r"|stack-usage|test-coverage|permissive|use-ld.*))"
)
INSTRUMENTING = ("-fsanitize=", "--coverage", "-fprofile-arcs", "-pg")


class Listed(BaseModel):
    directory: str
    file: str
    arguments: Annotated[list[str], FailFast()] = Field(default_factory=list)
    command: str = ""


@dataclass(frozen=True)
class Command:
    """How one source is compiled. `level` is its -O, and `instrumented` is for a sanitizer or coverage."""

    source: Path
    folders: tuple[Path, ...]
    forced: tuple[Path, ...] = ()
    flags: tuple[str, ...] = ()
    level: str = ""
    lto: bool = False
    instrumented: bool = False

    def moved(self, move: Callable[[Path], Path]) -> "Command":
        folders, forced = tuple(map(move, self.folders)), tuple(map(move, self.forced))
        return replace(self, source=move(self.source), folders=folders, forced=forced)

    @property
    def defines(self) -> dict[str, str]:
        parts = (flag[2:].partition("=") for flag in self.flags if flag.startswith("-D"))
        return {name: value if sign else "1" for name, sign, value in parts}


def chosen(listed: Iterable[Command], subject: Implementation) -> list[Command]:
    """Returns the commands without tests, excluded files, and those at odds with the manifest's `defines`."""
    assert subject.origin
    folder = subject.origin.folder
    return [
        command
        for command in listed
        if not files.is_unwanted(command.source, folder)
        and not files.excluded(command.source, folder, subject.exclude)
        and agrees(command, subject.defines)
    ]


def agrees(command: Command, defines: Mapping[str, object]) -> bool:
    return all(command.defines.get(name, str(value)) == str(value) for name, value in defines.items())


def changed(path: Path, project: Path) -> bool:
    """Tells whether the project's build could now make other calls than those that `adopt` saved in `path`.

    Files that are missing do not count, since a bundle has only those that the compiler reads.
    """
    if not (state := path.with_name(STATE)).is_file():
        return False
    try:
        known = TypeAdapter(dict[str, str]).validate_json(read_text(state, MAX_BYTES))
    except ValidationError as error:
        raise explain(error, str(state)) from None
    if any(
        digest and (project / name).is_file() and digest != _digest(project / name)
        for name, digest in known.items()
    ):
        return True
    sources = {command.source for command in read(path, project)}
    beside = (
        file
        for folder in {one.parent for one in sources}
        if folder.is_relative_to(project)
        for file in folder.glob("*")
    )
    new = (file for file in beside if file.suffix in files.SOURCE_SUFFIXES and file not in sources)
    return not all(map(Path.exists, sources)) or any(
        os.path.relpath(file, project) not in known for file in new
    )


def state_text(paths: Iterable[Path], decisive: Collection[Path], project: Path) -> str:
    """Returns the list for `changed`: all sources, and the digest of each file that steers the build."""
    named = (path for path in paths if path in decisive or path.suffix in files.SOURCE_SUFFIXES)
    state = {os.path.relpath(path, project): _digest(path) if path in decisive else "" for path in named}
    return json.dumps(state, indent=0, sort_keys=True) + "\n"


def _digest(path: Path) -> str:
    return hashlib.sha256(files.text_of(path).replace("\r\n", "\n").encode("latin-1")).hexdigest()


def text(listed: Iterable[Command], folder: Path) -> str:
    """Returns a compile_commands.json for `folder`, with relative paths and one command on each line."""

    def relative(path: Path) -> str:
        system = not path.is_absolute() or path.is_relative_to("/usr")
        return str(path) if system else os.path.relpath(path, folder)

    entries = []
    for one in listed:
        words = ["cc", *(f"-I{relative(path)}" for path in one.folders)]
        words += [word for path in one.forced for word in ("-include", relative(path))]
        words += [*one.flags, *filter(None, [one.level, "-flto" * one.lto]), "-c", relative(one.source)]
        entries.append(json.dumps({"directory": ".", "file": relative(one.source), "arguments": words}))
    return "[\n" + ",\n".join(entries) + "\n]\n"


def read(path: Path, project: Path) -> list[Command]:
    content = read_text(path, MAX_BYTES)
    if sum(map(content.count, ",[{")) > MAX_VALUES:
        raise KembenchError(f"{path}: holds more than the limit of {MAX_VALUES:,} values")
    try:
        listed: list[Listed] = TypeAdapter(Annotated[list[Listed], FailFast()]).validate_json(content)
    except ValidationError as error:
        raise explain(error, str(path)) from None
    listed = [one for one in listed if Path(one.file).suffix in files.SOURCE_SUFFIXES]
    if not listed:
        raise KembenchError(f"{path}: lists no C, C++ or assembly file")
    some = listed[:: len(listed) // 100 + 1]
    moved = _move(
        [normalized(path.parent / one.directory / one.file) for one in some], (project, path.parent)
    )
    return list(dict.fromkeys(parse(one, path.parent, moved) for one in listed))


def _move(sources: Sequence[Path], places: Sequence[Path]) -> tuple[Path, Path] | None:
    """Returns where the project was and where it is, if it has moved since the file was written."""
    if any(source.exists() for source in sources):
        return None
    homes = dict.fromkeys(home for place in places for home in (place, *place.parents))
    olds = Path(os.path.commonpath(sources)).joinpath("_").parents[:32]
    pairs = [(old, new) for old in olds for new in homes]
    there = {pair: sum((pair[1] / s.relative_to(pair[0])).exists() for s in sources) for pair in pairs}
    # Of equals the outermost, so that include folders beside the sources move too.
    best = max(reversed(there), key=there.__getitem__)
    return best if there[best] else None


def parse(listed: Listed, base: Path, moved: tuple[Path, Path] | None = None) -> Command:
    def located(name: str) -> Path:
        place = normalized(base / listed.directory / name)
        return moved[1] / place.relative_to(moved[0]) if moved and place.is_relative_to(moved[0]) else place

    try:
        words = listed.arguments or shlex.split(listed.command)
    except ValueError as error:
        raise KembenchError(f"cannot read the command for {listed.file}: {error}") from None
    folders, forced, flags = [], [], []
    options = list(_options(words))
    if listed.file.endswith(".c") and words and words[0].endswith("++"):
        flags.append("-xc++")
    for word in options:
        if option := next((o for o in FOLDER_OPTIONS if word.startswith(o)), None):
            folders.append(located(word.removeprefix(option)))
        elif option := next((o for o in FORCED_OPTIONS if word.startswith(o)), None):
            name = word.removeprefix(option)
            forced.append(located(name) if located(name).exists() else Path(name))
        elif not DROPPED.fullmatch(word):
            flags.append(word)
    # The assembler looks for an `.include` in the folder where it runs.
    if listed.file.lower().endswith(".s"):
        folders.append(located("."))
    return Command(
        located(listed.file),
        tuple(folders),
        tuple(forced),
        tuple(flags),
        level=next((word for word in reversed(options) if word.startswith("-O")), ""),
        lto=any(re.fullmatch(r"-flto(=.*)?", word) for word in options) and "-fno-lto" not in options,
        instrumented=any(word.startswith(INSTRUMENTING) for word in options),
    )


def libraries(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(word[2:] for word in _options(words) if word.startswith("-l"))


def _options(words: Sequence[str]) -> Iterator[str]:
    """Yields the options of a call, each joined to its value."""
    rest = iter(words)
    for word in rest:
        if word in PAIRED:
            yield word + next(rest, "")
        elif word == "--param":
            yield f"{word}={next(rest, '')}"
        elif word.startswith("-"):
            yield word

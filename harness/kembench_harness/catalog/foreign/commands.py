"""Reads a compile_commands.json: which files a project's build compiles, and with which flags."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, ValidationError

from kembench_harness.catalog.foreign import files
from kembench_harness.catalog.manifest import Implementation, normalized
from kembench_results.errors import KembenchError
from kembench_results.textfile import explain, read_text

MAX_BYTES = 32 << 20
FOLDER_OPTIONS = ("-isystem", "-iquote", "-idirafter", "-I")
FORCED_OPTIONS = ("-include", "-imacros")
# Options that take the next word, and those that kembench decides: outputs, warnings and the kind of object.
PAIRED = (
    "-D",
    "-U",
    "-x",
    "-o",
    "-MF",
    "-MT",
    "-MQ",
    "-L",
    "-l",
    "-Xlinker",
    *FOLDER_OPTIONS,
    *FORCED_OPTIONS,
)
DROPPED = re.compile(
    r"-([cSEw]|[oMLlgO].*|W(?![ap],).*|Wp,-M.*|pedantic.*|Xlinker.*|shared|static|(no-)?pie|-coverage"
    r"|f(no-)?(pic|PIC|pie|PIE|lto.*|visibility.*|sanitize.*|profile.*|diagnostics.*))"
)


class Listed(BaseModel):
    directory: str
    file: str
    arguments: list[str] | None = None
    command: str = ""


@dataclass(frozen=True)
class Command:
    source: Path
    folders: tuple[Path, ...]
    forced: tuple[Path, ...]
    flags: tuple[str, ...]

    @property
    def defines(self) -> dict[str, str]:
        parts = (flag[2:].partition("=") for flag in self.flags if flag.startswith("-D"))
        return {name: value if sign else "1" for name, sign, value in parts}


def of(subject: Implementation) -> list[Command]:
    """Without tests, excluded files, and commands that give a macro another value than the manifest."""
    assert subject.origin and subject.origin.commands
    return chosen(
        read(subject.origin.commands, subject.origin.folder),
        subject.origin.folder,
        subject.exclude,
        subject.defines,
    )


def chosen(
    commands: Sequence[Command], folder: Path, exclude: Sequence[str], defines: Mapping[str, object]
) -> list[Command]:
    def wanted(command: Command) -> bool:
        inside = command.source.relative_to(folder).parts if command.source.is_relative_to(folder) else ()
        return not (
            any(map(files.UNWANTED.fullmatch, inside))
            or files.excluded(command.source, folder, exclude)
            or any(command.defines.get(name, str(value)) != str(value) for name, value in defines.items())
        )

    return list(filter(wanted, commands))


def read(path: Path, project: Path) -> list[Command]:
    try:
        listed = TypeAdapter(list[Listed]).validate_json(read_text(path, MAX_BYTES))
    except ValidationError as error:
        raise explain(error, str(path)) from None
    listed = [one for one in listed if Path(one.file).suffix in files.SOURCE_SUFFIXES]
    if not listed:
        raise KembenchError(f"{path}: lists no C, C++ or assembly file")
    moved = _move(
        [normalized(path.parent / one.directory / one.file) for one in listed], (project, path.parent)
    )
    return list(dict.fromkeys(parse(one, path, moved) for one in listed))


def _move(sources: Sequence[Path], places: Sequence[Path]) -> tuple[Path, Path] | None:
    """Where the project was and where it is, if it has moved since the file was written."""
    if any(source.exists() for source in sources):
        return None
    homes = dict.fromkeys(home for place in places for home in (place, *place.parents))
    pairs = [(old, new) for old in Path(os.path.commonpath(sources)).joinpath("_").parents for new in homes]
    there = {pair: sum((pair[1] / s.relative_to(pair[0])).exists() for s in sources) for pair in pairs}
    # Of equals the outermost, so that include folders beside the sources move too.
    best = max(reversed(there), key=there.__getitem__)
    return best if there[best] else None


def parse(listed: Listed, path: Path, moved: tuple[Path, Path] | None = None) -> Command:
    def located(name: str) -> Path:
        place = normalized(path.parent / listed.directory / name)
        return moved[1] / place.relative_to(moved[0]) if moved and place.is_relative_to(moved[0]) else place

    try:
        words = shlex.split(listed.command) if listed.arguments is None else listed.arguments
    except ValueError as error:
        raise KembenchError(f"{path}: cannot read the command for {listed.file}: {error}") from None
    folders, forced, flags = [], [], []
    for word in _options(words):
        if option := next((o for o in FOLDER_OPTIONS if word.startswith(o)), None):
            folders.append(located(word.removeprefix(option)))
        elif option := next((o for o in FORCED_OPTIONS if word.startswith(o)), None):
            name = word.removeprefix(option)
            forced.append(located(name) if located(name).exists() else Path(name))
        elif not DROPPED.fullmatch(word):
            flags.append(word)
    return Command(located(listed.file), tuple(folders), tuple(forced), tuple(flags))


def _options(words: Sequence[str]) -> Iterator[str]:
    """Each joined to its value. The compiler, its launcher and its input files drop out."""
    rest = iter(words)
    for word in rest:
        if word in PAIRED:
            yield word + next(rest, "")
        elif word == "--param":
            yield f"{word}={next(rest, '')}"
        elif word.startswith("-"):
            yield word

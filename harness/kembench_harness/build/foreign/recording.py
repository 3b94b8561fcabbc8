"""Runs a project's own build in a copy, and learns what it links together, with which flags."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import ninja

from kembench_harness import cache
from kembench_harness.build import graph, toolchain
from kembench_harness.build.foreign import recorder, workspace
from kembench_harness.build.foreign.limits import Limits
from kembench_harness.build.foreign.workspace import Workspace
from kembench_harness.catalog.foreign import commands, files
from kembench_harness.catalog.foreign.commands import Command
from kembench_harness.catalog.manifest import normalized
from kembench_results.errors import KembenchError
from kembench_results.settings import Settings

COMPILERS = ("cc", "gcc", "clang", "c++", "g++", "clang++")
NOT_CODE = (*recorder.PROBES, "/CMakeFiles/")


@dataclass(frozen=True)
class Link:
    """The sources of one program or library. Objects that nothing links are named by the first."""

    target: str
    commands: tuple[Command, ...]
    libraries: tuple[str, ...] = ()


@dataclass(frozen=True)
class Recording:
    """`generated` holds the files that the build wrote, under their absolute paths."""

    links: tuple[Link, ...]
    generated: Path | None
    complaint: str
    dry: bool


@dataclass(frozen=True)
class Call:
    """What recorder.py noted of one compiler call."""

    name: str
    directory: Path
    links: bool
    output: Path
    marks: list[str]
    words: list[str]


def record(copy: Workspace, line: str, folder: Path, dry: bool | None = None) -> Recording:
    """Runs the shell command `line` in `folder`.

    Unless `dry` says which, it is run without compiling first, and truly only if it then fails or starts a
    program of its own making.
    """
    if dry is None:
        tried = record(copy, line, folder, dry=True)
        if not (copy.scratch / "notes" / "ran").exists() and not (tried.complaint and tried.links):
            return tried
        real = record(copy, line, folder, dry=False)
        return real if len(real.links) >= len(tried.links) or real.generated else tried
    copy.restore()
    notes = copy.scratch / "notes"
    shutil.rmtree(notes, ignore_errors=True)
    notes.mkdir()
    (notes / "start").touch()
    search_path = f"{_recorders(copy, notes, dry)}{os.pathsep}{os.environ.get('PATH', '')}"
    tools = [Path(recorder.__file__), Path(sys.executable).resolve(), Path(sys.base_prefix, "lib")]
    status, log = copy.run(line, folder, {"PATH": search_path}, [*tools, Path(ninja.BIN_DIR, "ninja")])
    written = copy.written()
    generated = _keep_generated(copy, written)
    limits = Limits(copy.originals(), generated)
    calls = [_call(path) for path in sorted(notes.glob("*.call"))]
    sources = {
        mark: limits.applied(_outside(command, copy, generated))
        for call in calls
        for mark, command in _compiled(call)
        if command.source.is_file()
    }

    def link(output: Path, marks: Sequence[str], words: Sequence[str] = ()) -> Link:
        held = tuple(dict.fromkeys(filter(None, map(sources.get, marks))))
        return Link(os.path.relpath(copy.original(output), folder), held, commands.libraries(words))

    links = [link(call.output, call.marks, call.words) for call in calls if call.links]
    links += [link(path, recorder.marks(str(path))) for path in written if path.suffix == ".a"]
    return Recording(
        completed(links, [link(call.output, call.marks) for call in calls if not call.links]),
        generated,
        workspace.complaint(log) if status else "",
        dry,
    )


def _recorders(copy: Workspace, notes: Path, dry: bool) -> Path:
    folder = copy.scratch / "bin"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "ninja").symlink_to(Path(ninja.BIN_DIR, "ninja"))
    start = [str(Path(sys.executable).resolve()), "-IS", recorder.__file__, str(notes), str(copy.top)]
    start += ["dry" if dry else "real", os.environ.get("PATH", "")]
    for name in (*COMPILERS, "as"):
        other = "c++" if "++" in name else toolchain.default_compiler().split()[0]
        if real := shutil.which(name) or (name != "as" and shutil.which(other)):
            (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join([*start, real])} "$@"\n')
            (folder / name).chmod(0o755)
    return folder


def _call(path: Path) -> Call:
    try:
        directory, compiler, kind, output, marks, *words = os.fsdecode(path.read_bytes()).split("\0")
    except ValueError:
        raise KembenchError("the build has damaged the record of its compiler calls") from None
    place = normalized(Path(directory, output))
    return Call(path.stem, Path(directory), kind == "link", place, marks.split(), [compiler, *words])


def _compiled(call: Call) -> Iterator[tuple[str, Command]]:
    for place, word in enumerate(call.words[1:]):
        if (mark := f"{call.name}.{place}") in call.marks:
            listed = commands.Listed(directory=".", file=word, arguments=call.words)
            yield mark, commands.parse(listed, call.directory)


def _keep_generated(copy: Workspace, written: Sequence[Path]) -> Path | None:
    """Puts the sources that the build wrote in the cache, and returns their folder."""
    code = [path for path in written if files.is_c(path) and not any(p in str(path) for p in NOT_CODE)]
    contents = {path: path.read_bytes() for path in code}
    changed = [path for path in code if copy.has(copy.original(path))]
    if any(copy.original(path).read_bytes() != contents[path] for path in changed):
        # A source finds the header beside it first, so all must move with one that the build changes.
        others = (path for path in copy.top.rglob("*") if files.is_c(path) and copy.has(copy.original(path)))
        contents |= {path: path.read_bytes() for path in others if path.resolve().is_relative_to(copy.top)}
    else:
        contents = {path: data for path, data in contents.items() if path not in changed}
    named = sorted((path.relative_to(copy.top), data) for path, data in contents.items())

    def make(draft: Path) -> None:
        for path, data in named:
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            (draft / path).write_bytes(data)

    folder = Settings().cache_dir / "builds" / f"generated-{graph.digest(named)[:32]}"
    return cache.provide(folder, make) if named else None


def _outside(command: Command, copy: Workspace, generated: Path | None) -> Command:
    """Returns the command with paths that lead to the project itself, so that later edits count."""

    def places(path: Path) -> list[Path]:
        if not path.is_relative_to(copy.top):
            return [path]
        both = [*([generated / path.relative_to(copy.top)] if generated else []), copy.original(path)]
        return [place for place in both if place.exists()]

    beside = places(command.source.parent)
    folders = [*(beside if len(beside) > 1 else []), *(p for one in command.folders for p in places(one))]
    return replace(
        command,
        source=next(iter(places(command.source)), copy.original(command.source)),
        folders=tuple(dict.fromkeys(folders)),
        forced=tuple(place for path in command.forced for place in places(path)[:1]),
        flags=tuple(flag.replace(str(copy.top), "") for flag in command.flags),
    )


def completed(links: Sequence[Link], objects: Sequence[Link]) -> tuple[Link, ...]:
    """Returns the outermost links, with one more for each set of flags whose objects nothing links.

    A library or such a set that holds a KEM is completed by the files that were compiled most like it.
    """
    compiled = list(dict.fromkeys(command for link in (*objects, *links) for command in link.commands))
    linked = {command for link in links for command in link.commands}
    loose: dict[object, Link] = {}
    for link in sorted(objects, key=lambda link: link.target):
        for command in (command for command in link.commands if command not in linked):
            group = loose.get(key := (command.folders, command.flags), Link(link.target, ()))
            loose[key] = replace(group, commands=(*group.commands, command))
    found = []
    for link in (*links, *loose.values()):
        if link not in links or re.search(r"\.(a|so)(\.[\d.]+)?$", link.target):
            if any(set(link.commands) < set(other.commands) for other in links):
                continue
            if any(
                files.defines_keypair(one.source) or "encap" in files.text_of(one.source)
                for one in link.commands
            ):
                link = replace(link, commands=(*link.commands, *_companions(link.commands, compiled)))
        found.append(link)
    return tuple(link for link in dict.fromkeys(found) if link.commands)


def _companions(own: Sequence[Command], compiled: Sequence[Command]) -> list[Command]:
    names = {command.source.name for command in own}
    traits = {
        trait for command in own for trait in (*command.source.parents, *command.folders, *command.flags)
    }
    nearest = sorted(compiled, key=lambda one: len(traits & {*one.source.parents, *one.folders, *one.flags}))
    return list({one.source.name: one for one in nearest if one.source.name not in names}.values())

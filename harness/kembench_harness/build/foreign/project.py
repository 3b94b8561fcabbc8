"""Gives a build the compiler calls of its project's own build: those that were saved, or fresh ones."""

import hashlib
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from kembench_harness import cache, confinement
from kembench_harness.build import graph
from kembench_harness.build.foreign import recording, workspace
from kembench_harness.build.foreign.recording import Link, Recording
from kembench_harness.build.planner import Planner
from kembench_harness.catalog.foreign import commands, files
from kembench_harness.catalog.foreign.commands import Command
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.catalog.origin import Origin
from kembench_results.errors import KembenchError

# Counts the changes to what a recording holds, since older ones may lie in the cache.
VERSION = 1
RECORDING = TypeAdapter(Recording)
ADOPT = "`kembench adopt` follows it"


@dataclass(frozen=True)
class Followed:
    commands: tuple[Command, ...]
    note: str


def of_manifest(steps: Planner, subject: Implementation, origin: Origin) -> Followed | None:
    """Returns the calls that a manifest names. Its `build` runs if they are not saved, or out of date."""
    if origin.archives or not (origin.commands or subject.build):
        return None
    changed = origin.commands and commands.changed(origin.commands, origin.folder)
    if origin.commands and not (changed and subject.build):
        listed = commands.read(origin.commands, origin.folder)
    else:
        paths = inputs(steps, subject, origin)
        listed = list(_target(recorded(steps, subject.build, origin.folder, paths), subject).commands)
    if not (chosen := commands.chosen(listed, subject)):
        raise KembenchError(f"{origin.commands or subject.build}: `exclude` and `defines` leave no command")
    source = "the project's own build" if subject.build or not origin.commands else origin.commands.name
    return Followed(tuple(chosen), f"Each file also has its flags from {source}.")


def inputs(steps: Planner, subject: Implementation, origin: Origin) -> list[Path]:
    """Returns the files that a manifest's `build` may read."""
    if reason := steps.within is not None and confinement.missing():
        raise KembenchError(f"its `build` cannot be confined: {reason}")
    found = [path for folder in origin.build_inputs for path in _inside(steps, folder)]
    return list(dict.fromkeys([*_inside(steps, origin.folder), *found]))


def _inside(steps: Planner, folder: Path) -> list[Path]:
    """A stranger's job gets no file from beyond its own folders."""
    if steps.within is None:
        return files.read_by_build(folder)
    limits = [place.resolve() for place in steps.within]
    found = files.read_by_build(folder) if any(map(folder.resolve().is_relative_to, limits)) else []
    return [path for path in found if any(map(path.resolve().is_relative_to, limits))]


def _target(made: Recording, subject: Implementation) -> Link:
    links = [link for link in made.links if subject.target in ("", link.target)]
    if len(links) == 1:
        return links[0]
    others = ", ".join(link.target for link in made.links[:20]) or "nothing"
    cause = f" ({made.complaint})" if made.complaint else ""
    raise KembenchError(
        f"`{subject.build}` makes {others}{cause}; name one as `target`, or run `kembench adopt --force`"
    )


def of_makefile(steps: Planner, subject: Implementation, origin: Origin) -> Followed | None:
    """Returns the calls of a bare folder's Makefile, without the macros on which its programs differ."""
    if not origin.build_file or origin.build_file.name not in files.MAKEFILES or confinement.missing():
        return None
    folder = origin.build_file.parent
    if folder not in (origin.folder, *(part.parent for part in origin.parts or ())):
        return None
    made = recorded(steps, "make -k", folder, _inside(steps, folder), dry=True)
    own = set(files.of(origin))
    links = preferred(made.links)
    links = [link for link in links if all(commands.agrees(one, subject.defines) for one in link.commands)]
    defining = set(
        filter(files.defines_keypair, (path for path in own if path.suffix in files.SOURCE_SUFFIXES))
    )
    kem = [link for link in links if any(one.source in defining for one in link.commands)]
    if not kem or made.generated:
        return None
    words = {word for path in own if files.is_c(path) for word in re.findall(r"\w+", files.text_of(path))}
    settings = [{pair for one in link.commands for pair in one.defines.items()} for link in kem]
    open_ = {name for name, _ in set.union(*settings) - set.intersection(*settings)}
    open_ = {name for name in open_ if name in words} - subject.defines.keys()
    listed = [_without(one, open_) for one in commands.chosen(kem[0].commands, subject)]
    note = "Each file also has its flags from the Makefile."
    if open_:
        names = ", ".join(sorted(open_))
        note = f"The Makefile builds it with several values of {names}, and this has none; {ADOPT}."
    return Followed(tuple(listed), note)


def _without(command: Command, macros: Collection[str]) -> Command:
    kept = (flag for flag in command.flags if flag[2:].partition("=")[0] not in macros or flag[:2] != "-D")
    return replace(command, flags=tuple(kept))


def preferred(links: Iterable[Link]) -> list[Link]:
    """Returns the links fit for timing: benchmarks first, then libraries, and vector programs last."""

    def rank(link: Link) -> tuple[bool, ...]:
        name = Path(link.target).name.lower()
        return (not re.search("bench|speed", name), not re.search(r"\.(a|so)\b", name), "kat" in name)

    return sorted((link for link in links if not any(one.instrumented for one in link.commands)), key=rank)


def digest(paths: Iterable[Path]) -> str:
    try:
        return graph.digest([hashlib.sha256(path.read_bytes()).hexdigest() for path in paths])
    except OSError as error:
        raise KembenchError(f"cannot read {error.filename}: {error.strerror}") from None


def recorded(
    steps: Planner, line: str, folder: Path, paths: Sequence[Path], dry: bool | None = None
) -> Recording:
    """Returns the recording of a build, which is cached until a file that could change it does."""

    def make(draft: Path) -> None:
        with workspace.copy_of(paths) as copy:
            draft.write_bytes(RECORDING.dump_json(recording.record(copy, line, folder, dry)))

    def provided(*key: object) -> Recording:
        path = steps.cache / f"{graph.digest(VERSION, line, folder, dry, paths, *key)[:32]}.recording"
        found = RECORDING.validate_json(cache.provide(path, make).read_bytes())
        if found.generated and not cache.intact(found.generated):
            path.unlink()
            return RECORDING.validate_json(cache.provide(path, make).read_bytes())
        return found

    found = provided(digest(filter(files.is_build_file, paths)))
    return provided(digest(paths)) if found.generated and dry is None else found

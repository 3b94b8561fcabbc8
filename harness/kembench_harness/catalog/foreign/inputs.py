"""What a foreign implementation needs on another machine, besides the files that its compiler reads."""

from collections.abc import Iterable
from pathlib import Path

from kembench_harness.catalog.foreign import commands, files, supercop
from kembench_harness.catalog.manifest import Implementation

OF_SCHEME = ("META.yml", "checksumsmall", "checksumbig", "goal-indcpa", "goal-indcca2")
# A folder's convention is told by these, if only by their being there.
OF_FOLDER = (
    *("api.h", "kem.h", "params.h", "rng.h", "PQCgenKAT_kem.c", "architectures", "implementors"),
    *("goal-constbranch", "goal-constindex"),
)


def descriptions(subject: Implementation) -> list[Path]:
    """Returns the files by which kembench recognises, builds and checks it, other than its sources."""
    if not (origin := subject.origin):
        return []
    found = [*origin.responses, origin.folder / origin.header]
    if origin.convention != "project":
        found += [origin.folder / name for name in OF_FOLDER]
        found += [(origin.home or origin.folder.parent) / name for name in OF_SCHEME]
    if origin.commands:
        found += [origin.commands, origin.commands.with_name(commands.STATE)]
    if origin.build_file:
        own = origin.build_file.parent in (origin.folder, *(part.parent for part in origin.parts or ()))
        found += filter(files.is_code, files.read_by_build(origin.build_file.parent)) if own else ()
        found.append(origin.build_file)
    if not subject.build:
        found += origin.archives
    elif not origin.commands or commands.changed(origin.commands, origin.folder):
        folders = (origin.folder, *origin.build_inputs)
        every = [path for folder in folders for path in files.read_by_build(folder)]
        found += files.named_by_code(every, subject.build)
    return [path for path in dict.fromkeys(found) if path.is_file()]


def borrowed(subject: Implementation) -> list[Path]:
    """Returns the folders outside its own from which it may take code. This runs no compiler."""
    if not (origin := subject.origin):
        return []
    found = [*(origin.parts or ()), *origin.build_inputs]
    if origin.commands and origin.commands.is_file():
        listed = commands.read(origin.commands, origin.folder)
        found += [folder for one in listed for folder in (one.source.parent, *one.folders)]
    if origin.tree and origin.convention == "pqclean":
        found.append(origin.tree / "common")
    elif origin.tree:
        texts = map(files.text_of, files.of(origin, subject.exclude))
        found += [origin.tree / name for name in supercop.SHARED]
        found += _subroutines(origin.tree, (name for text in texts for name in files.INCLUDE.findall(text)))
    outside = (
        path for path in found if not path.is_relative_to(origin.folder) and not path.is_relative_to("/usr")
    )
    return [path for path in dict.fromkeys(outside) if path.is_dir()]


def _subroutines(tree: Path, headers: Iterable[str]) -> list[Path]:
    found: list[Path] = []
    waiting = sorted(set(headers))
    while waiting:
        if (home := supercop.primitive(tree, waiting.pop())) and home not in found:
            found.append(home)
            texts = (files.text_of(here / name) for here, _, names in files.walk(home) for name in names)
            waiting += sorted({name for text in texts for name in files.INCLUDE.findall(text)})
    return found

"""All that a foreign implementation reads, so that a job can take it to another machine."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from kembench_harness.catalog.foreign import commands, files, supercop
from kembench_harness.catalog.includes import Scanner
from kembench_harness.catalog.manifest import Implementation, normalized
from kembench_results.errors import KembenchError

DESCRIPTIONS = ("META.yml", "checksumsmall", "checksumbig", "goal-indcpa", "goal-indcca2")
SYSTEM = ("/usr/include", "/usr/lib", "/usr/local/include")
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
    found += [*filter(None, [origin.commands]), *origin.archives]
    return [path for path in dict.fromkeys(found) if path.is_file()]


def borrowed(subject: Implementation) -> list[Path]:
    """Returns the folders outside its own from which it may take code. This runs no compiler."""
    if not (origin := subject.origin):
        return []
    found = [*(origin.parts or ())]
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


def of(subject: Implementation) -> list[Path]:
    """Files and folders, with the targets of their links. This runs no compiler."""
    if not (origin := subject.origin):
        return []
    parts = (origin.folder,) if origin.parts is None else origin.parts
    found = [*parts, *subject.sources, *subject.include_dirs, *origin.responses, *origin.archives]
    found += [origin.home / name for name in DESCRIPTIONS if origin.home]
    # What cannot be read here gets its message from the build.
    with suppress(KembenchError):
        found += _read(subject)
    found = [path for path in dict.fromkeys(found) if path.exists() and not str(path).startswith(SYSTEM)]
    return _with_targets(found)


def _read(subject: Implementation) -> Iterator[Path]:
    origin, scanner = subject.origin, Scanner()
    assert origin
    if origin.commands:
        yield origin.commands
        for command in commands.of(subject):
            forced = [path for path in command.forced if path.is_file()]
            yield from scanner.closure(
                command.source, (*command.folders, *subject.include_dirs), forced
            ).files
    own = [path for path in files.of(origin, subject.exclude) if path.is_file()]
    folders = (*dict.fromkeys(path.parent for path in own), *subject.include_dirs)
    sources = [*subject.sources, *(path for path in own if path.suffix in files.SOURCE_SUFFIXES)]
    if (origin.folder / origin.header).is_file():
        sources.append(origin.folder / origin.header)
    included = {
        path: file for source in sources for path, file in scanner.closure(source, folders).files.items()
    }
    yield from included
    if origin.tree and origin.convention == "pqclean":
        yield origin.tree / "common"
    elif origin.tree:
        yield from (origin.tree / name for name in supercop.SHARED)
        yield from _subroutines(origin.tree, (name for file in included.values() for name in file.includes))


def _subroutines(tree: Path, headers: Iterable[str]) -> list[Path]:
    found: list[Path] = []
    waiting = sorted(set(headers))
    while waiting:
        if (home := supercop.primitive(tree, waiting.pop())) and home not in found:
            found.append(home)
            texts = (files.text_of(here / name) for here, _, names in files.walk(home) for name in names)
            waiting += sorted({name for text in texts for name in files.INCLUDE.findall(text)})
    return found


def _with_targets(paths: list[Path]) -> list[Path]:
    """Each step of a chain of links counts."""
    found = dict.fromkeys(paths)
    waiting = list(paths)
    while waiting:
        path = waiting.pop()
        inside = (here / name for here, folders, names in files.walk(path) for name in (*folders, *names))
        for link in filter(Path.is_symlink, (path, *inside)):
            target = normalized(link.parent.resolve() / link.readlink())
            if target.exists() and target not in found:
                found[target] = None
                waiting.append(target)
    return [path for path in found if not any(parent in found for parent in path.parents)]

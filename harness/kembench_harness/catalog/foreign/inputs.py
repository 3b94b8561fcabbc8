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

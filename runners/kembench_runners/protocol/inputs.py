"""Which of the user's files leave the machine with a bundle or a job: those that its builds read."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from kembench_harness.catalog import Catalog
from kembench_harness.catalog.foreign import inputs as foreign
from kembench_harness.catalog.foreign import rsp_files
from kembench_harness.catalog.manifest import Implementation, normalized
from kembench_harness.host import provenance
from kembench_harness.job import Job, Tree
from kembench_results.errors import KembenchError, UsageError
from kembench_results.owned import SOURCE_SUFFIXES
from kembench_results.settings import Settings, shipped

Read = Callable[[Implementation], Iterable[Path]]

ARCHITECTURES = ("x86_64", "aarch64")
INCLUDE = re.compile(rb'^[ \t]*(?:#[ \t]*include(?:_next)?|\.include|\.incbin)[ \t]*["<]([^">\n]+)[">]', re.M)
_LICENCE = re.compile(r"(?:LICEN[CS]E|COPYING|NOTICE)(?:[-_.][\w.-]*)?", re.I)


@dataclass
class Layout:
    """The files that go, by their names there. `shared` are those of the implementations folder."""

    files: dict[str, Path] = field(default_factory=dict)
    # Folders that a manifest names, which must exist even if nothing in them is read.
    folders: set[str] = field(default_factory=set)
    paths: list[str] = field(default_factory=list)
    shared: set[Path] = field(default_factory=set)


def lay_out(job: Job, tree: Tree, read: Read) -> Layout:
    """Lists what the job's builds of one tree `read`, with their manifests, vectors and licences.

    Each folder goes below a number, from the deepest folder on that keeps its relative paths true.
    """
    paths = [path.resolve() for path in job.paths_of(tree)]
    catalog, layout = Catalog(tree.folder, paths), Layout()
    known = [*Catalog(tree.folder).everything(), *(catalog.everything() if paths else ())]
    places: dict[Path, set[Path]] = defaultdict(set)
    licences: dict[Path, set[Path]] = defaultdict(set)
    for found in _selected(job, tree, catalog):
        family = _family(found, known)
        own = {*read(found), *(path for one in family for path in _descriptions(one))}
        layout.shared |= {path for path in own if path.is_relative_to(catalog.root) and path.is_file()}
        homes = [found.manifests[0], *([found.origin.folder] if found.origin else [])]
        if given := next((path for path in paths if any(home.is_relative_to(path) for home in homes)), None):
            own |= {folder for one in family for folder in _folders(one)}
            places[given] |= {path for path in own if _is_users(path, catalog.root, given)}
            licences[given].update(_licences(given, homes))
    tops = {
        given: Path(os.path.commonpath([given, *(path if path.is_dir() else path.parent for path in own)]))
        for given, own in places.items()
    }
    roots = list(dict.fromkeys(top for top in tops.values() if not set(top.parents) & set(tops.values())))
    for given, own in places.items():
        number, root = next(pair for pair in enumerate(roots, 1) if given.is_relative_to(pair[1]))
        start = Path(str(number), root.name or "root")
        layout.paths.append(str(start / given.relative_to(root)))
        layout.folders |= {str(start / path.relative_to(root)) for path in own if path.is_dir()}
        for path in filter(Path.is_file, own | licences[given]):
            name = start / path.relative_to(root) if path.is_relative_to(root) else start.parent / path.name
            layout.files[str(name)] = path
    return layout


def _selected(job: Job, tree: Tree, catalog: Catalog) -> list[Implementation]:
    """Returns what the job may build from a tree on any architecture, with the combiners' members."""
    waiting = []
    for selection in job.selections:
        for selectors in [[selector] for selector in selection.selectors] or [[]]:
            try:
                waiting += catalog.select(selectors, ARCHITECTURES)
            except UsageError:
                if len(job.trees) == 1:
                    raise
    return with_members(catalog, [f for f in waiting if tree.builds is None or f.name in tree.builds])


def with_members(catalog: Catalog, builds: Iterable[Implementation]) -> list[Implementation]:
    """Returns the builds and all that the combiners among them are made of, each once."""
    waiting = list(builds)
    selected: dict[str, Implementation] = {}
    while waiting:
        if (found := waiting.pop(0)).name not in selected:
            selected[found.name] = found
            with suppress(KembenchError):  # The build says which member is missing.
                waiting += catalog.members(found)
    return list(selected.values())


def _family(found: Implementation, known: Sequence[Implementation]) -> list[Implementation]:
    """Returns all that its manifest defines, and the variants to which that adds back ends."""
    manifests, family = {found.manifests[0]}, [found]
    while True:
        extended = {one.variant for one in family if one.adds_backends}
        manifests |= {one.manifests[0] for one in known if one.variant in extended and not one.adds_backends}
        wider = [found, *(one for one in known if one.manifests[0] in manifests)]
        if len(wider) == len(family):
            return family
        family = wider


def _descriptions(found: Implementation) -> list[Path]:
    return [*found.manifests, *rsp_files.of(found), *foreign.descriptions(found)]


def _folders(found: Implementation) -> list[Path]:
    """Returns the folders that its manifest names, or else those by whose names it is recognised."""
    if not (origin := found.origin):
        return list(found.include_dirs)
    above = [] if found.directory else [origin.tree or (origin.home or origin.folder).parent]
    return [*found.include_dirs, origin.folder, *above]


def _is_users(path: Path, tree: Path, given: Path) -> bool:
    """Whether the other side lacks it: it is not kembench's own, nor the system's."""
    cache = Settings().cache_dir
    if path.is_relative_to(given) or path.is_relative_to(cache / "revisions"):
        return path.exists() and (path.is_relative_to(given) or not path.is_relative_to(tree))
    others = (tree, shipped("harness/driver"), cache, Path("/usr"))
    return path.exists() and not any(map(path.is_relative_to, others))


def _licences(given: Path, homes: Sequence[Path]) -> Iterator[Path]:
    """Yields the licences beside the code, and those above it up to its path or its repository."""
    for home in homes:
        top = next(iter(provenance.repositories(home)), given if home.is_relative_to(given) else home)
        for folder in (f for f in (home, *home.parents) if f.is_dir() and f.is_relative_to(top)):
            named = (path for path in folder.iterdir() if _LICENCE.fullmatch(path.name))
            yield from (path for path in named if path.is_file() and not path.is_symlink())


def entries(folder: Path) -> Iterator[Path]:
    """Yields the files below a folder. Hidden ones stay behind: they are where history and secrets live."""
    for here, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from filter(Path.is_file, (Path(here, name) for name in sorted(names) if name[0] != "."))


def named(found: Implementation) -> Iterator[Path]:
    """Yields every file and folder that a build's description names."""

    def paths(value: object) -> Iterator[Path]:
        if isinstance(value, Path):
            yield value
        elif isinstance(value, dict | tuple | list):
            for item in value.values() if isinstance(value, dict) else value:
                yield from paths(item)

    yield from paths(found.model_dump(exclude={"root"}))
    if found.origin and found.origin.header:
        yield found.origin.folder / found.origin.header


def might_read(found: Implementation) -> set[Path]:
    """Returns the sources in a build's folders, for where no compiler can tell which of them it reads."""
    folders = {*found.include_dirs, *(source.parent for source in found.sources)}
    if found.origin:
        folders |= {found.origin.folder, *foreign.borrowed(found)}
    near = (path for folder in folders if not folder.is_relative_to("/usr") for path in entries(folder))
    sources = {path for path in near if {path.suffix, path.resolve().suffix} <= SOURCE_SUFFIXES}
    return with_alternatives(found, sources | set(filter(Path.is_file, named(found))))


def with_alternatives(found: Implementation, read: Iterable[Path]) -> set[Path]:
    """Adds the files that those name under any condition, since another machine may take other branches."""
    files = set(read)
    waiting = [path for path in files if path.suffix in SOURCE_SUFFIXES]
    folders = (*found.include_dirs, found.root, *([found.origin.folder] if found.origin else []))
    tried: set[tuple[Path, bytes]] = set()
    while waiting:
        path = waiting.pop()
        untried = set(product((path.parent, *folders), INCLUDE.findall(path.read_bytes()))) - tried
        tried |= untried
        places = {normalized(folder / os.fsdecode(name)) for folder, name in untried} - files
        new = list(filter(os.path.isfile, places))
        files.update(new)
        waiting += new
    return files

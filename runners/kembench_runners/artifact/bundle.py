"""Packs a run with the exact sources that it measured, and no others."""

import os
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import get_args

from kembench_harness.build import selection
from kembench_harness.build.planner import Planner
from kembench_harness.build.sources import Sources, sources
from kembench_harness.catalog import Catalog
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.job import Compiler, Effort, Job, Selection, Tree
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import Build, Run, one_line
from kembench_results.format.runfile import SHORT_ID, RunFile
from kembench_results.settings import Settings, shipped
from kembench_results.tables import anonymity
from kembench_runners import journal
from kembench_runners.artifact import archive, readme
from kembench_runners.artifact.archive import Contents, Toolchain

Say = Callable[[str], None]
Key = tuple[str, str]  # A build's name and its revision.


def key(build: Build) -> Key:
    return f"{build.variant}/{build.backend}", build.revision


def differing(authors: Run, digests: Iterable[tuple[Key, str]]) -> list[str]:
    """The builds whose source digest is not one that the authors' run has for them."""
    known = {(key(build), build.source_digest) for build in authors.builds}
    return list(
        dict.fromkeys(
            " at ".join(filter(None, name)) for name, found in digests if (name, found) not in known
        )
    )


def pack(file: RunFile, say: Say, paths: Sequence[Path] = (), anonymous: bool = False) -> bytes:
    """`paths` replace the folders that the run was given, for when those have moved."""
    run, ticket = file.run, journal.ticket_of(file.id)
    if run.origin != "measured" or not any(build.source_digest for build in run.builds):
        raise UsageError(f"run {file.id[:SHORT_ID]} built no sources here, so there is nothing to bundle")
    revisions = list(dict.fromkeys(build.revision for build in run.builds))
    trees = {tree.revision: tree.folder for tree in ticket.job.trees} if ticket else {"": None}
    if lacking := [revision for revision in revisions if revision not in trees]:
        raise UsageError(f"the sources of {lacking[0]} are not known here; bundle the run where it was made")
    folders = [(trees[revision] or shipped("implementations")).resolve() for revision in revisions]
    outside = [path.resolve() for path in paths or (ticket.job.paths if ticket else ())]

    command = shlex.join(["kembench", *ticket.command]) if ticket else ""
    given = anonymity.anonymous(file) if anonymous else file
    renamed = dict.fromkeys(build.revision for build in given.run.builds)
    contents = Contents(
        command="" if anonymous else one_line(command),
        selections=_selections(run),
        toolchains=_toolchains(run),
        trees={
            name: f"implementations-{number}" if number else "implementations"
            for number, name in enumerate(renamed)
        },
        effort=next((effort for effort in get_args(Effort) if effort == run.method.effort), "default"),
        profile=any(build.profile for build in run.builds),
    )
    here = contents.job(Path()).model_copy(
        update={"paths": tuple(outside), "trees": tuple(map(_tree, revisions, folders))}
    )
    try:
        found = _sources(here, say)
    except UsageError as error:
        raise UsageError(f"{error}\nIf the run's folders lie elsewhere now, name them with --path.") from None
    if changed := differing(run, _digests(run, found)):
        raise KembenchError(
            f"the sources of {', '.join(changed[:5])} have changed since the run; measure again"
        )

    layout = _Layout(dict(zip(folders, contents.trees.values(), strict=True)), outside, found.values())
    archive.check_size(len(layout.files), sum(path.stat().st_size for path in layout.files.values()))
    contents = contents.model_copy(
        update={"paths": tuple(layout.paths), "toolchains": _toolchains(given.run)}
    )
    files = {name: path.read_bytes() for name, path in layout.files.items()}
    files |= {archive.RUN: given.data, "README.md": readme.text(given, contents).encode()}
    if run.suite:
        files["suite.toml"] = run.suite.toml.encode()
    data = archive.packed(contents, files)
    _prove(data, say)
    return data


def _tree(revision: str, folder: Path) -> Tree:
    return Tree(revision=revision, folder=folder)


def _selections(run: Run) -> tuple[Selection, ...]:
    """The run's rows. Builds that were never made, such as those for another CPU, are left out."""
    timed: dict[str, dict[str, None]] = defaultdict(dict)
    for row in run.rows:
        if (build := run.builds[row.build]).source_digest:
            timed[key(build)[0]].update({} if row.operation == "all" else {row.operation: None})
    return tuple(
        Selection(selectors=(name,), operations=tuple(operations)) for name, operations in timed.items()
    )


def _toolchains(run: Run) -> tuple[Toolchain, ...]:
    found = []
    for command, _, flags in (build.toolchain.name.partition(" ") for build in run.builds):
        name = command.partition("@")[0]
        found.append(Toolchain(cc=name if re.match(archive.COMPILER, name) else None, cflags=flags))
    return tuple(dict.fromkeys(found))


def _sources(job: Job, say: Say) -> dict[Key, Sources]:
    """With the first compiler, or with the usual one where the run's is not installed."""
    first = job.compilers[0]
    compiler = first if first.cc and shutil.which(first.cc) else Compiler()
    planner = Planner()
    subjects = selection.select(job.model_copy(update={"compilers": (compiler,)}))
    return {(subject.name, subject.revision): sources(subject, planner, say) for subject in subjects}


def _digests(run: Run, found: dict[Key, Sources]) -> Iterator[tuple[Key, str]]:
    built = {key(build) for build in run.builds if build.source_digest}
    return ((name, found[name].digest if name in found else "") for name in sorted(built))


def _prove(data: bytes, say: Say) -> None:
    """Opens the bundle as a reviewer will, so that one which needs the author's folders is never written."""
    with archive.opened(data) as opened:
        found = _sources(opened.job, say)
        folder = (opened.job.trees[0].folder or Path()).parent
        for name, each in found.items():
            for path in (path for _, paths in each.files for path in paths):
                if not path.is_relative_to(folder) and not _comes_with_kembench(path):
                    raise KembenchError(f"{name[0]} names {path} by an absolute path; make it a relative one")
        if changed := differing(opened.run.run, _digests(opened.run.run, found)):
            raise KembenchError(
                f"a copy of {changed[0]} is not the same build: it depends on where its folder lies"
            )


def _comes_with_kembench(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in (shipped("harness/driver"), Settings().cache_dir))


class _Layout:
    """Where each file that the builds need goes in the bundle."""

    def __init__(self, trees: dict[Path, str], outside: Sequence[Path], found: Iterable[Sources]) -> None:
        self.files: dict[str, Path] = {}
        self.paths: list[str] = []
        known = [
            each for tree in trees for paths in ((), outside) for each in Catalog(tree, paths).everything()
        ]
        needed: dict[Path | None, set[Path]] = defaultdict(set)
        anchors: dict[Path | None, set[Path]] = defaultdict(set)
        for implementation, read in (pair for each in found for pair in each.files):
            origin = implementation.origin
            places = [implementation.manifests[0], *([origin.folder] if origin else [])]
            home = next(
                (path for path in outside if any(place.is_relative_to(path) for place in places)), None
            )
            own = {*read, *_described_by(implementation, known), *_of_origin(implementation)}
            needed[home] |= {path for path in own if path.is_file() and not _comes_with_kembench(path)}
            # Such a folder is recognised, and named, by the folders above it.
            anchors[home] |= {origin.tree or (origin.home or origin.folder).parent} if origin else set()
        for number, (home, paths) in enumerate(needed.items(), 1):
            roots = dict(trees)
            if home and not any(home.is_relative_to(tree) for tree in trees):
                strays = [
                    path.parent for path in paths if not any(path.is_relative_to(tree) for tree in trees)
                ]
                root = Path(os.path.commonpath([home, *strays, *anchors[home]]))
                roots[root] = f"paths/{number}/{root.name or 'root'}"
                paths |= {
                    path for name in ("LICEN[CS]E*", "COPYING*") for path in home.glob(name) if path.is_file()
                }
            self.files |= {_name(path, roots): path for path in paths}
            if home:
                self.paths.append(_name(home, roots))
        for tree, name in trees.items():
            # Other people's folders are linked with it, and it keeps the tree from being empty.
            for path in tree.glob("common/keccak.[ch]"):
                self.files[f"{name}/common/{path.name}"] = path


def _name(path: Path, roots: dict[Path, str]) -> str:
    for root, name in roots.items():
        if path.is_relative_to(root):
            return Path(name, path.relative_to(root)).as_posix()
    raise KembenchError(f"{path} lies outside the implementations folder and every --path")


def _described_by(implementation: Implementation, known: Sequence[Implementation]) -> set[Path]:
    """Its manifests, and those without which they cannot be read: what they include, and extend."""
    manifests, count = {implementation.manifests[0]}, 0
    while count < len(manifests):
        count = len(manifests)
        family = [each for each in known if each.manifests[0] in manifests]
        extended = {each.variant for each in family if each.adds_backends}
        family += [each for each in known if each.variant in extended and not each.adds_backends]
        manifests |= {path for each in family for path in each.manifests}
    return manifests


def _of_origin(implementation: Implementation) -> Iterator[Path]:
    """Another project's folder goes whole, since its files are found by looking. Hidden ones stay behind."""
    if origin := implementation.origin:
        for folder in origin.parts or (origin.folder,):
            for path in folder.rglob("*"):
                if not any(part.startswith(".") for part in path.relative_to(folder).parts):
                    yield path
        yield from (
            path for path in (origin.home or origin.folder).iterdir() if not path.name.startswith(".")
        )
        yield from (*origin.responses, *origin.archives, *filter(None, [origin.commands]))

"""Packs a run with the exact sources that it measured, and no others."""

import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from kembench_harness.build import selection
from kembench_harness.build.planner import Planner
from kembench_harness.build.sources import Sources, sources
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.job import Compiler, Effort, Job, Selection, Tree
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Run, one_line
from kembench_results.format.runfile import SHORT_ID, RunFile
from kembench_results.redaction import without_paths
from kembench_results.settings import Settings, shipped
from kembench_results.tables import anonymity
from kembench_runners import journal
from kembench_runners.artifact import anonymous as folder_names
from kembench_runners.artifact import archive, readme
from kembench_runners.artifact.archive import Contents, Toolchain
from kembench_runners.protocol import inputs

Say = Callable[[str], None]


@dataclass(frozen=True)
class Packed:
    """A bundle, and the file from which each source in it came."""

    data: bytes
    sources: dict[str, Path]


def differing(authors: Run, digests: Iterable[tuple[BuildKey, str]]) -> list[str]:
    """Names the builds whose source digest is none that the authors' run has for them, with any toolchain."""
    known = {(BuildKey.of(build).name, build.revision, build.source_digest) for build in authors.builds}
    strange = (key for key, digest in digests if (key.name, key.revision, digest) not in known)
    return list(dict.fromkeys(" at ".join(filter(None, (key.name, key.revision))) for key in strange))


def pack(file: RunFile, say: Say, paths: Sequence[Path] = (), anonymous: bool = False) -> Packed:
    """Makes a run's bundle. `paths` replace the folders that the run was given, if those have moved."""
    run, ticket = file.run, journal.ticket_of(file.id)
    if run.origin != "measured" or not any(build.source_digest for build in run.builds):
        raise UsageError(f"run {file.id[:SHORT_ID]} built no sources here, so there is nothing to bundle")
    asked = ticket.job if ticket else Job()
    trees = {tree.revision: tree for tree in asked.trees}
    revisions = list(dict.fromkeys(build.revision for build in run.builds))
    if lacking := [revision for revision in revisions if revision not in trees]:
        raise UsageError(f"the sources of {lacking[0]} are not known here; bundle the run where it was made")
    given = anonymity.anonymous(file) if anonymous else file
    command = shlex.join(["kembench", *map(without_paths, ticket.command)]) if ticket else ""
    contents = Contents(
        command="" if anonymous else one_line(command),
        selections=_selections(run),
        toolchains=_toolchains(given.run),
        trees={"": "implementations"},
        effort=next((effort for effort in get_args(Effort) if effort == run.method.effort), "default"),
        profile=any(build.profile for build in run.builds),
    )
    here = Job(
        selections=contents.selections,
        compilers=asked.compilers if ticket else contents.job(Path()).compilers,
        trees=tuple(trees[revision] for revision in revisions),
        paths=tuple(paths or asked.paths),
    )
    try:
        found = _sources(here, say)
    except UsageError as error:
        raise UsageError(f"{error}\nIf the run's folders lie elsewhere now, name them with --path.") from None
    if changed := differing(run, _digests(run, found)):
        raise KembenchError(
            f"the sources of {', '.join(changed[:5])} have changed since the run; measure again"
        )

    names = dict.fromkeys(build.revision for build in given.run.builds)
    contents, packed, folders = _lay_out(here, dict(zip(names, here.trees, strict=True)), found, contents)
    archive.check_size(len(packed), sum(path.stat().st_size for path in packed.values()))
    if anonymous:
        contents, packed, folders = folder_names.hide(contents, packed, folders, say)
    files = {name: path.read_bytes() for name, path in packed.items()}
    filled = {str(parent) for name in files for parent in Path(name).parents}
    files |= {f"{folder}/.keep": b"" for folder in folders - filled}
    files |= {archive.RUN: given.data, "README.md": readme.text(given, contents).encode()}
    if run.suite:
        files["suite.toml"] = run.suite.toml.encode()
    programs = tuple(name for name, path in packed.items() if path.stat().st_mode & 0o100)
    data = archive.packed(contents.model_copy(update={"programs": programs}), files)
    _prove(data, say)
    return Packed(data, packed)


def _lay_out(
    job: Job, trees: dict[str, Tree], found: dict[BuildKey, Sources], contents: Contents
) -> tuple[Contents, dict[str, Path], set[str]]:
    """Returns the contents with each revision's folders, the files by their names, and the folders needed."""
    read: dict[tuple[str, str], set[Path]] = defaultdict(set)
    for key, each in found.items():
        for implementation, files in each.files:
            read[implementation.name, key.revision] |= files
    packed: dict[str, Path] = {}
    folders: set[str] = set()
    homes, paths = {}, {}
    for number, (revision, tree) in enumerate(trees.items()):

        def reads(one: Implementation, revision: str = tree.revision) -> set[Path]:
            return read[one.name, revision]

        layout, root = inputs.lay_out(job, tree, reads), (tree.folder or shipped("implementations")).resolve()
        homes[revision] = f"implementations-{number}" if number else "implementations"
        start = f"paths/{number}-" if number else "paths/"
        packed |= {f"{homes[revision]}/{path.relative_to(root)}": path for path in sorted(layout.shared)}
        packed |= {start + name: path for name, path in layout.files.items()}
        folders |= {homes[revision], *(start + name for name in layout.folders)}
        paths[revision] = tuple(start + name for name in layout.paths)
    last = paths[revision]
    laid_out = {
        "trees": homes,
        "paths": last,
        "earlier_paths": {revision: own for revision, own in paths.items() if own != last},
        "builds": {revision: tree.builds for revision, tree in trees.items() if tree.builds is not None},
    }
    return contents.model_copy(update=laid_out), packed, folders


def _selections(run: Run) -> tuple[Selection, ...]:
    """Returns the run's rows, without builds that were never made, such as those for another CPU."""
    timed: dict[str, dict[str, None]] = defaultdict(dict)
    for row in run.rows:
        if (build := run.builds[row.build]).source_digest:
            timed[BuildKey.of(build).name].update({} if row.operation == "all" else {row.operation: None})
    return tuple(
        Selection(selectors=(name,), operations=tuple(operations)) for name, operations in timed.items()
    )


def _toolchains(run: Run) -> tuple[Toolchain, ...]:
    found = []
    for command, _, flags in (build.toolchain.name.partition(" ") for build in run.builds):
        name = command.partition("@")[0]
        found.append(Toolchain(cc=name if re.match(archive.COMPILER, name) else None, cflags=flags))
    return tuple(dict.fromkeys(found))


def _sources(job: Job, say: Say) -> dict[BuildKey, Sources]:
    """Returns what each build reads. The usual compiler stands in for one that is not installed."""
    compilers = (
        each if each.cc and shutil.which(each.cc.split()[0]) else Compiler(cflags=each.cflags)
        for each in job.compilers
    )
    planner = Planner()
    subjects = selection.select(job.model_copy(update={"compilers": tuple(compilers)}))
    return {subject.key: sources(subject, planner, say) for subject in subjects}


def _digests(run: Run, found: dict[BuildKey, Sources]) -> Iterator[tuple[BuildKey, str]]:
    """Yields the digest that each of the run's builds has now, with its own toolchain if that is here."""
    any_toolchain = {key._replace(toolchain=""): each for key, each in found.items()}
    for key in (BuildKey.of(build) for build in run.builds if build.source_digest):
        each = found.get(key) or any_toolchain.get(key._replace(toolchain=""))
        yield key, each.digest if each else ""


def _prove(data: bytes, say: Say) -> None:
    """Builds the bundle as a reviewer will, so that one which needs the author's folders is never written."""
    with archive.opened(data) as opened:
        found = _sources(opened.job, say)
        allowed = (
            (opened.job.trees[0].folder or Path()).parent,
            shipped("harness/driver"),
            Settings().cache_dir,
        )
        for key, each in found.items():
            for implementation, read in each.files:
                for path in (*inputs.named(implementation), *read):
                    if not any(map(path.is_relative_to, (*allowed, Path("/usr")))):
                        raise KembenchError(f"{key.name} names {path} by an absolute path; make it relative")
        if changed := differing(opened.run.run, _digests(opened.run.run, found)):
            raise KembenchError(
                f"a copy of {changed[0]} is not the same build: it depends on where its folder lies, "
                "as through an absolute path in its flags"
            )

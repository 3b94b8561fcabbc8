"""Packs a job's files for a container or another machine."""

import gzip
import hashlib
import io
import os
import platform
import shutil
import tarfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from kembench_harness import confinement
from kembench_harness.build import toolchain
from kembench_harness.build.planner import Planner
from kembench_harness.build.sources import sources
from kembench_harness.build.subject import Subject
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.job import Job, Tree
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import one_line
from kembench_runners.protocol import inputs

Say = Callable[[str], None]

MAX_FOLDER_BYTES = 128 << 20
MAX_FOLDER_FILES = 20_000
NAMED = 8


def packed(
    job: Job, root: Path, say: Say, *, nested: bool = False, compile_here: bool = True
) -> tuple[Job, dict[str, bytes]]:
    """Returns the job as it is seen there, and compressed archives by names that stand for their content.

    Each archive belongs in the folder of its name under `root`. A `nested` one holds that folder itself.
    """
    archives: dict[str, bytes] = {}

    def send(files: Mapping[str, Path], folders: Iterable[str] = ()) -> Path:
        plain = _archive(files, folders, Path())
        name = f"sources-{hashlib.sha256(plain).hexdigest()[:16]}"
        archives[name] = gzip.compress(_archive(files, folders, Path(name)) if nested else plain, 6, mtime=0)
        return root / name

    for folder in (*job.paths, *(tree.folder for tree in job.trees if tree.folder)):
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder")
    read, trees = _reader(job, say, compile_here), []
    for tree in job.trees:
        there: dict[str, object] = {"paths": (), "copy_root": None}
        if tree.folder:
            top = tree.folder.resolve()
            inside = (path for path in inputs.entries(top) if path.resolve().is_relative_to(top))
            there["folder"] = send({str(path.relative_to(top)): path for path in inside}, ["."])
        if job.paths_of(tree) and (layout := _layout(job, tree, read, say)).paths:
            top = send(layout.files, layout.folders)
            there["copy_root"] = top
            there["paths"] = tuple(top / name for name in layout.paths)
        trees.append(tree.model_copy(update=there))
    last = trees[-1].paths
    trees = [tree.model_copy(update={"paths": None}) if tree.paths == last else tree for tree in trees]
    return job.model_copy(update={"paths": last, "trees": tuple(trees)}), archives


def _reader(job: Job, say: Say, compile_here: bool) -> inputs.Read:
    """Returns a function that asks this machine's compiler what a build reads, wherever it can."""
    can_ask = compile_here and job.paths and platform.system() == "Linux" and not confinement.missing()
    planner = Planner() if can_ask else None

    def read(found: Implementation) -> set[Path]:
        if found.manifests[0].is_relative_to(found.root):
            return set()  # The implementations folder goes whole.
        if job.untrusted:
            return set(inputs.entries(found.root.parent / "paths"))  # A bundle holds nothing else.
        files: set[Path] = set()
        with suppress(KembenchError):
            for compiler in job.compilers if planner else ():
                here = bool(compiler.cc and shutil.which(compiler.cc.split()[0]))
                chain = toolchain.resolve(compiler if here else compiler.model_copy(update={"cc": None}))
                files.update(sources(Subject(found, chain), planner or Planner(), say).files[0][1])
            if files:
                return inputs.with_alternatives(found, files)
        return inputs.might_read(found)

    return read


def _layout(job: Job, tree: Tree, read: inputs.Read, say: Say) -> inputs.Layout:
    folders = [path.resolve() for path in job.paths_of(tree)]

    # A link or a manifest must not be a way to somebody's keys.
    layout = inputs.lay_out(job, tree, lambda found: [p for p in read(found) if not _hidden(p, folders)])
    layout.files = {name: p for name, p in layout.files.items() if not _hidden(p, folders)}
    beyond = sorted({p.resolve().parent for p in layout.files.values()})
    outside = [place for place in beyond if not any(map(place.is_relative_to, folders))]
    outside = [place for place in outside if set(outside).isdisjoint(place.parents)]
    if outside and not (job.untrusted or tree.paths):
        more = f" and {len(outside) - NAMED} more" if len(outside) > NAMED else ""
        say(one_line(f"Also sending what the build reads in {', '.join(map(str, outside[:NAMED]))}{more}"))
    return layout


def _hidden(place: Path, folders: Sequence[Path]) -> bool:
    """Whether the way to it from each of the folders leads through a hidden name."""
    ways = (Path(os.path.relpath(place.resolve(), folder)).parts for folder in folders)
    return all(any(part.startswith(".") and part != ".." for part in way) for way in ways)


def _archive(files: Mapping[str, Path], folders: Iterable[str], prefix: Path) -> bytes:
    """Returns a tar file without dates or owners. A link goes as the file that it leads to."""
    buffer = io.BytesIO()
    try:
        sizes = {name: files[name].stat().st_size for name in sorted(files)}
        if len(files) > MAX_FOLDER_FILES or sum(sizes.values()) > MAX_FOLDER_BYTES:
            raise UsageError(
                f"{os.path.commonpath(list(files.values()))} is too large to send: the limits are "
                f"{MAX_FOLDER_BYTES >> 20} MiB and {MAX_FOLDER_FILES:,} files"
            )
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for name in sorted(folders):
                entry = tarfile.TarInfo(str(prefix / name))
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
                archive.addfile(entry)
            for name, size in sizes.items():
                entry = tarfile.TarInfo(str(prefix / name))
                entry.size, entry.mode = size, 0o555 if files[name].stat().st_mode & 0o100 else 0o444
                with files[name].open("rb") as file:
                    archive.addfile(entry, file)
    except OSError as error:
        raise KembenchError(f"cannot read {error.filename}: {error.strerror or error}") from None
    return buffer.getvalue()

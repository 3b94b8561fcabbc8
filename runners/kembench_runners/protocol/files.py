"""Copies of a job's folders, for a container or another machine."""

import gzip
import hashlib
import io
import os
import stat
import tarfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from kembench_harness.catalog import Catalog
from kembench_harness.catalog.foreign import inputs
from kembench_harness.job import Job
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format.model import one_line

MAX_FOLDER_BYTES = 128 << 20
MAX_FOLDER_FILES = 20_000
NAMED = 8


def packed(
    job: Job, root: Path, say: Callable[[str], None], *, nested: bool = False
) -> tuple[Job, dict[str, bytes]]:
    """The job as it is seen there, and compressed archives by names that stand for their content.

    Each archive belongs in the folder of its name under `root`. A `nested` one holds that folder itself.
    """
    archives: dict[str, bytes] = {}

    def send(folders: Sequence[Path], beyond: Sequence[Path] = ()) -> list[Path]:
        """Together, so that what leads from one place to another still does."""
        for folder in folders:
            if not folder.is_dir():
                raise UsageError(f"{folder} is not a folder")
        folders = [folder.resolve() for folder in folders]
        top = Path(os.path.commonpath([place.parent for place in (*folders, *beyond)]))
        # A link or a manifest must not be a way to somebody's keys.
        outside = [place for place in beyond if not _hidden(place, folders)]
        if outside:
            more = f" and {len(outside) - NAMED} more" if len(outside) > NAMED else ""
            say(one_line(f"Also sending what the build reads: {', '.join(map(str, outside[:NAMED]))}{more}"))
        places = [*folders, *outside]
        plain = _archive(places, top, Path())
        name = f"sources-{hashlib.sha256(plain).hexdigest()[:16]}"
        archives[name] = gzip.compress(_archive(places, top, Path(name)) if nested else plain, 6, mtime=0)
        return [root / name / folder.relative_to(top) for folder in folders]

    paths = tuple(send(job.paths, _beyond(job))) if job.paths else ()
    trees = tuple(t.model_copy(update={"folder": send([t.folder])[0]}) if t.folder else t for t in job.trees)
    return job.model_copy(update={"paths": paths, "trees": trees}), archives


def _beyond(job: Job) -> list[Path]:
    """What the implementations in the job's folders read outside them, and outside the tree."""
    try:
        catalog = Catalog(paths=job.paths)
    except KembenchError:
        return []  # The other side says what is wrong.
    sent = [catalog.root, *(path.resolve() for path in job.paths)]
    read = {
        place
        for found in catalog.everything()
        for place in (inputs.of(found) if found.origin else (*found.sources, *found.include_dirs))
    }
    outside = {place for place in read if place.exists() and not any(map(place.is_relative_to, sent))}
    return sorted(place for place in outside if outside.isdisjoint(place.parents))


def _hidden(place: Path, folders: Sequence[Path]) -> bool:
    """Whether the way to it from each of the folders leads through a hidden name."""
    ways = (Path(os.path.relpath(place, folder)).parts for folder in folders)
    return all(any(part.startswith(".") and part != ".." for part in way) for way in ways)


def _archive(places: Sequence[Path], top: Path, prefix: Path) -> bytes:
    """Links stay links, so that none can bring in a file from outside the places."""
    buffer = io.BytesIO()
    try:
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for count, path in enumerate(dict.fromkeys(each for p in places for each in _entries(p)), 1):
                status = path.lstat()
                if count > MAX_FOLDER_FILES or buffer.tell() + status.st_size > MAX_FOLDER_BYTES:
                    raise UsageError(
                        f"{places[0]} is too large to send: the limits are "
                        f"{MAX_FOLDER_BYTES >> 20} MiB and {MAX_FOLDER_FILES:,} files"
                    )
                entry = tarfile.TarInfo(str(prefix / path.relative_to(top)))
                entry.mode = 0o444
                if stat.S_ISLNK(status.st_mode):
                    entry.type, entry.linkname = tarfile.SYMTYPE, _target(path, top)
                    archive.addfile(entry)
                elif stat.S_ISREG(status.st_mode):
                    entry.size = status.st_size
                    with path.open("rb") as file:
                        archive.addfile(entry, file)
    except OSError as error:
        raise KembenchError(f"cannot read {error.filename or top}: {error.strerror or error}") from None
    return buffer.getvalue()


def _target(link: Path, top: Path) -> str:
    """An absolute link to something nearby becomes relative, so that it moves along."""
    target = link.readlink()
    return os.path.relpath(target, link.parent) if target.is_relative_to(top) else str(target)


def _entries(place: Path) -> Iterator[Path]:
    """Files and links. Hidden ones stay behind: they are where history and secrets live."""
    if place.is_symlink() or not place.is_dir():
        yield place
        return
    for entry in sorted(place.iterdir()):
        if not entry.name.startswith("."):
            yield from _entries(entry)

"""What a container is sent: copies of the job's folders, and the builds of an earlier container."""

import hashlib
import io
import os
import stat
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from kembench_harness.job import Job
from kembench_results.atomic import drafted
from kembench_results.errors import KembenchError, UsageError
from kembench_results.settings import Settings
from kembench_runners.protocol.wire import SCRATCH

MAX_FOLDER_BYTES = 128 << 20
MAX_FOLDER_FILES = 20_000
KEPT_BUILDS = 16
MAX_SEED_BYTES = 16 << 20


def packed(job: Job) -> tuple[Job, list[bytes]]:
    """The job as the container sees it, and archives of its folders. Their new paths name their content."""
    archives: dict[Path, bytes] = {}

    def inside(folder: Path) -> Path:
        name = folder.resolve().name or "root"
        content = hashlib.sha256(_archive(folder, Path(name))).hexdigest()[:16]
        place = Path("sources", content, name)
        archives[place] = _archive(folder, place)
        return SCRATCH / place

    paths = tuple(map(inside, job.paths))
    trees = tuple(t.model_copy(update={"folder": inside(t.folder)}) if t.folder else t for t in job.trees)
    return job.model_copy(update={"paths": paths, "trees": trees}), list(archives.values())


def _archive(folder: Path, place: Path) -> bytes:
    """Links stay links, so that none can bring in a file from outside the folder."""
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    buffer = io.BytesIO()
    try:
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for count, path in enumerate(_entries(folder), 1):
                status = path.lstat()
                if count > MAX_FOLDER_FILES or buffer.tell() + status.st_size > MAX_FOLDER_BYTES:
                    raise UsageError(
                        f"{folder} is too large for a container: the limits are "
                        f"{MAX_FOLDER_BYTES >> 20} MiB and {MAX_FOLDER_FILES:,} files"
                    )
                entry = tarfile.TarInfo(str(place / path.relative_to(folder)))
                entry.mode = 0o444
                if stat.S_ISLNK(status.st_mode):
                    entry.type, entry.linkname = tarfile.SYMTYPE, str(path.readlink())
                    archive.addfile(entry)
                elif stat.S_ISREG(status.st_mode):
                    entry.size = status.st_size
                    with path.open("rb") as file:
                        archive.addfile(entry, file)
    except OSError as error:
        raise KembenchError(f"cannot read {error.filename or folder}: {error.strerror or error}") from None
    return buffer.getvalue()


def _entries(folder: Path) -> Iterator[Path]:
    """Files and links. Hidden ones stay behind: they are where history and secrets live."""
    for entry in sorted(os.scandir(folder), key=lambda each: each.name):
        if entry.name.startswith("."):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _entries(Path(entry.path))
        else:
            yield Path(entry.path)


class KeptBuilds:
    """The archive of one job's builds. The host never unpacks it, and a missing one only costs time.

    A manifest's flags can make a compiler do anything, so builds from outside folders serve only a job with
    the very same files.
    """

    def __init__(self, image: str, job: Job, trusted: bool) -> None:
        inputs = {"selections", "compilers", "trees", "paths", "sanitize", "constant_time"}
        key = hashlib.sha256(job.model_dump_json(include=inputs).encode()).hexdigest()
        self._image = image.rpartition(":")[2][:24]
        name = f"{self._image}-{'shipped' if trusted else 'outside'}-{key[:32]}.tar"
        self._path = Settings().cache_dir / "containers" / name

    def seed(self) -> bytes:
        """Recent builds of shipped code, which spare compiling the worker and the baselines again."""
        with suppress(OSError):
            shipped = self._path.parent.glob(f"{self._image}-shipped-*")
            for path in sorted(shipped, key=os.path.getmtime, reverse=True):
                if path.stat().st_size <= MAX_SEED_BYTES:
                    return path.read_bytes()
        return b""

    def load(self) -> bytes | None:
        try:
            os.utime(self._path)
            return self._path.read_bytes()
        except OSError:
            return None

    def save(self, archive: bytes) -> None:
        with suppress(OSError, KembenchError):
            with drafted(self._path) as draft:
                draft.write_bytes(archive)
            for old in sorted(self._path.parent.glob("*.tar"), key=os.path.getmtime)[:-KEPT_BUILDS]:
                old.unlink()

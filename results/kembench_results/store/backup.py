"""Backups that either database can restore: a zip archive of the run files and a manifest.

Figures are left out, since a restore derives them again from the files.
"""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Annotated, Literal

from pydantic import AwareDatetime, BaseModel, Field, StringConstraints, ValidationError

from kembench_results.atomic import replacing
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import boundedjson, runfile
from kembench_results.format.boundedjson import BadJson, Bounds
from kembench_results.format.model import Line, Name, Record
from kembench_results.store.records import Retraction
from kembench_results.store.runs import Store
from kembench_results.store.tokens import Scope, Token
from kembench_results.textfile import explain

FORMAT = 1
MANIFEST = "manifest.json"
MAX_MANIFEST_BYTES = 128 << 20
MAX_MANIFEST_VALUES = 2_000_000  # A run takes five, or nine if it is retracted.
MANIFEST_BOUNDS = Bounds(0, 0, 2 * MAX_MANIFEST_VALUES, MAX_MANIFEST_BYTES, keys=8)
# A run gets more room than an upload only in proportion to its bytes, so a small backup is little work.
BYTES_PER_ROOM = 1 << 20

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Progress = Callable[[int, int], object]


class _Retraction(Record):
    time: AwareDatetime
    by: Name
    reason: Line


class _Run(Record):
    id: Digest
    received: AwareDatetime
    sender: Name | None
    retraction: _Retraction | None

    @property
    def member(self) -> str:
        return f"runs/{self.id}.json.gz"


class _Token(Record):
    name: Name
    scopes: tuple[Scope, ...] = Field(fail_fast=True)
    created: AwareDatetime
    revoked: AwareDatetime | None
    digest: Digest


class _Version(BaseModel):
    format: int


class _Manifest(Record):
    format: Literal[1] = 1
    runs: list[_Run] = Field(fail_fast=True, description="In the order in which they were stored")
    tokens: list[_Token] = Field(fail_fast=True)
    featured: list[Name] = Field([], fail_fast=True, description="The senders on the front page")


@dataclass(frozen=True)
class Tally:
    """How much was written or added, and how much a restore found in place."""

    runs: int
    tokens: int
    runs_skipped: int = 0
    tokens_skipped: int = 0


def write(store: Store, target: Path | IO[bytes], progress: Progress = lambda *_: None) -> Tally:
    """Writes a backup of the runs that are stored now. The service may go on, since no file changes."""
    if not store.database.is_postgresql:
        database = Path(str(store.database))
        if not database.exists():
            raise KembenchError(f"there is no database at {database}")
        if isinstance(target, Path) and target.exists() and target.samefile(database):
            raise KembenchError(f"{target} is the database itself; name another file")
    listed = {
        "runs": store.runs(retracted=True, order="stored", limit=None)[::-1],
        "tokens": store.tokens.all(),
        "featured": store.featured(),
    }
    manifest = _Manifest.model_validate(listed, from_attributes=True)
    if isinstance(target, Path):
        _refuse_loss(target, manifest)
    output = replacing(target, 0o600) if isinstance(target, Path) else nullcontext(target)
    with output as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), manifest.model_dump_json(indent=1))
        for done, run in enumerate(manifest.runs, 1):
            archive.writestr(zipfile.ZipInfo(run.member), store.file(run.id, retracted=True))
            progress(done, len(manifest.runs))
    return Tally(len(manifest.runs), len(manifest.tokens))


def _refuse_loss(target: Path, new: _Manifest) -> None:
    """Raises unless the file at `target` is empty, or a backup whose runs the new one has too."""
    if not (target.is_file() and target.stat().st_size):
        return
    try:
        with _opened(target, str(target)) as archive:
            old = _manifest(archive, str(target))
    except KembenchError as error:
        raise UsageError(f"{error}. It would be overwritten; name another file") from None
    if lost := {run.id for run in old.runs} - {run.id for run in new.runs}:
        raise UsageError(
            f"this database lacks {len(lost):,} of the {len(old.runs):,} runs of the backup {target}, which "
            "would be overwritten; check KEMBENCH_DATABASE_URL, or name another file"
        )


def restore(store: Store, origin: Path | IO[bytes], progress: Progress = lambda *_: None) -> Tally:
    """Adds what the database lacks and changes nothing else, so an interrupted restore can be repeated.

    Every checksum is verified before anything is stored.
    """
    path = str(origin) if isinstance(origin, Path) else "the input"
    with _opened(origin, path) as archive:
        manifest = _manifest(archive, path)
        for run in manifest.runs:
            data, source, room = _run_file(archive, path, run)
            if runfile.identify(data, source, room) != run.id:
                raise KembenchError(f"{source}: holds another run than its name says")
        added = 0
        for done, run in enumerate(manifest.runs, 1):
            data, source, room = _run_file(archive, path, run)
            file = runfile.parse(data, source, room=room)
            retraction = Retraction(**dict(run.retraction)) if run.retraction else None
            added += store.add(file, run.sender, received=run.received, retraction=retraction)
            progress(done, len(manifest.runs))
    tokens = sum(store.tokens.add(Token(**dict(token))) for token in manifest.tokens)
    for sender in manifest.featured:
        store.feature(sender)
    return Tally(added, tokens, len(manifest.runs) - added, len(manifest.tokens) - tokens)


@contextmanager
def _opened(origin: Path | IO[bytes], path: str) -> Iterator[zipfile.ZipFile]:
    try:
        with (
            origin.open("rb") if isinstance(origin, Path) else origin as file,
            tempfile.TemporaryFile() as copy,
        ):
            # A zip archive is read from its end.
            if not file.seekable():
                shutil.copyfileobj(file, copy)
            with zipfile.ZipFile(file if file.seekable() else copy) as archive:
                yield archive
    except OSError as error:
        raise KembenchError(f"{path}: {error.strerror or error}") from None
    # zipfile raises RuntimeError for what is encrypted or packed in a way that it does not know.
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise KembenchError(f"{path}: not a backup, or a damaged one: {error}") from None


def _member(archive: zipfile.ZipFile, path: str, name: str) -> zipfile.ZipInfo:
    try:
        return archive.getinfo(name)
    except KeyError:
        raise KembenchError(f"{path}: not a backup, or a damaged one: it lacks {name}") from None


def _read(archive: zipfile.ZipFile, path: str, member: zipfile.ZipInfo, limit: int) -> bytes:
    if member.file_size > limit:
        raise KembenchError(f"{path}: {member.filename} unpacks to more than the limit of {limit:,} bytes")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _run_file(archive: zipfile.ZipFile, path: str, run: _Run) -> tuple[bytes, str, int]:
    """Returns a run's bytes, their name for messages, and the room that the parser may give them."""
    member = _member(archive, path, run.member)
    # The file is gzipped already, so a second packing gains little unless it is a bomb.
    limit = min(runfile.STORED_ROOM * runfile.MAX_FILE_BYTES, 4 * member.compress_size + (64 << 10))
    data = _read(archive, path, member, limit)
    return data, f"{path}: {run.member}", min(runfile.STORED_ROOM, 1 + len(data) // BYTES_PER_ROOM)


def _manifest(archive: zipfile.ZipFile, path: str) -> _Manifest:
    text, source = (
        _read(archive, path, _member(archive, path, MANIFEST), MAX_MANIFEST_BYTES),
        f"{path}: {MANIFEST}",
    )
    if sum(map(text.count, (b",", b"[", b"{"))) > MAX_MANIFEST_VALUES:
        raise KembenchError(f"{source}: has more than the limit of {MAX_MANIFEST_VALUES:,} values")
    try:
        document = boundedjson.load([text], MANIFEST_BOUNDS)
        version = _Version.model_validate(document).format
        if version > FORMAT:
            raise KembenchError(f"{path}: backup format {version} is newer than {FORMAT}; upgrade kembench")
        manifest = _Manifest.model_validate(document)
    except BadJson as error:
        raise KembenchError(f"{source}: {error}") from None
    except ValidationError as error:
        raise explain(error, source) from None
    if len({run.id for run in manifest.runs}) < len(manifest.runs):
        raise KembenchError(f"{source}: lists a run twice")
    return manifest

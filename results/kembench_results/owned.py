"""The one way to write into the user's places, so that nothing of the user's is lost.

A folder keeps a list of the files that kembench wrote there, with their digests. Only those are ever
replaced or deleted, and only while they are as they were written.
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pydantic import TypeAdapter, ValidationError

from kembench_results.atomic import replacing
from kembench_results.errors import KembenchError, UsageError
from kembench_results.settings import Settings

Content = str | bytes | Path | Iterable[bytes] | None

LISTING = ".kembench-files.json"
SOURCE_SUFFIXES = {".c", ".h", ".s", ".S", ".asm", ".inc", ".cc", ".cpp", ".cxx", ".hpp", ".rs", ".go", ".py"}
MANIFEST_SUFFIXES = {".toml", ".yml", ".yaml", ".mk", ".cmake"}
BUILD_FILES = {"Makefile", "CMakeLists.txt", "meson.build", "compile_commands.json"}

# By writer, each file's digest. Release 0.2 listed only the names of a report's files.
_LISTED: TypeAdapter[dict[str, dict[str, str]] | list[str]] = TypeAdapter(
    dict[str, dict[str, str]] | list[str]
)


def write_folder(
    folder: Path, files: Mapping[str, Content] | Iterable[tuple[str, Content]], writer: str
) -> None:
    """Makes `files` all that `writer` has in the folder, or else leaves the folder as it was.

    A `Path` is copied, and None keeps a file that `writer` wrote earlier as it is.
    A file that the user has changed stays, and it is an error if one of `files` would take its place.
    The files may be made one by one, as they are written.
    """
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        with _named(folder):
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".kembench-", dir=folder) as scratch:
                _rewrite(
                    folder, files.items() if isinstance(files, Mapping) else files, writer, Path(scratch)
                )
    except BaseException:
        for path in created:
            with suppress(OSError):
                path.rmdir()
        raise


def written(folder: Path, writer: str) -> set[str]:
    """Returns the names of the files that `writer` has put in the folder."""
    return set(_listing(folder).get(writer, ()))


def _rewrite(folder: Path, files: Iterable[tuple[str, Content]], writer: str, scratch: Path) -> None:
    listing, digests = _listing(folder), {}
    drafts: dict[str, Path | None] = {}
    earlier = listing.get(writer, {})
    for name, content in files:
        if not _inside(folder, name):
            raise UsageError(f"{folder / name} leads out of {folder}; choose another folder")
        if content is None:
            digests[name] = earlier[name]
            continue
        draft = scratch / str(len(digests))
        with _named(folder / name):
            digests[name] = _draft(draft, content)
        found = _digest(folder / name)
        if found not in (None, digests[name], earlier.get(name)):
            whose = "was changed after kembench wrote it" if name in earlier else "is not kembench's"
            raise UsageError(
                f"{folder / name} {whose}, and would be overwritten; move it away or choose another folder"
            )
        if found != digests[name]:
            drafts[name] = draft
    for name in earlier.keys() - digests.keys():
        if _inside(folder, name) and _digest(folder / name) == earlier[name]:
            drafts[name] = None
    with _named(folder / LISTING):
        _draft(scratch / LISTING, json.dumps(listing | {writer: digests}, indent=1, sort_keys=True))
    _swap(folder, {**drafts, LISTING: scratch / LISTING}, scratch)


def _swap(folder: Path, drafts: Mapping[str, Path | None], scratch: Path) -> None:
    """Renames each draft into its place, and puts everything back if that fails. None deletes."""
    with ExitStack() as undo:
        for number, (name, draft) in enumerate(drafts.items()):
            path = folder / name
            with _named(path):
                if path.exists():
                    undo.callback(path.rename(scratch / f"old-{number}").replace, path)
                if draft:
                    for parent in reversed([parent for parent in path.parents if not parent.exists()]):
                        parent.mkdir()
                        undo.callback(parent.rmdir)
                    undo.callback(draft.rename(path).unlink)
        undo.pop_all()
    for name in (name for name, draft in drafts.items() if not draft):
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()


def _draft(path: Path, content: str | bytes | Path | Iterable[bytes]) -> str:
    if isinstance(content, Path):
        path.touch(0o777 if os.access(content, os.X_OK) else 0o666)
        content = content.read_bytes()
    data = content.encode() if isinstance(content, str) else content
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for part in [data] if isinstance(data, bytes) else data:
            file.write(part)
            digest.update(part)
    return digest.hexdigest()


def _digest(path: Path) -> str | None:
    """None if nothing is there. A link, a folder or a device equals no file."""
    if path.is_symlink() or not path.is_file():
        return "not a file" if os.path.lexists(path) else None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _inside(folder: Path, name: str) -> bool:
    path = Path(name)
    return path.name not in ("", "..") and (folder / path).parent.resolve().is_relative_to(folder.resolve())


def _listing(folder: Path) -> dict[str, dict[str, str]]:
    if not (path := folder / LISTING).exists():
        return {}
    try:
        listed = _LISTED.validate_json(path.read_bytes())
    except ValidationError:
        raise UsageError(f"{path} is damaged; write into an empty folder") from None
    if isinstance(listed, dict):
        return listed
    # Without digests, a file's date tells: the list was written last.
    files = ((name, folder / name) for name in listed if _inside(folder, name) and (folder / name).is_file())
    return {"report": {name: str(_digest(file)) for name, file in files if not _newer(file, path)}}


def _newer(path: Path, other: Path) -> bool:
    """With a margin, since a copy or a checkout writes a folder's files in any order."""
    return path.stat().st_mtime > other.stat().st_mtime + 5


@contextmanager
def _named(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KembenchError(f"cannot write {path}: {error.strerror}") from None


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuses an output that would replace one of `inputs`, a source, a manifest or the database."""
    if not path.is_file():
        return
    real = path.resolve()
    if any(given.exists() and given.samefile(path) for given in inputs):
        what = "an input of this command"
    elif real.suffix in SOURCE_SUFFIXES:
        what = "a source file"
    elif real.suffix in MANIFEST_SUFFIXES or real.name in BUILD_FILES:
        what = "a manifest, a suite or a build file"
    elif _is_database(real):
        what = "a database"
    else:
        return
    raise UsageError(f"{path} is {what}, and would be overwritten; choose another name")


def _is_database(path: Path) -> bool:
    """Any SQLite file, and the journals that hold the newest part of one."""
    main = path.with_name(path.name.removesuffix("-wal").removesuffix("-shm").removesuffix("-journal"))
    with suppress(OSError), main.open("rb") as file:
        if file.read(16) == b"SQLite format 3\0":
            return True
    return main == (Settings().data_dir / "kembench.sqlite").resolve()


@contextmanager
def output_file(path: Path, inputs: Iterable[Path] = (), mode: int = 0o666) -> Iterator[BinaryIO]:
    """Opens a file that the user named as an output. It is replaced only when the block has ended well."""
    check_output(path, inputs)
    with replacing(path, mode) as file:
        yield file

"""The bundle file: a ZIP archive with a list of its files' digests. One that is opened is a stranger's."""

import hashlib
import io
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints, ValidationError

from kembench_harness.job import Compiler, Effort, Job, Selection, Tree
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import runfile
from kembench_results.format.model import Line, Name, Record
from kembench_results.format.runfile import RunFile
from kembench_results.textfile import explain

MAX_BYTES = 128 << 20
MAX_UNPACKED_BYTES = 256 << 20
MAX_FILES = 20_000
MAX_TREES = 100
MAX_CONTENTS_BYTES = 8 << 20
CONTENTS, RUN = "bundle.json", "run.json.gz"


def _inside(name: str) -> str:
    parts = name.split("/")
    if {"", ".", ".."} & set(parts) or len(parts) > 40 or not name.isprintable():
        raise ValueError(f"{name!r} is not a path within the bundle")
    return name


Inside = Annotated[str, StringConstraints(max_length=1000), AfterValidator(_inside)]
# The bundle may choose among compilers, but no other program.
COMPILER = r"^([\w.]+-){0,4}(gcc|clang|cc)(-[0-9.]+)?$"


class Toolchain(Record):
    cc: Annotated[str, StringConstraints(pattern=COMPILER)] | None = None
    cflags: Line = ""


class Contents(Record):
    """What to measure again. It names no host, port, core or file outside the bundle."""

    format: Literal[1] = 1
    command: Line = ""
    selections: tuple[Selection, ...] = Field(min_length=1, max_length=10_000)
    toolchains: tuple[Toolchain, ...] = Field(min_length=1, max_length=100)
    trees: dict[Line, Inside] = Field(min_length=1, max_length=MAX_TREES, description="By revision")
    paths: tuple[Inside, ...] = Field((), max_length=100)
    earlier_paths: dict[Line, Annotated[tuple[Inside, ...], Field(max_length=100)]] = Field(
        default_factory=dict, max_length=MAX_TREES, description="By revision, where they are not `paths`"
    )
    builds: dict[Line, Annotated[tuple[Name, ...], Field(max_length=10_000)]] = Field(
        default_factory=dict, max_length=MAX_TREES, description="By revision, where it has only some"
    )
    effort: Effort = "default"
    profile: bool = False
    programs: tuple[Inside, ...] = Field((), max_length=MAX_FILES, description="Files that a build may run")
    files: dict[Inside, Annotated[str, StringConstraints(max_length=64)]] = Field(
        default_factory=dict, max_length=MAX_FILES, description="SHA-256 of each"
    )

    def job(self, folder: Path) -> Job:
        def tree(revision: str, name: str) -> Tree:
            own = self.earlier_paths.get(revision)
            paths = None if own is None else tuple(folder / path for path in own)
            builds = self.builds.get(revision)
            return Tree(revision=revision, folder=folder / name, paths=paths, builds=builds, copy_root=folder)

        return Job(
            untrusted=True,
            selections=self.selections,
            compilers=tuple(Compiler(cc=each.cc, cflags=each.cflags) for each in self.toolchains),
            trees=tuple(tree(revision, name) for revision, name in self.trees.items()),
            paths=tuple(folder / name for name in self.paths),
            effort=self.effort,
            profile=self.profile,
        )


def check_size(count: int, size: int) -> None:
    if count > MAX_FILES or size > MAX_UNPACKED_BYTES:
        raise KembenchError(
            f"a bundle holds at most {MAX_FILES:,} files and {MAX_UNPACKED_BYTES >> 20} MiB, "
            f"but this one has {count:,} files and {size >> 20:,} MiB"
        )


def packed(contents: Contents, files: Mapping[str, bytes]) -> bytes:
    """Returns the archive. It has no dates or owners, so the same files always give the same bytes."""
    digests = {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}
    listing = contents.model_copy(update={"files": digests}).model_dump_json(indent=1).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in {CONTENTS: listing, **dict(sorted(files.items()))}.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    if buffer.tell() > MAX_BYTES:
        raise KembenchError(
            f"the bundle would have {buffer.tell() >> 20} MiB; the limit is {MAX_BYTES >> 20} MiB"
        )
    return buffer.getvalue()


@dataclass(frozen=True)
class Opened:
    """The authors' run, and the job that measures its builds again from the unpacked sources."""

    run: RunFile
    job: Job


@contextmanager
def opened(source: bytes | Path) -> Iterator[Opened]:
    """Checks every digest and unpacks into a folder that lasts as long as the block. It runs nothing."""
    name = "the bundle" if isinstance(source, bytes) else str(source)
    if isinstance(source, Path):
        if source.is_dir():
            raise UsageError(f"{source} is a folder; give the bundle's ZIP archive, not its unpacked files")
        with source.open("rb") as file:
            source = file.read(MAX_BYTES + 1)
    with tempfile.TemporaryDirectory(prefix="kembench-bundle-") as scratch:
        folder = Path(scratch).resolve()
        try:
            contents = _unpack(source, folder)
        except ValidationError as error:
            raise explain(error, f"{name}: {CONTENTS}") from None
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            ValueError,
            NotImplementedError,
            RuntimeError,
        ) as error:
            raise KembenchError(f"{name} is not a bundle, or is damaged: {error}") from None
        except (KembenchError, OSError) as error:
            raise KembenchError(f"{name}: {error}") from None
        run = runfile.read(folder / RUN)
        yield Opened(run, contents.job(folder).model_copy(update={"suite": run.run.suite}))


def _unpack(data: bytes, folder: Path) -> Contents:
    """Writes the listed files, all as plain files, so that none can be a link."""
    if len(data) > MAX_BYTES:
        raise KembenchError(f"a bundle has at most {MAX_BYTES >> 20} MiB")
    # Each entry's header is counted before zipfile makes an object of it.
    check_size(data.count(b"PK\x01\x02") // 2, 0)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        entries = {entry.filename: entry for entry in archive.infolist() if not entry.is_dir()}
        check_size(len(entries) - 1, sum(entry.file_size for entry in entries.values()))
        if any(e.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for e in entries.values()):
            raise KembenchError("a bundle's files are stored or deflated")

        def read(name: str) -> bytes:
            if name not in entries:
                raise KembenchError(f"{name!r} is missing")
            with archive.open(entries[name]) as file:
                return file.read(entries[name].file_size)

        if CONTENTS in entries and entries[CONTENTS].file_size > MAX_CONTENTS_BYTES:
            raise KembenchError(f"{CONTENTS} has more than {MAX_CONTENTS_BYTES >> 20} MiB")
        contents = Contents.model_validate_json(read(CONTENTS))
        if strays := set(entries) - {CONTENTS, *contents.files}:
            raise KembenchError(f"{min(strays)!r} is not listed in {CONTENTS}")
        for name in {RUN: "", **contents.files}:
            if hashlib.sha256(file := read(name)).hexdigest() != contents.files.get(name):
                raise KembenchError(f"{name} has changed since the bundle was made")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(file)
        for name in set(contents.programs) & contents.files.keys():
            (folder / name).chmod(0o755)
    return contents

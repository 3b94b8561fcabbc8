"""Reads and writes run files: gzipped JSON, named by the hash of the uncompressed bytes."""

import gzip
import hashlib
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from kembench_results.errors import KembenchError
from kembench_results.format import boundedjson
from kembench_results.format.boundedjson import BadJson, Bounds
from kembench_results.format.model import FORMAT, MAX_ROWS, MAX_SAMPLES, Name, Run, Variant, one_line
from kembench_results.owned import output_file
from kembench_results.textfile import explain

SHORT_ID = 12
GZIP_MAGIC = b"\x1f\x8b"
ZIP_MAGIC = b"PK\x03\x04"
MAX_FILE_BYTES = 40 << 20
MAX_JSON_BYTES = 96 << 20
MAX_ROW_LAUNCHES = 250_000
BOUNDS = Bounds(
    integers=14_000_000, list_length=MAX_SAMPLES, other_values=1_000_000, other_bytes=12 << 20, keys=MAX_ROWS
)
# A run measured here is stored whatever its size, so what comes back from a database gets more room.
STORED_ROOM = 16

_PIECE = 1 << 20
_VARIANTS = TypeAdapter(dict[Name, Variant])


class BadRunFile(KembenchError):
    """The bytes are not a run file that this version can read."""


class TooLarge(BadRunFile):
    """The file is beyond a limit on bytes."""


@dataclass(frozen=True)
class RunFile:
    """A validated run with its id and its gzipped bytes."""

    id: str
    run: Run
    data: bytes

    def write(self, path: Path) -> None:
        """Gzipped unless the name ends in .json; whole or not at all."""
        with output_file(path) as file:
            file.write(gzip.decompress(self.data) if path.suffix.lower() == ".json" else self.data)


def pack(run: Run) -> RunFile:
    text = run.model_dump_json().encode()
    return RunFile(hashlib.sha256(text).hexdigest(), run, gzip.compress(text, 6, mtime=0))


def parse(data: bytes, source: str = "run file", *, room: int = 1) -> RunFile:
    """Validates untrusted bytes, gzipped or not. `room` multiplies the limits: see STORED_ROOM."""
    id = identify(data, source, room)
    if not data.startswith(GZIP_MAGIC):
        # What is accepted as plain JSON must be accepted again in the form that is stored.
        data = gzip.compress(data, 3, mtime=0)
        _limit(len(data), room * MAX_FILE_BYTES, f"{source}: gzipped, it is larger than")
    try:
        bounds = Bounds(**{name: room * most for name, most in vars(BOUNDS).items()})
        run = _validate(boundedjson.load(_pieces(data, source, room), bounds), source)
    except BadJson as error:
        raise BadRunFile(f"{source}: {error}") from None
    import numpy as np

    # The analysis keeps a median for each launch of each row.
    if sum(len(np.unique(row.launch)) for row in run.rows) > room * MAX_ROW_LAUNCHES:
        raise BadRunFile(f"{source}: more than {room * MAX_ROW_LAUNCHES:,} launches, summed over the rows")
    return RunFile(id, run, data)


def identify(data: bytes, source: str, room: int = STORED_ROOM) -> str:
    """The id of a file, which this checks for damage without parsing it."""
    digest = hashlib.sha256()
    for piece in _pieces(data, source, room):
        digest.update(piece)
    return digest.hexdigest()


def read(path: Path, source: str = "") -> RunFile:
    try:
        with path.open("rb") as file:
            return parse(file.read(MAX_JSON_BYTES + 1), source or str(path))
    except OSError as error:
        raise BadRunFile(f"{path}: {error.strerror}") from None


def json_schema() -> dict[str, Any]:
    """What docs/run.schema.json holds."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Run.model_json_schema()}


def _validate(document: Any, source: str) -> Run:
    if not isinstance(document, dict):
        raise BadRunFile(f"{source}: not a run file, which is a JSON object")
    version = document.get("format", FORMAT)
    if type(version) is not int:
        raise BadRunFile(f"{source}: format: must be a whole number")
    if version > FORMAT:
        newer = f"{version}"[:20]
        raise BadRunFile(f"{source}: format {newer} is newer than format {FORMAT}; upgrade kembench")
    place = f"{source}: variants"
    try:
        # One at a time, since a dict does not stop at its first fault and each costs memory.
        if isinstance(variants := document.get("variants"), dict):
            for name, variant in variants.items():
                variants.update(_VARIANTS.validate_python({name: variant}))
        place = source
        return Run.model_validate(document)
    except ValidationError as error:
        message = one_line(str(explain(error, place)))
        if "String should match pattern" in message:
            message = message.partition("String should match")[0] + "must not hold control characters"
        hint = "; if a newer kembench wrote the file, upgrade" if message.endswith("unknown key") else ""
        raise BadRunFile(message + hint) from None


def _pieces(data: bytes, source: str, room: int) -> Iterator[bytes]:
    """The file's text, which is never in memory whole."""
    if not data:
        raise BadRunFile(f"{source}: empty")
    if data.startswith(ZIP_MAGIC):
        raise BadRunFile(
            f"{source}: a ZIP archive, not a run file; `kembench rerun` measures a bundle, which has "
            "the authors' run as run.json.gz, and `kembench restore` reads a backup"
        )
    packed = data.startswith(GZIP_MAGIC)
    _limit(len(data), room * (MAX_FILE_BYTES if packed else MAX_JSON_BYTES), f"{source}: larger than")
    text = gzip.GzipFile(fileobj=io.BytesIO(data)) if packed else io.BytesIO(data)
    try:
        while piece := text.read(_PIECE):
            _limit(text.tell(), room * MAX_JSON_BYTES, f"{source}: unpacks to more than")
            yield piece
    except EOFError:
        raise BadRunFile(f"{source}: the gzip data is cut short") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise BadRunFile(f"{source}: damaged gzip data: {error}") from None


def _limit(size: int, most: int, fault: str) -> None:
    if size > most:
        raise TooLarge(f"{fault} the limit of {most >> 20} MiB")

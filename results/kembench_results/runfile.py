"""Reads and writes run files: gzipped JSON, named by the hash of the uncompressed bytes."""

import gzip
import hashlib
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from kembench_results.atomic import replacing
from kembench_results.boundedjson import BadJson, Bounds, Lifted
from kembench_results.errors import KembenchError
from kembench_results.model import FORMAT, MAX_ROWS, MAX_SAMPLES, Name, Run, Variant, one_line
from kembench_results.textfile import explain

SHORT_ID = 12
GZIP_MAGIC = b"\x1f\x8b"
MAX_FILE_BYTES = 40 << 20
MAX_JSON_BYTES = 96 << 20
MAX_ROW_LAUNCHES = 400_000
BOUNDS = Bounds(
    integers=16_000_000, list_length=MAX_SAMPLES, other_values=1_000_000, other_bytes=16 << 20, keys=MAX_ROWS
)
# A run measured here is stored whatever its size, so what comes back from a database gets more room.
STORED_ROOM = 16

_CHUNK = 1 << 16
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
        with replacing(path) as file:
            file.write(gzip.decompress(self.data) if path.suffix.lower() == ".json" else self.data)


def pack(run: Run) -> RunFile:
    text = run.model_dump_json().encode()
    return RunFile(hashlib.sha256(text).hexdigest(), run, gzip.compress(text, 6, mtime=0))


def parse(data: bytes, source: str = "run file", *, stored: bool = False) -> RunFile:
    """Validates untrusted bytes, gzipped or not. `stored` is for those from a database or its backup."""
    room = STORED_ROOM if stored else 1
    gzipped = data.startswith(GZIP_MAGIC)
    limit = room * (MAX_FILE_BYTES if gzipped else MAX_JSON_BYTES)
    if len(data) > limit:
        raise TooLarge(f"{source}: larger than the limit of {limit >> 20} MiB")
    text = _inflate(data, room * MAX_JSON_BYTES, source) if gzipped else data
    if not text:
        raise BadRunFile(f"{source}: empty")
    id = hashlib.sha256(text).hexdigest()
    try:
        lifted = Lifted(text, replace(BOUNDS, **{name: room * n for name, n in vars(BOUNDS).items()}))
        del text  # the largest thing in memory, and the next step needs room
        run = _validate(lifted.parse(), source)
    except BadJson as error:
        raise BadRunFile(f"{source}: {error}") from None
    # The analysis keeps a median for each launch of each row.
    if sum(len(np.unique(row.launch)) for row in run.rows) > room * MAX_ROW_LAUNCHES:
        raise BadRunFile(f"{source}: more than {room * MAX_ROW_LAUNCHES:,} launches, summed over the rows")
    if not gzipped:
        return _within_limit(RunFile(id, run, gzip.compress(data, 6, mtime=0)), room * MAX_FILE_BYTES, source)
    return RunFile(id, run, data)


def identify(data: bytes, source: str) -> str:
    """The id of a stored file, which this checks for damage without parsing it."""
    return hashlib.sha256(_inflate(data, STORED_ROOM * MAX_JSON_BYTES, source)).hexdigest()


def read(path: Path) -> RunFile:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_JSON_BYTES + 1)
    except OSError as error:
        raise BadRunFile(f"{path}: {error.strerror}") from None
    return parse(data, str(path))


def json_schema() -> dict[str, Any]:
    """What docs/run.schema.json holds."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Run.model_json_schema()}


def _within_limit(file: RunFile, limit: int, source: str) -> RunFile:
    """What is accepted as plain JSON must be accepted again in the form that is stored."""
    if len(file.data) > limit:
        raise TooLarge(f"{source}: larger than the limit of {limit >> 20} MiB when gzipped")
    return file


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


def _inflate(data: bytes, limit: int, source: str) -> bytearray:
    """In small steps: zlib's own limit on output holds two copies of it at the end."""
    stream = zlib.decompressobj(wbits=31)
    text = bytearray()
    for start in range(0, len(data), _CHUNK):
        pending = data[start : start + _CHUNK]
        while not stream.eof:
            try:
                piece = stream.decompress(pending, 16 * _CHUNK)
            except zlib.error as error:
                raise BadRunFile(f"{source}: damaged gzip data: {error}") from None
            text += piece
            if len(text) > limit:
                raise TooLarge(f"{source}: unpacks to more than the limit of {limit >> 20} MiB")
            pending = stream.unconsumed_tail
            if not (piece or pending):
                break
        if stream.eof:
            if stream.unused_data or start + _CHUNK < len(data):
                raise BadRunFile(f"{source}: more data follows the end of the gzip stream")
            return text
    raise BadRunFile(f"{source}: the gzip data is cut short")

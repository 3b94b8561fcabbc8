"""Reads and writes run files: gzipped JSON, named by the hash of the uncompressed bytes."""

import gzip
import hashlib
import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from kembench_results.errors import KembenchError
from kembench_results.model import FORMAT, Run
from kembench_results.textfile import explain

MAX_FILE_BYTES = 48 << 20
MAX_JSON_BYTES = 96 << 20


class BadRunFile(KembenchError):
    """The bytes are not a run file that this version can read."""


@dataclass(frozen=True)
class RunFile:
    """A validated run with its id and its gzipped bytes."""

    id: str
    run: Run
    data: bytes

    def write(self, path: Path) -> None:
        """Gzipped unless the name ends in .json; whole or not at all."""
        scratch = path.with_name(f".{path.name}.part")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            scratch.write_bytes(gzip.decompress(self.data) if path.suffix == ".json" else self.data)
            scratch.replace(path)
        except OSError as error:
            raise KembenchError(f"cannot write {path}: {error.strerror}") from None


def pack(run: Run) -> RunFile:
    text = run.model_dump_json().encode()
    return RunFile(hashlib.sha256(text).hexdigest(), run, gzip.compress(text, 6, mtime=0))


def parse(data: bytes, source: str = "run file") -> RunFile:
    """Validates untrusted bytes, gzipped or not."""
    gzipped = data.startswith(b"\x1f\x8b")
    text = _inflate(data, source) if gzipped else data
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadRunFile(f"{source}: not JSON: {error}") from None
    version = document.get("format") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise BadRunFile(f"{source}: format {version} is newer than format {FORMAT}; upgrade kembench")
    try:
        run = Run.model_validate(document)
    except ValidationError as error:
        raise BadRunFile(str(explain(error, source))) from None
    return RunFile(
        hashlib.sha256(text).hexdigest(), run, data if gzipped else gzip.compress(text, 6, mtime=0)
    )


def read(path: Path) -> RunFile:
    try:
        with path.open("rb") as file:
            return parse(file.read(MAX_JSON_BYTES + 1), str(path))
    except OSError as error:
        raise BadRunFile(f"{path}: {error.strerror}") from None


def json_schema() -> dict[str, Any]:
    return Run.model_json_schema()


def _inflate(data: bytes, source: str) -> bytes:
    stream = zlib.decompressobj(wbits=31)
    try:
        text = stream.decompress(data, MAX_JSON_BYTES + 1)
    except zlib.error as error:
        raise BadRunFile(f"{source}: damaged gzip data: {error}") from None
    if len(text) > MAX_JSON_BYTES:
        raise BadRunFile(f"{source}: unpacks to more than the limit of {MAX_JSON_BYTES >> 20} MiB")
    if not stream.eof:
        raise BadRunFile(f"{source}: the gzip data is cut short")
    return text

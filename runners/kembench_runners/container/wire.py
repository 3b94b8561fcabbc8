"""What passes through a container's standard input and output: frames of a kind, a length and bytes."""

import struct
from enum import Enum
from pathlib import Path
from typing import IO, Literal

from kembench_harness.job import Job
from kembench_results.errors import KembenchError
from kembench_results.format.model import Amount, Line, Record
from kembench_results.format.runfile import MAX_JSON_BYTES

SCRATCH = Path("/tmp")

_HEADER = struct.Struct("<cQ")
MAX_CACHE_BYTES = 240 << 20
MAX_TEXT_BYTES = 64 << 10

Action = Literal["build", "check", "measure"]
Limit = Literal["memory", "processes", "scratch"]


class Kind(Enum):
    # Both ways: files for the scratch space as a tar archive, and the probes' remembered quiet levels.
    ARCHIVE = b"A"
    LEVELS = b"V"
    # Inwards. After the request, the input stays open for as long as the host wants an answer.
    REQUEST = b"Q"
    INTERRUPT = b"I"
    # Outwards. One of the last three ends the answer.
    PROGRESS = b"P"
    LIMIT = b"L"
    RESULT = b"R"
    FAILURE = b"F"
    MISUSE = b"U"


_LONGEST = {
    Kind.ARCHIVE: 256 << 20,
    Kind.LEVELS: 1 << 20,
    Kind.REQUEST: MAX_JSON_BYTES,
    Kind.RESULT: MAX_JSON_BYTES,
}
LAST = (Kind.RESULT, Kind.FAILURE, Kind.MISUSE)


class BadFrame(KembenchError):
    """The stream does not follow the protocol."""


class Request(Record):
    """With `hand_back`, the answer includes the cache and the quiet levels."""

    action: Action
    job: Job
    hand_back: bool = False
    contained: bool = True


class Step(Record):
    """One call of the harness's `Progress`."""

    call: Literal["stage", "reach", "say"]
    text: Line = ""
    amount: Amount = 0


def write(stream: IO[bytes], kind: Kind, payload: bytes) -> None:
    stream.write(_HEADER.pack(kind.value, len(payload)))
    stream.write(payload)
    stream.flush()


def read(stream: IO[bytes]) -> tuple[Kind, bytes] | None:
    """None if the stream ends first. The length is checked before anything is read."""
    header = stream.read(_HEADER.size)
    if len(header) < _HEADER.size:
        return None
    letter, length = _HEADER.unpack(header)
    try:
        kind = Kind(letter)
    except ValueError:
        raise BadFrame(f"the container wrote {header!r}, which starts no message") from None
    if length > (longest := _LONGEST.get(kind, MAX_TEXT_BYTES)):
        raise BadFrame(f"the container announced a message of {length:,} bytes; the limit is {longest:,}")
    payload = stream.read(length)
    return (kind, payload) if len(payload) == length else None

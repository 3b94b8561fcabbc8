"""What passes through a container's standard input and output: frames of a kind, a length and bytes."""

import os
import struct
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Literal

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


class Tag(Enum):
    # Both ways: files for the scratch space as a tar archive, and the probes' remembered quiet levels.
    ARCHIVE = b"A"
    LEVELS = b"V"
    # Inwards. After the request, the input stays open for as long as the host wants an answer.
    ASSIGNMENT = b"Q"
    INTERRUPT = b"I"
    # Outwards. One of the last three ends the answer.
    PROGRESS = b"P"
    LIMIT = b"L"
    RESULT = b"R"
    FAILURE = b"F"
    MISUSE = b"U"


_LONGEST = {
    Tag.ARCHIVE: 256 << 20,
    Tag.LEVELS: 1 << 20,
    Tag.ASSIGNMENT: MAX_JSON_BYTES,
    Tag.RESULT: MAX_JSON_BYTES,
}
Frame = tuple[Tag, bytes]


class BadFrame(KembenchError):
    """The stream does not follow the protocol."""


class Assignment(Record):
    """With `hand_back`, the answer includes the cache and the quiet levels."""

    action: Action
    job: Job
    hand_back: bool = False
    contained: bool = True


class Call(Record):
    """One call of the harness's `Progress`."""

    call: Literal["stage", "reach", "say"]
    text: Line = ""
    amount: Amount = 0


def packed(tag: Tag, payload: bytes) -> bytes:
    return _HEADER.pack(tag.value, len(payload)) + payload


def take(unread: bytearray) -> Frame | None:
    """Removes the first frame, if it is whole. Its length is checked as soon as it is announced."""
    if len(unread) < _HEADER.size:
        return None
    letter, length = _HEADER.unpack_from(unread)
    try:
        tag = Tag(letter)
    except ValueError:
        raise BadFrame(f"the other side wrote {bytes(unread[:40])!r}, which starts no message") from None
    if length > (longest := _LONGEST.get(tag, MAX_TEXT_BYTES)):
        raise BadFrame(f"the other side announced a message of {length:,} bytes; the limit is {longest:,}")
    if len(unread) < (end := _HEADER.size + length):
        return None
    payload = bytes(unread[_HEADER.size : end])
    del unread[:end]
    return tag, payload


def frames(descriptor: int) -> Iterator[Frame]:
    """Until the stream ends."""
    unread = bytearray()
    while chunk := os.read(descriptor, 1 << 20):
        unread += chunk
        while frame := take(unread):
            yield frame

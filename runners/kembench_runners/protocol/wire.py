"""What passes to and from a container or another machine: frames of a tag, a length and bytes."""

import os
import struct
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from kembench_harness.job import Job
from kembench_results.errors import KembenchError
from kembench_results.format.model import Amount, Line, Name, Record
from kembench_results.format.runfile import MAX_JSON_BYTES

SCRATCH = Path("/tmp")
ENTRY = ("-P", "-m", "kembench_runners.protocol.entry")

_HEADER = struct.Struct("<cQ")
MAX_CACHE_BYTES = 240 << 20
MAX_TEXT_BYTES = 64 << 10
# The exit status of an agent that has said on its standard error why it cannot go on.
AGENT_FAILED = 70

Action = Literal["build", "check", "measure"]
Limit = Literal["memory", "processes", "scratch"]
# The settings that belong to a job, and so go with it.
Variable = Literal["KEMBENCH_COUNTER", "KEMBENCH_WITHOUT", "KEMBENCH_CONFINE"]


class Tag(Enum):
    # Both ways: files for the scratch space as a tar archive, and the probes' remembered quiet levels.
    ARCHIVE = b"A"
    LEVELS = b"V"
    # Inwards. After the assignment, the input stays open for as long as the host wants an answer.
    SOURCES = b"Z"
    EARLIER = b"E"
    ASSIGNMENT = b"Q"
    INTERRUPT = b"I"
    # Outwards. One of the last three ends the answer.
    PROGRESS = b"P"
    LIMIT = b"L"
    KEPT = b"K"
    RESULT = b"R"
    FAILURE = b"F"
    MISUSE = b"U"
    # Only with another machine, in this order: its greeting, what it lacks, and what its agent is to do.
    GREETING = b"G"
    PART = b"T"
    SETUP = b"S"
    REQUEST = b"D"
    FORGET = b"X"
    # From the agent, at any time. ssh's own test does nothing on a master connection that is already open.
    HEARTBEAT = b"H"


_LONGEST = {
    Tag.ARCHIVE: 256 << 20,
    Tag.SOURCES: 256 << 20,
    Tag.LEVELS: 1 << 20,
    Tag.GREETING: 1 << 20,
    Tag.EARLIER: MAX_JSON_BYTES,
    Tag.KEPT: MAX_JSON_BYTES,
    Tag.ASSIGNMENT: MAX_JSON_BYTES,
    Tag.RESULT: MAX_JSON_BYTES,
}
LAST = (Tag.RESULT, Tag.FAILURE, Tag.MISUSE)
Frame = tuple[Tag, bytes]


class BadFrame(KembenchError):
    """The stream does not follow the protocol."""


class Assignment(Record):
    """What `entry` is to do. `hand_back` asks for the cache and quiet levels, `keep` for the run so far."""

    action: Action
    job: Job
    hand_back: bool = False
    contained: bool = True
    keep: bool = False
    variables: dict[Variable, str] = Field(default_factory=dict)


class Greeting(Record):
    """Describes another machine. `job_commit` is set if it holds the job. No `glibc` means musl."""

    cache: Line
    python: tuple[Literal[3], Annotated[int, Field(ge=11, le=99)]]
    abi: str = Field(pattern=r"^cp\w{1,10}$")
    architecture: str = Field(pattern=r"^\w{1,20}$")
    glibc: str = Field(pattern=r"^(2\.\d{1,2}(\.\d{1,5})?)?$")
    parts: tuple[Name, ...]
    job_commit: Line | None


class RemoteRequest(Record):
    """How the agent starts a job: by `sbatch`, or directly. A `lasting` one outlives the connection."""

    key: str = Field(pattern=r"^[0-9a-f]+$")
    commit: Line
    sbatch: tuple[str, ...] | None
    lasting: bool


class Call(Record):
    """One call of the harness's `Progress`."""

    call: Literal["stage", "reach", "wait", "say"]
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
    """Yields the frames of a stream until it ends."""
    unread = bytearray()
    while chunk := os.read(descriptor, 1 << 20):
        unread += chunk
        while frame := take(unread):
            yield frame

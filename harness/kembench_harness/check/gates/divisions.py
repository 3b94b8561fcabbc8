"""Lists a build's division instructions, whose time can depend on their operands."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from kembench_harness.build.subject import Built
from kembench_harness.check import disassembly
from kembench_harness.check.disassembly import Instruction
from kembench_harness.worker import Worker, number

# x86-64's and AArch64's, for integers and floating point, and the compiler's routines for 128 bits.
DIVISION = re.compile(
    r"(i?div[bwlq]?|v?div[sp][sd]|[usf]div|fi?divr?[psl]?)\s"
    r"|(?:callq?|jmpq?|bl?)\s.*<(__u?(?:div|mod|divmod)ti[34])(?:@plt)?>"
)
WATCHABLE = re.compile(r"i?div[bwlq]?")
SHOWN = 8


@dataclass(frozen=True)
class Division:
    """`place` is such as `at poly.c:12 in compress`."""

    instruction: str
    place: str
    address: int
    length: int

    def __str__(self) -> str:
        return f"{self.instruction} {self.place}"


def find(subject: Built, code: Sequence[Instruction]) -> list[Division]:
    return [
        Division(
            match[1] or match[2],
            disassembly.place(subject, code, index),
            one.address,
            after.address - one.address,
        )
        for index, (one, after) in enumerate(pairwise(code))
        if (match := DIVISION.match(one.text)) and not re.match(r"__u?(div|mod)", one.function)
    ]


def watch(subject: Built, worker: Worker, found: Sequence[Division]) -> dict[int, Division]:
    """Has Valgrind report those that take a secret. Returns them by the address that it will give."""
    assert subject.binary
    watched = [one for one in found if WATCHABLE.fullmatch(one.instruction) and one.length < 16]
    if not watched:
        return {}
    fields = (field for one in watched for field in (one.address, one.length))
    reply = worker.request("watch-divisions", str(subject.binary.path), *fields)
    return dict(zip(map(number, reply), watched, strict=False))


def listed(found: Sequence[Division], limit: int | None = None) -> str:
    """Each line once."""
    lines = list(dict.fromkeys(map(str, found)))
    shown = lines[:limit]
    return "; ".join(shown) + (f"; and {len(lines) - len(shown)} more" if len(lines) > len(shown) else "")


def note(found: Sequence[Division]) -> str:
    return f"It divides, which can take a time that depends on the operands: {listed(found, SHOWN)}."

"""Compares a build's steps under different secrets, where Valgrind cannot run it. See driver/stepping.c."""

import re
import struct
from collections.abc import Sequence
from enum import IntEnum

from kembench_harness.build.subject import Built
from kembench_harness.check import disassembly
from kembench_harness.check.disassembly import Instruction
from kembench_harness.check.gates import divisions
from kembench_harness.check.subject import Skipped
from kembench_harness.worker import Fault, Worker, number

# In the order of a signal's context.
REGISTERS = (*(f"r{n}" for n in range(8, 16)), "di", "si", "bp", "bx", "dx", "ax", "cx", "sp")
GENERAL = re.compile(r"%(?:(r\d+)d?|[re]([a-d]x|[sd]i|[bs]p))\b")
VECTOR = re.compile(r"%([xyz])mm(\d+)")
MEMORY = re.compile(r"\([^()]*%[^()]*\)")
# These compute an address, or pad the code, and touch no memory.
NO_ACCESS = re.compile(r"(?:(?:data16|cs) +)*(?:lea|nop)")


class Finding(IntEnum):
    SAME = 0
    BRANCH = 1
    OPERAND = 2
    TOO_LONG = 3
    STOPPED = 4


def operand(text: str) -> int:
    """The registers that must not depend on a secret, as the worker wants them."""
    if divisions.WATCHABLE.fullmatch(text.partition(" ")[0]):
        watched = f"%rax {text}"
    else:
        watched = "" if NO_ACCESS.match(text) else " ".join(MEMORY.findall(text))
    parts = sum({1 << REGISTERS.index(numbered or named) for numbered, named in GENERAL.findall(watched)})
    if vector := VECTOR.search(watched):
        parts |= int(vector[2]) << 16 | ("xyz".index(vector[1]) + 1) << 21
    return parts


def begin(subject: Built, worker: Worker, code: Sequence[Instruction]) -> None:
    assert subject.binary
    table = b"".join(struct.pack("<II", one.address, operand(one.text)) for one in code)
    worker.request("step", str(subject.binary.path), int(not _uses_openssl(subject)), table)


def _uses_openssl(subject: Built) -> bool:
    return "crypto" in subject.implementation.libraries or any(map(_uses_openssl, subject.members))


def leak(subject: Built, worker: Worker, code: Sequence[Instruction]) -> str:
    """The first difference between the runs of the traces so far, if any."""
    finding, address = map(number, worker.request("step-verdict"))
    if finding == Finding.TOO_LONG:
        raise Skipped("Valgrind cannot run one of its instructions, and it is too long to step through")
    if finding == Finding.STOPPED:
        raise Fault("it crashed with other secrets", worker.log())
    if finding == Finding.SAME:
        return ""
    index = next((index for index, one in enumerate(code) if one.address >= address), 0)
    where = disassembly.place(subject, code, index)
    if finding == Finding.BRANCH:
        return f"a branch depends on a secret {where}"
    if division := divisions.DIVISION.match(code[index].text):
        return f"a division takes a secret: {division[1]} {where}"
    return f"an address depends on a secret {where}"

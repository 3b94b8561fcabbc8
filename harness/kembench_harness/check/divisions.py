"""Lists a build's division instructions, whose time can depend on their operands."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kembench_harness.build.subject import Built
from kembench_harness.check import places
from kembench_harness.worker import Fault, Worker, number

FUNCTION = re.compile(r"[0-9a-f]+ <(.+)>:")
LINE = re.compile(r"(\S.*):(\d+)(?: \(discriminator \d+\))?")
INSTRUCTION = re.compile(r"\s*([0-9a-f]+):\t(.*)")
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
    length: int = 0

    def __str__(self) -> str:
        return f"{self.instruction} {self.place}"


def find(subject: Built) -> list[Division]:
    assert subject.binary
    command = ["objdump", "--disassemble", "--line-numbers", "--no-show-raw-insn", str(subject.binary.path)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise Fault("objdump cannot read the build", done.stderr)
    found: list[Division] = []
    function = file = line_number = ""
    for line in done.stdout.splitlines():
        if instruction := INSTRUCTION.match(line):
            address = int(instruction[1], 16)
            if found and not found[-1].length:
                found[-1] = replace(found[-1], length=address - found[-1].address)
            if (division := DIVISION.match(instruction[2])) and not re.match(r"__u?(div|mod)", function):
                where = f"at {places.source(subject, file) or file}:{line_number} " if file else ""
                found.append(Division(division[1] or division[2], f"{where}in {function}", address))
        elif start := FUNCTION.fullmatch(line):
            function, file = start[1], ""
        elif place := LINE.fullmatch(line):
            file, line_number = place.groups()
    return found


def watch(subject: Built, worker: Worker, found: Sequence[Division]) -> dict[int, Division]:
    """Has Valgrind report those that take a secret. Returns them by the address that it will give."""
    assert subject.binary
    watched = [one for one in found if WATCHABLE.fullmatch(one.instruction) and 0 < one.length < 16]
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

"""A build's instructions, and where each comes from."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from kembench_harness.build.subject import Built
from kembench_harness.check import source_paths
from kembench_harness.worker import Fault

FUNCTION = re.compile(r"[0-9a-f]+ <(.+)>:")
LINE = re.compile(r"(\S.*):(\d+)(?: \(discriminator \d+\))?")
INSTRUCTION = re.compile(r"\s*([0-9a-f]+):\t(.*)")


@dataclass(frozen=True)
class Instruction:
    address: int
    text: str
    function: str
    file: str
    line: str


def read(subject: Built) -> list[Instruction]:
    assert subject.binary
    command = ["objdump", "--disassemble", "--line-numbers", "--no-show-raw-insn", str(subject.binary.path)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise Fault("objdump cannot read the build", done.stderr)
    found = []
    function = file = number = ""
    for line in done.stdout.splitlines():
        if instruction := INSTRUCTION.match(line):
            found.append(Instruction(int(instruction[1], 16), instruction[2], function, file, number))
        elif start := FUNCTION.fullmatch(line):
            function, file = start[1], ""
        elif source := LINE.fullmatch(line):
            file, number = source.groups()
    return found


def place(subject: Built, code: Sequence[Instruction], index: int) -> str:
    """Such as `at poly.c:12 in compress`. For an intrinsic, that is the build's own line before it."""
    function = code[index].function
    for earlier in map(code.__getitem__, range(index, -1, -1)):
        if earlier.function != function or not earlier.file:
            break
        if file := source_paths.source(subject, earlier.file):
            return f"at {file}:{earlier.line} in {function}"
    return f"in {function}"

"""Lists all of a build's divisions, also those on paths that no trace takes."""

import re
import subprocess

from kembench_harness import confinement
from kembench_harness.build.subject import Built
from kembench_harness.check.constant_time import source_paths
from kembench_harness.worker import Fault
from kembench_harness.worker.crashes import Frame
from kembench_results.format.model import Exemption, SourceLine, one_line

FUNCTION = re.compile(r"[0-9a-f]+ <(.+)>:")
LINE = re.compile(r"(\S.*):(\d+)(?: \(discriminator \d+\))?")
# x86-64's and AArch64's, for integers and floating point, and the compiler's routines for 128 bits.
DIVISION = re.compile(
    r"\s*[0-9a-f]+:\t(?:(i?div[bwlq]?|v?div[sp][sd]|[usf]div|fi?divr?[psl]?)\s"
    r"|(?:callq?|jmpq?|bl?)\s.*<(__u?(?:div|mod|divmod)ti[34])(?:@plt)?>)"
)


def find(subject: Built) -> tuple[Exemption, ...]:
    """Returns one entry for each line that divides. For an intrinsic, that is the own line before it."""
    assert subject.binary
    path = subject.binary.path
    command = ["objdump", "--disassemble", "--line-numbers", "--no-show-raw-insn", str(path)]
    done = subprocess.run(
        confinement.confined(command, read=[path]), capture_output=True, errors="replace", check=False
    )
    if done.returncode:
        raise Fault("objdump cannot read the build", done.stderr)
    found, function = [], ""
    lines: list[Frame] = []
    for text in done.stdout.splitlines():
        if (division := DIVISION.match(text)) and not re.match(r"__u?(div|mod)", function):
            place = source_paths.own_line(subject, reversed(lines)) or SourceLine(function=one_line(function))
            found.append(Exemption(what=f"a division ({division[1] or division[2]})", place=place))
        elif start := FUNCTION.fullmatch(text):
            function, lines = start[1], []
        elif source := LINE.fullmatch(text):
            lines.append(Frame(function, source[1], int(source[2])))
    return tuple(dict.fromkeys(found))

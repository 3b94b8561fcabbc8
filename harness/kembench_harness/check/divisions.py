"""Lists a build's division instructions. Their time can depend on their operands, which Valgrind ignores."""

import re
import subprocess

from kembench_harness.build.subject import Built
from kembench_harness.check import places
from kembench_harness.worker import Fault

FUNCTION = re.compile(r"[0-9a-f]+ <(.+)>:")
LINE = re.compile(r"(\S.*):(\d+)(?: \(discriminator \d+\))?")
# x86-64's and AArch64's, for integers and floating point, and the compiler's routines for 128 bits.
DIVISION = re.compile(
    r"\s*[0-9a-f]+:\t(?:(i?div[bwlq]?|v?div[sp][sd]|[usf]div|fi?divr?[psl]?)\s"
    r"|(?:callq?|jmpq?|bl?)\s.*<(__u?(?:div|mod|divmod)ti[34])(?:@plt)?>)"
)


def find(subject: Built) -> list[str]:
    """Such as `idiv at poly.c:12 in compress`, once for each line."""
    if not subject.binary:
        return []
    command = ["objdump", "--disassemble", "--line-numbers", "--no-show-raw-insn", str(subject.binary.path)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise Fault("objdump cannot read the build", done.stderr)
    found, function, file, number = [], "", "", ""
    for line in done.stdout.splitlines():
        if line.startswith(" "):
            if (division := DIVISION.match(line)) and not re.match(r"__u?(div|mod)", function):
                where = f" at {places.source(subject, file) or file}:{number}" if file else ""
                found.append(f"{division[1] or division[2]}{where} in {function}")
        elif start := FUNCTION.fullmatch(line):
            function, file = start[1], ""
        elif place := LINE.fullmatch(line):
            file, number = place.groups()
    return list(dict.fromkeys(found))

"""Times the implementations of one subroutine against each other."""

import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kembench_harness import confinement
from kembench_harness.build.foreign import needs, supplied, symbols
from kembench_harness.build.foreign.compiler import ForeignCompiler, Unit
from kembench_harness.build.graph import Step

SECONDS = 30
# Each program starts this often, in turn with the others, unless it is hopelessly behind.
ROUNDS = 12
HOPELESS = 2.5


@dataclass
class Program:
    name: str
    main: Unit
    units: list[Unit]


def run(compiler: ForeignCompiler, programs: Sequence[Program]) -> int | None:
    """Returns the index of the fastest program that agrees with `ref`, or else with the majority."""
    compiler.compile([unit for program in programs for unit in (program.main, *program.units)])
    links = {
        place: _link(compiler, program) for place, program in enumerate(programs) if program.main.defined
    }
    compiler.make(links.values())
    binaries = {place: step.output for place, step in links.items() if step.made}
    if not compiler.toolchain.native:
        return min(binaries, key=lambda place: programs[place].name != "ref", default=None)
    results = {place: result for place, binary in binaries.items() if (result := _start(binary))}
    if not results:
        return None
    answers = [answer for place, (answer, _) in results.items() if programs[place].name == "ref"]
    [(right, _)] = Counter(answers or [answer for answer, _ in results.values()]).most_common(1)
    best = {place: time for place, (answer, time) in results.items() if answer == right}
    for _ in range(ROUNDS):
        close = [place for place, time in best.items() if time <= HOPELESS * min(best.values())]
        for place in close if len(close) > 1 else ():
            if result := _start(binaries[place]):
                best[place] = min(best[place], result[1])
    return min(best, key=best.__getitem__)


def _link(compiler: ForeignCompiler, program: Program) -> Step:
    reached = symbols.resolve(program.units, sorted(program.main.used), constructors=False)
    objects = [
        unit.step for unit in (program.main, *reached.units, *supplied.units(compiler, reached.supplied))
    ]
    wanted = needs.libraries(path for unit in reached.units for path in unit.step.system)
    libraries = supplied.libraries(compiler, reached.supplied, wanted)
    options = ["-Wl,--gc-sections,-z,muldefs,-z,noexecstack", *compiler.flags]
    return compiler.steps.link(".race", compiler.toolchain, options, objects, libraries)


def _start(binary: Path) -> tuple[bytes, float] | None:
    """Returns a digest of the answers and the nanoseconds of a call, or None if it crashes."""
    command = confinement.confined([str(binary)], [binary], tools=False)
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env={}, timeout=SECONDS, check=True
        )
        answer, time = done.stdout.split()[-2:]
        return answer, float(time)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None

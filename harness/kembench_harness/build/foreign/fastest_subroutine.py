"""Times the implementations of one subroutine against each other."""

import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kembench_harness.build.foreign import needs, supplied, symbols
from kembench_harness.build.foreign.compiler import ForeignCompiler, Unit, includes
from kembench_harness.build.graph import Step

SECONDS = 30
# Each runner starts this often, in turn with the others, unless it is hopelessly behind.
HEATS = 12
HOPELESS = 2.5


@dataclass
class Runner:
    name: str
    main: Unit
    units: list[Unit]


def run(shop: ForeignCompiler, runners: Sequence[Runner]) -> int | None:
    """The place of the fastest that builds and gives the answers of `ref`, or else the usual answers."""
    shop.compile([unit for runner in runners for unit in (runner.main, *runner.units)])
    links = {place: _link(shop, runner) for place, runner in enumerate(runners) if runner.main.defined}
    shop.make(links.values())
    programs = {place: step.output for place, step in links.items() if step.output.exists()}
    if not shop.toolchain.native:
        return min(programs, key=lambda place: runners[place].name != "ref", default=None)
    results = {place: result for place, program in programs.items() if (result := _start(program))}
    if not results:
        return None
    answers = [answer for place, (answer, _) in results.items() if runners[place].name == "ref"]
    [(right, _)] = Counter(answers or [answer for answer, _ in results.values()]).most_common(1)
    best = {place: time for place, (answer, time) in results.items() if answer == right}
    for _ in range(HEATS):
        close = [place for place, time in best.items() if time <= HOPELESS * min(best.values())]
        for place in close if len(close) > 1 else ():
            if result := _start(programs[place]):
                best[place] = min(best[place], result[1])
    return min(best, key=best.__getitem__)


def _link(shop: ForeignCompiler, runner: Runner) -> Step:
    reached = symbols.resolve(runner.units, sorted(runner.main.used))
    objects = [unit.step for unit in (runner.main, *reached.units, *supplied.units(shop, reached.supplied))]
    wanted = needs.libraries(includes(unit.closure for unit in reached.units))
    libraries = supplied.libraries(shop, reached.supplied, wanted)
    options = ["-Wl,--gc-sections,-z,muldefs,-z,noexecstack", *shop.flags]
    return shop.steps.link(".race", shop.toolchain, options, objects, libraries, (shop.openssl,))


def _start(program: Path) -> tuple[bytes, float] | None:
    """A digest of its answers, and the nanoseconds of a call. None if it crashes, as on an older CPU."""
    try:
        done = subprocess.run(
            [program], stdin=subprocess.DEVNULL, capture_output=True, env={}, timeout=SECONDS, check=True
        )
        answer, time = done.stdout.split()[-2:]
        return answer, float(time)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None

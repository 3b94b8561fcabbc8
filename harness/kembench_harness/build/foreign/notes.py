"""The notes on a foreign build: whose code is in the figure, and where it departs from its project."""

import os
from collections.abc import Iterable, Iterator, Sequence

from kembench_harness.build.foreign import project, sources, supplied
from kembench_harness.build.foreign.compiler import ForeignCompiler, Unit
from kembench_harness.build.foreign.project import Followed
from kembench_harness.build.foreign.symbols import Reached
from kembench_harness.catalog.origin import Origin

# Headers of ours that stand for no code of theirs.
PLUMBING = ("kb_", "crypto_", "randombytes.h", "rng.h", "compat.h")
MAX_NAMED = 40


def listed(names: Iterable[str]) -> str:
    return ", ".join(list(names)[:MAX_NAMED])


def on_build(
    origin: Origin,
    followed: Followed | None,
    compiler: ForeignCompiler,
    own: Sequence[Unit],
    enc: Unit | None,
) -> Iterator[str]:
    """Yields how this build follows the project's own. `enc` is the unit that defines its encapsulation."""
    if origin.note:
        yield origin.note
    if names := listed(path.name for path in origin.archives):
        yield f"The project's own build made {names}, with its compiler and flags."
    if not followed:
        if origin.build_file:
            yield f"This build does not follow the project's {origin.build_file.name}; {project.ADOPT}."
        return
    yield followed.note
    if (level := sources.usual_level(followed.commands)) and level not in compiler.flags:
        yield f"The project's own build has {level}, and this has the toolchain's level."
    if any(one.lto for one in followed.commands) and not any(sources.LTO[0] in unit.flags for unit in own):
        yield f"The project's own build has -flto, and this one with {compiler.toolchain.name} has not."
    if enc:
        twins = (unit for unit in own if (unit.source, unit.folders) == (enc.source, enc.folders))
        if flags := sorted({flag for unit in twins for flag in unit.flags} - set(enc.flags)):
            yield f"{enc.source.name} is also compiled with {' '.join(flags)}, which this build is not."


def on_code(origin: Origin, compiler: ForeignCompiler, reached: Reached) -> Iterator[str]:
    """Yields whose code is in the figure, where it is not the folder's own, and what was a guess."""
    if lent := listed(sorted({unit.credit for unit in reached.units} - {"", "cryptoint"})):
        yield f"From its tree: {lent}."
    if ours := listed(supplied.described(reached.supplied)):
        folder = compiler.support / "include"
        read = {path for unit in reached.units for path in unit.step.files if path.is_relative_to(folder)}
        names = sorted(str(path.relative_to(folder)) for path in read)
        headers = listed(name for name in names if not name.startswith(PLUMBING))
        yield f"kembench supplies {ours}{headers and f', and the headers {headers}'}."
    if old := listed(unit.source.name for unit in reached.units if unit.is_old_c):
        yield f"Compiled as C17, without this compiler's stricter errors: {old}."
    guesses = [(unit.source, rival.source) for unit, rival in reached.guesses.items()]
    if pair := next((pair for pair in guesses if pair[0] != pair[1]), None):
        taken, left = (os.path.relpath(path, origin.folder) for path in pair)
        yield f"{taken} and {left} define the same function; the first is linked."

"""Builds foreign code without running its build: compiles what it holds, and links what the KEM reaches."""

import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from kembench_harness.build import graph, planner
from kembench_harness.build.foreign import archives, generators, headers, needs, sources, supplied, symbols
from kembench_harness.build.foreign.compiler import ForeignCompiler, Unit, includes
from kembench_harness.build.foreign.generators import Generator
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog.foreign import files
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.catalog.origin import ENTRY_POINTS, SIZE_NAMES, Origin
from kembench_results.errors import KembenchError

# Headers of ours that stand for no code of theirs.
PLUMBING = ("kb_", "crypto_", "randombytes.h", "rng.h", "compat.h")
MAX_NAMED = 40


def plan(
    steps: planner.Planner, subject: Implementation, toolchain: Toolchain, say: Callable[[str], None]
) -> planner.Plan:
    """This also compiles, since only the objects tell what to link."""
    origin = subject.origin
    assert origin
    if origin.error:
        raise KembenchError(origin.error)
    try:
        return Assembly(steps, subject, origin, toolchain).plan()
    except KembenchError as error:
        if origin.convention in ("supercop", "project") or isinstance(error, needs.Needs):
            raise
        cause, newline, log = str(error).partition("\n")
        top = os.path.commonpath(origin.parts) if origin.parts else origin.folder
        advice = f"`kembench adopt {shlex.quote(str(top))}`, or on a folder above it, writes a manifest"
        raise KembenchError(f"{cause}; {advice}{newline}{log}") from None


class Assembly:
    """The making of one build."""

    def __init__(
        self, steps: planner.Planner, subject: Implementation, origin: Origin, toolchain: Toolchain
    ) -> None:
        self.subject, self.origin = subject, origin
        if origin.archives and toolchain.sanitize:
            raise needs.Needs("needs its sources for the sanitizers: name `compile_commands`, not `library`")
        compiled, beside = sources.sources(subject, origin)
        code = sources.code_of(compiled, beside)
        dispatches = any(needs.flags_of_file(path, origin, toolchain) for path in compiled)
        machine = needs.machine_flags(subject, "" if dispatches else code, toolchain)
        flags = (*machine, "-fwrapv", "-fcommon", *subject.cflags, *toolchain.all_flags)
        self.compiler = ForeignCompiler(steps, toolchain, subject.root, flags)
        named = subject.randomness
        if not named and origin.convention in ("nist", "project"):
            named = tuple(name for name in generators.UNSEEDED if f"{name}(" in code)
        self.generators = [generators.parse(text) for text in named]
        self.archives = archives.read(origin.archives, steps.cache)

    def plan(self) -> planner.Plan:
        errors = []
        weak = generators.weakened(self.compiler, self.generators)
        for made in sources.gather(self.compiler, self.subject, self.origin, weak):
            try:
                return self._link(made)
            except KembenchError as error:
                errors.append(error)
        raise errors[0]

    def _link(self, made: sources.Sources) -> planner.Plan:
        compiler, subject, own = self.compiler, self.subject, made.own
        compiler.compile([*own, *made.lent])
        defined = self.archives.defined.union(*(unit.defined for unit in own))
        entries = symbols.entries(defined, subject.entries, made.namespace)
        if not entries:
            names = list(subject.entries.values()) or [f"crypto_kem_{entry}" for entry in ENTRY_POINTS]
            compiler.refuse(own, f"defines no {', '.join(name for name in names if name not in defined)}")
        reached, drawn = self._resolve([*own, *made.lent], entries)
        sizes = self._sizes(made, next((unit for unit in own if entries[0] in unit.defined), None))
        void = {*subject.void, *symbols.void(compiler, own, entries)}
        labels = [f'-DKB_ENTRY_{index}="{symbol}"' for index, symbol in enumerate(entries)]
        labels += [f"-DKB_VOID_{index}={int(entry in void)}" for index, entry in enumerate(ENTRY_POINTS)]
        visible = ["-fvisibility=default"] if self.archives.shared else []
        units = [
            # First, so that these definitions are the ones.
            compiler.ours(compiler.steps.driver / "shim.c", *visible),
            *(generator.unit(compiler) for generator in drawn),
            compiler.ours(compiler.support / "entries.c", *labels),
            sizes,
            *supplied.units(compiler, reached.supplied & {"random_names.c"}),
            *reached.units,
            *supplied.units(compiler, reached.supplied - {"random_names.c"}),
        ]
        step = self._step(units, reached, drawn)
        compiler.make([step])
        if not step.output.exists():
            compiler.refuse([*own, *units], "does not link", step)
        present = reached.used.union(self.archives.defined, *(unit.defined for unit in reached.units))
        if not generators.draws(present, drawn):
            raise generators.refusal(present)

        read = {path: file for unit in reached.units for path, file in unit.closure.files.items()}
        own_flags = sorted({flag for unit in reached.units for flag in unit.flags if "/" not in flag})
        digests = sorted(file.digest for file in read.values())
        source_digest = graph.digest(digests, own_flags, subject.cflags, self.archives.digest)
        notes = self._notes(reached, drawn, list(read))
        return planner.Plan(
            step,
            compiler.flags,
            source_digest,
            frozenset(read),
            notes=notes,
            shared=tuple(self.archives.shared),
        )

    def _resolve(
        self, units: Sequence[Unit], entries: Sequence[str]
    ) -> tuple[symbols.Reached, list[Generator]]:
        # What a library defines for itself needs no stand-in, unless it is a generator.
        used = self.archives.used | self.archives.defined & symbols.GENERATORS
        wanted = [*entries, *sorted(used - (self.archives.defined - symbols.GENERATORS))]
        drawn = list(self.generators)
        reached = symbols.resolve(units, wanted, [generator.name for generator in drawn])
        # A weak function that only its own file calls is among no object's needs.
        present = reached.used.union(self.archives.defined, *(unit.defined for unit in reached.units))
        drawn = [generator for generator in drawn if generator.name in present]
        if absent := self.subject.randomness and [g.name for g in self.generators if g not in drawn]:
            raise KembenchError(f"randomness: the KEM does not use a global function {absent[0]}")
        reached.used |= {generator.name for generator in drawn}
        if not generators.draws(reached.used, drawn):
            drawn = generators.of_the_system(reached.used)
        if any("randombytes_init" in symbol for symbol in reached.used) and not self.archives.defined:
            raise needs.Needs(
                "needs randombytes_init inside the KEM, which would replace kembench's generator"
            )
        return reached, drawn

    def _sizes(self, made: sources.Sources, keypair: Unit | None) -> Unit:
        """A header is read as the source of the entry points reads it."""
        origin, subject = self.origin, self.subject
        folders, flags = made.folders, made.flags
        if keypair:
            folders, flags = keypair.folders, keypair.flags
        sizes: dict[str, object] = {str(name): size for name, size in subject.sizes.items()}
        if origin.header:
            if not (header := origin.folder / origin.header).is_file():
                raise KembenchError(f"header {header} does not exist")
            flags = (*flags, f"-include{header}")
            sizes = {name: f"{origin.prefix}CRYPTO_{macro}" for name, macro in SIZE_NAMES.items()}
            sizes |= {str(name): macro for name, macro in subject.size_macros.items()}
        named = (f"-DKB_{name.upper()}={size}" for name, size in sizes.items())
        language = ("-x", "c++") if keypair and keypair.source.suffix in files.CXX_SUFFIXES else ()
        text = "#include <stddef.h>\n#include <stdint.h>\n"
        types = headers.write({"kb_types.h": text}, self.compiler.steps.cache) / "kb_types.h"
        return self.compiler.unit(
            self.compiler.support / "sizes.c", folders, (f"-include{types}", *flags, *named, *language)
        )

    def _step(
        self, units: Sequence[Unit], reached: symbols.Reached, drawn: Sequence[Generator]
    ) -> graph.Step:
        compiler = self.compiler
        wanted = needs.libraries(includes(unit.closure for unit in reached.units), reached.outside)
        libraries = [*self.archives.arguments(), *(f"-l{name}" for name in self.subject.libraries)]
        libraries += supplied.libraries(compiler, reached.supplied, wanted)
        if any(map(needs.CXX_RUNTIME.match, reached.outside)):
            libraries.append("-lstdc++")
        options = [
            *compiler.steps.link_options(compiler.flags),
            "-Wl,-z,muldefs,--as-needed",
            *compiler.flags,
        ]
        if self.archives.shared:
            names = {*symbols.GENERATORS, *(generator.name for generator in drawn)} & reached.used
            script = archives.exports(names, compiler.steps.cache)
            options = [
                f"--version-script={script}" if o.startswith("--version-script=") else o for o in options
            ]
        steps = [unit.step for unit in units]
        return compiler.steps.link(".so", compiler.toolchain, options, steps, libraries, (compiler.openssl,))

    def _notes(
        self, reached: symbols.Reached, drawn: Sequence[Generator], read: Sequence[Path]
    ) -> tuple[str, ...]:
        """Whose code is in the figure, where it is not the folder's own."""
        notes = []
        if names := [path.name for path in self.origin.archives]:
            notes.append(f"The project's own build made {', '.join(names)}, with its compiler and flags.")
        if self.origin.commands:
            notes.append(f"Each file also has its flags from {self.origin.commands.name}.")
        if lent := sorted({unit.credit for unit in reached.units} - {"", "cryptoint"}):
            notes.append(f"From its tree: {', '.join(lent[:MAX_NAMED])}.")
        if ours := supplied.described(reached.supplied):
            folder = self.compiler.support / "include"
            names = sorted(str(path.relative_to(folder)) for path in read if path.is_relative_to(folder))
            names = [name for name in names if not name.startswith(PLUMBING)]
            named = f", and the headers {', '.join(names)}" if names else ""
            notes.append(f"kembench supplies {', '.join(ours)}{named}.")
        if drawn:
            notes.append(f"kembench's generator replaces {', '.join(generator.name for generator in drawn)}.")
        if guesses := [
            (unit.source, rival.source)
            for unit, rival in reached.guesses.items()
            if unit.source != rival.source
        ]:
            taken, left = (os.path.relpath(path, self.origin.folder) for path in guesses[0])
            notes.append(f"{taken} and {left} define the same function; the first is linked.")
        return tuple(notes)

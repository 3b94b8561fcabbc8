"""Builds foreign code: compiles what it holds, and links what its KEM reaches."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kembench_harness.build import access, declared, graph, planner
from kembench_harness.build.foreign import (
    archives,
    generators,
    headers,
    interface,
    library,
    needs,
    notes,
    project,
    sources,
    supplied,
    symbols,
)
from kembench_harness.build.foreign.compiler import ForeignCompiler, Unit, is_aside
from kembench_harness.build.foreign.generators import Generator
from kembench_harness.build.foreign.project import Followed
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog.foreign import files
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.catalog.origin import ARGUMENTS, ENTRY_POINTS, SIZE_NAMES, entry_call
from kembench_results.errors import KembenchError

# What a manifest's own sources may add to a build (kembench.h).
TABLES = ("kb_operations", "kb_functions", "kb_facts", "kb_declare")


def plan(
    steps: planner.Planner, subject: Implementation, toolchain: Toolchain, say: Callable[[str], None]
) -> planner.Plan:
    """Returns the plan of a foreign build. This also compiles, since only the objects tell what to link."""
    origin = subject.origin
    assert origin
    if origin.error:
        raise KembenchError(origin.error)
    # A folder that its Makefile does not build here may still build without, and a note then says so.
    with suppress(KembenchError):
        if followed := project.of_makefile(steps, subject, origin):
            return Assembly(steps, subject, toolchain, followed, say).plan()
    try:
        return Assembly(steps, subject, toolchain, project.of_manifest(steps, subject, origin), say).plan()
    except KembenchError as error:
        if origin.convention in ("supercop", "project") or isinstance(error, needs.Needs):
            raise
        cause, newline, log = str(error).partition("\n")
        top = os.path.commonpath(origin.parts) if origin.parts else origin.folder
        advice = f"`kembench adopt {shlex.quote(str(top))}`, or on a folder above it, writes a manifest"
        raise KembenchError(f"{cause}; {advice}{newline}{log}") from None


class Assembly:
    """The making of one build. `followed` are the calls of the project's own build, if it has any."""

    def __init__(
        self,
        steps: planner.Planner,
        subject: Implementation,
        toolchain: Toolchain,
        followed: Followed | None,
        say: Callable[[str], None],
    ) -> None:
        assert subject.origin
        origin = subject.origin
        self.subject, self.origin, self.followed = subject, origin, followed
        if origin.archives and toolchain.sanitize:
            raise needs.Needs("needs its sources for the sanitizers: name `compile_commands`, not `library`")
        self.files = sources.listed(subject, origin, followed.commands if followed else ())
        if followed:
            machine = toolchain.feature_flags(subject.features)
        else:
            dispatches = any(needs.flags_of_file(path, origin, toolchain) for path in self.files.compiled)
            code = "" if dispatches else self.files.code
            machine = (*needs.machine_flags(subject, code, toolchain), "-fwrapv")
        flags = (*machine, "-fcommon", *subject.cflags, *toolchain.all_flags)
        self.compiler = ForeignCompiler(steps, toolchain, subject.root, flags, steps.roots(subject))
        named = subject.randomness
        if not named and origin.convention in ("nist", "project"):
            named = tuple(name for name in generators.UNSEEDED if f"{name}(" in self.files.code)
        self.generators = [generators.parse(text) for text in named]
        libraries, self.library_inputs, self.library_digest = list(origin.archives), [*origin.archives], ""
        if origin.archives and subject.build:
            libraries, self.library_inputs, self.library_digest = library.built(steps, subject, origin, say)
        elif steps.within is not None and set(map(Path.resolve, libraries)) - set(
            access.granted(libraries, steps.within)
        ):
            raise KembenchError("its `library` lies outside the job's own folders")
        self.archives = archives.read(libraries, steps.cache)

    def compiled(self) -> Iterator[sources.Sources]:
        weak = generators.weakened(self.compiler, self.generators)
        return sources.gather(self.compiler, self.subject, self.origin, self.files, weak)

    def plan(self) -> planner.Plan:
        errors = []
        for made in self.compiled():
            try:
                return self._link(made)
            except KembenchError as error:
                errors.append(error)
        raise errors[0]

    def _link(self, made: sources.Sources) -> planner.Plan:
        compiler, subject = self.compiler, self.subject
        # Of several commands for one source, the one that reads the manifest's header is meant.
        header = self.origin.folder / self.origin.header
        own = sorted(made.own, key=lambda unit: header not in unit.step.files) if self.followed else made.own
        entries = self._entries(own, made.namespace)
        enc = next((unit for unit in own if entries[1] in unit.defined), None)
        if enc and self.followed:
            needs.refuse_if_unsupported(enc.flags, compiler.toolchain)
        if subject.operation:
            own = [*own, self._operations(made, enc)]
        reached, drawn, first = self._resolve([*own, *made.lent], entries)
        self._require_sources(own, reached)
        sizes = self._sizes(made, enc)
        labels = [f'-DKB_ENTRY_{index}="{symbol}"' for index, symbol in enumerate(entries)]
        more = {entry: name for entry, name in subject.entries.items() if entry not in ENTRY_POINTS}
        labels += [f"-DKB_{entry.upper()}={name}" for entry, name in more.items()]
        labels += self._calls(own, sizes, entries)
        labels += [f"-DKB_FIRST_CALLS={' '.join(f'KB_CALL({name})' for name in first)}"]
        visible = ["-fvisibility=default"] if self.archives.shared else []
        checking = ["-DKB_VALIDATES_INPUTS"] if subject.validates_inputs else []
        units = [
            # First, so that these definitions are the ones.
            compiler.ours(compiler.steps.driver / "shim.c", *visible, *checking),
            *(generator.unit(compiler) for generator in drawn),
            compiler.ours(compiler.support / "entries.c", *labels),
            sizes,
            *supplied.units(compiler, reached.supplied & {"random_names.c"}),
            *(self._replaceable(unit, drawn) for unit in reached.units),
            *supplied.units(compiler, reached.supplied - {"random_names.c"}),
        ]
        step = self._step(units, reached, drawn)
        compiler.make([step])
        if not step.made:
            compiler.refuse([*own, *units], "does not link", step)
        present = reached.used.union(self.archives.defined, *(unit.defined for unit in reached.units))
        if not generators.draws(present, drawn):
            raise generators.refusal(present)

        own_flags = sorted({flag for unit in reached.units for flag in unit.flags if "/" not in flag})
        settings = graph.digest(
            own_flags, subject.cflags, self.library_digest or self.archives.digest, labels
        )
        said = (
            *notes.on_build(self.origin, self.followed, compiler, own, enc),
            *notes.on_code(self.origin, compiler, reached),
            *self._notes(own, drawn, first),
        )
        return planner.Plan(
            step,
            compiler.flags,
            settings,
            frozenset(self.library_inputs),
            notes=said,
            shared=tuple(self.archives.shared),
        )

    def _replaceable(self, unit: Unit, drawn: Sequence[Generator]) -> Unit:
        """Returns the unit without -flto if it defines a generator, or that would be inlined."""
        names = {*symbols.GENERATORS, *(generator.name for generator in drawn)}
        if sources.LTO[0] not in unit.flags or names.isdisjoint(unit.defined):
            return unit
        flags = [flag for flag in unit.flags if flag not in sources.LTO]
        return self.compiler.unit(unit.source, unit.folders, flags, last=unit.last)

    def _entries(self, own: Sequence[Unit], namespace: str) -> list[str]:
        defined = self.archives.defined.union(*(unit.defined for unit in own))
        named = {
            entry: entry_call(text)[0] for entry in ENTRY_POINTS if (text := self.subject.entries.get(entry))
        }
        if not (entries := symbols.entries(defined, named, namespace)):
            names = list(named.values()) or [f"crypto_kem_{entry}" for entry in ENTRY_POINTS]
            self.compiler.refuse(
                own, f"defines no {', '.join(name for name in names if name not in defined)}"
            )
        return entries

    def _operations(self, made: sources.Sources, enc: Unit | None) -> Unit:
        """Returns the compiled unit of the operations that the manifest declares."""
        folders, flags = (enc.folders, enc.flags) if enc else (made.folders, made.flags)
        source = declared.source(self.subject, cxx=bool(enc and enc.source.suffix in files.CXX_SUFFIXES))
        unit = self.compiler.unit(source, (*declared.folders(self.subject), *folders), flags)
        self.compiler.compile([unit])
        if unit.step.log:
            self.compiler.refuse([unit], "does not compile")
        return unit

    def _calls(self, own: Sequence[Unit], sizes: Unit, entries: Sequence[str]) -> list[str]:
        """Returns the flags that tell entries.c each function's order of arguments and result."""
        flags, texts = [], {}
        for index, (entry, symbol) in enumerate(zip(ENTRY_POINTS, entries, strict=True)):
            unit = next((unit for unit in own if symbol in unit.defined), sizes)
            if unit not in texts:
                texts[unit] = self.compiler.output_of(unit, "-E", "-P")
            prototype = interface.prototype(texts[unit], symbols.plain(symbol))
            order = entry_call(self.subject.entries.get(entry, ""))[1]
            if order and sorted(order) != sorted(ARGUMENTS[entry]):
                raise KembenchError(
                    f"entries.{entry}: its arguments are {', '.join(ARGUMENTS[entry])}, in any order"
                )
            if not order:
                fixed = self.origin.convention in ("supercop", "pqclean")
                order = interface.order(entry, symbols.plain(symbol), None if fixed else prototype)
            void = entry in self.subject.void or bool(prototype and prototype.void)
            flags += [f"-DKB_VOID_{index}={int(void)}", f"-DKB_ARGUMENTS_{index}={','.join(order)}"]
            flags += [f"-DKB_DIRECT_{index}={int(not void and order == ARGUMENTS[entry])}"]
        return flags

    def _resolve(
        self, units: Sequence[Unit], entries: Sequence[str]
    ) -> tuple[symbols.Reached, list[Generator], Sequence[str]]:
        """Returns what is linked, the generators that it draws from, and the functions to call first."""
        # What a library defines for itself needs no stand-in, unless it is a generator.
        used = self.archives.used | self.archives.defined & symbols.GENERATORS
        tables = [name for name in TABLES if any(name in unit.defined for unit in units)]
        more = [name for entry, name in self.subject.entries.items() if entry not in ENTRY_POINTS]
        wanted = [*entries, *more, *self.subject.init, *tables]
        wanted += sorted(used - (self.archives.defined - symbols.GENERATORS))
        drawn = list(self.generators)
        # SUPERCOP links from an archive, which leaves out an object that has only a constructor.
        constructors = self.origin.convention != "supercop"
        reached = symbols.resolve(units, wanted, [generator.name for generator in drawn], constructors)
        first: Sequence[str] = self.subject.init
        if self.origin.convention == "nist" and "init" not in self.subject.model_fields_set:
            programs = [*self.origin.folder.glob("*.c"), *self.origin.folder.glob("test*/*.c")]
            first = interface.first_calls(
                sorted(programs), {s for unit in reached.units for s in unit.defined}
            )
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
        return reached, drawn, first

    def _require_sources(self, own: Sequence[Unit], reached: symbols.Reached) -> None:
        """Refuses a build if a named source does not compile, and is the user's or has been replaced."""
        named = {*self.subject.sources, *(one.source for one in self.files.commands)}
        linked = {symbols.plain(symbol) for symbol in reached.used - reached.outside - symbols.GENERATORS}
        named -= {unit.source for unit in reached.units}
        for unit in (unit for unit in own if unit.step.log and unit.source in named):
            users = unit.source in self.subject.sources and unit.source.is_relative_to(
                self.subject.manifests[0].parent
            )
            if users or (not is_aside(unit) and linked & interface.functions(unit.source)):
                self.compiler.refuse([unit], "does not compile")

    def _sizes(self, made: sources.Sources, enc: Unit | None) -> Unit:
        origin, subject = self.origin, self.subject
        sizes: dict[str, object] = {name: subject.sizes.get(name, 1) for name in SIZE_NAMES}
        header = origin.folder / origin.header if origin.header else None
        if header:
            if not header.is_file():
                raise KembenchError(f"header {header} does not exist")
            sizes = {name: f"{origin.prefix}CRYPTO_{macro}" for name, macro in SIZE_NAMES.items()}
            sizes |= {str(name): macro for name, macro in subject.size_macros.items()}
        return self.sizes_unit(made, enc, header, sizes)

    def sizes_unit(
        self, made: sources.Sources, enc: Unit | None, header: Path | None, sizes: dict[str, object]
    ) -> Unit:
        """Returns the unit that computes the sizes, reading `header` as the source of enc would."""
        folders, flags = (enc.folders, enc.flags) if enc else (made.folders, made.flags)
        flags = tuple(flag for flag in flags if flag not in sources.LTO)
        if header:
            flags += (f"-imacros{header}" if header.suffix in files.SOURCE_SUFFIXES else f"-include{header}",)
        named = (f"-DKB_{name.upper()}={size}" for name, size in sizes.items())
        language = ("-x", "c++") if enc and enc.source.suffix in files.CXX_SUFFIXES else ()
        if not (header and header.suffix in files.SOURCE_SUFFIXES):
            text = "#include <stddef.h>\n#include <stdint.h>\n"
            types = headers.write({"kb_types.h": text}, self.compiler.steps.cache) / "kb_types.h"
            flags = (f"-include{types}", *flags)
        return self.compiler.unit(self.compiler.support / "sizes.c", folders, (*flags, *named, *language))

    def _step(
        self, units: Sequence[Unit], reached: symbols.Reached, drawn: Sequence[Generator]
    ) -> graph.Step:
        compiler = self.compiler
        wanted = needs.libraries(
            (path for unit in reached.units for path in unit.step.system), reached.outside
        )
        libraries = [*self.archives.arguments(), *(f"-l{name}" for name in self.subject.libraries)]
        libraries += supplied.libraries(compiler, reached.supplied, wanted)
        if self.archives.static:
            libraries += ["-pthread", "-ldl"]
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
        steps: list[graph.Step] = [unit.step for unit in units]
        if late := next((unit for unit in reached.units if sources.LTO[0] in unit.flags), None):
            # The code is generated once, here, and not again for each layout that a run links.
            own = [flag for flag in late.flags if flag.startswith(("-f", "-m"))]
            whole = ["-r", "-nostdlib", "-flinker-output=nolto-rel", "-Wl,-z,muldefs", *planner.COMMON_FLAGS]
            steps = [
                compiler.steps.link(".o", compiler.toolchain, [*whole, *own, *compiler.flags], steps, ())
            ]
        return compiler.steps.link(".so", compiler.toolchain, options, steps, libraries)

    def _notes(self, own: Sequence[Unit], drawn: Sequence[Generator], first: Sequence[str]) -> Iterator[str]:
        if first and not self.subject.init:
            yield f"kembench calls {' and '.join(first)} at the start, as the project's main() does."
        failed = (unit.source for unit in own if unit.step.log)
        if names := notes.listed(path.name for path in failed if path in self.subject.sources):
            yield f"Left out, as unneeded and not compiling: {names}."
        if drawn:
            yield f"kembench's generator replaces {notes.listed(generator.name for generator in drawn)}."

"""Compiles a recipe, and asks its objects which KEMs they hold and how those are called."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kembench_harness.adopt import sizes
from kembench_harness.adopt.model import Candidate, Recipe
from kembench_harness.adopt.project import Project
from kembench_harness.build import graph
from kembench_harness.build.foreign import interface, symbols
from kembench_harness.build.foreign.compiler import Unit
from kembench_harness.build.foreign.linking import Assembly
from kembench_harness.build.foreign.project import Followed
from kembench_harness.build.planner import Planner
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog.foreign import files
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.catalog.origin import ARGUMENTS, ENTRY_POINTS, SIZE_NAMES
from kembench_results.errors import KembenchError

MAX_HEADERS = 8
LONE = re.compile(r"(.*(?:kem_?enc|encap))(\w*)", re.I)
# kembench links these whenever the code needs them.
USUAL_LIBRARIES = {"m", "c", "dl", "rt", "pthread", "stdc++", "crypto", "ssl", "gmp", "ntl", "gf2x", "sodium"}
NO_SIZES = "no macros tell its sizes; fill in `sizes`"


def keys(project: Project, recipe: Recipe) -> dict[str, Any]:
    """Returns the keys of a manifest that compile a recipe, but for its `compile_commands`."""
    found: dict[str, Any] = {"defines": dict(recipe.defines)}
    if recipe.link:
        target = recipe.link.target if recipe.line else ""
        return found | {"directory": project.root, "build": recipe.line, "target": target}
    sources = [path for path in recipe.sources if not project.is_program(path)]
    return found | {
        "sources": sources,
        "include_dirs": list(recipe.include_dirs),
        "library": list(recipe.archives),
    }


class Inspection:
    """One recipe, compiled as a run would compile it, so that the run finds its objects in the cache."""

    def __init__(
        self, project: Project, recipe: Recipe, draft: Implementation, steps: Planner, toolchain: Toolchain
    ) -> None:
        self.project, self.recipe = project, recipe
        own = (one for one in (recipe.link.commands if recipe.link else ()) if self._is_library(one.source))
        followed = Followed(tuple(own), "") if recipe.link else None
        self.assembly = Assembly(steps, draft, toolchain, followed, lambda _: None)
        self.compiler, self.made = self.assembly.compiler, next(self.assembly.compiled())
        self.units = self.made.own
        defined = (symbol for unit in self.units for symbol in unit.defined)
        self.symbols = {
            symbols.plain(one): one for one in sorted({*defined, *self.assembly.archives.defined})
        }
        self._texts: dict[Unit, str] = {}

    def _is_library(self, source: Path) -> bool:
        return not files.is_unwanted(source, self.project.root) and not self.project.is_program(source)

    def candidates(self) -> list[Candidate]:
        """Returns each KEM, with a `doubt` if its functions are not of a form that kembench can call."""
        triples = [triple for triple in symbols.triples(self.symbols) if not symbols.INNER.search(triple[0])]
        encs = {enc: (keypair, dec) for keypair, enc, dec in reversed(triples)}
        encs |= {enc: ("", dec) for enc, dec in self._lone_pairs() if enc not in encs}
        if not encs:
            self.compiler.refuse(self.units, "its objects define no keypair, enc and dec")
        calls = {enc: [other for other in encs if other != enc and self._calls(enc, other)] for enc in encs}
        found = []
        for enc, (keypair, dec) in encs.items():
            # A scheme that only wraps another has that one's key pairs.
            inner = [encs[other][0] for other in calls[enc] if encs[other][0]]
            one = self._candidate([keypair or (inner[0] if len(inner) == 1 else ""), enc, dec])
            one.calls = {(self._unit(other).source, other) for other in calls[enc]}
            found.append(one)
        return found

    def _lone_pairs(self) -> Iterator[tuple[str, str]]:
        for name in self.symbols:
            if LONE.fullmatch(name) and not symbols.INNER.search(name):
                dec = re.sub(r"(?i)en(?=c(?!.*enc))", lambda word: "De" if word[0] == "En" else "de", name)
                if dec in self.symbols:
                    yield name, dec

    def _unit(self, name: str) -> Unit:
        """Returns the unit that defines a function, or for a library's the header that declares it."""
        if unit := next((unit for unit in self.units if self.symbols[name] in unit.defined), None):
            return unit
        headers = [path for path in self.project.own if path.suffix in files.HEADER_SUFFIXES]
        header = max(
            headers, key=lambda path: name in self.project.code(path), default=self.recipe.archives[0]
        )
        return self.compiler.unit(header, self.made.folders, ("-xc",))

    def _text(self, unit: Unit) -> str:
        if unit not in self._texts:
            self._texts[unit] = self.compiler.output_of(unit, "-E", "-P")
        return self._texts[unit]

    def _calls(self, outer: str, inner: str) -> bool:
        if self.recipe.archives:
            return False
        if (unit := self._unit(outer)) is not self._unit(inner):
            return self.symbols[inner] in symbols.resolve(self.units, [self.symbols[outer]]).used
        return bool(re.search(rf"\b{inner}\s*\(", interface.body(self._text(unit), outer)))

    def _candidate(self, names: Sequence[str]) -> Candidate:
        unit = self._unit(names[1])
        one = Candidate(self.recipe, (unit.source, names[1]), keys(self.project, self.recipe))
        try:
            if not names[0]:
                raise KembenchError(f"{names[1]} and {names[2]} have no keypair")
            calls = zip(ENTRY_POINTS, names, strict=True)
            orders = [
                interface.order(e, name, interface.prototype(self._text(self._unit(name)), name))
                for e, name in calls
            ]
        except KembenchError as error:
            one.doubt = str(error)
            return one
        one.keys["entries"] = {
            entry: name if order == ARGUMENTS[entry] else f"{name}({', '.join(order)})"
            for entry, name, order in zip(ENTRY_POINTS, names, orders, strict=True)
        }
        reached = symbols.resolve(self.units, [self.symbols[name] for name in names])
        programs = [path for path in self.recipe.every_source if self.project.is_program(path)]
        if first := interface.first_calls(programs, {s for unit in reached.units for s in unit.defined}):
            one.keys["init"] = first
        one.read = {path for part in reached.units for path in (part.source, *part.step.files)}
        self._keep_only(one, reached)
        self._find_sizes(one, unit)
        return one

    def _keep_only(self, one: Candidate, reached: symbols.Reached) -> None:
        """Narrows the candidate to the files that it reaches, and those that may explain a failed link."""
        failed = [unit for unit in self.units if unit.step.log]
        needed = [unit for unit in failed if reached.outside & interface.functions(unit.source)]
        kept = [*reached.units, *needed]
        if link := self.recipe.link:
            names = [name for name in dict.fromkeys(link.libraries) if name not in USUAL_LIBRARIES]
            one.keys["libraries"] = [name for name in names if self.compiler.has_library(name)]
            own = tuple(command for command in link.commands if self._is_library(command.source))
            one.recipe = replace(self.recipe, link=replace(link, commands=own))
        else:
            one.keys["sources"] = sorted({unit.source for unit in kept})
            folders = {folder for path in one.read for folder in path.parents}
            if not needed and not self.recipe.archives:
                one.keys["include_dirs"] = [path for path in self.recipe.include_dirs if path in folders]

    def _find_sizes(self, one: Candidate, unit: Unit) -> None:
        """Takes the sizes from what the source sees, or else from another header in its folders."""

        def evaluate(header: Path, macros: dict[str, str]) -> tuple[int, ...]:
            code = self.compiler.output_of(
                self.assembly.sizes_unit(self.made, unit, header, dict(macros)), "-S"
            )
            values = re.findall(r"\.(?:quad|xword)\s+(\d+)", code.partition("kb_sizes:")[2])[:4]
            return tuple(map(int, values)) if len(values) == 4 and "0" not in values else ()

        folders = [unit.source.parent, *unit.folders]
        others = [path for folder in folders for path in self.project.own if path.parent == folder]
        headers = [path for path in dict.fromkeys(others) if path.suffix in files.HEADER_SUFFIXES]
        headers = [
            path
            for path in headers
            if re.search(r"(?i)define\s+\w*(CIPHER_?TEXT|CT)_?(B|S|L)", self.project.code(path))
        ]
        for source in [unit.source, *headers[:MAX_HEADERS]]:
            reader = (
                unit if source == unit.source else replace(unit, source=source, flags=(*unit.flags, "-xc"))
            )
            # The output names its files, so a checkout in another place must not share it in the cache.
            here = f"-frandom-seed={graph.digest(self.project.root)[:16]}"
            known = sizes.macros(self.compiler.output_of(reader, "-E", "-dD", here))
            one.title = one.title or sizes.title(known)
            if found := sizes.find(known, one.enc[1], source, evaluate):
                usual = {role: f"CRYPTO_{name}" for role, name in SIZE_NAMES.items()}
                one.keys |= {
                    "header": found.header,
                    "size_macros": {} if found.macros == usual else found.macros,
                }
                one.sizes = found.values
                one.read.add(found.header)
                return
        one.trouble = NO_SIZES

"""A project's files, and which of them are its own code."""

import os
import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from kembench_harness.build.foreign.compiler import MAIN
from kembench_harness.build.foreign.interface import COMMENT
from kembench_harness.catalog.foreign import files

ASIDE = re.compile(r"examples?|proofs?|docs?|integration|fuzz\w*|visualstudio", re.I)
VENDORED = re.compile(r"third.?party|3rd.?party|vendor(ed)?|extern(al)?|deps|sub(module|project)s", re.I)
DEFINITION = r"\b({})\)?\s*\([^;{{]*\)\s*\{{"
ENCAPSULATES = re.compile(DEFINITION.format(r"\w*(?:encap|kem_?enc)\w*|(?<=\()enc"), re.I)
# What a program adds to the KEM, so that two programs of one KEM differ in it.
ACCESSORY = re.compile(DEFINITION.format(r"randombytes|cpucycles\w*|print_results"))


class Project:
    """`ours` are files that an earlier `adopt` wrote inside it."""

    def __init__(self, root: Path, ours: Collection[Path]) -> None:
        self.root = root
        self.files = [path for path in files.read_by_build(root) if path not in ours]
        self.own = [path for path in self.files if path.is_relative_to(root) and not self.is_aside(path)]
        self._code: dict[Path, str] = {}

    def is_aside(self, path: Path) -> bool:
        """Tells whether a file belongs to the tests, the benchmarks, the examples or the like."""
        folders = path.parent.relative_to(self.root).parts if path.is_relative_to(self.root) else ()
        return files.is_unwanted(path, self.root) or any(map(ASIDE.fullmatch, folders))

    def code(self, path: Path) -> str:
        """Returns a source's text without its comments."""
        if path not in self._code:
            self._code[path] = COMMENT.sub("", files.text_of(path))
        return self._code[path]

    def is_program(self, path: Path) -> bool:
        return bool(MAIN.search(self.code(path)))

    def is_kem(self, path: Path) -> bool:
        """Tells whether a source seems to define a KEM's functions, before any compiler is asked."""
        code = self.code(path)
        return not self.is_program(path) and bool(files.KEYPAIR.search(code) or ENCAPSULATES.search(code))

    @cached_property
    def sources(self) -> list[Path]:
        return [path for path in self.own if path.suffix in files.SOURCE_SUFFIXES]

    @cached_property
    def words(self) -> set[str]:
        """The names that its own code uses, without its programs."""
        code = (self.code(path) for path in self.own if files.is_c(path) and not self.is_program(path))
        return {word for text in code for word in re.findall(r"[A-Za-z_]\w*", text)}

    def shown(self, path: Path) -> str:
        return os.path.relpath(path, self.root)

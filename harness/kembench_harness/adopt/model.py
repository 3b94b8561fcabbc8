"""What `adopt` finds in a project."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kembench_harness.build.foreign.recording import Link


@dataclass(frozen=True)
class Recipe:
    """Files that belong together: what the shell command `line` links, or else what a layout shows.

    `folder` is where the build starts, and `choices` are the folders or options that select this set.
    """

    folder: Path
    choices: tuple[str, ...] = ()
    line: str = ""
    link: Link | None = None
    generated: Path | None = None
    sources: tuple[Path, ...] = ()
    include_dirs: tuple[Path, ...] = ()
    archives: tuple[Path, ...] = ()
    defines: tuple[tuple[str, int], ...] = ()

    @property
    def every_source(self) -> tuple[Path, ...]:
        return tuple(one.source for one in self.link.commands) if self.link else self.sources

    def described(self) -> str:
        """Returns how it is built, in a few words."""
        line = re.sub(
            r": >\S+ && | -k| -G Ninja.*=Release| made --buildtype.*nodownload| && ninja.*", "", self.line
        )
        if self.link:
            words = [f"{line or 'compile_commands.json'}:", Path(self.link.target).name]
        else:
            words = [line or ("its library" if self.archives else "its sources"), *self.choices]
        return " ".join([*words, *(f"-D{name}={value}" for name, value in self.defines)])


@dataclass(eq=False)
class Candidate:
    """One KEM of one recipe. `keys` are those of a manifest, with absolute paths.

    `enc` is where its encapsulation is defined, and under which name, and `calls` are those of others that
    it uses. It is not taken if it has a `doubt`, and it is taken but not yet right if it has `trouble`.
    """

    recipe: Recipe
    enc: tuple[Path, str]
    keys: dict[str, Any] = field(default_factory=dict)
    title: str = ""
    sizes: tuple[int, ...] = ()
    calls: set[tuple[Path, str]] = field(default_factory=set)
    read: set[Path] = field(default_factory=set)
    doubt: str = ""
    trouble: str = ""
    unsupported: bool = False
    meets_vectors: bool = False
    # The digests of its first known-answer record, and of its machine code.
    answers: str = ""
    binary: str = ""
    variant: str = ""
    backend: str = ""

    @property
    def name(self) -> str:
        return f"{self.variant}/{self.backend}"


@dataclass
class Findings:
    """`left_out` gives the reason for each thing that is not in the manifest. `files` go beside that."""

    candidates: list[Candidate] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    files: dict[str, str | Path] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

"""Links the static and shared libraries that a project's own build made."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kembench_harness import cache
from kembench_harness.build import graph
from kembench_harness.build.foreign import compiler
from kembench_results.errors import KembenchError

STATIC = b"!<arch>\n"


@dataclass
class Archives:
    """Copies in the cache, so that a later build of the project cannot change a run that is under way."""

    static: list[Path] = field(default_factory=list)
    shared: list[Path] = field(default_factory=list)
    defined: set[str] = field(default_factory=set)
    used: set[str] = field(default_factory=set)
    digest: str = ""

    def arguments(self) -> list[str]:
        found = ["-Wl,--start-group", *map(str, self.static), "-Wl,--end-group"] if self.static else []
        if self.shared:
            folder = self.shared[0].parent
            found += [f"-L{folder}", *(f"-l:{path.name}" for path in self.shared)]
            found += ["-Wl,--disable-new-dtags", "-Xlinker", f"-rpath={folder}"]
        return found


def read(paths: Sequence[Path], builds: Path) -> Archives:
    if not paths:
        return Archives()
    try:
        contents = [path.read_bytes() for path in paths]
    except OSError as error:
        raise KembenchError(f"library {error.filename}: {error.strerror}; run the project's build") from None
    found = Archives(digest=graph.digest([hashlib.sha256(content).hexdigest() for content in contents]))
    names = [
        f"{place}-{path.name}" if content.startswith(STATIC) else _soname(path)
        for place, (path, content) in enumerate(zip(paths, contents, strict=True))
    ]

    def make(draft: Path) -> None:
        draft.mkdir()
        for name, content in zip(names, contents, strict=True):
            (draft / name).write_bytes(content)

    folder = cache.provide(builds / f"libraries-{graph.digest(found.digest, names)[:32]}", make)
    for name, content in zip(names, contents, strict=True):
        copy, static = folder / name, content.startswith(STATIC)
        (found.static if static else found.shared).append(copy)
        defined, used = compiler.symbols([copy], *(() if static else ("--dynamic",)))[copy]
        found.defined |= defined
        found.used |= used
    return found


def _soname(path: Path) -> str:
    """Returns the name under which the loader looks for a shared library."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        try:
            section = ELFFile(file).get_section_by_name(".dynamic")
        except ELFError:
            section = None
        if not isinstance(section, DynamicSection):
            raise KembenchError(f"library {path}: neither a static library (.a) nor a shared one for Linux")
        names = [vars(tag)["soname"] for tag in section.iter_tags("DT_SONAME")]
    return Path(names[0]).name if names else path.name


def exports(names: Collection[str], builds: Path) -> Path:
    """A version script under which a shared library finds our generator before its own."""
    text = f"{{ global: kembench_describe; {' '.join(f'{name};' for name in sorted(names))} local: *; }};\n"
    return cache.provide(builds / f"{graph.digest(text)[:32]}.map", lambda draft: draft.write_text(text))

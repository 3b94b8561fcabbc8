"""A build's shared object, and the files that a worker must read to load it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path


@dataclass(frozen=True)
class Binary:
    """A build's shared object, and those of a combiner's members."""

    path: Path
    members: tuple["Binary", ...] = ()
    key: Path | None = None
    # Further shared objects that it loads, from outside the system's folders. None has them looked up.
    libraries: tuple[Path, ...] | None = None

    def __post_init__(self) -> None:
        if self.libraries is None:
            object.__setattr__(self, "libraries", _libraries(self.path))

    def loading(self, *extensions: Path) -> "Binary":
        """Returns the same build, for a worker that will load these too."""
        further = (file for path in extensions for file in Binary(path).files())
        return replace(self, libraries=(*(self.libraries or ()), *further))

    def needed(self) -> list[str]:
        """Returns the names of the shared libraries that it and its members link, such as libcrypto.so.3."""
        own = (_dynamic_section(self.path) or ([], []))[0]
        return list(dict.fromkeys([*own, *(name for member in self.members for name in member.needed())]))

    def files(self) -> Iterator[Path]:
        yield from filter(None, (self.path, self.key, *(self.libraries or ())))
        for member in self.members:
            yield from member.files()


def _libraries(path: Path) -> tuple[Path, ...]:
    """The libraries that a shared object names by path or finds through its rpath, and theirs in turn.

    The build chooses those names, so a file counts only if it is a shared object itself.
    """
    found: dict[Path, None] = {}
    waiting: list[tuple[Path, list[Path]]] = [(path, [])]
    while waiting:
        file, inherited = waiting.pop()
        if file not in found and (dynamic := _dynamic_section(file)):
            found[file] = None
            needed, folders = dynamic[0], [*dynamic[1], *inherited]
            waiting += [(folder / name, folders) for name in needed for folder in (*folders, Path("/"))]
    return tuple(found)[1:]


@lru_cache(maxsize=4096)
def _dynamic_section(path: Path) -> tuple[list[str], list[Path]] | None:
    """The libraries that a shared object needs, and its rpath. None for any other file."""
    from elftools.common.exceptions import ELFError
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile

    if not path.is_file():
        return None
    with suppress(OSError, ELFError), path.open("rb") as file:
        for segment in ELFFile(file).iter_segments():
            if isinstance(segment, DynamicSegment):
                tags = [vars(tag) for tag in segment.iter_tags()]
                search = ":".join(tag.get("rpath") or tag.get("runpath") or "" for tag in tags)
                search = search.replace("${ORIGIN}", "$ORIGIN").replace("$ORIGIN", str(path.parent))
                needed = [tag["needed"] for tag in tags if "needed" in tag]
                return needed, [Path(name).resolve() for name in search.split(":") if name]
    return None

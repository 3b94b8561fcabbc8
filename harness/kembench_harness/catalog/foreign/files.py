"""Which files of a folder belong to its KEM."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from kembench_harness.catalog.origin import Origin
from kembench_results.errors import KembenchError

MAX_FILES = 2000
MAX_PROJECT_FILES = 50_000
MAX_SOURCE_BYTES = 32 << 20
CXX_SUFFIXES = (".cc", ".cpp", ".cxx")
SOURCE_SUFFIXES = (".c", ".s", ".S", *CXX_SUFFIXES)
HEADER_SUFFIXES = (".h", ".hpp")
INCLUDED_SUFFIXES = (*HEADER_SUFFIXES, ".hh", ".inc", ".inl", ".i", ".macros", ".def", ".data")
MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
MESON_OPTIONS = ("meson_options.txt", "meson.options")
# What a build leaves behind, and data that no build needs.
NOT_INPUT = re.compile(r"\..*|CMakeFiles|CMakeCache\.txt|node_modules|__pycache__|.*\.(o|d|rsp|req|int|pdf)")
UNWANTED = re.compile(r"\..*|tests?|kats?|nistkat|bench\w*|PQCgenKAT.*|CMakeFiles", re.I)
ABOVE = re.compile(r"(?:\.\./)+\w[\w.+-]*")
HIDDEN = re.compile(r"(?<![\w.])(\.\w[\w.+-]*)/")
OTHER_CODE = re.compile(r".*\.(rs|go)|Cargo\.(toml|lock)|go\.(mod|sum)|configure")
KEYPAIR = re.compile(r"key_?(pair|gen)\w*\)?\s*\([^;{]*\)\s*\{", re.I)
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.M)


def text_of(path: Path) -> str:
    """Returns a source's text, whatever its encoding, or nothing if the file is missing."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_SOURCE_BYTES).removeprefix(b"\xef\xbb\xbf").decode("latin-1")
    except OSError:
        return ""


def is_c(path: Path) -> bool:
    """Tells whether a compiler of C, C++ or assembly might read the file."""
    return path.suffix in SOURCE_SUFFIXES or path.suffix in INCLUDED_SUFFIXES


def is_makefile(path: Path) -> bool:
    return path.name.startswith((*MAKEFILES, "Make.")) or path.suffix in (".mk", ".mak")


def is_build_file(path: Path) -> bool:
    others = ("CMakeLists.txt", "meson.build", *MESON_OPTIONS)
    return is_makefile(path) or path.name in others or path.suffix == ".cmake"


def is_code(path: Path) -> bool:
    return is_c(path) or is_build_file(path)


def is_unwanted(path: Path, folder: Path) -> bool:
    """Tells by its path whether a file is a test or a benchmark of the project in `folder`."""
    return path.is_relative_to(folder) and any(map(UNWANTED.fullmatch, path.relative_to(folder).parts))


def of_project(root: Path) -> list[Path]:
    """Lists all that a project's build may read. Of what its links to other places lead to, only code."""
    found: list[Path] = []
    real = root.resolve()
    for here, folders, names in walk(root):
        # Cargo marks the folder of its outputs.
        folders[:] = [
            f for f in folders if not NOT_INPUT.fullmatch(f) and not (here / f / "CACHEDIR.TAG").exists()
        ]
        own = here.resolve().is_relative_to(real)
        for path in (here / name for name in names if not NOT_INPUT.fullmatch(name)):
            if path.is_file() and ((own and not path.is_symlink()) or _may_follow(path.resolve(), real)):
                found.append(path)
        if len(found) > MAX_PROJECT_FILES:
            raise KembenchError(f"{root} holds more than the limit of {MAX_PROJECT_FILES:,} files")
    return found


def read_by_build(root: Path) -> list[Path]:
    """Returns a project's files, and the code that its build files name through `..` or a hidden folder."""
    if not root.is_dir():
        return [root] if root.is_file() else []
    found = of_project(root)
    texts = {path: text_of(path) for path in filter(is_build_file, found)}
    named = {
        Path(os.path.normpath(path.parent / name))
        for path, text in texts.items()
        for name in ABOVE.findall(text)
    }
    outside = {place for place in named if not place.is_relative_to(root) and place not in root.parents}
    hidden = {path.parent / name for path, text in texts.items() for name in HIDDEN.findall(text)}
    for place in sorted(outside | hidden):
        beside = of_project(place) if place.is_dir() else [place]
        found += (path for path in beside if path.is_file() and is_code(Path(path.name.removesuffix(".in"))))
    return list(dict.fromkeys(found))


def named_by_code(paths: Sequence[Path], line: str) -> list[Path]:
    """Returns a project's code and build files, and the files that those or the command `line` name."""
    kept = {path for path in paths if is_code(path) or OTHER_CODE.fullmatch(path.name)}
    texts = [line, *map(text_of, kept)]
    while texts:
        words = {word for text in texts for word in re.findall(r"[*%]?[\w.+-]+", text)}
        new = {path for path in paths if {path.name, f"*{path.suffix}", f"%{path.suffix}"} & words} - kept
        kept |= new
        texts = [text_of(path) for path in new if path.suffix not in (".md", ".json")]
    return [path for path in paths if path in kept]


def defines_keypair(path: Path) -> bool:
    """Tells whether a source seems to define a function that makes key pairs."""
    return bool(KEYPAIR.search(text_of(path)))


def _may_follow(target: Path, root: Path) -> bool:
    return target.is_relative_to(root) or is_code(target)


def walk(top: Path) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As os.walk, in order. Links to folders are followed, but not round in a circle."""
    for name, folders, files in os.walk(top, followlinks=True):
        here = Path(name)
        above = {parent.resolve() for parent in (here, *here.parents)} if folders else set()
        folders[:] = sorted(f for f in folders if not f.startswith(".") and (here / f).resolve() not in above)
        yield here, folders, sorted(files)


def of(origin: Origin, exclude: Sequence[str] = ()) -> list[Path]:
    """Lists a folder's files, top level first, without tests and the subfolders of other KEMs."""
    found: list[Path] = []
    for part in (origin.folder,) if origin.parts is None else origin.parts:
        for here, folders, files in walk(part):
            if origin.convention == "supercop":
                found += [here / file for file in files if not file.startswith(".")]
                break
            others = () if origin.convention == "project" else ("api.h",)
            folders[:] = [
                f
                for f in folders
                if not UNWANTED.fullmatch(f) and not any((here / f / o).exists() for o in others)
            ]
            found += [here / file for file in files if not UNWANTED.fullmatch(file)]
            found = [path for path in found if not excluded(path, origin.folder, exclude)]
            if len(found) > MAX_FILES:
                raise KembenchError(f"{origin.folder} holds more than the limit of {MAX_FILES:,} files")
    return [path for path in found if not excluded(path, origin.folder, exclude)]


def excluded(path: Path, folder: Path, patterns: Sequence[str]) -> bool:
    """Tells whether a pattern matches the path below `folder`, a folder on the way, or the name."""
    if not patterns:
        return False
    relative = Path(os.path.relpath(path, folder))
    names = (path.name, str(relative), *map(str, relative.parents[:-1]))
    return any(fnmatchcase(name, os.path.normpath(pattern)) for name in names for pattern in patterns)

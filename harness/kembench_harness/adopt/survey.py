"""Finds the KEMs of a project by the headers that give their sizes, and the files that go with each."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from kembench_harness.catalog.foreign import conventions, files
from kembench_harness.catalog.includes import Scanner
from kembench_results.errors import KembenchError

MAX_FILES = 50_000
ASIDE = re.compile(r"examples?|proofs?|docs?|integration|fuzz\w*|visualstudio|node_modules", re.I)
UNIT = r"_?(?:BYTES|SIZE|LEN|LENGTH)"
ROLES = {
    "pk": rf"(?:PUBLIC_?KEY|PK){UNIT}|length_public_key",
    "sk": rf"(?:SECRET_?KEY|PRIVATE_?KEY|SK){UNIT}|length_secret_key",
    "ct": rf"(?:CIPHER_?TEXT|CT){UNIT}|length_ciphertext",
    "ss": rf"(?:SHARED_?SECRET|SHARED_?KEY|SS){UNIT}|length_shared_secret|BYTES",
}
DEFINED = re.compile(r"#\s*define\s+(\w+)(?![\w(])")
KEYPAIR = re.compile(r"key_?(pair|gen)\w*\)?\s*\([^;{]*\)\s*\{", re.I)


@dataclass
class Kem:
    """A header, with the macros of each parameter set in it by their prefix, and one back end's files."""

    header: Path
    sizes: dict[str, dict[str, str]]
    home: Path
    backend: str = ""
    exclude: list[Path] = field(default_factory=list)
    sources: list[Path] = field(default_factory=list)
    include_dirs: list[Path] = field(default_factory=list)
    # Of its home too: every folder of headers, and every file that a source may include.
    folders: list[Path] = field(default_factory=list)
    read: list[Path] = field(default_factory=list)


def size_macros(text: str) -> dict[str, dict[str, str]]:
    by_role: dict[str, dict[str, str]] = {role: {} for role in ROLES}
    for name in DEFINED.findall(text):
        for role, ending in ROLES.items():
            if match := re.fullmatch(rf"(|\w*_)(?:{ending})", name, re.I):
                by_role[role].setdefault(re.sub(r"(?i)(SHARED_?(SECRET|KEY)|SS)_$", "", match[1]), name)
                break
    found = {}
    for prefix in by_role["pk"]:
        if prefix in by_role["sk"] and prefix in by_role["ct"] and not re.search("CPA|PKE", prefix, re.I):
            # Parameter sets may share the secret's size, under the start of their prefix.
            shared = [other for other in by_role["ss"] if prefix.startswith(other.rstrip("_"))]
            if shared:
                found[prefix] = {role: by_role[role][prefix] for role in ("pk", "sk", "ct")}
                found[prefix]["ss"] = by_role["ss"][max(shared, key=len)]
    return {prefix: found[prefix] for prefix in found if prefix.endswith("CRYPTO_")} or found


class Survey:
    def __init__(self, root: Path) -> None:
        self.root, self.scanner = root, Scanner()
        self.files: list[Path] = []
        for here, folders, names in files.walk(root):
            folders[:] = [f for f in folders if not files.UNWANTED.fullmatch(f) and not ASIDE.fullmatch(f)]
            wanted = (here / name for name in names if not files.UNWANTED.fullmatch(name))
            self.files += filter(Path.is_file, wanted)
            if len(self.files) > MAX_FILES:
                raise KembenchError(f"{root} holds more than the limit of {MAX_FILES:,} files")
        self.sources = [path for path in self.files if path.suffix in files.SOURCE_SUFFIXES]
        self.headers = [path for path in self.files if path.suffix in files.HEADER_SUFFIXES]

    @cached_property
    def with_keypair(self) -> list[Path]:
        texts = ((path, files.text_of(path)) for path in self.sources)
        return [path for path, text in texts if KEYPAIR.search(text) and not re.search(r"\bmain\s*\(", text)]

    def kems(self) -> list[Kem]:
        """NIST's names are the public ones where a project has them, and outer headers where it has not."""
        sized = {path: found for path in self.headers if (found := size_macros(files.text_of(path)))}
        standard = {path: found for path, found in sized.items() if next(iter(found)).endswith("CRYPTO_")}
        outer = {
            p: found for p, found in sized.items() if not any(o.parent in p.parent.parents for o in sized)
        }
        bare = [Kem(path, found, self._home(path)) for path, found in (standard or outer).items()]
        return [one for kem in bare for one in self._completed(kem, bare)]

    def _home(self, header: Path) -> Path:
        """The nearest folder that also holds the source of keypair."""
        above = (folder for folder in header.parents if folder.is_relative_to(self.root))
        return next((f for f in above if any(p.is_relative_to(f) for p in self.with_keypair)), header.parent)

    def _completed(self, kem: Kem, everyone: Sequence[Kem]) -> Iterator[Kem]:
        """Once for each back end whose folder has headers that the home lacks."""
        theirs = {f for other in everyone for f in (other.home, other.header.parent)}
        foreign = sorted(folder for folder in theirs if not kem.header.is_relative_to(folder))
        sets = {folder.name for folder in foreign} - set(kem.header.parts)
        usable = [
            path
            for path in (*self.headers, *self.sources)
            if not any(path.is_relative_to(f) for f in foreign) and not sets & set(self._steps(path.parent))
        ]
        first, offered = self._grown(kem, usable, "")
        for backend in offered or [""]:
            one = self._grown(kem, usable, backend)[0] if backend else first
            one.exclude = [folder for folder in foreign if folder.is_relative_to(kem.home)]
            yield one

    def _grown(self, kem: Kem, usable: Sequence[Path], backend: str) -> tuple[Kem, list[str]]:
        """Follows includes out of the home, and takes the sources that lie beside what they name."""
        one = Kem(kem.header, kem.sizes, kem.home, backend)
        inside = [path for path in usable if path.is_relative_to(kem.home)]
        one.folders = list(dict.fromkeys([kem.header.parent, kem.home, *(p.parent for p in inside)]))
        own = [path for path in inside if path.suffix in files.SOURCE_SUFFIXES]
        offered: list[str] = []
        while True:
            closures = [self.scanner.closure(path, one.folders) for path in (kem.header, *own, *one.sources)]
            read = {path: file for closure in closures for path, file in closure.files.items()}
            one.read = list(read)
            found = []
            at_hand = {path.name for path in read}
            for name in sorted({name for file in read.values() for name in file.includes}):
                if Path(name).name not in at_hand:
                    options = [path for path in usable if str(path).endswith(f"/{name}")]
                    offered += filter(None, map(self.backend, options))
                    if options := [p for p in options if not backend or self.backend(p) in (backend, "")]:
                        best = max(options, key=lambda path: len(set(path.parts) & set(kem.header.parts)))
                        found.append(Path(str(best).removesuffix(f"/{name}")))
            found = [folder for folder in dict.fromkeys(found) if folder not in one.folders]
            beside = {path.parent for path in read if not path.is_relative_to(kem.home)}
            more = [p for p in usable if p.parent in beside and p.suffix in files.SOURCE_SUFFIXES]
            if not found and set(more) <= set(one.sources):
                return one, list(dict.fromkeys(offered))
            one.sources = list(dict.fromkeys([*one.sources, *more]))
            one.include_dirs += found
            one.folders = [*one.folders, *found]

    def _steps(self, path: Path) -> tuple[str, ...]:
        return Path(os.path.relpath(path, self.root)).parts

    def backend(self, path: Path) -> str:
        return next(
            (step.lower() for step in self._steps(path)[::-1] if conventions.BACKEND.fullmatch(step)), ""
        )

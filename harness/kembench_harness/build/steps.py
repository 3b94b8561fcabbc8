"""Steps that learn their inputs from the compiler, the assembler and the linker.

An output is named by the hash of its command and of all that the command read. So the name is known only
after `graph.make`, from an earlier call whose inputs are unchanged, or else from running it.
"""

# Paths are strings here, as in inputs.py.
# ruff: noqa: PTH113, PTH116, PTH119, PTH120

import os
import re
import time
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from kembench_harness.build import access, reports
from kembench_harness.build.graph import Session, Step, digest
from kembench_harness.build.inputs import WORD, Disk, Inputs, Roots, content, plain_path, spells
from kembench_results.errors import KembenchError

DEFINE = re.compile(r"-D(\w+)")
PROBED = re.compile(rb'__has_(?:include(?:_next)?|embed)\s*\(\s*["<]([^">\n]+)')
ASSEMBLER_READS = re.compile(rb"\.(?:incbin|include)\b")
# A file that changes under the compiler makes it start again, this often.
ATTEMPTS = 3


@dataclass
class Report:
    """What the tools said of one call. `names` were sought, besides those of `files`."""

    worked: bool
    log: str
    files: list[str]
    folders: list[str]
    names: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    discarded: list[str] = field(default_factory=list)
    complete: bool = True


@dataclass(eq=False, kw_only=True)
class Tracked(Step):
    """`key` is the hash of the toolchain and of the command, without its `defines`.

    Files under `installed` are the system's, unless they lie under one of the roots.
    """

    key: str
    roots: Roots
    installed: tuple[str, ...]
    defines: tuple[str, ...] = ()
    found: Inputs = field(default_factory=lambda: Inputs({}, {}, [], [], [], digest="none"))
    disk: Disk | None = None

    @cached_property
    def files(self) -> dict[Path, str]:
        """The SHA-256 of each file that it read, other than the system's. Ask only once it was tried."""
        return {plain_path(self.roots.local(path)): sha for path, sha in self.found.own.items()}

    @property
    def system(self) -> list[Path]:
        return list(map(Path, self.found.system))

    @property
    def missing(self) -> list[str]:
        return self.found.missing

    @property
    def links_late(self) -> bool:
        """Whether its code is generated only as it is linked."""
        return any(word.startswith("-flto") for word in self.command)

    def mentions(self, word: str) -> bool:
        """Returns whether the files that it read spell the word, or could paste it together."""
        return self._can_read(word, self.found, self.disk or Disk())

    def _can_read(self, macro: str, inputs: Inputs, disk: Disk) -> bool:
        if macro not in inputs.macros:
            name = macro.encode()
            own = [disk.words(self.roots.local(path)) for path in inputs.own]
            flags = " ".join(word for word in self.command if not DEFINE.match(word) and "/" not in word)
            inputs.macros[macro] = (
                _is_pasted(name, [*own, frozenset(WORD.findall(os.fsencode(flags)))])
                or f"-U{macro}" in self.command
                or any(spells(path, stamp, name) for path, stamp in inputs.system.items())
            )
        return inputs.macros[macro]

    def defines_read(self, inputs: Inputs, disk: Disk) -> list[str]:
        """Returns the defines that can make a difference. Builds that agree on those share the output."""
        values = " ".join(flag.partition("=")[2] for flag in self.defines)
        spelled = set(re.findall(r"[A-Za-z_]\w*", values))
        return [
            flag
            for flag in self.defines
            if self._can_read(name := macro_of(flag), inputs, disk) or any(word in name for word in spelled)
        ]

    def _index(self) -> str:
        return f"{os.path.dirname(self.output)}/{self.key[:32]}.inputs"

    def _named(self, *parts: object) -> Path:
        return self.output.with_name(digest(self.key, *parts)[:32] + self.output.suffix)

    def _candidates(self, disk: Disk) -> Iterator[tuple[Inputs, Path]]:
        for inputs in disk.records(self._index()):
            if disk.is_current(inputs, self.roots):
                known = len(inputs.macros)
                output = self._named(inputs.digest, self.defines_read(inputs, disk))
                if len(inputs.macros) > known:
                    # So that the next run need not search the headers for these macros.
                    with suppress(KembenchError):
                        disk.record(self._index(), inputs)
                yield inputs, output

    def restore(self, session: Session) -> bool:
        self.disk = session.disk
        for inputs, output in self._candidates(session.disk):
            if session.intact(output):
                self.found, self.output = inputs, output
                return True
        # A twin that failed read the same files.
        if twin := session.failed.get(self.output):
            self.found = twin.found if isinstance(twin, Tracked) else self.found
        return False

    def likely_twins(self, session: Session) -> Hashable:
        if any(isinstance(one, Tracked) and one.key == self.key for one in session.failed.values()):
            return self.output
        return next((output for _, output in self._candidates(session.disk)), self.key)

    def run(self, session: Session, scratch: Path) -> str:
        for _ in range(ATTEMPTS):
            earlier, started = self.found.digest, time.time_ns()
            report = self._call(session, scratch)
            self.disk = disk = Disk()
            self.found = self._inputs(report, disk)
            # The second test is for a file server whose clock is ahead.
            if settled := not _changed_since(started, report.files) or earlier == self.found.digest:
                break
        if not report.worked:
            return report.log or "the compiler made nothing\n"
        if not (settled and report.complete):
            self.output = self._named(content(f"{scratch}/output"))
            session.keep(scratch, self.output)
            return ""
        redefined = reports.REDEFINED.findall(report.log)
        self.found.overridden = [flag for flag in self.defines if macro_of(flag) in redefined]
        self.output = self._named(self.found.digest, self.defines_read(self.found, disk))
        session.keep(scratch, self.output)
        with session.lock:
            session.disk.record(self._index(), self.found)
        return ""

    def _call(self, session: Session, scratch: Path) -> Report:
        raise NotImplementedError

    def _is_system(self, path: str) -> bool:
        return path.startswith(self.installed) and self.roots.portable(path) == path

    def _inputs(self, report: Report, disk: Disk) -> Inputs:
        # A flag may name a file that no tool reports, such as a profile or a list of further flags.
        named = access.named_in(word for word in self.command[1:] if not DEFINE.match(word))
        made = {str(step.output) for step in self.inputs}
        every = dict.fromkeys(path for path in (*report.files, *map(str, named)) if path not in made)
        files = sorted(path for path in every if path.startswith("/") and os.path.isfile(path))
        portable, folders = self.roots.portable, list(dict.fromkeys(report.folders))
        own = [path for path in files if not self._is_system(path)]
        starts = {f"{place}/" for folder in folders for place in (folder, os.path.realpath(folder))}
        names = {path[len(start) :] for path in files for start in starts if path.startswith(start)}
        names |= {*report.names, *report.missing}
        folders = [portable(folder) for folder in folders]
        return Inputs(
            own=dict(sorted((portable(path), disk.content(path)) for path in own)),
            system={path: disk.stamp(path) for path in files if path not in own},
            folders=folders,
            names=sorted(names),
            present=disk.present(folders, names, self.roots),
            missing=report.missing,
            discarded=report.discarded,
        )


@dataclass(eq=False, kw_only=True)
class Compile(Tracked):
    """Its command ends with the source. With -M it only lists what it would read."""

    # Clang's own assembler does not say what it reads.
    gnu_assembler: bool = True

    def _call(self, session: Session, scratch: Path) -> Report:
        source, scan = self.command[-1], "-M" in self.command
        asking = [] if source.endswith(".s") else ["-Wp,-v", "-MF", "cpp.d", *(() if scan else ("-MD",))]
        if self.gnu_assembler:
            asking.append("-Wa,--MD,as.d")
        worked, log = session.call(self, [*self.command, *asking], scratch)
        folders, log = reports.searched(log)
        listed = reports.prerequisites(scratch / "cpp.d")
        if scan and (listed or (source.endswith(".s") and os.path.isfile(source))):
            # An `#error` for want of a missing header's macros leaves the list whole.
            (scratch / "output").unlink(missing_ok=True)
            (scratch / "output").touch()
            worked = True
        files = [source, *listed]
        own = [path for path in files if path.startswith("/") and not self._is_system(path)]
        texts = list(map(Disk().text, own))
        complete = bool(listed) or source.endswith(".s")
        assembled = (scratch / "as.d").exists() and not self.links_late
        if worked and not assembled and any(map(ASSEMBLER_READS.search, texts)):
            complete &= self._ask_assembler(session, scratch)
        folders = folders or [word[2:] for word in self.command if word.startswith("-I/")]
        return Report(
            worked,
            log,
            [*files, *reports.prerequisites(scratch / "as.d")],
            # A header is looked for beside the file that includes it, too.
            [*folders, *map(os.path.dirname, own)],
            names=[os.fsdecode(name) for text in texts for name in PROBED.findall(text)],
            missing=[name for name in listed if scan and not name.startswith("/")],
            complete=complete,
        )

    def _ask_assembler(self, session: Session, scratch: Path) -> bool:
        """Compiles once more, only for GNU as to list the files of `.include` and `.incbin`."""
        command = [word for word in self.command if word not in ("-M", "-MG", "-E") and "-flto" not in word]
        command += ["-c", "-Wa,--MD,as.d", *(() if self.gnu_assembler else ("-fno-integrated-as",))]
        return session.call(self, command, scratch, "again")[0]


@dataclass(eq=False, kw_only=True)
class Link(Tracked):
    """Until its inputs are made, its command and key lack their names. They go in at `objects_at`."""

    objects_at: int | None

    def restore(self, session: Session) -> bool:
        if (at := self.objects_at) is not None:
            objects = [step.output for step in self.inputs]
            self.command = (*self.command[:at], *map(str, objects), *self.command[at:])
            self.key, self.objects_at = digest(self.key, [path.name for path in objects]), None
        return super().restore(session)

    def _call(self, session: Session, scratch: Path) -> Report:
        worked, log = session.call(self, [*self.command, "-Wl,--dependency-file=ld.d,-Map=ld.map"], scratch)
        files = reports.prerequisites(scratch / "ld.d")
        if not worked and "--dependency-file" in log:
            # Binutils before 2.35.
            worked, log = session.call(self, [*self.command, "-Wl,--trace"], scratch)
            files = re.findall(r"(?:^|\()(/[^()\n]+)", log, re.M)
        # These are the compiler's own temporary files.
        files = [path for path in files if not path.startswith(f"{scratch}/")]
        searched = [*self.command, *os.environ.get("LIBRARY_PATH", "").split(":")]
        libraries = [Path(path) for path in files if os.path.basename(path).startswith("lib")]
        objects = [] if self.links_late else self.inputs
        return Report(
            worked,
            log,
            files,
            [*_library_folders(searched), *(str(path.parent) for path in libraries)],
            names=[f"{path.stem}.{suffix}" for path in libraries for suffix in ("so", "a")],
            discarded=reports.discarded(scratch / "ld.map", (step.output for step in objects)),
            complete=bool(files),
        )


def macro_of(define: str) -> str:
    """Returns the name in a flag such as `-DNAME=1` or `-DNAME(x)=x`."""
    return define[2:].partition("=")[0].partition("(")[0]


def _library_folders(words: Sequence[str]) -> list[str]:
    """Returns the folders that a link's words name, also those that do not exist yet."""
    parts = (part for word in words for part in (word.split(",") if word.startswith("-Wl,") else [word]))
    places = (part.removeprefix("-L") for part in parts)
    return [place for place in places if place.startswith("/") and not os.path.isfile(place)]


def _is_pasted(name: bytes, vocabularies: Sequence[frozenset[bytes]]) -> bool:
    """Returns whether `name` is one of the words, or a row of them and of numbers, as `##` can make."""
    ends = [0]
    for end in range(1, len(name) + 1):
        pieces = (name[start:end] for start in ends)
        if any(piece.isdigit() or any(piece in words for words in vocabularies) for piece in pieces):
            ends.append(end)
    return ends[-1] == len(name)


def _changed_since(started: int, files: Iterable[str]) -> bool:
    for path in files:
        with suppress(OSError):
            if path.startswith("/") and os.stat(path).st_ctime_ns >= started:
                return True
    return False

"""A scratch copy of a project, in which its own build runs confined."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from kembench_harness import confinement
from kembench_harness.catalog.foreign import files
from kembench_results.errors import KembenchError

SECONDS = 3600
MAX_LOG_BYTES = 64 << 10
# A compiler that a Makefile names by its path or version may be missing, and would not be recorded.
PINNED = re.compile(
    rb"(?m)(?:(?<==)|(?<=\s))(?:/[\w/.-]*/)?(cc|gcc|clang|[cg]\+\+|clang\+\+)(?:-\d[\d.]*)?(?=\s|$)"
)


class Workspace:
    """Every file lies under `top` at its own absolute path, so relative paths keep their meaning."""

    def __init__(self, scratch: Path) -> None:
        self.scratch, self.top = scratch, scratch / "copy"
        self._copied: dict[Path, tuple[int, int]] = {}
        (scratch / "home").mkdir()

    def inside(self, path: Path) -> Path:
        return self.top / path.relative_to("/")

    def original(self, path: Path) -> Path:
        return Path("/", path.relative_to(self.top)) if path.is_relative_to(self.top) else path

    def add(self, paths: Iterable[Path]) -> None:
        for path in paths:
            copy = self.inside(path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            data, status = path.read_bytes(), path.stat()
            copy.write_bytes(PINNED.sub(rb"\1", data) if files.is_makefile(path) else data)
            copy.chmod(status.st_mode | 0o600)
            # A program that is there already would tell the build that it has nothing to do.
            date = 1 if data.startswith((b"\x7fELF", b"!<arch>")) else min(status.st_mtime, time.time() - 2)
            os.utime(copy, (date, date))
            self._copied[copy] = _stamp(copy)

    def originals(self) -> list[Path]:
        return list(map(self.original, self._copied))

    def has(self, path: Path) -> bool:
        return self.inside(path) in self._copied

    def written(self) -> list[Path]:
        """Returns the files that commands have made or changed. Links out of the copy are not followed."""
        paths = (Path(here, name) for here, _, names in os.walk(self.top) for name in names)
        found = (path for path in paths if path.is_file() and path.resolve().is_relative_to(self.top))
        return sorted(path for path in found if self._copied.get(path) != _stamp(path))

    def restore(self) -> None:
        """Undoes what commands have done."""
        wanted = {folder for path in self._copied for folder in path.parents}
        for here, folders, names in os.walk(self.top):
            for path in (Path(here, name) for name in (*folders, *names)):
                if path.is_symlink() or (not path.is_dir() and self._copied.get(path) != _stamp(path)):
                    path.unlink()
                elif path.is_dir() and path not in wanted:
                    shutil.rmtree(path)
        self.add([self.original(path) for path in self._copied if not path.exists()])

    def run(
        self,
        line: str,
        folder: Path,
        variables: Mapping[str, str],
        read: Sequence[Path] = (),
        seconds: int = SECONDS,
    ) -> tuple[int, str]:
        """Runs a shell command in the copy of `folder`. Returns its status and the end of its output."""
        self.inside(folder).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=self.scratch) as log:
            with subprocess.Popen(
                confinement.confined(["/bin/sh", "-c", line], read, [self.scratch]),
                cwd=self.inside(folder),
                env=confinement.environment(self.scratch / "home") | dict(variables),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            ) as process:
                try:
                    status = process.wait(seconds)
                except subprocess.TimeoutExpired:
                    raise KembenchError(f"`{line}` took more than the limit of {seconds} s") from None
                finally:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
            log.seek(max(0, log.seek(0, os.SEEK_END) - MAX_LOG_BYTES))
            return status, log.read().decode(errors="replace").replace(str(self.top), "")


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_ctime_ns


@contextmanager
def copy_of(paths: Iterable[Path]) -> Iterator[Workspace]:
    try:
        with tempfile.TemporaryDirectory(prefix="kembench-", ignore_cleanup_errors=True) as name:
            workspace = Workspace(Path(name).resolve())
            workspace.add(paths)
            yield workspace
    except OSError as error:
        raise KembenchError(f"cannot build in a copy: {error.filename}: {error.strerror}") from None


def complaint(log: str) -> str:
    """Returns the line of a failed build's output that says most, with advice if an access was denied."""
    lines = [line.strip() for line in log.splitlines() if line.strip()] or ["no message"]
    telling = re.compile(r"\berror\b|\*\*\*|not found|denied|\.go:\d+", re.I)
    place = next((place for place, line in enumerate(lines) if telling.search(line)), len(lines) - 1)
    line = " ".join(lines[place : place + 2]) if lines[place].endswith(":") else lines[place]
    return "; ".join(filter(None, [line[:300], confinement.advice(log)]))

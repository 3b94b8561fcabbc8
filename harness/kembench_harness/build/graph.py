"""A build graph whose files are named by the hash of what makes them, run by Ninja."""

import functools
import hashlib
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import ninja

from kembench_harness import cache
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError

STEP_SECONDS = 900


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@dataclass(frozen=True)
class Step:
    """A compiler call, to which `-o` and the output are added."""

    output: Path
    command: tuple[str, ...]
    inputs: tuple["Step", ...] = ()

    def walk(self) -> Iterator["Step"]:
        for step in self.inputs:
            yield from step.walk()
        yield self


def make(targets: Iterable[Step], progress: Progress) -> dict[Path, str]:
    """Makes what is missing or damaged, and returns the compiler's messages for each output that failed.

    Outputs appear by renaming, so any number of processes may share one cache.
    """
    intact = functools.cache(cache.intact)
    wanted = (step for target in targets if not intact(target.output) for step in target.walk())
    missing = {step.output: step for step in wanted if not intact(step.output)}
    if not missing:
        return {}
    progress.stage("Building", len(missing))
    try:
        for folder in {output.parent for output in missing}:
            folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="ninja-", dir=next(iter(missing)).parent) as name:
            scratch = Path(name)
            (scratch / "build.ninja").write_text(_ninja_file(missing, scratch))
            try:
                _run_ninja(scratch, progress)
            finally:
                made = {output for output in missing if (scratch / output.name).exists()}
                for output in made:
                    cache.seal(output)
            cache.trim()
            logs = {output: scratch / f"{output.name}.log" for output in missing if output not in made}
            for output in logs:
                output.unlink(missing_ok=True)
            return {output: log.read_text(errors="replace") for output, log in logs.items() if log.exists()}
    except OSError as error:
        raise KembenchError(
            f"cannot build in {error.filename}: {error.strerror}; set KEMBENCH_CACHE"
        ) from None


def _ninja_file(steps: dict[Path, Step], scratch: Path) -> str:
    """Each step's target is a stamp in the scratch folder, so no path of the user's needs escaping."""
    lines = ["rule step", "  command = $line", "  description = step"]
    for output, step in steps.items():
        partial, log = str(scratch / f"{output.name}.part"), shlex.quote(f"{scratch / output.name}.log")
        call = shlex.join(["timeout", "--foreground", "-v", str(STEP_SECONDS), *step.command, "-o", partial])
        line = f"{call} >{log} 2>&1 && {shlex.join(['mv', '-f', partial, str(output)])} && : >{output.name}"
        if "\n" in line:
            raise KembenchError(f"a path or flag holds a line break: {line!r}")
        inputs = " ".join(part.output.name for part in step.inputs if part.output in steps)
        lines += [f"build {output.name}: step {inputs}", "  line = " + line.replace("$", "$$")]
    return "\n".join(lines) + "\n"


def _run_ninja(scratch: Path, progress: Progress) -> None:
    jobs = len(os.sched_getaffinity(0))
    with subprocess.Popen(
        [str(Path(ninja.BIN_DIR) / "ninja"), "-k", "0", "-j", str(jobs)],
        cwd=scratch,
        env={**os.environ, "NINJA_STATUS": "done %f ", "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or ():
                if line.startswith("done "):
                    progress.reach(int(line.split()[1]))
                elif line.startswith("ninja: error"):
                    raise KembenchError(line.strip())
        except BaseException:
            # Ninja passes this on to its compilers.
            with suppress(ProcessLookupError):
                process.send_signal(signal.SIGINT)
            process.wait()
            raise

"""Runs a project's own build in a copy, and records its compiler calls as a compile_commands.json."""

import filecmp
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from kembench_harness.catalog.foreign import commands, files
from kembench_results.atomic import drafted
from kembench_results.errors import KembenchError

COMPILERS = ("cc", "gcc", "clang", "c++", "g++", "clang++")
SECONDS = 3600
# What would tell a build that it has nothing to do.
STALE = (".git", "*.o", "CMakeCache.txt", "CMakeFiles")
GENERATED = "generated"


def record(root: Path, line: str, out: Path) -> tuple[Path, int]:
    """The file, and the build's exit status. Sources that the build writes are kept beside the file."""
    with tempfile.TemporaryDirectory(prefix="kembench-adopt-") as name:
        scratch = Path(name).resolve()
        copy, calls = scratch / "copy" / root.name, scratch / "calls"
        try:
            shutil.copytree(root, copy, symlinks=True, ignore=shutil.ignore_patterns(*STALE))
            _redirect_links(root, copy)
            calls.mkdir()
            path = f"{_recorders(scratch / 'bin', calls)}{os.pathsep}{os.environ.get('PATH', '')}"
            status = subprocess.run(
                line,
                shell=True,
                cwd=copy,
                env={**os.environ, "PATH": path},
                stdin=subprocess.DEVNULL,
                stdout=sys.__stderr__,
                timeout=SECONDS,
                check=False,
            ).returncode
            found = list(dict.fromkeys(_calls(calls, copy)))
            if not found:
                raise KembenchError(
                    f"--build: `{line}` ended with status {status}, and compiled nothing through "
                    f"{', '.join(COMPILERS)} on the PATH. If it names a compiler by its path, add CC=gcc"
                )
            _keep_generated(root, copy, out / GENERATED)
        except OSError as error:
            raise KembenchError(f"--build: {error}") from None
        except subprocess.TimeoutExpired:
            raise KembenchError(f"--build: `{line}` took more than the limit of {SECONDS} s") from None
    listed = [_entry(command, root, copy, out) for command in found]
    with drafted(out / "compile_commands.json") as draft:
        draft.write_text(json.dumps(listed, indent=1) + "\n")
    return out / "compile_commands.json", status


def _redirect_links(root: Path, copy: Path) -> None:
    """So that the build cannot write to the project through an absolute link."""
    for link in filter(Path.is_symlink, list(copy.rglob("*"))):
        if (target := link.readlink()).is_relative_to(root):
            link.unlink()
            link.symlink_to(copy / target.relative_to(root))


def _recorders(folder: Path, calls: Path) -> Path:
    folder.mkdir()
    for name in COMPILERS:
        if real := shutil.which(name):
            note = f'printf \'%s\\0\' "$(pwd -P)" "$@" >"$(mktemp -p {shlex.quote(str(calls))})"'
            original = f"PATH={shlex.quote(os.environ.get('PATH', ''))}"
            (folder / name).write_text(f'#!/bin/sh\n{note}\n{original} exec {shlex.quote(real)} "$@"\n')
            (folder / name).chmod(0o755)
    return folder


def _calls(calls: Path, copy: Path) -> Iterator[commands.Command]:
    for directory, *words in sorted(
        os.fsdecode(call.read_bytes()).split("\0")[:-1] for call in calls.iterdir()
    ):
        if not {"-E", "-M", "-MM"} & set(words):
            for word in words:
                if not word.startswith("-") and Path(word).suffix in files.SOURCE_SUFFIXES:
                    listed = commands.Listed(directory=directory, file=word, arguments=words)
                    command = commands.parse(listed, calls)
                    probe = "CMakeFiles" in command.source.parts or not command.source.is_file()
                    if command.source.is_relative_to(copy) and not probe:
                        yield command


def _keep_generated(root: Path, copy: Path, kept: Path) -> None:
    shutil.rmtree(kept, ignore_errors=True)
    for path in copy.rglob("*"):
        wanted = path.suffix in (*files.SOURCE_SUFFIXES, *files.HEADER_SUFFIXES, ".inc")
        if wanted and path.is_file() and "CMakeFiles" not in path.parts:
            original, target = root / path.relative_to(copy), kept / path.relative_to(copy)
            if not (original.is_file() and filecmp.cmp(original, path, shallow=False)):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, target)


def _entry(command: commands.Command, root: Path, copy: Path, out: Path) -> dict[str, object]:
    """Its paths lead to the project itself, so that later edits count, and start at `out`."""

    def places(path: Path) -> list[str]:
        if not path.is_relative_to(copy):
            return [str(path)]
        both = (home / path.relative_to(copy) for home in (out / GENERATED, root))
        return [os.path.relpath(place, out) for place in both if place.exists()]

    beside = places(command.source.parent)
    folders = [
        *(beside if len(beside) > 1 else []),
        *(p for folder in command.folders for p in places(folder)),
    ]
    forced = [word for path in command.forced for place in places(path)[:1] for word in ("-include", place)]
    source = places(command.source)[0]
    arguments = ["cc", *(f"-I{folder}" for folder in folders), *forced, *command.flags, "-c", source]
    return {"directory": ".", "file": source, "arguments": arguments}

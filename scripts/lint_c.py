"""Compiles every C file with warnings as errors under gcc and clang, and runs clang-tidy on it.

A scheme's file is checked once for each back end, with the flags of the first variant that uses it.
Where back ends preprocess it to the same text, clang reads that once.
Back ends of another architecture are checked too, if its cross compiler is installed.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kembench_harness.build import selection, toolchain
from kembench_harness.build.planner import JOINED, Planner
from kembench_harness.catalog import Catalog, architectures, libraries
from kembench_harness.catalog.libraries import OPENSSL
from kembench_harness.job import Compiler

ROOT = Path(__file__).resolve().parents[1]
WARNINGS = ("-Wall", "-Wextra", "-Werror")
# Building this library only for its header would take eight minutes; its adapter is liboqs's.
NOT_BUILT = ("liboqs-r3",)
# Our code includes no header of these, so it compiles without them.
ONLY_LINKED = [name for name in libraries.names() if name != OPENSSL and not libraries.read(name).headers]


def compile_lines(under: list[Path]) -> dict[tuple[Path, str], tuple[str, ...]]:
    native = toolchain.resolve(Compiler(cc="gcc", cflags="-O2"))
    planner = Planner()
    # Files that are compiled together must stand alone too, and are linted so below.
    steps = [("", step) for step in planner.worker(native).inputs if JOINED not in step.command]
    seen: set[tuple[Path, str, tuple[str, ...]]] = set()
    for found in sorted(Catalog().everything(), key=lambda found: bool(found.provider)):
        backend = found.backend if found.features else ""
        cross = f"{architectures.of(found.features)}-linux-gnu-gcc"
        chain = native
        if architectures.of(found.features) != native.architecture and shutil.which(cross):
            chain = toolchain.resolve(Compiler(cc=cross, cflags="-O2"))
        new = {(source, backend, found.optional_features) for source in found.sources} - seen
        asked = any(source.is_relative_to(path) for source, *_ in new for path in under)
        # Planning builds the library that a back end needs, which can take minutes.
        if found.provider in ONLY_LINKED:
            found = found.model_copy(update={"provider": ""})
        # Code for a feature that this CPU lacks still compiles.
        ours = not found.provider and architectures.of(found.features) == chain.architecture
        if asked and found.provider not in NOT_BUILT and (ours or not selection.unavailable(found, chain)):
            seen |= new
            for optional in dict.fromkeys([(), architectures.optional(found)]):
                plan = planner.plan(architectures.requiring(found, optional), chain, print)
                steps += [(" ".join([backend, *optional]), step) for step in plan.step.inputs]
    lines: dict[tuple[Path, str], tuple[str, ...]] = {}
    for backend, step in steps:
        lines.setdefault((Path(step.command[-1]), backend), step.command[:-2])

    # Support code and test programs stand alone, or say what they need in a compile_flags.txt above them.
    # Fixtures stay as they were made, and some are wrong on purpose.
    question = ["git", "ls-files", "*.c", ":!*/fixtures/*"]
    listed = subprocess.run(question, cwd=ROOT, capture_output=True, text=True, check=True)
    covered = {source for source, _ in lines}
    for source in (ROOT / name for name in listed.stdout.splitlines()):
        if source in covered or not any(map(source.is_relative_to, under)):
            continue
        if source.is_relative_to(ROOT / "implementations"):
            print(f"not linted, since it cannot be built here: {source.relative_to(ROOT)}")
            continue
        files = (folder / "compile_flags.txt" for folder in source.parents if folder.is_relative_to(ROOT))
        flags = next((file.read_text().split() for file in files if file.exists()), [])
        lines[source, ""] = ("gcc", "-O2", *flags, "-Iimplementations", "-Iharness/driver/include")
    return lines


def lint(source: Path, line: tuple[str, ...], first_lines: dict[bytes, tuple[str, ...]]) -> str:
    """`first_lines` has the line under which clang has read each preprocessed text."""
    gcc, *flags = line
    targeted = flags if gcc == "gcc" else [f"--target={gcc.removesuffix('-gcc')}", *flags]
    text = subprocess.run(["clang", *targeted, "-E", str(source)], cwd=ROOT, capture_output=True, check=False)
    key = hashlib.sha256(f"{gcc} {source}".encode() + text.stdout + text.stderr).digest()
    # The warnings of gcc depend on the code that it generates, and so on the back end's features.
    commands = [[gcc, *flags, *WARNINGS, "-c", str(source), "-o", os.devnull]]
    if first_lines.setdefault(key, line) is line:
        commands += [
            ["clang", *targeted, *WARNINGS, "-fsyntax-only", str(source)],
            ["clang-tidy", "--quiet", f"--header-filter=^{ROOT}/[a-z]", str(source), "--", *targeted],
        ]
    for command in commands:
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
        if done.returncode:
            return f"{command[0]} on {source.relative_to(ROOT)}:\n{done.stdout}{done.stderr}"
    return ""


def main() -> int:
    """Arguments narrow the files to those under the given paths."""
    under = [Path(argument).resolve() for argument in sys.argv[1:]] or [ROOT]
    lines = [
        (source, line)
        for (source, _), line in compile_lines(under).items()
        if source.suffix != ".S" and any(map(source.is_relative_to, under))
    ]
    first_lines: dict[bytes, tuple[str, ...]] = {}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        faults = [fault for fault in threads.map(lambda line: lint(*line, first_lines), lines) if fault]
    print(*faults, f"{len(lines)} C compilations linted, {len(faults)} with faults", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())

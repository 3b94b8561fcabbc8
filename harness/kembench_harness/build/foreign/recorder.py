"""Stands in for the compiler in a project's build. It is a script, run confined and without packages.

Each output gets a mark for every source in it. Marks survive renaming, archiving and linking, so the
inputs of a link tell what it holds. In a dry run an output is only its marks, and nothing is compiled.
"""

# It starts once for each file, and pathlib would double that time.
# ruff: noqa: PTH100, PTH101, PTH109, PTH113, PTH118, PTH119, PTH120, PTH123, PTH204, PTH208

import os
import sys

MARK = b"kembench-source:"
SOURCES = (".c", ".s", ".S", ".cc", ".cpp", ".cxx")
NO_OBJECT = {"-E", "-M", "-MM", "-S", "-fsyntax-only"}
NAMES_NO_INPUT = {"-o", "-include", "-imacros", "-MF", "-MT", "-MQ"}
PROBES = ("/CMakeTmp", "/CMakeScratch", "/CompilerId", "/meson-private", "/conftest")


def marks(path: str) -> list[str]:
    """Returns the marks in an object, a library or a thin archive's members."""
    with open(path, "rb") as file:
        data = file.read()
    if data.startswith(b"!<thin>"):
        names = (
            os.fsdecode(line.rpartition(b"`")[2][:-1]) for line in data.split(b"\n") if line[-1:] == b"/"
        )
        members = (os.path.join(os.path.dirname(path), name) for name in names)
        return [mark for member in members if os.path.isfile(member) for mark in marks(member)]
    return [os.fsdecode(part[:40].partition(b"\n")[0]) for part in data.split(MARK)[1:]]


def _expanded(words: list[str]) -> list[str]:
    found = []
    for word in words:
        if word.startswith("@") and os.path.isfile(word[1:]):
            import shlex

            with open(word[1:], errors="surrogateescape") as file:
                found += shlex.split(file.read())
        else:
            found.append(word)
    return found


def _values(words: list[str], option: str) -> list[str]:
    pairs = zip(words, [*words[1:], ""], strict=True)
    return [word[2:] or following for word, following in pairs if word.startswith(option)]


def _linked(words: list[str], files: list[str]) -> list[str]:
    named = [
        os.path.join(folder, name[1:] if name.startswith(":") else f"lib{name}{suffix}")
        for name in _values(words, "-l")
        for folder in _values(words, "-L")
        for suffix in (".so", ".a")
    ]
    inputs = [*(name for name in files if not name.endswith(SOURCES)), *filter(os.path.isfile, named)]
    return list(dict.fromkeys(mark for name in inputs for mark in marks(name)))


def main(notes: str, copy: str, mode: str, search_path: str, compiler: str, *given: str) -> int:
    environment = {**os.environ, "PATH": search_path}
    words = _expanded(list(given))
    assembler = os.path.basename(compiler) == "as"
    places = [
        place
        for place, word in enumerate(words)
        if words[place - 1] not in NAMES_NO_INPUT and not word.startswith("-") and os.path.isfile(word)
    ]
    sources = {place: words[place] for place in places if words[place].endswith(SOURCES)}
    links = "-c" not in words and not assembler
    linked = _linked(words, [words[place] for place in places]) if links else []
    output = next(reversed(_values(words, "-o")), "a.out" if links else "")
    paths = [os.path.abspath(name) for name in (output, *sources.values())]
    probe = any(not path.startswith(copy) or any(part in path for part in PROBES) for path in paths)
    if probe or NO_OBJECT & set(words) or not (sources or linked):
        os.execve(compiler, [compiler, *given], environment)

    # A source that the build wrote may be its test of the compiler, which needs a true answer.
    written = [
        name for name in sources.values() if os.path.getmtime(name) >= os.path.getmtime(f"{notes}/start")
    ]
    dry = mode == "dry" and (linked or len(written) < len(sources))
    if not dry:
        lenient = [] if assembler else ["-w", "-fcommon"]
        if status := os.spawnve(os.P_WAIT, compiler, [compiler, *given, *lenient], environment):
            return status
    call = f"{len(os.listdir(notes)):06}-{os.getpid()}"
    own = {place: f"{call}.{place}" for place in sources}
    if output:
        outputs = {output: [*own.values(), *linked]}
    else:
        outputs = {os.path.basename(sources[at]).rpartition(".")[0] + ".o": [own[at]] for at in sources}
    for name, held in outputs.items():
        with open(name, "wb" if dry else "ab") as file:
            file.write(os.fsencode(f"#!/bin/sh\n: >'{notes}/ran'\n") if dry else b"")
            file.write(b"".join(b"#" + MARK + os.fsencode(mark) + b"\n" for mark in held))
        if links:
            os.chmod(name, 0o755)
    kind = "link" if links else "object"
    fields = [os.getcwd(), compiler, kind, next(iter(outputs)), " ".join([*own.values(), *linked]), *words]
    with open(f"{notes}/{call}.call", "wb") as file:
        file.write(os.fsencode("\0".join(fields)))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

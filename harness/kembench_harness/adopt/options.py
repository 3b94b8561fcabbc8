"""Reads which settings a project's build offers, such as `make SET=3` or `cmake -DARCH=x86_64`."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from kembench_harness.catalog.foreign import conventions, files

MAX_VALUES = 24
# These choose the machine, the tools or a way to debug, and never the KEM.
UNRELATED = re.compile(
    r"(^|_)(OS|UNAME\w*|CC|CXX|AR|COMPILER|HOST|CROSS|MAKE\w*|V|Q|SHELL|\w*FLAGS|DIR|PREFIX|STANDARD|BUILD_TYPE)($|_)"
    r"|DEBUG|VERBOSE|SANITI|[AMT]SAN|UBSAN|COVERAGE|PROFIL|VALGRIND|TEST|CYCLES|INSTALL",
    re.I,
)
SPEEDS = re.compile(r"AVX|SIMD|NATIVE|SSE|ASM|OPTIMI[SZ]|AES_?NI", re.I)
VALUE = r"[\w.+-]+"
COMPARED = re.compile(
    rf"^[ \t]*(?:else\s+)?ifn?eq\s*[(\"']\s*\"?\$[({{](\w+)[)}}][\"']?\s*,?\s*[\"']?({VALUE})", re.M
)
ASSIGNED = re.compile(
    r"^[ \t]*(#?)[ \t]*(?:export\s+)?(\w+)[ \t]*([?:+]?)=[ \t]*([^#\n]*?)[ \t\r]*(?:#.*)?$", re.M
)


def of(build_file: Path, paths: Sequence[Path]) -> dict[str, list[str]]:
    """Returns each setting with its values, the default first. An empty default leaves it unset."""
    below = [path for path in paths if path.is_relative_to(build_file.parent)]
    if build_file.name in files.MAKEFILES:
        found = _make("\n".join(map(files.text_of, _included(build_file, below))))
    elif build_file.name == "CMakeLists.txt":
        lists = [path for path in below if path.name == build_file.name or path.suffix == ".cmake"]
        found = _cmake(re.sub(r"#.*", "", "\n".join(map(files.text_of, lists))), build_file.parent)
    else:
        found = _meson("".join(files.text_of(build_file.with_name(name)) for name in files.MESON_OPTIONS))
    found = {name: list(dict.fromkeys(values))[:MAX_VALUES] for name, values in found.items()}
    return {name: values for name, values in found.items() if any(values[1:]) and not UNRELATED.search(name)}


def _included(makefile: Path, paths: Iterable[Path]) -> list[Path]:
    named = " ".join(re.findall(r"^[ \t]*-?include\s+(.*)", files.text_of(makefile), re.M))
    wanted = {makefile.parent / name for name in named.split()}
    return [makefile, *(path for path in paths if path in wanted)]


def _make(text: str) -> dict[str, list[str]]:
    """A setting has at most one plain default, and other values in its conditions or in comments."""
    defaults: dict[str, list[str]] = {}
    others: dict[str, list[str]] = {}
    for comment, name, kind, value in ASSIGNED.findall(text):
        (others if comment else defaults).setdefault(name, []).append("$" if kind == "+" else value)
    for name, value in COMPARED.findall(text):
        opposite = {"0": "1", "1": "0"}.get(value, value) if name in defaults else value
        others.setdefault(name, []).extend([value, opposite])
    found = {}
    for name, values in others.items():
        default = set(defaults.get(name, [""]))
        if (
            len(default) == 1
            and re.fullmatch(f"({VALUE})?", min(default))
            and re.search(rf"\$[({{]{name}\b", text)
        ):
            found[name] = [*default, *(value for value in values if re.fullmatch(VALUE, value))]
    return found


def _cmake(text: str, folder: Path) -> dict[str, list[str]]:
    found = {}
    for name, values in re.findall(
        r"(?i)set_property\s*\(\s*CACHE\s+(\w+)\s+PROPERTY\s+STRINGS([^)$]*)\)", text
    ):
        found[name] = [
            *re.findall(rf'(?i)\bset\s*\(\s*{name}\s+"?({VALUE})', text)[:1],
            *re.findall(VALUE, values),
        ]
    for name, value in re.findall(r'(?i)\boption\s*\(\s*(\w+)\s+"[^"]*"\s*(\w*)\s*\)', text):
        if SPEEDS.search(name):
            found[name] = ["ON", "OFF"] if value.upper() in ("ON", "TRUE", "1") else ["OFF", "ON"]
    # A variable that nothing sets, and that names a folder, asks for one of the folders that are there.
    for above, name in re.findall(r"SOURCE_DIR\}/([\w/-]+)/\$\{(\w+)\}", text):
        if name not in found and not re.search(rf"(?<!if)\(\s*{name}\b", text):
            places = sorted(path.name for path in (folder / above).glob("*") if path.is_dir())
            if values := [place for place in places if not conventions.PARTS.fullmatch(place)]:
                found[name] = ["", *values]
    return found


def _meson(text: str) -> dict[str, list[str]]:
    found = {}
    for name, rest in re.findall(r"option\s*\(\s*'([\w-]+)'([^)]*)\)", text):
        default = re.findall(rf"value\s*:\s*'?({VALUE})", rest)
        if choices := re.search(r"choices\s*:\s*\[([^]]*)\]", rest):
            found[name] = [*default, *re.findall(VALUE, choices[1])]
        elif "boolean" in rest and SPEEDS.search(name):
            found[name] = [*default, "true", "false"]
    return found

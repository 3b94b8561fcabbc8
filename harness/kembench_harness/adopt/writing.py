"""Writes the manifest for what was found in a project, and the files that go with it."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import tomlkit

from kembench_harness.adopt.model import Candidate
from kembench_harness.adopt.project import Project
from kembench_harness.catalog.foreign import commands, files

WIDTH = 110
HEAD = """\
# Written by `kembench adopt`. Paths start at this file.
format = 1
name = "{set}"

# To have changed ciphertexts checked, state its claim:
# security = "IND-CCA2"
"""


def folder(project: Project, found: Sequence[Candidate], out: Path) -> dict[str, str | Path]:
    """Returns the content of each file that belongs in `out`, by its name."""
    written: dict[str, str | Path] = {}
    builds = {}
    for one in found:
        keys = dict(one.keys)
        if link := one.recipe.link:
            name = f"commands/{one.variant}.{one.backend}.json"
            listed = [command.moved(partial(_kept, one, project, out)) for command in link.commands]
            written[name] = commands.text(listed, out / "commands")
            keys["compile_commands"] = out / name
        if generated := one.recipe.generated:
            kept = (path for path in generated.rglob("*") if path.is_file())
            written |= {str(_kept(one, project, Path(), path)): path for path in kept}
            keys["header"] = keys.get("header") and _kept(one, project, out, keys["header"])
        builds[one] = {key: _relative(value, out) for key, value in keys.items() if value}
    if any(one.recipe.line and one.recipe.link for one in found):
        written[f"commands/{commands.STATE}"] = commands.state_text(
            project.files, _decisive(project, found), project.root
        )
    return written | {"manifest.toml": "\n".join(_lines(builds)) + "\n"}


def _kept(one: Candidate, project: Project, out: Path, path: Path) -> Path:
    """Returns where a file that the build wrote is kept. Any other path stays as it is."""
    if not (generated := one.recipe.generated) or not path.is_relative_to(generated):
        return path
    top = os.path.commonpath([project.root, *project.files])
    place = Path("/", path.relative_to(generated))
    return (
        out / "generated" / generated.name[-8:] / place.relative_to(top if place.is_relative_to(top) else "/")
    )


def _decisive(project: Project, found: Sequence[Candidate]) -> set[Path]:
    """Returns the files whose change calls for a new recording. Generated code may come from any file."""
    if not any(one.recipe.generated for one in found):
        return set(filter(files.is_build_file, project.files))
    read = {path for one in found if one.recipe.generated for path in one.read}
    return {path for path in project.files if path not in read and path.suffix != ".md"}


def _relative(value: Any, out: Path) -> Any:
    if isinstance(value, list):
        return [_relative(item, out) for item in value]
    return os.path.relpath(value, out) if isinstance(value, Path) else value


def _common(builds: Iterable[dict[str, Any]], without: Collection[str] = ()) -> dict[str, Any]:
    first, *others = builds
    same = (
        key for key in first if key not in without and all(keys.get(key) == first[key] for keys in others)
    )
    return {key: first[key] for key in same}


def _lines(builds: Mapping[Candidate, dict[str, Any]]) -> Iterator[str]:
    """A key stands once for all the builds that agree on it. A build with a doubt stands in comments."""
    shared = _common(builds.values())
    yield HEAD
    yield from _assignments(shared)
    for variant in dict.fromkeys(one.variant for one in builds):
        members = {one: keys for one, keys in builds.items() if one.variant == variant}
        table, doubt = f"axis.set.{tomlkit.key(variant).as_string()}", next(iter(members)).doubt
        own = _common(members.values(), shared) if len(members) > 1 else {}
        lines = ["", f"[{table}]", *_assignments(own)] if own else []
        for one, keys in members.items():
            lines += ["", f"[{table}.backend.{tomlkit.key(one.backend).as_string()}]"]
            lines += _assignments(_common([keys], shared | own))
            if "header" not in keys and "sizes" not in keys["entries"]:
                lines.append("sizes = { pk = 1, sk = 1, ct = 1, ss = 1 }  # FILL IN")
        if doubt:
            yield from ("", f"# Not taken, since {doubt}.")
            lines = [f"# {line}".rstrip() for line in "\n".join(lines[1:]).splitlines()]
        yield from lines


def _assignments(keys: dict[str, Any]) -> Iterator[str]:
    for key, value in keys.items():
        item: Any = tomlkit.inline_table() if isinstance(value, dict) else tomlkit.item(value)
        if isinstance(value, dict):
            item.update(value)
        elif isinstance(value, list):
            item.multiline(len(item.as_string()) > WIDTH)
        yield f"{key} = {item.as_string()}"

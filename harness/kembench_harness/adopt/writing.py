"""Writes the manifest for a project, and tries to build the first of its variants."""

import os
import shlex
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit

from kembench_harness.adopt import capture, proposal
from kembench_harness.adopt.proposal import Proposal
from kembench_harness.build import selection, stage, toolchain
from kembench_harness.catalog import Catalog
from kembench_harness.job import Compiler, Job, Selection
from kembench_harness.progress import Progress
from kembench_results.atomic import drafted
from kembench_results.errors import KembenchError, UsageError

MAX_MACROS = 60


@dataclass(frozen=True)
class Adopted:
    """`trouble` says why the first build failed, and what to do; it is empty if that build linked."""

    manifest: Path
    names: list[str]
    remarks: list[str]
    trouble: str


def adopt(project: Path, out: Path | None, build: str, force: bool, progress: Progress) -> Adopted:
    """`build` is a shell command that makes the project. Nothing is written inside `project` unasked."""
    if not project.is_dir():
        raise UsageError(f"{project}: no such folder")
    root, here = project.resolve(), Path.cwd()
    out = (
        out or (root.parent if here.is_relative_to(root) else here) / f"kembench-{proposal.slug(root.name)}"
    ).resolve()
    manifest = out / "manifest.toml"
    if manifest.exists() and not force:
        raise KembenchError(f"{manifest} exists; --force replaces it, and --out names another folder")
    remarks = []
    if build:
        recorded, status = capture.record(root, build, out)
        if status:
            remarks.append(f"The build ended with status {status}; what it compiled until then is used.")
    found = recorded if build else next(iter(_existing_commands(root)), None)
    taken = {one.variant for one in Catalog().everything()}
    proposed = proposal.propose(root, toolchain.resolve(Compiler()).command, found, taken)
    with drafted(manifest) as draft:
        draft.write_text(_text(proposed, out))
    names = [f"{one.name}/{one.backend}" for one in proposed.builds]
    trouble = _tried(out, names, progress)
    if trouble and not found:
        trouble += _advice(root, proposed)
    return Adopted(manifest, names, [*remarks, *proposed.remarks], trouble)


def _existing_commands(root: Path) -> list[Path]:
    return [*root.glob("compile_commands.json"), *sorted(root.glob("*/compile_commands.json"))]


def _tried(out: Path, names: list[str], progress: Progress) -> str:
    job = Job(paths=(out,), selections=(Selection(selectors=tuple(names)),))
    subjects = selection.select(job)
    [built] = stage.build([next((one for one in subjects if not one.failure), subjects[0])], progress)
    return f"{built.name}: {built.reason}" if built.failure else ""


def _advice(root: Path, proposed: Proposal) -> str:
    advice = (
        "\nThe manifest lists the macros that the code tests; `defines` sets them." if proposed.macros else ""
    )
    home = proposed.builds[0].kem.home
    for folder in (f for f in (home, *home.parents) if f.is_relative_to(root)):
        place = shlex.quote(str(folder.relative_to(root)))
        lines = {
            "Makefile": f"make -C {place}",
            "CMakeLists.txt": f"cmake -S {place} -B made && cmake --build made",
        }
        if line := next((line for name, line in lines.items() if (folder / name).is_file()), None):
            again = shlex.join(["kembench", "adopt", str(root), "--force", "--build", line])
            return f"{advice}\nOr let its own build, run in a copy, show the files and flags:\n  {again}"
    return advice


def _text(proposed: Proposal, out: Path) -> str:
    """A key on which all builds agree stands once, at the top."""
    builds = [
        {key: _relative(value, out) for key, value in one.keys.items() if value or key == "known_answers"}
        for one in proposed.builds
    ]
    shared = {
        key: value for key, value in builds[0].items() if all(keys.get(key) == value for keys in builds)
    }
    lines = ["# Written by `kembench adopt`. Paths start at this file.", "format = 1", 'name = "{set}"']
    lines += [*_assignments(shared), "", "# To have changed ciphertexts checked, state its claim:"]
    lines.append('# security = "IND-CCA2"')
    if proposed.macros:
        tested = (
            f"Its code tests these macros, which nothing defines: {' '.join(proposed.macros[:MAX_MACROS])}"
        )
        lines += ["", *textwrap.wrap(tested, 110, initial_indent="# ", subsequent_indent="# ")]
        if "defines" not in shared:
            lines.append("# defines = { NAME = 1 }")
    for one, keys in zip(proposed.builds, builds, strict=True):
        table = ".".join(
            tomlkit.key(part).as_string() for part in ("axis", "set", one.name, "backend", one.backend)
        )
        lines += ["", f"[{table}]", *_assignments({k: value for k, value in keys.items() if k not in shared})]
    return "\n".join(lines) + "\n"


def _relative(value: Any, out: Path) -> Any:
    if isinstance(value, list):
        return [_relative(item, out) for item in value]
    return os.path.relpath(value, out) if isinstance(value, Path) else value


def _assignments(keys: dict[str, Any]) -> list[str]:
    lines = []
    for key, value in keys.items():
        if isinstance(value, dict):
            table = tomlkit.inline_table()
            table.update(value)
            lines.append(f"{key} = {table.as_string()}")
        else:
            lines.append(f"{key} = {tomlkit.item(value).as_string()}")
    return lines

"""Starts a variant from an existing one."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit

from kembench_harness.catalog import manifest
from kembench_harness.catalog.includes import Scanner
from kembench_harness.catalog.index import Catalog
from kembench_harness.catalog.manifest import Implementation, Keys
from kembench_results.atomic import drafted
from kembench_results.errors import UsageError

DIGEST_KEYS = ("kat1_sha256", "kat3_tampered_sha256", "kat_fields")
NOT_INHERITED = {*DIGEST_KEYS, "title", "baseline", "default", "directory"}


def scaffold(name: str, template: str, parent: Path) -> Path:
    """Copies the template's own code, and refers to the code that it shares with other families."""
    if not re.fullmatch(manifest.NAME, name):
        raise UsageError(f"{name!r} is not a name: use lower-case letters, digits and . _ + -")
    catalog, folder = Catalog(), parent / name
    if any(found.variant == name for found in catalog.everything()):
        raise UsageError(f"there is a variant named {name} already")
    if folder.exists():
        raise UsageError(f"{folder} exists already")
    backends = [found for found in catalog.matching(template) if not found.provider and not found.origin]
    if len({found.variant for found in backends}) != 1:
        raise UsageError(f"--from {template}: name one variant whose sources are in the tree")
    copies = _own_files(backends)
    with drafted(folder) as draft:
        draft.mkdir()
        for source, place in copies.items():
            (draft / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, draft / place)
        (draft / "manifest.toml").write_text(_manifest(name, backends, copies))
    return folder


def _own_files(backends: Sequence[Implementation]) -> dict[Path, Path]:
    """The family's files and the source of the KEM's entry points, each with its place in the copy."""
    home, scanner = backends[0].manifests[0].parent, Scanner()
    copies: dict[Path, Path] = {}
    for found in backends:
        for source in found.sources:
            reach = scanner.closure(source, (*found.include_dirs, found.root)).files
            if source.is_relative_to(home):
                copies |= {file: file.relative_to(home) for file in reach if file.is_relative_to(home)}
            elif re.search(rb"^int crypto_kem_enc\(", source.read_bytes(), re.M):
                copies[source] = Path(source.name)
    return copies


def _manifest(name: str, backends: Sequence[Implementation], copies: dict[Path, Path]) -> str:
    root = backends[0].root

    def place(path: Path) -> str:
        return str(copies.get(path) or os.path.relpath(path, root))

    # Headers that a copied file found beside itself, and that were not copied.
    beside = {
        source.parent
        for source in copies
        for header in re.findall(r'#include "([^"]+)"', source.read_text())
        if (path := manifest.normalized(source.parent / header)).is_file() and path not in copies
    }
    layers = []
    for found in backends:
        keys = found.model_dump(include=Keys.model_fields.keys() - NOT_INHERITED, exclude_defaults=True)
        keys["sources"] = [place(source) for source in found.sources]
        if folders := [*found.include_dirs, *sorted(beside)]:
            keys["include_dirs"] = [os.path.relpath(folder, root) for folder in folders]
        layers.append(keys)
    first = layers[0]
    shared = {key: value for key, value in first.items() if all(one.get(key) == value for one in layers)}
    shared["sources"] = [one for one in first["sources"] if all(one in keys["sources"] for keys in layers)]
    if defines := dict(
        one for one in backends[0].defines.items() if all(one in b.defines.items() for b in backends)
    ):
        shared["defines"] = defines
    lines = [
        "# Paths are looked up beside this file, then in implementations/. Keep the claims true as you edit.",
        as_toml({"format": 1, "name": name, "baseline": backends[0].variant} | shared),
    ]
    for found, keys in zip(backends, layers, strict=True):
        own = {key: value for key, value in keys.items() if key not in shared}
        if sources := [source for source in keys["sources"] if source not in shared["sources"]]:
            own["sources"] = sources
        if further := {macro: value for macro, value in found.defines.items() if macro not in defines}:
            own["defines"] = further
        lines.append(f"[backend.{found.backend}]\n{as_toml(own)}")
    return "\n".join(lines)


def as_toml(keys: dict[str, Any]) -> str:
    """One line for each key."""
    return tomlkit.dumps({key: inline(value) for key, value in keys.items()})


def inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        return table
    return list(map(inline, value)) if isinstance(value, list | tuple) else value

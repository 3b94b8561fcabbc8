"""Starts a variant from an existing one."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit

from kembench_harness.catalog import manifest
from kembench_harness.catalog.index import Catalog
from kembench_harness.catalog.manifest import Implementation, Keys
from kembench_results import owned
from kembench_results.errors import UsageError

DIGEST_KEYS = ("kat1_sha256", "kat3_tampered_sha256", "kat_fields")
CLAIM_KEYS = ("security", "claimed")
NOT_INHERITED = {
    *DIGEST_KEYS,
    *CLAIM_KEYS,
    "title",
    "baseline",
    "parent",
    "default",
    "directory",
    "estimates",
}
COMMENT = """\
# Paths are looked up beside this file, then in implementations/. Keep the other keys true as you edit.
# Its parent's claim is shown while it gives the same bytes. Then it is unproven, until you set `security`."""


def scaffold(name: str, template: str, parent: Path) -> Path:
    """Copies the template's own code, and includes the fragments of the code that families share."""
    if not re.fullmatch(manifest.NAME, name):
        raise UsageError(f"{name!r} is not a name: use lower-case letters, digits and . _ + -")
    catalog, folder = Catalog(), parent / name
    if any(found.variant == name for found in catalog.everything()):
        raise UsageError(f"there is a variant named {name} already")
    if folder.exists():
        raise UsageError(f"{folder} exists already")
    matches = catalog.matching(template.partition("/")[0])
    backends = [found for found in matches if not found.provider and not found.origin]
    if len({found.variant for found in backends}) != 1:
        raise UsageError(f"--from {template}: name one variant whose sources are in the tree")
    copies = _own_files(backends)
    files: dict[str, Path | str] = {place: source for source, place in copies.items()}
    owned.write_folder(folder, files | {"manifest.toml": _manifest(name, backends, copies)}, "new")
    return folder


def _own_files(backends: Sequence[Implementation]) -> dict[Path, str]:
    """Returns the family's files and the source of the entry points, each with its place in the copy."""
    home = backends[0].manifests[0].parent
    sources = dict.fromkeys(source for found in backends for source in found.sources)
    own = [source for source in sources if source.is_relative_to(home)]
    headers = sorted({header for source in own for header in source.parent.glob("*.h")})
    entries = [path for path in sources if re.search(rb"^int crypto_kem_enc\(", path.read_bytes(), re.M)]
    return {path: path.name for path in entries} | {p: str(p.relative_to(home)) for p in (*own, *headers)}


def _fragments(backends: Sequence[Implementation], copies: Mapping[Path, str]) -> list[Path]:
    """Returns the outermost fragments that bring only shared code. Members and claims are spelled out."""
    root, brought = backends[0].root, {}
    for path in backends[0].manifests[1:]:
        builds = [manifest.of_fragments([path], found.backend, root)[0] for found in backends]
        sources = {source for one in builds for source in one.sources}
        if sources and sources.isdisjoint(copies) and not (builds[0].members or builds[0].security):
            brought[path] = set(builds[0].manifests) - {path}
    return [path for path in brought if not any(path in inner for inner in brought.values())]


def _manifest(name: str, backends: Sequence[Implementation], copies: Mapping[Path, str]) -> str:
    first, fragments = backends[0], _fragments(backends, copies)

    def place(path: Path) -> str:
        return copies.get(path) or os.path.relpath(path, first.root)

    # Headers that a copied file found beside itself, and that were not copied.
    beside = {
        source.parent
        for source in copies
        for header in re.findall(r'#include "([^"]+)"', source.read_text())
        if (path := manifest.normalized(source.parent / header)).is_file() and path not in copies
    }

    def keys_of(found: Implementation, folders: Sequence[Path] = ()) -> dict[str, Any]:
        keys = found.model_dump(include=Keys.model_fields.keys() - NOT_INHERITED, exclude_defaults=True)
        if "LATTICE_RANK" in found.defines:
            # They follow from the parameters, which the copy may change.
            keys.pop("sizes", None)
        keys["sources"] = tuple(map(place, found.sources))
        return keys | {"include_dirs": tuple(map(place, (*found.include_dirs, *folders)))}

    layers: dict[str, dict[str, Any]] = {}
    defined = {}
    for found in backends:
        included, defined[found.backend] = manifest.of_fragments(fragments, found.backend, first.root)
        layers[found.backend] = _without(keys_of(found, sorted(beside)), keys_of(included))
    shared = layers[first.backend]
    for keys in layers.values():
        shared = _without(shared, _without(shared, keys))
    claim = first.model_dump(include={*CLAIM_KEYS, "kat3_tampered_sha256"}, exclude_defaults=True)
    head = {"format": 1, "name": name, "baseline": first.variant, "parent": {"name": first.variant, **claim}}
    lines = [COMMENT, as_toml(head | _without({"include": tuple(map(place, fragments))}, {}) | shared)]
    for backend, keys in layers.items():
        # An empty table shows where a back end's own keys go.
        if (own := _without(keys, shared)) or not defined[backend] or backend == first.backend:
            lines.append(f"[backend.{backend}]\n{as_toml(own)}")
    return "\n".join(lines)


def _without(keys: Mapping[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any]:
    """Returns what a layer must add to `earlier` to give `keys`."""
    added = {}
    for key, value in keys.items():
        if isinstance(value, dict):
            value = {name: item for name, item in value.items() if earlier.get(key, {}).get(name) != item}
        elif isinstance(value, tuple):
            value = tuple(item for item in value if item not in earlier.get(key, ()))
        elif value == earlier.get(key):
            continue
        if value not in ({}, ()):
            added[key] = value
    return added


def as_toml(keys: dict[str, Any]) -> str:
    """Returns TOML with one line for each key."""
    return tomlkit.dumps({key: inline(value) for key, value in keys.items()})


def inline(value: Any) -> Any:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        return table
    return list(map(inline, value)) if isinstance(value, list | tuple) else value

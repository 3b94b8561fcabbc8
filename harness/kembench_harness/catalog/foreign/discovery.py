"""Finds the directories under `--path` that have no manifest, and names them."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from kembench_harness.catalog.foreign import conventions, files
from kembench_harness.catalog.manifest import Implementation, normalized
from kembench_harness.catalog.origin import Origin, ProjectKeys
from kembench_results.errors import KembenchError, UsageError

MAX_FOLDERS = 100_000
# Any build may name files of vectors.
PROJECT_KEYS = ProjectKeys.model_fields.keys() - {"known_answers"}


def discover(paths: Sequence[Path], root: Path, known: Sequence[Implementation]) -> list[Implementation]:
    """Returns the KEMs in folders without a manifest, each named after its convention and scheme."""
    claimed = {folder for found in known for folder in _claimed(found)}
    folders = dict.fromkeys(folder for path in paths for folder in _walk(path.resolve()))
    taken = {found.variant for found in known}
    likes = {found.kat1_sha256: found.variant for found in known if found.kat1_sha256 and not found.origin}
    variants: dict[tuple[Path, str], str] = {}
    backends: dict[str, set[str]] = {}
    named = []
    recognised = [one for folder in folders if folder not in claimed for one in conventions.recognise(folder)]
    names = _variant_names(recognised)
    for found in recognised:
        if (found.home, found.scheme) not in variants:
            variants[found.home, found.scheme] = _fresh(names[found.home, found.scheme], taken)
        variant = variants[found.home, found.scheme]
        if found.origin["convention"] in ("nist", "pq-crystals"):
            found.origin["build_file"] = _build_file(found.origin["folder"], paths)
        origin = Origin(scheme=found.scheme, likes=likes, **found.origin)
        named.append(
            Implementation(
                variant=variant,
                backend=_fresh(found.backend, backends.setdefault(variant, set())),
                manifests=(origin.folder / "api.h",),
                root=root,
                origin=origin,
                baseline=likes.get(found.keys.get("kat1_sha256", ""), ""),
                **found.keys,
            )
        )
    # The first back end is the yardstick of the others.
    return sorted(named, key=lambda one: (one.variant, one.backend not in ("ref", "clean"), one.backend))


def _variant_names(recognised: Sequence[conventions.Found]) -> dict[tuple[Path, str], str]:
    """Returns a name for each scheme's folder. NIST's namesakes end with what their paths differ in."""
    homes: dict[str, dict[tuple[Path, str], None]] = {}
    for found in recognised:
        homes.setdefault(f"{found.origin['convention']}-{found.scheme}", {})[found.home, found.scheme] = None
    names: dict[tuple[Path, str], str] = {}
    for name, keys in homes.items():
        paths = [set(home.parts) for home, _ in keys]
        shared = set.intersection(*paths) if name.startswith("nist-") else set.union(*paths)
        names |= {
            key: "-".join([name, *(part.replace("_", "-") for part in key[0].parts if part not in shared)])
            for key in keys
        }
    return names


def _build_file(folder: Path, paths: Sequence[Path]) -> Path | None:
    """Returns the folder's build file, or the nearest above it in its repository or under `paths`."""
    tops = [
        *(path.resolve() for path in paths),
        *(one for one in folder.parents[:4] if (one / ".git").exists()),
    ]
    own = folder.parent if conventions.PARTS.fullmatch(folder.name) else folder
    places = (
        place for place in (folder, *folder.parents) if place == own or any(map(place.is_relative_to, tops))
    )
    return next((path for place in places for path in conventions.build_files(place)), None)


def _claimed(found: Implementation) -> list[Path]:
    """Returns the folders that a manifest speaks for."""
    if not (origin := found.origin):
        return []
    return [origin.folder, (origin.folder / origin.header).parent, *found.include_dirs]


def complete(found: Implementation) -> Implementation:
    """Gives an origin to a manifest that describes another project. What the manifest says wins."""
    if not found.directory and not found.model_fields_set & PROJECT_KEYS:
        return found
    manifest = found.manifests[0]
    if found.directory and not found.directory.is_dir():
        raise KembenchError(f"{manifest}: directory {found.directory} does not exist")
    built = found.compile_commands or found.library or found.build
    sets = conventions.recognise(found.directory) if found.directory and not (built or found.header) else []
    if read := next((one for one in sets if one.origin.get("preferred", True)), None):
        keys = {key: value for key, value in read.keys.items() if key not in found.model_fields_set}
        keys["defines"] = read.keys.get("defines", {}) | found.defines
        origin = Origin(scheme=read.scheme, **read.origin)
    elif (
        found.header
        or found.sizes
        or "sizes" in found.entries
        or (found.directory and (found.directory / "api.h").is_file())
    ):
        keys, origin = {}, _project(found)
    else:
        raise KembenchError(
            f"{manifest}: {found.directory or 'it'} holds no api.h of a KEM; give `header` or `sizes`, "
            "or let `kembench adopt` write the manifest"
        )
    if "known_answers" in found.model_fields_set:
        named = tuple(normalized(manifest.parent / name) for name in found.known_answers)
        origin = origin.model_copy(update={"responses": named})
    return found.model_copy(update=keys | {"origin": origin})


def _project(found: Implementation) -> Origin:
    beside = found.manifests[0].parent
    commands = normalized(beside / found.compile_commands) if found.compile_commands else None
    return Origin(
        convention="project",
        scheme=found.variant,
        folder=found.directory or beside,
        parts=() if commands or found.library or found.build or not found.directory else None,
        header=str(normalized(beside / found.header))
        if found.header
        else ""
        if found.sizes or "sizes" in found.entries
        else "api.h",
        note=conventions.unused_meta(normalized(beside / found.header).parent) if found.header else "",
        commands=commands,
        build_inputs=tuple(normalized(beside / name) for name in found.build_inputs),
        archives=tuple(normalized(beside / name) for name in found.library),
    )


def _walk(top: Path) -> Iterator[Path]:
    for visited, (here, folders, names) in enumerate(files.walk(top)):
        if visited == MAX_FOLDERS:
            raise UsageError(f"--path {top}: holds more than the limit of {MAX_FOLDERS:,} folders")
        if "manifest.toml" in names:
            folders.clear()
        elif "api.h" in names:
            yield here


def _fresh(name: str, taken: set[str]) -> str:
    slug = re.sub(r"[^a-z0-9._+-]+", "-", name.lower()).strip("-._+")[:90] or "unnamed"
    fresh = next(one for n in count(1) if (one := slug if n == 1 else f"{slug}-{n}") not in taken)
    taken.add(fresh)
    return fresh

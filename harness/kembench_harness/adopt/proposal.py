"""Turns what was found in a project into variants, back ends and their keys."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kembench_harness.adopt import sets
from kembench_harness.adopt.sets import ParameterSet
from kembench_harness.adopt.survey import Kem, Survey
from kembench_harness.build.foreign import symbols
from kembench_harness.catalog.foreign import commands, conventions, files, rsp_files
from kembench_harness.catalog.foreign.rsp_files import bare
from kembench_harness.catalog.origin import ENTRY_POINTS
from kembench_results.errors import KembenchError

MAX_KEMS = 100
LIBRARY = re.compile(r"lib.*\.(a|so)")


@dataclass
class Proposed:
    """One back end of one variant. `keys` hold absolute paths."""

    kem: Kem
    chosen: ParameterSet
    name: str
    backend: str
    keys: dict[str, Any]


@dataclass
class Proposal:
    builds: list[Proposed] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    # Those that its code tests and nothing defines.
    macros: list[str] = field(default_factory=list)


def slug(name: str) -> str:
    return re.sub(r"[^a-z0-9.+]+", "-", name.lower()).strip("-.+")[:45] or "kem"


def propose(root: Path, compiler: Sequence[str], recorded: Path | None, taken: Collection[str]) -> Proposal:
    survey = Survey(root)
    everyone = survey.kems()
    if not everyone:
        raise KembenchError(_nothing(survey))
    if len(everyone) > MAX_KEMS:
        raise KembenchError(
            f"{root} holds {len(everyone)} KEMs, over the limit of {MAX_KEMS}; name one's folder"
        )
    listed = commands.chosen(commands.read(recorded, root), root, (), {}) if recorded else []
    built = [kem for kem in everyone if any(one.source.is_relative_to(kem.home) for one in listed)]
    if recorded and not built:
        raise KembenchError(f"{recorded}: compiles no source of the KEM in {everyone[0].home}")
    # Where sets share their sources, a build may have made only some of them.
    read = {path for one in listed for path in survey.scanner.closure(one.source, one.folders).files}
    told = {kem.home for kem in built if kem.header in read}
    built = [kem for kem in built if kem.header in read or kem.home not in told]
    found = Proposal()
    for kem in {kem.header: kem for kem in built}.values() if built else everyone:
        layout = next(iter(conventions.recognise(kem.header.parent)), None)
        if layout and "Thumb" in str(layout.origin.get("architectures")):
            found.remarks.append(f"{kem.home.relative_to(root)} is left out: it is for a Cortex-M.")
            continue
        given = [one.defines for one in listed if one.source.is_relative_to(kem.home)]
        headers = list(survey.scanner.closure(kem.header, kem.folders).files)
        choices = sets.find(kem, compiler, given, headers)
        for chosen in choices:
            if any("kem_keypair" in word for word in chosen.words) and not symbols.triples(chosen.words):
                why = "it does not declare keypair, enc and dec as three functions"
                found.remarks.append(f"{kem.header.relative_to(root)} is left out: {why}.")
                continue
            keys = _built_by(recorded, root, kem, built) if recorded else _from_sources(survey, kem, layout)
            keys |= _interface(kem, chosen, keys, everyone)
            name = _name(root, kem, chosen, choices, layout)
            backend = "default" if recorded else kem.backend or _backend(survey, kem, layout)
            found.builds.append(Proposed(kem, chosen, name, slug(backend), keys))
        found.macros += [] if recorded else sets.switches(kem.read)
    if not found.builds:
        raise KembenchError(found.remarks[0])
    found.builds = _distinct(found.builds)
    found.remarks += _answers(root, found.builds)
    chosen_macros = {name for one in found.builds for name in one.chosen.defines}
    found.macros = [name for name in dict.fromkeys(found.macros) if name not in chosen_macros]
    for one in found.builds:
        one.name = one.name if bare(one.name).startswith(bare(root.name)) else f"{slug(root.name)}-{one.name}"
        # A manifest replaces the tree's variant of the same name.
        one.name = f"their-{one.name}" if one.name in taken else one.name
    return found


def _nothing(survey: Survey) -> str:
    seen = f"{survey.with_keypair[0]} has a keypair, but " if survey.with_keypair else ""
    return (
        f"{seen}no header in {survey.root} gives a KEM's four sizes under names such as "
        "CRYPTO_PUBLICKEYBYTES. Write a manifest with `directory` and `sizes` (docs/any-repository.md)"
    )


def _backend(survey: Survey, kem: Kem, layout: conventions.Found | None) -> str:
    """A layout that takes the folder's name for the back end's may be wrong: a word on the path wins."""
    if layout and layout.backend != kem.home.name:
        return layout.backend
    return survey.backend(kem.home) or (layout.backend if layout else "ref")


def _built_by(recorded: Path, root: Path, kem: Kem, built: Sequence[Kem]) -> dict[str, Any]:
    others = dict.fromkeys(other.home for other in built if not kem.home.is_relative_to(other.home))
    exclude = [str(folder.relative_to(root)) for folder in others]
    return {"directory": root, "compile_commands": recorded, "header": kem.header, "exclude": exclude}


def _from_sources(survey: Survey, kem: Kem, layout: conventions.Found | None) -> dict[str, Any]:
    libraries = [path for path in survey.files if LIBRARY.fullmatch(path.name)]
    if libraries and not survey.with_keypair:
        static = [path for path in libraries if path.suffix == ".a"]
        return {"library": static or libraries, "header": kem.header}
    keys: dict[str, Any] = {"directory": kem.home}
    if not layout or kem.home != kem.header.parent or kem.header.name != layout.origin["header"]:
        keys["header"] = kem.header
        keys["exclude"] = [str(folder.relative_to(kem.home)) for folder in kem.exclude]
    keys |= {"sources": kem.sources, "include_dirs": kem.include_dirs}
    recipes = (path for path in kem.home.parents[0].glob("*") if path.name == "Makefile")
    if any(
        "-march=native" in files.text_of(path)
        for path in (kem.home / "Makefile", *recipes)
        if path.is_relative_to(survey.root)
    ):
        keys["cflags"] = ["-march=native"]
    return keys


def _interface(
    kem: Kem, chosen: ParameterSet, keys: dict[str, Any], everyone: Sequence[Kem]
) -> dict[str, Any]:
    found: dict[str, Any] = {"defines": dict(chosen.defines)}
    if "header" in keys and chosen.prefix != "CRYPTO_":
        found["size_macros"] = kem.sizes[chosen.prefix]
    shares = any(other.home == kem.home and other.header != kem.header for other in everyone)
    if ((shares or len(kem.sizes) > 1) and not chosen.defines) or "library" in keys:
        # One link holds several sets, so each needs its own names.
        code = " ".join(map(files.text_of, kem.read))
        numbers = set(re.findall(r"\d+", f"{chosen.prefix} {kem.header.stem}"))
        named = symbols.triples(chosen.words) or symbols.triples(set(re.findall(r"\w+", code)))
        own = [triple for triple in named if numbers <= set(re.findall(r"\d+", triple[0]))]
        if own or (len(named) == 1 and chosen.words >= set(named[0])):
            found["entries"] = dict(zip(ENTRY_POINTS, (own or named)[0], strict=True))
    if "library" in keys:
        declared = files.text_of(kem.header)
        entries = found.get("entries", {})
        found["void"] = [
            entry for entry, name in entries.items() if re.search(rf"\bvoid\s+{name}\b", declared)
        ]
    return found


def _name(
    root: Path,
    kem: Kem,
    chosen: ParameterSet,
    choices: Sequence[ParameterSet],
    layout: conventions.Found | None,
) -> str:
    """The project's own word for it: its ALGNAME, the prefix of its sizes, or a file's or folder's name."""
    if chosen.title and [other.title for other in choices].count(chosen.title) == 1:
        return slug(chosen.title)
    if not chosen.prefix.endswith("CRYPTO_") and chosen.prefix:
        words = chosen.prefix.strip("_").split("_")
        start = max((i for i, word in enumerate(words) if re.match(r"[a-z]{2,}\d", word, re.I)), default=0)
        name = "-".join(words[start:])
        return slug(name if len(kem.sizes) > 1 else "-".join([name, *map(str, chosen.defines.values())]))
    stem = re.sub(r"^(api|kem|params)(_|$)", "", kem.header.stem)
    folders = (
        f.name
        for f in kem.header.parents
        if f.is_relative_to(root) and not conventions.PARTS.fullmatch(f.name)
    )
    name = stem or (layout.scheme if layout else next(folders, root.name))
    return slug("-".join([name, *map(str, chosen.defines.values())]))


def _distinct(builds: Sequence[Proposed]) -> list[Proposed]:
    """Folders that are copies of one source offer each other's sets; the one named for a set keeps it."""
    kept: dict[tuple[str, str], Proposed] = {}
    for one in sorted(builds, key=lambda one: bare(one.kem.home.name) != bare(one.name)):
        earlier = kept.get((one.name, one.backend))
        if earlier and one.chosen.defines and earlier.kem.home.parent == one.kem.home.parent:
            continue
        name, number = one.name, 1
        while (one.name, one.backend) in kept:
            number += 1
            one.name = f"{name}-{number}"
        kept[one.name, one.backend] = one
    return sorted(kept.values(), key=lambda one: (one.name, one.backend not in ("ref", "clean"), one.backend))


def _answers(root: Path, builds: Sequence[Proposed]) -> list[str]:
    """Gives each build the nearest .rsp files that are not titled for another set. Names the rest."""
    titles = {bare(one.chosen.title) for one in builds} - {""}
    seen: dict[Path, None] = {}
    for one in builds:
        homes = (home for home in (one.kem.home, *one.kem.home.parents) if home.is_relative_to(root))
        near = [{path: bare(rsp_files.title(path)) for path in rsp_files.under(home)} for home in homes]
        own = [
            [path for path in found if found[path] and found[path] == bare(one.chosen.title)]
            for found in near
        ]
        # With macros of our choosing, only a title shows which set a file is for.
        rest = [[path for path in found if found[path] not in titles] for found in near]
        named = next(filter(None, [*own, *([] if len(one.chosen.defines) > 1 else rest)]), [])
        if any(near):
            one.keys["known_answers"] = named
        seen |= dict.fromkeys(path for found in near for path in found)
    used = {path for one in builds for path in one.keys.get("known_answers", ())}
    return [
        f"{os.path.relpath(path, root)} is not used: a nearer file or its title rules it out."
        for path in seen
        if path not in used
    ]

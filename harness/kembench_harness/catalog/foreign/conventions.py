"""Recognises a directory's convention, and reads what that says about it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kembench_harness.catalog.foreign import meta, rsp_files, supercop
from kembench_harness.catalog.foreign.files import INCLUDE, MAKEFILES, text_of
from kembench_results.errors import KembenchError
from kembench_results.textfile import read_text

SIZE = re.compile(r"#\s*define\s+(\w*)CRYPTO_CIPHERTEXTBYTES\b")
# How liboqs names its copies.
PACKAGED = re.compile(r"(?:\w*pqclean|pqcrystals-\w+?)_([^_]+)_(.+)")
BACKEND = re.compile(r"(ref(erence)?|opt(imi[sz]ed)?|clean|portable|vec|avx\d*|sse\d*|neon|aarch64)", re.I)
# The folders over which one implementation may be spread.
PARTS = re.compile(r"src|sources?|inc|includes?|libs?|common|third.?party|external|deps", re.I)
KIND = re.compile(r"([a-z0-9]+)[ _-]implementations?([ _-].*)?$", re.I)
THUMB = re.compile(r"^\s*\.(thumb|cpu\s+cortex-m)", re.M)
PQCLEAN_META = re.compile(r"^[^\w\s]*(length-public-key|nistkat-sha256)\W*:", re.M | re.I)
KYBER_RANKS = {"512": 2, "768": 3, "1024": 4}


@dataclass
class Found:
    """`home` is what the back ends of one scheme share. `origin` and `keys` are those records' fields."""

    scheme: str
    backend: str
    home: Path
    origin: dict[str, Any]
    keys: dict[str, Any] = field(default_factory=dict)


def recognise(folder: Path) -> list[Found]:
    """Returns the KEMs that a folder holds: none, one, or the three sets of a pq-crystals folder."""
    names = ("api.h", *INCLUDE.findall(text_of(folder / "api.h")), "kem.h")
    sizes = ((name, match[1]) for name in names if (match := SIZE.search(text_of(folder / name))))
    header, prefix = next(sizes, ("", ""))
    if not header:
        return []
    header = "kem.h" if header == "kem.h" else "api.h"
    origin: dict[str, Any] = {"folder": folder, "header": header, "prefix": prefix}
    if any(THUMB.search(text_of(path)) for path in folder.glob("*.[sS]")):
        origin["architectures"] = ["Arm (32-bit Thumb, as on a Cortex-M)"]
        if folder.parent.parent.name == "crypto_kem" and not _summed(folder):
            return [Found(folder.parent.name, folder.name, folder.parent, origin | {"convention": "pqm4"})]
    if PACKAGED.fullmatch(folder.name) and any("<oqs/" in text_of(path) for path in folder.glob("*.[ch]")):
        return [_named(folder, origin, "liboqs")]
    origin["note"] = "" if prefix.startswith("PQCLEAN_") else unused_meta(folder)
    if prefix.startswith("PQCLEAN_") or ((folder.parent / "META.yml").is_file() and not origin["note"]):
        found = _named(folder, origin, "pqclean")
        return [_described(found, _pqclean)]
    if primitive := _primitive(folder):
        backend = "-".join(folder.relative_to(primitive).parts)
        found = Found(primitive.name, backend, primitive, origin | {"convention": "supercop"})
        return [_described(found, _supercop)]
    if "pqcrystals_" in text_of(folder / "api.h") and header == "kem.h":
        return _pq_crystals(folder, origin)
    return [_nist(folder, origin)]


def unused_meta(folder: Path) -> str:
    """Returns a note if the META.yml above a folder of headers is of another kind than PQClean's."""
    text = text_of(folder.parent / "META.yml")
    return (
        "META.yml is not in PQClean's form, and is not used."
        if text and not PQCLEAN_META.search(text)
        else ""
    )


def build_files(folder: Path) -> list[Path]:
    """Returns the files with which Make, CMake or Meson would start there, unless CMake wrote them."""
    found = [
        path for name in (*MAKEFILES, "CMakeLists.txt", "meson.build") if (path := folder / name).is_file()
    ]
    return [path for path in found if not text_of(path).startswith("# CMAKE generated")]


def _described(found: Found, describe: Callable[[Found, Path], None]) -> Found:
    """Applies `describe`, and keeps its error so that a bad file fails only its own scheme."""
    try:
        describe(found, found.origin["folder"])
    except KembenchError as error:
        found.origin["error"] = str(error)
    return found


def _named(folder: Path, origin: dict[str, Any], convention: str) -> Found:
    origin = origin | {"convention": convention}
    if packaged := PACKAGED.fullmatch(folder.name):
        return Found(packaged[1], packaged[2], folder.parent, origin)
    if convention != "nist" or BACKEND.fullmatch(folder.name):
        return Found(folder.parent.name, folder.name, folder.parent, origin)
    return Found(folder.name, "ref", folder, origin)


def _pqclean(found: Found, folder: Path) -> None:
    found.origin["home"] = folder.parent
    if folder.parent.parent.name == "crypto_kem" and (folder.parents[2] / "common").is_dir():
        found.origin["tree"] = folder.parents[2]
    if not (folder.parent / "META.yml").is_file():
        return
    read = meta.read(folder.parent / "META.yml")
    found.origin["generator"] = read.nistkat_rng
    lengths = (
        read.length_public_key,
        read.length_secret_key,
        read.length_ciphertext,
        read.length_shared_secret,
    )
    found.keys = {
        "title": read.name and f"{read.name[:200]} (PQClean)",
        "level": read.claimed_nist_level,
        "security": read.claimed_security,
        "kat1_sha256": read.nistkat_sha256,
        "sizes": dict(zip(("pk", "sk", "ct", "ss"), lengths, strict=True)),
    }
    entries = (entry for entry in read.implementations if entry.name == folder.name.lower())
    if platforms := [platform for entry in entries for platform in entry.supported_platforms]:
        names = (platform.architecture for platform in platforms)
        found.origin["architectures"] = [supercop.ARCHITECTURES.get(name, name) for name in names]
        found.keys["features"] = platforms[0].required_flags


def _summed(folder: Path) -> Path | None:
    above = folder.parents[:4]
    return next((p for p in above if (p / "checksumsmall").exists() or (p / "checksumbig").exists()), None)


def _primitive(folder: Path) -> Path | None:
    """Returns the scheme's folder if this is SUPERCOP's layout, which NIST submissions only resemble."""
    if summed := _summed(folder):
        return summed
    placed = next((parent for parent in folder.parents[:4] if parent.parent.name == "crypto_kem"), None)
    marked = any((folder / name).exists() for name in ("architectures", "implementors", "goal-constbranch"))
    code = "".join(text_of(path) for path in folder.glob("*.[ch]"))
    generated = '"crypto_kem.h"' in code and not (folder / "crypto_kem.h").exists()
    if (folder / "rng.h").exists() or (folder / "PQCgenKAT_kem.c").exists():
        return placed if placed and (marked or generated or (placed.parent / "try.c").exists()) else None
    namespaced = "CRYPTO_NAMESPACE" in code and not re.search(r"define\s+CRYPTO_NAMESPACE", code)
    return placed or (folder.parent if marked or generated or namespaced else None)


def _supercop(found: Found, folder: Path) -> None:
    found.origin["home"] = found.home
    if found.home.parent.name == "crypto_kem":
        found.origin["tree"] = found.home.parents[1]
    for goal, claim in (("goal-indcpa", "IND-CPA"), ("goal-indcca2", "IND-CCA2")):
        if (found.home / goal).exists():
            found.keys["security"] = claim
    if architectures := supercop.architectures(folder):
        found.origin["architectures"] = architectures
    for path, rounds in ((found.home / "checksumsmall", 8), (found.home / "checksumbig", 64)):
        if path.exists():
            checksum = read_text(path, 4096).strip().lower()
            if not re.fullmatch(r"[0-9a-f]{64}", checksum):
                raise KembenchError(f"{path}, line 1: a checksum is 64 hex digits")
            found.origin["checksum"] = (rounds, checksum)
            return


def _pq_crystals(folder: Path, origin: dict[str, Any]) -> list[Found]:
    one = _named(folder, origin, "pq-crystals")
    named = [size for size in KYBER_RANKS if size in one.scheme]
    if not re.search(r"#\s*ifndef\s+KYBER_K\b", text_of(folder / "params.h")):
        return [one]
    return [
        Found(
            one.scheme if named else f"kyber{size}",
            one.backend,
            one.home,
            one.origin | {"preferred": bool(named) or size == "768"},
            {
                "security": "IND-CCA2",
                "defines": {"KYBER_K": KYBER_RANKS[size]} | ({"KYBER_90S": 1} if "90s" in one.scheme else {}),
            },
        )
        for size in named or KYBER_RANKS
    ]


def _nist(folder: Path, origin: dict[str, Any]) -> Found:
    """A submission is `ROOT/Optimized_Implementation/.../SCHEME`, with its answers under `ROOT/KAT`."""
    if PARTS.fullmatch(folder.name):
        parts = (part for part in sorted(folder.parent.iterdir()) if PARTS.fullmatch(part.name))
        origin = origin | {"parts": tuple(dict.fromkeys([folder, *filter(Path.is_dir, parts)]))}
        folder = folder.parent
    found = _named(folder, origin, "nist")
    others: list[str] = []
    if kind := next((place for place in (folder, *folder.parents[:4]) if KIND.search(place.name)), None):
        steps = [step for step in folder.relative_to(kind).parts if step not in ("kem", "crypto_kem")]
        techniques = [step for step in steps if BACKEND.fullmatch(step)]
        technique = re.split(r"[ _-]", kind.name.lower())[0]
        found.home = kind.parent
        found.scheme = "-".join(step for step in steps if step not in techniques) or kind.parent.name
        found.backend = "-".join(techniques) or {"reference": "ref", "optimized": "opt"}.get(
            technique, technique
        )
        if techniques and technique == "optimized":
            found.backend = f"opt-{found.backend}"
        others = [other.name for other in folder.parent.iterdir() if other.is_dir()]
    found.origin["responses"] = rsp_files.find(folder, found.home, found.scheme, others)
    return found

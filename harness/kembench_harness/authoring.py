"""Starts a variant from an existing one, and records its known answers in its manifest."""

import codecs
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kembench_harness import pipeline
from kembench_harness.build import stage as building
from kembench_harness.catalog import Catalog, manifest
from kembench_harness.catalog.includes import Scanner
from kembench_harness.catalog.manifest import Implementation, Keys
from kembench_harness.check import kat
from kembench_harness.job import Job, Selection
from kembench_harness.progress import Progress
from kembench_results.atomic import replacing
from kembench_results.errors import KembenchError, UsageError
from kembench_results.textfile import MAX_TOML_BYTES, read_text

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
    try:
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".new-", dir=parent) as scratch:
            draft = Path(scratch) / name
            draft.mkdir()
            for source, place in copies.items():
                (draft / place).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, draft / place)
            (draft / "manifest.toml").write_text(_manifest(name, backends, copies))
            draft.rename(folder)
    except OSError as error:
        raise KembenchError(f"cannot write {folder}: {error.strerror}") from None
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
        _lines({"format": 1, "name": name, "baseline": backends[0].variant} | shared),
    ]
    for found, keys in zip(backends, layers, strict=True):
        own = {key: value for key, value in keys.items() if key not in shared}
        if sources := [source for source in keys["sources"] if source not in shared["sources"]]:
            own["sources"] = sources
        if further := {macro: value for macro, value in found.defines.items() if macro not in defines}:
            own["defines"] = further
        lines.append(f"[backend.{found.backend}]\n{_lines(own)}")
    return "\n".join(lines)


def _lines(keys: dict[str, Any]) -> str:
    return "".join(f"{key} = {_toml(value)}\n" for key, value in keys.items())


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def record(variant: str, job: Job, force: bool, progress: Progress) -> tuple[Path, str]:
    """The manifest, and the lines that it got. Only a variant that passes every other check gets any."""
    selection = Selection(selectors=(variant.partition("/")[0],))
    subjects = building.select(job.model_copy(update={"selections": (selection,)}))
    own = subjects[0].implementation
    if len({subject.implementation.variant for subject in subjects}) > 1:
        raise UsageError(f"{variant} gives several variants; name one, such as {own.variant}")
    if own.kind != "kem":
        raise UsageError(f"{own.variant} is not an ordinary KEM; give it `answers` in its manifest")
    if own.manifests[0].name != "manifest.toml":
        raise UsageError(f"{own.variant} has no manifest; write one with the key `directory`")
    for subject in subjects:
        blank = {"kat1_sha256": None, "kat3_tampered_sha256": None}
        subject.implementation = subject.implementation.model_copy(update=blank)
    building.build(subjects, progress)
    pipeline.gate(job, subjects, progress)
    passed = [subject for subject in subjects if not subject.failure]
    for subject in subjects:
        if subject.failure == "failed" or not passed:
            raise KembenchError(f"nothing recorded: {subject.name}: {subject.reason}\n{subject.log}".strip())
    with passed[0].start() as worker:
        records = list(kat.records(worker, 3, tampered=True, rng=kat.rng(own)))
    fields = {name: data for name, data in records[0].fields.items() if name != "seed"}
    keys: dict[str, Any] = {
        # A build that sets its sizes in kb_configure must not be given any.
        **({"sizes": passed[0].description.sizes} if own.sizes or own.origin else {}),
        "kat1_sha256": kat.sha256(records[:1], tampered=False),
        "kat3_tampered_sha256": kat.sha256(records, tampered=True),
        "kat_fields": {name: hashlib.sha256(data).hexdigest()[:16] for name, data in fields.items()},
    }
    if not force and any(getattr(own, key) not in (None, keys[key]) for key in DIGEST_KEYS[:2]):
        raise KembenchError(f"{own.variant} has other digests; if its bytes are meant to change, use --force")
    # The sizes stay where the author keeps them, so that one edit changes them.
    _rewrite(own, {key: value for key, value in keys.items() if key != "sizes" or not own.sizes})
    return own.manifests[0], _lines(keys)


def _rewrite(own: Implementation, keys: dict[str, Any]) -> None:
    """Sets keys in the variant's table. The rest of the file, its comments and its line ends stay."""
    path = own.manifests[0]
    text, before = read_text(path, MAX_TOML_BYTES).rstrip("\n") + "\n", path.read_bytes()
    heading = rf"""^[ \t]*\[\s*variant\s*\.\s*["']?{re.escape(own.variant)}["']?\s*\].*\n"""
    if table := re.search(rf"({heading})((?:(?![ \t]*\[).*\n)*)", text, re.M | re.I):
        rest = re.sub(rf"^[ \t]*({'|'.join(keys)})[ \t]*=.*\n", "", table[2], flags=re.M)
        text = text[: table.end(1)] + _lines(keys) + rest + text[table.end() :]
    else:
        text += f"\n[variant.{json.dumps(own.variant) if set('.+') & set(own.variant) else own.variant}]\n"
        text += _lines(keys)
    after = (text.replace("\n", "\r\n") if b"\r\n" in before else text).encode()
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".record-") as draft:
        draft.write(after)
        draft.flush()
        try:
            read = [one for one in manifest.expand(Path(draft.name), own.root) if one.variant == own.variant]
        except KembenchError:
            read = []
    if not read or any(getattr(one, key) != value for one in read for key, value in keys.items()):
        raise KembenchError(f"{path} sets these keys in a way that needs your own edit:\n{_lines(keys)}")
    with replacing(path) as file:
        file.write(codecs.BOM_UTF8 * before.startswith(codecs.BOM_UTF8) + after)

"""Records a variant's known answers in its manifest."""

import codecs
import hashlib
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit

from kembench_harness.build import selection
from kembench_harness.build import stage as building
from kembench_harness.catalog import manifest
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.catalog.scaffold import DIGEST_KEYS, as_toml, inline
from kembench_harness.check import kat
from kembench_harness.check import stage as checking
from kembench_harness.job import Job, Selection
from kembench_harness.progress import Progress
from kembench_results.atomic import replacing
from kembench_results.errors import KembenchError, UsageError
from kembench_results.textfile import MAX_TOML_BYTES, read_text


def record(variant: str, job: Job, force: bool, progress: Progress) -> tuple[Path, str]:
    """Returns the manifest and the lines written to it. The variant must pass every other check."""
    wanted = Selection(selectors=(variant.partition("/")[0],))
    selected = selection.select(job.model_copy(update={"selections": (wanted,)}))
    own = selected[0].implementation
    if len({subject.implementation.variant for subject in selected}) > 1:
        raise UsageError(f"{variant} gives several variants; name one, such as {own.variant}")
    if not selected[0].kind.has_records:
        raise UsageError(f"{own.variant} is not an ordinary KEM; give it `answers` in its manifest")
    if own.manifests[0].name != "manifest.toml":
        raise UsageError(f"{own.variant} has no manifest; write one with the key `directory`")
    blank = {"kat1_sha256": None, "kat3_tampered_sha256": None}
    unproven = [replace(one, implementation=one.implementation.model_copy(update=blank)) for one in selected]
    subjects = checking.check(job, building.build(unproven, progress), progress)
    passed = [subject for subject in subjects if not subject.failure]
    for subject in subjects:
        if subject.failure == "failed" or not passed:
            raise KembenchError(f"nothing recorded: {subject.name}: {subject.reason}\n{subject.log}".strip())
    with passed[0].start() as worker:
        records = list(
            kat.records(worker, 3, tampered=True, rng=kat.rng(own), may_fail=bool(own.failure_rate))
        )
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
    return own.manifests[0], as_toml(keys)


def _rewrite(own: Implementation, keys: dict[str, Any]) -> None:
    """Sets keys in the variant's table. The rest of the file, its comments and its line ends stay."""
    path = own.manifests[0]
    document, before = tomlkit.parse(read_text(path, MAX_TOML_BYTES)), path.read_bytes()
    variants = document.setdefault("variant", tomlkit.table(is_super_table=True))
    name = next((name for name in variants if name.strip().lower() == own.variant), own.variant)
    variants.setdefault(name, tomlkit.table()).update({key: inline(value) for key, value in keys.items()})
    text = tomlkit.dumps(document)
    after = (text.replace("\n", "\r\n") if b"\r\n" in before else text).encode()
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".record-") as draft:
        draft.write(after)
        draft.flush()
        try:
            read = [one for one in manifest.expand(Path(draft.name), own.root) if one.variant == own.variant]
        except KembenchError:
            read = []
    if not read or any(getattr(one, key) != value for one in read for key, value in keys.items()):
        raise KembenchError(f"{path} sets these keys in a way that needs your own edit:\n{as_toml(keys)}")
    with replacing(path) as file:
        file.write(codecs.BOM_UTF8 + after if before.startswith(codecs.BOM_UTF8) else after)

"""Builds and runs each candidate once, to learn whether it works, which bytes it gives and whose vectors."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kembench_harness.adopt.model import Candidate, Findings
from kembench_harness.adopt.project import Project
from kembench_harness.build import selection, stage, toolchain
from kembench_harness.build.subject import Built, Subject
from kembench_harness.catalog.foreign import commands, discovery, rsp_files
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.check import kat
from kembench_harness.check.foreign import vector_files, vectors
from kembench_harness.job import Compiler, Job
from kembench_harness.progress import Progress
from kembench_harness.worker import Fault
from kembench_results.settings import shipped

MAX_VECTOR_FILES = 200


def draft(keys: dict[str, Any], scratch: Path, name: str) -> Implementation:
    """Returns what a manifest in `scratch` with these keys would describe."""
    given = {key: value for key, value in keys.items() if value}
    given |= {key: str(given[key]) for key in ("header", "compile_commands") if key in given}
    given |= {"library": [str(path) for path in given.get("library", ())]}
    root = shipped("implementations").resolve()
    found = Implementation(
        variant=name, backend="default", manifests=(scratch / "manifest.toml",), root=root, **given
    )
    return discovery.complete(found)


def drafts(project: Project, findings: Findings, progress: Progress) -> None:
    """Tries the candidates before they have names, and drops those that are the same code as another."""
    found = [one for one in findings.candidates if not one.trouble]
    chain = toolchain.resolve(Compiler())
    with tempfile.TemporaryDirectory(prefix="kembench-") as name:
        subjects = []
        for place, one in enumerate(found):
            keys = dict(one.keys)
            if one.recipe.link:
                keys["compile_commands"] = Path(name, f"{place}.json")
                keys["compile_commands"].write_text(commands.text(one.recipe.link.commands, Path(name)))
            subjects.append(Subject(draft(keys, Path(name), f"draft-{place}"), chain))
        built = stage.build(subjects, progress)
    homes = dict.fromkeys(
        home for one in found for home in one.enc[0].parents if home.is_relative_to(project.root)
    )
    offered = list(dict.fromkeys(path for home in homes for path in rsp_files.under(home)))[:MAX_VECTOR_FILES]
    unmet = {one: _try(one, subject, offered) for one, subject in zip(found, built, strict=True)}
    met = {path for one in found for path in one.keys.get("known_answers", ())}
    for one, differing in unmet.items():
        # A file of its sizes that no build meets is likely its own, and the checks should say so.
        likely = [path for path in differing if path not in met and _is_titled_for(path, one)]
        if likely and not one.meets_vectors:
            one.keys["known_answers"] = likely[:1]
            one.trouble = (
                f"it differs from {project.shown(likely[0])}; if that is outdated, delete `known_answers`"
            )
    named = {path for one in found for path in one.keys.get("known_answers", ())}
    for path in (path for path in offered if path not in named and path not in met):
        findings.left_out[project.shown(path)] = "no build that runs here gives these answers"
    distinct: dict[object, Candidate] = {}
    for one in findings.candidates:
        distinct.setdefault(
            (one.binary or id(one), one.recipe.folder, one.enc, one.title, one.keys.get("header")), one
        )
    findings.candidates = list(distinct.values())
    if any(one.answers for one in found):
        _drop_unbuilt(findings)


def _drop_unbuilt(findings: Findings) -> None:
    """Leaves out the settings that do not build here, such as those for another architecture."""
    for one in list(findings.candidates):
        if one.recipe.choices and one.sizes and not one.binary and " lacks " not in one.trouble:
            findings.left_out[one.recipe.described()] = one.trouble
            findings.candidates.remove(one)


def _is_titled_for(path: Path, one: Candidate) -> bool:
    title = rsp_files.bare(rsp_files.title(path))
    return not title or not one.title or title == rsp_files.bare(one.title)


def _try(one: Candidate, built: Built, offered: Sequence[Path]) -> list[Path]:
    """Notes the outcome on the candidate. Returns the vector files of its sizes that it does not meet."""
    differing = []
    one.trouble, one.unsupported, one.binary = (
        built.reason,
        built.failure == "unsupported",
        built.binary_digest,
    )
    if built.failure:
        return []
    try:
        with built.start() as worker:
            sizes = worker.describe().sizes
            one.sizes = tuple(sizes[name] for name in ("pk", "sk", "ct", "ss"))
            one.answers = kat.sha256(kat.records(worker, 1), tampered=False)
            for path in offered:
                try:
                    vectors.Reader(worker, sizes, seconds=0).run(path)
                    one.keys.setdefault("known_answers", []).append(path)
                    one.meets_vectors = True
                except vectors.Differs:
                    differing.append(path)
                except (vectors.Unusable, vector_files.OtherScheme):
                    pass
    except Fault as fault:
        one.trouble = str(fault)
    return differing


def compare(findings: Findings) -> None:
    """Says where two builds of the same sizes, and so perhaps of one scheme, give different bytes."""
    first: dict[object, Candidate] = {}
    for one in (one for one in findings.candidates if one.answers and not one.doubt):
        other = first.setdefault((one.sizes, one.title, one.recipe.defines), one)
        names = (one.name, other.name) if one.variant == other.variant else (one.variant, other.variant)
        remark = "{} has the sizes of {}, but gives other bytes.".format(*names)
        if other.answers != one.answers and remark not in findings.remarks:
            findings.remarks.append(remark)


def written(out: Path, found: Sequence[Candidate], progress: Progress) -> None:
    """Tries the builds of the manifest in `out`, other than those that are known to have gaps."""
    if names := {one.name: one for one in found if not one.trouble}:
        subjects = [subject for subject in selection.select(Job(paths=(out,))) if subject.name in names]
        for built in stage.build(subjects, progress):
            _try(names[built.name], built, ())

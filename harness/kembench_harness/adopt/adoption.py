"""Finds a project's KEMs, tries each, and writes the manifest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kembench_harness.adopt import go, naming, rust, trial, writing
from kembench_harness.adopt.model import Candidate, Findings
from kembench_harness.adopt.project import Project
from kembench_harness.adopt.search import Search
from kembench_harness.catalog import Catalog
from kembench_harness.catalog.foreign import conventions, languages
from kembench_harness.progress import Progress
from kembench_results import owned
from kembench_results.errors import KembenchError, UsageError

WRITER = "adopt"
EXPORTERS = {"Rust": rust.propose, "Go": go.propose}


@dataclass(frozen=True)
class Adopted:
    """`manifest` is None if nothing was found. `trouble` says what remains to be done, if anything."""

    manifest: Path | None
    findings: Findings
    trouble: str


def adopt(folder: Path, out: Path | None, lines: Sequence[str], force: bool, progress: Progress) -> Adopted:
    """Writes a manifest for the project in `folder`. `lines` are shell commands that build it, if unusual."""
    if not folder.is_dir():
        raise UsageError(f"{folder}: no such folder")
    root, here = folder.resolve(), Path.cwd()
    beside = root.parent if here.is_relative_to(root) else here
    out = (out or beside / f"kembench-{naming.slug(root.name)}").resolve()
    manifest = out / "manifest.toml"
    if manifest.exists() and not force:
        raise KembenchError(f"{manifest} exists; --force replaces it, and --out names another folder")
    project = Project(root, {manifest, *(out / name for name in owned.written(out, WRITER))})
    findings, language = Findings(), "" if lines else _language(project)
    taken = {one.variant for one in Catalog().everything()}
    if language in EXPORTERS:
        EXPORTERS[language](project, out, findings)
        for one in findings.candidates:
            one.variant = f"their-{one.variant}" if one.variant in taken else one.variant
    else:
        Search(project, findings, progress).run(lines)
        trial.drafts(project, findings, progress)
        findings.candidates = naming.name_all(project, findings.candidates, taken)
        trial.compare(findings)
    if not findings.candidates:
        return Adopted(None, findings, f"found no KEM to build in {root}: {_why_none(findings, language)}")
    owned.write_folder(out, findings.files | writing.folder(project, findings.candidates, out), WRITER)
    if language in EXPORTERS:
        trial.written(out, findings.candidates, progress)
    return Adopted(manifest, findings, _trouble(findings.candidates))


def _language(project: Project) -> str:
    """Returns its language, unless that is C. A crate or a Go module may hold C that is not its KEM."""
    packaged = any((project.root / name).is_file() for name in ("Cargo.toml", "go.mod"))
    has_kem = any(map(project.is_kem, project.sources))
    in_c = has_kem and (not packaged or conventions.build_files(project.root))
    return "" if in_c else languages.of(project.own)


def _why_none(findings: Findings, language: str) -> str:
    if findings.left_out:
        return "the table says what was left out. For an unusual build, give its command as --build"
    if language:
        return languages.advice(language)
    return "no source defines a keypair, an enc and a dec. A manifest can name them as `entries`"


def _trouble(found: Sequence[Candidate]) -> str:
    if not (taken := [one for one in found if not one.doubt]):
        return "it is not clear which KEM is meant, so none is taken. The manifest has each in comments"
    if not any(not one.trouble or one.unsupported for one in taken):
        return f"the manifest is not yet enough. {taken[0].name}: {taken[0].trouble}"
    return ""

"""Finds a project's KEMs, tries each, and writes the manifest."""

import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kembench_harness import confinement
from kembench_harness.adopt import builds, choosing, go, kems, layout, naming, rust, trial, writing
from kembench_harness.adopt.model import Candidate, Findings, Recipe
from kembench_harness.adopt.project import Project
from kembench_harness.build import toolchain
from kembench_harness.build.planner import Planner
from kembench_harness.catalog import Catalog
from kembench_harness.catalog.foreign import conventions, files, languages
from kembench_harness.job import Compiler
from kembench_harness.progress import Progress
from kembench_results import owned
from kembench_results.errors import KembenchError, UsageError

WRITER = "adopt"
MAX_RECIPES = 200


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
    out = (
        out or (root.parent if here.is_relative_to(root) else here) / f"kembench-{naming.slug(root.name)}"
    ).resolve()
    manifest = out / "manifest.toml"
    if manifest.exists() and not force:
        raise KembenchError(f"{manifest} exists; --force replaces it, and --out names another folder")
    project = Project(root, {manifest, *(out / name for name in owned.written(out, WRITER))})
    findings = Findings()
    language = (
        languages.of(project.own) if not lines and not any(map(project.is_kem, project.sources)) else ""
    )
    taken = {one.variant for one in Catalog().everything()}
    if language in ("Rust", "Go"):
        (rust if language == "Rust" else go).propose(project, out, findings)
        for one in findings.candidates:
            one.variant = f"their-{one.variant}" if one.variant in taken else one.variant
    else:
        _find(project, lines, findings, progress)
        trial.drafts(project, findings, progress)
        findings.candidates = naming.name_all(project, findings.candidates, taken)
        trial.compare(findings)
    if not findings.candidates:
        why = (
            languages.advice(language) if language and language not in ("Rust", "Go") else _nothing(findings)
        )
        return Adopted(None, findings, f"found no KEM to build in {root}: {why}")
    owned.write_folder(out, findings.files | writing.folder(project, findings.candidates, out), WRITER)
    if language in ("Rust", "Go"):
        trial.written(out, findings.candidates, progress)
    return Adopted(manifest, findings, _trouble(findings.candidates))


def _find(project: Project, lines: Sequence[str], findings: Findings, progress: Progress) -> None:
    known = _conventional(project, findings)
    inspector = _Inspector(project, findings, progress)
    starts = [path for path in builds.build_files(project) if known.isdisjoint(path.parents)]
    if lines:
        recipes = builds.given(project, lines, findings)
    elif starts and (reason := confinement.missing()):
        recipes = builds.existing(project)
        again = shlex.join(
            [
                "kembench",
                "adopt",
                str(project.root),
                "--force",
                "--build",
                builds.command(starts[0], project.root, {}),
            ]
        )
        findings.remarks.append(f"Its build was not run, since {reason}. If you trust it:\n  {again}")
    else:
        recipes = (starts and builds.found(project, starts, findings, progress)) or builds.existing(project)
    found = inspector.inspect(recipes)

    # What no build has compiled may be a KEM that has none, and perhaps the project's own.
    built = {source for recipe in recipes for source in recipe.every_source}
    built |= {path for one in found for path in one.read}
    built |= {path.resolve() for path in built}
    homes = {one.recipe.folder for one in found}
    paths = [path for path in project.own if known.isdisjoint(path.parents)]
    loose = {
        path
        for path in paths
        if path in project.sources and path not in built and homes.isdisjoint(path.parents)
    }
    if not lines and any(map(project.is_kem, loose)):
        plain = [
            one
            for one in layout.recipes(project, paths)
            if any(map(project.is_kem, loose.intersection(one.sources)))
        ]
        unbuilt = [one for one in inspector.inspect(plain) if one.enc[0] in loose]
        for one in unbuilt:
            if start := next((path for path in starts if path.parent in one.enc[0].parents), None):
                one.keys["caveat"] = (
                    f"It is built without the project's {start.name}, and so without its flags."
                )
        found += unbuilt
    if not found and (libraries := [path for path in paths if path.suffix in (".a", ".so")]):
        static = tuple(path for path in libraries if path.suffix == ".a")
        folders = tuple(dict.fromkeys(path.parent for path in paths if path.suffix in files.HEADER_SUFFIXES))
        found = inspector.inspect(
            [Recipe(project.root, include_dirs=folders, archives=static or tuple(libraries))]
        )
    choosing.choose(project, found, findings, known)


def _conventional(project: Project, findings: Findings) -> set[Path]:
    """Returns the folders that follow a tree's rules, which --path takes as they are."""
    folders = (path.parent for path in project.own if path.name == "api.h")
    found = {
        one.origin["folder"]: one.origin["convention"]
        for folder in folders
        for one in conventions.recognise(folder)
    }
    known = {folder: name for folder, name in found.items() if name in ("supercop", "pqclean", "pqm4")}
    # A folder with a build of its own only resembles SUPERCOP's.
    known = {
        f: name
        for f, name in known.items()
        if name != "supercop"
        or not any(
            map(conventions.build_files, (f, *(p for p in f.parents if p.is_relative_to(project.root))))
        )
    }
    for name in sorted(set(known.values())):
        what = f"{sum(one == name for one in known.values())} folders in the layout of {name}"
        findings.left_out[what] = (
            "they are for a Cortex-M" if name == "pqm4" else "--path takes them without a manifest"
        )
    return set(known)


class _Inspector:
    """Compiles each recipe that is not like an earlier one."""

    def __init__(self, project: Project, findings: Findings, progress: Progress) -> None:
        self.project, self.findings, self.progress = project, findings, progress
        self.steps, self.toolchain = Planner(), toolchain.resolve(Compiler())

    def inspect(self, recipes: Sequence[Recipe]) -> list[Candidate]:
        distinct: dict[object, Recipe] = {}
        for recipe in recipes:
            distinct.setdefault(builds.identity(self.project, recipe), recipe)
        if len(distinct) > MAX_RECIPES:
            raise KembenchError(
                f"{self.project.root} has over the limit of {MAX_RECIPES} KEMs; name one's folder"
            )
        found = []
        if distinct:
            self.progress.stage("Compiling what they link", len(distinct))
        for done, recipe in enumerate(distinct.values()):
            self.progress.reach(done)
            sets = [one for each in layout.with_sets(self.project, recipe) for one in self._candidates(each)]
            # A macro that changes neither sizes nor names chooses something else than a parameter set.
            differ = len({(one.title, one.sizes, one.enc) for one in sets}) > len(
                {
                    one.enc
                    for one in sets
                    if not one.recipe.defines or one.recipe.defines == sets[0].recipe.defines
                }
            )
            found += (
                sets
                if differ or not any(one.recipe.defines for one in sets)
                else self._candidates(recipe) or sets
            )
        return found

    def _candidates(self, recipe: Recipe) -> list[Candidate]:
        with tempfile.TemporaryDirectory(prefix="kembench-") as scratch:
            keys: dict[str, Any] = kems.keys(self.project, recipe) | {
                "sizes": dict.fromkeys(("pk", "sk", "ct", "ss"), 1)
            }
            try:
                draft = trial.draft(keys, Path(scratch), "draft")
                return kems.Inspection(self.project, recipe, draft, self.steps, self.toolchain).candidates()
            except KembenchError as error:
                self.findings.left_out[recipe.described()] = str(error).partition("\n")[0]
                return []


def _nothing(findings: Findings) -> str:
    if findings.left_out:
        return "the table says what was left out. For an unusual build, give its command as --build"
    return "no source defines a keypair, an enc and a dec. A manifest can name them as `entries`"


def _trouble(found: Sequence[Candidate]) -> str:
    if not (taken := [one for one in found if not one.doubt]):
        return "it is not clear which KEM is meant, so none is taken. The manifest has each in comments"
    if not any(not one.trouble or one.unsupported for one in taken):
        return f"the manifest is not yet enough. {taken[0].name}: {taken[0].trouble}"
    return ""

"""Looks for the KEMs of a project in C: in its builds, its other sources and its libraries."""

import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from kembench_harness import confinement
from kembench_harness.adopt import builds, choosing, kems, layout, trial
from kembench_harness.adopt.model import Candidate, Findings, Recipe
from kembench_harness.adopt.project import Project
from kembench_harness.build import toolchain
from kembench_harness.build.planner import Planner
from kembench_harness.catalog.foreign import conventions, files
from kembench_harness.catalog.origin import SIZE_NAMES
from kembench_harness.job import Compiler
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError

MAX_RECIPES = 200
TREES = {
    "supercop": "--path takes them without a manifest",
    "pqclean": "--path takes them without a manifest",
    "pqm4": "they are for a Cortex-M",
}


class Search:
    def __init__(self, project: Project, findings: Findings, progress: Progress) -> None:
        self.project, self.findings, self.progress = project, findings, progress
        self.steps, self.toolchain = Planner(), toolchain.resolve(Compiler())
        self.known = self._of_trees()
        self.paths = [path for path in project.own if self.known.isdisjoint(path.parents)]
        self.starts = [path for path in builds.build_files(project) if self.known.isdisjoint(path.parents)]

    def run(self, lines: Sequence[str]) -> None:
        """Adds what it finds to the findings. `lines` are the user's commands for the build, if any."""
        recipes = builds.given(self.project, lines, self.findings) if lines else self._built()
        found = self._inspect(recipes)
        if not lines:
            found += self._unbuilt(recipes, found)
        choosing.choose(self.project, found or self._in_libraries(), self.findings, self.known)

    def _of_trees(self) -> set[Path]:
        """Returns the folders that follow the rules of SUPERCOP, PQClean or pqm4."""
        found: dict[str, set[Path]] = {}
        for folder in (path.parent for path in self.project.own if path.name == "api.h"):
            above = (place for place in (folder, *folder.parents) if place.is_relative_to(self.project.root))
            has_build = any(map(conventions.build_files, above))
            for name in {one.origin["convention"] for one in conventions.recognise(folder)} & TREES.keys():
                # A folder with a build of its own only resembles SUPERCOP's.
                if name != "supercop" or not has_build:
                    found.setdefault(name, set()).add(folder)
        for name, folders in found.items():
            self.findings.left_out[f"folders in the layout of {name} ({len(folders)})"] = TREES[name]
        return {folder for folders in found.values() for folder in folders}

    def _built(self) -> list[Recipe]:
        project, recipes = self.project, []
        if self.starts and (reason := confinement.missing()):
            line = builds.command(self.starts[0], project.root, {})
            again = shlex.join(["kembench", "adopt", str(project.root), "--force", "--build", line])
            self.findings.remarks.append(
                f"Its build was not run, since {reason}. If you trust it:\n  {again}"
            )
        elif self.starts:
            recipes = builds.found(project, self.starts, self.findings, self.progress)
        return recipes or builds.existing(project)

    def _unbuilt(self, recipes: Sequence[Recipe], built: Sequence[Candidate]) -> list[Candidate]:
        """Returns the KEMs outside the folders whose builds gave one. The project's own may be among them."""
        compiled = {source for recipe in recipes for source in recipe.every_source}
        compiled |= {path.resolve() for path in compiled}
        homes = {one.recipe.folder for one in built}
        rest = (set(self.paths) & set(self.project.sources)) - compiled
        loose = {path for path in rest if homes.isdisjoint(path.parents) and self.project.is_kem(path)}
        if not loose:
            return []
        plain = [one for one in layout.recipes(self.project, self.paths) if loose.intersection(one.sources)]
        found = [
            one for one in self._inspect(plain) if one.enc[0] in rest and homes.isdisjoint(one.enc[0].parents)
        ]
        for one in found:
            if start := next((path for path in self.starts if path.parent in one.enc[0].parents), None):
                one.keys["caveat"] = (
                    f"It is built without the project's {start.name}, and so without its flags."
                )
        return found

    def _in_libraries(self) -> list[Candidate]:
        static, shared = ([path for path in self.paths if path.suffix == suffix] for suffix in (".a", ".so"))
        folders = dict.fromkeys(path.parent for path in self.paths if path.suffix in files.HEADER_SUFFIXES)
        recipe = Recipe(self.project.root, include_dirs=tuple(folders), archives=tuple(static or shared))
        return self._inspect([recipe] if recipe.archives else [])

    def _inspect(self, recipes: Sequence[Recipe]) -> list[Candidate]:
        """Compiles each recipe that is not like an earlier one."""
        distinct: dict[object, Recipe] = {}
        for recipe in recipes:
            distinct.setdefault(builds.identity(self.project, recipe), recipe)
        if len(distinct) > MAX_RECIPES:
            raise KembenchError(
                f"{self.project.root} has over {MAX_RECIPES} KEMs, the limit; name one's folder"
            )
        if distinct:
            self.progress.stage("Compiling", len(distinct))
        found = []
        for done, recipe in enumerate(distinct.values()):
            self.progress.reach(done)
            sets = [self._candidates(each) for each in layout.with_sets(self.project, recipe)]
            # A macro that changes neither sizes nor names chooses something else than a parameter set.
            alike = (
                len(sets) > 1 and len({tuple((c.title, c.sizes, c.enc) for c in one) for one in sets}) == 1
            )
            found += (alike and self._candidates(recipe)) or [each for one in sets for each in one]
        return found

    def _candidates(self, recipe: Recipe) -> list[Candidate]:
        keys = kems.keys(self.project, recipe) | {"sizes": dict.fromkeys(SIZE_NAMES, 1)}
        with tempfile.TemporaryDirectory(prefix="kembench-") as scratch:
            try:
                draft = trial.draft(keys, Path(scratch), "draft")
                return kems.Inspection(self.project, recipe, draft, self.steps, self.toolchain).candidates()
            except KembenchError as error:
                self.findings.left_out[recipe.described()] = str(error).partition("\n")[0]
                return []

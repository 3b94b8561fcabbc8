"""Finds a project's builds, and records each under every setting that changes its KEM."""

import itertools
import math
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kembench_harness.adopt import options
from kembench_harness.adopt.model import Findings, Recipe
from kembench_harness.adopt.project import ACCESSORY, Project
from kembench_harness.build.foreign import project as own_build
from kembench_harness.build.foreign import recording, workspace
from kembench_harness.build.foreign.limits import Limits
from kembench_harness.build.foreign.recording import Link, Recording
from kembench_harness.catalog.foreign import commands, conventions, files
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError

MAX_BUILD_FILES = 200
MAX_SETTINGS = 64
SWITCHES = {"0", "1", "on", "off", "yes", "no", "true", "false"}


def command(build_file: Path, root: Path, settings: Mapping[str, str], again: bool = False) -> str:
    """Returns the shell command that runs a build file from the project's folder.

    `again` is for a build that gave nothing: Make then gets the goal `all`, and the others lose their tests.
    """
    given = [f"{name}={value}" for name, value in settings.items() if value]
    if build_file.name in files.MAKEFILES:
        line = shlex.join(["make", "-k", *given, *(["all"] if again else [])])
    else:
        start = ["cmake", "-G", "Ninja", "-B", "made", "-DCMAKE_BUILD_TYPE=Release"]
        if build_file.name == "meson.build":
            start = ["meson", "setup", "made", "--buildtype=release", "--wrap-mode=nodownload"]
        line = f"{shlex.join([*start, *(f'-D{word}' for word in given)])} && ninja -C made -k 0"
        tests = (path for path in build_file.parent.glob(f"*/{build_file.name}") if again)
        for path in sorted(path for path in tests if files.is_unwanted(path, build_file.parent)):
            line = f": >{shlex.quote(str(path.relative_to(build_file.parent)))} && {line}"
    place = build_file.parent.relative_to(root)
    return f"cd {shlex.quote(str(place))} && {line}" if place.parts else line


def build_files(project: Project) -> list[Path]:
    """Returns the build files of the project's own code, the outermost first."""
    folders = sorted(
        {path.parent for path in project.own if files.is_build_file(path)}, key=lambda p: (len(p.parts), p)
    )
    return [path for folder in folders for path in conventions.build_files(folder)]


def given(project: Project, lines: Sequence[str], findings: Findings) -> list[Recipe]:
    """Returns what the user's own commands link."""
    recipes = []
    with workspace.copy_of(project.files) as copy:
        for line in lines:
            made = recording.record(copy, line, project.root)
            if not made.links:
                cause = made.complaint or f"it calls none of {', '.join(recording.COMPILERS)} from the PATH"
                raise KembenchError(f"--build: `{line}` compiled nothing: {cause}")
            if made.complaint:
                findings.remarks.append(f"`{line}` did not finish ({made.complaint}); what it made is used.")
            words = [word for word in line.split() if any(word not in other.split() for other in lines)]
            choices = tuple(word.rpartition("=")[2] for word in words)
            recipes += _recipes(project, made, Recipe(project.root, choices, line), every=True)
    return recipes


def found(project: Project, starts: Sequence[Path], findings: Findings, progress: Progress) -> list[Recipe]:
    """Returns what the project's builds link. A folder that an outer build has covered is not built again."""
    if len(starts) > MAX_BUILD_FILES:
        raise KembenchError(
            f"{project.root} has over the limit of {MAX_BUILD_FILES} builds; name one's folder"
        )
    recipes: list[Recipe] = []
    covered: set[Path] = set()
    failures: dict[Path, str] = {}
    progress.stage("Following the project's builds", len(starts))
    with workspace.copy_of(project.files) as copy:
        for done, start in enumerate(starts):
            progress.reach(done)
            if start.parent in covered:
                continue
            build = Build(project, copy, start)
            recipes += (own := build.recipes(findings))
            if own:
                used = (source for recipe in own for source in recipe.every_source)
                covered |= {
                    start.parent,
                    *(f for source in used for f in source.parents if start.parent in f.parents),
                }
            elif build.complaint:
                failures[start] = build.complaint
    for start, complaint in failures.items():
        if start.parent not in covered:
            findings.left_out[project.shown(start)] = f"it made no KEM: {complaint}"
    return recipes


def existing(project: Project) -> list[Recipe]:
    """Returns the sets of files in a compile_commands.json that lies in the project or one folder below."""
    root = project.root
    for path in [*root.glob("compile_commands.json"), *sorted(root.glob("*/compile_commands.json"))]:
        listed = filter(None, map(Limits(project.files).applied, commands.read(path, root)))
        objects = [Link(one.source.name, (one,)) for one in listed]
        made = Recording(recording.completed([], objects), None, "", dry=True)
        return _recipes(project, made, Recipe(root))
    return []


class Build:
    """One Makefile, CMakeLists.txt or meson.build."""

    def __init__(self, project: Project, copy: workspace.Workspace, start: Path) -> None:
        self.project, self.copy, self.start = project, copy, start
        self.complaint, self._again = "", False
        self._dry: bool | None = None
        self._made: dict[frozenset[tuple[str, str]], list[Recipe]] = {}
        self._offered = options.of(start, project.files)

    def recipes(self, findings: Findings) -> list[Recipe]:
        tool = {"CMakeLists.txt": "cmake", "meson.build": "meson"}.get(self.start.name, "make")
        if not shutil.which(tool):
            self.complaint = f"{tool} is not installed"
            return []
        if not self._run({}):
            self._again, self._made = True, {}
        changing = self._changing()
        settings = [
            dict(zip(changing, values, strict=True))
            for values in itertools.islice(itertools.product(*changing.values()), MAX_SETTINGS)
        ]
        if math.prod(map(len, changing.values())) > MAX_SETTINGS:
            settings = [{}, *({name: value} for name, values in changing.items() for value in values[1:])]
            findings.left_out[f"combinations of {', '.join(changing)}"] = (
                f"over the limit of {MAX_SETTINGS}, so each was changed alone; --build names any other"
            )
        recipes = []
        for setting in settings:
            named = {name: setting.get(name, values[0]) for name, values in changing.items()}
            choices = tuple(filter(None, (self._choice(name, value) for name, value in named.items())))
            recipes += [replace(recipe, choices=choices) for recipe in self._run(setting)]
        return recipes

    def _changing(self) -> dict[str, list[str]]:
        """Returns the settings that change the KEM, each with one value for each way in which it does."""
        changing: dict[str, list[str]] = {}
        for _ in range(2):
            # The second round finds a setting that counts only under another, as a kind of x86 code does.
            bases = [{name: values[-1]} for name, values in changing.items() if len(values) == 2] or [{}]
            for name, values in self._offered.items():
                for base in bases if name not in changing else ():
                    outcomes: dict[object, str] = {}
                    for value in values:
                        made = self._run({**base, name: value})
                        outcomes.setdefault(frozenset(identity(self.project, one) for one in made), value)
                    if len(outcomes) > 1:
                        changing[name] = list(outcomes.values())
        return changing

    def _choice(self, name: str, value: str) -> str:
        """Returns a setting's part in a name. A switch has one only where it is changed."""
        if value.lower() in SWITCHES and len(self._offered[name]) == 2:
            return "" if value == self._offered[name][0] else f"{name}-{value}"
        return value

    def _run(self, setting: Mapping[str, str]) -> list[Recipe]:
        changed = {name: value for name, value in setting.items() if value != self._offered[name][0]}
        if (key := frozenset(changed.items())) not in self._made:
            line = command(self.start, self.project.root, changed, self._again)
            made = recording.record(self.copy, line, self.project.root, self._dry)
            self._dry, self.complaint = made.dry, self.complaint or made.complaint
            self._made[key] = _recipes(self.project, made, Recipe(self.start.parent, line=line))
        return self._made[key]


def _recipes(project: Project, made: Recording, recipe: Recipe, every: bool = False) -> list[Recipe]:
    """Returns a recipe for each link that seems to hold a KEM, or with `every` for all if none does."""

    def calls_it(link: Link) -> bool:
        programs = (one.source for one in link.commands if project.is_program(one.source))
        return all(re.search(r"(?i)key_?(pair|gen)", project.code(path)) for path in programs)

    links = sorted(own_build.preferred(made.links), key=lambda link: not calls_it(link))
    wanted = [link for link in links if any(map(project.is_kem, _library(project, link)))]
    return [
        replace(recipe, link=link, generated=made.generated) for link in wanted or (links if every else ())
    ]


def _library(project: Project, link: Link) -> Iterator[Path]:
    sources = (one.source for one in link.commands if not files.is_unwanted(one.source, project.root))
    return (path for path in sources if not project.is_program(path))


def identity(project: Project, recipe: Recipe) -> object:
    """Returns what two recipes share if they are one KEM in two programs, such as a test and a benchmark."""
    if not recipe.link:
        return (recipe.sources, recipe.include_dirs, recipe.archives, recipe.defines)
    own = {
        path
        for path in _library(project, recipe.link)
        if project.is_kem(path) or not ACCESSORY.search(project.code(path))
    }
    return recipe.defines, frozenset(
        (
            one.source,
            tuple(folder for folder in one.folders if not project.is_aside(folder / "_")),
            one.forced,
            frozenset(flag for flag in one.flags if flag.startswith("-m")),
            frozenset(pair for pair in one.defines.items() if pair[0].partition("(")[0] in project.words),
        )
        for one in recipe.link.commands
        if one.source in own
    )

"""Tells which files belong together where no build does.

Folders with files of the same names are alternatives, such as two back ends or two parameter sets.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kembench_harness.adopt.model import Recipe
from kembench_harness.adopt.project import Project
from kembench_harness.catalog.foreign import files
from kembench_results.errors import KembenchError

MAX_LAYOUTS = 200
MAX_SETS = 16
CHOOSES = re.compile(r"LEVEL|MODE|PARAM|SET$|SECURITY|_[KLN]$", re.I)
DEFAULTED = re.compile(r"#\s*(?:ifndef\s+|if\s*!\s*defined\W*)(\w+)\b[^#]*#\s*define\s+\1\b")


@dataclass(frozen=True)
class Layout:
    """`chosen` is the folder that was taken from each set of alternatives, which their names identify."""

    paths: tuple[Path, ...] = ()
    chosen: tuple[tuple[frozenset[str], str], ...] = ()

    def joined(self, other: "Layout") -> "Layout | None":
        """Returns both together, unless they take different ones of the same alternatives."""
        taken = dict(self.chosen)
        if any(taken.get(names, name) != name for names, name in other.chosen):
            return None
        return Layout((*self.paths, *other.paths), tuple(dict.fromkeys((*self.chosen, *other.chosen))))


def recipes(project: Project, paths: Sequence[Path]) -> list[Recipe]:
    found = []
    for layout in _layouts(project.root, [path for path in paths if files.is_c(path)]):
        sources = tuple(path for path in layout.paths if path.suffix in files.SOURCE_SUFFIXES)
        if any(map(project.is_kem, sources)):
            headers = [path for path in layout.paths if path not in sources]
            named = {name for path in layout.paths for name in files.INCLUDE.findall(project.code(path))}
            tails = {f"/{name}" for name in named if "/" in name and ".." not in name}
            folders = [path.parent for path in headers]
            folders += [
                Path(str(path)[: -len(tail)])
                for path in headers
                for tail in sorted(tails)
                if str(path).endswith(tail)
            ]
            choices = tuple(name for _, name in layout.chosen if name)
            found.append(
                Recipe(project.root, choices, sources=sources, include_dirs=tuple(dict.fromkeys(folders)))
            )
    return found


def _layouts(folder: Path, paths: Sequence[Path]) -> list[Layout]:
    own = tuple(path for path in paths if path.parent == folder)
    below: dict[str, list[Path]] = {}
    for path in paths:
        if path.parent != folder:
            below.setdefault(path.relative_to(folder).parts[0], []).append(path)
    names = {name: {path.name for path in inside} for name, inside in below.items()}
    found = [Layout()]
    for group in _alternatives(names):
        # A subfolder that repeats files of its parent takes their place, or is not used.
        overrides = any(_overlap(names[name], {path.name for path in own}) for name in group)
        key = frozenset(group)
        options = [Layout((), ((key, ""),))] if overrides else []
        for name in group:
            mark = Layout((), ((key, name),) if overrides or len(group) > 1 else ())
            options += filter(None, map(mark.joined, _layouts(folder / name, below[name])))
        found = [both for one in found for option in options if (both := one.joined(option))]
        if len(found) > MAX_LAYOUTS:
            raise KembenchError(
                f"{folder} holds more than the limit of {MAX_LAYOUTS} KEMs; name one's folder"
            )
    return [replace(one, paths=_with_parent(one, own, folder)) for one in found]


def _with_parent(layout: Layout, own: Sequence[Path], folder: Path) -> tuple[Path, ...]:
    chosen = {folder / name for _, name in layout.chosen if name}
    replaced = {path.name for path in layout.paths if not chosen.isdisjoint(path.parents)}
    return (*(path for path in own if path.name not in replaced), *layout.paths)


def _overlap(one: set[str], other: set[str]) -> bool:
    return bool(one & other) and 2 * len(one & other) >= min(len(one), len(other))


def _alternatives(names: dict[str, set[str]]) -> list[list[str]]:
    groups: list[list[str]] = []
    for name in sorted(names):
        near = [group for group in groups if any(_overlap(names[name], names[other]) for other in group)]
        groups = [
            *(group for group in groups if group not in near),
            [*(one for group in near for one in group), name],
        ]
    return groups


def with_sets(project: Project, recipe: Recipe) -> Iterator[Recipe]:
    """Yields the recipe once for each value of a macro that chooses the parameter set, if one is open."""
    commands = recipe.link.commands if recipe.link else ()
    folders = {
        *recipe.include_dirs,
        *(folder for one in commands for folder in (one.source.parent, *one.folders)),
    }
    text = "\n".join(
        project.code(path)
        for path in project.own
        if path.parent in folders and path.suffix in files.HEADER_SUFFIXES
    )
    fixed = set(re.findall(r"#\s*define\s+(\w+)", DEFAULTED.sub("", text)))
    values: dict[str, dict[int, None]] = {}
    for condition in re.findall(r"^[ \t]*#[ \t]*(?:el)?if\b(.*)", text, re.M):
        for name, value in re.findall(r"\b([A-Za-z]\w*)\s*==\s*([1-9]\d*|0)\b", condition):
            if name not in fixed and CHOOSES.search(name):
                values.setdefault(name, {})[int(value)] = None
    names = [name for name in values if len(values[name]) > 1]
    if not names or any(name in one.defines for name in names for one in commands):
        yield recipe
    else:
        yield from (
            replace(recipe, defines=((names[0], value),)) for value in sorted(values[names[0]])[:MAX_SETS]
        )

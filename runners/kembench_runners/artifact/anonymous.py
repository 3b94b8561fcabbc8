"""Renames the folders of an anonymous bundle, since a folder often has its owner's name."""

import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from kembench_harness.catalog import Catalog
from kembench_results.errors import KembenchError
from kembench_runners.artifact.archive import Contents
from kembench_runners.protocol import inputs


def hide(
    contents: Contents, files: dict[str, Path], folders: set[str], say: Callable[[str], None]
) -> tuple[Contents, dict[str, Path], set[str]]:
    """Gives a neutral name to each folder whose name neither the files nor the builds' names depend on."""
    # Below `paths/N`, the deepest first, so that a folder is renamed before those above it.
    above = {parent for name in (*files, *(f"{f}/x" for f in folders)) for parent in Path(name).parents}
    own = sorted((f for f in above if f.parts[:1] == ("paths",) and f.parts[2:]), reverse=True)
    text = b"\0".join(path.read_bytes() for name, path in files.items() if name.startswith("paths/"))
    renamed: dict[Path, str] = {}

    def hidden(name: str) -> str:
        steps = [*reversed(Path(name).parents), Path(name)][1:]
        return "/".join(renamed.get(step, step.name) for step in steps)

    def moved() -> Contents:
        earlier = {revision: tuple(map(hidden, paths)) for revision, paths in contents.earlier_paths.items()}
        paths = tuple(map(hidden, contents.paths))
        return contents.model_copy(update={"paths": paths, "earlier_paths": earlier})

    with tempfile.TemporaryDirectory(prefix="kembench-bundle-") as scratch:
        top = Path(scratch).resolve()
        for folder in above:
            (top / folder).mkdir(parents=True, exist_ok=True)
        for name, path in files.items():
            shutil.copyfile(path, top / name)
        builds = _builds(contents, top)
        for number, folder in enumerate(own):
            if (
                re.search(rb"""["'</]%s["'/]""" % re.escape(bytes(Path(folder.name))), text)
                and folder.parts[3:]
            ):
                continue
            renamed[folder] = f"folder-{len(own) - number}"
            new = (top / folder).rename(top / folder.with_name(renamed[folder]))
            if _builds(moved(), top) != builds:
                new.rename(top / folder)
                del renamed[folder]
    if kept := sorted({folder.name for folder in own if folder not in renamed}):
        say(f"These folders keep their names, which the sources or the builds' names use: {', '.join(kept)}")
    return moved(), {hidden(name): path for name, path in files.items()}, set(map(hidden, folders))


def _builds(contents: Contents, top: Path) -> object:
    """Returns what a wrong name would change: the builds' names and claims, and the files that they find."""
    job = contents.job(top)
    try:
        catalogs = [Catalog(tree.folder, job.paths_of(tree)) for tree in job.trees]
    except KembenchError:
        return None
    return [
        (found.name, found.describe(), found.features, sum(map(Path.exists, inputs.named(found))))
        for catalog in catalogs
        for found in catalog.everything()
    ]

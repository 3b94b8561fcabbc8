"""Runs the command that builds a manifest's library, confined, and again whenever its inputs change."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from kembench_harness import cache
from kembench_harness.build import graph, inputs
from kembench_harness.build.foreign import packages, project, workspace
from kembench_harness.build.planner import Planner
from kembench_harness.catalog.foreign import files
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.catalog.origin import Origin
from kembench_harness.host import machine
from kembench_results.errors import KembenchError

TOOLS = ("cc", "c++", "cargo", "rustc", "go", "make", "cmake", "meson")


def built(
    steps: Planner, subject: Implementation, origin: Origin, say: Callable[[str], None]
) -> tuple[list[Path], list[Path], str]:
    """Returns the libraries in the cache, the files that they were made from, and the digest of those."""
    paths = [path for path in project.inputs(steps, subject, origin) if path not in origin.archives]
    paths = files.named_by_code([path for path in paths if path not in subject.manifests], subject.build)
    names = [os.path.relpath(path, origin.folder) for path in (*origin.archives, *paths)]
    digest = graph.digest(subject.build, names, project.digest(paths))

    def make(draft: Path) -> None:
        say(f"Running `{subject.build}` in a copy")
        with workspace.copy_of(paths) as copy:
            strangers = steps.within is not None
            log = packages.build(copy, subject.build, origin.folder, f"`{subject.build}`", strangers)
            for place, library in enumerate(origin.archives):
                made = copy.inside(library)
                if not made.is_file() or not made.resolve().is_relative_to(copy.top):
                    raise KembenchError(f"`{subject.build}` did not make {names[place]}\n{log}")
                (draft / str(place)).mkdir(parents=True)
                shutil.copyfile(made, draft / str(place) / library.name)

    tools = [inputs.stamp(path) for path in map(shutil.which, TOOLS) if path]
    key = graph.digest(digest, tools, _rust_version(subject.build), sorted(machine.features()))
    folder = cache.provide(steps.cache / f"made-{key[:32]}", make)
    return [folder / str(place) / path.name for place, path in enumerate(origin.archives)], paths, digest


def _rust_version(line: str) -> str:
    """The compiler on the PATH is only rustup's stand-in, which an update leaves as it is."""
    return packages.run_tool(["rustc", "--version"]) if "cargo" in line and shutil.which("rustc") else ""

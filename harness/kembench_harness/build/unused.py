"""Names the edits that had no effect on a build, so that nobody takes its figure for theirs."""

import itertools
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from kembench_harness.build import access, sources
from kembench_harness.build.graph import Step
from kembench_harness.build.planner import Planner
from kembench_harness.build.steps import DEFINE, Compile, Link, macro_of
from kembench_harness.build.subject import Subject
from kembench_harness.catalog import manifest
from kembench_harness.catalog.manifest import Implementation

# Programs for tests, vectors and timing lie beside many KEMs.
PROGRAMS = re.compile(r"(tests?|bench\w*|speed|examples?|PQCgenKAT\w*|main)([_.-].*)?", re.I)
MAX_NAMED = 5
# Beyond these, a folder is a whole project, most of which no one build uses.
MAX_FILES = 500
MAX_BUILDS = 100


def notes(subject: Subject, link: Step, files: Collection[Path], planner: Planner) -> Iterator[str]:
    """Yields a sentence for each kind of define or file that a finished build did not use."""
    found, steps = subject.implementation, [step for step in link.walk() if isinstance(step, Compile)]
    flags = (*found.cflags, *subject.toolchain.flags)
    macros = dict.fromkeys([*found.defines, *map(macro_of, filter(DEFINE.match, flags))])
    # These are addressed to the system's headers, and are given by habit.
    wanted = [name for name in macros if name != "NDEBUG" and not name.startswith("_")]
    if unread := [name for name in wanted if not any(step.mentions(name) for step in steps)]:
        yield f"No source reads the define {_listed(unread)}."
    overridden = {macro_of(flag) for step in steps for flag in step.defines if flag in step.found.overridden}
    if again := [name for name in wanted if name in overridden]:
        yield f"The sources define {_listed(again)} again, and their value is the one that counts."
    if not _is_users(found):
        return
    home = found.manifests[0].parent
    discarded = link.found.discarded if isinstance(link, Link) else ()
    linked = {Path(step.command[-1]) for step in steps if step.output.name not in discarded}
    # A project's own sources are offered to the linker, which takes what the KEM needs.
    theirs = [found.origin.folder] if found.origin else []
    own = [p for p in found.sources if p.is_relative_to(home) and not any(map(p.is_relative_to, theirs))]
    if uncalled := [path for path in own if path not in linked]:
        yield f"Nothing calls the code of {_listed(path.relative_to(home) for path in uncalled)}."
    if not found.origin and (left := _left_out(subject, files, planner)):
        yield f"The build did not use {_listed(path.relative_to(home) for path in left)}."


def _is_users(found: Implementation) -> bool:
    """Returns whether it is a user's variant. The tree's families use only part of their shared folders."""
    return bool(found.parent) or not found.manifests[0].is_relative_to(found.root)


def _left_out(subject: Subject, files: Collection[Path], planner: Planner) -> list[Path]:
    """Returns the code in a variant's folder that neither this build reads nor any other from there."""
    found = subject.implementation
    present = list(itertools.islice(_walk(found.manifests[0].parent), MAX_FILES + 1))
    used = {os.path.realpath(path) for path in files}
    code = (path for path in present if path.suffix in access.CODE_SUFFIXES and path.name[0] != ".")
    left = [path for path in code if os.path.realpath(path) not in used]
    if not left or len(present) > MAX_FILES:
        return []
    manifests = (path for path in present if path.name == "manifest.toml")
    others = [
        one for path in manifests for one in manifest.expand(path, found.root) if one.name != found.name
    ]
    named = {source for one in others for source in one.sources}
    projects = [one.directory for one in others if one.directory]
    left = [path for path in left if path not in named and not any(map(path.is_relative_to, projects))]
    if not left or len(others) > MAX_BUILDS:
        return []
    read = sources.scanned(others, subject.toolchain, planner)
    return [path for path in left if not any(path in one for one in read)]


def _walk(top: Path) -> Iterator[Path]:
    for here, folders, names in os.walk(top):
        folders[:] = sorted(name for name in folders if name[0] != "." and not PROGRAMS.fullmatch(name))
        yield from (Path(here, name) for name in sorted(names) if not PROGRAMS.fullmatch(name))


def _listed(items: Iterable[object]) -> str:
    names: Sequence[str] = list(map(str, items))
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(names[:MAX_NAMED]) + more

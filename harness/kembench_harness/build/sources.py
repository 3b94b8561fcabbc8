"""Lists the files that a build reads, for bundles, other machines and reviews."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kembench_harness.build import graph, providers
from kembench_harness.build.foreign import linking
from kembench_harness.build.planner import Plan, Planner
from kembench_harness.build.steps import Tracked
from kembench_harness.build.subject import Subject
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog import architectures
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.progress import Progress


@dataclass(frozen=True)
class Sources:
    """`digest` is the one that a run records. `files` are each implementation's, the members' included."""

    digest: str
    files: list[tuple[Implementation, frozenset[Path]]]


def plan(subject: Subject, planner: Planner, say: Callable[[str], None]) -> Plan:
    """Plans a build with those of its optional features that the CPU has."""
    found, toolchain = subject.implementation, subject.toolchain
    optional = architectures.optional(found)
    present = tuple(name for name in optional if toolchain.offers(name))
    planning = linking.plan if found.origin else Planner.plan
    planned = planning(planner, architectures.requiring(found, present), toolchain, say)
    if optional:
        # Its files and their digest must be the same on every CPU, since bundles and jobs travel.
        scans = () if found.origin else _scans(found, toolchain, planner, besides=present)
        planned = replace(planned, notes=(*planned.notes, _features_note(optional, present)), scans=scans)
    if found.operation:
        return replace(planned, source_digest=graph.digest(planned.source_digest, found.operation))
    return planned


def _features_note(optional: Sequence[str], present: Sequence[str]) -> str:
    lacking = [name for name in optional if name not in present]
    parts = (
        f"{word} {', '.join(names)}" for word, names in (("with", present), ("without", lacking)) if names
    )
    return f"Optional CPU features: built {' and '.join(parts)}."


def _scans(
    found: Implementation, toolchain: Toolchain, planner: Planner, besides: tuple[str, ...] | None = None
) -> tuple[graph.Step, ...]:
    """Returns steps that list what it reads with none and with all of its optional features."""
    choices = [chosen for chosen in dict.fromkeys([(), architectures.optional(found)]) if chosen != besides]
    builds = (architectures.requiring(found, chosen) for chosen in choices)
    return tuple(step for build in builds for step in planner.scans(build, toolchain))


def read_by(plan: Plan, planner: Planner) -> tuple[str, frozenset[Path]]:
    """Returns the source digest of a plan that was tried, and the files outside the system that it read."""
    files = _files([*plan.step.walk(), *plan.scans])
    ours = (f"{planner.driver}/", f"{planner.cache}/")
    own = sorted(sha for path, sha in files.items() if not str(path).startswith(ours))
    return graph.digest(plan.source_digest, own), plan.files.union(files)


def with_members(digest: str, members: Sequence[str]) -> str:
    return graph.digest(digest, *members) if members else digest


def sources(subject: Subject, planner: Planner, say: Callable[[str], None]) -> Sources:
    """Builds a subject, even for a CPU that is not here, and returns what that read.

    What cannot be built here is only preprocessed, and has no digest.
    """
    found, toolchain = subject.implementation, subject.toolchain
    digest, files, whole = "", frozenset[Path](), False
    lacks_library = found.provider and (not toolchain.native or providers.missing(found.provider))
    if found.origin or (
        architectures.of(found.features) in (None, toolchain.architecture) and not lacks_library
    ):
        planned = plan(subject, planner, say)
        graph.make([planned.step, *planned.scans], Progress())
        (digest, files), whole = read_by(planned, planner), planned.step.made
    if not whole and not found.origin:
        files = files.union(*scanned([found], toolchain, planner))
    members = [sources(member, planner, say) for member in subject.members]
    return Sources(
        with_members(digest, [member.digest for member in members]),
        [(found, files), *(pair for member in members for pair in member.files)],
    )


def scanned(
    implementations: Sequence[Implementation], toolchain: Toolchain, planner: Planner | None = None
) -> list[dict[Path, str]]:
    """Returns the SHA-256 of each file that each one's `sources` read, by running only the preprocessor."""
    planner = planner or Planner()
    scans = [_scans(found, toolchain, planner) for found in implementations]
    graph.make((step for steps in scans for step in steps), Progress())
    generated = f"{planner.cache}/"
    return [
        {p: sha for p, sha in _files(steps).items() if not str(p).startswith(generated)} for steps in scans
    ]


def _files(steps: Iterable[graph.Step]) -> dict[Path, str]:
    files: dict[Path, str] = {}
    for step in steps:
        if isinstance(step, Tracked):
            files.update(step.files)
    return files

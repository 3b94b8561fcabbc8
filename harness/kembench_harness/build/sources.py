"""What a subject is made of, even where this machine cannot run it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kembench_harness.build import graph
from kembench_harness.build.foreign import linking
from kembench_harness.build.planner import Planner
from kembench_harness.build.subject import Subject
from kembench_harness.catalog.manifest import Implementation


@dataclass(frozen=True)
class Sources:
    """`digest` is the one that a run records. `files` are each implementation's, the members' included."""

    digest: str
    files: list[tuple[Implementation, frozenset[Path]]]


def sources(subject: Subject, planner: Planner, say: Callable[[str], None]) -> Sources:
    planning = linking.plan if subject.implementation.origin else Planner.plan
    plan = planning(planner, subject.implementation, subject.toolchain, say)
    members = [sources(member, planner, say) for member in subject.members]
    digest = graph.digest(plan.source_digest, *(m.digest for m in members)) if members else plan.source_digest
    return Sources(
        digest, [(subject.implementation, plan.files), *(pair for m in members for pair in m.files)]
    )

"""Checks a sanitized twin of a build, so that the outcome can stand beside the plain build's numbers."""

from collections.abc import Sequence
from dataclasses import replace

from kembench_harness.build import stage as building
from kembench_harness.build.subject import Built, Subject
from kembench_harness.check.subject import Checked
from kembench_harness.progress import Progress
from kembench_harness.worker import Fault

NAME = "sanitizers"


def twins(subjects: Sequence[Checked], progress: Progress) -> list[Built]:
    """Builds again, with the sanitizers, those that were built without."""
    return building.build([_twin(s) for s in subjects if not s.toolchain.sanitize], progress)


def _twin(subject: Subject) -> Subject:
    toolchain = replace(subject.toolchain, sanitize=True)
    members = tuple(map(_twin, subject.members))
    return Subject(
        subject.implementation,
        toolchain,
        subject.revision,
        subject.timeout,
        members=members,
        within=subject.within,
    )


def conclude(subjects: Sequence[Checked], checked_twins: Sequence[Checked]) -> list[Checked]:
    faults = {twin.key: Fault(twin.reason, twin.log) for twin in checked_twins if twin.failure}

    def concluded(subject: Checked) -> Checked:
        if subject.key in faults:
            return subject.failing(NAME, faults[subject.key])
        return subject.noting(NAME, "passed", "ASan and UBSan saw no fault")

    return [concluded(subject) for subject in subjects]

"""Asks for the checked operations of the builds that will stand beside one that checks keys."""

from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from kembench_harness.check.subject import VALIDATION, Checked
from kembench_harness.job import Job
from kembench_harness.progress import Progress
from kembench_results.format.work import CHECKED

NAME = "same work"


def request(subjects: Sequence[Checked], job: Job, progress: Progress) -> list[Checked]:
    """Any two builds of a run can be compared later, but a comparison needs only its own pairs."""
    checking = {subject.name for subject in subjects if subject.passed(VALIDATION)}
    pairs = [{key.name for key in pair} for pair in job.pairs] or [{subject.name for subject in subjects}]
    rivals = {name for names in pairs if names & checking for name in names}

    def with_checked(subject: Checked) -> Checked:
        further = [
            checked
            for plain, checked in CHECKED.items()
            if checked in subject.description.operations
            and any(fnmatchcase(plain, pattern.lower() or plain) for pattern in subject.wanted)
        ]
        return replace(subject, wanted=(*subject.wanted, *further))

    return [with_checked(s) if s.name in rivals and not s.passed(VALIDATION) else s for s in subjects]

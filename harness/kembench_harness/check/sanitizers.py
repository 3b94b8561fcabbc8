"""Checks a sanitized twin of a build, so that the outcome can stand beside the plain build's numbers."""

from dataclasses import replace

from kembench_harness.build.subject import Subject
from kembench_results.format.model import Check

NAME = "sanitizers"


def twin(subject: Subject) -> Subject:
    """Not yet built."""
    toolchain = replace(subject.toolchain, sanitize=True)
    members = [twin(member) for member in subject.members]
    return Subject(subject.implementation, toolchain, subject.revision, subject.timeout, members=members)


def conclude(subject: Subject, checked: Subject) -> None:
    if checked.failure:
        subject.checks.append(Check(name=NAME, outcome="failed", detail=checked.reason))
        subject.give_up("failed", f"{NAME}: {checked.reason}", checked.log)
    else:
        subject.checks += [check for check in checked.checks if check.name == NAME]

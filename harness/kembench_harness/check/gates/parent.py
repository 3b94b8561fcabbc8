"""Compares a new variant's bytes with those of the variant that it started from."""

from kembench_harness.catalog import Catalog
from kembench_harness.check import stored_keys
from kembench_harness.check.gates import known_answers
from kembench_harness.check.subject import Checked, Covered, Skipped
from kembench_harness.check.trial import Trial
from kembench_harness.job import Job


def inherits_claim(subject: Checked, job: Job) -> bool:
    own = subject.implementation
    return bool(own.parent and own.parent.security and not own.security)


def check_claim(trial: Trial) -> str:
    """Passes, and so lets the variant keep its parent's claim, only while it gives its parent's bytes."""
    parent, advice = (
        trial.subject.implementation.parent,
        "so it is unproven until its manifest sets `security`",
    )
    assert parent
    if not parent.kat3_tampered_sha256 or not _has_records(trial.subject):
        raise Skipped(f"its bytes cannot be compared with those of {parent.name}, {advice}")
    if known_answers.digest(trial, 3, tampered=True) != parent.kat3_tampered_sha256:
        raise Skipped(f"its bytes differ from those of {parent.name}, {advice}")
    return f"it gives the known answers of {parent.name}"


def may_equal_baseline(subject: Checked, job: Job) -> bool:
    """Whether it is a user's own variant with a baseline."""
    own = subject.implementation
    users = own.parent or not own.manifests[0].is_relative_to(own.root)
    return bool(users and own.baseline and not own.origin and not own.adds_backends and _has_records(subject))


def check_baseline(trial: Trial) -> Covered | None:
    """Notes it if the variant gives its baseline's bytes, which shows an edit that had no effect."""
    own = trial.subject.implementation
    if own.parent and own.parent.name == own.baseline:
        digests = {own.parent.kat3_tampered_sha256}
    else:
        digests = {
            one.kat3_tampered_sha256 for one in Catalog(own.root).everything() if one.variant == own.baseline
        }
    if not any(digests) or known_answers.digest(trial, 3, tampered=True) not in digests:
        return None
    return Covered(f"the same bytes as {own.baseline}", note=f"It gives the same bytes as {own.baseline}.")


def _has_records(subject: Checked) -> bool:
    return subject.kind.has_records and not stored_keys.slow(subject)

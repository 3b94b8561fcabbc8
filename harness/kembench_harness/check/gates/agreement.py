"""Holds the builds of a variant to the bytes of its anchor: the first back end of its own manifest.

Someone else's folder that gives the first record of one of the tree's variants is held to that variant.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kembench_harness.build import selection
from kembench_harness.build import stage as building
from kembench_harness.build.subject import Subject
from kembench_harness.catalog import Catalog
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.check import stored_keys, transcript
from kembench_harness.check.gates import descriptor, estimates, known_answers
from kembench_harness.check.subject import Checked, Covered, Skipped
from kembench_harness.check.transcript import Transcript
from kembench_harness.check.trial import Trial
from kembench_harness.job import Job
from kembench_harness.parallel import Tracked, in_threads
from kembench_harness.progress import Progress
from kembench_harness.worker import Fault

NAME = "back ends agree"


def check(subjects: Sequence[Checked], job: Job, progress: Progress) -> list[Checked]:
    foreign = [subject for subject in subjects if _comparable(subject) and subject.implementation.origin]
    known = in_threads("Identifying", foreign, _identify, progress)
    judged = {subject.key: subject for subject in (*subjects, *known)}

    groups = _groups(list(judged.values()))
    added = {s.key: s for group in groups for s in group if not isinstance(s, Checked)}
    built = (
        [Checked.of(stored_keys.attach(s, progress)) for s in building.build([*added.values()], progress)]
        if added
        else []
    )
    # The check of tampered ciphertexts has been over every byte of those that claim IND-CCA.
    compared = {
        subject.key: not all(other.implementation.claims_cca for other in group)
        for group in groups
        for subject in group
    }
    transcripts: dict[tuple[str, ...], Transcript] = {}

    def collect(subject: Checked, tracked: Tracked) -> Checked:
        # An anchor that the job did not ask for has been through no gate.
        if not subject.checks:
            subject = descriptor.read(Trial(subject, tracked))
            subject = (
                estimates.attach(Trial(subject, tracked)) if estimates.applies(subject, job) else subject
            )
        if subject.failure:
            return subject
        try:
            transcripts[subject.key] = transcript.of(
                Trial(subject, tracked, job.effort == "thorough"), compared[subject.key]
            )
        except Fault as fault:
            return subject.failing(NAME, fault)
        return subject

    ready = [subject for subject in (*judged.values(), *built) if subject.key in compared]
    judged |= {subject.key: subject for subject in in_threads("Comparing", ready, collect, progress)}
    for group in groups:
        present = {judged[s.key]: transcripts[s.key] for s in group if s.key in transcripts}
        if len(present) > 1:
            judged |= {s.key: s.after(NAME, partial(_compare, s, present)) for s in present}
    return [judged[subject.key] for subject in subjects]


def _comparable(subject: Checked) -> bool:
    return not subject.failure and not stored_keys.slow(subject)


def _catalog(subject: Subject) -> Catalog:
    return subject.catalog or Catalog(subject.implementation.root)


def _identify(subject: Checked, tracked: Tracked) -> Checked:
    """Returns the build with the variant whose first record it gives, if any, which is also its baseline."""
    own = subject.implementation
    candidates = [
        found
        for found in _catalog(subject).matching("*")
        if not found.origin and found.variant != own.variant and found.sizes == subject.description.sizes
    ]
    digest = partial(known_answers.digest, Trial(subject, tracked))
    first = digest(1, tampered=False) if candidates else ""
    if not (twin := next((found for found in candidates if found.kat1_sha256 == first), None)):
        return subject
    named = own.model_copy(update={"baseline": own.baseline or twin.variant})
    subject = replace(subject, twin=twin, implementation=named)
    # A library takes minutes to build, so its digest stands in for it.
    if twin.provider and twin.kat3_tampered_sha256 not in (None, digest(3, tampered=True)):
        why = f"it gives the first record of {twin.variant}, but differs from its 3 with changed ciphertexts"
        return subject.failing(NAME, Fault(why))
    return subject


def _identity(own: Implementation) -> tuple[object, ...]:
    """Returns what builds that must agree share. Those that declare different known answers need not."""
    return (own.variant, own.kat1_sha256, own.origin.responses if own.origin else ())


def _groups(subjects: Sequence[Checked]) -> list[list[Subject]]:
    """Returns the groups of builds that must give the same bytes, each led by its anchor."""
    twins = {(_identity(s.implementation), s.revision): s.twin for s in subjects if s.twin}

    def model(subject: Checked) -> Implementation:
        """Returns what it must agree with. An added back end cannot choose other answers."""
        own = subject.implementation
        if own.adds_backends:
            return _backends(_catalog(subject), own.variant)[0]
        return twins.get((_identity(own), subject.revision)) or own

    alike: dict[tuple[object, ...], list[Checked]] = defaultdict(list)
    for subject in filter(_comparable, subjects):
        alike[_identity(model(subject)), subject.revision].append(subject)
    groups = (_anchored(builds, model(builds[0]), subjects) for builds in alike.values())
    return [group for group in groups if len(group) > 1]


def _backends(catalog: Catalog, variant: str) -> list[Implementation]:
    """Returns the variant's back ends, those of its defining manifest first."""
    return sorted(catalog.matching(variant), key=lambda backend: backend.adds_backends)


def _anchored(group: Sequence[Checked], model: Implementation, selected: Sequence[Subject]) -> list[Subject]:
    """Returns the group with its anchor first, which is added unbuilt if the job did not ask for it.

    If a gate has refused the anchor, or this machine cannot run it, the manifest's next back end serves.
    """
    one, catalog = group[0], _catalog(group[0])
    backends = _backends(catalog, model.variant)
    order = {backend.name: place for place, backend in enumerate(backends)}
    ordered: list[Subject] = sorted(group, key=lambda subject: order.get(subject.name, len(order)))
    asked = {subject.name for subject in selected if subject.revision == one.revision}
    for backend in backends:
        if backend.name == ordered[0].name or backend.adds_backends:
            break
        if backend.name not in asked and not backend.provider and _identity(backend) == _identity(model):
            anchor = Subject(backend, one.toolchain, one.revision, one.timeout, within=one.within)
            anchor = selection.resolve(anchor, catalog)
            if not anchor.failure:
                return [anchor, *ordered]
    return ordered


def _compare(subject: Checked, transcripts: dict[Checked, Transcript]) -> Covered:
    def label(other: Subject) -> str:
        own = other.implementation
        name = own.backend if own.variant == subject.implementation.variant else own.name
        return name if other.toolchain.name == subject.toolchain.name else f"{name} ({other.toolchain.name})"

    mine, (anchor, *others) = transcripts[subject], transcripts
    if subject is not anchor:
        if difference := mine.difference(transcripts[anchor]):
            raise Fault(f"differs from {label(anchor)} in {difference}")
        return mine.compared(transcripts[anchor], label(anchor))
    if not (agreeing := [other for other in others if not mine.difference(transcripts[other])]):
        raise Skipped("no other build gives its bytes; the others were refused")
    least = min((transcripts[other] for other in agreeing), key=mine.extent)
    return mine.compared(least, ", ".join(map(label, agreeing)))

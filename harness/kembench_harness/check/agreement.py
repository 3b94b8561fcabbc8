"""Compares the builds of a variant on many seeds: known answers cover three, and rare paths need more."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from kembench_harness.build import selection
from kembench_harness.build import stage as building
from kembench_harness.build.subject import Subject
from kembench_harness.catalog import Catalog
from kembench_harness.check import kat, stored_keys
from kembench_harness.check.subject import Checked, Skipped
from kembench_harness.job import Job
from kembench_harness.parallel import in_workers
from kembench_harness.progress import Progress
from kembench_harness.worker import Fault, Worker
from kembench_harness.worker.randomness import ShakeStream

NAME = "back ends agree"
# Key pairs, and encapsulations in all. Megabyte keys take up to seconds each.
USUAL, LARGE = (64, 128), (2, 16)

# What each output was, and its digest.
Transcript = tuple[tuple[str, bytes], ...]


def compare(job: Job, subjects: Sequence[Checked], progress: Progress) -> list[Checked]:
    groups = _groups(job, subjects)
    added = [subject for group in groups for subject in group if not isinstance(subject, Checked)]
    built = [Checked.of(stored_keys.attach(one, progress)) for one in building.build(added, progress)]
    compared = {subject.key for group in groups for subject in group}
    transcripts: dict[tuple[str, ...], Transcript] = {}

    def collect(subject: Checked, worker: Worker) -> Checked:
        try:
            transcripts[subject.key] = _transcribe(subject, worker)
        except Fault as fault:
            return subject.failing(NAME, fault)
        return subject

    ready = [subject for subject in (*subjects, *built) if subject.key in compared]
    judged = {subject.key: subject for subject in in_workers("Comparing", ready, collect, progress)}
    for group in groups:
        present = {judged[s.key]: transcripts[s.key] for s in group if s.key in transcripts}
        judged |= {subject.key: subject for subject in _judge(present)}
    return [judged.get(subject.key, subject) for subject in subjects]


def _groups(job: Job, subjects: Sequence[Checked]) -> list[list[Subject]]:
    """Builds that must give the same bytes, each group led by its variant's first back end.

    That one is added, not yet built, if the job did not ask for it.
    """
    alike: dict[tuple[object, ...], list[Subject]] = defaultdict(list)
    for subject in subjects:
        if not subject.failure and subject.kind.has_records and not stored_keys.slow(subject):
            alike[_identity(subject)].append(subject)
    roots = {group[0].implementation.root for group in alike.values()}
    catalogs = {root: Catalog(root, job.paths) for root in roots}
    found = []
    for group in alike.values():
        one = group[0]
        catalog = catalogs[one.implementation.root]
        backends = catalog.matching(one.implementation.variant)
        order = [backend.name for backend in backends]
        group.sort(key=lambda subject: order.index(subject.name))
        if all(subject.name != order[0] for subject in subjects) and not backends[0].provider:
            first = selection.resolve(Subject(backends[0], one.toolchain, one.revision, one.timeout), catalog)
            if not first.failure and _identity(first) == _identity(one):
                group.insert(0, first)
        if len(group) > 1:
            found.append(group)
    return found


def _identity(subject: Subject) -> tuple[object, ...]:
    """Back ends that declare different known answers do not claim to agree."""
    own = subject.implementation
    return (own.variant, subject.revision, own.kat1_sha256, own.origin and own.origin.responses)


def _transcribe(subject: Checked, worker: Worker) -> Transcript:
    pairs, total = LARGE if worker.describe().large else USUAL
    pairs = min(pairs, subject.implementation.keys or pairs)
    outputs = (output for seed in range(pairs) for output in _outputs(subject, worker, seed, total // pairs))
    return tuple((what, hashlib.sha256(data).digest()) for what, data in outputs)


def _outputs(subject: Subject, worker: Worker, seed: int, count: int) -> Iterator[tuple[str, bytes]]:
    # Where a convention's generator is one stream, back ends may cut it into different calls.
    origin = subject.implementation.origin
    worker.use(ShakeStream(seed.to_bytes(48)) if origin and origin.streams else 1000 + seed)
    status, pk, sk = worker.keypair()
    kat.succeed("keypair", status)
    yield f"pk of seed {seed}", pk
    yield f"sk of seed {seed}", sk
    for index in range(count):
        where = f"seed {seed}, encapsulation {index}"
        status, ct, ss = worker.enc(pk)
        kat.succeed("enc", status)
        yield f"ct of {where}", ct
        yield f"ss of {where}", ss
        status, secret = worker.dec(ct, sk)
        if status or secret != ss:
            raise Fault(f"dec gave another ss than enc for {where}")
        place = int.from_bytes(hashlib.sha256(where.encode()).digest()[:4]) % len(ct)
        status, secret = worker.dec(kat.flip(ct, place), sk)
        yield f"what dec gives with byte {place} of ct changed, for {where}", b"" if status else secret


def _judge(transcripts: dict[Checked, Transcript]) -> list[Checked]:
    """The bytes that most back ends give are right; in a tie, those of the first."""
    if len(transcripts) < 2:
        return []
    right = max(
        transcripts, key=lambda one: len({s.name for s in transcripts if transcripts[s] == transcripts[one]})
    )
    return [subject.after(NAME, partial(_compare, subject, right, transcripts)) for subject in transcripts]


def _compare(subject: Checked, right: Checked, transcripts: dict[Checked, Transcript]) -> str:
    def label(other: Subject) -> str:
        same = other.toolchain.name == subject.toolchain.name
        return other.implementation.backend + ("" if same else f" ({other.toolchain.name})")

    own = transcripts[subject]
    if own != transcripts[right]:
        differing = (mine[0] for mine, theirs in zip(own, transcripts[right], strict=False) if mine != theirs)
        raise Fault(f"differs from {label(right)} in {next(differing, 'its sizes')}")
    others = [label(other) for other in transcripts if other is not subject and transcripts[other] == own]
    if not others:
        raise Skipped("no other build gives its bytes; the others were refused")
    pairs, ciphertexts = (sum(what.startswith(start) for what, _ in own) for start in ("pk", "ct"))
    return f"as {', '.join(others)} on {pairs} key pairs and {ciphertexts} ciphertexts, valid and changed"

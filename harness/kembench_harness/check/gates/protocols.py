"""Builds and checks the operations in which a KEM is put to use: encryption, TLS and other protocols.

Nothing here is built or checked unless the job asks for one of these operations.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, partial

from kembench_harness.build import extensions
from kembench_harness.build.subject import Built
from kembench_harness.build.toolchain import Toolchain
from kembench_harness.check import conversation, stored_keys
from kembench_harness.check.gates import encryption
from kembench_harness.check.subject import Checked
from kembench_harness.job import Job
from kembench_harness.kinds import PROTOCOLS
from kembench_harness.parallel import Tracked, in_threads
from kembench_harness.progress import Progress
from kembench_harness.worker import DEFAULT, STEPS_SHIFT, Fault, Worker

# A hello's extensions have 65,535 bytes together, and the others need some.
MAX_KEY_SHARE = 65_400


def tls_obstacle(subject: Checked) -> str | None:
    """Why a KEM cannot be a group of TLS 1.3, if it cannot."""
    for name, what in (("pk", "public key"), ("ct", "ciphertext")):
        if (size := subject.description.sizes[name]) > MAX_KEY_SHARE:
            return f"its {what} has {size:,} bytes, and a key share of TLS holds at most {MAX_KEY_SHARE:,}"
    if stored_keys.slow(subject):
        return "each handshake needs a fresh key pair, which takes minutes"
    return None


def _encryption_obstacle(subject: Checked) -> str | None:
    size = subject.description.sizes["ss"]
    return None if size == 32 else f"its secret has {size} bytes, and the ciphers need a key of 32"


@dataclass(frozen=True)
class Extension:
    """Driver code that adds operations to a KEM. They are listed so that they can be refused unbuilt."""

    name: str
    operations: tuple[str, ...]
    obstacle: Callable[[Checked], str | None]


TLS = Extension("tls", ("tls-client", "tls-server", "tls-rtt"), tls_obstacle)
ENCRYPTION = Extension(
    "encryption",
    tuple(
        f"hybrid-{cipher}-{way}-{length}"
        for cipher in encryption.CIPHERS
        for way in ("encrypt", "decrypt")
        for length in (32, 1024, 65536)
    ),
    _encryption_obstacle,
)


def applies(subject: Checked, job: Job) -> bool:
    return bool(_gates(subject)) or _asked(subject, TLS.operations)


def prepare(subjects: Sequence[Checked], progress: Progress) -> list[Checked]:
    """Returns the builds with the operations that their `wanted` asks for, loaded and checked."""

    @cache
    def built(name: str, toolchain: Toolchain) -> Built:
        return extensions.build(name, toolchain, progress)

    found = list(subjects)
    for extension in (TLS, ENCRYPTION):
        found = [_extend(subject, extension, built) for subject in found]
    due = [subject for subject in found if not subject.failure and _gates(subject)]
    checked = dict(zip(due, in_threads("Checking protocols", due, _check, progress), strict=True))
    return [checked.get(subject, subject) for subject in found]


def _asked(subject: Checked, operations: Iterable[str]) -> bool:
    offered = subject.description.operations
    return any(
        fnmatchcase(name, pattern.lower()) if pattern else offered.get(name, 0) & DEFAULT
        for name in operations
        for pattern in subject.wanted
        if name not in subject.refusals
    )


def _extend(subject: Checked, extension: Extension, built: Callable[[str, Toolchain], Built]) -> Checked:
    if subject.failure or not subject.description.sizes or not _asked(subject, extension.operations):
        return subject
    if reason := extension.obstacle(subject):
        return subject.refusing(extension.operations, "unsupported", reason)
    code = built(extension.name, subject.toolchain)
    if not code.binary:
        return subject.refusing(extension.operations, code.failure or "failed", code.reason)
    if code.binary.path in subject.extensions:
        return subject
    extended = replace(subject, extensions=(*subject.extensions, code.binary.path))
    try:
        with extended.start() as worker:
            found = worker.describe()
    except Fault as fault:
        return subject.refusing(extension.operations, "failed", str(fault))
    offered = subject.description.operations | {name: found.operations[name] for name in extension.operations}
    return replace(extended, description=replace(subject.description, operations=offered)).with_facts(
        found.facts
    )


Gate = Callable[[Checked, Worker], tuple[str, dict[str, int]]]


def _gates(subject: Checked) -> list[tuple[str, Sequence[str], Gate]]:
    """Returns the checks that the job's operations still need, with the operations that each guards."""
    offered = subject.description.operations
    gates: list[tuple[str, Sequence[str], Gate]] = []
    if subject.description.sizes:
        gates.append(("encryption", ENCRYPTION.operations, lambda s, w: (encryption.check(s, w), {})))
    for protocol in subject.protocols:
        if protocol not in PROTOCOLS:
            own = [name for part in ("client", "server", "rtt") if (name := f"{protocol}-{part}") in offered]
            gates.append((f"protocol {protocol}", own, partial(_rehearse, protocol)))
    made = {check.name for check in subject.checks}
    return [gate for gate in gates if gate[0] not in made and _asked(subject, gate[1])]


def _rehearse(protocol: str, subject: Checked, worker: Worker) -> tuple[str, dict[str, int]]:
    connections = subject.description.operations[f"{protocol}-rtt"] >> STEPS_SHIFT
    facts = conversation.rehearse(worker, protocol, connections)
    return "both sides agree on a key, but not after a changed or a replayed flight", facts


def _check(subject: Checked, tracked: Tracked) -> Checked:
    """Runs those checks. A fault refuses the operations that it concerns, and leaves the KEM's own."""
    for name, operations, gate in _gates(subject):
        try:
            with tracked(subject.start()) as worker:
                covered, facts = gate(subject, worker)
            subject = subject.noting(name, "passed", covered).with_facts(facts)
        except Fault as fault:
            if "excessive message size" in str(fault):
                size = subject.description.sizes["ct"]
                reason = f"this OpenSSL refuses a server's hello with a ciphertext of {size:,} bytes"
                subject = subject.refusing(operations, "unsupported", reason)
            else:
                subject = subject.noting(name, "failed", str(fault))
                subject = subject.refusing(operations, "failed", f"{name}: {fault}")
    return subject

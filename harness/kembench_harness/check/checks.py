"""The checks that gate timing. A build that fails one gets no number."""

import hashlib
import itertools
from collections.abc import Callable, Sequence

from kembench_harness.build.subject import Subject
from kembench_harness.check import kat, references, stored_keys
from kembench_harness.worker import DEFAULT, ON_WALL_CLOCK, Fault, Worker
from kembench_results.format.model import MAX_LOG, Check

PROTOCOLS = ("ke", "uake", "ake")
ENCAPSULATIONS = 8


class Skipped(Exception):
    """The check does not apply, for the reason given."""


class Checker:
    """Each method is one check. It returns what it covered, or raises `Fault` or `Skipped`."""

    def __init__(self, subject: Subject, worker: Worker) -> None:
        self.subject, self.worker = subject, worker
        self.manifest = subject.implementation
        self._samples: list[tuple[bytes, bytes, bytes]] = []

    def descriptor(self) -> str:
        found = self.subject.description = self.worker.describe()
        if self.manifest.kind == "kem" and not found.sizes:
            raise Fault("the build has no KEM: give sizes in its manifest, or set them in kb_configure")
        if self.manifest.kind != "kem" and not found.operations:
            raise Fault("the build has no operations: define kb_operations")
        if found.sizes and self.manifest.sizes and found.sizes != self.manifest.sizes:
            raise Fault(f"the build's sizes are {found.sizes}, but its manifest says {self.manifest.sizes}")
        if self.manifest.kind == "kem":
            pk, ct = found.sizes["pk"], found.sizes["ct"]
            for protocol, sent, answered in zip(
                PROTOCOLS, (pk, pk + ct, pk + ct), (ct, ct, 2 * ct), strict=True
            ):
                found.facts |= {f"{protocol}-client-tx": sent, f"{protocol}-server-tx": answered}
        if stored_keys.slow(self.subject):
            fresh = ("keygen", *(f"{protocol}-" for protocol in PROTOCOLS))
            found.operations = {name: f for name, f in found.operations.items() if not name.startswith(fresh)}
        return f"{len(found.operations)} operations"

    def known_answers(self) -> str:
        one, three = self.manifest.kat1_sha256, self.manifest.kat3_tampered_sha256
        if origin := self.manifest.origin:
            if covered := references.check(origin, self.worker, self.subject.description.sizes, bool(one)):
                return covered
            if not (one or three):
                raise Skipped("it has no checksumsmall, META.yml or .rsp file")
        if not (one or three):
            raise Skipped("its manifest has no digest")
        if stored_keys.slow(self.subject):
            raise Skipped("its key generation is too slow; `kembench kat` runs it")
        found = list(
            kat.records(self.worker, 3 if three else 1, tampered=bool(three), rng=kat.rng(self.manifest))
        )
        for count, expected, tampered in ((1, one, False), (3, three, True)):
            if expected and (got := kat.sha256(found[:count], tampered)) != expected:
                raise Fault(f"{self._difference(found[0], count)}; the digest is {got}, not {expected}")
        return "3 records, with tampered ciphertexts" if three else "1 record"

    def _difference(self, first: kat.KatRecord, count: int) -> str:
        known = {str(name): start for name, start in self.manifest.kat_fields.items()}
        wrong = (
            name
            for name, data in first.fields.items()
            if not hashlib.sha256(data).hexdigest().startswith(known.get(name, ""))
        )
        if field := next(wrong, None):
            where = f"{field} is the first field that differs, in record 0"
        elif not known:
            where = "the records differ (kat_fields in the manifest would name the field)"
        else:
            where = "a record after the first differs" if count > 1 else "a field without a digest differs"
        calls = "; ".join(f"{name} {_sizes(sizes)}" for name, sizes in first.random_calls.items())
        return f"{where}; randombytes calls: {calls}"

    def round_trip(self) -> str:
        """Twice from one seed, with the buffers placed and prefilled differently."""
        passes = []
        for placement in (0, 1):
            self.worker.placement = placement
            self.worker.use(1)
            status, pk, sk = self.worker.keypair()
            kat.succeed("keypair", status)
            outputs = [("keypair", pk + sk)]
            self._samples = []
            for _ in range(ENCAPSULATIONS):
                status, ct, ss = self.worker.enc(pk)
                kat.succeed("enc", status)
                status, decapsulated = self.worker.dec(ct, sk)
                kat.succeed("dec", status)
                if decapsulated != ss:
                    raise Fault("dec gave another ss than enc")
                outputs.append(("enc", ct + ss))
                self._samples.append((ct, sk, ss))
            passes.append(outputs)
        self.worker.placement = 0
        for (operation, first), (_, second) in zip(*passes, strict=True):
            if first != second:
                raise Fault(
                    f"{operation} is not deterministic under a fixed generator: it has another source of "
                    "randomness, reads uninitialised memory or leaves part of an output unwritten"
                )
        if len({ss for _, _, ss in self._samples}) < ENCAPSULATIONS:
            raise Fault("enc gave the same ss for different randomness")
        return f"{2 * ENCAPSULATIONS} secrets agree; deterministic, within its buffers, inputs unchanged"

    def tampering(self) -> str:
        if not self.manifest.security.upper().startswith("IND-CCA"):
            raise Skipped("it does not claim IND-CCA")
        for index, (ct, sk, ss) in enumerate(self._samples):
            place = index * (len(ct) - 1) // (len(self._samples) - 1)
            status, secret = self.worker.dec(kat.flip(ct, place), sk)
            if status == 0 and secret == ss:
                raise Fault(f"claims IND-CCA, but dec gives the same ss with byte {place} of ct changed")
        return f"{len(self._samples)} changed ciphertexts rejected"

    def functions(self) -> str:
        for index, answer in enumerate(self.manifest.answers):
            status, output = self.worker.call(answer.function, bytes.fromhex(answer.input))
            name = f"answer {index} ({answer.function})"
            if status != answer.returns:
                raise Fault(f"{name} returned {status}, not {answer.returns}")
            digest = hashlib.sha256(output).hexdigest()
            for got, expected in ((output.hex(), answer.output), (digest, answer.output_sha256)):
                if expected is not None and got != expected:
                    raise Fault(f"{name} gave {got[:64] or 'nothing'}, not {expected[:64] or 'nothing'}")
        return f"{len(self.manifest.answers)} answers"

    def operations(self) -> str:
        """A KEM's own calls were checked above; any other subject verifies its operations itself."""
        flags = self.subject.description.operations
        names = [name for name in flags if flags[name] & DEFAULT and not flags[name] & ON_WALL_CLOCK]
        if not names:
            raise Skipped("no operation is on by default")
        for name in names:
            self.worker.request("slice", name, 0, 0, 2, 1, 1)
        return f"{', '.join(names)} verify"

    def all(self) -> list[tuple[str, Callable[[], str]]]:
        found = [("descriptor", self.descriptor)]
        if self.manifest.answers:
            found.append(("function answers", self.functions))
        if self.manifest.kind != "kem":
            return [*found, ("operations", self.operations)]
        return [
            *found,
            ("known answers", self.known_answers),
            ("round trip", self.round_trip),
            ("tampered ciphertext", self.tampering),
        ]


def _sizes(sizes: Sequence[int]) -> str:
    runs = [(size, len(list(same))) for size, same in itertools.groupby(sizes)]
    words = [f"{size}" if count == 1 else f"{count} x {size}" for size, count in runs]
    return ", ".join(words[:8]) + (", ..." if len(words) > 8 else "") if words else "none"


def record(subject: Subject, name: str, check: Callable[[], str]) -> bool:
    """Runs one check and stores its outcome. False if the subject failed it."""
    try:
        subject.checks.append(Check(name=name, outcome="passed", detail=check()))
    except Skipped as why:
        subject.checks.append(Check(name=name, outcome="skipped", detail=str(why)))
    except Fault as fault:
        detail = str(fault).replace("\0", "")[:MAX_LOG]
        subject.checks.append(Check(name=name, outcome="failed", detail=detail))
        subject.give_up("failed", f"{name}: {fault}", fault.log)
    return not subject.failure


def run(subject: Subject, worker: Worker) -> None:
    for name, check in Checker(subject, worker).all():
        if not record(subject, name, check):
            return
    if subject.toolchain.sanitize:
        subject.checks.append(
            Check(name="sanitizers", outcome="passed", detail="ASan and UBSan saw no fault")
        )

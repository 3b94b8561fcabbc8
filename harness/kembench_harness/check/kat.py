"""NIST's known-answer records."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from kembench_harness.catalog.manifest import Implementation
from kembench_harness.worker import Fault, Worker
from kembench_harness.worker.randomness import DEFAULT_ENTROPY, NistDrbg, ShakeStream, Source


@dataclass(frozen=True)
class KatRecord:
    count: int
    fields: dict[str, bytes]
    random_calls: dict[str, list[int]]

    def text(self, tampered: bool = True) -> str:
        shown = {name: data for name, data in self.fields.items() if tampered or not name.startswith("ss_")}
        return f"count = {self.count}\n" + "".join(
            f"{key} = {data.hex().upper()}\n" for key, data in shown.items()
        )


def flip(data: bytes, index: int, bit: int = 0) -> bytes:
    changed = bytearray(data)
    changed[index] ^= 1 << bit
    return bytes(changed)


def succeed(operation: str, status: int) -> None:
    if status:
        raise Fault(f"{operation} returned {status} for valid input")


def rng(implementation: Implementation) -> Callable[[bytes], Source]:
    origin = implementation.origin
    return ShakeStream if origin and origin.generator == "hqc" else NistDrbg


def records(
    worker: Worker,
    count: int,
    entropy: bytes = DEFAULT_ENTROPY,
    tampered: bool = False,
    rng: Callable[[bytes], Source] = NistDrbg,
    may_fail: bool = False,
) -> Iterator[KatRecord]:
    """Yields NIST's records. `may_fail` is for a scheme whose dec now and then fails by design."""
    seeds = rng(entropy)
    for index in range(count):
        seed = seeds(48)
        worker.use(rng(seed))
        status, pk, sk = worker.keypair()
        succeed("keypair", status)
        calls = {"keypair": worker.random_calls}
        calls["enc"] = worker.random_calls = []
        status, ct, ss = worker.enc(pk)
        succeed("enc", status)
        calls["dec"] = worker.random_calls = []
        status, decapsulated = worker.dec(ct, sk)
        if not may_fail and (status or decapsulated != ss):
            succeed("dec", status)
            raise Fault(f"dec gave another ss than enc in record {index}")
        fields = {"seed": seed, "pk": pk, "sk": sk, "ct": ct, "ss": ss}
        worker.random_calls = []
        if tampered:
            fields["ss_first"] = worker.dec(flip(ct, 0), sk)[1]
            fields["ss_last"] = worker.dec(flip(ct, -1), sk)[1]
        yield KatRecord(index, fields, calls)


def sha256(found: Iterable[KatRecord], tampered: bool) -> str:
    return hashlib.sha256("\n".join(record.text(tampered) for record in found).encode()).hexdigest()

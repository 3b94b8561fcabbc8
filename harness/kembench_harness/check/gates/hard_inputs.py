"""Inputs that random ones never are: unlucky matrix seeds, and keys that must be refused."""

import hashlib
import random

from kembench_harness.check import kat
from kembench_harness.check.subject import Skipped
from kembench_harness.check.trial import Sample, Trial
from kembench_harness.worker import Fault, Worker, number
from kembench_harness.worker.randomness import starting_with

Q, N, POLY_BYTES, SEED_BYTES = 3329, 256, 384, 32
# The bytes of K-PKE's ciphertext, by rank. A transform may append more.
CT_BYTES = {2: 768, 3: 1088, 4: 1568}
# From Wycheproof's ML-KEM vectors. One matrix entry needs 597 or 591 bytes of SHAKE128, where 504 is usual.
UNLUCKY = (
    bytes.fromhex("e20a91ed3d88f2f2b95dd9d09761dd8bfe60308f39dd85873e8f215399ee5fd0"),
    bytes.fromhex("37760029f6794749c80641d59ad18326d934b5faa89f4ebf5de2ef2eadd846c8"),
)
ORDINARY = bytes(SEED_BYTES)
# The start of SHA-256 of the ciphertext. That for the ordinary seed tells which encryption a build has,
# whatever it is called, and so which it must give for the unlucky ones.
ANSWERS = {
    "cdf218467eb1ecef": ("85ce2897442d0294", "f919a7045c03e4d5"),  # ML-KEM-512
    "f49c90e7a1acc374": ("21990473f9b6f451", "519f3f8a5e62544e"),  # ML-KEM-768
    "dfad1e13925e52b9": ("f1a29ec243bf63a6", "4dc751d6610ec396"),  # ML-KEM-1024
    "57490bff83b5cd2d": ("929fdbf440579d82", "8b62ae4c7b081281"),  # Kyber-512
    "b84b861d591c0462": ("14fc260225207e99", "7b995dbd04512da8"),  # Kyber-768
    "15fa64dab2c862cd": ("b025fbd8d57b3a40", "9a0692511acf77fb"),  # Kyber-1024
    "a7a88cfce843b88b": ("eac4f329dd0170a7", "b21591de57b9786f"),  # ML-KEM+ 512
    "d12f9b32aadaafc2": ("97d893ad71af3d91", "68fd2bcf448d8228"),  # ML-KEM+ 768
    "08ca850d5f665b16": ("ccfee49615a39ec2", "9844653ecd75dc5f"),  # ML-KEM+ 1024
}


def _encode(coefficients: list[int]) -> bytes:
    packed = sum(value << 12 * index for index, value in enumerate(coefficients))
    return packed.to_bytes(len(coefficients) * 3 // 2, "little")


def _decode(data: bytes) -> list[int]:
    packed = int.from_bytes(data, "little")
    return [packed >> shift & 0xFFF for shift in range(0, 8 * len(data), 12)]


def rank(pk: bytes) -> int:
    """Returns the rank of an honest public key if it is laid out as ML-KEM's, or else 0."""
    found, rest = divmod(len(pk) - SEED_BYTES, POLY_BYTES)
    return found if not rest and found in CT_BYTES and max(_decode(pk[:-SEED_BYTES])) < Q else 0


def public_key(size: int, rho: bytes) -> bytes:
    """Returns a made-up public key of rank `size` with this matrix seed."""
    return _encode(list(range(N))) * size + rho


def encapsulate(worker: Worker, pk: bytes) -> tuple[int, bytes, bytes]:
    """Runs enc with the message 00 01 .. 1f."""
    worker.use(starting_with(bytes(range(32))))
    return worker.enc(pk)


def check_seeds(trial: Trial) -> str | None:
    if not (size := rank(trial.sample.pk)):
        return None
    offers_checked = "encaps-checked" in trial.subject.description.operations
    with trial.start() as worker:
        if offers_checked and not trial.subject.implementation.validates_inputs:
            worker.use(1)
            _fips_checks(worker, trial.sample, checked=True)
        results = [encapsulate(worker, public_key(size, rho)) for rho in (ORDINARY, *UNLUCKY)]
        control, *digests = (hashlib.sha256(ct[: CT_BYTES[size]]).hexdigest()[:16] for _, ct, _ in results)
        if control not in ANSWERS:
            return None
        for rho, got, expected in zip(UNLUCKY, digests, ANSWERS[control], strict=True):
            if got != expected:
                raise Fault(_unlucky("enc gives other bytes than the built-in vector", rho))
        # With s = 0 and t = 0 any matrix makes a key pair, so dec can be tried on these too.
        blank = bytes(size * POLY_BYTES)
        if not _has_fips_sk(trial.sample) or not _opens(worker, blank, ORDINARY):
            return f"enc gives the built-in answers for {len(UNLUCKY)} unlucky matrix seeds"
        for rho in UNLUCKY:
            if not _opens(worker, blank, rho):
                raise Fault(_unlucky("dec gives another ss than enc", rho))
    return f"enc and dec are right for {len(UNLUCKY)} unlucky matrix seeds"


def _unlucky(what: str, rho: bytes) -> str:
    return f"{what} for the matrix seed {rho.hex()}, whose matrix needs more XOF output than 576 bytes"


def _has_fips_sk(sample: Sample) -> bool:
    """Whether sk is s || pk || H(pk) || z."""
    pk = sample.pk
    return sample.sk[len(pk) - SEED_BYTES : -SEED_BYTES] == pk + hashlib.sha3_256(pk).digest()


def _opens(worker: Worker, blank: bytes, rho: bytes) -> bool:
    pk = blank + rho
    _, ct, ss = encapsulate(worker, pk)
    return worker.dec(ct, blank + pk + hashlib.sha3_256(pk).digest() + bytes(SEED_BYTES)) == (0, ss)


def check_validation(trial: Trial) -> str:
    sample = trial.sample
    with trial.start() as worker:
        worker.use(1)
        if rank(sample.pk):
            return _fips_checks(worker, sample)
        size = len(sample.pk)
        keys = [b"\xff" * size, bytes(size), *(random.Random(seed).randbytes(size) for seed in range(6))]
        refused = sum(worker.enc(pk)[0] != 0 for pk in keys)
    if not refused:
        raise Skipped(f"enc accepted {len(keys)} made-up public keys, so no table states validates_inputs")
    return f"enc refused {refused} of {len(keys)} made-up public keys; no bad sk is known for this scheme"


def _fips_checks(worker: Worker, sample: Sample, checked: bool = False) -> str:
    """Requires the input checks of FIPS 203, sections 7.2 and 7.3, of the plain or the `checked` calls."""
    claim = (
        "it offers checked operations, but their" if checked else "its manifest says validates_inputs, but"
    )
    packed, size = int.from_bytes(sample.pk, "little"), len(sample.pk)
    count = rank(sample.pk) * N
    changes = [*((place, Q) for place in range(count)), (0, 0xFFF), (count - 1, 0xFFF)]
    keys = [
        (packed & ~(0xFFF << 12 * at) | value << 12 * at).to_bytes(size, "little") for at, value in changes
    ]
    [refused] = map(number, worker.request("enc-refusals", int(checked), b"".join(keys)))
    # A refusal must stay within its buffers too, which only single calls show.
    accepted = (at for at in (0, count - 1, count, count + 1) if not worker.enc(keys[at], checked)[0])
    if (first := refused if refused < len(keys) else next(accepted, None)) is not None:
        place, value = changes[first]
        raise Fault(f"{claim} enc accepted a public key with a coefficient of q or more ({value} at {place})")
    covered = f"enc refused q in each of {count} coefficients"
    if not _has_fips_sk(sample):
        return covered
    for place in range(len(sample.sk) - 64, len(sample.sk) - 32):
        if not worker.dec(sample.exchanges[0].ct, kat.flip(sample.sk, place), checked)[0]:
            raise Fault(f"{claim} dec accepted a secret key whose hash of pk is wrong (byte {place})")
    return f"{covered}, and dec a wrong hash of pk"

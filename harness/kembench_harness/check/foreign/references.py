"""Checks a directory against the reference of its own convention."""

import time
from itertools import count

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

from kembench_harness.catalog.origin import Origin
from kembench_harness.check import kat
from kembench_harness.check.foreign import mismatch
from kembench_harness.check.foreign.vectors import SECONDS, Reader
from kembench_harness.check.subject import Covered, Skipped
from kembench_harness.worker import Fault, Worker, number

CHANGES = 3
MAX_TIMEOUTS = 4


def check(
    origin: Origin, worker: Worker, sizes: dict[str, int], has_digest: bool, seconds: float = SECONDS
) -> Covered | None:
    """Returns what the folder's checksum or .rsp files covered. None leaves it to a digest, if any."""
    if origin.checksum:
        rounds, expected = origin.checksum
        name = "checksumsmall" if rounds == 8 else "checksumbig"
        try:
            found, honest, dec_draws = _checksums(worker, rounds, CHANGES)
        except Fault as fault:
            cause = mismatch.own_generator(origin)
            raise Fault(
                f"{cause}; with other randomness {fault}" if cause else str(fault), fault.log
            ) from None
        if found == expected:
            return Covered(f"SUPERCOP's {name}")
        if expected == (_checksums(worker, rounds, 0)[1] if dec_draws else honest):
            return Covered(f"SUPERCOP's {name}, of a release that changed no ciphertext")
        if cause := mismatch.cause(origin, worker):
            raise Fault(f"{cause}, so its {name} cannot be met")
        raise Fault(f"{name} is {expected}, but the code gives {found}")
    if has_digest:
        return None
    unfit = None
    try:
        if origin.responses:
            return Reader(worker, sizes, seconds).found(origin.responses)
    except Skipped as why:
        unfit = why
    if same := origin.likes.get(kat.sha256(kat.records(worker, 1), tampered=False)):
        detail = f"it has no reference of its own, but gives the first record of {same}"
        return Covered(detail, exemptions=(str(unfit),) if unfit else ())
    if unfit:
        raise unfit
    return None


class ChaChaStream:
    """SUPERCOP's randombytes: each 768 bytes of key stream start with the next key."""

    def __init__(self) -> None:
        self._key, self._left = bytes(32), bytearray()

    def __call__(self, size: int) -> bytes:
        while len(self._left) < size:
            stream = Cipher(algorithms.ChaCha20(self._key, bytes(16)), None).encryptor().update(bytes(768))
            self._key = stream[:32]
            self._left += stream[32:]
        data, self._left = self._left[:size], self._left[size:]
        return bytes(data)


def checksum(worker: Worker, rounds: int) -> str:
    """SUPERCOP's hash of all outputs, with three changed ciphertexts in each round."""
    return _checksums(worker, rounds, CHANGES)[0]


def _checksums(worker: Worker, rounds: int, changes: int) -> tuple[str, str, bool]:
    """The hash of all outputs, that of the honest ones alone as in 2019, and whether dec draws randomness."""
    state = honest = bytes(32)
    nonces, dec_draws = count(), False

    def chain(key: bytes, blocks: bytes) -> bytes:
        return worker.request("salsa-chain", key, blocks)[0]

    def absorbed(before: bytes, data: bytes) -> bytes:
        whole = len(data) - len(data) % 16
        return chain(kat.flip(chain(before, data[:whole]), 0), (data[whole:] + b"\x01").ljust(16, b"\0"))

    def draw() -> int:
        block = chain(b"generate inputs for test vectors", next(nonces).to_bytes(16, "little"))
        return int.from_bytes(block[:8], "little")

    def position(word: int, size: int) -> int:
        """SUPERCOP pastes the size's macro after `%`, with or without parentheses."""
        if pasted:
            word = number(worker.call("position", word.to_bytes(8, "little"))[1])
        return word % size

    pasted = "position" in worker.describe().functions
    worker.use(ChaChaStream())
    start = time.monotonic()
    for done in range(rounds):
        if done and (projected := (time.monotonic() - start) * rounds / done) > MAX_TIMEOUTS * worker.timeout:
            raise Fault(
                f"too slow: its checksum would take {projected:.0f} s, over {MAX_TIMEOUTS} times --timeout"
            )
        status, pk, sk = worker.keypair()
        kat.succeed("keypair", status)
        status, ct, ss = worker.enc(pk)
        kat.succeed("enc", status)
        worker.random_calls = []
        status, secret = worker.dec(ct, sk)
        dec_draws = dec_draws or bool(worker.random_calls)
        kat.succeed("dec", status)
        for output in (pk, sk, ct, ss, secret):
            state, honest = absorbed(state, output), absorbed(honest, output)
        # SUPERCOP repeats dec on other buffers, which moves the stream if dec draws from it.
        for _ in range(3 if dec_draws else 0):
            if worker.dec(ct, sk) != (0, secret):
                raise Fault("dec gives another result for the same ct and sk")
        changed = bytearray(ct)
        for _ in range(changes):
            step, place = 1 + draw() % 255, position(draw(), len(ct))
            changed[place] = (changed[place] + step) % 256
            try:
                status, secret = worker.dec(bytes(changed), sk)
            except Fault as fault:
                raise Fault(f"for a changed ct, {fault}", fault.log) from None
            state = absorbed(state, bytes(changed) if status else secret)
    return state.hex(), honest.hex(), dec_draws

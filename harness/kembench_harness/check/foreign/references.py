"""Checks a directory against the reference of its own convention."""

import re
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice
from pathlib import Path

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

from kembench_harness.catalog.origin import Origin
from kembench_harness.check import kat
from kembench_harness.check.foreign import mismatch
from kembench_harness.check.subject import Skipped
from kembench_harness.worker import Fault, Worker, number
from kembench_harness.worker.randomness import DEFAULT_ENTROPY, NistDrbg, ShakeStream, Source

RECORDS = 3
CHANGES = 3
MAX_TIMEOUTS = 4
MAX_LINE_BYTES = 64 << 20
FIELD = re.compile(r"(count|seed|pk|sk|ct|ss)\s*=\s*(\S*)", re.I)
# NIST's, and those of HQC's releases of 2021 and 2025. A file's first seed tells which made it.
GENERATORS: tuple[Callable[[bytes], Source], ...] = (NistDrbg, ShakeStream, partial(ShakeStream, domain=0))


def check(origin: Origin, worker: Worker, sizes: dict[str, int], has_digest: bool) -> str | None:
    """What was covered. None leaves it to a digest, if there is one."""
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
            return f"SUPERCOP's {name}"
        if expected == (_checksums(worker, rounds, 0)[1] if dec_draws else honest):
            return f"SUPERCOP's {name}, of a release that changed no ciphertext"
        if cause := mismatch.cause(origin, worker):
            raise Fault(f"{cause}, so its {name} cannot be met")
        raise Fault(f"{name} is {expected}, but the code gives {found}")
    if has_digest:
        return None
    unused = {path: why for path in origin.responses if (why := _misfit(path, sizes))}
    if fitting := [path for path in origin.responses if path not in unused]:
        differences = {path: _difference(path, worker) for path in fitting}
        if all(differences.values()):
            raise Fault(differences[fitting[0]])
        used = next(path for path in fitting if not differences[path])
        unused |= {path: "it has other answers" for path in fitting if differences[path]}
        return f"the first records of {used.name}{_named(unused)}"
    if same := origin.likes.get(kat.sha256(kat.records(worker, 1), tampered=False)):
        return f"it has no reference of its own, but gives the first record of {same}{_named(unused)}"
    if unused:
        raise Skipped(f"no .rsp file fits it{_named(unused)}")
    return None


def _named(unused: dict[Path, str]) -> str:
    listed = [f"{path.parent.name}/{path.name} ({why})" for path, why in unused.items()]
    more = f" and {len(listed) - 5} more" if len(listed) > 5 else ""
    return f"; not used: {', '.join(listed[:5])}{more}" if listed else ""


def _misfit(path: Path, sizes: dict[str, int]) -> str:
    """Why a file cannot be this KEM's. One that is named after its sk has to be."""
    if path.stem.lower() == f"pqckemkat_{sizes['sk']}":
        return ""
    first = {name: len(value) // 2 for _, name, value in islice(_fields(path), 5)}
    for name in ("pk", "sk", "ct", "ss"):
        if name not in first:
            return "it holds no whole record"
        if first[name] != sizes[name]:
            return f"its {name} has {first[name]:,} bytes, not {sizes[name]:,}"
    return ""


def _difference(path: Path, worker: Worker) -> str:
    given = list(islice(_fields(path), 5 * RECORDS))
    if len(given) < 5:
        return f"{path}: holds no whole record"
    rng = next((rng for rng in GENERATORS if rng(DEFAULT_ENTROPY)(48).hex() == given[0][2]), NistDrbg)
    records = kat.records(worker, RECORDS, rng=rng)
    computed = ((record.count, name, data) for record in records for name, data in record.fields.items())
    for (line, name, value), (record, expected, data) in zip(given, computed, strict=False):
        if name != expected:
            return f"{path}, line {line}: {name} stands where {expected} should"
        if value != data.hex():
            return f"{path}, line {line}: the code gives another {name} in record {record}"
    return ""


def _fields(path: Path) -> Iterator[tuple[int, str, str]]:
    """Line by line: a whole file can hold hundreds of megabytes."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for place, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), ""), 1):
                if (match := FIELD.match(line.strip().lower())) and match[1] != "count":
                    yield place, match[1], match[2]
    except OSError as error:
        raise Fault(f"{path}: {error.strerror}") from None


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

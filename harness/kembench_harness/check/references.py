"""Checks a directory against the reference of its own convention."""

import re
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms

from kembench_harness.catalog.origin import Origin
from kembench_harness.check import kat
from kembench_harness.worker import Fault, Worker

RECORDS = 3
MAX_LINE_BYTES = 64 << 20
FIELD = re.compile(r"(count|seed|pk|sk|ct|ss)\s*=\s*(\S*)", re.I)


def check(origin: Origin, worker: Worker, sizes: dict[str, int], has_digest: bool) -> str | None:
    """What was covered. None leaves it to a digest, if there is one."""
    if origin.checksum:
        rounds, expected = origin.checksum
        name = "checksumsmall" if rounds == 8 else "checksumbig"
        if (found := checksum(worker, rounds)) != expected:
            raise Fault(f"{name} is {expected}, but the code gives {found}")
        return f"SUPERCOP's {name}"
    if has_digest:
        return None
    if files := [path for path in origin.responses if path.stem == f"PQCkemKAT_{sizes['sk']}"]:
        records = list(kat.records(worker, RECORDS))
        differences = [_difference(path, records) for path in files]
        if all(differences):
            raise Fault(differences[0])
        return f"the first records of {files[0].name}"
    same = origin.likes.get(kat.sha256(kat.records(worker, 1), tampered=False))
    return same and f"it has no reference of its own, but gives the first record of {same}"


def _difference(path: Path, records: list[kat.KatRecord]) -> str:
    computed = [(record.count, name, data) for record in records for name, data in record.fields.items()]
    given = list(islice(_fields(path), len(computed)))
    if len(given) < len(records[0].fields):
        return f"{path}: holds no whole record"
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
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), ""), 1):
                if (match := FIELD.match(line.strip().lower())) and match[1] != "count":
                    yield number, match[1], match[2]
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
    state, nonces = bytes(32), count()

    def chain(key: bytes, blocks: bytes) -> bytes:
        return worker.request("salsa-chain", key, blocks)[0]

    def absorb(data: bytes) -> None:
        nonlocal state
        whole = len(data) - len(data) % 16
        state = chain(kat.flip(chain(state, data[:whole]), 0), (data[whole:] + b"\x01").ljust(16, b"\0"))

    def draw() -> int:
        block = chain(b"generate inputs for test vectors", next(nonces).to_bytes(16, "little"))
        return int.from_bytes(block[:8], "little")

    worker.use(ChaChaStream())
    for _ in range(rounds):
        status, pk, sk = worker.keypair()
        kat.succeed("keypair", status)
        status, ct, ss = worker.enc(pk)
        kat.succeed("enc", status)
        status, secret = worker.dec(ct, sk)
        kat.succeed("dec", status)
        for output in (pk, sk, ct, ss, secret):
            absorb(output)
        changed = bytearray(ct)
        for _ in range(3):
            step, place = 1 + draw() % 255, draw() % len(ct)
            changed[place] = (changed[place] + step) % 256
            status, secret = worker.dec(bytes(changed), sk)
            absorb(bytes(changed) if status else secret)
    return state.hex()

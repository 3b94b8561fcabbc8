"""Looks for the flaw behind a checksum that differs."""

import re

from kembench_harness.catalog.foreign import files
from kembench_harness.catalog.origin import Origin
from kembench_harness.check import kat
from kembench_harness.check.gates import round_trip
from kembench_harness.worker import Worker

OWN_GENERATOR = re.compile(r"^(int|void)?\s*randombytes\s*\([^;{]*\)\s*\{", re.M)


def cause(origin: Origin, worker: Worker) -> str:
    """Returns the flaw, or "". Each placement fills the outputs with other bytes before the call."""
    first, again, moved = (_outputs(worker, placement) for placement in (0, 0, 1))
    for (operation, name), data in first.items():
        if data != again[operation, name]:
            return f"{operation} reads uninitialised memory, or has a source of randomness of its own"
        if data != moved[operation, name]:
            if name == "rejected":
                return "dec returns 0 and writes no ss for a changed ct"
            if place := round_trip.unwritten(worker, data, moved[operation, name]):
                return f"{operation} leaves {place} of {name} unwritten"
            return f"{operation} reads {name} before writing it, or depends on where its buffers lie"
    return own_generator(origin)


def own_generator(origin: Origin) -> str:
    """Read as C++, a folder's randombytes has another symbol than SUPERCOP's, and so takes its place."""
    sources = [path for path in files.of(origin) if path.suffix in files.SOURCE_SUFFIXES]
    own = [path.name for path in sources if OWN_GENERATOR.search(files.text_of(path))]
    if own and any(path.suffix in files.CXX_SUFFIXES for path in sources):
        return f"under SUPERCOP it draws from the randombytes of its own {own[0]}, which nothing seeds"
    return ""


def _outputs(worker: Worker, placement: int) -> dict[tuple[str, str], bytes]:
    worker.placement = placement
    worker.use(1)
    _, pk, sk = worker.keypair()
    _, ct, ss = worker.enc(pk)
    changed = [worker.dec(kat.flip(ct, place, 7), sk) for place in (0, len(ct) // 2, -1)]
    return {
        ("keypair", "pk"): pk,
        ("keypair", "sk"): sk,
        ("enc", "ct"): ct,
        ("enc", "ss"): ss,
        ("dec", "rejected"): b"".join(bytes(len(secret)) if status else secret for status, secret in changed),
    }

"""The keys with which a KEM is traced, and which bytes of them are secret."""

from dataclasses import dataclass

import numpy as np

from kembench_harness.check import key_bytes, stored_keys
from kembench_harness.check.subject import Checked
from kembench_harness.check.trial import FIRST_ENC_SEED, KEY_SEED, encapsulate, keypair
from kembench_harness.parallel import Tracked
from kembench_harness.worker import Worker

MAX_KEYS, SECONDS = 8, 0.02
# After a first key pair that takes longer than this, no second is made.
SLOW_SECONDS = 1.0


@dataclass(frozen=True)
class Keys:
    """`ct` and the first of `sks` belong to `pk`. `mask` is 255 at each secret byte of sk, and else 0."""

    pk: bytes
    ct: bytes
    mask: bytes
    sks: tuple[bytes, ...]


def make(subject: Checked, tracked: Tracked) -> Keys:
    """Makes the keys in a worker of its own, so that the build has no state in the one that traces it."""
    binary = stored_keys.for_tracing(subject)
    with tracked(Worker(subject.worker_command, binary, subject.timeout)) as worker:
        started = worker.cpu_seconds()
        pk, sk = keypair(worker, KEY_SEED)
        sks = [sk]
        while len(sks) < (1 if binary.key or stored_keys.slow(subject) else MAX_KEYS):
            if worker.cpu_seconds() - started > (SECONDS if sks[1:] else SLOW_SECONDS):
                break
            sks.append(keypair(worker, KEY_SEED + len(sks))[1])
        return Keys(pk, encapsulate(worker, pk, FIRST_ENC_SEED).ct, _mask(pk, sks), tuple(sks))


def _mask(pk: bytes, sks: list[bytes]) -> bytes:
    """Marks all of sk as secret but what it repeats of pk, a hash of pk, and what all the keys share."""
    public = key_bytes.public_places(pk, sks[0])
    if sks[1:]:
        table = np.frombuffer(b"".join(sks), np.uint8).reshape(len(sks), -1)
        same = np.flatnonzero((table == table[0]).all(axis=0)).tolist()
        # Few keys can agree in a few bytes by chance.
        least = 1 if len(sks) == MAX_KEYS else key_bytes.CONSTANT_RUN
        public.update(place for run in key_bytes.runs(same) if len(run) >= least for place in run)
    if len(public) == len(sks[0]) and pk not in sks[0]:
        public = set()
    mask = bytearray(b"\xff" * len(sks[0]))
    for place in public:
        mask[place] = 0
    return bytes(mask)

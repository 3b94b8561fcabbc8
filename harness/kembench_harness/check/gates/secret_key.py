"""A valid ciphertext does not open without the secret bytes of sk."""

from dataclasses import replace

from kembench_harness.check import key_bytes, noise
from kembench_harness.check.byte_changes import Change
from kembench_harness.check.key_bytes import BLOCK, SECRET_BYTES, KeyBytes
from kembench_harness.check.subject import Covered
from kembench_harness.check.trial import Trial
from kembench_harness.worker import Fault

SECONDS = 2.0
# A secret of SECRET_BYTES may lose a byte or two to a public part beside it that matches by chance.
ENOUGH_BYTES = BLOCK + 1


def check(trial: Trial) -> Covered:
    return replace(_require_secret(trial), note=noise.check(trial))


def _require_secret(trial: Trial) -> Covered:
    valid = trial.sample.exchanges[0]
    with KeyBytes(trial) as key:
        [result] = key.results(valid, key.keeping(key.public), [Change(0, b"")])
        if key.other_sk and result == (False, valid.ss):
            raise Fault("dec needs nothing secret: an sk that keeps only its public bytes gives the same ss")
        needed, finished = key.needed(ENOUGH_BYTES, SECONDS)
    if len(needed) >= ENOUGH_BYTES:
        return Covered(f"a valid ciphertext needs secret bytes of sk, such as {key_bytes.named(needed)}")
    if finished:
        only = f"only {key_bytes.named(needed)}" if needed else "no bytes that differ between keys"
        raise Fault(f"dec needs fewer than {SECRET_BYTES} secret bytes: besides what is public, {only} of sk")
    detail = "the search for the secret bytes that dec needs is unfinished"
    return Covered(detail, f"{len(needed)} of {SECRET_BYTES} secret bytes found")

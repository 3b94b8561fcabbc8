"""A valid ciphertext does not open without the secret bytes of sk."""

from kembench_harness.check import key_bytes, noise
from kembench_harness.check.byte_changes import Change
from kembench_harness.check.key_bytes import GROUP, SECRET_BYTES, KeyBytes
from kembench_harness.check.subject import Covered
from kembench_harness.check.trial import Trial
from kembench_harness.worker import Fault

UNCHANGED = Change(0, b"")


def check(trial: Trial) -> Covered:
    valid = trial.sample.exchanges[0]
    opened = (False, valid.ss)
    with KeyBytes(trial) as key:
        secret = sorted(set(range(len(key.sk))) - key.public - key.constant)
        needed = key.affecting(UNCHANGED, opened, secret, SECRET_BYTES)
        # A dec may refuse a key that keypair would never make, so another pair's is tried too.
        outsiders = key.other_sk and key.results(valid, key.keeping(key.public), [UNCHANGED]) == [opened]
    if outsiders or not needed:
        raise Fault("dec needs nothing secret: an sk that keeps only its public bytes gives the same ss")
    if len(needed) <= SECRET_BYTES - GROUP:
        raise Fault(f"dec needs fewer than {SECRET_BYTES} secret bytes: only {key_bytes.named(needed)} of sk")
    detail = f"a valid ciphertext needs secret bytes of sk, such as {key_bytes.named(needed)}"
    return Covered(detail, note=noise.check(trial))

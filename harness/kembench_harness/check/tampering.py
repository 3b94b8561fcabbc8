"""A scheme that claims IND-CCA rejects a changed ciphertext."""

from kembench_harness.check import kat, round_trip
from kembench_harness.check.subject import Checked, Skipped
from kembench_harness.worker import Fault, Worker


def check(subject: Checked, worker: Worker) -> str:
    if not subject.implementation.claims_cca:
        raise Skipped("it does not claim IND-CCA")
    _, sk, pairs = round_trip.exchanges(worker)
    for index, (ct, ss) in enumerate(pairs):
        place = index * (len(ct) - 1) // (len(pairs) - 1)
        status, secret = worker.dec(kat.flip(ct, place), sk)
        if status == 0 and secret == ss:
            raise Fault(f"claims IND-CCA, but dec gives the same ss with byte {place} of ct changed")
    return f"{len(pairs)} changed ciphertexts rejected"

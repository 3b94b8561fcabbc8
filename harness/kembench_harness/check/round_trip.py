"""Both sides get one secret, and one seed gives the same bytes twice."""

from kembench_harness.check import kat
from kembench_harness.check.subject import Checked
from kembench_harness.worker import Fault, Worker

ENCAPSULATIONS = 8


def exchanges(worker: Worker) -> tuple[bytes, bytes, list[tuple[bytes, bytes]]]:
    """From a fixed seed: pk, sk and some pairs of ct and ss, which dec has confirmed."""
    worker.use(1)
    status, pk, sk = worker.keypair()
    kat.succeed("keypair", status)
    pairs = []
    for _ in range(ENCAPSULATIONS):
        status, ct, ss = worker.enc(pk)
        kat.succeed("enc", status)
        status, decapsulated = worker.dec(ct, sk)
        kat.succeed("dec", status)
        if decapsulated != ss:
            raise Fault("dec gave another ss than enc")
        pairs.append((ct, ss))
    return pk, sk, pairs


def check(subject: Checked, worker: Worker) -> str:
    """The second time, the buffers are placed and prefilled differently."""
    *keys, pairs = exchanges(worker)
    worker.placement = 1
    *keys_again, pairs_again = exchanges(worker)
    worker.placement = 0
    for operation, same in (("keypair", keys == keys_again), ("enc", pairs == pairs_again)):
        if not same:
            raise Fault(
                f"{operation} is not deterministic under a fixed generator: it has another source of "
                "randomness, reads uninitialised memory or leaves part of an output unwritten"
            )
    if len({ss for _, ss in pairs}) < ENCAPSULATIONS:
        raise Fault("enc gave the same ss for different randomness")
    return f"{2 * ENCAPSULATIONS} secrets agree; deterministic, within its buffers, inputs unchanged"

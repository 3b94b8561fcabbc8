"""Both sides get one secret, one seed gives the same bytes twice, and keys matter."""

from kembench_harness.check.trial import FIRST_ENC_SEED, Trial, encapsulate
from kembench_harness.worker import Fault, Worker


def check(trial: Trial) -> str:
    """Makes the sample again, with buffers that are placed and prefilled differently."""
    first = trial.sample
    with trial.start() as worker:
        worker.placement = 1
        again = trial.draw(worker)
    require_same(worker, "keypair", "pk", first.pk, again.pk)
    require_same(worker, "keypair", "sk", first.sk, again.sk)
    for one, other in zip(first.exchanges, again.exchanges, strict=True):
        require_same(worker, "enc", "ct", one.ct, other.ct)
        require_same(worker, "enc", "ss", one.ss, other.ss)
    count = len(first.exchanges)
    if len({ss for _, ss in first.exchanges}) < count:
        raise Fault("enc gave the same ss for different randomness")
    return f"{2 * count} secrets agree; deterministic, within its buffers, inputs unchanged"


def unwritten(worker: Worker, first: bytes, again: bytes) -> str:
    """Names the unwritten part of an output, such as `bytes 32..47`, if that is why the two differ."""
    differing = [index for index, (a, b) in enumerate(zip(first, again, strict=True)) if a != b]
    filler = worker.filler(len(again))
    if not differing or any(again[index] != filler[index] for index in differing):
        return ""
    return f"byte {differing[0]}" if len(differing) == 1 else f"bytes {differing[0]}..{differing[-1]}"


def require_same(worker: Worker, operation: str, name: str, first: bytes, again: bytes) -> None:
    if first == again:
        return
    if place := unwritten(worker, first, again):
        raise Fault(f"{operation} leaves {place} of {name} unwritten")
    raise Fault(
        f"{operation} is not deterministic under a fixed generator: it has another source of "
        "randomness, reads uninitialised memory or leaves part of an output unwritten"
    )


def check_keys(trial: Trial) -> str | None:
    """Each seed starts a fresh process, so that a generator of the build's own repeats itself."""
    if not trial.other_pair:
        return None
    own, (other_pk, other_sk) = trial.sample, trial.other_pair
    if other_pk == own.pk:
        raise Fault("keypair gave the same pk for different randomness; it must draw from randombytes")
    with trial.start() as worker:
        if encapsulate(worker, own.pk, FIRST_ENC_SEED - 1).ct == own.exchanges[0].ct:
            raise Fault("enc gave the same ct for different randomness; it must draw from randombytes")
        try:
            opened = any(worker.dec(ct, other_sk) == (0, ss) for ct, ss in own.exchanges)
        except Fault as fault:
            raise Fault(f"with another key pair's sk, {fault}", fault.log) from None
    if opened:
        raise Fault("another key pair's sk gives the same ss")
    return f"2 seeds give 2 public keys; the other pair's sk opens none of {len(own.exchanges)} ciphertexts"

"""Both sides get one secret, one seed gives the same bytes twice, and keys matter."""

from kembench_harness.check.trial import FIRST_ENC_SEED, KEY_SEED, Trial, encapsulate, keypair
from kembench_harness.worker import Fault, Worker


def check(trial: Trial) -> str:
    """Makes the sample again, with buffers elsewhere and other bytes in them, the stack and the heap."""
    first = trial.sample
    with trial.start() as worker:
        worker.placement = 1
        pk, sk = keypair(worker, KEY_SEED)
        _require_same(trial, worker, "keypair", {"pk": (first.pk, pk), "sk": (first.sk, sk)})
        for seed, honest in zip(first.seeds, first.exchanges, strict=True):
            ct, ss = encapsulate(worker, pk, seed)
            _require_same(trial, worker, "enc", {"ct": (honest.ct, ct), "ss": (honest.ss, ss)})
            status, received = worker.dec(ct, sk)
            _require_same(trial, worker, "dec", {"ss": (ss, b"" if status else received)})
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


def _require_same(
    trial: Trial, worker: Worker, operation: str, outputs: dict[str, tuple[bytes, bytes]]
) -> None:
    for name, (first, again) in outputs.items():
        if first == again:
            continue
        if again and (place := unwritten(worker, first, again)):
            raise Fault(f"{operation} leaves {place} of {name} unwritten")
        if Trial(trial.subject, trial.tracked).sample == trial.sample:
            raise Fault(
                f"{operation} reads uninitialised memory: its {name} depends on what the stack, the heap or "
                "its output held before, or on where its buffers lie"
            )
        raise Fault(
            f"{operation} is not deterministic under a fixed generator: it has another source of randomness"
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

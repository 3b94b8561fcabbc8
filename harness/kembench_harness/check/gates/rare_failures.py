"""Thousands of round trips inside the worker: first with one key pair, then with as many as time allows."""

import math
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kembench_harness.check import stored_keys
from kembench_harness.check.subject import Covered
from kembench_harness.check.trial import KEY_SEED, Trial
from kembench_harness.worker import Fault, Worker

ONE_KEY_SECONDS, MANY_KEYS_SECONDS = 0.03, 0.25
ONE_KEY_TRIPS, MAX_KEYS = 4096, 8192
# Every trip is kept, and a very fast scheme could fill the memory with them in its time.
MAX_TRIPS = 1 << 16
# A slow scheme gets more time, up to this, for its first trips and key pairs.
SLOW_SECONDS, WANTED_TRIPS, WANTED_KEYS = 1.0, 1536, 16
FAST_KEY_SECONDS, MAX_EACH = 0.002, 1024
FIRST_KEY_SEED, FIRST_ENC_SEED = 1_000_000, 2_000_000
# The chance that a scheme with exactly its declared failure rate is refused.
FALSE_ALARM = 1e-6
# Shorter outputs may repeat by chance.
DISTINCT_BYTES = 8


class Trip(NamedTuple):
    """`pk` and `ss` are fingerprints."""

    key_seed: int
    enc_seed: int
    pk: int
    ss: int
    failed: int


def check(trial: Trial) -> Covered:
    rate, sizes = trial.subject.implementation.failure_rate, trial.subject.description.sizes
    trips: list[Trip] = []
    with trial.start() as worker:
        for batch in _trips(trial, worker):
            trips += batch
            if not rate and any(trip.failed for trip in batch):
                break
    keys = list({trip.key_seed: trip for trip in trips}.values())
    failed = [trip for trip in trips if trip.failed]
    reach = f"{len(trips):,} round trips with " + (f"{len(keys):,} key pairs" if keys[1:] else "1 key pair")
    if failed and _chance_of_at_least(len(failed), len(trips), rate) < FALSE_ALARM:
        declared = f", too many for its failure_rate of {rate:g}" if rate else ""
        raise Fault(
            f"dec gave another ss than enc with keypair seed {failed[0].key_seed} and enc seed "
            f"{failed[0].enc_seed} ({len(failed):,} of {reach} failed{declared})"
        )
    if sizes["pk"] >= DISTINCT_BYTES and (seeds := _repeated([(key.pk, key.key_seed) for key in keys])):
        raise Fault(f"keypair gave the same pk for different randomness (seeds {seeds})")
    if sizes["ss"] >= DISTINCT_BYTES and (seeds := _repeated([(trip.ss, trip.enc_seed) for trip in trips])):
        raise Fault(f"enc gave the same ss for different randomness (seeds {seeds})")
    detail = f"{len(failed):,} of {reach} failed"
    if not rate:
        return Covered(detail)
    note = f"Decapsulation fails by design, at a declared rate of {rate:g} (2^{math.log2(rate):.1f})."
    return Covered(detail, exemptions=(f"a failure_rate of {rate:g}",), note=note)


def _trips(trial: Trial, worker: Worker) -> Iterator[list[Trip]]:
    sample, done = trial.sample, 0

    def request(key_seed: int, keys: int, each: int, *pair: bytes) -> list[Trip]:
        nonlocal done
        [reply] = worker.request("round-trips", key_seed, keys, FIRST_ENC_SEED + done, each, *pair)
        done += keys * each
        return list(map(Trip._make, struct.iter_unpack("<5Q", reply)))

    started = worker.cpu_seconds()
    for batch in trial.batches(
        worker, range(ONE_KEY_TRIPS), ONE_KEY_SECONDS, WANTED_TRIPS // 4, SLOW_SECONDS
    ):
        yield request(KEY_SEED, 1, len(batch), sample.pk, sample.sk)
    if stored_keys.slow(trial.subject) or sample.keypair_seconds > SLOW_SECONDS * trial.time_factor:
        return
    trip_seconds = (worker.cpu_seconds() - started) / done
    started = worker.cpu_seconds()
    yield request(FIRST_KEY_SEED, 1, 1)
    key_seconds = worker.cpu_seconds() - started
    # As much time goes into a slow key pair's trips as into making it.
    each = 1 if key_seconds < FAST_KEY_SECONDS else min(math.ceil(key_seconds / trip_seconds), MAX_EACH)
    seeds = range(FIRST_KEY_SEED + 1, FIRST_KEY_SEED + min(MAX_KEYS, MAX_TRIPS // each) * trial.time_factor)
    wanted = max(WANTED_KEYS, WANTED_TRIPS // each)
    for batch in trial.batches(worker, seeds, MANY_KEYS_SECONDS, wanted, SLOW_SECONDS):
        yield request(batch[0], len(batch), each)


def _repeated(outputs: Sequence[tuple[int, int]]) -> str:
    """Two seeds that gave one output, if any did."""
    seen: dict[int, int] = {}
    for output, seed in outputs:
        if seen.setdefault(output, seed) != seed:
            return f"{seen[output]} and {seed}"
    return ""


def _chance_of_at_least(failures: int, trips: int, rate: float) -> float:
    """Chernoff's bound on the binomial tail."""
    expected = trips * rate
    if failures <= expected:
        return 1
    return math.exp(failures - expected - failures * math.log(failures / expected)) if rate else 0

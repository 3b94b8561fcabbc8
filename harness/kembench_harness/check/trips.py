"""Thousands of round trips inside the worker. Every build makes the same ones, as far as its time allows."""

import base64
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from kembench_harness.check import outcome_cache, stored_keys
from kembench_harness.check.trial import KEY_SEED, Trial
from kembench_harness.worker import Fault

# Trips with new key pairs, and further ones with one key pair. Those also make up for what the first lack.
NEW_KEY_TRIPS, ONE_KEY_TRIPS = 3072, 256
NEW_KEY_SECONDS, ONE_KEY_SECONDS = 0.8, 0.4
# Trips for each key pair that is large, or of which the manifest asks for few.
TRIPS_PER_SLOW_KEY = 64
FIRST_KEY_SEED, FIRST_ENC_SEED, FIRST_ONE_KEY_SEED = 1_000_000, 2_000_000, 100_000_000
# The chance that a scheme with exactly its declared failure rate is refused.
FALSE_ALARM = 1e-6
# Shorter outputs may repeat by chance.
DISTINCT_BYTES = 8
# The outputs are fingerprints.
OUTPUTS = ("pk", "sk", "ct", "ss")
TRIP = np.dtype([(name, "<u8") for name in ("key_seed", "enc_seed", *OUTPUTS, "failed")])
KEPT = np.dtype([(name, "<u4") for name in TRIP.names or ()])


@dataclass(frozen=True)
class Trips:
    """`packed` holds them as `KEPT` in Base64. A check is complete with `wanted_keys` and `wanted` trips."""

    packed: str
    wanted_keys: int
    wanted: int

    @cached_property
    def rows(self) -> NDArray[np.void]:
        return np.frombuffer(base64.b64decode(self.packed), KEPT)

    def shared_with(self, other: "Trips") -> tuple[NDArray[np.void], NDArray[np.void]]:
        """Returns the trips that both have made, as each of them saw them."""
        mine, theirs = self.rows, other.rows
        seeds = (
            rows["key_seed"].astype(np.uint64) << np.uint64(32) | rows["enc_seed"] for rows in (mine, theirs)
        )
        _, here, there = np.intersect1d(next(seeds), next(seeds), assume_unique=True, return_indices=True)
        return mine.take(here), theirs.take(there)

    def shortfall(self, rows: NDArray[np.void]) -> str:
        """Says how far these rows got, or nothing if they are all that is wanted."""
        if len(rows) < self.wanted:
            return f"{len(rows):,} of {self.wanted:,} round trips"
        keys = key_pairs(rows)
        return f"{keys:,} of {self.wanted_keys:,} key pairs" if keys < self.wanted_keys else ""


SHAPE = TypeAdapter(Trips)


def of(trial: Trial) -> Trips:
    """Returns the build's trips. Raises `Fault` if too many fail, or if an output repeats."""
    return outcome_cache.remembered(trial.subject, ("trips", trial.thorough), SHAPE, lambda: _make(trial))


def key_pairs(rows: NDArray[np.void]) -> int:
    return len(set(rows["key_seed"].tolist()))


def described(rows: NDArray[np.void]) -> str:
    keys = key_pairs(rows)
    return f"{len(rows):,} round trips with {keys:,} key pair{'s' * (keys != 1)}"


def _make(trial: Trial) -> Trips:
    subject = trial.subject
    each = TRIPS_PER_SLOW_KEY if subject.description.large or subject.implementation.keys else 1
    keys = 0 if stored_keys.slow(subject) else NEW_KEY_TRIPS // each
    batches = []
    for batch in _batches(trial, keys, each):
        batches.append(batch)
        if not subject.implementation.failure_rate and batch["failed"].any():
            break
    rows = np.concatenate(batches)
    _judge(trial, rows)
    return Trips(base64.b64encode(rows.astype(KEPT).tobytes()).decode(), keys, NEW_KEY_TRIPS + ONE_KEY_TRIPS)


def _batches(trial: Trial, keys: int, each: int) -> Iterator[NDArray[np.void]]:
    """Each series has a process to itself, so that builds that keep randomness between calls agree too."""
    sample, more, done = trial.sample, trial.time_factor, 0
    if sample.keypair_seconds < NEW_KEY_SECONDS * more:
        with trial.start() as worker:
            for batch in trial.batches(worker, range(keys * more), NEW_KEY_SECONDS):
                seeds = (FIRST_KEY_SEED + batch[0], len(batch), FIRST_ENC_SEED + batch[0] * each, each)
                yield np.frombuffer(worker.request("round-trips", *seeds)[0], TRIP)
                done += len(batch) * each
    with trial.start() as worker:
        left = range((NEW_KEY_TRIPS + ONE_KEY_TRIPS) * more - done)
        for batch in trial.batches(worker, left, ONE_KEY_SECONDS):
            seeds = (KEY_SEED, 1, FIRST_ONE_KEY_SEED + batch[0], len(batch))
            yield np.frombuffer(worker.request("round-trips", *seeds, sample.pk, sample.sk)[0], TRIP)


def _judge(trial: Trial, rows: NDArray[np.void]) -> None:
    rate, sizes = trial.subject.implementation.failure_rate, trial.subject.description.sizes
    failed = rows[rows["failed"] != 0]
    if _chance_of_at_least(len(failed), len(rows), rate) < FALSE_ALARM:
        declared = f", too many for its failure_rate of {rate:g}" if rate else ""
        raise Fault(
            f"dec gave another ss than enc with keypair seed {failed[0]['key_seed']} and enc seed "
            f"{failed[0]['enc_seed']} ({len(failed):,} of {described(rows)} failed{declared})"
        )
    for operation, output, seeds in (("keypair", "pk", "key_seed"), ("enc", "ss", "enc_seed")):
        seen: dict[int, int] = {}
        for value, seed in zip(rows[output].tolist(), rows[seeds].tolist(), strict=True):
            if seen.setdefault(value, seed) != seed and sizes[output] >= DISTINCT_BYTES:
                raise Fault(
                    f"{operation} gave the same {output} for different randomness "
                    f"(seeds {seen[value]} and {seed})"
                )


def _chance_of_at_least(failures: int, trips: int, rate: float) -> float:
    """Returns Chernoff's bound on the binomial tail."""
    expected = trips * rate
    if failures <= expected:
        return 1
    return math.exp(failures - expected - failures * math.log(failures / expected)) if rate else 0

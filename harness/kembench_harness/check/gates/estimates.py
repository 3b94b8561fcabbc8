"""A build of the lattice core gets its parameters' estimates, and must have the noise that they assume."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kembench_harness.check import lattice, noise
from kembench_harness.check.lattice import Parameters
from kembench_harness.check.subject import Checked, Skipped
from kembench_harness.check.trial import Trial, keypair
from kembench_harness.job import Job
from kembench_harness.worker import Fault

NAME, NOISE = "estimates", "noise distribution"
# No run meets a rarer failure, so the checks allow none.
RAREST_MET, MOST_FAILURES = 2.0**-40, 0.25
KEYS, FIRST_SEED = 48, 3_000_000
# Standard deviations. Chance goes so far once in 10^9 tests.
FAR = 6.5


def applies(subject: Checked, job: Job) -> bool:
    return bool(subject.description.sizes and (_parameters(subject) or subject.implementation.estimates))


def has_core_noise(subject: Checked, job: Job) -> bool:
    return any(check.name == NAME for check in subject.checks)


def _parameters(subject: Checked) -> Parameters | None:
    """None also where the manifest gives a failure probability: its code may have other noise."""
    declared = "failure_log2" in subject.implementation.estimates
    return None if declared else Parameters.among(subject.description.facts)


def attach(trial: Trial) -> Checked:
    """Returns the build with its estimates, and with the failure rate that the other gates allow."""
    subject = trial.subject
    own, parameters = subject.implementation, _parameters(subject)
    found = (lattice.estimates(parameters) if parameters else {}) | own.estimates
    rate = 2.0 ** min(found.get("failure_log2", -math.inf), 0)
    if rate > MOST_FAILURES:
        return subject.failing(NAME, Fault(f"decapsulation fails with a probability of up to {rate:.2g}"))
    rate = own.failure_rate or rate * (rate > RAREST_MET)
    subject = replace(
        subject, implementation=own.model_copy(update={"estimates": found, "failure_rate": rate})
    )
    if not parameters:
        return subject
    named = ", ".join(f"{name} {value}" for name, value in parameters._asdict().items())
    return subject.noting(NAME, "passed", f"computed for {named}")


def check_noise(trial: Trial) -> str:
    """Holds the secrets of several keys to independent draws from the centred binomial distribution."""
    parameters = Parameters.among(trial.subject.description.facts)
    assert parameters
    with trial.start() as worker:
        keys = [keypair(worker, FIRST_SEED + number)[1] for number in range(KEYS)]
    eta, secrets = parameters.eta1, noise.secrets(keys, parameters.q, parameters.rank)
    # Keys with secrets as large as this would not decapsulate.
    if secrets is None or np.abs(secrets).mean() > parameters.q / 16:
        raise Skipped("sk does not begin with the secret in the specification's encoding")
    if flaw := _flaw(secrets, eta):
        raise Fault(
            f"the secret in sk does not have the centred binomial distribution with eta1 = {eta}: {flaw}; "
            "if that is meant, give failure_log2 and the hardness under `estimates` in the manifest"
        )
    return f"{secrets.size:,} coefficients of {KEYS} secrets are binomial with eta1 = {eta}"


def _flaw(secrets: NDArray[np.int64], eta: int) -> str:
    if (widest := int(np.abs(secrets).max())) > eta:
        return f"a coefficient has the size {widest}"
    counts, expected = (
        np.bincount(secrets.ravel() + eta, minlength=2 * eta + 1),
        lattice.binomial(eta) * secrets.size,
    )
    # The root of a count has a deviation of at most one half, even where the count is small.
    worst = int((distance := 2 * np.abs(np.sqrt(counts) - np.sqrt(expected))).argmax())
    if distance[worst] > FAR:
        found = f"{counts[worst]:,} of {secrets.size:,} coefficients are {worst - eta}"
        return f"{found}, not about {expected[worst]:,.0f}"
    # Entry d sums the products of coefficients that lie d apart, round the end of each secret.
    products = np.fft.irfft((np.abs(np.fft.rfft(secrets)) ** 2).sum(axis=0))[1 : secrets.shape[1] // 2 + 1]
    products[-1] /= math.sqrt(2)
    if np.abs(products).max() > (FAR + 1) * eta / 2 * math.sqrt(secrets.size):
        return f"coefficients that lie {np.abs(products).argmax() + 1} apart depend on each other"
    return ""

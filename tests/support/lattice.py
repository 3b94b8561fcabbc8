"""Builds of the lattice code, the MACs and their probes, loaded in workers."""

import json
from pathlib import Path

import numpy as np
import pytest

from support import backends

SCHEMES = Path(__file__).parents[1] / "schemes"
PROBES = (SCHEMES / "lattice_probes",)
BACKENDS = ("ref", "avx2", "avx512", "neon", "neon-sha3")

# The sanitizers' builds take longest to compile.
both_ways = pytest.mark.parametrize(
    "sanitize", [pytest.param(False, id="plain"), pytest.param(True, id="sanitized", marks=pytest.mark.full)]
)
# Emulation is slow, so it has only plain `neon` here. test_backends.py and the leaves' tests have the rest.
_USUAL = [name for name in BACKENDS if name == "neon" or not backends.emulated(name)]
each_backend = pytest.mark.parametrize(
    "backend", [pytest.param(name, marks=backends.marks(name)) for name in _USUAL]
)
each_build = pytest.mark.parametrize(
    ("backend", "sanitize"),
    [pytest.param(name, False, id=f"plain-{name}", marks=backends.marks(name)) for name in _USUAL]
    + [
        pytest.param(name, True, id=f"sanitized-{name}", marks=pytest.mark.full)
        for name in _USUAL
        if not backends.emulated(name)
    ],
)


def vectors(name):
    return json.loads((SCHEMES / "data" / f"{name}.json").read_text())


def start(variant, backend, sanitize=False):
    """A worker, to be used in a `with`."""
    return backends.built(variant, backend, sanitize, PROBES if variant.startswith("probe-") else ()).start()


def call(worker, function, *parts):
    """Parts are bytes, single bytes as integers, or polynomials."""
    data = b"".join(
        bytes([part])
        if isinstance(part, int)
        else part
        if isinstance(part, bytes)
        else part.astype("<i2").tobytes()
        for part in parts
    )
    status, output = worker.call(function, data)
    assert status == 0
    return output


def coefficients(data):
    return np.frombuffer(data, "<i2").astype(np.int64)


def word(value):
    return value.to_bytes(4, "little")

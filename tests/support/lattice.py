"""Builds of the lattice code, the MACs and their probes, loaded in workers."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from kembench_harness import pipeline
from kembench_harness.job import Job, Selection

SCHEMES = Path(__file__).parents[1] / "schemes"
BACKENDS = ("ref", "avx2")

# The sanitizers' builds take longest to compile.
both_ways = pytest.mark.parametrize(
    "sanitize", [pytest.param(False, id="plain"), pytest.param(True, id="sanitized", marks=pytest.mark.full)]
)
each_backend = pytest.mark.parametrize("backend", BACKENDS)


def vectors(name):
    return json.loads((SCHEMES / "data" / f"{name}.json").read_text())


@cache
def _subject(selector, sanitize):
    paths = (SCHEMES / "lattice_probes",) if selector.startswith("probe-") else ()
    (subject,) = pipeline.build(
        Job(selections=(Selection(selectors=(selector,)),), paths=paths, sanitize=sanitize)
    )
    return subject


def start(variant, backend, sanitize=False):
    """A worker, to be used in a `with`."""
    subject = _subject(f"{variant}/{backend}", sanitize)
    if subject.failure == "unsupported":
        pytest.skip(subject.reason)
    assert not subject.failure, subject.log or subject.reason
    return subject.start()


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

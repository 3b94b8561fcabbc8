"""Code that has one form for AMD's cores and one for Intel's gives the known answers in both."""

import pytest

from kembench_harness.job import Compiler
from support.planted import check_of, checked


@pytest.mark.parametrize(
    "name", ["ml-kem-768/avx512", pytest.param("mceliece-348864/avx512", marks=pytest.mark.full)]
)
def test_each_vendors_form_gives_the_known_answers(name):
    digests = set()
    for on_amd in (0, 1):
        outcome = checked(name, compilers=(Compiler(cflags=f"-O2 -DKB_ON_AMD={on_amd}"),))[name]
        if outcome.status == "unsupported":
            pytest.skip(outcome.reason)
        assert outcome.status == "ok", outcome.reason
        assert check_of(outcome.build, "known answers").outcome == "passed"
        digests.add(outcome.build.binary_digest)
    assert len(digests) == 2

"""A build's vector code is what it executes, whatever it is called and whatever else it holds."""

import platform

import pytest

import kembench
from kembench_harness.host import machine
from support.toy import toy

WIDE = r"""
__attribute__((target("avx2"), noinline)) void wide(void)
{
    __asm__ volatile("vpaddw %%ymm1, %%ymm1, %%ymm1" ::: "xmm1");
}
"""
CODE = {
    "none": {
        "dec": "static char a[4096], b[4096]; volatile size_t n = sizeof a; memcpy(a, b, n); ss[0] ^= a[0];"
    },
    "SSE": {"dec": '__asm__ volatile("paddw %%xmm1, %%xmm1" ::: "xmm1");'},
    "AVX2": {"dec": "void wide(void); wide();"},
}


@pytest.mark.skipif(platform.machine() != "x86_64" or "avx2" not in machine.features(), reason="needs AVX2")
def test_only_executed_arithmetic_counts(tmp_path):
    for number, code in enumerate(CODE.values()):
        toy(tmp_path, f"avx512-{number}", more=WIDE, **code)
    run = kembench.run("avx512-*", paths=[tmp_path], operations=["decaps"], effort="quick", budget=0.1)
    assert [build.vector_code for build in run.builds] == list(CODE)

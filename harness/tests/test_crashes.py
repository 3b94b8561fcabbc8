"""A crash is reported with the function and line in which it happened."""

import platform
import re

import pytest

from support import directories as d
from support.directories import checked
from support.tools import need

# Each is the body of a function that is called with a null pointer.
CRASHES = {
    "null": ("*place = 1;", "Segmentation fault"),
    "library": ("memset((char *)place + 8, 0, size); size++;", "Segmentation fault"),
    "abort": ("if (!place) abort();", "Aborted"),
    "talkative": ('dprintf(2, "%99999d", 1); *place = 1;', "Segmentation fault"),
    "misaligned": (
        'static _Alignas(16) char two[32]; __asm__ volatile("movaps 1(%0), %%xmm0" : : "r"(two) : "xmm0");',
        "Segmentation fault (a misaligned vector access or a wild pointer)",
    ),
}


@pytest.mark.parametrize("name", CRASHES)
def test_the_place_of_a_crash_is_named(tmp_path, name):
    need("addr2line")
    if name == "misaligned" and platform.machine() != "x86_64":
        pytest.skip("only x86 refuses a misaligned vector")
    body, signal = CRASHES[name]
    source = d.kem(["api.h", "randombytes.h", "fips202.h"], "shake256")
    source, changed = re.subn(r"(crypto_kem_dec\([^{]*\{)", r"\1 void spoil(char *); spoil(0);", source)
    assert changed == 1
    lines = ["#include <stdio.h>", "#include <stdlib.h>", "#include <string.h>", "volatile size_t size = 99;"]
    lines += ["void spoil(volatile char *place) {", body, "}"]
    d.write(tmp_path / "toy", {"api.h": d.api(), "kem.c": source, "spoil.c": "\n".join(lines)})
    [found] = checked(tmp_path).values()
    assert found.reason.endswith(f"dec crashed: {signal}, in spoil at spoil.c:6")
    assert re.search(r"in spoil at spoil\.c:6\n  in crypto_kem_dec at kem\.c:\d+", found.build.log)
    assert "kembench frame" not in found.build.log

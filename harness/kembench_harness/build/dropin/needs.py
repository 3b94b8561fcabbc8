"""What a directory needs of the machine: an architecture, CPU features, headers and libraries."""

import re

from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog.manifest import Implementation
from kembench_results.errors import KembenchError

SSE = ("sse4_2", "popcnt")
AVX2 = (*SSE, "avx2", "bmi1", "bmi2", "aes", "pclmulqdq")
# A sign of use in the code, the macro that would guard it, a sign in the back end's name, and the features.
USES = (
    (r"\b_mm_\w+\(", "__SSE", "sse", SSE),
    (r"\b_mm_(aes|clmul)", "__AES__", "aesni", (*SSE, "aes", "pclmulqdq")),
    (r"\b_mm256_|%ymm|\b_p(ext|dep)_u", "__AVX2__", "avx", AVX2),
    (r"\b_mm512_|%zmm", "__AVX512", "avx-?512", (*AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl")),
)
LIBRARIES = {"openssl/": ("crypto",), "gmp.h": ("gmp",), "NTL/": ("ntl", "gmp"), "sodium": ("sodium",)}
LACKING = (
    (r"openssl/", "OpenSSL: sudo apt install libssl-dev"),
    (r"gmp(xx)?\.h", "GMP: sudo apt install libgmp-dev"),
    (r"NTL/", "NTL: sudo apt install libntl-dev"),
    (r"sodium", "libsodium: sudo apt install libsodium-dev"),
    (r"arm_\w+\.h|keccak2x/", "{}, which is for Arm"),
    (r"\w+intrin\.h", "{}, which is for x86"),
    (r"crypto_\w+\.h|libkeccak|oqs/", "{}, which kembench does not supply"),
)
MISSING_HEADER = re.compile(r"fatal error: '?([^':\n]+)(?:: No such file|' file not found)")


class Needs(KembenchError):
    """The code may be sound, but something that it needs is not here."""


def elsewhere(implementation: Implementation, toolchain: Toolchain) -> str | None:
    """Why a directory is not for this toolchain, as far as can be told without compiling."""
    if not (origin := implementation.origin):
        return None
    arm = ("aarch64",) if re.search(r"aarch64|neon", implementation.backend) else ()
    x86 = ("x86_64",) if re.search(r"avx|sse\d*$", implementation.backend) else ()
    if (architectures := origin.architectures or arm or x86) and toolchain.architecture not in architectures:
        return f"needs {' or '.join(architectures)}"
    rank = implementation.defines.get("KYBER_K")
    chosen = re.search(r"-D ?KYBER_K=(\d)", " ".join(toolchain.flags))
    if rank and chosen and chosen[1] != str(rank):
        return f"the flags choose another parameter set, KYBER_K={chosen[1]}"
    return None


def features(implementation: Implementation, code: str, toolchain: Toolchain) -> tuple[str, ...]:
    """Those declared, or else those that the code uses. Code that tests for one has a way without it."""
    if implementation.features or toolchain.architecture != "x86_64":
        return implementation.features
    found = [
        feature
        for use, guard, name, needed in USES
        if re.search(name, implementation.backend) or (guard not in code and re.search(use, code))
        for feature in needed
    ]
    if reason := toolchain.lacks(tuple(dict.fromkeys(found))):
        raise Needs(reason)
    return tuple(dict.fromkeys(found))


def libraries(includes: set[str]) -> list[str]:
    used = (names for start, names in LIBRARIES.items() if any(name.startswith(start) for name in includes))
    return [name for names in used for name in names]


def refuse_missing_header(log: str) -> None:
    for header in MISSING_HEADER.findall(log):
        for pattern, what in LACKING:
            if re.match(pattern, header):
                raise Needs(f"needs {what.format(header)}")
    if missing := MISSING_HEADER.search(log):
        raise KembenchError(f"needs {missing[1]}, which is not in its folder\n{log}")

"""What a directory needs of the machine: an architecture, CPU features, headers and libraries."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from kembench_harness.build.toolchain import Toolchain
from kembench_harness.catalog.foreign.files import text_of
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.catalog.origin import Origin
from kembench_harness.host import system
from kembench_results.errors import KembenchError

SSE = ("sse4_2", "popcnt")
AVX2 = (*SSE, "avx2", "bmi1", "bmi2", "aes", "pclmulqdq")
AVX512 = (*AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl")
# A sign of use in the code, the macro that would guard it, a sign in a name, and the features.
USES = (
    (r"\b_mm_\w+\(", "__SSE", "sse", SSE),
    (r"\b_mm_(aes|clmul)", "__AES__", "aes-?ni|pclmul", (*SSE, "aes", "pclmulqdq")),
    (r"\b_mm256_|%ymm|\b_p(ext|dep)_u", "__AVX2__", "avx", AVX2),
    (r"\b_mm\d*_fn?m(add|sub)", "__FMA__", "fma", (*AVX2, "fma")),
    (r"\b_mm512_|%zmm", "__AVX512", "avx-?512", AVX512),
    (r"\b_mm(256|512)_clmul", "__VPCLMULQDQ__", "vpclmul", (*AVX2, "vpclmulqdq")),
    (r"\b_mm(256|512)_aes", "__VAES__", "vaes", (*AVX2, "vaes")),
    (r"\b_mm\d*_gf2p8", "__GFNI__", "gfni", (*AVX2, "gfni")),
    (r"\b_mm_sha(1|256)", "__SHA__", "sha-?ni", (*SSE, "sha_ni")),
)
# The start of a header's name, of a library's symbols, and the libraries.
LIBRARIES = (
    ("openssl/", r"EVP_|AES_|SHA\d|RAND_|BN_|OPENSSL_", ("crypto",)),
    ("NTL/", r"_ZN3NTL", ("ntl", "gmp")),
    ("gmpxx.h", r"_Z.*__mp[zqf]_struct", ("gmpxx", "gmp")),
    ("gmp.h", r"__gmp", ("gmp",)),
    ("gf2x", r"gf2x_mul", ("gf2x",)),
    ("sodium", r"sodium_", ("sodium",)),
)
# libc has these few `__cxa` functions itself, and every shared library refers to `__cxa_finalize`.
CXX_RUNTIME = re.compile(
    r"_Z|__gxx|__dynamic_cast|__cxa_(?!finalize|atexit|at_quick_exit|thread_atexit_impl)"
)
LACKING = (
    (r"openssl/", "OpenSSL", "libssl-dev"),
    (r"gmp(xx)?\.h", "GMP", "libgmp-dev"),
    (r"NTL/", "NTL", "libntl-dev"),
    (r"gf2x\.h", "gf2x", "libgf2x-dev"),
    (r"sodium", "libsodium", "libsodium-dev"),
    (r"arm_\w+\.h|keccak2x/", "{}, which is for Arm", ""),
    (r"\w+intrin\.h", "{}, which is for x86", ""),
    (r"crypto_\w+\.h|libkeccak|oqs/", "{}, which is neither in its tree nor among kembench's", ""),
)
WRONG_TARGET = re.compile(r"target specific option mismatch|(requires|needs) target feature|needs isa option")
NO_CXX = re.compile(r"exec\w* .cc1plus|find (library )?-lstdc\+\+")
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


def machine_flags(implementation: Implementation, code: str, toolchain: Toolchain) -> tuple[str, ...]:
    """Returns the flags for the declared CPU features, or else for those that the code uses untested."""
    origin, found = implementation.origin, implementation.features
    assert origin
    native = toolchain.native and origin.convention == "supercop"
    if not found and toolchain.architecture == "x86_64":
        # Under -march=native the compiler says what is lacking, and code for other CPUs may lie unused.
        found = _used("" if native else code, implementation.backend)
        if origin.convention == "project":
            found = tuple(feature for feature in found if not toolchain.lacks((feature,)))
        if reason := toolchain.lacks(found):
            raise Needs(reason)
    return ("-march=native",) if native else toolchain.feature_flags(found)


def _used(code: str, name: str) -> tuple[str, ...]:
    tested = re.sub(r"^[ \t]*#.*\n[ \t]*#[ \t]*error.*", "", code, flags=re.M)
    found = (
        needed
        for use, guard, sign, needed in USES
        if re.search(sign, name) or (guard not in tested and re.search(use, code))
    )
    return tuple(dict.fromkeys(feature for needed in found for feature in needed))


def flags_of_file(source: Path, origin: Origin, toolchain: Toolchain) -> tuple[str, ...]:
    """Returns the flags for the CPU features that a file is named after, as in `gf_avx2.c`."""
    if origin.convention != "project" or not re.search(r"_(avx\d*|v?pclmul|vaes|gfni|aes_?ni)$", source.stem):
        return ()
    return toolchain.feature_flags(_used(text_of(source), source.stem))


def for_arm(source: Path, toolchain: Toolchain) -> bool:
    return toolchain.architecture == "x86_64" and "keccak2x" in source.parts


def libraries(headers: Iterable[Path], symbols: Collection[str] = ()) -> list[str]:
    """Returns the libraries that go with the system's headers that were read, or with missing symbols."""
    read = " ".join(set(map(str, headers)))
    return [
        name
        for header, symbol, names in LIBRARIES
        if f"/{header}" in read or any(re.match(symbol, one) for one in symbols)
        for name in names
    ]


def refuse_if_unsupported(flags: Sequence[str], toolchain: Toolchain) -> None:
    """Raises if a project's own flags ask for CPU features that are not here."""
    known = dict.fromkeys([*(name for *_, names in USES for name in names), "avx512vbmi", "avx512_vbmi2"])
    asked = [name for name in known if set(toolchain.feature_flags((name,))) <= set(flags)]
    if reason := toolchain.architecture == "x86_64" and toolchain.lacks(tuple(asked)):
        raise Needs(reason)


def refuse_if_lacking(log: str, toolchain: Toolchain) -> None:
    """Raises if the compiler's messages show that something is not here."""
    if WRONG_TARGET.search(log) and toolchain.architecture == "x86_64":
        errors = "\n".join(line for line in log.splitlines() if WRONG_TARGET.search(line))
        if reason := toolchain.lacks(_used(errors, "")):
            raise Needs(reason)
    if NO_CXX.search(log):
        raise Needs(f"needs a C++ compiler: {system.install('g++')}")
    for header in MISSING_HEADER.findall(log):
        for pattern, what, package in LACKING:
            if re.match(pattern, header):
                advice = f": {system.install(package)}" if package else ""
                raise Needs(f"needs {what.format(header)}{advice}")
    if missing := MISSING_HEADER.search(log):
        raise KembenchError(f"needs {missing[1]}, which is not in its folder\n{log}")

"""The routines that kembench supplies where a folder and its tree have none."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from kembench_harness.build.foreign.compiler import ForeignCompiler, Unit


@dataclass(frozen=True)
class Support:
    """A source of the driver's support folder. `says` is empty if its speed is no part of a figure."""

    symbols: str
    says: str
    common: str = ""
    openssl: bool = False
    with_source: str = ""


SOURCES = {
    "sponge.c": Support(
        r"kb_support_(shake\d+(?!\d|x4)|sha3_|SHA|KeccakW|crypto_(xof_shake|hash_sha3\d{3}))",
        "Keccak",
        "keccak.c",
    ),
    "xkcp.c": Support(r"kb_support_xkcp_", "Keccak", "keccak.c"),
    "xkcp_parallel.c": Support(r"kb_support_parallel_", "Keccak", "keccak.c", with_source="keccak_x4.c"),
    "keccak_x4.c": Support(
        r"KeccakP1600times4_PermuteAll_24rounds$|kb_support_shake\d+x4", "four-way Keccak", "keccak.c"
    ),
    "sha2.c": Support(r"kb_support_(crypto_hash_)?sha(224|256|384|512)", "SHA-2 (OpenSSL's)", openssl=True),
    "aes.c": Support(
        r"kb_support_(crypto_stream_)?aes|seedexpander(_init)?$", "AES (OpenSSL's)", openssl=True
    ),
    "sorting.c": Support(r"kb_support_crypto_sort", "sorting", "sort.c"),
    "routines.c": Support(
        r"kb_support_crypto_(verify|xof_bit|stream_salsa)", "verify, bitwrite16 or Salsa20"
    ),
    "random_names.c": Support(r"kb_support_random|(PQCLEAN|OQS)_randombytes$|_Z11randombytesPh[ym]$", ""),
}


def source_of(symbol: str) -> str | None:
    return next((name for name, support in SOURCES.items() if re.match(support.symbols, symbol)), None)


def units(compiler: ForeignCompiler, names: Collection[str]) -> list[Unit]:
    sources = sorted({*names, *(SOURCES[name].with_source for name in names)} - {""})
    common = sorted({SOURCES[name].common for name in sources} - {""})
    if "keccak.c" in common:
        sources.append("keccak_vector.c")
    paths = [
        *(compiler.support / name for name in sources),
        *(compiler.root / "common" / name for name in common),
    ]
    return [compiler.ours(path) for path in paths]


def libraries(compiler: ForeignCompiler, names: Collection[str], wanted: Collection[str]) -> list[str]:
    """Returns the -l options for the supplied sources, and for those of `wanted` that are installed."""
    found = [name for name in wanted if compiler.has_library(name)]
    if any(SOURCES[name].openssl for name in names):
        found.append("crypto")
    return [f"-l{name}" for name in dict.fromkeys([*found, "m"])]


def described(names: Collection[str]) -> list[str]:
    return list(dict.fromkeys(SOURCES[name].says for name in sorted(names) if SOURCES[name].says))

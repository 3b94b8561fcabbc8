"""Says which part of a scheme a call stack belongs to."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import PurePath

from kembench_harness.profile.symbols import Function
from kembench_results.format.model import Part

# The words of a function's name, in lower case with `_` between and around them. The first match counts.
USUAL: dict[Part, re.Pattern[str]] = {
    "mac": re.compile(r"_([chgk]?mac|poly1305|ghash)\d*_"),
    "hashing": re.compile(
        r"keccak|shake|_sha[0-9]|_sha_|fips202|blake|ascon|_sm3|_aes|chacha|salsa|forro|xote|_f1600|_k12_"
        r"|_(hash|xof|prf|kdf|sponge|absorb|squeeze)(x?\d*|blocks)_"
    ),
    "sampling": re.compile(r"_(cbd\d*|rej|getnoise|sample|sampling|fixed_weight|gen_matrix)_"),
    "packing": re.compile(r"_((de)?compress|(un)?pack|(to|from)_?(bytes|msg))\d*_"),
    "arithmetic": re.compile(
        r"_((inv|i)?ntt|basemul|fft|gf\d*x?|barrett|montgomery|karatsuba|toom)_|_poly(vec)?_"
    ),
}


def classify(stack: Iterable[Function], mapped: Mapping[str, Part]) -> Part:
    """Returns the part of the innermost function that has one. A MAC keeps the hash that it calls."""
    found = [part for function in stack if (part := _of(function, mapped))]
    return "mac" if "mac" in found else next(iter(found), "other")


def _of(function: Function, mapped: Mapping[str, Part]) -> Part | None:
    """Returns the part that a manifest gives the function, or else its file, or else that of its name."""
    patterns = list(mapped)[::-1]
    named = (one for one in patterns if "." not in one and fnmatchcase(function.name, one))
    filed = (one for one in patterns if "." in one and function.file and PurePath(function.file).match(one))
    if pattern := next(named, None) or next(filed, None):
        return mapped[pattern]
    return _usual(function.name)


@cache
def _usual(name: str) -> Part | None:
    words = re.sub(r"[^a-z0-9]+", "_", re.sub(r"([a-z])([A-Z])", r"\1_\2", f"_{name}_").lower())
    # A namespace such as PQCLEAN_KYBER768AES_AVX2_ is no word on the function.
    words = re.sub(r"^_(pqclean|pqcrystals|crypto_kem)_[a-z0-9]+(_90s)?_[a-z0-9]+(?=_.)", "", words)
    return next((part for part, usual in USUAL.items() if usual.search(words)), None)

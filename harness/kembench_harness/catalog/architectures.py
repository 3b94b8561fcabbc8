"""Which architecture a back end is for, as its CPU features tell."""

import platform
from collections.abc import Collection, Sequence

from kembench_harness.catalog.manifest import Implementation

# The kernel's name for each feature of AArch64, and the compiler's for the extension that brings it.
AARCH64_FEATURES = {
    "fp": "",
    "asimd": "",
    "aes": "aes",
    "pmull": "aes",
    "sha1": "sha2",
    "sha2": "sha2",
    "crc32": "crc",
    "atomics": "lse",
    "asimdrdm": "rdma",
    "asimddp": "dotprod",
    "sha3": "sha3",
    "sha512": "sha3",
    "sm3": "sm4",
    "sm4": "sm4",
    "i8mm": "i8mm",
    "sve": "sve",
    "sve2": "sve2",
}
ON_BOTH = {"aes"}


def of(features: Collection[str]) -> str | None:
    """Returns the architecture, or None for portable code. Any name but AArch64's is taken for x86-64's."""
    telling = set(features) - ON_BOTH
    if not telling:
        return None
    return "aarch64" if telling & AARCH64_FEATURES.keys() else "x86_64"


def optional(found: Implementation) -> tuple[str, ...]:
    """Returns the optional features that suit a back end, so that shared code can name them for all.

    Portable code takes none, and only a back end with AVX-512 takes its extensions.
    """
    own = of(found.features)
    return tuple(
        name
        for name in dict.fromkeys(found.optional_features)
        if own and of([name]) in (None, own) and name not in found.features
        if "avx512f" in found.features or not name.startswith("avx512")
    )


def requiring(found: Implementation, features: Sequence[str]) -> Implementation:
    """Returns the back end as it is built on a CPU that has these of its optional features."""
    return found.model_copy(update={"features": (*found.features, *features)}) if features else found


def without_foreign(found: Sequence[Implementation], targets: Collection[str] = ()) -> list[Implementation]:
    """Leaves out the back ends for other architectures than `targets`, or than this machine's.

    A variant that has no other keeps them, so that it shows as unsupported and does not just vanish.
    """
    wanted = {None, *(targets or [platform.machine()])}
    served = {one.variant for one in found if of(one.features) in wanted}
    return [one for one in found if of(one.features) in wanted or one.variant not in served]

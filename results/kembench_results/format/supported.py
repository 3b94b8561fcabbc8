"""Lowers a variant's claim and level to what its estimates support."""

from kembench_results.format import claims
from kembench_results.format.model import Variant

# An attacker who may ask for 2^64 decapsulations, and searches for ciphertexts that fail more often, must
# still meet no failure.
CCA_FAILURE_LOG2 = -100
# The gates of NIST's levels, as powers of two. Core-SVP counts about 32 bits less than an attack needs.
LEVEL_GATES = {1: 143, 2: 146, 3: 207, 4: 210, 5: 272}
UNCOUNTED_BITS = 32
BROKEN_BITS = 64


def supported(variant: Variant) -> Variant:
    """Returns the variant with no more than its estimates support. What was claimed moves to `claimed`."""
    failure, hardness = (variant.estimates.get(name) for name in ("failure_log2", "core_svp_classical"))
    security, notion, level = variant.security, claims.of(variant), variant.level
    if hardness is not None and level and hardness + UNCOUNTED_BITS < LEVEL_GATES[level]:
        reached = (number for number, gates in LEVEL_GATES.items() if hardness + UNCOUNTED_BITS >= gates)
        level = max(reached, default=None)
    if hardness is not None and hardness < BROKEN_BITS and notion != "none":
        security, notion = "none: its parameters are too weak", "none"
    elif failure is not None and failure > CCA_FAILURE_LOG2 and notion == "IND-CCA":
        security, notion = "IND-CPA: decapsulation fails too often for more", "IND-CPA"
    lost = [variant.security] * (security != variant.security) + [f"level {variant.level}"] * (
        level != variant.level
    )
    if not lost:
        return variant
    claimed = variant.claimed or " at ".join(lost)
    return variant.model_copy(
        update={"security": security, "notion": notion, "level": level, "claimed": claimed}
    )

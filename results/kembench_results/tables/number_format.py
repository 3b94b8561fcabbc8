"""How figures are written, as a user chooses it."""

from collections.abc import Sequence
from dataclasses import dataclass

NANOSECONDS = {"ns": 1, "us": 1_000, "ms": 1_000_000}
MULTIPLES = {"kcycles": (1e3, "k"), "mcycles": (1e6, "M")}
SCALES = ("kcycles", "mcycles", "us", "ms")


@dataclass(frozen=True)
class NumberFormat:
    scale: str = ""  # One of SCALES.
    intervals: bool = False
    titles: bool = False  # The manifests' titles in place of the variants' names.

    def scaled(self, unit: str, otherwise: str = "") -> tuple[float, str]:
        """Returns the factor into the first scale that suits `unit`, and the scaled unit's name."""
        for scale in (self.scale, otherwise):
            if unit == "ns" and scale in NANOSECONDS:
                return 1 / NANOSECONDS[scale], scale.replace("us", "\N{MICRO SIGN}s")
            if unit.endswith(("cycles", "ticks")) and scale in MULTIPLES:
                size, prefix = MULTIPLES[scale]
                estimated, dash, name = unit.rpartition("-")
                return 1 / size, f"{estimated}{dash}{prefix}{name}"
        return 1, unit


USUAL = NumberFormat()


def unit_and_scale(wanted: str | None, units: Sequence[str]) -> tuple[str | None, str]:
    """Returns the unit in which to analyse a run that offers `units`, and the scale to write it in."""
    if wanted in MULTIPLES:
        return None, wanted
    if wanted in SCALES:
        return "ns" if "ns" in units else None, wanted
    return wanted, ""

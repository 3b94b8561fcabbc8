"""Writes figures into cells, with no more digits than the noise supports."""

import math
from dataclasses import replace

from kembench_results.analysis import Figures, Ratio
from kembench_results.format.model import Variant
from kembench_results.tables import Cell, Tone

MISSING = Cell("missing", mark="missing")
TONES: dict[str, Tone] = {"faster": "good", "slower": "bad"}


def digits(value: float, decimals: int = 0, separator: str = ",", signed: bool = False) -> str:
    """Negative `decimals` round to tens, hundreds and so on. There is no negative zero."""
    rounded = round(value, decimals) + 0.0
    return f"{rounded:{'+' if signed else ''},.{max(decimals, 0)}f}".replace(",", separator)


def number(value: float | None, decimals: int = 0, separator: str = ",") -> Cell:
    return Cell() if value is None else Cell(digits(value, decimals, separator), value)


def supported_decimals(value: float, error: float | None) -> int:
    """Down to the first digit of the error, but always two significant digits and at most two decimals."""
    if value <= 0:
        return 0
    if not error:
        return 0 if value >= 100 or value == int(value) else 2
    return min(max(-math.floor(math.log10(error)), 1 - math.floor(math.log10(value))), 2)


def sentence(text: str) -> str:
    """Closed with a full stop. The case stays, since the first word may be a name."""
    return text if not text or text.endswith((".", "?", "!")) else f"{text}."


def absent(figures: Figures) -> Cell | None:
    """The word, with its cause, for a row that has no figures."""
    if figures.status not in ("failed", "unsupported"):
        return None
    return Cell(figures.status, mark=figures.status, notes=(sentence(figures.note),) if figures.note else ())


def figure(figures: Figures, value: float | None) -> Cell:
    """One of a row's statistics, rounded to the row's interval."""
    if value is None:
        return absent(figures) or Cell()
    error = (figures.half_width or 0) * (figures.median or 0)
    cell = number(value, supported_decimals(value, error))
    return replace(cell, mark="noisy" if figures.status == "noisy" else None)


def row_notes(figures: Figures) -> tuple[str, ...]:
    """A measured row's own remarks. Why it is noisy differs from row to row, and stays in the tidy export."""
    if figures.median is None and figures.mean is None and figures.stq2 is None:
        return ()
    parts = figures.note.split("; ")
    return tuple(sentence(part) for part in (parts[:-1] if figures.status == "noisy" else parts) if part)


def change(ratio: Ratio | None) -> Cell:
    """A ratio as a signed percentage, coloured only if it beats the noise."""
    if ratio is None:
        return Cell()
    percent = 100 * (ratio.value - 1)
    rough = ratio.low is not None and ratio.high is not None and ratio.high - ratio.low >= 0.04
    return Cell(
        digits(percent, 0 if rough else 1, signed=True),
        percent,
        suffix="%",
        mark="noisy" if ratio.noisy else None,
        tone=TONES.get(ratio.verdict),
    )


def security_notes(variant: Variant) -> tuple[str, ...]:
    """The footnote that goes wherever the variant's speed does."""
    claim = sentence(f"Claimed security: {variant.security}") if variant.security else ""
    text = f"{claim} {sentence(variant.caveat)}".strip()
    return (text,) if text else ()

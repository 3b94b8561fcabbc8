"""Estimators over plain arrays."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from kembench_results.analysis.screening import Floats

TRIM = 0.2
TINY = 1e-9


def stabilized_quartiles(values: Floats) -> tuple[float, float, float]:
    """SUPERCOP's: the means of the values ranked 1/8 to 3/8, 3/8 to 5/8 and 5/8 to 7/8."""
    count = len(values)
    sums = np.concatenate(([0.0], np.cumsum(np.sort(values))))
    edges = np.interp(np.array([1, 3, 5, 7]) * count / 8, np.arange(count + 1), sums)
    first, second, third = np.diff(edges) / (count / 4)
    return float(first), float(second), float(third)


@lru_cache(maxsize=1024)
def student(freedom: int, confidence: float) -> float:
    """Returns the t for which Student's distribution has `confidence` of its weight between -t and t."""
    if freedom >= 1000:
        # Fisher's expansion around the normal quantile is exact to twelve digits here.
        z = NormalDist().inv_cdf((1 + confidence) / 2)
        terms = (
            np.polyval((1, 1), z * z) / 4,
            np.polyval((5, 16, 3), z * z) / 96,
            np.polyval((3, 19, 17, -15), z * z) / 384,
            np.polyval((79, 776, 1482, -1920, -945), z * z) / 92160,
        )
        return z * (1 + sum(float(term) / freedom**power for power, term in enumerate(terms, 1)))
    # With t = sqrt(freedom) tan(angle), the density is a power of the angle's cosine. Its integral is
    # concave, so Newton's method rises from 0 to the root.
    power, angle = freedom - 1, 0.0
    wanted = confidence * _cosine_integral(power, math.pi / 2)
    while (step := (wanted - _cosine_integral(power, angle)) / math.cos(angle) ** power) > 1e-15 * angle:
        angle += step
    return math.sqrt(freedom) * math.tan(angle)


def _cosine_integral(power: int, angle: float) -> float:
    """Returns the integral of cos^power from 0 to `angle`, by parts."""
    sine, cosine = math.sin(angle), math.cos(angle)
    total = sine if power % 2 else angle
    for n in range(2 + power % 2, power + 1, 2):
        total = (cosine ** (n - 1) * sine + (n - 1) * total) / n
    return total


def medians_by(values: Floats, keys: NDArray[np.integer], count: int) -> Floats:
    """The median of each key's values. The keys are 0 to `count` - 1, and each occurs."""
    sizes = np.bincount(keys, minlength=count)
    starts = np.cumsum(sizes) - sizes
    # Small integers get a radix sort, so these two take a quarter of the time of one `lexsort`.
    order = np.argsort(values)
    ordered = values[order[np.argsort(keys[order].astype(np.min_scalar_type(count)), kind="stable")]]
    medians: Floats = (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2
    return medians


def typical(values: Floats) -> float:
    """The geometric mean without the highest and the lowest fifth."""
    cut = int(TRIM * len(values))
    return math.exp(np.log(np.sort(np.maximum(values, TINY))[cut : len(values) - cut]).mean())


def mean_error(values: Floats, confidence: float) -> float:
    """Half of Student's interval, as a share of the mean."""
    if len(values) < 2 or values.mean() <= 0:
        return 0
    spread = float(values.std(ddof=1) / values.mean())
    return student(len(values) - 1, confidence) * spread / math.sqrt(len(values))


def median_error(values: Floats) -> float:
    """Half the 95% interval that order statistics give the median, as a share of it."""
    half = min(0.98 / math.sqrt(len(values)), 0.5)
    low, median, high = np.quantile(values, [0.5 - half, 0.5, 0.5 + half])
    return float((high - low) / 2 / max(median, TINY))


def widened(centre: float, bounds: tuple[float, float], below: float, above: float) -> tuple[float, float]:
    """Returns `bounds` with further errors on each side, which are shares, added in quadrature."""
    down = math.hypot(math.log(centre / bounds[0]), math.log1p(below))
    up = math.hypot(math.log(bounds[1] / centre), math.log1p(above))
    return centre * math.exp(-min(down, 50)), centre * math.exp(min(up, 50))


def interval(
    centre: float, launches: Floats, confidence: float, allowance: float
) -> tuple[float, float] | None:
    """An interval around `centre`, from one positive value per launch. None with fewer than three.

    It is the Tukey-McLaughlin interval of the logarithms' trimmed mean, since an unlucky address
    layout makes a few launches much slower. It is stretched to hold `centre`, and `allowance`, the
    relative error that all launches share, is added in quadrature.
    """
    count = len(launches)
    if count < 3 or centre <= 0 or launches.min() <= 0:
        return None
    logs = np.sort(np.log(launches / centre))
    cut = int(TRIM * count)
    kept = logs[cut : count - cut]
    winsorized = np.minimum(np.maximum(logs, kept[0]), kept[-1])
    apart, mean = winsorized - winsorized.sum() / count, kept.sum() / len(kept)
    error = math.sqrt((apart * apart).sum() / (len(kept) * (len(kept) - 1)))
    half = student(len(kept) - 1, confidence) * error
    # The allowance is stated at 95%, and grows with the confidence like a normal error.
    unseen = allowance * student(10**6, confidence) / student(10**6, 0.95)
    below = math.hypot(max(half - mean, 0), unseen)
    above = math.hypot(max(half + mean, 0), unseen)
    return centre * math.exp(-min(below, 50)), centre * math.exp(min(above, 50))

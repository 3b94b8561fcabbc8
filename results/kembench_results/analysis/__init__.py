"""Derives every figure from a run's raw samples."""

from kembench_results.analysis.figures import Ratio, Result, Statistics
from kembench_results.analysis.prose import describe
from kembench_results.analysis.ratios import ratio
from kembench_results.analysis.results import (
    analyse,
    kept_samples,
    kept_slices,
    sample_values,
    summarize,
    units,
)

__all__ = [
    "Ratio",
    "Result",
    "Statistics",
    "analyse",
    "describe",
    "kept_samples",
    "kept_slices",
    "ratio",
    "sample_values",
    "summarize",
    "units",
]

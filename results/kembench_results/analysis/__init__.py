"""Derives every figure from a run's raw samples."""

from kembench_results.analysis.figures import ADVICE, CONFIDENCE, Ratio, Result, Statistics, with_note_parsed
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
    "ADVICE",
    "CONFIDENCE",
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
    "with_note_parsed",
]

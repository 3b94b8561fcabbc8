"""Derives every figure from a run's raw samples."""

from kembench_results.analysis.results import (
    ADVICE,
    CONFIDENCE,
    NEGLIGIBLE,
    NOT_SCREENED,
    Figures,
    Ratio,
    Result,
    analyse,
    kept_samples,
    kept_slices,
    ratio,
    summarize,
    units,
)

__all__ = [
    "ADVICE",
    "CONFIDENCE",
    "NEGLIGIBLE",
    "NOT_SCREENED",
    "Figures",
    "Ratio",
    "Result",
    "analyse",
    "kept_samples",
    "kept_slices",
    "ratio",
    "summarize",
    "units",
]

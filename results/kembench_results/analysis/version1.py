"""Analysis 1: the statistics of all samples in quiet slices."""

import numpy as np

from kembench_results.analysis import pooling, screening
from kembench_results.analysis.figures import Statistics
from kembench_results.analysis.screening import Mask
from kembench_results.format.model import Counter, Method, Row, Unit


def kept_slices(row: Row, counter: Counter, method: Method) -> Mask:
    """The slices that the statistics cover: the quiet ones or, if there is none, all."""
    quiet = screening.quiet(row, counter, method)
    if row.screened:
        return quiet if quiet.any() else ~quiet
    # Each launch of a long operation has its own seed, and dropping one would change the work that
    # is compared. So every launch keeps its best slices.
    rank = quiet.astype(np.int64) + screening.undisturbed(row, method)
    launches, index = np.unique(row.launch, return_inverse=True)
    best = np.zeros(len(launches), dtype=np.int64)
    np.maximum.at(best, index, rank)
    kept: Mask = rank == best[index]
    return kept


def summarize(row: Row, counter: Counter, method: Method, unit: Unit) -> Statistics:
    kept = kept_slices(row, counter, method)
    values = screening.converted(row, counter, unit)[np.repeat(kept, row.calls)]
    figures = pooling.pooled(row, counter, method, unit, kept, values)
    return pooling.judged(row, counter, method, figures, kept)

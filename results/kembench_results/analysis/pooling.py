"""What every analysis starts from: the statistics of the kept samples together, and the probes' doubt."""

from dataclasses import replace

import numpy as np

from kembench_results.analysis import screening, statistics
from kembench_results.analysis.figures import CONFIDENCE, Statistics
from kembench_results.analysis.screening import Floats, Mask
from kembench_results.format.model import Counter, Method, Row, Unit

NOT_SCREENED = "longer than a slice, so not screened for neighbours during the call"
# Nothing watches a long call while it runs, so it counts only on a core that was quiet nearly throughout.
QUIET_THROUGHOUT = 0.9
# A neighbour slows some code by a quarter more than the wide probe, and may do more between the probes.
MARGIN = 1.5


def pooled(row: Row, counter: Counter, method: Method, unit: Unit, kept: Mask, values: Floats) -> Statistics:
    """Returns the statistics of the kept slices' `values`, taken together."""
    launches, index = np.unique(row.launch[kept], return_inverse=True)
    medians = statistics.medians_by(values, np.repeat(index.astype(np.int32), row.calls[kept]), len(launches))
    q1, median, q3 = (float(value) for value in np.percentile(values, [25, 50, 75]))
    stq1, stq2, stq3 = statistics.stabilized_quartiles(values)
    low, high = statistics.interval(median, medians, CONFIDENCE, method.allowance) or (None, None)
    return Statistics(
        unit=unit,
        status="ok",
        median=median,
        mean=float(values.mean()),
        q1=q1,
        q3=q3,
        stq1=stq1,
        stq2=stq2,
        stq3=stq3,
        ci_low=low,
        ci_high=high,
        samples=len(values),
        slices=len(kept),
        quiet_slices=int(screening.quiet(row, counter, method).sum()),
        launch_medians=dict(zip(launches.tolist(), medians.tolist(), strict=True)),
        long=not row.screened,
        plain_mean=float(values.mean()),
    )


def judged(row: Row, counter: Counter, method: Method, figures: Statistics, kept: Mask) -> Statistics:
    """Adds the doubt that the probes raise. Rows without probes make no claim that could be doubted."""
    if not row.chain_before.size:
        return figures
    doubt, excess = _doubt(row, figures, kept, method), 0.0
    if doubt and row.screened:
        # Slices that were kept for want of quiet ones may only have been lucky with their probes.
        slowdown = screening.slowdown(row, counter, method)
        lucky = figures.quiet_slices < kept.sum()
        excess = MARGIN * float(np.median(slowdown if lucky else slowdown[kept]))
    elif doubt:
        off_cpu = np.minimum(row.off_cpu[kept], 900) / 1000
        excess = float(screening.slowdown(row, counter, method).mean() + np.median(off_cpu / (1 - off_cpu)))
    return replace(figures, remarks=() if row.screened else (NOT_SCREENED,), doubt=doubt, excess=excess)


def _doubt(row: Row, figures: Statistics, kept: Mask, method: Method) -> str:
    launches = len(figures.launch_medians)
    few_quiet = f"only {figures.quiet_slices} of {figures.slices} slices were quiet"
    if row.screened and figures.quiet_slices < method.min_slices:
        return few_quiet
    if launches < method.min_launches:
        return f"only {launches} launches count"
    if not row.screened and not screening.undisturbed(row, method)[kept].mean() >= 0.8:
        return "the worker was descheduled during the calls"
    if not row.screened and figures.quiet_slices < QUIET_THROUGHOUT * figures.slices:
        return few_quiet
    width = (figures.half_width if figures.measuring_error is None else figures.measuring_error) or 0
    return f"launches disagree by {width:.1%}" if width > method.widest else ""

"""What an analysis gives."""

from dataclasses import field
from typing import Literal

from kembench_results.format.model import Build, Row, Status, Unit
from kembench_results.values import immutable

Verdict = Literal["faster", "slower", "no difference", "inconclusive"]

CONFIDENCE = 0.95
# An interval that holds 1 and lies within this of it means "no difference".
NEGLIGIBLE = 0.01
ADVICE = "raise --budget, stop other work, or see `kembench doctor`"


@immutable
class Statistics:
    """One row's statistics, per call.

    `remarks` hold for the row on any machine, `doubt` is why it is noisy and `advice` is the remedy, if any.
    `note` joins the three for display, or says why a row has no figures.
    Errors are shares of the median: `measuring_error` is the machine's and the layout's part of half the
    interval, and `input_error` the part that comes from having few inputs. A neighbour or interruptions
    may have added as much as `excess`. Analysis 1 has no errors, and its `mean` is the plain one.
    """

    unit: Unit
    status: Status
    note: str = ""
    remarks: tuple[str, ...] = field(default=(), compare=False)
    doubt: str = field(default="", compare=False)
    advice: str = field(default="", compare=False)
    median: float | None = None
    mean: float | None = None
    q1: float | None = None
    q3: float | None = None
    stq1: float | None = None
    stq2: float | None = None
    stq3: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    samples: int = 0
    slices: int = 0
    quiet_slices: int = 0
    launch_medians: dict[int, float] = field(default_factory=dict)
    long: bool = False
    plain_mean: float | None = None
    mean_low: float | None = None
    mean_high: float | None = None
    measuring_error: float | None = None
    input_error: float | None = None
    excess: float = 0
    input_medians: tuple[float, ...] = ()
    # From analysis 3 on. The average, the 99th percentile and the maximum are over `calls_seen` calls.
    p99: float | None = None
    maximum: float | None = None
    calls_seen: int = 0
    # It costs no more than an empty call, so it is never the fastest.
    empty: bool = False
    # For ratios: each input's cost with its share of the rare costs, and errors that all launches share.
    input_means: tuple[float, ...] = ()
    scan_error: float = 0
    rounding: float = 0

    @property
    def rarest(self) -> int | None:
        """A cost that comes once in this many calls is seen with 95% confidence. Rarer ones may not be."""
        return self.calls_seen // 3 or None

    @property
    def half_width(self) -> float | None:
        """Half the interval, as a share of the median."""
        if self.ci_low is None or self.ci_high is None or not self.median:
            return None
        return (self.ci_high - self.ci_low) / 2 / self.median


@immutable
class Result:
    """A row of a run with its build and its figures."""

    row: Row
    build: Build
    figures: Statistics


@immutable
class Ratio:
    """Head over base; below 1 is faster. `noisy` if either side is, which has widened the interval."""

    value: float
    low: float | None
    high: float | None
    noisy: bool = False

    def straddles(self, limit: float) -> bool:
        """Whether the interval leaves open which side of `limit` the ratio is on."""
        return self.low is None or self.high is None or self.low < limit < self.high

    @property
    def verdict(self) -> Verdict:
        if self.low is None or self.high is None:
            return "inconclusive"
        if self.high < 1:
            return "faster"
        if self.low > 1:
            return "slower"
        return (
            "no difference" if self.low >= 1 - NEGLIGIBLE and self.high <= 1 + NEGLIGIBLE else "inconclusive"
        )

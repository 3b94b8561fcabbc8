"""Tests a paper's claims against a run. Only ratios, orderings and sizes are compared, never times."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from kembench_results.analysis import Ratio
from kembench_results.suites.expansion import Claim, Formula
from kembench_results.suites.layout import expressed
from kembench_results.suites.reading import Reader
from kembench_results.suites.suite import Suite
from kembench_results.tables import Cell
from kembench_results.tables.view import RunView, Setting

Judgement = Literal["reproduced", "not reproduced", "inconclusive", "not measured"]

SMALLEST_RATIO = 1e-12


@dataclass(frozen=True)
class Case:
    """One comparison. Its figures are in the claim's own form: a percentage, a factor or a size."""

    formula: Formula
    verdict: Judgement
    remark: str = ""
    published: float | None = None
    value: float | None = None
    interval: tuple[float, float] | None = None
    noisy: bool = False
    absent: Cell | None = None


@dataclass(frozen=True)
class Finding:
    claim: Claim
    cases: list[Case]
    accepted: tuple[float, float] | None  # The published range with its tolerance.

    @property
    def verdict(self) -> Judgement:
        verdicts = {case.verdict for case in self.cases}
        if len(verdicts) == 1:
            return verdicts.pop()
        return "not reproduced" if "not reproduced" in verdicts else "inconclusive"


def rule(suite: Suite) -> str:
    return (
        "Each case is a ratio of medians from one run, with a 95% interval corrected for the number of the "
        "claim's cases. It is reproduced if the interval lies inside the accepted range, not reproduced if "
        "it lies outside, and inconclusive if it crosses an end or the measurement was noisy. The accepted "
        f"range is the published one with each end's effect (its log ratio) widened by "
        f"{100 * suite.file.tolerance:g}%; an ordering accepts any lead, and sizes must match. A claim is "
        "reproduced if all its cases are, and not reproduced if any is not."
    )


def judge(suite: Suite, view: RunView, setting: Setting) -> list[Finding]:
    reader, paper = Reader(suite, view, setting), Reader.of_paper(suite)
    findings = []
    for claim in suite.claims:
        timed = claim.formulas[0].spec.statistic != "size"
        bounds = _accepted(claim, suite.file.tolerance)
        cases = [_case(claim, formula, reader, paper, bounds) for formula in claim.formulas]
        accepted = _shown(claim.show, bounds) if timed and claim.range else None
        findings.append(Finding(claim, cases, accepted))
    return findings


def tally(findings: Iterable[Finding]) -> dict[str, int]:
    counts = Counter(finding.verdict for finding in findings)
    return {verdict: counts[verdict] for verdict in get_args(Judgement) if counts[verdict]}


def _shown(show: str, ratios: Iterable[float]) -> tuple[float, float]:
    low, high = sorted(expressed(show, ratio) for ratio in ratios)
    return low, high


def _accepted(claim: Claim, tolerance: float) -> tuple[float, float]:
    """The ratios of times that agree with the claim."""
    if claim.range is None:
        return 0, 1

    def effect(figure: float) -> float:
        ratio = {"change": 1 + figure / 100, "improvement": 1 - figure / 100}.get(claim.show, figure)
        return math.log(max(ratio, SMALLEST_RATIO)) * (-1 if claim.show == "speedup" else 1)

    low, high = sorted(map(effect, claim.range))
    return math.exp(low - tolerance * abs(low)), math.exp(high + tolerance * abs(high))


def _figure(
    formula: Formula, reader: Reader, comparisons: int
) -> tuple[float | None, Ratio | None, Cell | None]:
    head, show = reader.head(formula), formula.spec.show
    base = None if show == "value" else reader.base(formula)
    absent = head.absent or (base.absent if base else None)
    if absent or show == "value":
        return None if absent else head.value, None, absent
    if base and show == "difference":
        return head.value - base.value, None, None
    ratio = reader.ratio(formula, head, base, comparisons)
    return expressed(show, ratio.value) if ratio else None, ratio, None


def _case(
    claim: Claim, formula: Formula, reader: Reader, paper: Reader | None, bounds: tuple[float, float]
) -> Case:
    published = _figure(formula, paper, 1)[0] if paper else None
    value, ratio, absent = _figure(formula, reader, len(claim.formulas))
    if value is None:
        return Case(formula, "not measured", published=published, absent=absent)
    if ratio is None or formula.spec.statistic == "size":
        wanted = claim.range or (None if published is None else (published, published))
        if wanted is None:
            return Case(formula, "inconclusive", "no published figure", value=value)
        verdict: Judgement = "reproduced" if wanted[0] <= value <= wanted[1] else "not reproduced"
        return Case(formula, verdict, "", published, value)
    verdict, remark = _weigh(ratio, *bounds)
    interval = (
        None if ratio.low is None or ratio.high is None else _shown(claim.show, (ratio.low, ratio.high))
    )
    return Case(formula, verdict, remark, published, value, interval, ratio.noisy)


def _weigh(ratio: Ratio, low: float, high: float) -> tuple[Judgement, str]:
    if ratio.noisy:
        return "inconclusive", "noisy"
    if ratio.low is None or ratio.high is None:
        return "inconclusive", "no interval"
    if low <= ratio.low and ratio.high <= high:
        return "reproduced", ""
    if ratio.high >= low and ratio.low <= high:
        return "inconclusive", "the interval crosses an end"
    if low < 1 < high:
        return "not reproduced", "a larger difference"
    if ratio.low <= 1 <= ratio.high:
        return "not reproduced", "no clear effect"
    if (ratio.value < 1) != (high <= 1):
        return "not reproduced", "the opposite effect"
    return "not reproduced", "a larger effect" if (ratio.value < low) == (high <= 1) else "a smaller effect"

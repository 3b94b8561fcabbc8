"""Tests a paper's claims against a run. Only ratios, orderings and sizes are compared, never times."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from kembench_results.analysis import Ratio
from kembench_results.suites.expansion import Claim, Formula
from kembench_results.suites.reading import Reader, Reading
from kembench_results.suites.suite import Suite
from kembench_results.suites.values import difference
from kembench_results.tables import Cell
from kembench_results.tables.cells import expressed, expressed_interval
from kembench_results.tables.view import RunView, Setting
from kembench_results.values import changed, immutable

Direction = Literal[
    "supported", "partly supported", "not detected", "contradicted", "not measured", "extension"
]
Size = Literal["consistent", "larger", "smaller"]
Bounds = tuple[float, float]

SMALLEST_RATIO = 1e-12


@immutable
class Case:
    """One comparison. Its figures are in the claim's own form: a percentage, a factor or a size."""

    formula: Formula
    direction: Direction
    size: Size | None = None
    published: float | None = None
    value: float | None = None
    interval: Bounds | None = None
    difference: Reading | None = None
    noisy: bool = False
    absent: Cell | None = None


@dataclass(frozen=True)
class JudgedClaim:
    claim: Claim
    cases: list[Case]

    @property
    def direction(self) -> Direction:
        found = {case.direction for case in self.cases}
        if len(found) == 1:
            return found.pop()
        if "contradicted" in found or "extension" in found:
            return "contradicted" if "contradicted" in found else "extension"
        return "partly supported" if "supported" in found else "not detected"


def rule(suite: Suite) -> str:
    own = "the case's own published figure (or else the claim's range)"
    target = own if suite.file.published else "the claim's range"
    return (
        "Each case is a ratio of medians from one run, with a 95% interval corrected for the number of the "
        "claim's cases. The verdict is on the direction: supported if the whole interval lies on the claimed "
        "side of no change, contradicted if it lies on the other, and otherwise not detected. The size is "
        f"consistent if the interval reaches {target}, "
        f"give or take {100 * suite.file.tolerance:g}% of its log ratio, and otherwise larger or smaller. "
        "A claim of little change is supported if the interval lies within its range, "
        "and a size or an estimate must match as closely as its claim says."
    )


def judge(suite: Suite, view: RunView, setting: Setting) -> list[JudgedClaim]:
    return judged_by(Reader(suite, view, setting))


def judged_by(reader: Reader) -> list[JudgedClaim]:
    suite, setting = reader.suite, reader.setting
    if not suite.printed and (paper := Reader.of_paper(suite)):
        formulas = (formula for claim in suite.claims for formula in claim.formulas)
        suite.printed.update({id(formula): _read(formula, paper, 1)[0].value for formula in formulas})
    judged = []
    for claim in suite.claims:
        cases = [_case(claim, formula, reader) for formula in claim.formulas]
        if is_extension(suite, setting) and reader.by_backend(claim.formulas):
            cases = [
                changed(c, direction="extension", size=None) if c.value is not None else c for c in cases
            ]
        judged.append(JudgedClaim(claim, cases))
    return judged


def is_extension(suite: Suite, setting: Setting) -> bool:
    """Whether the paper's code is of another kind, so that its claims say nothing of this back end."""
    paper = suite.file.published
    return paper is not None and setting.backend.lower() != paper.backend.lower()


def tally(judged: Iterable[JudgedClaim]) -> dict[str, int]:
    """Counts the verdicts on the claims that the paper itself states."""
    counts = Counter(verdict.direction for verdict in judged if verdict.claim.basis == "stated")
    return {direction: counts[direction] for direction in get_args(Direction) if counts[direction]}


def _ratios(show: str, figures: Iterable[float]) -> Bounds:
    """The ratios of times that figures in a claim's form stand for."""

    def ratio(figure: float) -> float:
        if show == "speedup":
            return 1 / max(figure, SMALLEST_RATIO)
        return max(
            {"change": 1 + figure / 100, "improvement": 1 - figure / 100}.get(show, figure), SMALLEST_RATIO
        )

    ratios = list(map(ratio, figures))
    return min(ratios), max(ratios)


def _widened(bounds: Bounds, tolerance: float) -> Bounds:
    low, high = map(math.log, bounds)
    return math.exp(low - tolerance * abs(low)), math.exp(high + tolerance * abs(high))


def _read(formula: Formula, reader: Reader, comparisons: int) -> tuple[Case, Ratio | None]:
    """The case's figures, not yet judged."""
    head, show = reader.head(formula), formula.spec.show
    base = None if show == "value" else reader.base(formula)
    case = Case(formula, "not measured", absent=head.absent or (base.absent if base else None))
    if case.absent or show == "value":
        return changed(case, value=None if case.absent else head.value), None
    if base and show == "difference":
        return changed(case, value=head.value - base.value), None
    ratio = reader.ratio(formula, head, base, comparisons)
    if base is None or ratio is None:
        return case, None
    case = changed(case, value=expressed(show, ratio.value), interval=expressed_interval(show, ratio))
    return changed(case, difference=difference(head, base), noisy=ratio.noisy), ratio


def _case(claim: Claim, formula: Formula, reader: Reader) -> Case:
    case, ratio = _read(formula, reader, len(claim.formulas))
    published = reader.suite.printed.get(id(formula))
    case = changed(case, published=published)
    if case.value is None:
        return case
    if ratio is None or formula.spec.statistic == "size":
        wanted = claim.range or (
            None if published is None else (published - claim.within, published + claim.within)
        )
        if wanted is None:
            return changed(case, direction="not detected")
        return changed(
            case, direction="supported" if wanted[0] <= case.value <= wanted[1] else "contradicted"
        )
    if ratio.low is None or ratio.high is None:
        return changed(case, direction="not detected")
    measured, tolerance = (ratio.low, ratio.high), reader.suite.file.tolerance
    if claim.range is None:
        return changed(case, direction=_direction(measured, (0, 1)))
    claimed = _ratios(claim.show, claim.range)
    if claimed[0] < 1 < claimed[1] or claimed == (1, 1):
        return changed(case, direction=_direction(measured, _widened(claimed, tolerance)))
    faster = claimed[1] <= 1
    direction = _direction(measured, (0, 1) if faster else (1, math.inf))
    own = claimed if published is None else _ratios(claim.show, [published])
    size = _size(measured, _widened(own, tolerance), faster)
    return changed(case, direction=direction, size=None if direction == "contradicted" else size)


def _direction(measured: Bounds, claimed: Bounds) -> Direction:
    if claimed[0] < measured[0] and measured[1] < claimed[1]:
        return "supported"
    return "contradicted" if measured[1] < claimed[0] or claimed[1] < measured[0] else "not detected"


def _size(measured: Bounds, published: Bounds, faster: bool) -> Size:
    if measured[1] < published[0]:
        return "larger" if faster else "smaller"
    if measured[0] > published[1]:
        return "smaller" if faster else "larger"
    return "consistent"

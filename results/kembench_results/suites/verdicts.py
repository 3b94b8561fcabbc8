"""The tables of published claims beside our measurements."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from kembench_results.suites.claims import Case, Finding, judge, rule
from kembench_results.suites.expansion import Claim
from kembench_results.suites.layout import TIMES, with_setting
from kembench_results.suites.quantity import terms
from kembench_results.suites.reading import Reader
from kembench_results.suites.suite import Suite
from kembench_results.tables import Cell, Column, Section, Table, Tone, cells, provenance
from kembench_results.tables.view import RunView, Setting

TONES: dict[str, Tone | None] = {
    "reproduced": "good",
    "not reproduced": "bad",
    "inconclusive": None,
    "not measured": "muted",
}
IMPROVEMENTS = "The figures are improvements: positive is faster."
SUFFIXES = {"change": "%", "improvement": "%", "ratio": TIMES, "speedup": TIMES}


def claims_table(suite: Suite, view: RunView, setting: Setting) -> Table:
    """One row for each claim."""
    reader = Reader(suite, view, setting)
    rows = [
        [
            Cell(finding.claim.text, notes=_notes(finding, reader)),
            Cell(_published(finding)),
            _measured(finding),
            Cell(summary(finding), tone=TONES.get(finding.verdict)),
        ]
        for finding in judge(suite, view, setting)
    ]
    columns = [Column(title, wraps=True) for title in ("Claim", "Published", "Measured", "Verdict")]
    name, title = with_setting("claims", "Published claims", reader)
    return Table(title, columns, [Section(rows)], _remarks(suite, setting), provenance.facts(view), name)


def cases_table(suite: Suite, view: RunView, setting: Setting) -> Table:
    """Every comparison behind the verdicts, with its interval."""
    reader = Reader(suite, view, setting)
    columns = [
        Column("Case"),
        *(Column(title, numeric=True) for title in ("Published", "Measured")),
        *(Column(title, "95% interval", numeric=True) for title in ("from", "to")),
        Column("Verdict", wraps=True),
    ]
    sections = []
    for finding in judge(suite, view, setting):
        accepted = f"Accepted: {_span(finding.claim, finding.accepted)}." if finding.accepted else ""
        rows = [_case_row(finding.claim, case) for case in finding.cases]
        sections.append(Section(rows, Cell(finding.claim.text, notes=_notes(finding, reader)), accepted))
    name, title = with_setting("cases", "Published claims, case by case", reader)
    return Table(title, columns, sections, _remarks(suite, setting), provenance.facts(view), name, "Claim")


def summary(finding: Finding) -> str:
    """The verdict, with the number of cases behind it and their commonest reason."""
    verdict = finding.verdict
    behind = [case for case in finding.cases if case.verdict == verdict]
    count = f"{len(behind)} of {len(finding.cases)} cases" if 0 < len(behind) < len(finding.cases) else ""
    reasons = [remark for remark, _ in Counter(case.remark for case in behind).most_common(2) if remark]
    detail = ": ".join(filter(None, [count, " or ".join(reasons) if behind else "partly measured"]))
    return f"{verdict} ({detail})" if detail else verdict


def _remarks(suite: Suite, setting: Setting) -> list[str]:
    paper = suite.file.published
    if paper is None:
        return [rule(suite)]
    other = f"Unless a claim names a back end, the paper's code corresponds to {paper.backend}."
    return [rule(suite), *([other] if setting.backend != paper.backend else []), *paper.errata]


def _notes(finding: Finding, reader: Reader) -> tuple[str, ...]:
    causes = (note for case in finding.cases if case.absent for note in case.absent.notes)
    security = (note for formula in finding.claim.formulas for note in reader.security_notes(formula))
    sign = [IMPROVEMENTS] if finding.claim.show == "improvement" else []
    return tuple(dict.fromkeys([*sign, *finding.claim.notes, *causes, *security]))


def _number(claim: Claim, value: float | None) -> Cell:
    if value is None:
        return Cell()
    decimals = {"change": 1, "improvement": 1, "ratio": 2, "speedup": 2}.get(claim.show, 0)
    text = cells.digits(value, decimals, signed=claim.show in ("change", "difference"))
    return Cell(text, value, SUFFIXES.get(claim.show, ""))


def _span(claim: Claim, values: Sequence[float]) -> str:
    low, high = _number(claim, min(values)), _number(claim, max(values))
    return str(high) if low.text == high.text else f"{low.text} to {high}"


def _published(finding: Finding) -> str:
    claim = finding.claim
    if claim.range:
        sign = "+" if claim.show in ("change", "difference") else ""
        return " to ".join(f"{end:{sign}g}" for end in dict.fromkeys(claim.range)) + SUFFIXES.get(
            claim.show, ""
        )
    return "this order" if claim.ordering else "exact"


def _measured(finding: Finding) -> Cell:
    claim = finding.claim
    values = [case.value for case in finding.cases if case.value is not None]
    if not values:
        return replace(finding.cases[0].absent or cells.MISSING, notes=())
    if claim.ordering:
        text = f"{sum(_in_order(claim, value) for value in values)} of {len(values)} pairs in order"
    elif claim.range is None:
        text = f"{sum(case.verdict == 'reproduced' for case in finding.cases)} of {len(values)} equal"
    else:
        reach = [(case.interval[1] - case.interval[0]) / 2 for case in finding.cases if case.interval]
        error = f" (±{_number(claim, max(reach)).text.lstrip('+')})" if len(reach) == len(values) else ""
        text = _span(claim, values) + error
    return Cell(text, mark="noisy" if any(case.noisy for case in finding.cases) else None)


def _in_order(claim: Claim, value: float) -> bool:
    return {"change": value < 0, "improvement": value > 0, "ratio": value < 1}.get(claim.show, value > 1)


def _case_row(claim: Claim, case: Case) -> list[Cell]:
    formula = case.formula
    label = formula.label or " ".join(
        dict.fromkeys(p for t in terms(formula.head) for p in (t.variant, t.name))
    )
    measured = replace(_number(claim, case.value), mark="noisy" if case.noisy else None)
    return [
        Cell(label),
        _number(claim, case.published),
        measured if case.value is not None else replace(case.absent or cells.MISSING, notes=()),
        *(_number(claim, end) for end in case.interval or (None, None)),
        Cell(f"{case.verdict}: {case.remark}" if case.remark else case.verdict, tone=TONES.get(case.verdict)),
    ]

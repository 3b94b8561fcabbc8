"""The tables of published claims beside our measurements."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from kembench_results.render.table_data import NOISY_SIGN, MethodNote
from kembench_results.suites.claims import Case, Direction, JudgedClaim, Size, is_extension, rule
from kembench_results.suites.expansion import Claim
from kembench_results.suites.grids import with_setting
from kembench_results.suites.quantity import terms
from kembench_results.suites.reading import Reader, Reading
from kembench_results.suites.suite import Suite
from kembench_results.tables import Cell, Column, Section, Table, Tone, cells, provenance
from kembench_results.tables.caveats import timing, timing_note
from kembench_results.tables.view import Setting

TONES: dict[str, Tone | None] = {
    "supported": "good",
    "partly supported": None,
    "not detected": None,
    "contradicted": "bad",
    "not measured": "muted",
    "extension": "muted",
}
IMPROVEMENTS = "The figures are improvements: positive is faster."
SUFFIXES = {"change": "%", "improvement": "%", "ratio": cells.TIMES, "speedup": cells.TIMES}


def claims_table(reader: Reader, judged: Sequence[JudgedClaim]) -> Table:
    """Returns a table with one row for each claim."""
    suite = reader.suite
    rows = [
        [
            _claim(verdict, reader),
            Cell(_published(verdict.claim)),
            _measured(verdict),
            Cell(_differences(verdict)),
            Cell(_counted([case.direction for case in verdict.cases]), tone=TONES[verdict.direction]),
            Cell(_counted([case.size for case in verdict.cases])),
        ]
        for verdict in judged
    ]
    titles = ("Claim", source(suite), "Measured", "Difference", "Verdict", "Size")
    columns = [Column(title, wraps=True) for title in titles]
    return _table("claims", _title(suite), columns, [Section(rows)], reader)


def cases_table(reader: Reader, judged: Sequence[JudgedClaim]) -> Table:
    """Returns a table of every comparison behind the verdicts, with its interval."""
    suite = reader.suite
    columns = [
        Column("Case"),
        *(Column(title, numeric=True) for title in (source(suite), "Measured")),
        *(Column(title, "95% interval", numeric=True) for title in ("from", "to")),
        Column("Difference", numeric=True),
        *(Column(title, wraps=True) for title in ("Verdict", "Size")),
    ]
    sections = [
        Section([_case_row(verdict.claim, case) for case in verdict.cases], _claim(verdict, reader))
        for verdict in judged
    ]
    table = _table("cases", f"{_title(suite)}, case by case", columns, sections, reader)
    return replace(table, section_heading="Claim")


def _table(name: str, title: str, columns: list[Column], sections: list[Section], reader: Reader) -> Table:
    name, title, stem = with_setting(name, title, reader)
    remarks = _remarks(reader.suite, reader.setting)
    return Table(title, columns, sections, remarks, provenance.facts(reader.view), name, stem=stem)


def source(suite: Suite) -> str:
    """Returns the heading of the figures that the claims give. Only a paper's are published."""
    return "Published" if suite.file.published or suite.citation else "Claimed"


def _title(suite: Suite) -> str:
    return "Published claims" if source(suite) == "Published" else "Claims"


def _counted(words: Sequence[str | None]) -> str:
    """Counts the words, as in `supported in 18 of 20, not detected in 2`."""
    counts = Counter(words)
    if "extension" in counts:
        return "extension"
    found = [word for word in (*get_args(Direction), *get_args(Size)) if counts[word]]
    if len(words) == 1 or found in ([], ["not measured"]):
        return "".join(found)
    first, *others = (f"{word} in {counts[word]}" for word in found)
    return ", ".join([f"{first} of {len(words)}", *others])


def whose(suite: Suite) -> str:
    paper = suite.file.published
    usual = "kembench's own implementations, not the authors'" if paper else ""
    return suite.file.code.whose or usual


def _remarks(suite: Suite, setting: Setting) -> list[str]:
    remarks = [cells.sentence(f"The code that was judged: {whose(suite)}")] if whose(suite) else []
    paper = suite.file.published
    if paper and is_extension(suite, setting):
        remarks.append(
            f"The paper's code corresponds to {paper.backend}, so figures for {setting.backend} extend it "
            "and get no verdict, unless a claim names its back end or concerns only sizes."
        )
    return [*remarks, MethodNote(rule(suite)), *(paper.errata if paper else ())]


def _claim(verdict: JudgedClaim, reader: Reader) -> Cell:
    claim = verdict.claim
    causes = (note for case in verdict.cases if case.absent for note in case.absent.notes)
    caveats = (note for formula in claim.formulas for note in reader.notes(formula))
    rows = (result for formula in claim.formulas for result in reader.head(formula).results)
    leaks = (timing_note(found) for _, found in timing(rows) if found.outcome == "leak")
    sign = [IMPROVEMENTS] if claim.show == "improvement" else []
    text = claim.text if claim.basis == "stated" else f"{claim.text} ({claim.basis} by us)"
    return Cell(text, notes=tuple(dict.fromkeys([*sign, *claim.notes, *causes, *caveats, *leaks])))


def _half_width(case: Case) -> float:
    return (case.interval[1] - case.interval[0]) / 2 if case.interval else 0


def _number(claim: Claim, value: float | None, error: float = 0) -> Cell:
    if value is None:
        return Cell()
    decimals = {"change": 1, "improvement": 1, "ratio": 2, "speedup": 2}.get(
        claim.show, int(value != int(value))
    )
    if error:
        decimals = min(decimals, max(cells.supported_decimals(10 * error, error), decimals - 1))
    text = cells.digits(value, decimals, signed=claim.show in ("change", "difference"))
    return Cell(text, value, SUFFIXES.get(claim.show, ""))


def _span(low: Cell, high: Cell) -> str:
    return str(high) if low.text == high.text else f"{low.text} to {high}"


def _difference(reading: Reading | None) -> Cell:
    if reading is None:
        return Cell()
    decimals = min(cells.supported_decimals(reading.value, reading.noise), 0)
    return Cell(
        cells.digits(reading.value, decimals, signed=True), reading.value, f" {reading.unit}".rstrip()
    )


def _differences(verdict: JudgedClaim) -> str:
    found = sorted(
        (case.difference for case in verdict.cases if case.difference), key=lambda each: each.value
    )
    if len({reading.unit for reading in found}) != 1:
        return ""
    sign = NOISY_SIGN if any(case.noisy for case in verdict.cases) else ""
    return sign + _span(_difference(found[0]), _difference(found[-1]))


def _published(claim: Claim) -> str:
    if not claim.range:
        return "this order" if claim.ordering else f"within {claim.within:g}" if claim.within else "exact"
    sign = "+" if claim.show in ("change", "difference") else ""
    ends = (f"{end:{sign if end else ''}g}" for end in dict.fromkeys(claim.range))
    return " to ".join(ends) + SUFFIXES.get(claim.show, "")


def _measured(verdict: JudgedClaim) -> Cell:
    claim = verdict.claim
    cases = sorted(
        (case for case in verdict.cases if case.value is not None), key=lambda case: case.value or 0
    )
    if not cases:
        return replace(verdict.cases[0].absent or cells.MISSING, notes=())
    if claim.range is None and not claim.ordering:
        gaps = [abs((case.value or 0) - case.published) for case in cases if case.published is not None]
        if claim.within and gaps:
            return Cell(f"within {round(max(gaps), 1):g}")
        return Cell(f"{gaps.count(0)} of {len(cases)} equal")
    low, high = (_number(claim, case.value, _half_width(case)) for case in (cases[0], cases[-1]))
    widest = max(map(_half_width, cases))
    error = f" (±{_number(claim, widest).text.lstrip('+')})" if widest else ""
    return Cell(_span(low, high) + error, mark="noisy" if any(case.noisy for case in cases) else None)


def _case_row(claim: Claim, case: Case) -> list[Cell]:
    names = (name for term in terms(case.formula.head) for name in (term.variant, term.name))
    measured, difference = (
        replace(cell, mark="noisy" if case.noisy else None)
        for cell in (_number(claim, case.value, _half_width(case)), _difference(case.difference))
    )
    return [
        Cell(case.formula.label or " ".join(dict.fromkeys(names))),
        _number(claim, case.published),
        measured if case.value is not None else replace(case.absent or cells.MISSING, notes=()),
        *(_number(claim, end, _half_width(case)) for end in case.interval or (None, None)),
        difference,
        Cell(case.direction, tone=TONES[case.direction]),
        Cell(case.size or ""),
    ]

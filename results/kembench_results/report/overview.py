"""One Markdown page with the verdicts of several runs: a table for each paper, with a column for each run."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from kembench_results.errors import KembenchError
from kembench_results.format.model import Run
from kembench_results.format.runfile import SHORT_ID, RunFile
from kembench_results.render import markdown
from kembench_results.render.table_data import WarningNote
from kembench_results.report.report import Report
from kembench_results.suites import claims, verdicts
from kembench_results.suites.suite import Suite, of_run
from kembench_results.tables import Cell, Column, Section, Table, beside, cells

OPENING = """\
Each table sets a paper's claims beside our measurements, with a column for each run. We measured on other \
machines than the authors and, unless a column says otherwise, kembench's own implementations. A percentage \
depends on how fast the baseline is, so a claim can hold for the authors' code at one size and for ours at \
another.

A cell gives the range of the claim's cases, the verdict on the effect's direction, and its size where that \
is not the published one. Only the back end that corresponds to the paper's code is judged. The dashboard \
and `kembench table RUN --suite NAME` have every case and back end, the notes on each claim and the errata. \
This page is the output of:"""
NOT_MEASURED = Cell("not measured")


def page(files: Sequence[RunFile], command: str) -> str:
    """Returns the page for those runs that were made for a suite with claims. It cites `command`."""
    runs = [(suite, file) for file in files if (suite := of_run(file.run)) and suite.claims]
    if not runs:
        raise KembenchError("none of these runs was made for a suite with claims; see `kembench reproduce`")
    runs.sort(key=lambda pair: (pair[0].name, -pair[1].run.created.timestamp(), pair[1].id))
    parts = ["# What reproduces", OPENING, "    " + " ".join(command.split())]
    for name, group in groupby(runs, lambda pair: pair[0].name):
        own = list(group)
        suite, newest = own[0]
        extras = "".join(f" --with {extra}" for extra in suite.extras_in(newest.run))
        source = markdown.escape(cells.sentence(suite.citation))
        parts += [
            f"## {markdown.escape(suite.title)}",
            f"{source} Measure it again with `kembench reproduce {name}{extras}`.".strip(),
            markdown.draw(_table(own)).rstrip(),
        ]
    return "\n\n".join(parts) + "\n"


def _table(runs: Sequence[tuple[Suite, RunFile]]) -> Table:
    """Returns one paper's table. A claim takes its wording and warnings from the first run that has it."""
    labels: dict[str, Sequence[Cell]] = {}
    columns: dict[str, dict[str, Cell]] = {}
    for suite, file in runs:
        report = Report(suite, file)
        judged = [setting for setting in report.settings if not claims.is_extension(suite, setting)]
        for setting in judged or report.settings[:1]:
            heading = ", ".join(
                filter(None, (beside.short_machine(file.run.machine), setting.backend, suite.file.code.whose))
            )
            heading += f", run {file.id[:SHORT_ID]}, {setting.toolchain}" if heading in columns else ""
            table = verdicts.claims_table(report.judge(setting), report.verdicts(setting))
            columns[heading] = {}
            for verdict, (label, published, measured, _, direction, size) in zip(
                report.verdicts(setting), table.rows, strict=True
            ):
                labels.setdefault(verdict.claim.text, (_with_warnings_only(label, file.run), published))
                unlike = {case.size for case in verdict.cases} - {None, "consistent"}
                words = direction.text + (f"; size {size.text}" if unlike else "")
                shown = replace(measured, text=f"{measured.text}: {words}")
                columns[heading][verdict.claim.text] = NOT_MEASURED if words == NOT_MEASURED.text else shown
    rows = [
        [*own, *(column.get(text, NOT_MEASURED) for column in columns.values())]
        for text, own in labels.items()
    ]
    return Table("", list(map(Column, ("Claim", verdicts.source(runs[0][0]), *columns))), [Section(rows)])


def _with_warnings_only(claim: Cell, run: Run) -> Cell:
    """Keeps only the notes without which a claim misleads, such as that we dispute a variant's security."""
    disputed = (variant for variant in run.variants.values() if variant.claimed)
    needed = {verdicts.IMPROVEMENTS, *(note for one in disputed for note in cells.security_notes(one))}
    return replace(claim, notes=tuple(n for n in claim.notes if isinstance(n, WarningNote) or n in needed))

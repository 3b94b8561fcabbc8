"""One Markdown page with the verdicts of several runs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from kembench_results.errors import KembenchError
from kembench_results.format.runfile import RunFile
from kembench_results.render import markdown
from kembench_results.report.report import Report
from kembench_results.suites import claims, verdicts
from kembench_results.suites.suite import of_run
from kembench_results.tables import Cell, Column, Section, Table, beside, cells

DIRECTIONS = [word for word in get_args(claims.Direction) if word != "extension"]
OPENING = """\
This page sets each paper's claims beside our measurements. They were made on other machines than the \
authors', and each table says whose code was judged. A percentage depends on how fast the baseline is, so \
a claim can hold for the authors' code at one size and for ours at another; the difference in cycles \
is given beside it for that reason.

The first table counts only the claims that a paper itself states, on the back end that corresponds to its \
code. Claims that we derived from its tables or corrected are marked so below. Another back end is an \
extension of the paper and gets no verdict. A claim is partly supported if some of its cases are supported \
and none is contradicted."""


def page(files: Sequence[RunFile], command: str) -> str:
    """Returns the page for those runs that were made for a suite with claims. It cites `command`."""
    judged = [(suite, file) for file in files if (suite := of_run(file.run)) and suite.claims]
    if not judged:
        raise KembenchError("none of these runs was made for a suite with claims; see `kembench reproduce`")
    judged.sort(key=lambda pair: (pair[0].name, pair[1].run.created, pair[1].id))
    rules = dict.fromkeys(claims.rule(suite) for suite, _ in judged)
    counts, parts, said = [], [], set[str](rules)
    for suite, file in judged:
        if suite.name not in said:
            parts += [f"## {markdown.escape(suite.title)}", markdown.escape(cells.sentence(suite.citation))]
            extras = "".join(f" --with {extra}" for extra in suite.extras_in(file.run))
            parts.append(f"Measure it again with `kembench reproduce {suite.name}{extras}`.")
            said.add(suite.name)
        report = Report(suite, file)
        settings = sorted(report.settings, key=lambda setting: claims.is_extension(suite, setting))
        for setting in settings:
            if not claims.is_extension(suite, setting) or setting is settings[0]:
                found = report.tally(setting)
                judged_on = ", on ".join(filter(None, (suite.name, suite.file.code.whose)))
                named = map(Cell, (judged_on, setting.backend, beside.short_machine(file.run.machine)))
                counts.append([*named, *(cells.number(found.get(word, 0)) for word in DIRECTIONS)])
            table = verdicts.claims_table(suite, report.judged, setting, report.verdicts(setting))
            fresh = [note for note in table.notes if note not in said]
            said.update(suite.file.published.errata if suite.file.published else ())
            parts.append(markdown.draw(replace(table, notes=fresh)).rstrip())
    columns = [
        *map(Column, ("Suite", "Back end", "CPU")),
        *(Column(word.capitalize(), numeric=True) for word in DIRECTIONS),
    ]
    opening = [
        "# What reproduces",
        OPENING,
        markdown.draw(Table("", columns, [Section(counts)])).rstrip(),
        *map(markdown.escape, rules),
        "The figure after ± is half the widest interval among a claim's cases. "
        "`kembench table RUN --suite NAME --table cases` shows every case. This page is the output of:",
        "    " + " ".join(command.split()),
    ]
    return "\n\n".join(filter(None, [*opening, *parts])) + "\n"

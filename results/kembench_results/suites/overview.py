"""One Markdown page with the verdicts of several runs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from kembench_results.errors import KembenchError
from kembench_results.format.runfile import RunFile
from kembench_results.render import markdown
from kembench_results.suites import claims, reading, verdicts
from kembench_results.suites.suite import of_run
from kembench_results.tables import Cell, Column, Section, Table, cells
from kembench_results.tables.view import RunView


def page(files: Sequence[RunFile], command: str) -> str:
    """Runs that were not made for a suite with claims are left out. `command` made the page."""
    judged = [(suite, file) for file in files if (suite := of_run(file.run)) and suite.claims]
    if not judged:
        raise KembenchError("none of these runs was made for a suite with claims; see `kembench reproduce`")
    judged.sort(key=lambda pair: (pair[0].name, pair[1].run.created, pair[1].id))
    rules = dict.fromkeys(claims.rule(suite) for suite, _ in judged)
    counts, parts, said = [], [], set[str]()
    for suite, file in judged:
        if suite.name not in said:
            parts += [f"## {markdown.escape(suite.title)}", markdown.escape(cells.sentence(suite.citation))]
            extras = "".join(f" --with {extra}" for extra in suite.extras_in(file.run))
            parts.append(f"Measure it again with `kembench reproduce {suite.name}{extras}`.")
            said.add(suite.name)
        view = RunView.of(file)
        for setting in reading.settings(suite, view):
            found = claims.tally(claims.judge(suite, view, setting))
            named = map(Cell, (suite.name, setting.backend, file.run.machine.cpu))
            counts.append(
                [*named, *(cells.number(found.get(verdict, 0)) for verdict in get_args(claims.Judgement))]
            )
            table = verdicts.claims_table(suite, view, setting)
            fresh = [note for note in table.notes if note not in rules and note not in said]
            said.update(
                note for note in fresh if suite.file.published and note in suite.file.published.errata
            )
            parts.append(markdown.draw(replace(table, notes=fresh)).rstrip())
    columns = [
        *map(Column, ("Suite", "Back end", "CPU")),
        *(Column(verdict.capitalize(), numeric=True) for verdict in get_args(claims.Judgement)),
    ]
    opening = [
        "# What reproduces",
        "Each paper's claims beside our measurements. The schemes are our own implementations, on other "
        "machines than the authors', so a claim that is not reproduced here may well hold for their code.",
        markdown.draw(Table("", columns, [Section(counts)])).rstrip(),
        *map(markdown.escape, rules),
        "The figure after ± is half the widest interval among a claim's cases. "
        "`kembench table RUN --suite NAME --table cases` shows every case. This page is the output of:",
        "    " + " ".join(command.split()),
    ]
    return "\n\n".join(filter(None, [*opening, *parts])) + "\n"

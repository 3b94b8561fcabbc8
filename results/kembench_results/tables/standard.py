"""The tables that any run gives: its times and its resources."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from kembench_results.analysis import Result
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import KEM_OPERATIONS, Build, Check, Variant
from kembench_results.format.work import CHECKED, PLAIN
from kembench_results.render.table_data import BuildNote, MethodNote
from kembench_results.tables import Cell, Column, Section, Table, caveats, cells, provenance
from kembench_results.tables.view import RunView, other_work, work_of
from kembench_results.values import changed

Item = TypeVar("Item")

LABELS = (Column("Back end"), Column("Toolchain", wraps=True), Column("Revision"))
BEST = "The lowest median among this back end's toolchains."
BEST_BY_A_HAIR = "The lowest median among this back end's toolchains, but not clearly below the next."


def run_table(view: RunView, results: Sequence[Result] | None = None, backend: bool = True) -> Table:
    """Median and average of every row, or of `results`, in a section for each variant.

    `backend` is false where a heading outside the table names the back end.
    """
    results = view.results if results is None else results
    units = {view.number_format.scaled(result.figures.unit)[1] for result in results}
    unit = next(iter(units)) if len(units) == 1 else ""
    best = _best_toolchains(view, results)
    columns = [
        *LABELS,
        Column("Operation"),
        Column("Median", unit=unit, numeric=True),
        Column("Average", unit=unit, numeric=True),
        Column("Stabilized median", unit=unit, numeric=True),
        Column("Unit"),
        Column("95% error", numeric=True),
        Column("Change", numeric=True),
        Column("Key checks"),
        Column("Vector code"),
        Column("Constant time"),
    ]
    checking = any(work_of(result) in PLAIN for result in results)

    def row(result: Result) -> list[Cell]:
        figures, index, base = result.figures, view.index(result), view.baseline(result)
        median = changed(cells.figure(figures, figures.median, view.number_format), row=index)
        timing = caveats.timing_cell(result)
        if timing.tone == "bad":  # It stays beside the figure, whichever columns are chosen.
            median = changed(median, notes=(*median.notes, *timing.notes))
        if index in best:
            median = changed(median, strong=True, notes=(*median.notes, best[index]))
        return [
            Cell(result.row.operation, notes=cells.row_notes(figures)),
            median,
            Cell()
            if figures.mean is None
            else cells.figure(figures, figures.mean, view.number_format, "mean"),
            cells.figure(figures, figures.stq2, view.number_format)
            if figures.median is None and figures.stq2
            else Cell(),
            Cell("" if unit else view.number_format.scaled(figures.unit)[1]),
            Cell() if view.number_format.intervals else cells.relative_error(figures),
            _change(view, result, base) if base else Cell(),
            Cell(_key_checks(result) if checking else "", tone="muted"),
            Cell(result.build.vector_code, tone="muted"),
            timing,
        ]

    own_units = [result.figures.unit for result in results]
    by_column = (cells.aligned(column, own_units) for column in zip(*map(row, results), strict=True))
    rows = map(list, zip(*by_column, strict=True))
    compared = {
        r.build.variant: f"change against {view.name(b.build.variant)}"
        for r in results
        if (b := view.baseline(r))
    }
    sections = _by_variant(
        view, zip((r.build for r in results), rows, strict=True), lambda name: compared.get(name, "")
    )
    notes = [*_doubts(results), *caveats.rare_costs(results)]
    table = Table("Time per operation", columns, sections, notes, provenance.facts(view), "times", "Variant")
    return _tidied(table, backend)


def _change(view: RunView, result: Result, base: Result) -> Cell:
    if other_work([result], [base]) and not (result.row.failure or base.row.failure):
        return cells.OTHER_WORK
    cell = cells.change(view.ratio([result], [base]), view.number_format)
    return cell if base.row.operation == result.row.operation else changed(cell, notes=(cells.BOTH_CHECK,))


def _key_checks(result: Result) -> str:
    done = work_of(result)
    return "" if result.row.failure else "yes" if done in PLAIN else "no" if done in CHECKED else ""


def resources_table(view: RunView, results: Sequence[Result] | None = None) -> Table:
    """What each build needs besides time, and the checks that it passed."""
    builds = list({r.row.build: r.build for r in (view.results if results is None else results)}.values())
    stack = _operations([build.stack_bytes for build in builds])
    random = _operations([build.random_bytes for build in builds])
    columns = [
        *LABELS,
        *(Column(operation, "Peak stack (bytes)", numeric=True) for operation in stack),
        Column("Code", unit="bytes", numeric=True),
        *(Column(operation, "Randomness (bytes)", numeric=True) for operation in random),
        Column("Checks passed", wraps=True),
    ]

    def row(build: Build) -> list[Cell]:
        return [
            *(cells.number(build.stack_bytes.get(operation)) for operation in stack),
            cells.number(build.code_bytes),
            *(cells.number(build.random_bytes.get(operation)) for operation in random),
            cells.checks((_with_extent(check), check.outcome) for check in build.checks),
        ]

    sections = _by_variant(view, ((build, row(build)) for build in builds))
    return _tidied(Table("Resources", columns, sections, (), provenance.facts(view), "resources", "Variant"))


def _with_extent(check: Check) -> str:
    return f"{check.name} ({check.reached})" if check.reached else check.name


def _labels(build: Build) -> list[Cell]:
    notes = [cells.VALIDATES if build.validates_inputs else "", cells.timed_work(build)]
    backend = Cell(build.backend, notes=(*map(BuildNote, filter(None, notes)), *cells.build_notes(build)))
    return [backend, Cell(build.toolchain.name), Cell(build.revision)]


def _by_variant(
    view: RunView, rows: Iterable[tuple[Build, list[Cell]]], detail: Callable[[str], str] = lambda _: ""
) -> list[Section]:
    sections = []
    for name, own in _grouped(list(rows), lambda row: row[0].variant).items():
        variant = view.run.variants[name]
        title = Cell(view.name(name), notes=cells.security_notes(variant))
        details = "; ".join(filter(None, (_sizes(variant), _failure(variant), detail(name))))
        sections.append(Section([_labels(build) + row for build, row in own], title, details))
    return sections


def _doubts(results: Sequence[Result]) -> list[str]:
    """Returns a note on how many rows are noisy, with the first one's reason and its remedy."""
    noisy = [result for result in results if result.figures.status == "noisy" and not result.figures.empty]
    if not noisy:
        return []
    first = noisy[0]
    name = f"{BuildKey.of(first.build).name} {first.row.operation}"
    reason = ": ".join(filter(None, (first.figures.doubt, first.figures.advice)))
    return [MethodNote(f"Noisy rows: {len(noisy)} of {len(results)}. For {name}, {reason}.")]


def _grouped(items: Sequence[Item], key: Callable[[Item], str]) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _sizes(variant: Variant) -> str:
    sizes = variant.sizes
    return f"pk {sizes.pk:,}, sk {sizes.sk:,}, ct {sizes.ct:,} bytes" if sizes else ""


def _failure(variant: Variant) -> str:
    return f"fails with probability {caveats.failure(variant)}" if caveats.can_fail(variant) else ""


def _operations(figures: Sequence[dict[str, int]]) -> list[str]:
    """Returns a KEM's three operations if any build has them, and otherwise all that are named."""
    named = list(dict.fromkeys(operation for figure in figures for operation in figure))
    return [operation for operation in KEM_OPERATIONS if operation in named] or named


def _best_toolchains(view: RunView, results: Sequence[Result]) -> dict[int, str]:
    """The footnote for each row that is the fastest of several toolchains."""
    timed = [result for result in results if result.figures.median is not None and not result.figures.empty]
    rivals = _grouped(
        timed, lambda r: repr((r.build.variant, r.build.backend, r.build.revision, r.row.operation))
    )
    best = {}
    for group in rivals.values():
        if len(group) > 1:
            first, second, *_ = sorted(group, key=lambda result: result.figures.median or 0)
            ratio = view.ratio([first], [second])
            close = ratio is not None and ratio.high is not None and ratio.verdict != "faster"
            best[view.index(first)] = BEST_BY_A_HAIR if close else BEST
    return best


def _hoisted(section: Section, columns: int) -> Section:
    """Moves the footnotes that the labels of all rows share to the section's title."""
    notes = [[note for cell in row[:columns] for note in cell.notes] for row in section.rows]
    shared = [note for note in notes[0] if all(note in others for others in notes)]
    if not shared:
        return section

    def without(cell: Cell) -> Cell:
        return replace(cell, notes=tuple(n for n in cell.notes if n not in shared)) if cell.notes else cell

    rows = [list(map(without, row)) for row in section.rows]
    return replace(section, rows=rows, title=replace(section.title, notes=(*section.title.notes, *shared)))


def _tidied(table: Table, backend: bool = True) -> Table:
    """Drops repeated footnotes, empty columns, and a toolchain or revision that all rows share."""
    labels = next(index for index, column in enumerate(table.columns) if column.numeric)
    table = replace(table, sections=[_hoisted(section, labels) for section in table.sections])
    rows = table.rows
    texts = [{row[index].text for row in rows} for index in range(len(table.columns))]
    kept = [i for i, own in enumerate(texts) if own != {""} and (i not in (1, 2) or len(own) > 1)]
    if not backend:
        table = replace(
            table, sections=[replace(s, rows=list(map(_notes_moved, s.rows))) for s in table.sections]
        )
    return table.with_columns(kept if backend else kept[1:])


def _notes_moved(row: Sequence[Cell]) -> list[Cell]:
    """Moves the back end's footnotes to the row's first figure."""
    first = next((i for i, cell in enumerate(row) if cell.value is not None or cell.mark), len(row) - 1)
    return [
        replace(cell, notes=(*cell.notes, *row[0].notes)) if i == first else cell
        for i, cell in enumerate(row)
    ]

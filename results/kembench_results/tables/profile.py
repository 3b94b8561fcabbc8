"""A run's profiles as tables: by part, by function, and as tidy records."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kembench_results.analysis import Result, shares
from kembench_results.analysis.shares import Share
from kembench_results.format.build_key import BuildKey
from kembench_results.tables import Cell, Column, Section, Table, cells, provenance
from kembench_results.tables.beside import beside
from kembench_results.tables.view import RunView

# Smaller functions are summed in one line of a table. The records have them all.
SMALLEST, SMALLEST_WITH_CALLEES = 0.01, 0.02
COSTS = "A function's cost is its share of the operation's average, over all its calls in one operation."
METHOD = "Shares of the time, from call stacks sampled at random moments; the error is half the 95% interval."
FUNCTION_COLUMNS = (Column("Function"), Column("Part"))
SHARE_COLUMNS = (Column("Share", numeric=True), Column("Error", numeric=True))
COLUMNS = (
    "variant",
    "backend",
    "operation",
    "part",
    "function",
    "share",
    "error",
    "toolchain",
    "revision",
    "machine",
    "share_with_callees",
    "cost_with_callees",
)


def _profiled(view: RunView) -> Iterator[tuple[Result, str]]:
    """The rows that have a profile, each with its build's name."""
    several = len({build.toolchain.name for build in view.run.builds}) > 1
    for result in view.results:
        build = result.build
        if result.row.operation in shares.operations(build):
            marks = (build.toolchain.name if several else "", build.revision)
            yield result, " ".join(filter(None, (BuildKey.of(build).name, *marks)))


def _percent(share: float) -> Cell:
    return replace(cells.number(100 * share, 1), suffix="%")


def _error(share: Share) -> Cell:
    return Cell(f"±{100 * share.error:.1f}", 100 * share.error, suffix="%")


def _unit(view: RunView) -> str:
    return next((result.figures.unit for result, _ in _profiled(view)), "")


def parts_table(view: RunView) -> Table:
    rows = []
    for result, name in _profiled(view):
        found = shares.by_part(result.build, result.row.operation)
        caveats = cells.security_notes(view.run.variants[result.build.variant])
        rows.append(
            [
                Cell(name, notes=(*caveats, *result.build.notes)),
                Cell(result.row.operation),
                cells.figure(result.figures, result.figures.median),
                *(_percent(share.value) for share in found),
                _error(max(found, key=lambda share: share.error)),
            ]
        )
    columns = [
        Column("Build"),
        Column("Operation"),
        Column("Median", unit=_unit(view), numeric=True),
        *(Column(part, numeric=True) for part in shares.PARTS),
        Column("Largest error", numeric=True),
    ]
    return Table("Where the cycles go", columns, [Section(rows)], [METHOD], provenance.facts(view), "profile")


def functions_table(view: RunView) -> Table:
    sections = []
    for result, name in _profiled(view):
        found = shares.by_function(result.build, result.row.operation)
        rows = [
            [Cell(share.function), Cell(share.part), _percent(share.value), _error(share)]
            for share in found
            if share.value >= SMALLEST
        ]
        if small := found[len(rows) :]:
            rest = sum(share.value for share in small)
            rows.append([Cell(f"{len(small)} smaller", tone="muted"), Cell(), _percent(rest), Cell()])
        sections.append(Section(rows, Cell(f"{name} {result.row.operation}")))
    columns = [*FUNCTION_COLUMNS, *SHARE_COLUMNS]
    return Table("Functions", columns, sections, name="functions", section_heading="Operation")


def callees_table(view: RunView) -> Table:
    sections = []
    for result, name in _profiled(view):
        mean, found = result.figures.mean or 0, shares.with_callees(result.build, result.row.operation)
        rows = [
            [Cell(share.function), Cell(share.part), _cost(share, mean), _percent(share.value), _error(share)]
            for share in found
            if share.value >= SMALLEST_WITH_CALLEES
        ]
        sections += [Section(rows, Cell(f"{name} {result.row.operation}"))] if rows else []
    columns = [*FUNCTION_COLUMNS, Column("Cost", unit=_unit(view), numeric=True), *SHARE_COLUMNS]
    title = "Functions with their callees"
    return Table(title, columns, sections, [COSTS], name="callees", section_heading="Operation")


def _cost(share: Share, mean: float) -> Cell:
    return cells.number(share.value * mean, cells.supported_decimals(share.value * mean, share.error * mean))


def side_by_side(views: Sequence[RunView]) -> list[Table]:
    """Returns the tables of a profile, with columns for each machine."""
    named = {view.run.machine.label: view for view in views}
    draws = [parts_table, functions_table]
    if any(build.profile_with_callees for view in views for build in view.run.builds):
        draws.append(callees_table)
    return [beside({name: draw(view) for name, view in named.items()}, keys=2) for draw in draws]


def records(view: RunView) -> list[tuple[str | float, ...]]:
    """`COLUMNS` for each function in each part of each operation, with shares from 0 to 1."""
    found: list[tuple[str | float, ...]] = []
    machine = view.run.machine.label or view.run.machine.cpu
    for result, _ in _profiled(view):
        build, operation = result.build, result.row.operation
        whole = {share.function: share.value for share in shares.with_callees(build, operation)[::-1]}
        for share in (*shares.by_function(build, operation), *shares.only_callers(build, operation)):
            part = whole.get(share.function)
            callees = ("", "") if part is None else (part, part * (result.figures.mean or 0))
            row = (build.variant, build.backend, operation, share.part, share.function)
            found.append(
                (*row, share.value, share.error, build.toolchain.name, build.revision, machine, *callees)
            )
    return found


def absent(view: RunView) -> list[str]:
    """Why builds or operations have no profile."""
    reasons = [(one.build, one.row.reason) for one in view.results if one.row.failure]
    reasons += [(build, why) for build in view.run.builds for why in shares.failures(build)]
    return list(dict.fromkeys(f"{BuildKey.of(build).name}: {reason}" for build, reason in reasons))

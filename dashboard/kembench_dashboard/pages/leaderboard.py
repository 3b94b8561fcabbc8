"""Every build of one machine, ranked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kembench_dashboard import cells, charts, entries, links, wording
from kembench_dashboard.entries import EXCHANGE, KEM_OPERATIONS, Contender, Key, Measure
from kembench_dashboard.library import Standing, pin
from kembench_dashboard.page import Chart, Choice, Exhibit, Link, Page, Pager, Route, Visit
from kembench_results.tables import Cell, Column, Section, Table

PAGE_ROWS = 100
OWN_BASELINE = (
    "Change is against the variant's own baseline, built the same way and measured in the same run."
)
APART = Cell("other run", tone="muted", notes=("Not measured in one run with the baseline, so no ratio.",))
NO_LEVEL = "none"


@dataclass(frozen=True)
class _Field:
    """A column. One that has a `name` can be sorted by."""

    column: Column
    cell: Callable[[Contender], Cell]
    name: str = ""


def leaderboard(visit: Visit) -> Page:
    library = visit.library
    pinned = library.runs(visit.get("runs"))
    machines = list(dict.fromkeys(run.machine for run in pinned)) or list(library.machines)
    if not machines:
        return Page("Leaderboard", "empty.html")
    standing = library.standing(visit.one_of("machine", machines, machines[0]), pinned)
    name = library.machine_names[standing.machine.key]

    operations = entries.operations_of(standing.entries)
    is_kem = bool(set(operations) & set(KEM_OPERATIONS))
    operation = visit.one_of("operation", operations, "" if is_kem else operations[0])
    shown = (operation,) if operation else KEM_OPERATIONS
    measures = [(operation,)] if operation else [*((each,) for each in shown), EXCHANGE]
    candidates = entries.newest(standing.entries, shown)
    filters, rows = _filtered(visit, candidates, shown)
    unit = filters[-1].value

    order = visit.get("sort").removeprefix("-")
    ranked = next((measure for measure in measures if "-".join(measure) == order), measures[-1])
    keys = {str(entry.key): entry.key for entry in sorted(candidates, key=lambda entry: entry.key)}
    baseline = keys.get(visit.one_of("baseline", keys))
    fields = _fields(candidates, measures, unit, _changes(standing, baseline, ranked), ranked)
    sortable = {field.name: field for field in fields if field.name}
    sort = visit.one_of("sort", [*sortable, *(f"-{each}" for each in sortable)], "-".join(ranked))
    by = sortable[sort.removeprefix("-")]
    rows = _sorted(rows, by, sort.startswith("-"))

    pager = Pager.of(visit, len(rows), PAGE_ROWS)
    part = rows[pager.part]
    against = f"Change is against {baseline}, as measured in the row's own run." if baseline else OWN_BASELINE
    table = Table(
        f"Median time on {name}",
        [field.column for field in fields],
        [Section([[field.cell(entry) for field in fields] for entry in part])],
        [against, *pager.notes],
        standing.facts(part, unit),
        "leaderboard",
    )
    exhibit = Exhibit(
        table,
        {
            index: _address(
                visit, sort=f"-{field.name}" if field.name == sort and not visit.static else field.name
            )
            for index, field in enumerate(fields)
            if field.name
        },
        (fields.index(by), "descending" if sort.startswith("-") else "ascending"),
        [] if visit.static else [_baseline_link(visit, entry, baseline) for entry in part],
    )
    machine = Choice(
        "machine",
        "Machine",
        {key: library.machine_names[key] for key in machines},
        standing.machine.key,
        lambda key: links.url(visit.path, machine=key, runs=visit.get("runs")),
        links_only=True,
    )
    others = {each: each for each in operations if each not in KEM_OPERATIONS or each == operation}
    choices = [
        machine,
        *filters,
        Choice(
            "operation",
            "Operation",
            {"": "keygen, encaps, decaps"} | others if is_kem else others,
            operation,
            lambda each: links.url(
                visit.path, machine=visit.get("machine"), runs=visit.get("runs"), operation=each
            ),
            links_only=True,
        ),
        Choice(
            "baseline",
            "Baseline",
            {"": "each variant's own", **{key: key for key in keys}},
            str(baseline or ""),
        ),
    ]
    return Page(
        f"Leaderboard of {name}",
        "leaderboard.html",
        _answer(rows, ranked, unit),
        [exhibit],
        _charts(rows, ranked, unit),
        choices,
        search=True,
        pager=pager,
        pinned={"machine": standing.machine.key, "runs": pin(standing.runs)},
        year=standing.runs[0].created.year,
        context={"machine": name},
    )


def _address(visit: Visit, **change: links.Value) -> str:
    """A static site cannot hold every combination. There, a change keeps only the machine and the level."""
    if not visit.static:
        return visit.url(**change)
    kept = {name: visit.get(name) for name in ("machine", "runs", "operation", "level")}
    return links.url(visit.path, **(kept | change))


def _filtered(visit: Visit, rows: list[Contender], shown: Measure) -> tuple[list[Choice], list[Contender]]:
    """The last choice is the unit: figures in different units are never ranked together."""
    readers: dict[tuple[str, str], Callable[[Contender], str]] = {
        ("level", "NIST level"): lambda entry: str(entry.facts.level or NO_LEVEL),
        ("backend", "Back end"): lambda entry: entry.key.backend,
        ("toolchain", "Toolchain"): lambda entry: entry.key.toolchain,
        ("unit", "Unit"): lambda entry: entry.unit(shown) or "",
    }
    kept = [entry for entry in rows if entries.matches(visit.get("q"), *entry.key[:2])]
    choices = []
    for (name, label), read in readers.items():
        values = list(map(read, rows))
        options = {value: value for value in sorted(set(values))}
        if name == "unit":
            value = visit.one_of(name, options, max(options, key=values.count))
        else:
            value = visit.one_of(name, options)
            options = {"": "all", **options} if len(options) > 1 or value else {}
        kept = [entry for entry in kept if value in ("", read(entry))]
        choices.append(Choice(name, label, options, value, _setter(visit, name)))
    return choices, kept


def _setter(visit: Visit, name: str) -> Callable[[str], str]:
    return lambda value: _address(visit, **{name: value})


def _changes(standing: Standing, baseline: Key | None, ranked: Measure) -> Callable[[Contender], Cell]:
    methods = {run.id: run.method for run in standing.runs}

    def change(entry: Contender) -> Cell:
        base = entry.peers.get(baseline) if baseline else entry.baseline
        if base is entry:
            return Cell("baseline", strong=True)
        if base is None:
            return APART if baseline or entry.facts.baseline else Cell()
        cell = cells.change(entry.ratio(base, ranked, methods[entry.facts.run]))
        return cell if baseline or not cell.text else replace(cell, notes=(f"Against {base.key.variant}.",))

    return change


def _fields(
    rows: Sequence[Contender],
    measures: Sequence[Measure],
    unit: str,
    change: Callable[[Contender], Cell],
    ranked: Measure,
) -> list[_Field]:
    def timed(measure: Measure) -> _Field:
        column = Column(entries.title(measure), unit=unit, numeric=True)
        return _Field(column, lambda entry: entry.cell(measure), "-".join(measure))

    fields = [
        _Field(Column("Variant"), lambda entry: entry.names[0], "variant"),
        _Field(Column("Back end"), lambda entry: entry.names[1]),
    ]
    if len({entry.key.toolchain for entry in rows}) > 1:
        fields.append(_Field(Column("Toolchain"), lambda entry: entry.names[2]))
    fields += map(timed, measures)
    fields.append(
        _Field(Column("Change", unit=entries.title(ranked).lower(), numeric=True), change, "change")
    )
    if any(entry.traffic for entry in rows):
        fields += [
            _Field(Column("Public key", unit="bytes", numeric=True), lambda entry: entry.sizes[0], "pk"),
            _Field(Column("Ciphertext", unit="bytes", numeric=True), lambda entry: entry.sizes[1], "ct"),
        ]
    return [*fields, _Field(cells.CHECKS, lambda entry: entry.checks)]


def _sorted(rows: list[Contender], by: _Field, descending: bool) -> list[Contender]:
    """Rows without a figure come last in either direction."""
    named = sorted(rows, key=lambda entry: (wording.natural(entry.key.variant), entry.key))
    if not by.column.numeric:
        return named[::-1] if descending else named

    def rank(entry: Contender) -> tuple[bool, float]:
        cell = by.cell(entry)
        value = 0 if cell.strong else cell.value  # the baseline's own change
        return value is None, (value or 0) * (-1 if descending else 1)

    return sorted(named, key=rank)


def _baseline_link(visit: Visit, entry: Contender, baseline: Key | None) -> Link:
    if entry.key == baseline:
        return Link("clear", visit.url(baseline=None))
    return Link("as baseline", visit.url(baseline=str(entry.key)))


def _answer(rows: Sequence[Contender], ranked: Measure, unit: str) -> str:
    timed = [entry for entry in rows if entry.time(ranked) is not None]
    if not timed:
        return ""
    best = min(timed, key=lambda entry: entry.time(ranked) or 0)
    cell = best.cell(ranked)
    caveat = f" Its caveat: {wording.sentence(best.facts.caveat)}" if best.facts.caveat else ""
    return (
        f"Of {wording.count(len(timed), 'build')}, {best.key.variant}/{best.key.backend} has the lowest "
        f"median for {' + '.join(ranked)}: {cell.text} {unit}{' (noisy)' if cell.mark else ''}.{caveat}"
    )


def _charts(rows: Sequence[Contender], ranked: Measure, unit: str) -> list[Chart]:
    points = [
        charts.Point(entry.key.variant, entry.key.backend, size, time)
        for entry in rows
        if (size := entry.traffic) and (time := entry.time(ranked))
    ]
    if not points:
        return []
    detail = (
        "Lower left is better. The dotted line joins the builds that nothing here beats in both, whatever "
        "their security. Colours are schemes."
    )
    return [Chart("Speed against size", charts.trade_off(points, entries.title(ranked), unit), detail)]


PARAMETERS = (
    "machine",
    "runs",
    "operation",
    "level",
    "backend",
    "toolchain",
    "unit",
    "q",
    "baseline",
    "sort",
)
ROUTES = [Route("/leaderboard", leaderboard, (*PARAMETERS, "page"), "Leaderboard")]

"""One board, ranked: a row for each scheme, for each variant or for each build."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from markupsafe import Markup

from kembench_dashboard import cells, charts, entries, fields, links, schemes
from kembench_dashboard.cached_store import BoardResults, pin
from kembench_dashboard.entries import EXCHANGE, KEM_OPERATIONS, BuildRow, Measure
from kembench_dashboard.fields import Field
from kembench_dashboard.listing import COST, FACETS, Listed, Listing
from kembench_dashboard.markup import PageGrid
from kembench_dashboard.page import Chart, Choice, Link, Page, Pager, PageRequest, PageTable, Route, Static
from kembench_results.format.build_key import BuildKey
from kembench_results.tables import Cell, Column, Section, Table

PAGE_ROWS, LIVE_ROWS = 100, 1500
# The parameters that the script can change without the server.
LIVE = (*FACETS, "q", "sort", "weight", "rows", "folded")
PARAMETERS = ("machine", "runs", "operation", "unit", "baseline", "page", *LIVE)
# The pages of the runs have the other operations.
STATIC = Static(omits=["operation", "baseline", "page", "unit"], scripted=LIVE)
IN_VIEW = ("level", "status")
ROWS = {"schemes": "schemes", "variants": "parameter sets", "builds": "every build"}
WEIGHTS = (10, 100, 1000, 10_000)
MAX_WEIGHT = 10**8
MAX_ELSEWHERE = 8
BEST = (
    "A row shows the implementation, and for a scheme the parameter set, that is best in the chosen order. "
    "One that leaks is passed over, and those of a set are compared for the same work. Until you sort, "
    "sound post-quantum schemes come first, and standards first among them."
)
OWN_BASELINE = (
    "Change is against the variant's own baseline, built the same way and measured in the same run."
)
FRONT = (
    "Lower left is better. Filled points are sound and post-quantum, and the line is their "
    "Pareto front: none of them is both smaller and faster than a point on it."
)


def leaderboard(request: PageRequest) -> Page:
    # Cited links and scripts that do not say which rows they want have always had every build.
    detailed = any(map(request.get, ("runs", "format", "baseline", "operation", "page")))
    keys = request.cached.keys(request.cached.runs(request.kept("runs")))
    return (
        board(request, keys, "builds" if detailed else "schemes")
        if keys
        else Page("Leaderboard", "empty.html")
    )


def board(request: PageRequest, keys: Sequence[str], usual_rows: str) -> Page:
    """Returns a board's page, which offers the boards that have these `keys`."""
    cached = request.cached
    standing = cached.standing(cached.choose(request.get("machine"), keys), cached.runs(request.get("runs")))
    key = standing.board.key
    operations = entries.operations_of(standing.entries)
    is_kem = any(e.facts.kind == "kem" and e.parts(KEM_OPERATIONS) for e in standing.entries)
    has_trio = not operations or operations[0] in KEM_OPERATIONS
    operation = request.one_of("operation", operations, "" if has_trio else operations[0])
    grouping = request.one_of("rows", ROWS, usual_rows)
    if operation or not is_kem or request.get("baseline"):
        grouping = "builds"
    listing, units, unit, baselines = _listing(request, standing, operation, grouping == "builds")

    state = {name: request.one_of(name, _values(listing, name)) for name in FACETS}
    state["folded"] = request.one_of("folded", ["show"])
    weight = request.number("weight", 0, 0, MAX_WEIGHT)
    sorts = [COST, *(field.name for field in listing.fields if field.name)]
    usual_sort = "-".join(listing.ranked) if grouping == "builds" else ""
    state["sort"] = request.one_of("sort", [*sorts, *(f"-{each}" for each in sorts)], usual_sort)
    state |= {"q": request.get("q"), "weight": str(weight or ""), "rows": grouping}
    rows = listing.choose(state)
    size = PAGE_ROWS if grouping == "builds" and not request.get("rows") else LIVE_ROWS
    pager = Pager.of(request, len(rows), size)
    live = not request.offers("page") or len(listing.rows) <= pager.size

    note = BEST if grouping != "builds" else OWN_BASELINE
    if request.get("baseline"):
        note = f"Change is against {request.get('baseline')}, as measured in the row's own run."
    facts = standing.facts([row.entry for row in listing.rows], listing.unit)
    table = Table(f"Median time on {cached.names[key]}", [], [], [note, *pager.notes], facts, "leaderboard")
    page_table = _page_table(request, table, listing, rows[pager.part], state)
    # The script adds and removes the column of costs, so it needs the headings with it.
    full = PageGrid(_page_table(request, table, listing, [], state | {"weight": "1", "sort": ""}))

    def elsewhere(**change: links.Value) -> str:
        kept = {"machine": request.get("machine"), "runs": request.kept("runs")}
        return links.url("/leaderboard", **kept | change)

    pinned = {"machine": key, "runs": pin(standing.runs), "rows": None if size == PAGE_ROWS else grouping}
    # Times in microseconds are those of the same builds, so the filters stay.
    same_rows = len(units.keys() - entries.TIME_UNITS.keys()) < 2 and "ns" not in units

    def in_unit(each: str) -> str:
        chosen = None if each == next(iter(units)) else each
        if not request.offers("runs"):  # Only the permanent link has a file.
            return links.url("/leaderboard", **pinned, unit=chosen)
        return request.url(unit=chosen, weight=None, **dict.fromkeys(() if same_rows else FACETS))

    others = {each: each for each in operations if each not in KEM_OPERATIONS or each == operation}
    choices = [
        Choice(
            "machine",
            "Machine",
            {each: cached.names[each] for each in keys},
            key,
            lambda each: links.url(
                request.path, machine=each, runs=request.kept("runs"), rows=request.get("rows")
            ),
            links_only=True,
            more=request.path == "/",
        ),
        *_filters(request, listing, state),
        Choice("unit", "Unit", units, unit, in_unit, keeps=same_rows, essential=grouping != "builds"),
    ]
    if is_kem:
        choices.append(_rows_choice(request, grouping, elsewhere))
    if grouping == "builds":
        options = {"": "keygen, encaps, decaps"} | others if has_trio else others
        pick = Choice(
            "operation",
            "Operation",
            options,
            operation,
            links_only=True,
            more=has_trio,
            essential=not has_trio,
        )
        choices.append(replace(pick, address=lambda each: elsewhere(operation=each, rows="builds")))
        choices.append(Choice("baseline", "Baseline", baselines, request.get("baseline"), more=True))
    drawn = live and any(row.entry.traffic and row.keys["time"] for row in listing.rows)
    chart = Chart("Speed against size", charts.trade_off(entries.title(listing.ranked), listing.unit), FRONT)
    return Page(
        f"Leaderboard of {cached.names[key]}",
        "leaderboard.html",
        f"First in this view: {rows[0].summary}" if rows else "No row matches this view.",
        [page_table, *map(PageTable, cells.set_aside(standing.set_aside))],
        [chart] if drawn else [],
        choices,
        search=True,
        pager=pager,
        pinned=pinned,
        year=standing.runs[0].created.year,
        context={
            "board": standing.board,
            "machine": cached.names[key],
            "newest": standing.runs[0],
            "elsewhere": _elsewhere(request, standing, keys, bool(rows)),
            "rows": listing.data if live else None,
            "cells": Markup(full.headings()) + listing.markup if live else None,
            "view": {
                "state": state,
                "usual": {"sort": usual_sort, "rows": usual_rows},
                "cost": _cost_place(listing),
                "measures": [f.name for f in listing.fields if f.column.unit == listing.unit],
                "ranked": "-".join(listing.ranked),
                "unit": listing.unit,
                "static": bool(request.static),
            },
        },
    )


def _listing(
    request: PageRequest, standing: BoardResults, operation: str, detailed: bool
) -> tuple[Listing, dict[str, str], str, dict[str, str]]:
    """Returns the rows, the units on offer (the usual one first), the chosen unit, and the baselines."""
    shown = (operation,) if operation else KEM_OPERATIONS
    measures = [(operation,)] if operation else [*((each,) for each in shown), EXCHANGE]
    found = [e for e in entries.holding(standing.entries, shown) if detailed or e.facts.kind == "kem"]
    units = entries.units_of(found, shown)
    unit = request.one_of("unit", [*units, *(entries.TIME_UNITS if "us" in units else ())], next(iter(units)))
    unit_name = units.setdefault(unit, unit)
    order = request.get("sort").removeprefix("-") if detailed else ""
    ranked = next((measure for measure in measures if "-".join(measure) == order), measures[-1])
    keys = {entry.label: entry.key for entry in sorted(found, key=lambda entry: entry.key)}
    baseline = keys.get(request.one_of("baseline", keys))

    def make() -> Listing:
        rows = [converted for entry in found if (converted := entry.in_unit(unit, shown))]
        *parts, total = times = [fields.time(measure, unit_name) for measure in measures]
        work = [fields.timing_leak(shown), fields.KEY_CHECKS, *fields.known([fields.VECTOR_CODE], rows)]
        if not detailed:
            scheme = [fields.TRAFFIC, fields.LEVEL, fields.STATUS, fields.SECURITY]
            columns = [fields.SET, total, *scheme, fields.IMPLEMENTATION, *work, *parts]
            columns += [fields.TOOLCHAIN, fields.CHECKS]
            return Listing(rows, columns, ranked, unit_name, summary=True)
        rows = rows if operation or baseline else list(entries.like_for_like(rows))
        change = Column("Change", unit=entries.title(ranked).lower(), numeric=True)
        columns = [
            fields.VARIANT,
            fields.BACKEND,
            *([fields.TOOLCHAIN] if len({entry.key.toolchain for entry in rows}) > 1 else []),
            *times,
            Field(change, partial(_change, request, baseline, ranked), "change"),
            *work,
            *(fields.SIZES if any(entry.traffic for entry in rows) else []),
            fields.CHECKS,
            fields.STATUS,
            fields.SECURITY,
        ]
        return Listing(rows, columns, ranked, unit_name, summary=False)

    key = ("listing", standing.board.key, request.get("runs"), operation, detailed, unit, ranked, baseline)
    listing = request.cached.large(key, make, lambda made: 5 * len(made.rows))
    return listing, units, unit, {"": "each variant's own", **{name: name for name in keys}}


def _change(request: PageRequest, baseline: BuildKey | None, ranked: Measure, entry: BuildRow) -> Cell:
    against = baseline or entry.baseline
    if against is None:
        return Cell()
    if against == entry.key:
        return Cell("baseline", strong=True)
    cell = request.cached.change(entry, against, ranked)
    if baseline or cell.value is None:
        return cell
    return replace(cell, notes=(f"Against {against.variant}.", *cell.notes))


class _Elsewhere(NamedTuple):
    """Another board, with the builds that only it has."""

    link: Link
    builds: list[tuple[str, str]]
    matches: bool


def _elsewhere(
    request: PageRequest, standing: BoardResults, offered: Sequence[str], found_here: bool
) -> list[_Elsewhere]:
    """Returns where else a search that finds nothing on this board may find something."""
    cached, search = request.cached, request.get("q")
    here = {entry.key[:2] for entry in standing.entries}
    builds: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for key, variant, backend in cached.large(
        "build names", cached.store.build_names, lambda n: len(n) // 10
    ):
        if (variant, backend) not in here and key != standing.board.key:
            builds[key].append((variant, backend))
    return [
        _Elsewhere(
            Link(cached.names[key], links.url("/leaderboard", machine=key, q=search)),
            builds[key][:LIVE_ROWS],
            bool(search) and not found_here and any(entries.matches(search, *each) for each in builds[key]),
        )
        for key in [key for key in offered if key in builds][:MAX_ELSEWHERE]
    ]


def _values(listing: Listing, facet: str) -> list[str]:
    found = {row.facets[facet] for row in listing.rows}
    return [each for each in schemes.MATURITIES if each in found] if facet == "status" else sorted(found)


def _filters(request: PageRequest, listing: Listing, state: Mapping[str, str]) -> list[Choice]:
    def address(name: str, value: str) -> str:
        return request.url(**{name: value})

    offered = {}
    for name, (label, _) in FACETS.items():
        values = _values(listing, name)
        if len(values) > 1 or state[name]:
            offered[name] = label, {"": "all", **{value: value for value in values}}
    if any(row.folded for row in listing.rows):
        offered["folded"] = "Superseded schemes and scratch builds", {"": "hide", "show": "show"}
    if any(row.entry.traffic for row in listing.rows):
        weights = sorted({*WEIGHTS, int(state["weight"] or WEIGHTS[0])})
        options = {"": "nothing", **{str(weight): f"{weight:,}" for weight in weights}}
        offered["weight"] = f"A byte on the wire costs ({listing.unit})", options
    return [
        Choice(
            name,
            label,
            options,
            state[name],
            partial(address, name),
            links_only=True,
            more=name not in IN_VIEW,
            live=options,
        )
        for name, (label, options) in offered.items()
    ]


def _rows_choice(request: PageRequest, grouping: str, elsewhere: Callable[..., str]) -> Choice:
    """Returns the choice of rows. Every build has other columns, so that takes a new page."""
    near = () if grouping == "builds" else ("schemes", "variants")

    def address(rows: str) -> str:
        return request.url(rows=rows) if rows in near else elsewhere(rows=rows)

    return Choice("rows", "Rows", ROWS, grouping, address, more=True, live=near)


def _cost_place(listing: Listing) -> int:
    """Returns the index of the column of costs, which follows the time that it adds to."""
    return 1 + [field.name for field in listing.fields].index("-".join(listing.ranked))


def _page_table(
    request: PageRequest, table: Table, listing: Listing, rows: Sequence[Listed], state: Mapping[str, str]
) -> PageTable:
    columns = [(field.column, field.name) for field in listing.fields]
    lines = [list(row.cells) for row in rows]
    if state["weight"]:
        place, cost = _cost_place(listing), Column("Cost with bytes", unit=listing.unit, numeric=True)
        columns.insert(place, (cost, COST))
        for row, line in zip(rows, lines, strict=True):
            line.insert(place, row.cost_cell(int(state["weight"])))
    sort, detailed = state["sort"], state["rows"] == "builds"

    def address(name: str) -> str:
        return request.url(sort=f"-{name}" if name == sort else name)

    def action(row: Listed) -> Link:
        if row.entry.label == request.get("baseline"):
            return Link("clear", request.url(baseline=None, rows="builds"))
        return Link("as baseline", request.url(baseline=row.entry.label))

    by = next((index for index, (_, name) in enumerate(columns) if name and name == sort.lstrip("-")), None)
    return PageTable(
        replace(table, columns=[column for column, _ in columns], sections=[Section(lines)]),
        {index: (name, address(name)) for index, (_, name) in enumerate(columns) if name},
        None if by is None else (by, "descending" if sort.startswith("-") else "ascending"),
        list(map(action, rows)) if detailed and request.offers("baseline") else None,
    )


ROUTES = [Route("/leaderboard", leaderboard, PARAMETERS, "Leaderboard", static=STATIC)]

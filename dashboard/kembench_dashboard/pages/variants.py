"""The variants, and one variant's back ends, machines, spread and history."""

from collections.abc import Sequence
from dataclasses import replace

from kembench_dashboard import cells, charts, entries, history, links, schemes, wording
from kembench_dashboard.cached_store import BoardResults, pin
from kembench_dashboard.entries import KEM_OPERATIONS, BuildRow
from kembench_dashboard.page import Chart, Choice, Link, Page, Pager, PageRequest, PageTable, Route, Static
from kembench_dashboard.pages import versus
from kembench_results.format.model import Variant
from kembench_results.store import NotFound, StoredResult
from kembench_results.tables import Cell, Column, Section, Table
from kembench_results.tables.cells import security_notes

PAGE_ROWS = 200
MAX_OPERATIONS = 4


def index(request: PageRequest) -> Page:
    if request.get("name"):
        return variant(request)
    cached = request.cached
    if not cached.boards:
        return Page("Variants", "empty.html")
    known = sorted(cached.variants, key=lambda v: wording.natural(v.name))
    found = [v for v in known if any(entries.matches(request.get("q"), v.name, each) for each in v.backends)]
    pager = Pager.of(request, len(found), PAGE_ROWS)
    rows = [
        [
            cells.variant(each.name, "", each.caveat),
            Cell(each.security),
            cells.number(each.level or None),
            *(cells.number(getattr(each.sizes, part, None)) for part in ("pk", "sk", "ct")),
            Cell(", ".join(each.backends)),
            cells.number(len(each.machines)),
            cells.status(schemes.of(each.name)) if each.kind == "kem" else Cell(),
        ]
        for each in found[pager.part]
    ]
    columns = [
        Column("Variant"),
        cells.SECURITY,
        Column("NIST level", numeric=True),
        *(Column(title, unit="bytes", numeric=True) for title in ("Public key", "Secret key", "Ciphertext")),
        Column("Back ends", wraps=True),
        Column("Machines", numeric=True),
        Column("Status"),
    ]
    table = Table(
        wording.count(len(found), "variant"), columns, [Section(rows)], pager.notes, name="variants"
    )
    lead = "A variant is one byte-exact scheme and parameter set. All its back ends give the same bytes."
    return Page("Variants", lead=lead, tables=[PageTable(table, searched=True)], search=True, pager=pager)


def variant(request: PageRequest) -> Page:
    cached, name = request.cached, request.get("name")
    standings = _standings(request, name)
    standing = standings[cached.choose(request.get("machine"), standings)]
    key = standing.board.key
    operations = entries.operations_of(standing.entries)
    operation = request.one_of("operation", operations, _usual(standing))
    builds = _ordered(entries.holding(standing.entries, [operation]))
    unit = entries.usual_unit(builds, (operation,))
    builds = [entry for entry in builds if entry.results[operation].unit == unit]
    described = max(standing.entries, key=lambda e: (e.facts.origin == "measured", e.facts.created)).facts

    toolchains = len({entry.key.toolchain for entry in builds}) > 1
    results = charts.drawable({history.label(e.facts, toolchains): e.results[operation] for e in builds})
    where = f"{operation} on {cached.names[key]}"
    drawn = [
        Chart(
            f"Spread of {operation}",
            charts.spread(results, unit),
            "Boxes show the quartiles; whiskers, the 5th and 95th percentiles.",
        ),
        Chart("Distribution", charts.distributions(results), "The steeper the line, the steadier the time."),
    ]
    stored = cached.store.history(
        name, key, operation=operation, runs=history.RUNS, until=standing.runs[0].created
    )
    alike = [
        r for r in stored if (r.unit, r.sizes, r.borrowed) == (unit, described.sizes, described.borrowed)
    ]
    past = history.History(alike, unit)
    caveats = security_notes(Variant.model_construct(security=described.security, caveat=described.caveat))
    facts = standing.facts(builds, unit)
    tables = [
        _overview(request, name, list(standings.values())),
        _spread(f"{name}: {where}", builds, operation, unit, facts),
        *past.tables(where, [fact for fact in facts if fact[0] in ("CPU", "Counter")]),
    ]
    listed = schemes.catalog().get(name)
    aside = cells.set_aside(standing.set_aside)
    runs = [run for each in standings.values() for run in each.runs]

    def address(**changes: str) -> str:
        # The static site has these pages once, under their permanent links.
        return links.variant(
            name, runs=request.get("runs") if request.offers("runs") else pin(runs), **changes
        )

    return Page(
        name,
        "variant.html",
        described.title if described.title.lower() != name.lower() else "",
        [
            *(PageTable(replace(table, notes=[*caveats, *table.notes])) for table in tables),
            *map(PageTable, aside),
        ],
        [*(drawn if results else []), *past.charts(operation)],
        [
            Choice(
                "machine",
                "Machine",
                {k: cached.names[k] for k in standings},
                key,
                lambda k: address(machine=k, operation=_usual(standings[k])),
                links_only=True,
            ),
            Choice(
                "operation",
                "Operation",
                {each: each for each in operations},
                operation,
                lambda each: address(machine=key, operation=each),
            ),
        ],
        pinned={"machine": key, "operation": operation, "runs": pin(runs)},
        year=max(run.created.year for run in runs),
        context={
            "variant": described,
            "scheme": schemes.of(name, described.borrowed),
            "claimed": listed.claimed if listed and not described.borrowed else "",
            "rival": _rival(request, key, described),
            "tables": len(tables),
            "spread_charts": 2 if results else 0,
            "history_runs": past.runs,
            "has_baseline": any(each.name == described.baseline for each in cached.variants),
        },
    )


def _standings(request: PageRequest, name: str) -> dict[str, BoardResults]:
    """By board, in the order of trust."""
    cached = request.cached
    ranking = cached.store.ranking(variant=name, among=cached.runs(request.get("runs")))
    # A name that was only ever borrowed still has a page, which says so.
    shown = ranking.shown or [result for result, _ in ranking.set_aside]
    if not shown:
        cached.store.variant(name)  # names the nearest matches
        raise NotFound(f"the runs that the link names have no results for {name}")
    keys = {result.board for result in shown}
    return {key: cached.arranged(key, ranking._replace(shown=shown)) for key in cached.boards if key in keys}


def _usual(standing: BoardResults) -> str:
    operations = entries.operations_of(standing.entries)
    return "decaps" if "decaps" in operations else operations[0]


def _rival(request: PageRequest, key: str, of: StoredResult) -> Link | None:
    """Its baseline or, without one, the first scheme of its level."""
    best = request.cached.large(("fastest", key), lambda: versus.fastest(request.cached.standing(key)), len)
    rivals = [of.baseline or "", *(name for name, entry in best.items() if entry.facts.level == of.level)]
    rival = next((name for name in rivals if name in best and name != of.variant), None)
    if rival is None or of.variant not in best or "," in rival + of.variant:
        return None
    return Link(
        f"Head to head with {rival}", links.url("/versus", variants=f"{rival},{of.variant}", machine=key)
    )


def _main(operations: list[str]) -> list[str]:
    return [each for each in operations if each in KEM_OPERATIONS] or operations[:MAX_OPERATIONS]


def _ordered(builds: Sequence[BuildRow]) -> list[BuildRow]:
    return sorted(builds, key=lambda entry: (entry.key, entry.facts.origin, entry.facts.source))


def _overview(request: PageRequest, name: str, standings: Sequence[BoardResults]) -> Table:
    operations = _main(entries.operations_of(entry for each in standings for entry in each.entries))
    columns = [
        Column("Back end"),
        Column("Toolchain"),
        *(Column(entries.title((operation,)), numeric=True) for operation in operations),
        Column("Unit"),
        Column("Peak stack", unit="bytes", numeric=True),
        Column("Code", unit="bytes", numeric=True),
        cells.CHECKS,
        Column("Run"),
    ]

    def row(entry: BuildRow) -> list[Cell]:
        parts = entry.parts(tuple(operations))
        return [
            *entry.names[1:],
            *(entry.cell((operation,)) for operation in operations),
            Cell(", ".join(dict.fromkeys(part.unit for part in parts))),
            cells.number(max((part.stack_bytes or 0 for part in parts), default=0) or None),
            cells.number(entry.facts.code_bytes),
            entry.checks,
            cells.run(entry.facts.run),
        ]

    sections = [
        Section(list(map(row, _ordered(builds))), Cell(request.cached.names[each.board.key]))
        for each in standings
        if (builds := entries.holding(each.entries, operations))
    ]
    return Table(
        f"{name}: median time by back end and machine", columns, sections, (), (), "back-ends", "Machine"
    )


def _spread(
    title: str, builds: Sequence[BuildRow], operation: str, unit: str, facts: list[tuple[str, str]]
) -> Table:
    statistics = ("Lower quartile", "Median", "Upper quartile", "Average")
    columns = [
        Column("Back end"),
        Column("Toolchain"),
        *(Column(name, unit=unit, numeric=True) for name in statistics),
        Column("Error", unit="95%", numeric=True),
        Column("Samples", numeric=True),
        cells.CHECKS,
    ]

    def row(entry: BuildRow) -> list[Cell]:
        result = entry.results[operation]
        q1, q3, mean = cells.statistics(result.figures, result.q1, result.q3, result.mean)
        spread = [q1, entry.cell((operation,)), q3, mean, cells.error(result)]
        return [*entry.names[1:], *spread, cells.number(result.samples or None), entry.checks]

    return Table(title, columns, [Section(list(map(row, builds)))], (), facts, "spread")


PARAMETERS = ("machine", "runs", "operation")
# The builds' own pages have the other operations.
STATIC = Static(omits=["operation"], downloads=False)
ROUTES = [
    Route(
        "/variants",
        index,
        ("name", "q", "page", *PARAMETERS),
        "Variants",
        static=replace(STATIC, downloads=True),
    ),
    Route("/variants/{name}", variant, PARAMETERS, static=STATIC),
]

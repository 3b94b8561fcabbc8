"""The variants, and one variant's back ends, machines, spread and history."""

from collections.abc import Sequence
from dataclasses import replace

from kembench_dashboard import cells, charts, entries, history, links, schemes, wording
from kembench_dashboard.cached_store import BoardResults, pin
from kembench_dashboard.commits import CommitHistory
from kembench_dashboard.entries import KEM_OPERATIONS, BuildRow
from kembench_dashboard.implementations import Implementations
from kembench_dashboard.page import Chart, Choice, Link, Page, Pager, PageRequest, PageTable, Route, Static
from kembench_dashboard.pages import versus
from kembench_results.format.model import Variant
from kembench_results.store import NotFound, RunInfo, StoredResult
from kembench_results.tables import Cell, Column, Section, Table
from kembench_results.tables.cells import security_notes

PAGE_ROWS = 200
MAX_OPERATIONS = 4
MAX_IMPLEMENTATIONS = 200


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
            cells.variant(each.name, "", each.caveat, each.implements),
            cells.number(each.level or None),
            *(cells.number(getattr(each.sizes, part, None)) for part in ("pk", "sk", "ct")),
            Cell(", ".join(each.backends)),
            cells.number(len(each.machines)),
            Cell(each.security),
            cells.status(schemes.of(each.implements or each.name)) if each.kind == "kem" else Cell(),
        ]
        for each in found[pager.part]
    ]
    columns = [
        Column("Variant"),
        Column("NIST level", numeric=True),
        *(Column(title, unit="bytes", numeric=True) for title in ("Public key", "Secret key", "Ciphertext")),
        Column("Back ends", wraps=True),
        Column("Machines", numeric=True),
        cells.SECURITY,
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
    described = max(
        standing.entries, key=lambda e: (e.key.variant == name, e.facts.origin == "measured", e.facts.created)
    ).facts

    where, facts = f"{operation} on {cached.names[key]}", standing.facts(builds, unit)
    machine = [fact for fact in facts if fact[0] in ("CPU", "Counter")]
    ranked = Implementations(standing)
    past, commits = _histories(request, key, operation, unit, described)
    tables = [
        *ranked.tables(cached, f"Implementations of {name} on {cached.names[key]}"),
        _overview(request, name, list(standings.values())),
        _spread(name, where, builds, operation, unit, facts),
        *commits.tables(where, machine),
        *past.tables(where, machine),
    ]
    caveats = security_notes(Variant.model_construct(security=described.security, caveat=described.caveat))
    shown = {table.name: PageTable(replace(table, notes=[*caveats, *table.notes])) for table in tables}
    aside = list(map(PageTable, cells.set_aside(standing.set_aside)))
    drawn = {
        "spread": _spread_charts(name, builds, operation, unit),
        "commits": commits.charts(operation),
        "history": past.charts(operation),
    }
    listed = schemes.catalog().get(described.parameter_set)
    runs = _cited_runs(request, standings)

    def address(**changes: str) -> str:
        # The static site has these pages once, under their permanent links.
        return links.variant(
            name, runs=request.get("runs") if request.offers("runs") else pin(runs), **changes
        )

    return Page(
        name,
        "variant.html",
        described.title if described.variant == name and described.title.lower() != name.lower() else "",
        [*shown.values(), *aside],
        [chart for own in drawn.values() for chart in own],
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
            "implements": described.implements if described.variant == name else "",
            "scheme": schemes.of(described.parameter_set, described.borrowed),
            "claimed": listed.claimed if listed and not described.borrowed else "",
            "rival": _rival(request, key, described),
            "answer": ranked.answer if "implementations" in shown else "",
            "shown": shown,
            "drawn": drawn,
            "aside": aside,
            "history_runs": past.runs,
            "has_baseline": any(each.name == described.baseline for each in cached.variants),
        },
    )


def _standings(request: PageRequest, name: str) -> dict[str, BoardResults]:
    """Returns by board the builds of a variant, with those of other projects that give its bytes."""
    cached = request.cached
    others = [each.name for each in cached.variants if each.implements == name][:MAX_IMPLEMENTATIONS]
    ranking = cached.store.ranking(names=[name, *others], among=cached.runs(request.get("runs")))
    # A name that was only ever borrowed still has a page, which says so.
    shown = [result for result in ranking.shown if name in (result.variant, result.implements)]
    shown = shown or [result for result, _ in ranking.set_aside]
    if not shown:
        cached.store.variant(name)  # names the nearest matches
        raise NotFound(f"the runs that the link names have no results for {name}")
    keys = {result.board for result in shown}
    return {key: cached.arranged(key, ranking._replace(shown=shown)) for key in cached.boards if key in keys}


def _cited_runs(request: PageRequest, standings: dict[str, BoardResults]) -> list[RunInfo]:
    """Returns the runs that stand, and each board's last run of the variant, with which its histories end.

    A later run than those that stand was set aside.
    """
    later = (each.set_aside for each in standings.values() if each.set_aside)
    last = [max((result for result, _ in own), key=lambda result: result.created).number for own in later]
    standing = [run for each in standings.values() for run in each.runs]
    return request.cached.runs(request.get("runs")) or [*standing, *request.cached.numbered(last)]


def _histories(
    request: PageRequest, board: str, operation: str, unit: str, like: StoredResult
) -> tuple[history.History, CommitHistory]:
    """Returns an operation's results run by run, and commit by commit."""
    cached, name = request.cached, request.get("name")
    until = max((run.created for run in cached.runs(request.get("runs")) if run.board == board), default=None)

    def alike(results: list[StoredResult]) -> list[StoredResult]:
        return [r for r in results if (r.unit, r.sizes, r.borrowed) == (unit, like.sizes, like.borrowed)]

    past = cached.store.history(name, board, operation, until, history.RUNS)
    committed = cached.store.over_commits(name, board, operation, until)
    return history.History(alike(past), unit), CommitHistory(
        alike(committed), unit, lambda id: cached.run(id).method
    )


def _backend(name: str, entry: BuildRow) -> Cell:
    """Returns a build's back end, with its own variant's name if that is another project's."""
    cell = entry.names[1]
    return cell if entry.key.variant == name else replace(cell, text=entry.implementation)


def _spread_charts(name: str, builds: Sequence[BuildRow], operation: str, unit: str) -> list[Chart]:
    toolchains = len({entry.key.toolchain for entry in builds}) > 1
    labels = (history.label(e.facts._replace(backend=_backend(name, e).text), toolchains) for e in builds)
    results = charts.drawable({label: e.results[operation] for label, e in zip(labels, builds, strict=True)})
    if not results:
        return []
    boxes = "Boxes show the quartiles; whiskers, the 5th and 95th percentiles."
    return [
        Chart(f"Spread of {operation}", charts.spread(results, unit), boxes),
        Chart("Distribution", charts.distributions(results), "The steeper the line, the steadier the time."),
    ]


def _usual(standing: BoardResults) -> str:
    operations = entries.operations_of(standing.entries)
    return "decaps" if "decaps" in operations else operations[0]


def _rival(request: PageRequest, key: str, of: StoredResult) -> Link | None:
    """Returns a link that sets a variant against its baseline, its parameter set or a scheme of its level."""
    if request.static and key != next(iter(request.cached.boards)):  # Each of these links is a file.
        return None
    best = request.cached.large(("fastest", key), lambda: versus.fastest(request.cached.standing(key)), len)
    rivals = [
        of.baseline or of.implements,
        *(name for name, entry in best.items() if entry.facts.level == of.level),
    ]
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
        cells.CONSTANT_TIME,
        cells.CHECKS,
        Column("Run"),
    ]

    def row(entry: BuildRow) -> list[Cell]:
        parts = entry.parts(tuple(operations))
        return [
            _backend(name, entry),
            entry.names[2],
            *(entry.cell((operation,)) for operation in operations),
            Cell(", ".join(dict.fromkeys(part.unit for part in parts))),
            cells.number(max((part.stack_bytes or 0 for part in parts), default=0) or None),
            cells.number(entry.facts.code_bytes),
            cells.timing_leak(parts),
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
    name: str, where: str, builds: Sequence[BuildRow], operation: str, unit: str, facts: list[tuple[str, str]]
) -> Table:
    statistics = ("Lower quartile", "Median", "Upper quartile", "Average", "99th percentile", "Maximum")
    columns = [
        Column("Back end"),
        Column("Toolchain"),
        *(Column(title, unit=unit, numeric=True) for title in statistics),
        Column("Error", unit="95%", numeric=True),
        Column("Samples", numeric=True),
        cells.CONSTANT_TIME,
        cells.CHECKS,
    ]

    def row(entry: BuildRow) -> list[Cell]:
        result = entry.results[operation]
        figures = result.figures
        q1, *upper = cells.statistics(
            figures, result.q1, result.q3, result.mean, figures.p99, figures.maximum
        )
        spread = [
            q1,
            entry.cell((operation,)),
            *upper,
            cells.error(result),
            cells.number(result.samples or None),
        ]
        return [_backend(name, entry), entry.names[2], *spread, cells.timing_leak([result]), entry.checks]

    return Table(f"{name}: {where}", columns, [Section(list(map(row, builds)))], (), facts, "spread")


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

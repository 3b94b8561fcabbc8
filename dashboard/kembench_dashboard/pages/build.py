"""The evidence behind a number: one build of one run."""

from kembench_dashboard import cells, charts, links, wording
from kembench_dashboard.entries import KEM_OPERATIONS
from kembench_dashboard.page import Chart, Page, PageRequest, PageTable, Route, Static
from kembench_results.analysis import Result, shares
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Build
from kembench_results.store import NotFound
from kembench_results.tables import Cell, Column, Section, Table, provenance
from kembench_results.tables.cells import figure, security_notes
from kembench_results.tables.profile import functions_table
from kembench_results.tables.view import RunView

MAX_CURVES = 6


def build(request: PageRequest) -> Page:
    cached = request.cached
    info = cached.run(request.get("run"))
    names = {row.variant for row in cached.store.contents(info) if str(row.build) == request.get("build")}
    view = cached.store.kept_view(info) or cached.store.view(info, names=names)
    if request.get("build") not in map(str, range(len(view.run.builds))):
        raise NotFound(f"run {info.short_id} has builds 0 to {len(view.run.builds) - 1}")
    index = int(request.get("build"))
    built = view.run.builds[index]
    variant = view.run.variants[built.variant]
    name = BuildKey.of(built).name
    results = [result for result in view.results if result.row.build == index]
    own = RunView(view.run, view.id, results)
    notes, facts = security_notes(variant), provenance.facts(own)
    rarest = min(filter(None, (result.figures.rarest for result in results)), default=None)
    unseen = (
        [f"A cost that comes less often than once in {rarest:,} calls may have been missed."]
        if rarest
        else []
    )
    tables = [
        Table(
            f"Time per call of {name}",
            COLUMNS,
            [Section([_row(built, r) for r in results])],
            [*notes, *unseen],
            facts,
            "times",
        ),
        Table(f"Checks of {name}", CHECK_COLUMNS, [Section(_checks(built))], notes, (), "checks"),
    ]
    stored = cached.store.results(run=info.id, variant=built.variant, backend=built.backend)
    curves = charts.drawable({result.operation: result for result in stored if result.build == index})
    main = {name: curves[name] for name in KEM_OPERATIONS if name in curves}
    shown = dict(list((main | curves).items())[:MAX_CURVES])
    detail = "The middle 90% of the kept samples. The steeper the line, the steadier the time."
    drawn = [Chart("Distribution", charts.distributions(shown), detail)] if shown else []
    if profiled := {each: shares.by_part(built, each) for each in shares.operations(built)}:
        drawn.insert(0, Chart("Where the time goes", charts.profile(profiled)))
        tables.append(functions_table(own))
    return Page(
        f"{name} in run {info.short_id}",
        "build.html",
        f"{built.toolchain.name} on {wording.machine(info)}, run {wording.run(info)}",
        [PageTable(cells.trimmed(table)) for table in tables if table.rows],
        drawn,
        path=links.build(info.id, index),
        pinned={},
        year=info.created.year,
        context={
            "name": name,
            "info": info,
            "build": built,
            "source": cells.source(built.commit, built.upstream),
            "variant": variant,
            "has_variant": bool(results),
        },
    )


COLUMNS = [
    Column("Operation"),
    Column("Median", numeric=True),
    *(Column(title, "95% interval", numeric=True) for title in ("from", "to")),
    *(Column(title, "Quartiles", numeric=True) for title in ("lower", "upper")),
    Column("Average", numeric=True),
    *(Column(title, "Its interval", numeric=True) for title in ("from", "to")),
    *(Column(title, "Rare costs", numeric=True) for title in ("99th percentile", "maximum", "calls seen")),
    Column("Unit"),
    cells.CONSTANT_TIME,
    *(Column(title, numeric=True) for title in ("Samples", "Launches")),
    *(Column(title, "Slices", numeric=True) for title in ("quiet", "all")),
    *(Column(title, "Bytes", numeric=True) for title in ("stack", "random")),
]
CHECK_COLUMNS = [Column("Check"), Column("Outcome"), Column("Detail", wraps=True)]


def _row(built: Build, result: Result) -> list[Cell]:
    figures, operation = result.figures, result.row.operation
    timed = figures.status in ("ok", "noisy")
    counts = (figures.samples, len(figures.launch_medians))
    return [
        Cell(operation, notes=(wording.sentence(figures.note),) if figures.note and timed else ()),
        figure(figures, figures.median),
        *cells.statistics(figures, figures.ci_low, figures.ci_high, figures.q1, figures.q3, figures.mean),
        *cells.statistics(figures, figures.mean_low, figures.mean_high, figures.p99, figures.maximum),
        cells.number(figures.calls_seen or None),
        Cell(figures.unit),
        cells.traced(built.constant_time_of(operation)),
        *(cells.number(count or None) for count in counts),
        *(
            cells.number(count if figures.slices else None)
            for count in (figures.quiet_slices, figures.slices)
        ),
        cells.number(built.stack_bytes.get(operation)),
        cells.number(built.random_bytes.get(operation)),
    ]


def _checks(built: Build) -> list[list[Cell]]:
    """Returns a row for each check and each traced operation. Long details go below the table."""
    rows = []
    for check in built.checks:
        detail = "; ".join(filter(None, [check.reached, check.detail.strip().partition("\n")[0][:300]]))
        exempt = tuple(f"Exempt: {wording.sentence(each)}" for each in check.exemptions)
        rows.append([Cell(check.name), cells.outcome(check.outcome), Cell(detail, notes=exempt)])
    for traced in built.constant_time:
        detail = (
            f"{traced.reason} {traced.place}".strip() or f"{wording.count(traced.sets, 'set')} of secrets"
        )
        rows.append([Cell(f"timing of {traced.operation}"), cells.outcome(traced.outcome), Cell(detail)])
    return rows


ROUTES = [Route("/runs/{run}/builds/{build}", build, static=Static(downloads=False))]

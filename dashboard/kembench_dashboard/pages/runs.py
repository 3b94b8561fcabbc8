"""The runs, and one run with its provenance, failures, checks and results."""

from collections import Counter
from dataclasses import replace

from kembench_dashboard import cells, entries, links, wording
from kembench_dashboard.page import Choice, Page, Pager, PageRequest, PageTable, Route, Static
from kembench_dashboard.pages import compare
from kembench_results.store import RunInfo
from kembench_results.tables import Cell, Column, Section, Table, provenance, setup, standard
from kembench_results.tables.view import RunView

PAGE_RUNS = 50
PAGE_ROWS = 48
MAX_FAILURES = 20
VIEWS = {"": "times", "builds": "checks", "resources": "stack, code and randomness", "setup": "set-up"}


def index(request: PageRequest) -> Page:
    cached = request.cached
    if not cached.boards:
        return Page("Runs", "empty.html")
    machine = request.get("machine") and cached.choose(request.get("machine"), cached.boards)
    total = sum(each.runs for key, each in cached.boards.items() if machine in ("", key))
    pager = Pager.of(request, total, PAGE_RUNS)
    runs = cached.store.runs(board=machine or None, limit=pager.size, offset=pager.part.start)
    columns = [
        *map(Column, ("Run", "Measured")),
        *(Column(title, wraps=True) for title in ("What", "Machine", "Suite")),
        Column("Commit", wraps=True),
        Column("Sent by", wraps=True),
        *(Column(title, numeric=True) for title in ("Rows", "Noisy", "Failed")),
    ]
    rows = [
        [
            replace(cells.run(run.id), notes=tuple(map(wording.sentence, _warnings(run)))),
            Cell(wording.moment(run.created)),
            Cell(run.measured),
            Cell(wording.short_machine(run), notes=(wording.sentence(wording.machine(run)),)),
            Cell(run.suite, link=links.suite(run.suite, run=run.short_id)) if run.suite else Cell(),
            Cell(run.project or wording.commit(run.commit)),
            Cell(run.sender or ""),
            cells.number(run.rows),
            cells.number(run.noisy),
            replace(cells.number(run.failed), tone="bad" if run.failed else None),
        ]
        for run in runs
    ]
    table = Table(wording.count(total, "run"), columns, [Section(rows)], pager.notes, name="runs")
    options = {"": "all", **cached.names} if len(cached.boards) > 1 else {}
    return Page(
        "Runs",
        lead="A run is everything measured in one go on one machine. It never changes.",
        tables=[PageTable(cells.trimmed(table))],
        choices=[Choice("machine", "Machine", options, machine, lambda key: request.url(machine=key))],
        pager=pager,
    )


def _warnings(run: RunInfo) -> list[str]:
    origin = wording.origin(run.origin, run.source)
    said = {
        f"This run is {origin}": origin,
        "This run was interrupted": run.interrupted,
        f"This run was made by `kembench {run.purpose}`": run.purpose,
    }
    return [warning for warning, holds in said.items() if holds]


def run(request: PageRequest) -> Page:
    cached = request.cached
    info = cached.run(request.get("run"))
    show = request.one_of("show", VIEWS)
    contents, search = cached.store.contents(info), request.get("q")
    failed = {row.build: row.variant for row in contents if row.status == "failed"}
    pager = None
    if show in ("", "setup"):
        kept = [row for row in contents if entries.matches(search, row.variant, row.backend)]
        pager = Pager.of(request, len(kept), PAGE_ROWS)
        places = {(row.build, row.operation) for row in kept[pager.part]}
        names = {row.variant for row in kept[pager.part]} | set(list(failed.values())[:MAX_FAILURES])
        whole = bool(show or request.get("format")) or len(contents) <= pager.size
        view = cached.store.view(info, names=None if whole else names)
        results = [result for result in view.results if (result.row.build, result.row.operation) in places]
        table = cells.with_evidence(standard.run_table(view, results), view)
        if not whole:  # The share would be the excerpt's, and not the run's.
            table = replace(table, facts=[fact for fact in table.facts if fact[0] != "Quiet slices"])
    else:
        view = cached.store.view(info)
        wanted = [entries.matches(search, build.variant, build.backend) for build in view.run.builds]
        if show == "resources":
            table = _filtered(standard.resources_table(view), view, wanted)
        else:
            builds = [index for index, kept in enumerate(wanted) if kept]
            pager = Pager.of(request, len(builds), PAGE_ROWS)
            table = _checks(view, builds[pager.part])
    sections = [
        replace(each, title=replace(each.title, link=links.variant(each.title.text)))
        if each.title.text
        else each
        for each in table.sections
    ]
    table = replace(table, sections=sections, notes=[*table.notes, *(pager.notes if pager else ())])
    has_setup = show == "setup" or not (show or request.offers("show", "setup"))
    failures = {r.row.build: r for r in reversed(view.results) if r.figures.status == "failed"}
    return Page(
        f"Run {info.short_id}",
        "run.html",
        f"{wording.machine(info)}, {wording.moment(info.created)}",
        [PageTable(table, lettered=show != "builds", searched=True)],
        choices=[Choice("show", "Show", VIEWS, show, lambda name: request.url(show=name))],
        search=True,
        pager=pager,
        path=links.run(info.id),
        pinned={},
        year=info.created.year,
        context={
            "info": info,
            "run": view.run,
            "warnings": _warnings(info),
            "provenance": dict(table.facts),
            "setup": setup.of_run(view) if has_setup else "",
            "failures": sorted(failures.items())[:MAX_FAILURES],
            "more_failures": len(failed) - MAX_FAILURES,
            "statuses": Counter(row.status for row in contents),
            "previous": compare.previous(cached, info),
        },
    )


def _filtered(table: Table, view: RunView, wanted: list[bool]) -> Table:
    variants = {build.variant for build, kept in zip(view.run.builds, wanted, strict=True) if kept}
    return replace(table, sections=[section for section in table.sections if section.title.text in variants])


def _checks(view: RunView, builds: list[int]) -> Table:
    """Returns a table with a row for each build, and a column for each check that any of them met."""
    names = list(dict.fromkeys(check.name for index in builds for check in view.run.builds[index].checks))
    rows = []
    for index in builds:
        build = view.run.builds[index]
        variant, address = view.run.variants[build.variant], links.build(view.id, index)
        outcomes = {check.name: cells.outcome(check.outcome, address) for check in build.checks}
        rows.append(
            [
                cells.variant(build.variant, variant.security, variant.caveat),
                Cell(" at ".join(filter(None, [build.backend, build.revision])), link=address),
                Cell(build.toolchain.name),
                cells.traced(build.constant_time_of(), address),
                *(outcomes.get(name, Cell("not run", tone="muted")) for name in names),
            ]
        )
    columns = [*map(Column, ("Variant", "Back end", "Toolchain", cells.CONSTANT_TIME.title, *names))]
    return Table("Checks", columns, [Section(rows)], (), provenance.facts(view), "checks")


ROUTES = [
    Route("/runs", index, ("machine", "page"), "Runs"),
    Route("/runs/{run}", run, ("show", "q", "page"), static=Static(omits=["show=setup"])),
]

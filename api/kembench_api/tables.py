"""Routes for suites and their tables, drawn by the code that `kembench export` uses."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from kembench_api import shapes
from kembench_api.access import Stored, Workers
from kembench_api.paging import Filter, Window
from kembench_api.shapes import problems
from kembench_dashboard import papers
from kembench_dashboard.app import send
from kembench_dashboard.documents import Document
from kembench_results import render
from kembench_results.cache import Cache
from kembench_results.errors import unknown
from kembench_results.report.suite_runs import best_runs
from kembench_results.store import NotFound, RunInfo, Store
from kembench_results.tables.view import Setting

router = APIRouter(tags=["tables"])

Format = Literal["json", "csv", "latex", "markdown"]
CACHE_BYTES = 8 << 20
TEXTS = {
    render.MEDIA_TYPES[format]: {"schema": {"type": "string"}} for format in ("csv", "latex", "markdown")
}


def table_cache() -> Cache[Document]:
    return Cache(CACHE_BYTES, lambda document: len(document.gzipped) + 1000)


@router.get("/suites", response_model=shapes.Page[shapes.Suite])
def list_suites(request: Request, window: Window) -> object:
    """Those that ship with kembench and those that a stored run carries, by name."""
    return window.page_of(list(_known_suites(request).values()))


@router.get("/suites/{name:path}", response_model=shapes.Suite, responses=problems(s404="No such suite"))
def get_suite(request: Request, name: str) -> object:
    known = _known_suites(request)
    if name not in known:
        raise NotFound(str(unknown("suite", name[:200], known)))
    return known[name]


@router.get(
    "/tables",
    response_class=Response,
    responses={
        200: {"content": {"application/json": {"schema": {"type": "object"}}, **TEXTS}},
        **problems(s404="No such run, suite or table", s409="The suite that the run carries is faulty"),
    },
)
def get_tables(
    request: Request,
    store: Stored,
    children: Workers,
    run: Annotated[Filter, Query(description="By default the one that speaks for `suite`")] = None,
    suite: Annotated[Filter, Query(description="Without one, a table of all the run's rows")] = None,
    machine: Filter = None,
    backend: Filter = None,
    toolchain: Filter = None,
    table: Annotated[Filter, Query(description="Only the table of this name")] = None,
    format: Format = "json",
) -> Response:
    """The paper-style tables of one run, and the verdicts on the suite's claims."""
    info = store.info(run) if run else _default_run(request, suite, machine)
    key = (info, suite, backend, toolchain, table, format)
    cache: Cache[Document] = request.app.state.tables
    return send(request, cache.get((info.id, *key[1:]), lambda: children.read(_document, *key)))


def _known_suites(request: Request) -> dict[str, shapes.Suite]:
    state = request.app.state
    cache: Cache[dict[str, shapes.Suite]] = state.answers
    return cache.get(state.store.generation(), lambda: state.children.read(_suites))


def _suites(store: Store) -> dict[str, shapes.Suite]:
    known = {}
    for name in sorted({*papers.shipped(), *(str(run.suite) for run in store.suite_runs())}):
        suite = papers.shipped().get(name)
        runs = {run.machine: run.id for run in reversed(best_runs(store, name, suite))}
        title, citation = (suite.title, suite.citation) if suite else (name, "")
        known[name] = shapes.Suite(name=name, title=title, citation=citation, shipped=bool(suite), runs=runs)
    return known


def _default_run(request: Request, suite: str | None, machine: str | None) -> RunInfo:
    state = request.app.state
    cache: Cache[RunInfo] = state.answers
    key = (state.store.generation(), suite, machine)
    return cache.get(key, lambda: state.children.read(_best_run, suite, machine))


def _best_run(store: Store, suite: str | None, machine: str | None) -> RunInfo:
    found = (
        best_runs(store, suite, papers.shipped().get(suite))
        if suite
        else store.runs(machine=machine, limit=1)
    )
    if info := next((run for run in found if machine in (None, run.machine)), None):
        return info
    of_suite = f" of the suite {suite!r}" if suite else ""
    on_machine = f" on the machine {machine!r}" if machine else ""
    raise NotFound(f"there is no run{of_suite}{on_machine}")


def _document(
    store: Store,
    info: RunInfo,
    suite: str | None,
    backend: str | None,
    toolchain: str | None,
    table: str | None,
    format: str,
) -> Document:
    def keep(setting: Setting) -> bool:
        return backend in (None, setting.backend) and toolchain in (None, setting.toolchain)

    drawn = papers.report(store, info, suite, keep).named()
    if not drawn:
        raise NotFound("the run has no results for that back end and toolchain")
    chosen = [each for each in drawn if table in (None, each.name)]
    if not chosen:
        raise NotFound(str(unknown("table", table or "", (each.name for each in drawn))))
    return Document.of(render.render(chosen, format), render.MEDIA_TYPES[format])

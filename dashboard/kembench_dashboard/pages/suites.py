"""The suites, and one suite's tables, verdicts and figures."""

from dataclasses import replace

from kembench_dashboard import cells, links, papers, wording
from kembench_dashboard.page import Chart, Choice, Page, Pager, PageRequest, PageTable, Route, Static
from kembench_results import suites
from kembench_results.charts import plots
from kembench_results.errors import UsageError, unknown
from kembench_results.store import NotFound, RunInfo
from kembench_results.tables import Table
from kembench_results.tables.view import Setting

PAGE_SUITES = 12
SETTING = {"backend": "Back end", "toolchain": "Toolchain", "revision": "Revision"}
VIEWS = {"": "our tables", "cases": "claims, case by case", "published": "beside the paper's"}


def index(request: PageRequest) -> Page:
    if request.get("name"):
        return suite(request)
    names = papers.names(request.cached)
    pager = Pager.of(request, len(names), PAGE_SUITES)
    cards = [papers.card(request.cached, name) for name in names[pager.part]]
    lead = "A suite draws tables from our measurements. Most rebuild a paper's, and test its claims."
    return Page("Papers", "suites.html", lead, pager=pager, context={"cards": cards})


def suite(request: PageRequest) -> Page:
    cached, name = request.cached, request.get("name")
    if name not in papers.names(cached):
        raise NotFound(str(unknown("suite", name, papers.names(cached))))
    newest = papers.newest_runs(cached, name)
    if request.get("run"):
        run = cached.run(request.get("run"))
    elif newest:
        run = newest[cached.choose(request.get("machine"), newest)]
    else:
        return _unmeasured(papers.shipped()[name])
    whole = papers.report(cached.store, run, name)
    found = whole.suite
    if found is None or not (settings := papers.settings(whole)):
        raise UsageError(f"run {run.short_id} has no results for the suite {name}")
    show = request.one_of("show", VIEWS)
    setting, pickers = _setting(request, settings, run)

    drawn = replace(whole, keep=lambda each: each == setting)
    charts = []
    if show == "published":
        tables = _beside(drawn.published, drawn.tables)
    elif show == "cases":
        tables = drawn.cases
    else:
        tables = [*drawn.claims, *drawn.tables]
        charts = [Chart(figure.title, plots.plot(figure), " ".join(figure.notes)) for figure in drawn.figures]
    tables = [cells.with_evidence(table, drawn.judged) for table in tables]

    def address(**changes: links.Value) -> str:
        return links.suite(name, **{"run": run.short_id, **setting._asdict(), "show": show, **changes})

    recent = cached.large(
        ("recent", run.board, name),
        lambda: cached.store.runs(board=run.board, suite=name, limit=papers.RECENT_RUNS),
        len,
    )
    offered = {"": True, "cases": found.claims, "published": found.paper}
    choices = [
        Choice(
            "machine",
            "Machine",
            {key: cached.names[key] for key in (*newest, run.board)},
            run.board,
            lambda key: links.suite(name, run=newest.get(key, run).short_id),
            links_only=True,
        ),
        Choice(
            "run",
            "Run",
            {each.short_id: wording.moment(each.created) for each in (*recent, run)},
            run.short_id,
            lambda id: links.suite(name, run=id),
            links_only=True,
        ),
        *(replace(picker, links_only=True) for picker in pickers),
        Choice(
            "show",
            "Show",
            {k: v for k, v in VIEWS.items() if offered[k]},
            show,
            lambda k: address(show=k),
            essential=setting == settings[0],
        ),
    ]
    tally = cached.lasting(("tally", name, run.id, setting), lambda: drawn.tally(setting))
    return Page(
        found.title,
        "suite.html",
        found.citation,
        [PageTable(table, lettered=True) for table in tables],
        charts,
        choices,
        pinned={"machine": None, "run": run.short_id, **setting._asdict()},
        year=run.created.year,
        context={
            "name": name,
            "run": run,
            "setting": setting,
            "tally": tally,
            "whose": papers.whose(found),
            "cards": papers.cards(cached, name),
        },
    )


def _setting(request: PageRequest, settings: list[Setting], run: RunInfo) -> tuple[Setting, list[Choice]]:
    """Returns the chosen setting and its choices. The toolchains offered are those of its back end."""
    chosen: dict[str, str] = {}
    choices = []
    for place, (name, label) in enumerate(SETTING.items()):
        options = {setting[place]: setting[place] or "working tree" for setting in settings}
        value = request.one_of(name, options, "" if "" in options else next(iter(options)))

        def address(value: str, place: int = place, among: list[Setting] = settings) -> str:
            first = next(setting for setting in among if setting[place] == value)
            return links.suite(
                request.get("name"), run=run.short_id, show=request.kept("show"), **first._asdict()
            )

        choices.append(Choice(name, label, options, value, address))
        settings = [setting for setting in settings if setting[place] == value]
        chosen[name] = value
    return Setting(**chosen), choices


def _beside(published: list[Table], measured: list[Table]) -> list[Table]:
    """Returns each of the paper's tables, followed by ours. A title ends in its source or its setting."""
    tables = []
    for theirs in published:
        stem = theirs.title.removesuffix(" (published)")
        ours = [table for table in measured if table.title == stem or table.title.startswith(f"{stem} (")]
        tables += [theirs, *(table for table in ours[:1] if table.name != theirs.name)]
    return tables


def _unmeasured(found: suites.Suite) -> Page:
    page_tables = [PageTable(table, lettered=True) for table in suites.published_tables(found)]
    return Page(
        found.title, "suite.html", found.citation, page_tables, context={"name": found.name, "run": None}
    )


PARAMETERS = ("machine", "run", *SETTING, "show")
# The other views are written only for the paper's own back end.
STATIC = Static(omits=["show"])
ROUTES = [
    Route("/suites", index, ("name", "page", *PARAMETERS), "Papers", static=STATIC),
    Route("/suites/{name}", suite, PARAMETERS, static=STATIC),
]

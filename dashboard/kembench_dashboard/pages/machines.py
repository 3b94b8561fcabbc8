"""The machines, and their figures side by side. Nothing here is divided."""

from collections.abc import Sequence
from dataclasses import replace

from kembench_dashboard import cells, entries, links, wording
from kembench_dashboard.cached_store import BoardResults, pin
from kembench_dashboard.entries import EXCHANGE, KEM_OPERATIONS, BuildRow, Measure
from kembench_dashboard.page import Choice, Link, Page, Pager, PageRequest, PageTable, Route, Static
from kembench_results.errors import UsageError
from kembench_results.tables import Cell, Column, Section, Table

DEFAULT_MACHINES, MAX_MACHINES = 4, 8
PAGE_ROWS = 100
APART = (
    "Each machine has its own counter and unit, so these figures stand side by side and are never divided."
)


def machines(request: PageRequest) -> Page:
    cached = request.cached
    if not cached.boards:
        return Page("Machines", "empty.html")
    pinned = cached.runs(request.get("runs"))
    known = cached.keys(pinned)
    named = filter(None, request.get("machines").split(","))
    featured = [key for key in known if cached.boards[key].featured]
    usual = featured if len(featured) > 1 and not pinned else known
    keys = list(dict.fromkeys(cached.choose(name, known) for name in named)) or usual[:DEFAULT_MACHINES]
    if len(keys) > MAX_MACHINES:
        raise UsageError(f"at most {MAX_MACHINES} machines fit side by side")
    standings = [cached.standing(key, pinned) for key in keys]

    operations = entries.operations_of(entry for each in standings for entry in each.entries)
    options = (
        {"": "keygen, encaps, decaps"} if set(KEM_OPERATIONS) & set(operations) or not operations else {}
    )
    options |= {each: each for each in operations}
    operation = request.one_of("operation", options, next(iter(options)))
    shown = (operation,) if operation else KEM_OPERATIONS
    fastest = [_fastest(request, each, shown) for each in standings]
    every = sorted({key for each in fastest for key in each}, key=lambda key: (wording.natural(key[0]), key))
    groups = {"shared": [key for key in every if all(key in each for each in fastest)], "all": every}
    show = request.one_of("show", groups, "shared" if groups["shared"] else "all")
    pager = Pager.of(request, len(groups[show]), PAGE_ROWS)
    table = _side_by_side(request, standings, fastest, groups[show][pager.part], shown)
    counted = {name: f"{name} ({len(own):,})" for name, own in groups.items() if len(keys) > 1}

    def showing(chosen: list[str]) -> str:
        return request.url(machines=",".join(chosen), operation=None)

    hide = [Link("hide", showing([each for each in keys if each != key])) for key in keys]
    # With no room left, another machine takes the last one's place.
    more = [
        Link(cached.names[key], showing([*keys[: MAX_MACHINES - 1], key])) for key in known if key not in keys
    ]
    choosable = request.offers("machines")
    runs = [run for each in standings for run in each.runs]
    return Page(
        "Machines side by side",
        "machines.html",
        "A machine is a CPU model with its features and its kind of counter. Each sender has its own.",
        [
            PageTable(_described(request, standings), actions=hide if choosable and len(keys) > 1 else None),
            PageTable(replace(table, notes=[*table.notes, *pager.notes]), searched=True),
        ],
        choices=[
            Choice(
                "operation",
                "Operation",
                options,
                operation,
                lambda each: request.url(operation=each),
                essential="" not in options,
            ),
            Choice("show", "Builds", counted, show, lambda each: request.url(show=each)),
        ],
        search=True,
        pager=pager,
        pinned={"runs": pin(runs), "machines": ",".join(keys)},
        year=max(run.created.year for run in runs),
        context={"more": more if choosable else []},
    )


def _fastest(
    request: PageRequest, standing: BoardResults, measure: Measure
) -> dict[tuple[str, str], BuildRow]:
    """Returns each back end that is searched for with its best toolchain, in the machine's usual unit."""

    def make() -> dict[tuple[str, str], BuildRow]:
        found = entries.holding(standing.entries, measure)
        unit, ranked = entries.usual_unit(found, measure), measure if len(measure) == 1 else EXCHANGE
        best: dict[tuple[str, str], BuildRow] = {}
        for entry in sorted(found, key=lambda entry: (entry.time(ranked) is None, entry.time(ranked))):
            if entry.unit(measure) == unit:
                best.setdefault(entry.key[:2], entry)
        return best

    best = request.cached.large(("back ends", standing.board.key, request.get("runs"), measure), make, len)
    return {key: entry for key, entry in best.items() if entries.matches(request.get("q"), *key)}


def _side_by_side(
    request: PageRequest,
    standings: Sequence[BoardResults],
    fastest: Sequence[dict[tuple[str, str], BuildRow]],
    builds: Sequence[tuple[str, str]],
    measure: Measure,
) -> Table:
    columns = [Column("Variant"), Column("Back end")]
    facts: dict[str, list[str]] = {}
    for standing, best in zip(standings, fastest, strict=True):
        name = request.cached.names[standing.board.key]
        unit = next((entry.unit(measure) for entry in best.values()), None) or ""
        if len(measure) == 1:
            columns += [Column("Median", name, unit, numeric=True), Column("Checks", name)]
        else:
            columns += [Column(entries.title((each,)), name, unit, numeric=True) for each in measure]
        columns.append(replace(cells.CONSTANT_TIME, group=name))
        for label, text in standing.facts([best[key] for key in builds if key in best], unit):
            facts.setdefault(label, []).append(text)
    rows = []
    for key in builds:
        found = [best.get(key) for best in fastest]
        row = [next(entry for entry in found if entry).names[0], _backend(key[1], found)]
        for entry in found:
            row += [entry.cell((each,)) if entry else cells.MISSING for each in measure]
            if len(measure) == 1:
                row.append(entry.checks if entry else Cell())
            row.append(cells.timing_leak(entry.parts(measure) if entry else ()))
        rows.append(row)
    title = f"Median of {', '.join(measure)}, with each back end's fastest toolchain"
    said = [(label, " | ".join(own) if len(set(own)) > 1 else own[0]) for label, own in facts.items()]
    return cells.trimmed(Table(title, columns, [Section(rows)], [APART], said, "side-by-side"), "not checked")


def _backend(name: str, found: Sequence[BuildRow | None]) -> Cell:
    """Returns a back end's cell, with a note of each machine's toolchain unless they are the same."""
    toolchains = [entry.key.toolchain if entry else "none" for entry in found]
    notes = [note for entry in found if entry for note in entry.names[1].notes]
    if len(set(toolchains) - {"none"}) > 1:
        notes.append(f"Built with {' | '.join(toolchains)}.")
    return Cell(name, notes=tuple(dict.fromkeys(notes)))


def _described(request: PageRequest, standings: Sequence[BoardResults]) -> Table:
    def row(standing: BoardResults) -> list[Cell]:
        machine, newest = standing.board, standing.runs[0]
        board = links.url("/leaderboard", machine=machine.key)
        return [
            Cell(request.cached.names[machine.key], link=board),
            Cell(", ".join(filter(None, [wording.machine(newest), machine.architecture]))),
            Cell(newest.counter),
            Cell(wording.run(newest), link=links.run(newest.id)),
        ]

    columns = [Column("Machine"), *(Column(title, wraps=True) for title in ("CPU", "Counter", "Newest run"))]
    return Table("Machines", columns, [Section(list(map(row, standings)))], name="machines")


STATIC = Static(omits=["machines", "operation"])
ROUTES = [
    Route(
        "/machines",
        machines,
        ("machines", "runs", "operation", "show", "q", "page"),
        "Machines",
        static=STATIC,
    )
]

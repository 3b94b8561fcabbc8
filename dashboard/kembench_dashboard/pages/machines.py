"""The machines, and their figures side by side. Nothing here is divided."""

from collections.abc import Sequence
from dataclasses import replace

from kembench_dashboard import cells, entries, links, wording
from kembench_dashboard.entries import EXCHANGE, KEM_OPERATIONS, Contender, Measure
from kembench_dashboard.library import Standing, pin
from kembench_dashboard.page import Choice, Exhibit, Link, Page, Pager, Route, Visit
from kembench_results.errors import UsageError, unknown
from kembench_results.tables import Cell, Column, Section, Table

DEFAULT_MACHINES, MAX_MACHINES = 4, 8
PAGE_ROWS = 100
APART = (
    "Each machine has its own counter and unit, so these figures stand side by side and are never divided."
)


def machines(visit: Visit) -> Page:
    library = visit.library
    if not library.machines:
        return Page("Machines", "empty.html")
    pinned = library.runs(visit.get("runs"))
    known = list(dict.fromkeys(run.machine for run in pinned)) or list(library.machines)
    keys = list(dict.fromkeys(filter(None, visit.get("machines").split(",")))) or known[:DEFAULT_MACHINES]
    if len(keys) > MAX_MACHINES:
        raise UsageError(f"at most {MAX_MACHINES} machines fit side by side")
    for key in set(keys) - set(known):
        raise unknown("machine", key, known)
    standings = [library.standing(key, pinned) for key in keys]

    operations = entries.operations_of(entry for each in standings for entry in each.entries)
    options = {"": "encaps + decaps"} if set(EXCHANGE) <= set(operations) else {}
    options |= {operation: operation for operation in operations}
    operation = visit.one_of("operation", options, next(iter(options)))
    measure = (operation,) if operation else EXCHANGE
    fastest = [_fastest(each, measure, visit.get("q")) for each in standings]
    builds = sorted({key for each in fastest for key in each}, key=lambda key: (wording.natural(key[0]), key))
    pager = Pager.of(visit, len(builds), PAGE_ROWS)
    table = _side_by_side(visit, standings, fastest, builds[pager.part], measure)

    def showing(chosen: list[str]) -> str:
        return visit.url(machines=",".join(chosen), operation=None)

    hide = [Link("hide", showing([each for each in keys if each != key])) for key in keys]
    # With no room left, another machine takes the last one's place.
    more = [
        Link(library.machine_names[key], showing([*keys[: MAX_MACHINES - 1], key]))
        for key in known
        if key not in keys
    ]
    runs = [run for each in standings for run in each.runs]
    return Page(
        "Machines side by side",
        "machines.html",
        "A machine is a CPU model with its features and its kind of counter.",
        [
            Exhibit(_described(visit, standings), actions=[] if visit.static or len(keys) < 2 else hide),
            Exhibit(replace(table, notes=[*table.notes, *pager.notes])),
        ],
        choices=[
            Choice("operation", "Operation", options, operation, lambda each: visit.url(operation=each))
        ],
        search=True,
        pager=pager,
        pinned={"runs": pin(runs), "machines": ",".join(keys)},
        year=max(run.created.year for run in runs),
        context={"more": [] if visit.static else more},
    )


def _fastest(standing: Standing, measure: Measure, search: str) -> dict[tuple[str, str], Contender]:
    """Each back end with its best toolchain, in the machine's usual unit."""
    operations = KEM_OPERATIONS if set(measure) <= set(KEM_OPERATIONS) else measure
    found = [e for e in entries.newest(standing.entries, operations) if e.parts(measure)]
    units = [entry.unit(measure) or "" for entry in found]
    unit = max(sorted(set(units)), key=units.count, default="")
    best: dict[tuple[str, str], Contender] = {}
    for entry in sorted(found, key=lambda entry: (entry.time(measure) is None, entry.time(measure))):
        if entry.unit(measure) == unit and entries.matches(search, *entry.key[:2]):
            best.setdefault(entry.key[:2], entry)
    return best


def _side_by_side(
    visit: Visit,
    standings: Sequence[Standing],
    fastest: Sequence[dict[tuple[str, str], Contender]],
    builds: Sequence[tuple[str, str]],
    measure: Measure,
) -> Table:
    columns = [Column("Variant"), Column("Back end")]
    facts: dict[str, str] = {}
    for standing, best in zip(standings, fastest, strict=True):
        name = visit.library.machine_names[standing.machine.key]
        unit = next((entry.unit(measure) for entry in best.values()), None) or ""
        columns += [Column("Median", name, unit, numeric=True), Column("Checks", name)]
        for label, text in standing.facts([best[key] for key in builds if key in best], unit):
            facts[label] = f"{facts[label]} | {text}" if label in facts else text
    rows = []
    for key in builds:
        found = [best.get(key) for best in fastest]
        row = [next(entry for entry in found if entry).names[0], Cell(key[1])]
        for entry in found:
            row += [_median(entry, measure), entry.checks] if entry else [cells.MISSING, Cell()]
        rows.append(row)
    title = f"{entries.title(measure)}, with each back end's fastest toolchain"
    return Table(title, columns, [Section(rows)], [APART], list(facts.items()), "side-by-side")


def _median(entry: Contender, measure: Measure) -> Cell:
    notes = (f"Built with {entry.key.toolchain}.", *entry.names[1].notes)
    return replace(entry.cell(measure), notes=notes)


def _described(visit: Visit, standings: Sequence[Standing]) -> Table:
    def row(standing: Standing) -> list[Cell]:
        machine, newest = standing.machine, standing.runs[0]
        board = links.url("/leaderboard", machine=machine.key)
        return [
            Cell(visit.library.machine_names[machine.key], link=board),
            Cell(", ".join(filter(None, [machine.microarchitecture, machine.architecture]))),
            Cell(newest.counter),
            Cell(wording.run(newest), link=links.run(newest.id)),
        ]

    columns = [*map(Column, ("Machine", "Architecture", "Counter", "Newest run"))]
    return Table("Machines", columns, [Section(list(map(row, standings)))], name="machines")


ROUTES = [Route("/machines", machines, ("machines", "runs", "operation", "q", "page"), "Machines")]

"""The front page: what is fastest on which machine, and what became of the papers' claims."""

from dataclasses import replace

from kembench_dashboard import cells, entries, links, papers
from kembench_dashboard.entries import EXCHANGE, KEM_OPERATIONS, Contender
from kembench_dashboard.library import Standing, pin
from kembench_dashboard.page import Exhibit, Page, Route, Visit
from kembench_results.tables import Cell, Column, Section, Table

MAX_MACHINES = 4
MAX_CARDS = 6
PER_LEVEL = 3
RULE = (
    f"Ranked by encaps + decaps, each variant with its fastest build: the first {PER_LEVEL} of each level, "
    "and the fastest without a caveat. The key is the public one."
)


def home(visit: Visit) -> Page:
    library = visit.library
    pinned = library.runs(visit.get("runs"))
    machines = list(dict.fromkeys(run.machine for run in pinned)) or list(library.machines)
    if not machines:
        return Page("No results yet", "empty.html")
    standings = [library.standing(key, pinned) for key in machines[:MAX_MACHINES]]
    tables = [_fastest(each, library.machine_names[each.machine.key]) for each in standings]
    boards = {
        table.name: links.url(
            "/leaderboard", machine=each.machine.key, runs=pin(each.runs) if pinned else None
        )
        for table, each in zip(tables, standings, strict=True)
    }
    runs = [run for each in standings for run in each.runs]
    return Page(
        "Key encapsulation, measured",
        "home.html",
        "Cycle counts of key encapsulation mechanisms, each checked before it is timed.",
        [Exhibit(table) for table in tables if table.rows],
        pinned={"runs": pin(runs)},
        year=max(run.created.year for run in runs),
        context={
            # The verdicts follow the newest runs, so a pinned page leaves them to the papers' own links.
            "cards": [] if pinned else [papers.card(library, n) for n in papers.names(library)[:MAX_CARDS]],
            "boards": boards,
            "more_machines": len(machines) - len(standings),
        },
    )


def _fastest(standing: Standing, name: str) -> Table:
    timed = [
        entry
        for entry in entries.newest(standing.entries, KEM_OPERATIONS)
        if entry.facts.kind == "kem" and entry.time(EXCHANGE) is not None
    ]
    units = [entry.unit(EXCHANGE) or "" for entry in timed]
    unit = max(sorted(set(units)), key=units.count, default="")
    levels: dict[int, dict[str, Contender]] = {}
    for entry in sorted(timed, key=lambda entry: entry.time(EXCHANGE) or 0):
        if entry.unit(EXCHANGE) == unit:
            levels.setdefault(entry.facts.level or 0, {}).setdefault(entry.key.variant, entry)
    measures = [EXCHANGE, *((operation,) for operation in KEM_OPERATIONS)]

    def row(entry: Contender, first: bool) -> list[Cell]:
        name, backend, toolchain = entry.names
        facts = entry.facts
        security = Cell(", ".join(filter(None, [facts.security, "with a caveat" if facts.caveat else ""])))
        total, *times = map(entry.cell, measures)
        answer = [name, backend, replace(total, strong=first), security]
        return [*answer, *times, cells.number(entry.traffic), toolchain, entry.checks]

    sections, shown = [], []
    for level in sorted(levels, key=lambda level: (not level, level)):
        ranked = list(levels[level].values())
        plain = [entry for entry in ranked if not entry.facts.caveat][:1]
        best = list(dict.fromkeys(ranked[:PER_LEVEL] + plain))
        title = Cell(f"NIST level {level}" if level else "No NIST level")
        sections.append(Section([row(entry, entry is best[0]) for entry in best], title))
        shown += best
    total, *times = (Column(entries.title(measure), unit=unit, numeric=True) for measure in measures)
    columns = [
        *map(Column, ("Variant", "Back end")),
        total,
        Column("Claimed security", wraps=True),
        *times,
        Column("Key + ciphertext", unit="bytes", numeric=True),
        Column("Toolchain"),
        cells.CHECKS,
    ]
    facts = standing.facts(shown, unit)
    return Table(
        f"Fastest on {name}", columns, sections, [RULE], facts, f"fastest-{standing.machine.key}", "Level"
    )


ROUTES = [Route("/", home, ("runs",))]

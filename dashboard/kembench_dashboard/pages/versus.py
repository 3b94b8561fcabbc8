"""Two or more variants, head to head on one machine."""

from collections.abc import Callable, Sequence

from kembench_dashboard import cells, entries, fields, links, wording
from kembench_dashboard.cached_store import BoardResults, pin
from kembench_dashboard.entries import EXCHANGE, KEM_OPERATIONS, BuildRow
from kembench_dashboard.page import Choice, Link, Page, PageRequest, PageTable, Route, Static
from kembench_results.errors import UsageError, unknown
from kembench_results.store import NotFound
from kembench_results.tables import Cell, Column, Section, Table
from kembench_results.tables.cells import OTHER_WORK

MAX_VARIANTS, USUAL_VARIANTS = 8, 3
MEASURES = [*((operation,) for operation in KEM_OPERATIONS), EXCHANGE]
RULE = (
    "Each variant has its fastest build for encaps + decaps that does the same work as the others, if it has "
    "one. A change is against the first variant's build as it was measured in that same run."
)
DESCRIPTION: dict[str, Callable[[BuildRow], Cell]] = {
    "Status": lambda entry: cells.status(entry.scheme),
    "Security": lambda entry: Cell(entry.facts.security),
    "NIST level": lambda entry: cells.number(entry.facts.level or None),
    "Implementation": fields.IMPLEMENTATION.cell,
    "Toolchain": lambda entry: entry.names[2],
    "Vector code": fields.VECTOR_CODE.cell,
    "Key checks": fields.KEY_CHECKS.cell,
    cells.CONSTANT_TIME.title: fields.timing_leak(KEM_OPERATIONS).cell,
    "Checks": lambda entry: entry.checks,
}
SIZES: dict[str, Callable[[BuildRow], int | None]] = {
    "Public key": lambda entry: entry.facts.pk,
    "Ciphertext": lambda entry: entry.facts.ct,
    "Key + ciphertext": lambda entry: entry.traffic,
    "Secret key": lambda entry: entry.facts.sk,
}


def versus(request: PageRequest) -> Page:
    cached = request.cached
    pinned = cached.runs(request.get("runs"))
    keys = cached.keys(cached.runs(request.kept("runs")))
    if not keys:
        return Page("Head to head", "empty.html")
    names = list(dict.fromkeys(filter(None, [*request.get("variants").split(","), request.get("add")])))
    if len(names) > MAX_VARIANTS:
        raise UsageError(f"at most {MAX_VARIANTS} variants fit side by side")
    measured = {variant.name: variant.machines for variant in cached.variants}
    for name in set(names) - set(measured):
        raise NotFound(str(unknown("variant", name, measured)))
    fullest = [key for key in keys if all(cached.boards[key].newest.machine in measured[n] for n in names)]
    key = cached.choose(request.get("machine"), keys if request.get("machine") else fullest or keys)
    standing = cached.standing(key, pinned)
    best = fastest(standing)
    names = names or _usual(best)
    chosen = _alike(standing, [best[name] for name in names if name in best])
    units = entries.units_of(chosen, EXCHANGE)
    unit = request.one_of("unit", units, next(iter(units)))
    chosen = [converted for entry in chosen if (converted := entry.in_unit(unit, KEM_OPERATIONS))]
    if not chosen:
        return Page("Head to head", "empty.html", f"None of these KEMs has figures on {cached.names[key]}.")
    listed = ",".join(names)

    def address(**changes: links.Value) -> str:
        return request.url(**{"variants": listed, "add": None, **changes})

    others = {name: name for name in sorted(best.keys() - set(names), key=wording.natural)}
    machines = {each: cached.names[each] for each in dict.fromkeys([*fullest, key])}
    runs = request.kept("runs")
    choices = [
        Choice(
            "machine",
            "Machine",
            machines,
            key,
            lambda k: address(machine=k, runs=runs, unit=None),
            links_only=True,
        )
    ]
    choices.append(Choice("unit", "Unit", units, unit, lambda each: address(unit=each)))
    if len(names) < MAX_VARIANTS:
        choices.append(Choice("add", "Add a variant", {"": "choose one", **others}, ""))
    removals = [Link(name, address(variants=",".join(n for n in names if n != name))) for name in names]
    absent = [f"{name} has no figures on this machine." for name in names if name not in best]
    return Page(
        " against ".join(filter(None, [names[0], ", ".join(names[1:])])),
        "versus.html",
        " ".join([f"On {cached.names[key]}.", *absent]),
        [PageTable(_table(request, standing, chosen))],
        choices=choices,
        carried={"variants": listed},
        pinned={"variants": listed, "add": None, "machine": key, "runs": pin(standing.runs)},
        year=standing.runs[0].created.year,
        context={
            "removals": removals if len(names) > 1 and request.offers("variants") else [],
            "chosen": chosen,
        },
    )


def fastest(standing: BoardResults) -> dict[str, BuildRow]:
    """Returns each KEM's fastest build, those that can be recommended first. One that leaks comes last."""
    timed = [e for e in standing.entries if e.facts.kind == "kem" and e.time(EXCHANGE) is not None]
    unit = entries.usual_unit(timed, EXCHANGE)
    best: dict[str, BuildRow] = {}
    for entry in sorted(
        timed, key=lambda entry: (entry.leaks, entry.scratch, entry.tier, entry.time(EXCHANGE))
    ):
        if entry.unit(EXCHANGE) == unit:
            best.setdefault(entry.key.variant, entry)
    return best


def _alike(standing: BoardResults, fastest: list[BuildRow]) -> list[BuildRow]:
    """Returns builds of the same variants that all check keys or all do not, if the board has such."""
    if len({entry.facts.validates_inputs for entry in fastest}) < 2:
        return fastest

    def best(like: BuildRow, checking: bool) -> BuildRow | None:
        own = (e.checked if checking else e for e in standing.entries if e.key.variant == like.key.variant)
        timed = [
            entry
            for entry in filter(None, own)
            if entry.time(EXCHANGE) is not None
            and (entry.facts.validates_inputs, entry.leaks) == (checking, like.leaks)
            and entry.unit(EXCHANGE) == like.unit(EXCHANGE)
        ]
        return min(timed, key=lambda entry: entry.time(EXCHANGE) or 0, default=None)

    checking = all(entry.checked for entry in fastest)
    found = [best(entry, checking) for entry in fastest]
    return list(filter(None, found)) if all(found) else fastest


def _usual(best: dict[str, BuildRow]) -> list[str]:
    """Returns the first current schemes at the level of the very first."""
    found: dict[str, str] = {}
    for name, entry in best.items():
        current = not (found and (entry.scheme.superseded or entry.scratch))
        if current and entry.facts.level == next(iter(best.values())).facts.level:
            found.setdefault(entry.scheme.name, name)
    return list(found.values())[:USUAL_VARIANTS]


def _table(request: PageRequest, standing: BoardResults, chosen: Sequence[BuildRow]) -> Table:
    first, unit = chosen[0], chosen[0].unit(EXCHANGE) or ""

    def change(entry: BuildRow, measure: entries.Measure) -> Cell:
        if entry is first:
            return Cell()
        if entry.work(measure) != first.work(measure):
            return OTHER_WORK
        return request.cached.change(entry, first.key, measure)

    def section(title: str, rows: dict[str, list[Cell]]) -> Section:
        return Section([[Cell(name), *row] for name, row in rows.items()], Cell(title))

    sections = [
        section(f"Median time ({unit})", {entries.title(m): [e.cell(m) for e in chosen] for m in MEASURES}),
        section(
            f"Change against {first.key.variant}",
            {entries.title(m): [change(e, m) for e in chosen] for m in MEASURES},
        ),
        section("Size (bytes)", {n: [cells.number(read(e)) for e in chosen] for n, read in SIZES.items()}),
        section("Scheme and build", {name: list(map(read, chosen)) for name, read in DESCRIPTION.items()}),
    ]
    if len(chosen) == 1:
        del sections[1]
    columns = [Column("Figure"), *(Column(entry.key.variant, numeric=True) for entry in chosen)]
    caveats = [f"{entry.key.variant}: {note}" for entry in chosen for note in entry.names[0].notes]
    return Table("Head to head", columns, sections, [*caveats, RULE], standing.facts(chosen, unit), "versus")


STATIC = Static(omits=["variants", "unit"], downloads=False)
ROUTES = [
    Route("/versus", versus, ("variants", "add", "machine", "runs", "unit"), "Head to head", static=STATIC)
]

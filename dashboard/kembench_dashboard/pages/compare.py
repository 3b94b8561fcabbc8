"""Two runs, row by row. They are divided only on one board, and the table says that they are."""

from collections import Counter
from typing import NamedTuple

from kembench_dashboard import cells, entries, wording
from kembench_dashboard.entries import Contender
from kembench_dashboard.library import Library, newest_first
from kembench_dashboard.page import Choice, Exhibit, Page, Pager, Route, Visit
from kembench_results.store import RunInfo
from kembench_results.tables import Cell, Column, Section, Table

PAGE_ROWS = 100
LISTED_RUNS = 30
APART = "These runs come from different machines or senders, so their figures are never divided."


class _Pair(NamedTuple):
    operation: str
    base: Contender | None
    head: Contender | None
    change: Cell
    verdict: Cell


def compare(visit: Visit) -> Page:
    library = visit.library
    recent = library.current("recent runs", lambda: library.store.runs(limit=LISTED_RUNS))
    head = library.run(visit.get("head")) if visit.get("head") else next(iter(recent), None)
    base = library.run(visit.get("base")) if visit.get("base") else head and previous(library, head)
    base = base or next((run for run in recent if head and run.id != head.id), None)
    if head is None or base is None:
        return Page("Two runs compared", "empty.html", "A comparison needs two runs.")

    divided = base.board == head.board
    pairs = [
        pair
        for pair in _pairs(library, base, head, divided)
        if (entry := pair.head or pair.base) and entries.matches(visit.get("q"), *entry.key[:2])
    ]
    both = [pair for pair in pairs if pair.base and pair.head]
    moved = sorted((pair for pair in both if pair.verdict.tone in ("good", "bad")), key=_size, reverse=True)
    groups = {"changed": moved} if divided else {}
    groups["both"] = both
    if not visit.static:  # There it would repeat the two runs' own pages.
        groups["one"] = [pair for pair in pairs if not (pair.base and pair.head)]
    labels = {"changed": "Changed", "both": "In both runs", "one": "In one run only"}
    show = visit.one_of("show", labels)
    if show not in groups:  # The form keeps "changed" when a run of another machine is chosen.
        show = next((name for name, own in groups.items() if own), "both")
    pager = Pager.of(visit, len(groups[show]), PAGE_ROWS)
    notes = [cells.ACROSS_RUNS if divided else APART, *pager.notes]
    table = _table(labels[show], groups[show][pager.part], base, head, notes, library.names)

    runs = {
        run.short_id: ", ".join(filter(None, [wording.run(run), run.suite, wording.short_machine(run)]))
        for run in newest_first([*recent, base, head])
    }
    pinned = {"base": base.short_id, "head": head.short_id}
    return Page(
        "Two runs compared",
        "compare.html",
        _answer(both, divided),
        [Exhibit(table, searched=True)],
        choices=[
            Choice(
                "show",
                "Rows",
                {name: f"{labels[name].lower()} ({len(own):,})" for name, own in groups.items()},
                show,
                lambda name: visit.url(show=name, **pinned),
            ),
            Choice("base", "Base", runs, base.short_id),
            Choice("head", "Head", runs, head.short_id),
        ],
        search=True,
        pager=pager,
        pinned=pinned,
        year=max(base.created, head.created).year,
        context={"base": base, "head": head},
    )


def previous(library: Library, run: RunInfo) -> RunInfo | None:
    """The run before this one on its board; of the same suite, if it has one and there is such a run."""
    for suite in dict.fromkeys([run.suite, None]):
        earlier = library.store.runs(board=run.board, suite=suite, until=run.created, limit=2)
        if found := [other for other in earlier if other.id != run.id]:
            return found[0]
    return None


def _pairs(library: Library, base: RunInfo, head: RunInfo, divided: bool) -> list[_Pair]:
    """On one machine the toolchains must match; between two, only where a back end has several."""

    def rows(run: RunInfo) -> dict[tuple[str, ...], Contender]:
        own = library.entries(run.id).values()
        builds = Counter(entry.key[:2] for entry in own)
        return {
            (*entry.key[: 3 if divided or builds[entry.key[:2]] > 1 else 2], operation): entry
            for entry in own
            for operation in entry.results
        }

    before, after = rows(base), rows(head)
    pairs = []
    for key in after | before:
        old, new, operation = before.get(key), after.get(key), key[-1]
        judged = (
            cells.moved(new.results[operation], old.results[operation]) if old and new else (Cell(), Cell())
        )
        pairs.append(_Pair(operation, old, new, *judged))
    return pairs


def _size(pair: _Pair) -> float:
    """A build that broke or was mended comes before any change in time."""
    return float("inf") if pair.change.value is None else abs(pair.change.value)


def _answer(pairs: list[_Pair], divided: bool) -> str:
    shared = wording.count(len(pairs), "row")
    if not pairs:
        return "No row is in both runs."
    if not divided:
        return f"The runs come from different machines or senders, and share {shared}."
    counts = Counter(pair.verdict.text for pair in pairs if pair.verdict.tone in ("good", "bad"))
    found = ", ".join(f"{number:,} {verdict}" for verdict, number in sorted(counts.items()))
    noisy = sum(pair.change.mark == "noisy" for pair in pairs)
    doubt = f" Too noisy to judge: {noisy:,}." if noisy else ""
    return f"Of {shared} in both runs: {found or 'no change beats the noise'}.{doubt}"


def _table(
    title: str, pairs: list[_Pair], base: RunInfo, head: RunInfo, notes: list[str], names: dict[str, str]
) -> Table:
    divided = base.board == head.board
    columns = [*map(Column, ("Variant", "Back end", "Operation"))]
    for role, run in (("Base", base), ("Head", head)):
        side = f"{role}: {names[run.board]}, run {run.short_id[:6]} of {wording.day(run.created)}"
        columns += [Column("Median", side, numeric=True), Column("Unit", side), Column("Checks", side)]
    if divided:
        columns += [Column("Change", numeric=True), Column("Verdict")]

    def figures(entry: Contender | None, operation: str) -> list[Cell]:
        if entry is None:
            return [cells.MISSING, Cell(), Cell()]
        return [entry.cell((operation,)), Cell(entry.results[operation].unit, tone="muted"), entry.checks]

    rows = []
    for pair in pairs:
        sides = [entry for entry in (pair.base, pair.head) if entry]
        toolchains = " against ".join(dict.fromkeys(entry.key.toolchain for entry in sides))
        backend = Cell(f"{sides[0].key.backend}, {toolchains}")
        times = [*figures(pair.base, pair.operation), *figures(pair.head, pair.operation)]
        judged = [pair.change, pair.verdict] if divided else []
        rows.append([sides[-1].names[0], backend, Cell(pair.operation), *times, *judged])
    facts = [
        ("CPU", " against ".join(dict.fromkeys(map(wording.machine, (base, head))))),
        ("Counter", " against ".join(dict.fromkeys((base.counter, head.counter)))),
        ("Run", f"base {wording.run(base)}; head {wording.run(head)}"),
    ]
    return Table(title, columns, [Section(rows)], notes, facts, "comparison")


ROUTES = [Route("/compare", compare, ("base", "head", "show", "q", "page"), "Compare")]

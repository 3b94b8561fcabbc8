"""Two runs, row by row. They are divided only on one board, and the table says that they are."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from kembench_dashboard import cells, entries, wording
from kembench_dashboard.cached_store import CachedStore, newest_first
from kembench_dashboard.page import Choice, Page, Pager, PageRequest, PageTable, Route, Static
from kembench_results.store import RunInfo, Timing
from kembench_results.tables import Cell, Column, Section, Table

PAGE_ROWS = 100
LISTED_RUNS, SEARCHED_RUNS = 30, 8
APART = "These runs come from different machines or senders, so their figures are never divided."


class _Pair(NamedTuple):
    either: Timing
    base: Timing | None
    head: Timing | None
    move: cells.Move


def compare(request: PageRequest) -> Page:
    cached = request.cached
    recent = cached.current("recent runs", lambda: cached.store.runs(limit=LISTED_RUNS))
    head = cached.run(request.get("head")) if request.get("head") else _usual_head(cached, recent)
    base = cached.run(request.get("base")) if request.get("base") else head and previous(cached, head)
    if head and not base:
        others = (run for run in recent if run.id != head.id)
        base = cached.store.first_overlapping(head, recent) or next(others, None)
    if head is None or base is None:
        return Page("Two runs compared", "empty.html", "A comparison needs two runs.")

    divided = base.board == head.board
    pairs = _pairs(cached, base, head, request.get("q"))
    both = [pair for pair in pairs if pair.base and pair.head]
    moved = sorted((pair for pair in both if pair.move.counts), key=_size, reverse=True)
    groups = {"changed": moved} if divided else {}
    groups["both"] = both
    groups["one"] = [pair for pair in pairs if not (pair.base and pair.head)]
    labels = {"changed": "Changed", "both": "In both runs", "one": "In one run only"}
    show = request.one_of("show", labels)
    if show not in groups:  # The form keeps "changed" when a run of another machine is chosen.
        show = next((name for name, own in groups.items() if own and request.offers("show", name)), "both")
    pager = Pager.of(request, len(groups[show]), PAGE_ROWS)
    notes = [cells.ACROSS_RUNS if divided else APART, *pager.notes]
    table = _table(labels[show], groups[show][pager.part], base, head, notes, cached)

    runs = {
        run.short_id: ", ".join(filter(None, [wording.run(run), run.suite, wording.short_machine(run)]))
        for run in newest_first([*recent, base, head])
    }
    pinned = {"base": base.short_id, "head": head.short_id}
    return Page(
        "Two runs compared",
        "compare.html",
        _answer(both, divided),
        [PageTable(table, searched=True)],
        choices=[
            Choice(
                "show",
                "Rows",
                {name: f"{labels[name].lower()} ({len(own):,})" for name, own in groups.items()},
                show,
                lambda name: request.url(show=name, **pinned),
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


def _usual_head(cached: CachedStore, recent: list[RunInfo]) -> RunInfo | None:
    """Returns the newest run that has an earlier one to be compared with, or else the newest."""
    return next(
        (run for run in recent[:SEARCHED_RUNS] if previous(cached, run)), recent[0] if recent else None
    )


def previous(cached: CachedStore, run: RunInfo) -> RunInfo | None:
    """Returns the last earlier run of its board that shares a row with this one, if possible of its suite."""
    for suite in dict.fromkeys([run.suite, None]):
        earlier = cached.store.runs(board=run.board, suite=suite, until=run.created, limit=SEARCHED_RUNS)
        if found := cached.store.first_overlapping(run, earlier):
            return found
    return None


def _pairs(cached: CachedStore, base: RunInfo, head: RunInfo, search: str) -> list[_Pair]:
    """Pairs the rows of two runs. Between machines, toolchains must match only where there are several."""

    def rows(run: RunInfo) -> dict[tuple[str, ...], Timing]:
        own = cached.large(("timings", run.id), lambda: cached.store.timings(run), lambda t: len(t) // 2)
        # The working tree's build stands for those of other revisions.
        builds: dict[tuple[str, str], dict[str, list[Timing]]] = defaultdict(dict)
        for timing in sorted(own, key=lambda timing: not timing.revision):
            build = builds[timing.variant, timing.backend].setdefault(timing.toolchain, [])
            if build and build[0].build != timing.build:
                build.clear()
            build.append(timing)
        return {
            (*names, toolchain if base.board == head.board or len(each) > 1 else "", timing.operation): timing
            for names, each in builds.items()
            if entries.matches(search, *names)
            for toolchain, build in each.items()
            for timing in build
        }

    before, after = rows(base), rows(head)
    sides = ((before.get(key), after.get(key), either) for key, either in (after | before).items())
    return [
        _Pair(new or either, old, new, cells.move(new, old) if old and new else cells.Move())
        for old, new, either in sides
    ]


def _size(pair: _Pair) -> float:
    """Returns how large a change is. A build that broke or was mended comes before any change in time."""
    return abs(pair.move.ratio.value - 1) if pair.move.ratio else float("inf")


def _answer(pairs: list[_Pair], divided: bool) -> str:
    shared = wording.count(len(pairs), "row")
    if not pairs:
        return "No row is in both runs."
    if not divided:
        return f"The runs come from different machines or senders, and share {shared}."
    counts = Counter(pair.move.verdict for pair in pairs if pair.move.counts)
    found = ", ".join(f"{number:,} {verdict}" for verdict, number in sorted(counts.items()))
    noisy = sum(pair.move.ratio.noisy for pair in pairs if pair.move.ratio)
    doubt = f" Too noisy to judge: {noisy:,}." if noisy else ""
    return f"Of {shared} in both runs: {found or 'no change beats the noise'}.{doubt}"


def _table(
    title: str, pairs: list[_Pair], base: RunInfo, head: RunInfo, notes: list[str], cached: CachedStore
) -> Table:
    divided = base.board == head.board
    columns = [*map(Column, ("Variant", "Back end", "Operation"))]
    for role, run in (("Base", base), ("Head", head)):
        side = f"{role}: {cached.names[run.board]}, run {run.short_id[:6]} of {wording.day(run.created)}"
        columns += [Column("Median", side, numeric=True), Column("Unit", side), Column("Checks", side)]
        columns.append(replace(cells.CONSTANT_TIME, group=side))
    if divided:
        columns += [Column("Change", numeric=True), Column("Verdict")]

    variants: dict[tuple[str, str], Cell] = {}
    for run in (base, head):
        if shown := {pair.either.variant for pair in pairs if pair.either.run == run.id}:
            for name, variant in cached.store.described(run, shown).items():
                variants[run.id, name] = cells.variant(name, variant.security, variant.caveat)
    checks: dict[tuple[str, int], Cell] = {}

    def figures(timing: Timing | None) -> list[Cell]:
        if timing is None:
            return [cells.MISSING, Cell(), Cell(), Cell()]
        if (build := (timing.run, timing.build)) not in checks:
            checks[build] = cells.checks(timing.checks.items(), cells.evidence(timing))
        return [
            cells.time([timing]),
            Cell(timing.unit, tone="muted"),
            checks[build],
            cells.timing_leak([timing]),
        ]

    rows = []
    for either, old, new, move in pairs:
        toolchains = " against ".join(dict.fromkeys(side.toolchain for side in (old, new) if side))
        names = variants[either.run, either.variant], Cell(f"{either.backend}, {toolchains}")
        judged = move.cells() if divided else ()
        rows.append([*names, Cell(either.operation), *figures(old), *figures(new), *judged])
    facts = [
        ("CPU", " against ".join(dict.fromkeys(map(wording.machine, (base, head))))),
        ("Counter", " against ".join(dict.fromkeys((base.counter, head.counter)))),
        ("Run", f"base {wording.run(base)}; head {wording.run(head)}"),
    ]
    return Table(title, columns, [Section(rows)], notes, facts, "comparison")


# The rows of one run only would repeat that run's own page.
STATIC = Static(omits=["show=one"])
ROUTES = [Route("/compare", compare, ("base", "head", "show", "q", "page"), "Compare", static=STATIC)]

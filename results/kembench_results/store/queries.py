"""Questions about stored runs. Each costs about the same however long the history is."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any, Literal

import sqlalchemy as sa

from kembench_results.errors import UsageError, unknown
from kembench_results.format.model import Method, Sizes, Variant
from kembench_results.format.runfile import SHORT_ID
from kembench_results.store import blobs, identity, ranking
from kembench_results.store.database import Database
from kembench_results.store.ranking import Ranking
from kembench_results.store.records import (
    Board,
    MachineInfo,
    NotFound,
    Retraction,
    RunInfo,
    StoredResult,
    Timing,
    TooHeavy,
    VariantInfo,
)
from kembench_results.store.references import ID_PREFIX, MIN_PREFIX
from kembench_results.store.schema import builds, featured, machines, results, runs, state, variants

LIGHT_RESULTS = 3000
MAX_OFFSET = 2**31 - 1
SHOWN = runs.c.retracted.is_(None)
NEWEST, FOUNDED = results.c.newest == sa.true(), results.c.founded == sa.true()
NEWEST_FIRST = (results.c.created.desc(), results.c.run.desc())

_DESCRIBED = ("title", "kind", "level", "security", "caveat")
_description = attrgetter("variant", "origin", "known_answers", "sizes", "baseline", *_DESCRIBED)
_RENAMED = {
    "run": runs.c.id,
    "packed_checks": builds.c.checks,
    "packed_launch_medians": results.c.launch_medians,
    "packed_sketch": results.c.sketch,
}
_COLUMNS = {**variants.c, **builds.c, **runs.c, **results.c, **_RENAMED}
_BUILT = results.join(builds, (builds.c.run == results.c.run) & (builds.c.position == results.c.build))
PLACES = sa.select(results.c.run, results.c.position)
_PICKED = sa.table("picked", sa.column("run"), sa.column("position"))
RESULTS = (
    sa.select(*(_COLUMNS[name] for name in StoredResult._fields if name not in StoredResult._field_defaults))
    .select_from(_PICKED)
    .join(results, (_PICKED.c.run == results.c.run) & (_PICKED.c.position == results.c.position))
    .join(builds, _BUILT.onclause)
    .join(runs, runs.c.number == results.c.run)
    .join(variants, (variants.c.run == results.c.run) & (variants.c.name == results.c.variant))
)
TIMINGS = (
    sa.select(*(_COLUMNS[name] for name in Timing._fields[2:]))
    .select_from(_BUILT)
    .where(results.c.run == sa.bindparam("number"))
    .order_by(results.c.position)
)
# Statements that most pages need are made once, since making one takes longer than to run it.
_TIMED = (
    sa.select(results.c.board, results.c.variant, builds.c.packed_upstream)
    .select_from(_BUILT)
    .where(FOUNDED, results.c.operation.startswith("decaps"), results.c.median.is_not(None))
    .distinct()
    .subquery()
)
# Of each board. All the back ends of one project count as one implementation of a KEM.
IMPLEMENTATIONS = sa.select(_TIMED.c.board, sa.func.count()).group_by(_TIMED.c.board)
_SERIES = sa.select(results.c.series)
SHARED_ROW = _SERIES.where(
    results.c.run == sa.bindparam("one"),
    results.c.series.in_(_SERIES.where(results.c.run == sa.bindparam("other"))),
).limit(1)
GENERATION = sa.select(state.c.generation)
ANY_WORKER = sa.text("SELECT 1 FROM queue.machines LIMIT 1")
_WITHIN = runs.c.id.between(sa.bindparam("low"), sa.bindparam("high"))
ANY_WITHIN = sa.select(runs).where(_WITHIN).order_by(runs.c.id).limit(4)
SHOWN_WITHIN = ANY_WITHIN.where(SHOWN)


def matching(table: sa.Table, **wanted: str | None) -> list[sa.ColumnElement[bool]]:
    """Returns a condition for each value but None. Text that no database can hold matches nothing."""
    return [
        sa.false() if re.search("[\0\ud800-\udfff]", value) else table.c[name] == value
        for name, value in wanted.items()
        if value is not None
    ]


def _history(
    variant: str, board: str, operation: str | None, until: datetime | None
) -> list[sa.ColumnElement[bool]]:
    wanted = matching(results, variant=variant, board=board, operation=operation)
    return [*wanted, results.c.created <= until] if until else wanted


class Queries:
    """Reads the database. Retracted runs are left out unless a method says otherwise."""

    def __init__(self, database: Database, catalog: Mapping[str, Variant], light: bool) -> None:
        self.database, self.catalog, self.light = database, catalog, light

    def _refuse_if(self, heavy: bool) -> None:
        if heavy and self.light:
            raise TooHeavy

    def _rows(self, query: sa.Executable, **parameters: object) -> list[Any]:
        return self.database.rows(query, parameters)

    def generation(self) -> int:
        """Rises whenever a run is added, retracted, reinstated or featured: a key for caches."""
        return int(self._rows(GENERATION)[0].generation)

    def info(self, reference: str | None = None, *, retracted: bool = False) -> RunInfo:
        """The run whose id starts with `reference`; for None or `latest`, the one stored last."""
        if reference is None or reference == "latest":
            query = sa.select(runs) if retracted else sa.select(runs).where(SHOWN)
            if rows := self._rows(query.order_by(runs.c.number.desc()).limit(1)):
                return _run_info(rows[0])
            raise NotFound("no run is stored yet; make one with `kembench run`, or use `kembench import`")
        prefix = reference.lower()
        if not ID_PREFIX.fullmatch(prefix):
            raise NotFound(
                f"{reference[:200]!r} is not a run's id: give {MIN_PREFIX} or more of its hex digits"
            )
        ends = {"low": prefix.ljust(64, "0"), "high": prefix.ljust(64, "f")}
        rows = self._rows(ANY_WITHIN if retracted else SHOWN_WITHIN, **ends)
        if len(rows) > 1:
            listed = ", ".join(row.id[: max(SHORT_ID, len(prefix) + 4)] for row in rows)
            raise UsageError(f"several runs start with {prefix}: {listed}")
        if rows:
            return _run_info(rows[0])
        if self._rows(ANY_WITHIN, **ends):
            raise NotFound(f"run {prefix[:SHORT_ID]} was retracted")
        raise NotFound(f"no stored run starts with {prefix}; `kembench runs` lists them")

    def runs(
        self,
        *,
        machine: str | None = None,
        suite: str | None = None,
        origin: str | None = None,
        sender: str | None = None,
        board: str | None = None,
        numbers: Collection[int] | None = None,
        until: datetime | None = None,
        retracted: bool = False,
        order: Literal["created", "stored"] = "created",
        limit: int | None = 100,
        offset: int = 0,
    ) -> list[RunInfo]:
        """Returns the runs that match, newest first. With `retracted`, those are listed too."""
        wanted = matching(runs, machine=machine, suite=suite, origin=origin, sender=sender, board=board)
        query = sa.select(runs).where(*wanted, sa.true() if retracted else SHOWN)
        if numbers is not None:
            query = query.where(runs.c.number.in_(numbers))
        if until:
            query = query.where(runs.c.created <= until)
        if order == "created":
            query = query.order_by(runs.c.created.desc())
        query = query.order_by(runs.c.number.desc()).limit(limit).offset(min(offset, MAX_OFFSET))
        return [_run_info(row) for row in self._rows(query)]

    def count_runs(self) -> int:
        return int(self._rows(sa.select(sa.func.count()).select_from(runs).where(SHOWN))[0][0])

    def boards(self) -> list[Board]:
        """Returns the boards: the featured first, by their implementations, and then the rest by age."""
        counts = sa.select(runs.c.board, sa.func.count(), sa.func.min(runs.c.number)).where(SHOWN)
        stored = {key: (count, first) for key, count, first in self._rows(counts.group_by(runs.c.board))}
        widths = dict(self._rows(IMPLEMENTATIONS))
        architectures = {row.key: row.architecture for row in self._rows(sa.select(machines))}
        chosen = {None, *self.featured()}
        found = [
            Board(
                run.board, run.sender in chosen and run.origin != "synthetic", stored[run.board][0], kind, run
            )
            for run in self._first_runs((runs.c.board,), ())
            if run.board in stored and (kind := architectures.get(run.machine))
        ]

        def trust(board: Board) -> tuple[object, ...]:
            origin = board.newest.origin
            place = -widths.get(board.key, 0) if board.featured else stored[board.key][1]
            return not board.featured, origin == "synthetic", origin == "imported", place

        return sorted(found, key=trust)

    def has_fleet(self) -> bool:
        return self.database.is_postgresql and bool(self._rows(ANY_WORKER))

    def featured(self) -> list[str]:
        return [row.sender for row in self._rows(sa.select(featured).order_by(featured.c.sender))]

    def _first_runs(self, each: Sequence[Any], order: Sequence[Any], *among: Any) -> list[RunInfo]:
        """Returns the first run of `each` group, by `order` and then by date. The newest comes first."""
        recent = (runs.c.dated.desc(), runs.c.number.desc())
        rank = sa.func.row_number().over(partition_by=each, order_by=(*order, *recent))
        ranked = sa.select(runs.c.number, rank.label("rank")).where(SHOWN, *among).subquery()
        first = sa.select(ranked.c.number).where(ranked.c.rank == 1)
        query = sa.select(runs).where(runs.c.number.in_(first)).order_by(*recent)
        return [_run_info(row) for row in self._rows(query)]

    def suite_runs(self, suite: str | None = None) -> list[RunInfo]:
        """For each board in turn, the run that speaks for each suite: its newest that was not interrupted."""
        among = (runs.c.suite.is_not(None), *matching(runs, suite=suite))
        found = self._first_runs((runs.c.suite, runs.c.board), (runs.c.interrupted,), *among)
        return [run for board in self.boards() for run in found if run.board == board.key]

    def runs_holding(self, names: Collection[str], limit: int) -> list[RunInfo]:
        """Returns the runs that hold the best-founded results of the most of these variants."""
        held = sa.func.count(results.c.variant.distinct())
        query = sa.select(results.c.run).where(FOUNDED, results.c.variant.in_(names)).group_by(results.c.run)
        found = self._rows(query.order_by(held.desc(), results.c.run.desc()).limit(limit))
        return self.runs(numbers=[row.run for row in found])

    def ranking(
        self, board: str | None = None, names: Collection[str] = (), among: Sequence[RunInfo] = ()
    ) -> Ranking:
        """Returns the best-founded result of each build: of all runs, or of those that it is `among`."""
        wanted = matching(results, board=board)
        wanted += [sa.or_(*(matching(results, variant=name)[0] for name in names))] if names else []
        if among:
            named = results.c.run.in_([run.number for run in among])
            return ranking.settle(self._results(ranking.leaders("founded", named, *wanted)))
        found = self._results(PLACES.where(*wanted, FOUNDED | NEWEST))
        return ranking.settle([r for r in found if r.founded], [r for r in found if not r.founded])

    def file(self, reference: str | None = None, *, retracted: bool = False) -> bytes:
        """The run's file, gzipped."""
        return b"".join(self.file_pieces(self.info(reference, retracted=retracted)))

    def file_pieces(self, run: RunInfo) -> Iterator[bytes]:
        """Yields the run's gzipped file a piece at a time. No connection is held between pieces."""
        for start in range(0, run.file_bytes, blobs.PIECE_BYTES):
            yield self.database.ask(partial(blobs.read, run=run.number, start=start))

    def machines(self) -> list[MachineInfo]:
        """Returns the kinds of machine, the one with the newest run first."""
        described = {row.key: row for row in self._rows(sa.select(machines))}
        boards: dict[str, list[Board]] = {}
        for board in self.boards():
            boards.setdefault(board.newest.machine, []).append(board)
        found = []
        for key in boards.keys() & described.keys():
            first, fixed = boards[key][0].newest, described[key]
            last = max((board.newest for board in boards[key]), key=lambda run: (run.dated, run.number))
            named = {name: getattr(first, name) for name in ("microarchitecture", "label", "origin", "unit")}
            fields = fixed._asdict() | named | {"newest_run": last.id, "last_seen": last.created}
            found.append((last.dated, fields.pop("newest"), MachineInfo(**fields)))
        return [machine for *_, machine in sorted(found, key=lambda each: each[:2], reverse=True)]

    def machine(self, key: str) -> MachineInfo:
        known = {machine.key: machine for machine in self.machines()}
        if key not in known:
            raise NotFound(str(unknown("machine", key[:200], known)))
        return known[key]

    def variants(self, *, machine: str | None = None, name: str | None = None) -> list[VariantInfo]:
        """Returns the variants that have results, by name."""
        seen = (
            sa.select(results.c.run, results.c.variant, results.c.backend, results.c.machine, results.c.board)
            .where(NEWEST, *matching(results, machine=machine, variant=name))
            .distinct()
            .subquery()
        )
        query = (
            sa.select(variants, seen.c.backend, seen.c.machine, seen.c.board)
            .join(seen, (seen.c.run == variants.c.run) & (seen.c.variant == variants.c.name))
            .join(runs, runs.c.number == variants.c.run)
            # Without this, PostgreSQL reads the variants of every run.
            .where(variants.c.run.in_({row.run for row in self._rows(sa.select(seen.c.run).distinct())}))
            .order_by(runs.c.dated.desc(), runs.c.number.desc())
        )
        places = {board.key: place for place, board in enumerate(self.boards())}
        by_name: dict[str, list[Any]] = {}
        for row in sorted(self._rows(query), key=lambda row: places.get(row.board, len(places))):
            by_name.setdefault(row.name, []).append(row)
        return [
            VariantInfo(
                name=name,
                **{key: getattr(described, key) for key in (*_DESCRIBED, "sizes", "baseline")},
                implements=implements,
                backends=sorted({row.backend for row in rows}),
                machines=sorted({row.machine for row in rows}),
            )
            for name, rows in sorted(by_name.items())
            for implements in [
                "" if name in self.catalog else identity.implemented(_variant(rows[0]), self.catalog)
            ]
            for described in [self.catalog.get(implements or name) or _variant(rows[0])]
        ]

    def variant(self, name: str) -> VariantInfo:
        if found := self.variants(name=name):
            return found[0]
        raise NotFound(str(unknown("variant", name[:200], (each.name for each in self.variants()))))

    def results(
        self,
        *,
        run: str | None = None,
        newest: bool = False,
        machine: str | None = None,
        variant: str | None = None,
        backend: str | None = None,
        toolchain: str | None = None,
        operation: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[StoredResult]:
        """Returns the results that match: the newest run's first, each in its run's order.

        With `newest`, only the newest result of each series: one board, variant, back end,
        toolchain and operation. Those may come from different runs, so do not divide them unawares.
        """
        wanted = {
            "machine": machine,
            "variant": variant,
            "backend": backend,
            "toolchain": toolchain,
            "operation": operation,
        }
        page = PLACES.where(*matching(results, **wanted))
        if run is not None:
            page = page.where(results.c.run == self.info(run).number)
        elif not newest and not self._rows(page.where(NEWEST).limit(1)):
            return []  # spares a scan of the whole history
        if newest:
            page = page.where(NEWEST)
        if limit is not None or offset:
            page = page.order_by(*NEWEST_FIRST, results.c.position)
            page = page.limit(limit).offset(min(offset, MAX_OFFSET))
        return self._results(page)

    def contents(self, run: RunInfo) -> list[Any]:
        """Returns the build, variant, back end, operation and status of each of a run's rows."""
        self._refuse_if(run.rows > LIGHT_RESULTS)
        columns = (results.c[name] for name in ("build", "variant", "backend", "operation", "status"))
        return self._rows(sa.select(*columns).where(results.c.run == run.number).order_by(results.c.position))

    def timings(self, run: RunInfo) -> list[Timing]:
        """Returns a run's medians in its order, in a third of the time that its `results` take."""
        self._refuse_if(run.rows > LIGHT_RESULTS)
        rows = self._rows(TIMINGS, number=run.number)
        return [Timing(run.id, run.board, *row) for row in rows]

    def described(self, run: RunInfo, names: Collection[str]) -> dict[str, Variant]:
        """Some of a run's variants, as its `results` describe them."""
        rows = self._rows(sa.select(variants).where(variants.c.run == run.number, variants.c.name.in_(names)))
        return {
            row.name: identity.described(row.name, _variant(row), self.catalog, run.origin).variant
            for row in rows
        }

    def history(
        self,
        variant: str,
        board: str,
        operation: str | None = None,
        until: datetime | None = None,
        runs: int = 50,
    ) -> list[StoredResult]:
        """A variant's results in the newest `runs` runs that have any on that board, oldest first."""
        wanted = _history(variant, board, operation, until)
        recent = sa.select(results.c.created, results.c.run).where(*wanted).distinct()
        chosen = sa.tuple_(results.c.created, results.c.run).in_(recent.order_by(*NEWEST_FIRST).limit(runs))
        return self._results(PLACES.where(*wanted, chosen), order=(results.c.created, results.c.run))

    def over_commits(
        self, variant: str, board: str, operation: str, until: datetime | None = None, limit: int = 600
    ) -> list[StoredResult]:
        """Returns a variant's results at its project's newest commits, without edits and pull requests."""
        page = PLACES.where(*_history(variant, board, operation, until), results.c.committed.is_not(None))
        return self._results(page.order_by(results.c.committed.desc(), *NEWEST_FIRST).limit(limit))

    def build_names(self) -> list[tuple[str, str, str]]:
        """Returns the board, variant and back end of each build that a board shows."""
        query = sa.select(results.c.board, results.c.variant, results.c.backend).where(FOUNDED).distinct()
        return sorted(map(tuple, self._rows(query)))

    def first_overlapping(self, run: RunInfo, candidates: Iterable[RunInfo]) -> RunInfo | None:
        """Returns the first candidate, other than the run itself, that has a row in common with it."""
        others = (other for other in candidates if other.id != run.id)
        return next((one for one in others if self._rows(SHARED_ROW, one=one.number, other=run.number)), None)

    def _results(self, page: Any, order: tuple[Any, ...] = NEWEST_FIRST) -> list[StoredResult]:
        """Returns the results at the places that `page` selects, as the catalog describes them."""
        # Picked first and joined after, whatever the planner knows about the tables.
        query = RESULTS.add_cte(page.cte(_PICKED.name).prefix_with("MATERIALIZED"))
        changes: dict[object, dict[str, Any]] = {}
        found = []
        query = query.order_by(*order, results.c.position)
        rows = self._rows(query.limit(LIGHT_RESULTS + 1) if self.light else query)
        self._refuse_if(len(rows) > LIGHT_RESULTS)
        for row in rows:
            result = StoredResult(*row)
            if (key := _description(result)) not in changes:
                fields = identity.described(
                    result.variant, _variant(result), self.catalog, result.origin
                )._asdict()
                said = fields.pop("variant")
                fields |= {name: getattr(said, name) for name in _DESCRIBED} | dict(said.sizes or {})
                changes[key] = {n: v for n, v in fields.items() if v != getattr(result, n)}
            found.append(result._replace(**changes[key]) if changes[key] else result)
        return found


@lru_cache(maxsize=256)
def _method(text: str) -> Method:
    return Method.model_validate_json(text)


def _run_info(row: Any) -> RunInfo:
    fields = row._asdict()
    time, by, reason = (fields.pop(name) for name in ("retracted", "retracted_by", "retraction_reason"))
    fields["units"] = tuple(fields["units"].split())
    fields["method"] = _method(fields["method"])
    return RunInfo(**fields, retraction=time and Retraction(time, by, reason))


def _variant(row: Any) -> Variant:
    sizes = None if row.pk is None else Sizes(pk=row.pk, sk=row.sk, ct=row.ct, ss=row.ss)
    said = {name: getattr(row, name) for name in (*_DESCRIBED, "baseline", "known_answers")}
    return Variant(sizes=sizes, **said)

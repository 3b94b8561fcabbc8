"""Questions about stored runs. Each costs about the same however long the history is."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal

import sqlalchemy as sa

from kembench_results.errors import UsageError, unknown
from kembench_results.format.model import Method, Sizes
from kembench_results.format.runfile import SHORT_ID
from kembench_results.store import blobs
from kembench_results.store.database import Database
from kembench_results.store.records import (
    MachineInfo,
    NotFound,
    Retraction,
    RunInfo,
    StoredResult,
    VariantInfo,
)
from kembench_results.store.schema import builds, latest, machines, results, runs, state, variants

MIN_PREFIX = 4
MAX_OFFSET = 2**31 - 1
SHOWN = runs.c.retracted.is_(None)
NEWEST_FIRST = (results.c.created.desc(), results.c.run.desc())

_RENAMED = {
    "run": runs.c.id,
    "packed_checks": builds.c.checks,
    "packed_launch_medians": results.c.launch_medians,
    "packed_sketch": results.c.sketch,
}
_COLUMNS = {**variants.c, **builds.c, **runs.c, **results.c, **_RENAMED}
RESULTS = (
    sa.select(*(_COLUMNS[name] for name in StoredResult._fields))
    .select_from(results)
    .join(runs, runs.c.number == results.c.run)
    .join(builds, (builds.c.run == results.c.run) & (builds.c.position == results.c.build))
    .join(variants, (variants.c.run == results.c.run) & (variants.c.name == results.c.variant))
)


def matching(table: sa.Table, **wanted: str | None) -> list[sa.ColumnElement[bool]]:
    """None matches everything. Text that no database can hold matches nothing."""
    return [
        sa.false() if re.search("[\0\ud800-\udfff]", value) else table.c[name] == value
        for name, value in wanted.items()
        if value is not None
    ]


class Queries:
    """Retracted runs are left out unless a method says otherwise."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def _rows(self, query: sa.Executable) -> list[Any]:
        with self.database.reading() as connection:
            return list(connection.execute(query).all())

    def generation(self) -> int:
        """Rises whenever a run is added, retracted or reinstated: a key for caches."""
        return int(self._rows(sa.select(state.c.generation))[0].generation)

    def info(self, reference: str | None = None, *, retracted: bool = False) -> RunInfo:
        """The run whose id starts with `reference`; for None or `latest`, the one stored last."""
        query = sa.select(runs) if retracted else sa.select(runs).where(SHOWN)
        if reference is None or reference == "latest":
            if rows := self._rows(query.order_by(runs.c.number.desc()).limit(1)):
                return _run_info(rows[0])
            raise NotFound("no run is stored yet; make one with `kembench run`, or use `kembench import`")
        prefix = reference.lower()
        if not re.fullmatch(f"[0-9a-f]{{{MIN_PREFIX},64}}", prefix):
            raise NotFound(
                f"{reference[:200]!r} is not a run's id: give {MIN_PREFIX} or more of its hex digits"
            )
        within = runs.c.id.between(prefix.ljust(64, "0"), prefix.ljust(64, "f"))
        rows = self._rows(query.where(within).order_by(runs.c.id).limit(4))
        if len(rows) > 1:
            listed = ", ".join(row.id[: max(SHORT_ID, len(prefix) + 4)] for row in rows)
            raise UsageError(f"several runs start with {prefix}: {listed}")
        if rows:
            return _run_info(rows[0])
        if self._rows(sa.select(runs.c.number).where(within).limit(1)):
            raise NotFound(f"run {prefix[:SHORT_ID]} was retracted")
        raise NotFound(f"no stored run starts with {prefix}; `kembench runs` lists them")

    def runs(
        self,
        *,
        machine: str | None = None,
        suite: str | None = None,
        origin: str | None = None,
        sender: str | None = None,
        until: datetime | None = None,
        retracted: bool = False,
        order: Literal["created", "stored"] = "created",
        limit: int | None = 100,
        offset: int = 0,
    ) -> list[RunInfo]:
        """Newest first. With `retracted`, those are listed too."""
        wanted = matching(runs, machine=machine, suite=suite, origin=origin, sender=sender)
        query = sa.select(runs).where(*wanted, sa.true() if retracted else SHOWN)
        if until:
            query = query.where(runs.c.created <= until)
        if order == "created":
            query = query.order_by(runs.c.created.desc())
        query = query.order_by(runs.c.number.desc()).limit(limit).offset(min(offset, MAX_OFFSET))
        return [_run_info(row) for row in self._rows(query)]

    def count_runs(
        self,
        *,
        machine: str | None = None,
        suite: str | None = None,
        origin: str | None = None,
        sender: str | None = None,
    ) -> int:
        wanted = matching(runs, machine=machine, suite=suite, origin=origin, sender=sender)
        return int(self._rows(sa.select(sa.func.count()).select_from(runs).where(SHOWN, *wanted))[0][0])

    def suite_runs(self, suite: str | None = None) -> list[RunInfo]:
        """For each suite and machine, the run that speaks for it: the newest, and measured if any is."""
        order = (runs.c.origin != "measured", runs.c.created.desc(), runs.c.number.desc())
        rank = sa.func.row_number().over(partition_by=(runs.c.suite, runs.c.machine), order_by=order)
        ranked = (
            sa.select(runs.c.number, rank.label("rank"))
            .where(SHOWN, runs.c.suite.is_not(None), *matching(runs, suite=suite))
            .subquery()
        )
        first = sa.select(ranked.c.number).where(ranked.c.rank == 1)
        query = sa.select(runs).where(runs.c.number.in_(first)).order_by(*order)
        return [_run_info(row) for row in self._rows(query)]

    def suite_run(self, suite: str, machine: str | None = None) -> RunInfo | None:
        """The run that speaks for a suite, wherever none is named."""
        return next((run for run in self.suite_runs(suite) if machine in (None, run.machine)), None)

    def current_runs(self, machine: str | None = None, variant: str | None = None) -> list[str]:
        """The ids of the runs that hold the newest result of some series, newest first."""
        current = sa.select(latest.c.run).where(*matching(latest, machine=machine, variant=variant))
        query = sa.select(runs.c.id).where(runs.c.number.in_(current))
        return [row.id for row in self._rows(query.order_by(runs.c.created.desc(), runs.c.number.desc()))]

    def file(self, reference: str | None = None, *, retracted: bool = False) -> bytes:
        """The run's file, gzipped."""
        return b"".join(self.file_pieces(self.info(reference, retracted=retracted)))

    def file_pieces(self, run: RunInfo) -> Iterator[bytes]:
        """The same a piece at a time, for a server. No connection is held between pieces."""
        number = self._rows(sa.select(runs.c.number).where(runs.c.id == run.id))[0].number
        for start in range(0, run.file_bytes, blobs.PIECE_BYTES):
            with self.database.reading() as connection:
                piece = blobs.read(connection, number, start)
            yield piece

    def machines(self) -> list[MachineInfo]:
        """The one with the newest run first."""
        own = (column for column in machines.c if column.name != "newest")
        newest = (
            runs.c.id.label("newest_run"),
            runs.c.created.label("last_seen"),
            runs.c.label,
            runs.c.origin,
        )
        query = sa.select(*own, *newest, runs.c.units).join(runs)
        found = [
            row._asdict() for row in self._rows(query.order_by(runs.c.created.desc(), runs.c.number.desc()))
        ]
        return [MachineInfo(unit=fields.pop("units").split()[0], **fields) for fields in found]

    def machine(self, key: str) -> MachineInfo:
        known = {machine.key: machine for machine in self.machines()}
        if key not in known:
            raise NotFound(str(unknown("machine", key[:200], known)))
        return known[key]

    def variants(self, *, machine: str | None = None, name: str | None = None) -> list[VariantInfo]:
        """By name. A measured run's description wins over an import's, which says little."""
        seen = (
            sa.select(latest.c.run, latest.c.variant, latest.c.backend, latest.c.machine)
            .where(*matching(latest, machine=machine, variant=name))
            .distinct()
            .subquery()
        )
        query = (
            sa.select(variants, seen.c.backend, seen.c.machine)
            .join(seen, (seen.c.run == variants.c.run) & (seen.c.variant == variants.c.name))
            .join(runs, runs.c.number == variants.c.run)
            .order_by(runs.c.origin == "measured", runs.c.created, runs.c.number)
        )
        by_name: dict[str, list[Any]] = {}
        for row in self._rows(query):
            by_name.setdefault(row.name, []).append(row)
        return [_variant_info(rows) for _, rows in sorted(by_name.items())]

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
        """Newest run first, and in the run's own order within it.

        With `newest`, only the newest result of each series: one machine, origin, variant, back end,
        toolchain and operation. Those may come from different runs, so do not divide them unawares.
        """
        wanted = {
            "machine": machine,
            "variant": variant,
            "backend": backend,
            "toolchain": toolchain,
            "operation": operation,
        }
        table = latest if newest else results
        page = sa.select(table.c.run, table.c.position).where(*matching(table, **wanted))
        if run is not None:
            number = sa.select(runs.c.number).where(runs.c.id == self.info(run).id).scalar_subquery()
            page = page.where(table.c.run == number)
        elif not newest and not self._rows(
            sa.select(latest.c.run).where(*matching(latest, **wanted)).limit(1)
        ):
            return []  # spares a scan of the whole history
        if limit is not None or offset:
            page = page.order_by(table.c.created.desc(), table.c.run.desc(), table.c.position)
            page = page.limit(limit).offset(min(offset, MAX_OFFSET))
        return self._results(page)

    def history(
        self,
        variant: str,
        machine: str,
        *,
        backend: str | None = None,
        toolchain: str | None = None,
        operation: str | None = None,
        until: datetime | None = None,
        runs: int = 50,
    ) -> list[StoredResult]:
        """A variant's results in the newest `runs` runs that have any on that machine, oldest first."""
        wanted = matching(
            results,
            variant=variant,
            machine=machine,
            backend=backend,
            toolchain=toolchain,
            operation=operation,
        )
        if until:
            wanted.append(results.c.created <= until)
        recent = sa.select(results.c.created, results.c.run).where(*wanted).distinct()
        found = self._rows(recent.order_by(*NEWEST_FIRST).limit(runs))
        if not found:
            return []
        since = sa.tuple_(results.c.created, results.c.run) >= tuple(found[-1])
        page = sa.select(results.c.run, results.c.position).where(*wanted, since)
        return self._results(page, order=(results.c.created, results.c.run))

    def _results(self, page: Any, order: tuple[Any, ...] = NEWEST_FIRST) -> list[StoredResult]:
        """The rows are picked first and joined after, whatever the planner knows about the tables."""
        picked = page.cte("picked").prefix_with("MATERIALIZED")
        query = RESULTS.join(
            picked, (picked.c.run == results.c.run) & (picked.c.position == results.c.position)
        )
        return list(map(StoredResult._make, self._rows(query.order_by(*order, results.c.position))))


@lru_cache(maxsize=256)
def _method(text: str) -> Method:
    return Method.model_validate_json(text)


def _run_info(row: Any) -> RunInfo:
    fields = row._asdict()
    del fields["number"]
    time, by, reason = (fields.pop(name) for name in ("retracted", "retracted_by", "retraction_reason"))
    fields["units"] = tuple(fields["units"].split())
    fields["method"] = _method(fields["method"])
    return RunInfo(**fields, retraction=time and Retraction(time, by, reason))


def _variant_info(rows: list[Any]) -> VariantInfo:
    best = rows[-1]
    return VariantInfo(
        name=best.name,
        title=best.title,
        kind=best.kind,
        sizes=None if best.pk is None else Sizes(pk=best.pk, sk=best.sk, ct=best.ct, ss=best.ss),
        level=best.level,
        baseline=best.baseline,
        security=best.security,
        caveat=best.caveat,
        backends=sorted({row.backend for row in rows}),
        machines=sorted({row.machine for row in rows}),
    )

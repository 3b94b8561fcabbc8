"""Adds, loads and retracts runs."""

import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Self

import sqlalchemy as sa

from kembench_results import analysis
from kembench_results.analysis import Result, Statistics
from kembench_results.cache import Cache
from kembench_results.errors import unknown
from kembench_results.format import runfile
from kembench_results.format.model import Run, Variant, one_line
from kembench_results.format.runfile import SHORT_ID, RunFile
from kembench_results.store import blobs, derived, identity, outline
from kembench_results.store.database import Database
from kembench_results.store.queries import LIGHT_RESULTS, SHOWN, Queries
from kembench_results.store.records import LAUNCH_MEDIAN, NotFound, Retraction, RunInfo, read_figures
from kembench_results.store.references import is_own
from kembench_results.store.schema import FIGURES, featured, outlines, results, runs, state, variants
from kembench_results.store.tokens import Tokens
from kembench_results.tables.view import RunView

CACHE_BYTES = 24 << 20
BYTES_PER_RESULT, BYTES_PER_LAUNCH = 4000, 100
# Suites name variants in lower case.
_NAMES = sa.bindparam("names", expanding=True, type_=sa.Text)
_WANTED = variants.c.name.in_(_NAMES) | sa.func.lower(variants.c.name).in_(_NAMES)
_NAMED = results.c.variant.in_(
    sa.union_all(
        *(
            sa.select(column).where(variants.c.run == sa.bindparam("number"), _WANTED)
            for column in (variants.c.name, variants.c.baseline)
        )
    )
)


class Store(Queries):
    """The runs in a database: by default KEMBENCH_DATABASE_URL, or else SQLite under KEMBENCH_HOME.

    The descriptions in `catalog` replace those in the runs. A `light` store raises TooHeavy for what
    takes much memory, so that a server can do such work one job at a time. Threads may share a store.
    """

    def __init__(
        self,
        database: Database | str | sa.URL | None = None,
        *,
        catalog: Mapping[str, Variant] | None = None,
        light: bool = False,
    ) -> None:
        opened = database if isinstance(database, Database) else Database(database)
        super().__init__(opened, catalog or {}, light)
        self.tokens = Tokens(self.database)
        # A view is kept however large it is, or each request for it would make its own.
        self.views = Cache[tuple[RunView, int]](CACHE_BYTES, lambda kept: min(kept[1], CACHE_BYTES))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def add(
        self,
        file: RunFile,
        sender: str | None = None,
        *,
        received: datetime | None = None,
        retraction: Retraction | None = None,
    ) -> bool:
        """Stores the run whole or not at all. False, and no change, if it is there already."""
        known = sa.select(runs.c.number).where(runs.c.id == file.id)
        if self._rows(known):
            return False
        made = derived.derive(file.run)
        received = received or datetime.now(UTC)
        summary = {
            "id": file.id,
            "received": received,
            "sender": sender,
            "file_bytes": len(file.data),
            **derived.placed(made, sender, received),
            **_columns(retraction),
        }
        with self._changing() as connection:
            if connection.scalar(known):
                return False
            number = connection.execute(runs.insert().returning(runs.c.number), summary).scalar_one()
            blobs.write(connection, number, file.data)
            derived.insert(connection, number, made)
        return True

    def load(self, reference: str | None = None) -> RunFile:
        """A stored run with its samples. `reference` is as for `info`."""
        id = self.info(reference).id
        return runfile.parse(self.file(id), f"run {id[:SHORT_ID]}", room=runfile.STORED_ROOM)

    def view(
        self,
        reference: str | RunInfo | None = None,
        unit: str | None = None,
        names: Collection[str] | None = None,
    ) -> RunView:
        """A stored run with its figures and no samples, ready for tables. The last few are kept.

        Figures are stored in the run's best unit. Any other `unit` is slow, since it needs the file.
        With `names`, it has only the rows of those variants and of their baselines.
        """
        info = reference if isinstance(reference, RunInfo) else self.info(reference)
        other, some = None if unit == info.unit else unit, None if names is None else frozenset(names)
        return self.views.get((info.id, other, some), lambda: self._read_view(info, other, some))[0]

    def kept_view(self, run: RunInfo) -> RunView | None:
        """Returns the run's view if it is in memory already."""
        kept = self.views.peek((run.id, None, None))
        return kept[0] if kept else None

    def _read_view(
        self, info: RunInfo, unit: str | None, names: Collection[str] | None
    ) -> tuple[RunView, int]:
        self._refuse_if(bool(unit) or info.rows > LIGHT_RESULTS)
        columns = (
            results.c[name] for name in ("position", *FIGURES, "more_figures", "launch_medians", "sketch")
        )
        query = sa.select(*columns).where(results.c.run == info.number).order_by("position")
        rows = (
            self._rows(query)
            if names is None
            else self._rows(query.where(_NAMED), names=list(names), number=info.number)
        )
        found = self._rows(sa.select(outlines.c.data).where(outlines.c.run == info.number))
        if not found:
            raise NotFound(f"run {info.short_id} was retracted")
        text = zlib.decompress(found[0].data)
        launches = sum(len(row.launch_medians) for row in rows) // LAUNCH_MEDIAN.size
        size = 4 * len(text) + BYTES_PER_RESULT * len(rows) + BYTES_PER_LAUNCH * launches
        self._refuse_if(size > CACHE_BYTES)
        if unit:
            whole = _converted(self.load(info.id).run, unit)
            stored = [whole[row.position] for row in rows]
        else:
            stored = [(read_figures(each, more, medians), sketch) for _, *each, more, medians, sketch in rows]
        run = outline.unpack(text, (row.position for row in rows))
        run = identity.corrected(run, self.catalog)
        analysed = [
            Result(row, run.builds[row.build], each) for row, (each, _) in zip(run.rows, stored, strict=True)
        ]
        return RunView(run, info.id, analysed, [sketch for _, sketch in stored]), size

    def retract(self, reference: str, by: str, reason: str = "") -> None:
        """Hides a run from every query. Its file stays, and the first retraction stands."""
        info = self.info(reference, retracted=True)
        change = runs.update().where(runs.c.id == info.id, SHOWN).returning(runs.c.number)
        with self._changing() as connection:
            retraction = Retraction(datetime.now(UTC), by, one_line(reason))
            if connection.scalar(change.values(_columns(retraction))):
                derived.remove(connection, info)

    def reinstate(self, reference: str) -> None:
        """Undoes a retraction."""
        id = self.info(reference, retracted=True).id
        change = runs.update().where(runs.c.id == id, ~SHOWN).returning(runs.c.number)
        made = derived.of_file(self.file(id, retracted=True), f"run {id[:SHORT_ID]}")
        with self._changing() as connection:
            if number := connection.scalar(change.values(_columns(None))):
                derived.insert(connection, number, made)

    def feature(self, sender: str, wanted: bool = True) -> None:
        """Puts a sender's machines on the front page, or takes them off."""
        known = {token.name for token in self.tokens.all()} | {b.newest.sender or "" for b in self.boards()}
        if sender not in known - {""}:
            raise NotFound(str(unknown("sender", sender[:200], known - {""})))
        with self._changing() as connection:
            connection.execute(featured.delete().where(featured.c.sender == sender))
            if wanted:
                connection.execute(featured.insert(), {"sender": sender})

    @contextmanager
    def _changing(self) -> Iterator[sa.Connection]:
        with self.database.writing() as connection:
            connection.execute(state.update().values(generation=state.c.generation + 1))
            yield connection


def _converted(run: Run, unit: str) -> list[tuple[Statistics, bytes]]:
    analysed = analysis.analyse(run, unit)
    return list(zip((result.figures for result in analysed), outline.sketches(run, analysed), strict=True))


def _columns(retraction: Retraction | None) -> dict[str, object]:
    return {
        "retracted": retraction and retraction.time,
        "retracted_by": retraction and retraction.by,
        "retraction_reason": retraction and retraction.reason,
    }


def own_runs(store: Store, suite: str | None = None) -> Iterator[RunInfo]:
    """Yields the runs that nobody sent and that did not come with kembench, the last stored first."""
    for run in store.runs(suite=suite, order="stored", limit=None):
        if is_own(run.id, run.sender, run.file_bytes):
            yield run

"""Adds, loads and retracts runs."""

import os
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, cast

import sqlalchemy as sa

from kembench_results import analysis
from kembench_results.analysis import Result, Statistics
from kembench_results.cache import Cache
from kembench_results.errors import unknown
from kembench_results.format import runfile
from kembench_results.format.model import one_line
from kembench_results.format.runfile import SHORT_ID, RunFile
from kembench_results.settings import shipped
from kembench_results.store import blobs, derived, identity, outline
from kembench_results.store.database import Database
from kembench_results.store.queries import SHOWN, Queries
from kembench_results.store.records import NotFound, Retraction, RunInfo, read_figures
from kembench_results.store.schema import FIGURES, featured, outlines, results, runs, state, variants
from kembench_results.store.tokens import Tokens
from kembench_results.tables.view import RunView

T = TypeVar("T")

CACHE_BYTES = 24 << 20
BYTES_PER_RESULT, BYTES_PER_LAUNCH = 4000, 100


class Prepared(NamedTuple):
    """A run that another process has parsed and analysed."""

    id: str
    data: bytes
    derived: derived.Derived


def _here(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


class Store(Queries):
    """The runs at `url`: by default KEMBENCH_DATABASE_URL, or else SQLite under KEMBENCH_HOME.

    Threads may share one. Whatever parses a stored file goes through `apart`, which a server replaces.
    """

    def __init__(self, url: str | sa.URL | None = None) -> None:
        super().__init__(Database(url))
        self.tokens = Tokens(self.database)
        self.apart: Callable[..., Any] = _here
        # A view is kept however large it is, or each request for it would make its own.
        self.views = Cache[tuple[RunView, int]](CACHE_BYTES, lambda kept: min(kept[1], CACHE_BYTES))
        # Held while a file is parsed or a large run is read, so that memory holds only one such at a time.
        self.parsing: AbstractContextManager[object] = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def add(
        self,
        file: RunFile | Prepared,
        sender: str | None = None,
        *,
        received: datetime | None = None,
        retraction: Retraction | None = None,
    ) -> bool:
        """Stores the run whole or not at all. False, and no change, if it is there already."""
        known = sa.select(runs.c.number).where(runs.c.id == file.id)
        if self._rows(known):
            return False
        made = file.derived if isinstance(file, Prepared) else derived.derive(file.run)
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
        return runfile.parse(self.file(id), f"run {id[:SHORT_ID]}", stored=True)

    def view(self, reference: str | RunInfo | None = None, unit: str | None = None) -> RunView:
        """A stored run with its figures and no samples, ready for tables. The last few are kept.

        Figures are stored in the run's best unit. Any other `unit` is slow, since it needs the file.
        """
        info = reference if isinstance(reference, RunInfo) else self.info(reference)
        other = None if unit == info.unit else unit
        if kept := self.views.peek((info.id, other)):
            return kept[0]
        # The lock comes first: a caller that holds it must never wait for a view that waits for it.
        with self.parsing if other or info.large else nullcontext():
            return self.views.get((info.id, other), lambda: self._read_view(info, other))[0]

    def kept_view(self, run: RunInfo) -> RunView | None:
        """Returns the run's view if it is in memory already."""
        kept = self.views.peek((run.id, None))
        return kept[0] if kept else None

    def _from_file(self, function: Callable[..., T], id: str, *arguments: object) -> T:
        with self.parsing:
            data = self.file(id, retracted=True)
            return cast(T, self.apart(function, data, f"run {id[:SHORT_ID]}", *arguments))

    def excerpt(self, run: RunInfo, names: Collection[str]) -> RunView:
        """A view of the rows of some variants and of their baselines, for a page that shows no more."""
        own = (variants.c.run == run.number) & variants.c.name.in_(names)
        wanted = results.c.variant.in_(names) | results.c.variant.in_(
            sa.select(variants.c.baseline).where(own)
        )
        return self._read_view(run, None, wanted)[0]

    def _read_view(
        self, info: RunInfo, unit: str | None, *some: sa.ColumnElement[bool]
    ) -> tuple[RunView, int]:
        columns = (
            results.c[name] for name in ("position", *FIGURES, "more_figures", "launch_medians", "sketch")
        )
        rows = self._rows(sa.select(*columns).where(results.c.run == info.number, *some).order_by("position"))
        found = self._rows(sa.select(outlines.c.data).where(outlines.c.run == info.number))
        if not found:
            raise NotFound(f"run {info.short_id} was retracted")
        if unit:
            stored = self._from_file(_converted, info.id, unit)
        else:
            stored = [
                (read_figures(each, more, launches), sketch) for _, *each, more, launches, sketch in rows
            ]
        run, size = outline.unpack(found[0].data, (row.position for row in rows))
        run = identity.corrected(run, self.catalog)
        analysed = [
            Result(row, run.builds[row.build], each) for row, (each, _) in zip(run.rows, stored, strict=True)
        ]
        view = RunView(run, info.id, analysed, [sketch for _, sketch in stored])
        launches = sum(len(figures.launch_medians) for figures, _ in stored)
        return view, 4 * size + BYTES_PER_RESULT * len(stored) + BYTES_PER_LAUNCH * launches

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
        made = self._from_file(derived.of_file, id)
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


def _converted(data: bytes, source: str, unit: str) -> list[tuple[Statistics, bytes]]:
    run = runfile.parse(data, source, stored=True).run
    analysed = analysis.analyse(run, unit)
    return list(zip((result.figures for result in analysed), outline.sketches(run, analysed), strict=True))


def _columns(retraction: Retraction | None) -> dict[str, object]:
    return {
        "retracted": retraction and retraction.time,
        "retracted_by": retraction and retraction.by,
        "retraction_reason": retraction and retraction.reason,
    }


def resolve(reference: str | Path | None = None, suite: str | None = None) -> RunFile:
    """The run that a command's RUN names: a file, the start of an id, or by default the user's own last.

    The default prefers a run that was made for `suite`. A file is read without touching the database.
    """
    if isinstance(reference, Path) or (reference and os.path.isfile(reference)):  # noqa: PTH113
        return runfile.read(Path(reference))
    if reference and not reference.isalnum():
        if os.path.exists(reference):  # noqa: PTH110
            return runfile.read(Path(reference))
        raise NotFound(f"{reference}: no such file")
    with Store() as store:
        if reference not in (None, "latest"):
            return store.load(reference)
        chosen = (suite and (_own_last(store, suite) or store.suite_run(suite))) or _own_last(store)
        return store.load(chosen.id if chosen else None)


def _own_last(store: Store, suite: str | None = None) -> RunInfo | None:
    """The last one stored that nobody sent and that did not come with kembench."""
    shipped_sizes = {path.stat().st_size: path for path in shipped("results/runs").rglob("*.json.gz")}
    for run in store.runs(suite=suite, order="stored", limit=None):
        twin = shipped_sizes.get(run.file_bytes)
        if run.sender is None and not (twin and runfile.identify(twin.read_bytes(), str(twin)) == run.id):
            return run
    return None

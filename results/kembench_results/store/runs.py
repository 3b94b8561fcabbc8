"""Adds, loads and retracts runs."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Self
from weakref import WeakValueDictionary

import sqlalchemy as sa

from kembench_results import analysis
from kembench_results.analysis import Figures, Result
from kembench_results.format import runfile
from kembench_results.format.model import one_line
from kembench_results.format.runfile import SHORT_ID, RunFile
from kembench_results.store import blobs, derived, outline
from kembench_results.store.database import Database
from kembench_results.store.queries import SHOWN, Queries
from kembench_results.store.records import NotFound, Retraction, read_figures, read_sketch
from kembench_results.store.schema import FIGURES, outlines, results, runs, state
from kembench_results.store.tokens import Tokens
from kembench_results.tables.view import RunView

CACHE_BYTES = 24 << 20
BYTES_PER_RESULT, BYTES_PER_LAUNCH = 4000, 100


class Store(Queries):
    """The runs at `url`: by default KEMBENCH_DATABASE_URL, or else SQLite under KEMBENCH_HOME.

    Threads may share one.
    """

    def __init__(self, url: str | None = None) -> None:
        super().__init__(Database(url))
        self.tokens = Tokens(self.database)
        self._kept: deque[tuple[RunView, int]] = deque()
        self._in_use: WeakValueDictionary[tuple[str, str], RunView] = WeakValueDictionary()
        self._viewing, self._keeping = threading.Lock(), threading.Lock()
        # Held while a file is parsed, so that memory has to hold only one such at a time.
        self.parsing = threading.RLock()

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
        run = file.run
        analysed = analysis.analyse(run)
        statuses = [result.figures.status for result in analysed]
        summary = {
            "id": file.id,
            "created": run.created,
            "received": received or datetime.now(UTC),
            "sender": sender,
            "origin": run.origin,
            "source": run.source,
            "machine": run.machine_key,
            "cpu": run.machine.cpu,
            "label": run.machine.label,
            "counter": run.counter.name,
            "units": " ".join(analysis.units(run)),
            "commit": run.environment.commit,
            "suite": run.suite and run.suite.name,
            "interrupted": run.interrupted,
            "rows": len(statuses),
            "noisy": statuses.count("noisy"),
            "failed": statuses.count("failed"),
            "file_bytes": len(file.data),
            "method": run.method.model_dump_json(),
            **_columns(retraction),
        }
        with self._changing() as connection:
            if connection.scalar(known):
                return False
            number = connection.execute(runs.insert().returning(runs.c.number), summary).scalar_one()
            blobs.write(connection, number, file.data)
            if not retraction:
                derived.insert(connection, number, run, analysed)
        return True

    def load(self, reference: str | None = None) -> RunFile:
        """A stored run with its samples. `reference` is as for `info`."""
        id = self.info(reference).id
        with self.parsing:
            return runfile.parse(self.file(id), f"run {id[:SHORT_ID]}", stored=True)

    def view(self, reference: str | None = None, unit: str | None = None) -> RunView:
        """A stored run with its figures and no samples, ready for tables. The last few are kept.

        Figures are stored in the run's best unit. Any other `unit` is slow, since it needs the file.
        """
        info = self.info(reference)
        key = info.id, unit or info.unit
        # One too large to keep is still shared among those who are using it.
        if view := self._in_use.get(key):
            return view
        with self._viewing if key[1] == info.unit else self.parsing:
            view = self._in_use.get(key)
            if view is None:
                view, size = self._read_view(info.id, None if key[1] == info.unit else unit)
                self._in_use[key] = view
                self._keep(view, size)
        return view

    def forget(self) -> None:
        """Lets go of the views that are kept."""
        with self._keeping:
            self._kept.clear()

    def _keep(self, view: RunView, size: int) -> None:
        with self._keeping:
            if size <= CACHE_BYTES:
                self._kept.append((view, size))
            while sum(size for _, size in self._kept) > CACHE_BYTES:
                self._kept.popleft()

    def _read_view(self, id: str, unit: str | None) -> tuple[RunView, int]:
        found = self._rows(sa.select(outlines).join(runs).where(runs.c.id == id))
        stored = found and (self._converted(id, unit) if unit else self._stored_figures(found[0].run))
        if not stored:
            raise NotFound(f"run {id[:SHORT_ID]} was retracted")
        run, size = outline.unpack(found[0].data)
        analysed = [
            Result(row, run.builds[row.build], each) for row, (each, _) in zip(run.rows, stored, strict=True)
        ]
        view = RunView(run, id, analysed, [read_sketch(sketch) for _, sketch in stored])
        launches = sum(len(figures.launch_medians) for figures, _ in stored)
        return view, 4 * size + BYTES_PER_RESULT * len(stored) + BYTES_PER_LAUNCH * launches

    def _stored_figures(self, number: int) -> list[tuple[Figures, bytes]]:
        columns = (results.c[name] for name in (*FIGURES, "launch_medians", "sketch"))
        rows = self._rows(sa.select(*columns).where(results.c.run == number).order_by(results.c.position))
        return [(read_figures(values, launches), sketch) for *values, launches, sketch in rows]

    def _converted(self, id: str, unit: str) -> list[tuple[Figures, bytes]]:
        run = self.load(id).run
        analysed = analysis.analyse(run, unit)
        return list(
            zip((result.figures for result in analysed), outline.sketches(run, analysed), strict=True)
        )

    def retract(self, reference: str, by: str, reason: str = "") -> None:
        """Hides a run from every query. Its file stays, and the first retraction stands."""
        info = self.info(reference, retracted=True)
        change = runs.update().where(runs.c.id == info.id, SHOWN).returning(runs.c.number)
        with self._changing() as connection:
            retraction = Retraction(datetime.now(UTC), by, one_line(reason))
            if number := connection.scalar(change.values(_columns(retraction))):
                derived.remove(connection, number, info.machine)

    def reinstate(self, reference: str) -> None:
        """Undoes a retraction."""
        id = self.info(reference, retracted=True).id
        change = runs.update().where(runs.c.id == id, ~SHOWN).returning(runs.c.number)
        with self.parsing:
            run = runfile.parse(self.file(id, retracted=True), f"run {id[:SHORT_ID]}", stored=True).run
            analysed = analysis.analyse(run)
            with self._changing() as connection:
                if number := connection.scalar(change.values(_columns(None))):
                    derived.insert(connection, number, run, analysed)

    @contextmanager
    def _changing(self) -> Iterator[sa.Connection]:
        with self.database.writing() as connection:
            connection.execute(state.update().values(generation=state.c.generation + 1))
            yield connection


def _columns(retraction: Retraction | None) -> dict[str, object]:
    return {
        "retracted": retraction and retraction.time,
        "retracted_by": retraction and retraction.by,
        "retraction_reason": retraction and retraction.reason,
    }


def resolve(reference: str | Path | None = None, suite: str | None = None) -> RunFile:
    """The run that a command's RUN names: a file, the start of an id, or by default the last stored.

    The default prefers a run that was made for `suite`. A file is read without touching the database.
    """
    if isinstance(reference, Path) or (reference and os.path.isfile(reference)):  # noqa: PTH113
        return runfile.read(Path(reference))
    if reference and not reference.isalnum():
        if os.path.exists(reference):  # noqa: PTH110
            return runfile.read(Path(reference))
        raise NotFound(f"{reference}: no such file")
    with Store() as store:
        if suite is None or reference not in (None, "latest"):
            return store.load(reference)
        for info in store.runs(suite=suite, order="stored", limit=1):
            return store.load(info.id)
        return store.load()

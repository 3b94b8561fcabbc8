"""Adds, loads and retracts runs."""

import os
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from kembench_results import analysis, runfile
from kembench_results.analysis import Result
from kembench_results.model import one_line
from kembench_results.runfile import SHORT_ID, RunFile
from kembench_results.store import derived, outline
from kembench_results.store.database import Database
from kembench_results.store.queries import SHOWN, Queries
from kembench_results.store.records import NotFound, Retraction
from kembench_results.store.schema import outlines, run_files, runs, state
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
        self._views: OrderedDict[str, tuple[RunView, int]] = OrderedDict()
        self._viewing = threading.Lock()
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
            connection.execute(run_files.insert(), {"run": number, "data": file.data})
            if not retraction:
                derived.insert(connection, number, run, analysed)
        return True

    def load(self, reference: str | None = None) -> RunFile:
        """A stored run with its samples. `reference` is as for `info`."""
        id = self.info(reference).id
        with self.parsing:
            return runfile.parse(self.file(id), f"run {id[:SHORT_ID]}", stored=True)

    def view(self, reference: str | None = None) -> RunView:
        """A stored run with its stored figures and no samples, ready for tables. The last few are kept."""
        id = self.info(reference).id
        with self._viewing:
            self._views[id] = entry = self._views.pop(id, None) or self._read_view(id)
            while sum(size for _, size in self._views.values()) > CACHE_BYTES:
                self._views.popitem(last=False)
        return entry[0]

    def _read_view(self, id: str) -> tuple[RunView, int]:
        found = self._rows(sa.select(outlines.c.data).join(runs).where(runs.c.id == id))
        stored = self.results(run=id)
        if not (found and stored):
            raise NotFound(f"run {id[:SHORT_ID]} was retracted")
        run, size = outline.unpack(found[0].data)
        results = [
            Result(row, run.builds[row.build], result.figures)
            for row, result in zip(run.rows, stored, strict=True)
        ]
        view = RunView(run, id, results, [result.sketch for result in stored])
        launches = sum(len(result.figures.launch_medians) for result in results)
        return view, 4 * size + BYTES_PER_RESULT * len(results) + BYTES_PER_LAUNCH * launches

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

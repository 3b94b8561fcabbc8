"""Moves run files in and out a piece at a time.

Sent whole, a file is copied two or three times on its way, and libpq never shrinks its buffers.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from kembench_results.store.schema import run_files

PIECE_BYTES = 256 << 10


def write(connection: sa.Connection, run: int, data: bytes) -> None:
    pieces = (data[start : start + PIECE_BYTES] for start in range(0, len(data), PIECE_BYTES))
    if len(data) <= 16 * PIECE_BYTES:
        connection.execute(run_files.insert(), {"run": run, "data": data})
    elif connection.dialect.name == "postgresql":
        connection.execute(sa.text("CREATE TEMPORARY TABLE pieces (n integer, data bytea) ON COMMIT DROP"))
        for n, piece in enumerate(pieces):
            connection.execute(sa.text("INSERT INTO pieces VALUES (:n, :data)"), {"n": n, "data": piece})
        joined = sa.text("(SELECT string_agg(data, '' ORDER BY n) FROM pieces)")
        connection.execute(run_files.insert().values(run=run, data=joined))
    else:
        connection.execute(run_files.insert().values(run=run, data=sa.func.zeroblob(len(data))))
        with _driver(connection) as driver, driver.blobopen(run_files.name, "data", run) as blob:
            blob.write(data)


def read(connection: sa.Connection, run: int, start: int) -> bytes:
    """The piece that begins at `start`. Through SQLAlchemy, PostgreSQL sends hex and SQLite loads it all."""
    with _driver(connection) as driver:
        if connection.dialect.name == "postgresql":
            query = "SELECT substr(data, %s, %s) FROM run_files WHERE run = %s"
            return bytes(driver.execute(query, (start + 1, PIECE_BYTES, run), binary=True).fetchone()[0])
        with driver.blobopen(run_files.name, "data", run, readonly=True) as blob:
            return bytes(blob[start : start + PIECE_BYTES])


@contextmanager
def _driver(connection: sa.Connection) -> Iterator[Any]:
    """The driver's own connection, with its errors raised as SQLAlchemy would."""
    try:
        yield connection.connection.driver_connection
    except connection.dialect.loaded_dbapi.Error as error:
        connection.invalidate()
        raise sa.exc.DBAPIError(None, None, error, connection_invalidated=True) from None

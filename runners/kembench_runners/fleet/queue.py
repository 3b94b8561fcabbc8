"""One connection to the fleet's queue: Procrastinate's job manager, and our two tables beside it.

Each machine has a queue and a lock of its own name, so its jobs run one at a time and in order.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, LiteralString, cast

import psycopg
from procrastinate import SyncPsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.manager import JobManager

from kembench_results.errors import UsageError
from kembench_results.format.model import one_line
from kembench_results.store import Database, DatabaseError

TASK = "kembench.measure"

# Both ends give up on a silent peer in about 25 s. That frees the name of a machine that lost power.
_SERVER_OPTIONS = (
    "-c search_path=queue -c tcp_keepalives_idle=10 -c tcp_keepalives_interval=5 -c tcp_keepalives_count=3"
)
_CLIENT_OPTIONS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}


class _Connector(SyncPsycopgConnector):
    """Runs every query on one connection, where a pool would hide its loss and the lock that went with it.

    The manager's methods for workers are coroutines, so these answer them too.
    """

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        super().__init__()
        self._connection = connection
        self.open(cast(Any, self))

    @contextmanager
    def connection(self) -> Iterator[psycopg.Connection[Any]]:
        yield self._connection

    async def execute_query_async(self, query: LiteralString, **arguments: Any) -> None:
        self.execute_query(query, **arguments)

    async def execute_query_one_async(self, query: LiteralString, **arguments: Any) -> dict[str, Any]:
        return self.execute_query_one(query, **arguments)


class Queue:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.sql = connection
        self.jobs = JobManager(_Connector(connection))

    def note(self, number: int, message: str, run: str | None = None) -> None:
        self.sql.execute(
            "INSERT INTO outcomes (job_id, run, message) VALUES (%s, %s, %s)"
            " ON CONFLICT (job_id) DO UPDATE SET run = excluded.run, message = excluded.message",
            (number, run, one_line(message)),
        )


def require_postgresql(database: Database) -> None:
    if not database.is_postgresql:
        raise UsageError("the fleet needs PostgreSQL; set KEMBENCH_DATABASE_URL")


@contextmanager
def connect(database: Database) -> Iterator[Queue]:
    """Connects without migrating. Statements commit at once, unless inside `queue.sql.transaction()`."""
    require_postgresql(database)
    address = database.url.translate_connect_args(username="user", database="dbname")
    options: dict[str, Any] = {**_CLIENT_OPTIONS, **address, **database.url.query}
    options["options"] = f"{options.get('options', '')} {_SERVER_OPTIONS}"
    try:
        with psycopg.connect(autocommit=True, **options) as connection:
            yield Queue(connection)
    except (psycopg.Error, ConnectorException) as error:
        cause = error.__cause__ if isinstance(error, ConnectorException) else error
        if isinstance(cause, psycopg.errors.UndefinedTable):
            raise DatabaseError(
                "this role sees no queue in the database; run `kembench worker grant` on the service"
            ) from None
        raise DatabaseError(f"cannot use the database {database}: {one_line(str(cause), 300)}") from None

"""Connections, transactions and migrations. Every fault of the database leaves here as a DatabaseError."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from kembench_results.errors import KembenchError
from kembench_results.settings import Settings
from kembench_results.store import derived, schema
from kembench_results.store.references import local_database

T = TypeVar("T")

MIGRATIONS = Path(__file__).parent / "migrations"
REVISIONS = sorted(path.name[1:5] for path in (MIGRATIONS / "versions").glob("r[0-9][0-9][0-9][0-9]_*.py"))
MIGRATION_LOCK = int.from_bytes(b"kembench")
CONNECT_SECONDS = 5
WAIT_SECONDS = 60
# Trying other orders takes PostgreSQL longer than a page's queries take to run.
JOIN_AS_WRITTEN = "SET join_collapse_limit = 1"
URL_FORMS = "postgresql://USER:PASSWORD@HOST:PORT/NAME or sqlite:///PATH"

# Alembic keeps the running migration in module globals.
_migrating = threading.Lock()


class DatabaseError(KembenchError):
    """The database cannot be reached or used. The message never holds the password."""


def parse_url(text: str) -> sa.URL:
    """Returns the URL. No error repeats `text`, since any part of a faulty one may be the password."""
    try:
        url = sa.make_url(text.strip())
    except (sa.exc.ArgumentError, ValueError):
        raise DatabaseError(f"KEMBENCH_DATABASE_URL must have the form {URL_FORMS}") from None
    backend = url.get_backend_name()
    if backend == "sqlite" and url.database not in (None, "", ":memory:") and not (url.host or url.username):
        return url.set(drivername="sqlite")
    if backend not in ("postgres", "postgresql"):
        raise DatabaseError(f"KEMBENCH_DATABASE_URL must have the form {URL_FORMS}")
    if text.count("@") > 1:
        raise DatabaseError("KEMBENCH_DATABASE_URL has more than one @; write %40 for one in the password")
    return url.set(drivername="postgresql+psycopg")


class Database:
    """Connects and migrates on first use, so that a service can start before its database does."""

    def __init__(self, url: str | sa.URL | None = None) -> None:
        settings = Settings()
        default = sa.URL.create("sqlite", database=str(local_database()))
        url = url or settings.database_url or default
        self.url = parse_url(url) if isinstance(url, str) else url
        self.is_postgresql = self.url.get_backend_name() == "postgresql"
        self._migrated = False
        # A host that vanishes sends no reset; without keepalives its clients would wait for hours.
        defaults = {
            "connect_timeout": CONNECT_SECONDS,
            "keepalives_idle": 30,
            "keepalives_interval": 10,
            "client_encoding": "utf8",
        }
        options = {name: value for name, value in defaults.items() if name not in self.url.query}
        options = options if self.is_postgresql else {"timeout": WAIT_SECONDS}
        binary = {"cursor_factory": _binary_cursor()} if self.is_postgresql else {}
        engine = partial(sa.create_engine, self.url, pool_timeout=WAIT_SECONDS, hide_parameters=True)
        try:
            self._engine = engine(connect_args=options, pool_pre_ping=self.is_postgresql)
            # A ping and a transaction would make four round trips of each query.
            self._quick = engine(
                connect_args=options | binary, isolation_level="AUTOCOMMIT", pool_size=10, max_overflow=0
            )
        except (sa.exc.ArgumentError, ValueError):
            raise DatabaseError(f"KEMBENCH_DATABASE_URL must have the form {URL_FORMS}") from None
        if self.is_postgresql:
            sa.event.listen(self._quick, "connect", lambda driver, _: driver.execute(JOIN_AS_WRITTEN))

    def __str__(self) -> str:
        if not self.is_postgresql:
            return str(self.url.database)
        url = self.url
        return str(sa.URL.create("postgresql", url.username, None, url.host, url.port, url.database))

    def close(self) -> None:
        self._engine.dispose()
        self._quick.dispose()

    def rows(self, query: sa.Executable, parameters: Mapping[str, object] | None = None) -> list[Any]:
        """The answer to one query that changes nothing."""
        return self.ask(lambda connection: list(connection.execute(query, parameters).all()))

    def ask(self, read: Callable[[sa.Connection], T]) -> T:
        """Returns the result of a function that makes one query and changes nothing."""
        self.migrate()
        with self._connection(self._quick) as connection:
            try:
                return read(connection)
            except sa.exc.DBAPIError as error:
                if not error.connection_invalidated:
                    raise
        # The database has restarted since this connection was made.
        with self._connection() as connection:
            return read(connection)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Gives a connection on which each statement sees the data as it is at that moment."""
        self.migrate()
        with self._connection() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction: all of it is committed, or none."""
        self.migrate()
        with self._transaction() as connection:
            yield connection

    def migrate(self) -> None:
        """Brings the schema up to date. Any number of processes may try at once."""
        if self._migrated:
            return
        with self._connection() as connection:
            current = self._is_current(connection)
        if not current:
            with _migrating, self._transaction() as connection:
                if self.is_postgresql:
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
                if not self._is_current(connection):
                    _upgrade(connection)
        self._migrated = True

    def _is_current(self, connection: sa.Connection) -> bool:
        if not sa.inspect(connection).has_table("alembic_version"):
            return False
        revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        if revision not in REVISIONS:
            raise DatabaseError(
                f"the database {self} has schema {revision}, and this version knows them up to "
                f"{REVISIONS[-1]}; upgrade kembench"
            )
        return bool(revision == REVISIONS[-1])

    @contextmanager
    def _connection(self, engine: sa.Engine | None = None) -> Iterator[sa.Connection]:
        if not (self.is_postgresql or self._migrated):
            try:
                Path(str(self)).parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise DatabaseError(f"cannot use the database {self}: {error.strerror}") from None
        try:
            with (engine or self._engine).connect() as connection:
                yield connection
        except sa.exc.TimeoutError:
            raise DatabaseError(f"cannot use the database {self}: all connections are busy") from None
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise DatabaseError(f"cannot use the database {self}: {cause}") from None

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with self._connection() as connection, connection.begin():
            if not self.is_postgresql:
                # Left to itself the driver begins late, after any reads and outside any DDL.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection


@cache
def _binary_cursor() -> type:
    """Returns a cursor for PostgreSQL's binary format, which spares printing and parsing each float."""
    from psycopg import Cursor, pq

    class BinaryCursor(Cursor[Any]):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)
            self.format = pq.Format.BINARY

    return BinaryCursor


def _upgrade(connection: sa.Connection) -> None:
    if connection.dialect.name == "sqlite" and not sa.inspect(connection).get_table_names():
        # Importing Alembic and replaying its steps would add half a second to a user's first run.
        schema.metadata.create_all(connection)
        connection.execute(schema.state.insert(), {"id": 1, "generation": 0})
        connection.exec_driver_sql("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
        connection.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (REVISIONS[-1],))
        return
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
    derived.rebuild(connection)

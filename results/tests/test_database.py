import socket
import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from procrastinate.schema import SchemaManager

from kembench_results.store import DatabaseError, Store, schema
from support.postgres import PASSWORD
from support.runs import synthetic_file

# Imports first and then waits, so that all reach the empty database together.
RACER = """
import sys, alembic.command
from kembench_results.store import Store
store = Store(sys.argv[1])
print("ready", flush=True)
sys.stdin.read()
store.tokens.create(sys.argv[2])
"""


def test_the_default_is_sqlite_under_the_home(tmp_path, monkeypatch):
    home = tmp_path / "not yet? 100%"
    monkeypatch.setenv("KEMBENCH_HOME", str(home))
    with Store() as store:
        store.add(synthetic_file())
    assert [path.name for path in home.iterdir()] == ["kembench.sqlite"]


def test_a_table_of_a_local_run_and_a_new_database_need_no_heavy_import():
    def imported(code):
        script = f"import sys; {code}; print(*{{'alembic', 'sqlalchemy'}} & sys.modules.keys())"
        return subprocess.check_output([sys.executable, "-c", script], text=True).split()

    assert imported("from kembench_results.store import Store; Store().runs()") == ["sqlalchemy"]
    files = [synthetic_file(seed, variants=["a"]) for seed in range(3)]
    with Store() as store:
        for file, sender in zip(files, (None, "lab", None), strict=True):
            store.add(file, sender)
        store.retract(files[2].id, "me")
    reads = f"print(resolve().id, resolve('{files[1].id[:6]}').id)"
    assert imported(f"from kembench_results.store import resolve; {reads}") == [files[0].id, files[1].id]


def test_the_migrations_make_the_schema(store):
    with store.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_several_processes_may_be_the_first(store, database_url):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    racers = [subprocess.Popen([sys.executable, "-c", RACER, database_url, name], **pipes) for name in "abc"]
    for racer in racers:
        with racer.stdout:
            racer.stdout.readline()
    for racer in racers:
        racer.stdin.close()
    assert [racer.wait() for racer in racers] == [0, 0, 0]
    assert sorted(token.name for token in store.tokens.all()) == ["a", "b", "c"]


def test_a_migration_that_fails_leaves_nothing(store, database_url):
    engine = sa.create_engine(store.database.url, poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE latest (x INTEGER)")
    with pytest.raises(DatabaseError, match="already exists"):
        store.runs()
    assert sa.inspect(engine).get_table_names() == ["latest"]


def test_a_newer_schema_is_left_alone(store, database_url):
    with store.database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with Store(database_url) as older, pytest.raises(DatabaseError, match=r"schema 9999.*upgrade kembench"):
        older.runs()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://me:hunter2@127.0.0.1:{port}/db", "Connection refused"),
        ("postgres://me@127.0.0.1:{port}/db?password=hunter2", "Connection refused"),
        ("postgresql://me:x@hunter2@127.0.0.1:{port}/db", "write %40"),
        ("postgresql://me:hunter2/db", "must have the form"),
        ("postgresql://me:hunter2@127.0.0.1:{port}/db?colour=red", "colour"),
        ("mysql://me:hunter2@127.0.0.1:{port}/db", "must have the form"),
        ("host=127.0.0.1 password=hunter2", "must have the form"),
        ("sqlite://", "must have the form"),
    ],
)
def test_a_database_out_of_reach_is_named_without_its_password(url, cause):
    with socket.socket() as deaf, pytest.raises(DatabaseError, match=cause) as caught:
        deaf.bind(("127.0.0.1", 0))
        Store(url.format(port=deaf.getsockname()[1])).runs()
    assert "hunter2" not in str(caught.value)


def test_a_query_outlives_the_loss_of_its_connection(cluster, postgres_url):
    name = postgres_url.rpartition("/")[2]
    with Store(postgres_url) as store:
        store.add(synthetic_file())
        assert store.count_runs() == 1
        cluster.execute(
            f"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = '{name}'"
        )
        assert store.count_runs() == 1


def test_a_wrong_password_is_not_repeated(postgres_url):
    with pytest.raises(DatabaseError, match="password authentication failed") as caught:
        Store(postgres_url.replace(PASSWORD, "hunter2")).runs()
    assert "hunter2" not in str(caught.value)


def test_a_file_that_is_no_database_is_left_as_it_is(home):
    (home / "kembench.sqlite").write_text("my notes " * 100)
    with Store() as store, pytest.raises(DatabaseError, match=r"kembench\.sqlite: file is not a database"):
        store.add(synthetic_file())
    assert (home / "kembench.sqlite").read_text() == "my notes " * 100


def test_the_queue_is_the_one_that_the_installed_procrastinate_expects(postgres_url):
    """If this fails after its pin has moved, add a revision that applies its newer migrations."""
    described = """
        SELECT table_name || ' ' || column_name || ' ' || udt_name || ' ' || is_nullable
            FROM information_schema.columns WHERE table_schema = :schema AND table_name LIKE 'procrastinate%'
        UNION SELECT proname || ' ' || pronargs FROM pg_proc
            WHERE pronamespace = CAST(:schema AS regnamespace)
        UNION SELECT indexname FROM pg_indexes WHERE schemaname = :schema AND tablename LIKE 'procrastinate%'
    """
    with Store(postgres_url) as store, store.database.writing() as connection:
        script = f"CREATE SCHEMA fresh; SET LOCAL search_path = fresh; {SchemaManager.get_schema()}"
        connection.exec_driver_sql(script, execution_options={"no_parameters": True})
        ours, fresh = (set(connection.scalars(sa.text(described), {"schema": s})) for s in ("queue", "fresh"))
    assert ours == fresh and len(ours) > 50

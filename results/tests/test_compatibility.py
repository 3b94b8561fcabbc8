"""What released versions wrote must open for good. If a test here fails, fix the code, not the fixture.

Each database holds the measured run, sent by `lab`, a retracted synthetic run, and the token below.
PostgreSQL's dump is at revision 0001, before the fleet's queue, so opening it also migrates it.
"""

import csv
import gzip
import hashlib
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from kembench_results.format import runfile
from kembench_results.store import Store, backup
from kembench_results.tables import tidy
from kembench_results.tables.view import RunView
from support.runs import synthetic_file

FIXTURES = Path(__file__).parent / "fixtures" / "format-1"
RUN = FIXTURES / "run.json.gz"
ID = hashlib.sha256(gzip.decompress(RUN.read_bytes())).hexdigest()
TOKEN = "kb_fixture"


def dump(name):
    return gzip.decompress((FIXTURES / name).read_bytes()).decode()


def assert_same_figures(view):
    with (FIXTURES / "figures.csv").open(newline="") as file:
        expected = list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC))
    for record, row in zip(tidy.records(view), expected, strict=True):
        for column, value in row.items():
            assert record[column] == (value if isinstance(value, str) else pytest.approx(value, rel=1e-9))


def assert_all_there(store):
    (info,) = store.runs()
    assert (info.id, info.sender, info.origin) == (ID, "lab", "measured")
    assert store.file(ID) == RUN.read_bytes()
    assert_same_figures(store.view(ID))
    # An upgrade derives every figure again, those that had no column before included.
    derived = [vars(result.figures) for result in RunView.of(runfile.read(RUN)).results]
    assert [vars(row.figures) for row in store.results()] == derived
    assert store.ranking(info.board).shown == store.results()
    assert store.tokens.verify(TOKEN).name == "lab"

    (hidden,) = (run for run in store.runs(retracted=True) if run.retraction)
    assert hidden.retraction.reason == "made up"
    store.reinstate(hidden.id)
    assert store.add(synthetic_file(1))
    assert {row.run for row in store.results(newest=True)} == {ID, store.info().id}


def test_a_run_file_of_format_1():
    file = runfile.read(RUN)
    assert file.id == ID
    assert_same_figures(RunView.of(file))


def test_a_backup_of_format_1(store):
    backup.restore(store, FIXTURES / "backup.zip")
    assert_all_there(store)


def test_the_first_sqlite_database(home):
    with closing(sqlite3.connect(home / "kembench.sqlite")) as connection:
        connection.executescript(dump("sqlite.sql.gz"))
    with Store() as store:
        assert_all_there(store)


def test_the_first_postgresql_database(postgres_url):
    with psycopg.connect(postgres_url) as connection:
        connection.execute(dump("postgresql.sql.gz"))
    with Store(postgres_url) as store:
        assert_all_there(store)

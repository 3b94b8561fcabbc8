"""What released versions wrote must open for good. If a test here fails, fix the code, not the fixture.

Each database holds the measured run, sent by `lab`, a retracted synthetic run, and the token below.
In `format-1`, which release 0.1 wrote, PostgreSQL's dump is at revision 0001, before the fleet's queue.
From release 0.2 on the sender is featured, and the run has a suite and a bundle. That of `release-0.2` has a
profile and a long call, and that of `release-0.3` has scans, estimates and an operation from a manifest.
"""

import csv
import gzip
import hashlib
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from kembench_harness import pipeline
from kembench_harness.catalog import Catalog
from kembench_results import suites
from kembench_results.format import runfile
from kembench_results.report import Report, exports
from kembench_results.store import Store, backup
from kembench_results.tables import tidy
from kembench_results.tables.view import RunView
from kembench_runners.artifact import archive
from support.runs import synthetic_file

FIXTURES = Path(__file__).parent / "fixtures"
FIRST, SECOND, THIRD = (FIXTURES / name for name in ("format-1", "release-0.2", "release-0.3"))
TOKEN = "kb_fixture"

each_release = pytest.mark.parametrize("folder", [FIRST, SECOND, THIRD], ids=lambda path: path.name)


def dump(path):
    return gzip.decompress(path.read_bytes()).decode()


def id_of(folder):
    return hashlib.sha256(dump(folder / "run.json.gz").encode()).hexdigest()


def assert_same_figures(view, folder):
    with (folder / "figures.csv").open(newline="") as file:
        expected = list(csv.DictReader(file, quoting=csv.QUOTE_NONNUMERIC))
    for record, row in zip(tidy.records(view), expected, strict=True):
        for column, value in row.items():
            assert record[column] == (value if isinstance(value, str) else pytest.approx(value, rel=1e-9))


def assert_all_there(store, folder):
    run, id = folder / "run.json.gz", id_of(folder)
    (info,) = store.runs()
    assert (info.id, info.sender, info.origin) == (id, "lab", "measured")
    assert store.file(id) == run.read_bytes()
    assert_same_figures(store.view(id), folder)
    # An upgrade derives every figure again, those that had no column before included.
    derived = [vars(result.figures) for result in RunView.of(runfile.read(run)).results]
    assert [vars(row.figures) for row in store.results()] == derived
    assert store.ranking(info.board).shown == store.results()
    assert store.tokens.verify(TOKEN).name == "lab"
    assert store.featured() == ([] if folder == FIRST else ["lab"])

    (hidden,) = (run for run in store.runs(retracted=True) if run.retraction)
    assert hidden.retraction.reason == "made up"
    store.reinstate(hidden.id)
    assert store.add(synthetic_file(1), hidden.sender)
    assert {row.run for row in store.results(newest=True)} == {id, store.info().id}


@each_release
def test_a_run_file(folder):
    file = runfile.read(folder / "run.json.gz")
    assert file.id == id_of(folder)
    assert_same_figures(RunView.of(file), folder)


@each_release
def test_a_backup(store, folder):
    backup.restore(store, folder / "backup.zip")
    assert_all_there(store, folder)


@each_release
def test_an_sqlite_database(home, folder):
    with closing(sqlite3.connect(home / "kembench.sqlite")) as connection:
        connection.executescript(dump(folder / "sqlite.sql.gz"))
    with Store() as store:
        assert_all_there(store, folder)


@each_release
def test_a_postgresql_database(postgres_url, folder):
    with psycopg.connect(postgres_url) as connection:
        connection.execute(dump(folder / "postgresql.sql.gz"))
    with Store(postgres_url) as store:
        assert_all_there(store, folder)


def test_a_suite_of_the_first_release_has_its_figures_and_finds_its_builds():
    suite = suites.load(str(FIRST / "suite.toml"))
    [table] = suites.published_tables(suite)
    assert len(table.rows) == 25
    assert table.to_csv().count("mceliece348864,215,") == 1
    needed, catalog = {name for names, _ in suite.selections(["ref"], ()) for name in names}, Catalog()
    assert len({found.variant for name in needed for found in catalog.matching(name)}) == 25


@pytest.mark.parametrize("folder", [SECOND, THIRD], ids=lambda path: path.name)
def test_a_suite_draws_the_same_numbers(folder):
    file = runfile.read(folder / "run.json.gz")
    now = exports.export(Report(suites.of_run(file.run), file), "macros").splitlines()
    then = [line for line in (folder / "macros.tex").read_text().splitlines() if "my-kem" in line]
    assert len(then) > 20
    # A zero has lost its sign since.
    assert {re.sub(r"\{\+(?=0(\.0)?(\\%)?\})", "{", line) for line in then} <= set(now)


@pytest.mark.parametrize(
    "folder", [SECOND, pytest.param(THIRD, marks=pytest.mark.full)], ids=lambda path: path.name
)
def test_a_bundle_builds_and_its_manifests_give_their_recorded_answers(folder):
    with archive.opened(folder / "bundle.zip") as opened:
        assert opened.run.id == id_of(folder)
        outcomes = pipeline.check(opened.job).outcomes
    assert {each.build.variant: each.status for each in outcomes} == dict.fromkeys(
        opened.run.run.variants, "ok"
    )
    (mine,) = (each.build for each in outcomes if each.build.variant == "my-kem")
    assert ("known answers", "passed") in [(check.name, check.outcome) for check in mine.checks]

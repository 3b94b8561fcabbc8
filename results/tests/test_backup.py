import json
import zipfile

import pytest

from kembench_results import render
from kembench_results.errors import KembenchError
from kembench_results.store import Store, backup
from kembench_results.tables import standard, tidy
from support.runs import synthetic_file


def fill(store):
    """Returns a token in force and a revoked one."""
    for seed, sender in [(2, "lab"), (0, None), (3, "lab"), (1, "old")]:
        store.add(synthetic_file(seed, variants=["a"]), sender)
    store.retract(store.runs()[0].id, "lab", "turbo was on")
    secrets = store.tokens.create("lab", ["admin"]), store.tokens.create("old")
    store.tokens.revoke("old")
    return secrets


def contents(store):
    runs = store.runs(retracted=True, order="stored")
    views = [store.view(run.id) for run in store.runs()]
    return {
        "runs": runs,
        "files": [store.file(run.id, retracted=True) for run in runs],
        "results": (store.results(), store.results(newest=True), store.machines(), store.variants()),
        "tokens": store.tokens.all(),
        "csv": [tidy.tidy_csv(view) for view in views],
        "latex": [render.render([standard.run_table(view)], "latex") for view in views],
    }


@pytest.fixture
def archive(tmp_path):
    with Store() as store:
        fill(store)
        backup.write(store, tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


@pytest.fixture
def empty(tmp_path):
    with Store(f"sqlite:///{tmp_path / 'empty.sqlite'}") as store:
        yield store


def test_data_moves_to_postgresql_and_back_unchanged(postgres_url, empty, tmp_path):
    with Store() as first, Store(postgres_url) as second:
        live, revoked = fill(first)
        backup.write(first, tmp_path / "1.zip")
        assert backup.restore(second, tmp_path / "1.zip") == backup.Tally(runs=4, tokens=2)
        backup.write(second, tmp_path / "2.zip")
        backup.restore(empty, tmp_path / "2.zip")
        assert contents(first) == contents(second) == contents(empty)
        assert (second.tokens.verify(live).name, second.tokens.verify(revoked)) == ("lab", None)
    assert (tmp_path / "1.zip").read_bytes() == (tmp_path / "2.zip").read_bytes()


def test_a_restore_only_adds(store, archive):
    store.add(synthetic_file(9))
    store.add(synthetic_file(0, variants=["a"]), "here first")
    secret = store.tokens.create("lab")
    assert backup.restore(store, archive) == backup.Tally(3, 1, runs_skipped=1, tokens_skipped=1)
    assert backup.restore(store, archive) == backup.Tally(0, 0, runs_skipped=4, tokens_skipped=2)
    assert [run.sender for run in store.runs()] == [None, "lab", "old", "here first"]
    assert store.tokens.verify(secret).scopes == ("submit",)


def test_only_its_owner_reads_a_backup(archive):
    assert archive.stat().st_mode & 0o777 == 0o600


def rewritten(change):
    def damage(path):
        with zipfile.ZipFile(path) as source:
            members = {name: source.read(name) for name in source.namelist()}
        change(members)
        with zipfile.ZipFile(path, "w") as target:
            for name, data in members.items():
                target.writestr(name, data)

    return damage


def flip_a_bit_of_the_last_run(path):
    data = bytearray(path.read_bytes())
    data[data.index(b"PK\1\2") - 50] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(path.read_bytes()[:-30]), "not a backup, or a damaged one"),
        (flip_a_bit_of_the_last_run, "Bad CRC"),
        (rewritten(lambda members: members.popitem()), "it lacks runs/"),
        (rewritten(lambda members: members.pop("manifest.json")), "it lacks manifest.json"),
        (rewritten(lambda members: members.update({"manifest.json": "[" * 9999})), "manifest.json"),
        (rewritten(lambda m: m.update({"manifest.json": json.dumps({"format": 2})})), "upgrade kembench"),
        (rewritten(lambda m: m.update({list(m)[-1]: synthetic_file(9).data})), "holds another run"),
    ],
)
def test_a_damaged_backup_restores_nothing(archive, empty, damage, cause):
    damage(archive)
    with pytest.raises(KembenchError, match=cause):
        backup.restore(empty, archive)
    assert (empty.runs(retracted=True), empty.tokens.all()) == ([], [])


def test_a_backup_that_fails_keeps_the_one_before(archive, empty, home):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = archive.read_bytes()
    with Store() as store:
        with pytest.raises(KeyboardInterrupt):
            backup.write(store, archive, interrupt)
        with pytest.raises(KembenchError, match="is the database itself"):
            backup.write(store, home / "kembench.sqlite")
    with pytest.raises(KembenchError, match="there is no database"):
        backup.write(empty, archive)
    assert {path: path.read_bytes() for path in archive.parent.iterdir()} == {archive: before}

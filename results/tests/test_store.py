"""Every test runs on SQLite and on PostgreSQL."""

import random
import statistics
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta, timezone

import pytest

from kembench_results import render
from kembench_results.analysis import analyse
from kembench_results.errors import UsageError
from kembench_results.format import runfile
from kembench_results.format.model import Counter, Reported, Row, SuiteCopy
from kembench_results.settings import shipped
from kembench_results.store import NotFound, Store, blobs, derived, resolve
from kembench_results.tables import standard
from kembench_results.tables.view import RunView
from support.runs import START, cost, synthetic_file, synthetic_run


def small(seed, **options):
    return synthetic_file(
        seed, **{"variants": ["a"], "backends": ["ref"], "operations": ["encaps"]} | options
    )


def ids(infos):
    return [info.id for info in infos]


def test_a_run_comes_back_as_it_went_in(store):
    file = synthetic_file(failures={("ml-kem-512", "avx2"): "failed"})
    assert store.add(file, "lab")
    assert store.file(file.id) == file.data
    assert runfile.pack(store.load(file.id).run).id == file.id
    info = store.info()
    assert (info.id, info.created, info.sender, info.rows, info.failed) == (file.id, START, "lab", 18, 3)
    assert info.units == ("est-cycles", "ticks", "ns")
    assert [row.figures for row in store.results()] == [row.figures for row in analyse(file.run)]


def test_a_large_file_goes_in_and_out_in_pieces(store, monkeypatch):
    monkeypatch.setattr(blobs, "PIECE_BYTES", 500)
    for file in (synthetic_file(0), synthetic_file(1)):
        store.add(file)
        pieces = list(store.file_pieces(store.info(file.id)))
        assert (len(pieces) > 4, b"".join(pieces)) == (True, file.data)


def test_median_and_average_are_stored_for_each_row(store):
    samples = [10, 20, 30, 40, 900]
    row = Row(build=0, operation="encaps", samples=samples, launch=[0], calls=[5])
    store.add(small(0, rows=[row], counter=Counter(kind="perf", name="cycles")))
    (result,) = store.results()
    assert (result.median, result.mean) == (statistics.median(samples), statistics.mean(samples))
    assert (result.unit, result.checks) == ("cycles", {"known-answers": "passed"})
    assert list(result.sketch[::10]) == samples


@pytest.mark.parametrize("unit", [None, "ns"])
def test_a_view_draws_the_tables_that_the_file_does(store, unit):
    run = synthetic_run(failures={("ml-kem-512", "avx2"): "unsupported"})
    reported = Row(build=0, operation="other", unit="ns", reported=Reported(mean=2.5, deviation=1))
    file = runfile.pack(run.model_copy(update={"rows": (*run.rows, reported)}))
    store.add(file)
    stored, direct = (
        render.render([standard.run_table(view), standard.resources_table(view)], "json")
        for view in (store.view(file.id, unit), RunView.of(file, unit))
    )
    assert stored == direct
    assert store.view(file.id).results[-1].row.reported == reported.reported


def test_adding_twice_changes_nothing(store):
    file = synthetic_file()
    assert [store.add(file, "first"), store.add(file, "second")] == [True, False]
    assert (store.info().sender, store.count_runs(), len(store.results())) == ("first", 1, 18)


def test_threads_that_add_at_once_lose_and_double_nothing(store):
    files = [small(seed) for seed in range(4)]
    with ThreadPoolExecutor(12) as pool:
        assert sum(pool.map(store.add, files * 3)) == 4
    assert [row.run for row in store.results()] == ids(files[::-1])
    assert [row.run for row in store.results(newest=True)] == [files[-1].id]
    assert store.machines()[0].runs == 4


def test_a_failure_half_way_leaves_nothing(store, monkeypatch):
    def fail(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(derived, "_recount", fail)
        store.add(small(0))
    assert (store.runs(retracted=True), store.results(), store.generation()) == ([], [], 0)
    assert store.add(small(0))


def test_a_run_is_named_by_a_prefix_or_as_the_last_stored(store):
    with pytest.raises(NotFound, match="kembench run"):
        store.info()
    new, old = small(5), small(1)
    store.add(new)
    store.add(old)
    assert store.info().id == store.info("latest").id == old.id
    assert store.info(new.id[:4].upper()).id == store.info(new.id).id == new.id
    for wrong in ("", "%", "____", new.id[:3], new.id + "0", "0" * 12, "\0\0\0\0"):
        with pytest.raises(NotFound):
            store.info(wrong)


def test_an_ambiguous_prefix_lists_the_candidates(store):
    file = small(0)
    for id in ("abcd0".ljust(64, "0"), "abcdf".ljust(64, "f")):
        store.add(runfile.RunFile(id, file.run, file.data))
    with pytest.raises(UsageError, match="several runs start with abcd: abcd00000000, abcdffffffff"):
        store.info("abcd")


def test_resolve_takes_a_file_or_an_id(store, database_url, tmp_path, monkeypatch):
    of_suite, last, loose = small(0, suite=SuiteCopy(name="s", toml="")), small(1), small(2)
    store.add(of_suite)
    store.add(last)
    monkeypatch.chdir(tmp_path)
    loose.write(tmp_path / "loose")
    monkeypatch.setenv("KEMBENCH_DATABASE_URL", database_url)
    found = resolve(), resolve(of_suite.id[:6])
    assert ids(found) == ids([last, of_suite])
    with pytest.raises(NotFound, match="no such file"):
        resolve("absent.json.gz")
    monkeypatch.setenv("KEMBENCH_DATABASE_URL", "not a database")
    assert resolve("loose").id == loose.id


def test_the_default_run_is_the_users_own_last(home):
    own, committed = small(0), min(shipped("results/runs").glob("*.gz"), key=lambda path: path.stat().st_size)
    with Store() as store:
        store.add(runfile.read(committed))
        assert resolve().id == store.info().id
        store.add(own)
        store.add(small(1), "lab")
    assert resolve().id == own.id
    (home / "kembench.sqlite").unlink()
    with Store() as store:
        store.add(own)
        store.add(runfile.read(committed))
    assert resolve().id == own.id


def test_runs_are_ordered_by_the_instant_whatever_their_zone(store):
    early = small(0, created=(START + timedelta(hours=1)).astimezone(timezone(timedelta(hours=12))))
    late = small(1, created=(START + timedelta(hours=2)).astimezone(timezone(timedelta(hours=-12))))
    store.add(late)
    store.add(early)
    assert ids(store.runs()) == ids([late, early])
    assert ids(store.runs(until=early.run.created)) == [early.id]
    assert ids(store.runs(order="stored")) == ids([early, late])
    assert [row.run for row in store.results(newest=True)] == [late.id]


def test_filters_and_pages(store):
    suite = SuiteCopy(name="s", toml="")
    files = [synthetic_file(n, cpu=f"CPU {n % 2}", suite=suite if n < 3 else None) for n in range(4)]
    for file in files:
        store.add(file)
    even = files[0].run.machine_key
    assert ids(store.runs(machine=even)) == ids([files[2], files[0]])
    assert ids(store.runs(limit=2, offset=1)) == ids([files[2], files[1]]) == ids(store.suite_runs())
    assert store.count_runs() == 4
    assert [(m.cpu, m.runs, m.newest_run) for m in store.machines()] == [
        ("CPU 1", 2, files[3].id),
        ("CPU 0", 2, files[2].id),
    ]
    everything = store.results()
    assert [row for n in range(0, 72, 10) for row in store.results(limit=10, offset=n)] == everything
    rows = store.results(machine=even, variant="ml-kem-768", backend="avx2", operation="decaps")
    assert [row.run for row in rows] == ids([files[2], files[0]])
    assert rows[0].median == pytest.approx(cost("ml-kem-768", "avx2", "decaps"), rel=0.01)
    board = store.info(files[0].id).board
    assert store.history("ml-kem-768", board, "decaps")[1::2] == rows[::-1]
    assert {row.run for row in store.history("ml-kem-768", board, runs=1)} == {files[2].id}
    assert store.variant("ml-kem-768").sizes == files[0].run.variants["ml-kem-768"].sizes
    with pytest.raises(NotFound, match="did you mean ml-kem-768"):
        store.variant("mlkem-768")


def test_odd_text_is_only_text(store):
    name = "'; DROP TABLE runs; --%_\\" + "".join(chr(0x1F300 + 3 * n) for n in range(170))
    store.add(small(0, variants=[name], backends=[name], operations=[name], toolchains=[name], cpu=name))
    assert [row.variant for row in store.results(variant=name, toolchain=name)] == [name]
    for other in ("%", "\0", "\ud800"):
        assert store.results(variant=other) == store.runs(suite=other) == store.history(other, other) == []


def test_extreme_figures_fit(store):
    most = 2**63 - 1
    rows = [
        Row(build=0, operation="most", samples=[most] * 3, launch=[0, 1, most], calls=[1] * 3),
        Row(build=0, operation="zero", samples=[0] * 3, launch=[0, 1, 2], calls=[1] * 3, batch=2**31),
        Row(build=0, operation="told", reported=Reported(median=5e-324, mean=1e19, count=most)),
    ]
    file = small(0, rows=rows, counter=Counter(kind="perf", name="cycles"))
    store.add(file)
    assert [row.figures for row in store.results()] == [row.figures for row in analyse(file.run)]


def test_an_import_does_not_displace_a_measurement(store):
    measured, imported = small(0, origin="measured"), small(1, origin="imported", source="supercop")
    store.add(measured)
    store.add(imported)
    assert [row.run for row in store.results(newest=True)] == ids([imported, measured])


def test_of_two_revisions_in_a_run_the_working_tree_is_the_newest(store):
    run = synthetic_run(variants=["a"], backends=["ref"], operations=["encaps"])
    builds = (run.builds[0], run.builds[0].model_copy(update={"revision": "main"}))
    rows = (run.rows[0], run.rows[0].model_copy(update={"build": 1}))
    store.add(runfile.pack(run.model_copy(update={"builds": builds, "rows": rows})))
    assert [row.revision for row in store.results()] == ["", "main"]
    assert [row.revision for row in store.results(newest=True)] == [""]


def test_a_retracted_run_is_hidden_and_not_erased(store):
    file = small(0)
    store.add(file)
    before = store.results(), store.machines(), store.variants(), store.runs()
    store.view(file.id)
    generation = store.generation()
    store.retract(file.id, "lab", "turbo was on")
    store.retract(file.id, "other", "again")
    assert store.generation() > generation
    assert not store.add(file)
    assert (store.results(), store.machines(), store.variants(), store.runs()) == ([], [], [], [])
    for read in (store.info, store.file, store.load, store.view):
        with pytest.raises(NotFound, match="was retracted"):
            read(file.id)
    retraction = store.info(file.id, retracted=True).retraction
    assert (retraction.by, retraction.reason) == ("lab", "turbo was on")
    store.reinstate(file.id)
    store.reinstate(file.id)
    assert (store.results(), store.machines(), store.variants(), store.runs()) == before


def test_the_newest_results_follow_any_history(store):
    chance = random.Random(7)
    files = [
        small(
            seed,
            created=START + timedelta(hours=chance.randrange(4)),
            variants=chance.sample("abc", chance.randint(1, 3)),
            cpu=chance.choice("xy"),
        )
        for seed in range(10)
    ]
    stored, hidden = [], set()
    for file in chance.choices(files, k=40):
        if file.id not in ids(stored):
            store.add(file)
            stored.append(file)
        elif file.id in hidden:
            store.reinstate(file.id)
            hidden.remove(file.id)
        else:
            store.retract(file.id, "test")
            hidden.add(file.id)
        shown = sorted((each for each in stored if each.id not in hidden), key=lambda each: each.run.created)
        expected = {(each.run.machine_key, name): each.id for each in shown for name in each.run.variants}
        assert {(row.machine, row.variant): row.run for row in store.results(newest=True)} == expected
        assert {(row.machine, row.variant): row.run for row in store.ranking().shown} == expected
        assert not shown or store.ranking(among=store.runs()) == store.ranking()
        assert {m.key: m.newest_run for m in store.machines()} == {e.run.machine_key: e.id for e in shown}


def test_tokens_are_hashed_scoped_and_revocable(store):
    secret = store.tokens.create("lab")
    token = store.tokens.verify(secret)
    assert (token.name, token.allows("submit"), token.allows("admin")) == ("lab", True, False)
    assert secret not in repr(store.tokens.all())
    assert store.tokens.verify(token.digest) is store.tokens.verify(secret[:-1]) is None
    with pytest.raises(UsageError, match="has a token already"):
        store.tokens.create("lab")
    store.tokens.revoke("lab")
    assert store.tokens.verify(secret) is None
    assert store.tokens.verify(store.tokens.create("lab", ["admin"])).allows("submit")
    with pytest.raises(NotFound, match="did you mean lab"):
        store.tokens.revoke("labs")
    for name, scope in [("", "submit"), ("a b", "submit"), ("a\n", "submit"), ("a", "root")]:
        with pytest.raises(UsageError):
            store.tokens.create(name, [scope])

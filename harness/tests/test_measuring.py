import json
import time
from dataclasses import replace

import numpy as np
import pytest

from kembench_harness import pipeline
from kembench_harness.build import stage as building
from kembench_harness.host import cores
from kembench_harness.job import Job, Selection
from kembench_harness.measure import calibration, counters
from kembench_harness.measure.slices import Slice, SliceRequest
from kembench_harness.progress import Progress
from kembench_harness.worker import Fault, Worker
from kembench_harness.worker.randomness import NistDrbg
from kembench_results import analysis
from kembench_results.errors import UsageError
from kembench_results.format.model import Machine
from support.cli import kembench
from support.toy import rows, toy


def measured(folder, *operations, **fields):
    selection = Selection(operations=operations)
    return pipeline.measure(Job(paths=(folder,), selections=(selection,), effort="quick", **fields))


def test_the_generator_gives_the_first_seed_of_nists_files():
    assert NistDrbg()(48).hex().upper().startswith("061550234D158C5EC95595FE04EF7A25767F2E24CC2BC479D09D86DC")


@pytest.mark.parametrize("step", [1, 2, 22.5, 26, 38])
def test_a_counters_step_is_found(step):
    starts = np.arange(2048) * 10_000.3
    times = np.column_stack([starts, starts + 50 + np.arange(2048) * 0.8]).ravel()
    assert counters.step_of((times // step * step).astype(np.int64)) == pytest.approx(step, abs=1)


@pytest.mark.parametrize(
    ("readings", "cause"), [([5, 5, 5, 5], "does not advance"), ([1, 9, 8, 12], "backwards")]
)
def test_a_broken_counter_fails_its_self_test(readings, cause):
    with pytest.raises(Fault, match=cause):
        counters.step_of(np.array(readings))


def test_perf_event_is_read_and_self_tested():
    with Worker(building.plain_worker(Progress()), None, 60) as worker:
        try:
            found = counters.examine(worker, "perf", cores.core(0), "perf-task-clock")
        except Fault as fault:
            if "perf_event_open" not in str(fault):
                raise
            pytest.skip(str(fault))
    assert (found.counter.kind, found.counter.chain_cycles, found.counter.hertz) == ("perf", None, None)
    assert found.per_ns > 0


def test_a_warm_up_lasts_its_time_however_short_the_call():
    with Worker(building.plain_worker(Progress()), None, 60) as worker:
        start = time.monotonic()
        SliceRequest("", warm_up_ns=50_000_000).take(worker)
        assert time.monotonic() - start >= 0.05


def test_a_worker_waits_for_quiet_only_as_long_as_it_may():
    order = SliceRequest("", first=32, calls=4, slices=3, patience_ns=20_000_000)
    with Worker(building.plain_worker(Progress()), None, 60) as worker:
        taken, waited = replace(order, ceiling=1).take(worker)
        assert (taken, waited >= 0.02) == ([], True)
        taken, waited = replace(order, ceiling=10**11).take(worker, launch=7)
    assert waited == 0
    assert [(one.launch, one.first_input, len(one.samples)) for one in taken] == [
        (7, n, 4) for n in (32, 36, 40)
    ]
    assert taken[1].wide_before == taken[0].wide_after


def test_the_os_clock_gives_only_nanoseconds(tmp_path, monkeypatch):
    monkeypatch.setenv("KEMBENCH_COUNTER", "clock")
    assert analysis.units(measured(toy(tmp_path), budget=0.1)) == ("ns",)


def test_an_unknown_latency_stays_with_ticks(tmp_path, monkeypatch):
    monkeypatch.setenv("KEMBENCH_COUNTER", "timer")
    unknown = replace(cores.core(0), multiply_latency=None)
    monkeypatch.setattr(cores, "core", lambda cpu: unknown)
    assert analysis.units(measured(toy(tmp_path), budget=0.1)) == ("ticks", "ns")


def test_short_calls_are_batched_and_long_ones_are_repeated(tmp_path):
    run = measured(toy(tmp_path, keypair="spin(30000000);", manifest="keys = 1"), "keygen", "decaps")
    found = {result.row.operation: result for result in analysis.analyse(run)}
    assert found["decaps"].row.batch > 1
    assert found["decaps"].row.screened
    assert (found["keygen"].row.batch, found["keygen"].row.screened) == (1, False)
    assert np.bincount(found["keygen"].row.launch)[:5].min() >= 2


def test_stack_randomness_and_code_size_are_recorded(tmp_path):
    deep = "volatile char big[300000]; for (int i = 0; i < 300000; i += 8) big[i] = 1; (void)big[0];"
    table = "const volatile char filler[50000] = {1};\n"
    home = toy(tmp_path, enc=deep + "extern const volatile char filler[]; (void)filler[0];", more=table)
    [build] = measured(home, budget=0.1).builds
    assert 300_000 <= build.stack_bytes["encaps"] < 302_000
    assert build.stack_bytes["decaps"] < 1000
    assert build.random_bytes == {"keygen": 16, "encaps": 16, "decaps": 0}
    assert 50_000 < build.code_bytes < 55_000


def test_slow_key_generation_gets_the_same_seeds_in_every_build(tmp_path, monkeypatch):
    monkeypatch.setenv("KEMBENCH_CONFINE", "0")  # The toys write a log.
    for name, rounds in (("one", 60_000_000), ("two", 120_000_000)):
        log = f'FILE *f = fopen("{tmp_path}/{name}.log", "a"); '
        log += 'fprintf(f, "%d-%d-%d ", sk[0], sk[1], sk[2]); fclose(f);'
        toy(tmp_path, name, keypair=f"spin({rounds}); {log}", manifest="keys = 1")
    measured(tmp_path, "keygen")
    one, two = (set((tmp_path / f"{name}.log").read_text().split()) for name in ("one", "two"))
    assert len(one & two) >= 5


def test_a_megabyte_key_stays_for_a_slice_and_the_row_says_so(tmp_path):
    run = measured(toy(tmp_path, pk=1_000_000), "encaps", budget=0.1)
    assert "public key was in cache" in rows(run)["toy", "encaps"].note


def test_a_failed_build_is_named_before_the_others_are_measured(tmp_path):
    toy(tmp_path, "sound")
    toy(tmp_path, "wrong", dec="ss[0] ^= 1;")
    said = kembench("run", "--path", tmp_path, "--effort", "quick", status=1).stderr
    assert "wrong/ref failed" in said.partition("Measuring...")[0]


def test_a_mistyped_operation_gets_the_nearest(tmp_path):
    with pytest.raises(UsageError, match="did you mean encaps"):
        measured(toy(tmp_path), "encap")


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([], None),
        ([0.5], 0.5),
        ([0.8, 0.5], 0.5),
        ([0.5, 0.5, 0.8, 0.8, 0.8], 0.5),
        ([0.3, 0.5, 0.5, 0.5], 0.5),
    ],
)
def test_the_remembered_level_is_the_lowest_that_runs_agree_on(levels, expected):
    assert calibration.agreed(levels) == expected


def test_a_run_that_never_had_the_core_to_itself_keeps_the_remembered_level(tmp_path, monkeypatch):
    monkeypatch.setenv("KEMBENCH_CACHE", str(tmp_path))
    counter = counters.Counter(kind="timer", name="test")
    host, instrument = Machine(cpu="test", architecture="x86_64"), counters.Instrument(counter, 1, 1, {})

    def level_after(wide):
        level = calibration.QuietLevel(host, instrument)
        level.observe([Slice(1000, wide, 1000, wide, np.array([1]))] * 50)
        found = level.current()
        level.save()
        return found

    calibration.levels_file().write_text("damaged")
    assert [level_after(wide) for wide in (500, 500, 900, 900)] == [0.5] * 4


def test_doctor_reports_every_topic():
    topics = {finding["topic"]: finding for finding in json.loads(kembench("doctor", "--json").stdout)}
    expected = {
        "CPU",
        "Features",
        "Counter",
        "Quiet slices",
        "Turbo",
        "SMT",
        "Governor",
        "Hypervisor",
        "gcc",
        "Docker",
    }
    assert expected <= topics.keys()
    assert "% of" in topics["Quiet slices"]["found"]

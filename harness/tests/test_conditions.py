"""Conditions that would distort a figure are named or marked."""

import json
import os
import threading

import numpy as np
import pytest

from kembench_harness.host import cores, machine
from kembench_harness.measure import calibration, counters
from kembench_harness.measure.slices import Slice
from kembench_harness.progress import Progress
from kembench_results import analysis
from kembench_results.format.model import Counter, Machine, Method, Row, machine_key

COUNTER = Counter(kind="timer", name="test")


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ("thread vulnerable", "on"),
        ("not vulnerable", "on"),
        ("thread mitigated", "on"),
        ("thread force mitigated", "off"),
        ("globally mitigated", "off"),
    ],
)
def test_store_bypass_that_stays_off_makes_another_machine(tmp_path, monkeypatch, state, expected):
    monkeypatch.setattr(machine, "STATUS", tmp_path / "status")
    unknown = machine.describe(0)
    (tmp_path / "status").write_text(f"Seccomp:\t2\nSpeculation_Store_Bypass:\t{state}\nCpus_allowed:\t3\n")
    host = machine.describe(0)
    assert host.conditions["store bypass"] == expected
    assert (machine_key(host, COUNTER) == machine_key(unknown, COUNTER)) == (expected == "on")


@pytest.mark.parametrize(
    ("family", "model", "name"),
    [
        (0x1A, 0x02, "Zen 5"),
        (0x1A, 0x70, "Zen 5"),
        (0x1A, 0xD7, "Zen 5"),
        *((0x1A, model, "Zen 6") for model in (0x50, 0x5F, 0x80, 0xAF, 0xC0, 0xD8, 0xEF)),
        (0x19, 0x01, "Zen 3"),
        (0x19, 0x90, "Zen 4"),
    ],
)
def test_zens_are_named_as_linux_names_them(tmp_path, monkeypatch, family, model, name):
    info = f"processor: 0\nvendor_id: AuthenticAMD\ncpu family: {family}\nmodel: {model}\nmodel name: AMD\n"
    (tmp_path / "cpuinfo").write_text(info)
    monkeypatch.setattr(cores, "CPUINFO", tmp_path / "cpuinfo")
    assert cores.core(0).microarchitecture == name


@pytest.fixture
def level(tmp_path, monkeypatch):
    monkeypatch.setenv("KEMBENCH_CACHE", str(tmp_path))

    def found(core, wide, cpu=None, **conditions):
        host = Machine(cpu=core, architecture="x86_64", microarchitecture=core, conditions=conditions)
        level = calibration.QuietLevel(host, counters.Instrument(COUNTER, 1, 1, {}), cpu=cpu)
        level.observe([Slice(1000, wide, 1000, wide, np.array([1]))] * 50)
        return level

    return found


def test_a_steady_neighbour_is_not_taken_for_quiet(level):
    assert level("Zen 5", 470).current() == 0.47
    assert level("Zen 5", 820).current() is None
    assert level("Emerald Rapids", 550).confirmed()
    assert not level("Emerald Rapids", 900).confirmed()
    assert not level("Zen 6", 820).confirmed()
    assert level("Zen 6", 820, SMT="off").confirmed()
    assert level("Neoverse N1", 820).confirmed()


def test_only_a_run_of_an_hour_before_confirms_a_level(level):
    first = level("Zen 6", 400)
    first.current()
    first.save()
    assert not level("Zen 6", 400).confirmed()
    stored = json.loads(calibration.levels_file().read_text())
    older = {key: [[value, when - 4000] for value, when in seen] for key, seen in stored.items()}
    calibration.levels_file().write_text(json.dumps(older))
    assert level("Zen 6", 400).confirmed()
    assert not level("Zen 6", 300).confirmed()


@pytest.mark.parametrize(("busy", "idle"), [(90, 10), (10, 90)])
def test_an_idle_sibling_confirms_a_level(level, tmp_path, monkeypatch, busy, idle):
    (tmp_path / "cpu0/topology").mkdir(parents=True)
    (tmp_path / "cpu0/topology/thread_siblings_list").write_text("0,4\n")
    monkeypatch.setattr(cores, "CPUS", tmp_path)
    monkeypatch.setattr(cores, "STAT", tmp_path / "stat")
    cores.STAT.write_text("cpu0 0 0 0 0 0 0 0 0\ncpu4 500 0 0 500 0 0 0 0\n")
    found = level("Zen 6", 400, cpu=0)
    cores.STAT.write_text(f"cpu0 100 0 0 0 0 0 0 0\ncpu4 {500 + busy} 0 0 {500 + idle} 0 0 0 0\n")
    assert found.confirmed() == (idle > busy)


def timed(ticks, seed, method):
    """24 launches of calls that cost `ticks`, on a timer that counts only whole ones."""
    random = np.random.default_rng(seed)
    costs = ticks * np.repeat(random.normal(1, 0.001, 24), 64) + random.random(24 * 64)
    launch = np.repeat(np.arange(24), 4)
    probes = {
        f"{name}_{end}": np.full(96, value)
        for name, value in (("chain", 1000), ("wide", 500))
        for end in ("before", "after")
    }
    lists = {
        "launch": launch,
        "calls": np.full(96, 16),
        "off_cpu": 0 * launch,
        "first_input": np.arange(96) % 4 * 16,
    }
    row = Row(build=0, operation="op", samples=costs.astype(np.int64), **lists, **probes)
    return analysis.summarize(row, Counter(kind="timer", name="test", step=1), method)


def test_an_unconfirmed_level_marks_the_rows():
    found = timed(1000, 0, Method(analysis=3, quiet_level=0.5, quiet_confirmed=False))
    assert found.status == "noisy"
    assert "steady neighbour" in found.doubt


def test_a_ratios_interval_holds_the_timers_rounding():
    method = Method(analysis=3, quiet_level=0.5, allowance=0.002)
    starts = np.random.default_rng(0).uniform(100, 200, 30)
    for seed, (base, head) in enumerate(
        [(110.6, 111.4), (110.3, 110.7), *zip(starts, 1.003 * starts, strict=True)]
    ):
        ratio = analysis.ratio([timed(head, 2 * seed, method)], [timed(base, 2 * seed + 1, method)], method)
        assert ratio.low < head / base < ratio.high


@pytest.mark.parametrize(
    ("flags", "siblings", "spare"), [("", "0", [1, 2]), ("hypervisor", "0,2", [1]), ("hypervisor", "0", None)]
)
def test_a_waiting_run_names_the_holder_and_works_only_on_other_cores(
    tmp_path, monkeypatch, flags, siblings, spare
):
    (tmp_path / "cpu0/topology").mkdir(parents=True)
    (tmp_path / "cpu0/topology/thread_siblings_list").write_text(siblings)
    (tmp_path / "cpuinfo").write_text(f"processor: 0\nflags: {flags}\n")
    monkeypatch.setattr(cores, "CPUS", tmp_path)
    monkeypatch.setattr(cores, "CPUINFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 1, 2})
    monkeypatch.setenv("KEMBENCH_LOCK", str(tmp_path / "lock"))
    said, worked, waiting, progress = [], [], threading.Event(), Progress()
    progress.say = lambda text: (said.append(text), waiting.set())

    def second():
        with machine.exclusive(progress, 0, worked.append):
            said.append("entered")

    with machine.exclusive(Progress(), cpu=0):
        thread = threading.Thread(target=second)
        thread.start()
        assert waiting.wait(60)
        said.append("left")
    thread.join()
    assert f"process {os.getpid()} of " in said[0]
    assert ", since " in said[0]
    assert said[1:] == ["left", "entered"]
    assert worked == ([spare] if spare else [])

"""What launches do with real builds. Costs here differ manifold, so a loaded machine cannot blur them."""

import subprocess
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from kembench_harness import pipeline
from kembench_harness.check import stage as checking
from kembench_harness.host import machine
from kembench_harness.job import Job, Selection
from kembench_harness.measure import counters, inputs
from kembench_harness.measure.launcher import Launcher
from kembench_harness.measure.relink import Layouts
from kembench_harness.measure.series import Series
from kembench_harness.measure.slices import SliceRequest
from kembench_results import analysis
from kembench_results.errors import UsageError
from kembench_results.format import runfile
from support.toy import rows, toy

# Only the timing clears ss before dec.
TIMED = "const int timed = !memcmp(ss, (char[16]){0}, 16);"
REMEMBERING = """
    static char seen[4096][16];
    char *slot = seen[(sk[0] << 8 | sk[1]) %% 4096];
    spin(timed ? (memcmp(slot, sk, 16) ? 10 : 1) * %d : 0);
    memcpy(slot, sk, 16);
"""
THREAD = "void *work(void *none) { spin(50000); return none; }"
THREADED = """
    extern void *work(void *);
    extern int pthread_create(), pthread_join();
    unsigned long thread;
    if (timed && pthread_create(&thread, NULL, work, NULL) == 0)
        pthread_join(thread, NULL);
"""


def job(folder, *operations, **fields):
    return Job(
        paths=(folder,), selections=(Selection(operations=operations),), **{"effort": "quick", **fields}
    )


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    for name, code in {
        "honest": "spin(timed * 100000);",
        "remembers": REMEMBERING % 10_000,
        "honest-long": "spin(timed * 20000000);",
        "remembers-long": REMEMBERING % 2_000_000,
        "cold": "static int ready; if (timed && !ready++) spin(60000000);",
        "sleeps": "if (timed) usleep(2000);",
    }.items():
        toy(folder, name, before_dec=TIMED, dec=code)
    toy(folder, "threads", before_dec=TIMED, dec=THREADED, more=THREAD)
    toy(folder, "few-keys", manifest="keys = 4")
    return {
        result.build.variant: result for result in analysis.analyse(pipeline.measure(job(folder, "decaps")))
    }


@pytest.mark.xdist_group("odd")
class TestOddBuilds:
    @pytest.mark.parametrize("length", ["", "-long"])
    def test_remembering_keys_gains_nothing(self, odd, length):
        assert odd[f"remembers{length}"].figures.median > 0.33 * odd[f"honest{length}"].figures.median
        assert odd[f"remembers{length}"].figures.long == bool(length)

    def test_a_slow_first_call_does_not_make_a_call_long(self, odd):
        assert odd["cold"].row.screened
        assert odd["cold"].figures.median < odd["honest"].figures.median / 20

    def test_threads_are_named_and_not_blamed_on_the_machine(self, odd):
        assert [name for name, result in odd.items() if "starts threads" in result.figures.note] == [
            "threads"
        ]

    def test_sleeping_is_marked_as_the_builds_doing(self, odd):
        assert [name for name, result in odd.items() if "sleeps" in result.figures.doubt] == ["sleeps"]

    def test_lowered_keys_are_said(self, odd):
        assert "only 4 keys" in odd["few-keys"].figures.note
        assert "keys" not in odd["honest"].figures.note


def test_each_launch_has_the_functions_in_another_place(tmp_path):
    [built] = pipeline.build(job(toy(tmp_path)))
    layouts = Layouts()
    layouts.make([built], range(6))
    assert not layouts.fixed(built)
    orders, offsets = set(), set()
    for launch in range(6):
        path = layouts.binary(built.binary, launch).path
        code = subprocess.run(["objdump", "-d", path], capture_output=True, text=True, check=True).stdout
        returns = [int(line.split(":")[0], 16) for line in code.splitlines() if line.split()[-1:] == ["ret"]]
        orders.add(tuple(np.diff(returns)))
        offsets.add(returns[-2] % 64)
    assert len(orders) == 6
    assert len(offsets) > 1


def test_a_worker_begins_anew_for_each_launch_and_ends_if_its_build_leaves_a_process(tmp_path):
    leaves = "static int once; if (timed && !once++ && !fork()) pause();"
    toy(tmp_path, "plain")
    toy(tmp_path, "leaves", before_dec=TIMED, dec=leaves)
    asked = job(tmp_path, "decaps")
    subjects = inputs.prepare(checking.check(asked, pipeline.build(asked), pipeline.SILENT), pipeline.SILENT)
    cpu = machine.choose_cpu(None)
    with closing(Launcher(counters.choose(subjects[0].worker_command, cpu), cpu, "")) as launcher:
        launcher.link(subjects, range(3))
        for subject in subjects:
            processes, places = set(), set()
            for launch in range(3):
                with launcher.started(Series(subject, "decaps"), launch) as worker:
                    SliceRequest("decaps").take(worker)
                    processes.add(worker._process.pid)
                    maps = Path(f"/proc/{worker._process.pid}/maps").read_text()
                assert str(launcher.layouts.binary(subject.binary, launch).path) in maps
                places.add(maps.partition("-")[0])
            assert len(places) == 3 or machine.conditions(cpu)["ASLR"] != "on"
            assert len(processes) == (3 if subject.name == "leaves/ref" else 1)


def test_a_wrong_result_while_timing_voids_the_whole_build_for_good(tmp_path):
    toy(tmp_path, "right")
    toy(tmp_path, "wrong", before_dec=TIMED, dec="ss[0] ^= timed;")
    first = pipeline.measure(job(tmp_path, budget=0.2))
    for run in (first, pipeline.measure(job(tmp_path, budget=0.2), earlier=first)):
        failed = {key: row.reason for key, row in rows(run).items() if row.failure}
        assert failed == {
            ("wrong", name): "decaps gave a wrong result" for name in ("keygen", "encaps", "decaps")
        }
        [check] = [check for build in run.builds for check in build.checks if check.outcome == "failed"]
        assert check.name == "timing"


def test_a_slow_key_generation_gets_fewer_keys(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "KEY_SECONDS", 1e-6)
    run = pipeline.measure(job(toy(tmp_path, keypair="spin(12345);"), "decaps", budget=0.1))
    assert "only one key" in run.rows[0].note


def test_a_run_is_handed_over_as_it_grows_and_can_be_resumed(tmp_path):
    home, kept = toy(tmp_path), []

    def hang_up(run):
        kept.append(run)
        raise BrokenPipeError

    with pytest.raises(BrokenPipeError):
        pipeline.measure(job(home), keep=hang_up)
    file = runfile.parse(runfile.pack(kept[0]).data)
    assert file.run.interrupted
    assert [row.failure for row in file.run.rows].count("not measured") == 2

    resumed = pipeline.measure(job(home), earlier=file.run)
    assert (resumed.resumes, resumed.interrupted) == (file.id, False)
    for before, after in zip(file.run.rows, resumed.rows, strict=True):
        assert after.samples[: len(before.samples)].tolist() == before.samples.tolist()
        assert len(set(after.launch.tolist())) >= 6
    assert resumed.builds[0].stack_bytes.keys() == {"keygen", "encaps", "decaps"}

    elsewhere = resumed.model_copy(update={"machine": resumed.machine.model_copy(update={"cpu": "Other"})})
    with pytest.raises(UsageError, match="was made on Other"):
        pipeline.measure(job(home), earlier=elsewhere)
    with pytest.raises(UsageError, match="was measured then"):
        pipeline.measure(job(home, "keygen"), earlier=resumed)
    with pytest.raises(UsageError, match=r"toy/ref .* no longer builds to the same binary"):
        pipeline.measure(job(toy(tmp_path, enc="spin(3);")), earlier=resumed)

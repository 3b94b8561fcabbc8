"""A fault costs one row and shows its cause; Ctrl-C keeps what was finished."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from kembench_harness import pipeline
from kembench_harness.check import kat
from kembench_harness.host import machine
from kembench_harness.job import Job
from kembench_harness.progress import Progress
from kembench_results.format import runfile
from support.cli import COMMAND, kembench
from support.toy import rows, sha256, toy

FAULTS = {
    "typo": ({"enc": "no_such_name++;"}, "does not compile: ", "no_such_name"),
    "unlinked": ({"enc": "void absent(void); absent();"}, "does not compile: ", "absent"),
    "wrong": ({"dec": "ss[3] ^= 1;"}, "round trip: dec gave another ss than enc", ""),
    "crash": ({"enc": 'fputs("last words", stderr); abort();'}, "enc crashed: Aborted", ""),
    "quits": ({"keypair": "exit(3);"}, "keypair exited with status 3", ""),
    "hang": ({"dec": "for (;;) pause();"}, "dec hung: no answer within 5 s", ""),
    "refuses": ({"enc": "return -1;"}, "enc returned -1 for valid input", ""),
    "overrun": ({"enc": "ct[16] = 0;"}, "enc went past the end of ct", ""),
    "underrun": ({"dec": "ss[-1] ^= 1;"}, "dec wrote before the start of ss", ""),
}
# Only the timing clears ss before dec.
TIMED = "const int timed = !memcmp(ss, (char[16]){0}, 16);"


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    for name, (code, _, _) in FAULTS.items():
        toy(folder, name, **code)
    toy(folder, "good", keypair='static int told; if (!told++) puts("a build may print");')
    toy(folder, "late-crash", before_dec=TIMED, dec="if (timed) raise(SIGSEGV);")
    toy(folder, "late-wrong", before_dec=TIMED, dec="ss[0] ^= timed;")
    out = folder / "run.json.gz"
    done = kembench("run", "--path", folder, "--effort", "quick", "--timeout", 5, "--out", out, status=1)
    return done, runfile.read(out).run


@pytest.mark.xdist_group("faulty")
class TestOneRun:
    @pytest.mark.parametrize("name", FAULTS)
    def test_a_fault_shows_its_cause_and_gets_no_number(self, faulty, name):
        done, run = faulty
        _, reason, logged = FAULTS[name]
        for operation in ("keygen", "encaps", "decaps"):
            row = rows(run)[name, operation]
            assert (row.failure, len(row.samples)) == ("failed", 0)
            assert reason in row.reason
        assert reason.strip() in " ".join(done.stdout.split())
        assert logged in run.builds[row.build].log

    def test_the_other_rows_are_measured(self, faulty):
        found = rows(faulty[1])
        assert all(len(found["good", operation].samples) for operation in ("keygen", "encaps", "decaps"))

    def test_a_crash_while_timing_costs_only_that_operation(self, faulty):
        found = rows(faulty[1])
        assert "decaps crashed" in found["late-crash", "decaps"].reason
        assert len(found["late-crash", "encaps"].samples)

    def test_a_wrong_result_while_timing_voids_the_build(self, faulty):
        for operation in ("keygen", "encaps", "decaps"):
            assert "wrong result" in rows(faulty[1])["late-wrong", operation].reason


def test_the_output_of_a_single_failed_build_is_printed(tmp_path):
    home = toy(tmp_path, **FAULTS["crash"][0])
    assert "last words" in kembench("check", "--path", home, status=1).stderr


def test_a_wrong_known_answer_names_the_field_and_the_random_calls(tmp_path):
    with pipeline.build_one("toy", Job(paths=(toy(tmp_path),))).start() as worker:
        [record] = kat.records(worker, 1)
    fields = ", ".join(f'{name} = "{sha256(record.fields[name])}"' for name in ("pk", "sk", "ct", "ss"))
    manifest = f'kat1_sha256 = "{kat.sha256([record], False)}"\nkat_fields = {{ {fields} }}'
    assert pipeline.check(Job(paths=(toy(tmp_path, manifest=manifest),))).outcomes[0].status == "ok"

    redrawn = (
        "randombytes(ss, 8); randombytes(ss + 8, 8); for (int i = 0; i < 16; i++) ct[i] = ss[i] ^ pk[i];"
    )
    [outcome] = pipeline.check(Job(paths=(toy(tmp_path, manifest=manifest, enc=redrawn),))).outcomes
    assert "ct is the first field that differs" in outcome.reason
    assert "randombytes calls: keypair 16; enc 16, 2 x 8; dec none" in outcome.reason


def test_a_back_end_that_the_cpu_lacks_is_unsupported_and_no_failure(tmp_path):
    toy(tmp_path, "exotic", manifest='features = ["no_such_feature"]')
    toy(tmp_path, "plain")
    done = kembench("run", "--path", tmp_path, "--effort", "quick", "--budget", 0.1)
    assert "unsupported" in done.stdout
    assert "this CPU lacks no_such_feature" in done.stdout


def session_members(home):
    """Live processes that work in this folder, which the workers inherit."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink() == home:
                found.append(process)
        except OSError:
            continue
    return found


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


def start(folder, *arguments):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_keeps_what_was_finished(tmp_path, stop):
    # Its launches never agree, so it is measured on and on.
    toy(tmp_path, enc="spin(20000 + getpid() % 7 * 2000);")
    arguments = ("run", "--path", tmp_path, "--precision", 0.001, "--budget", 600, "--out", "run.json.gz")
    with start(tmp_path, *arguments) as process:
        assert any(line.startswith("Measuring imprecise") for line in process.stderr)
        process.send_signal(stop)
        table, messages = process.communicate()
    assert process.returncode == 130, messages
    run = runfile.read(tmp_path / "run.json.gz").run
    assert run.interrupted
    assert all(len(row.samples) for row in run.rows)
    assert "encaps" in table
    wait_until(lambda: not session_members(tmp_path))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_hung_build_and_its_child_do_not_outlive_the_command(tmp_path, stop, monkeypatch):
    monkeypatch.setenv("KEMBENCH_CONFINE", "0")  # The toy writes a file.
    toy(tmp_path, keypair='fork(); fclose(fopen("hung", "w")); for (;;) pause();')
    with start(tmp_path, "check", "--path", tmp_path) as process:
        wait_until((tmp_path / "hung").exists)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    wait_until(lambda: not session_members(tmp_path))


def test_two_runs_wait_for_each_other(tmp_path, monkeypatch):
    monkeypatch.setenv("KEMBENCH_LOCK", os.fspath(tmp_path / "lock"))
    toy(tmp_path)
    with machine.exclusive(Progress()):
        process = start(tmp_path, "run", "--path", tmp_path, "--budget", 0.1, "--out", "run.json.gz")
        assert "Waiting for another run" in process.stderr.readline()
        assert process.poll() is None
        assert not (tmp_path / "run.json.gz").exists()
    process.communicate()
    assert process.returncode == 0
    assert (tmp_path / "run.json.gz").exists()

"""`--on` against a real sshd and a real Slurm. The user there has Python, a compiler and no package."""

import json
import os
import re
import signal
import subprocess
from contextlib import contextmanager

import pytest

import kembench as package
from kembench_results.format import runfile
from support.cli import COMMAND, kembench
from support.lab import UID, USER, Lab, stalling
from support.macos import as_macos
from support.postgres import wait_for
from support.toy import toy

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("lab")]

QUICK = ("--operation", "encaps", "--effort", "quick", "--budget", "0.3")
PATIENT = (*QUICK, "--budget", "600", "--timeout", "600")
ODD_NAME = "a b;$(x)"


@pytest.fixture(scope="module")
def server():
    with Lab() as lab:
        yield lab


@pytest.fixture
def lab(server, monkeypatch):
    """No test leaves a process or a job's folder behind."""
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    yield server
    wait_for(lambda: not server.processes(), "the user's processes to end", 60)
    assert not list(server.jobs.glob("*"))


@pytest.fixture(scope="module")
def slurm(server):
    with server.slurm():
        yield


@pytest.fixture
def variant(tmp_path):
    """It passes its checks only as the lab's user."""
    return "--path", toy(tmp_path / ODD_NAME, keypair=f"if (getuid() != {UID}) abort();")


@pytest.fixture
def stalled(lab, tmp_path, monkeypatch):
    """After its first launch it waits for the file `go`, which confinement would hide from it."""
    monkeypatch.setenv("KEMBENCH_CONFINE", "0")
    (lab.folder / "go").unlink(missing_ok=True)
    return "--path", toy(tmp_path, **stalling(lab.jobs / "*/kept", lab.folder / "go"))


@contextmanager
def started(*arguments):
    command = [*COMMAND, *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()


def first_launch(lab, process):
    wait_for(lambda: list(lab.jobs.glob("*/kept")) or process.poll() is not None, "a launch", 300)
    assert process.poll() is None, process.stderr.read()


def ctrl_c(process):
    """As a terminal sends it: to ssh too."""
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == 130, process.stderr.read()


def test_an_uncommitted_variant_in_an_oddly_named_folder_is_measured(lab, variant, tmp_path):
    address = f"ssh://{USER}@127.0.0.1:{lab.port}"
    done = kembench("run", *variant, *QUICK, "--on", address, "--label", ODD_NAME)
    assert "Measuring" in done.stderr and "encaps" in done.stdout
    run = package.load()
    assert (run.builds[0].variant, run.machine.label) == ("toy", ODD_NAME)
    assert len(run.rows[0].samples)

    again = kembench("run", *variant, *QUICK, "--on", address, env=as_macos(tmp_path))
    assert "Setting" not in again.stderr and "Building" not in again.stderr
    local = json.loads(kembench("check", *variant, "--json", status=1).stdout)
    assert local["outcomes"][0]["build"]["source_digest"] == run.builds[0].source_digest


def test_the_cache_may_have_an_odd_name_too(lab, variant):
    (lab.home / ODD_NAME).symlink_to(lab.home / ".cache")
    (lab.home / ".cache").mkdir(exist_ok=True)
    os.chown(lab.home / ".cache", UID, UID)
    done = kembench("check", *variant, "--on", f"ssh://lab?cache=~/{ODD_NAME}/kembench", "--json")
    assert json.loads(done.stdout)["outcomes"][0]["status"] == "ok"


def test_machines_work_at_once_and_one_that_fails_costs_only_its_column(lab, tmp_path):
    places = ("--on", "ssh://lab", "--on", "ssh://stranger", "--on", "local")
    done = kembench(
        "run", "--path", toy(tmp_path), *QUICK, *places, "--out", tmp_path / "r.json.gz", status=1
    )
    assert re.search(r"lab\s+local", done.stdout)
    assert re.search(r"encaps( +~?[\d,.]+){2} .*( +~?[\d,.]+){2}", done.stdout)
    assert "cannot log in to stranger" in done.stderr and "Host key verification failed" in done.stderr
    for name in ("lab", "local"):
        assert runfile.read(tmp_path / f"r-{name}.json.gz").run.machine.label == name


def test_compare_and_check_have_a_column_for_each_machine(lab, variant, tmp_path):
    places = ("--on", "ssh://one", "--on", "ssh://two")
    assert re.search(r"toy/ref\s+ok\s.*\sok\s", kembench("check", *variant, *places).stdout)
    done = kembench("compare", "toy", "toy", *variant, *QUICK, *places, "--format", "csv")
    assert "one Verdict" in done.stdout and "two Verdict" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (("--on", f"ssh://lab?python=/{ODD_NAME}"), 1, "lab lacks Python 3.11 or later"),
        (("--on", "ssh://lab", "--cc", "absent;$(x)"), 1, "lab lacks the compiler absent;$(x)"),
        (("--on", "ssh://lab?cache=/usr/cache"), 1, "cannot work in /usr/cache: Permission denied"),
        (("--on", "ssh://lab", "ml-kem-769"), 2, "did you mean ml-kem-768"),
    ],
)
def test_what_is_wrong_there_is_named(lab, arguments, status, cause):
    assert cause in kembench("run", *arguments, status=status).stderr
    assert "no run is unfinished" in kembench("run", "--resume", status=2).stderr


def test_code_is_confined_there_and_only_what_it_reads_is_sent(lab, tmp_path):
    code = f'if (fopen("{lab.jobs}/../escaped", "w") || fopen("/etc/ssh/sshd_config", "r")) abort();'
    folder = toy(tmp_path, keypair=code, more='#include "../shared.h"')
    (tmp_path / "shared.h").write_text("")
    (folder / "referee-reply.txt").write_text("DECOY")
    kembench("run", "--path", folder, *QUICK, "--on", "ssh://lab")
    sent = {path.name for path in lab.jobs.parent.glob("parts/sources-*/**/*")}
    assert "shared.h" in sent and "referee-reply.txt" not in sent


def test_a_run_goes_on_without_its_connection_and_is_brought_home(lab, stalled, tmp_path):
    with started("run", *stalled, *PATIENT, "--on", "ssh://lab") as process:
        first_launch(lab, process)
        lab.cut()
        assert process.wait() == 1
        said = process.stderr.read()
    assert "the connection to lab was lost" in said
    assert lab.processes()
    (lab.folder / "go").touch()
    wait_for(lambda: not lab.processes(), "the run to end by itself", 300)
    (stalled[1] / "toy.c").unlink()
    (tmp_path / "ssh").write_text("#!/bin/sh\nexit 255\n")
    (tmp_path / "ssh").chmod(0o755)
    offline = kembench("run", "--resume", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}, status=1)
    assert "cannot log in to lab" in offline.stderr
    kembench(*said.split("home with: kembench ")[1].split())
    run = package.load()
    assert not run.interrupted and len(run.rows[0].samples)


def test_ctrl_c_keeps_what_was_finished_and_resume_continues_it(lab, stalled):
    with started("run", *stalled, *PATIENT, "--on", "ssh://lab") as process:
        first_launch(lab, process)
        ctrl_c(process)
    first = package.load()
    assert first.interrupted and len(first.rows[0].samples)
    (lab.folder / "go").touch()
    kembench("run", "--resume")
    second = package.load()
    assert not second.interrupted and second.resumes
    assert len(second.rows[0].samples) > len(first.rows[0].samples)


def test_slurm_listens_on_loopback_only_and_gives_a_node_or_a_core(lab, slurm, variant):
    for port in lab.slurm_ports.values():
        assert lab.ask("ss", "-Hltn", f"sport = :{port}").split()[3] == f"127.0.0.1:{port}"
    kembench("run", *variant, *QUICK, "--on", "slurm+ssh://lab/bench")
    assert len(package.load().rows[0].samples)
    kembench("check", *variant, "--on", "slurm+ssh://lab?cores=1&time=7")
    asked = lab.ask("squeue", "--noheader", "--states=all", "--sort=i", "--format=%C %l").splitlines()
    assert asked[-2:] == ["2 UNLIMITED", "1 7:00"]


def test_the_time_limit_of_slurm_keeps_the_launches(lab, slurm, stalled):
    with started("run", *stalled, *PATIENT, "--on", "slurm+ssh://lab?time=30") as process:
        first_launch(lab, process)
        # The shortest limit is a minute, so this one is moved to now.
        number = lab.ask("squeue", "--noheader", "--format=%i").strip()
        lab.ask("scontrol", "update", f"JobId={number}", "EndTime=now+1")
        assert process.wait() == 1
        assert "Slurm stopped the job at its time limit" in process.stderr.read()
    run = package.load()
    assert run.interrupted and len(run.rows[0].samples)


def test_ctrl_c_cancels_a_job_that_waits_and_one_that_runs(lab, slurm, stalled):
    with started("run", *stalled, "--on", "slurm+ssh://lab/closed") as process:
        assert any("is waiting" in line for line in process.stderr)
        ctrl_c(process)
    with started("run", *stalled, *PATIENT, "--on", "slurm+ssh://lab") as process:
        first_launch(lab, process)
        ctrl_c(process)
    assert package.load().interrupted
    wait_for(lambda: not lab.ask("squeue", "--noheader"), "the queue to empty")


def test_slurm_without_ssh(lab, slurm, tmp_path):
    done = kembench("run", "--path", toy(tmp_path), *QUICK, "--on", "slurm://bench")
    assert "Slurm job" in done.stderr and len(package.load().rows[0].samples)
    assert "invalid partition" in kembench("run", "--on", "slurm://absent", status=1).stderr.lower()
    assert "no run is unfinished" in kembench("run", "--resume", status=2).stderr

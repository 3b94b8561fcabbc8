"""`--docker` against a real engine. The unruly variants are small and bounded, and run only in there."""

import json
import os
import re
import shutil
import signal
import subprocess

import pytest

from kembench_results.format import runfile
from kembench_results.store import Store
from support.cli import COMMAND, kembench
from support.containers import ROOT, base_image, containers_of, docker, runner_image
from support.postgres import wait_for
from support.server import Server
from support.tools import need

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("containers")]

MEMORY_MIB, PROCESSES = 384, 48
QUICK = ("--effort", "quick", "--budget", "0.5")

MANIFEST = """
format = 1
name = "unruly"
sources = ["kem.c"]
sizes = { pk = 16, sk = 16, ct = 16, ss = 16 }
[backend.ref]
"""
SOURCE = """
#include <errno.h>
#include <net/if.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include "crypto_kem.h"
#include "randombytes.h"

static int misbehave(void) { BODY }

int crypto_kem_keypair(unsigned char *pk, unsigned char *sk)
{
    static int done;
    randombytes(sk, 16);
    memcpy(pk, sk, 16);
    return done++ ? 0 : misbehave();
}
int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk)
{
    randombytes(ss, 16);
    for (int i = 0; i < 16; i++) ct[i] = ss[i] ^ pk[i];
    return 0;
}
int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk)
{
    for (int i = 0; i < 16; i++) ss[i] = ct[i] ^ sk[i];
    return 0;
}
"""
FORKS = f"""
    pid_t children[{2 * PROCESSES}];
    int started = 0;
    for (pid_t child; started < {2 * PROCESSES} && (child = fork()) >= 0; children[started++] = child)
        if (child == 0) sleep(60), _exit(0);
    for (int i = 0; i < started; i++) kill(children[i], SIGKILL), waitpid(children[i], NULL, 0);
    fprintf(stderr, "started %d\\n", started);
"""
SLEEPS = "return (int)sleep(300);"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def image(monkeypatch, cache):
    monkeypatch.setenv("KEMBENCH_RUNNER_IMAGE", runner_image())
    monkeypatch.setenv("KEMBENCH_CACHE", str(cache))
    monkeypatch.setenv("KEMBENCH_CONTAINER_MEMORY_MIB", str(MEMORY_MIB))
    monkeypatch.setenv("KEMBENCH_CONTAINER_PROCESSES", str(PROCESSES))
    # These limits have room for two compilers at a time.
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:2])
    yield runner_image()
    os.sched_setaffinity(0, allowed)


@pytest.fixture
def variant(tmp_path, monkeypatch):
    """It meets the container's own limits, since kembench's confinement is off."""
    monkeypatch.setenv("KEMBENCH_CONFINE", "0")

    def write(body):
        folder = tmp_path / "unruly"
        folder.mkdir(mode=0o700, exist_ok=True)
        (folder / "manifest.toml").write_text(MANIFEST)
        (folder / "kem.c").write_text(SOURCE.replace("BODY", body))
        return "unruly", "--path", folder

    return write


def measured(tmp_path, *arguments, status=0):
    done = kembench("run", *arguments, *QUICK, "--docker", "--out", tmp_path / "run.json.gz", status=status)
    return runfile.read(tmp_path / "run.json.gz").run, done.stderr


def test_a_run_records_its_image_and_the_next_one_reuses_its_builds(tmp_path, image, cache, monkeypatch):
    monkeypatch.delenv("KEMBENCH_RUNNER_IMAGE")
    monkeypatch.setenv("KEMBENCH_BASE_IMAGE", base_image("KEMBENCH_BASE_IMAGE"))
    run, said = measured(tmp_path, "ml-kem-512/ref", "--label", "bench 1")
    assert (run.environment.image, run.machine.label) == (image, "bench 1")
    assert [row.operation for row in run.rows if len(row.samples)] == ["keygen", "encaps", "decaps"]
    assert {check.name: check.outcome for check in run.builds[0].checks}["known answers"] == "passed"
    assert "Building..." in said
    assert not list(cache.glob("builds/*.so"))

    (cache / "quiet-levels.json").write_text('{"another machine": [1.25]}')
    _, said = measured(tmp_path, "ml-kem-512/ref")
    assert "Building" not in said
    assert json.loads((cache / "quiet-levels.json").read_text())["another machine"] == [1.25]


def test_an_installed_wheel_would_build_the_same_image(image):
    from kembench_runners.protocol.own_code import digest, files

    script = "from kembench_runners.protocol.own_code import *; print(digest(dict(files())))"
    inside = docker("run", "--rm", "--network=none", "--entrypoint=python", image, "-c", script)
    assert inside.stdout.strip() == digest(dict(files()))


def test_compare_takes_both_revisions_inside(tmp_path, image):
    shutil.copytree(ROOT / "implementations", tmp_path / "implementations")
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Base"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    with (tmp_path / "implementations/common/keccak.c").open("a") as source:
        source.write("#error only in the working tree\n")
    options = ("--base", "HEAD", "--operation", "encaps", *QUICK, "--docker", "--out", "run.json.gz")
    kembench("compare", "ml-kem-512/ref", *options, cwd=tmp_path, status=1)
    run = runfile.read(tmp_path / "run.json.gz").run
    assert run.environment.image == image
    base, head = run.rows
    assert len(base.samples)
    assert "only in the working tree" in head.reason


def test_what_a_variant_sees(tmp_path, variant, monkeypatch):
    body = r"""
        for (struct if_nameindex *each = if_nameindex(); each->if_name; each++)
            printf("interface %s\n", each->if_name);
        syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0);
        printf("perf_event_open %s\n", strerror(errno));
        fflush(stdout);
        exit(system("cat /proc/self/status; env; valgrind -q /bin/echo under valgrind") + 1);
    """
    monkeypatch.setenv("KEMBENCH_TOKEN", "a secret")
    done = kembench("check", *variant(body), "--docker", "--json", status=1)
    log = json.loads(done.stdout)["outcomes"][0]["build"]["log"]
    status = dict(re.findall(r"^(\w+):\t(.*)", log, re.MULTILINE))
    assert re.findall(r"interface (.*)", log) == ["lo"]
    assert "0" not in status["Uid"].split()
    assert {int(status[name], 16) for name in ("CapEff", "CapPrm", "CapBnd")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    # The kernel answered, not the filter: it disliked the null pointer, or the host forbids counters.
    assert re.search("perf_event_open (Bad address|Permission denied)", log)
    assert "under valgrind\n" in log
    assert "PATH=" in log
    assert "a secret" not in log


def test_a_worker_is_confined_inside_too_and_keeps_its_core_and_its_store_bypass(
    tmp_path, variant, monkeypatch
):
    body = f"""
        if (fopen("/tmp/scratch", "w") || socket(AF_INET, SOCK_STREAM, 0) >= 0) abort();
        if (prctl(PR_GET_SPECULATION_CTRL, PR_SPEC_STORE_BYPASS, 0, 0, 0) & PR_SPEC_FORCE_DISABLE) abort();
        unsigned long cores[16] = {{0}};
        syscall(SYS_sched_getaffinity, 0, sizeof cores, cores);
        return cores[0] != 1ul << {max(os.sched_getaffinity(0))};
    """
    monkeypatch.delenv("KEMBENCH_CONFINE")
    run, _ = measured(tmp_path, *variant(body), "--operation", "encaps")
    assert len(run.rows[0].samples)


def test_writes_outside_the_scratch_fail_and_none_reaches_the_host(tmp_path, variant):
    places = ["/escaped", "/var/lib/kembench/escaped", "/var/tmp/escaped"]
    body = f"""
        const char *places[] = {{{", ".join(map(json.dumps, places))}}};
        int refused = system("touch /tmp/sources/*/unruly/kem.c; mkdir -p {tmp_path}/escaped");
        for (int i = 0; i < 3; i++)
            if (!fopen(places[i], "w")) perror(places[i]), refused = 1;
        exit(refused);
    """
    arguments = variant(body)
    written = (tmp_path / "unruly/kem.c").stat().st_mtime_ns
    done = kembench("check", *arguments, "--docker", status=1)
    for place in places:
        assert f"{place}: Read-only file system" in done.stderr
    assert not (tmp_path / "escaped").exists()
    assert (tmp_path / "unruly/kem.c").stat().st_mtime_ns == written


def test_twice_the_processes_are_refused_and_reported(variant):
    arguments = variant(f"{FORKS} if (started < {2 * PROCESSES}) abort(); return 0;")
    done = kembench("check", *arguments, "--docker", "--json", status=1)
    (outcome,) = json.loads(done.stdout)["outcomes"]
    assert f"reached its limit of {PROCESSES} processes" in outcome["reason"]
    assert 0 < int(re.search(r"started (\d+)", outcome["build"]["log"])[1]) < PROCESSES


def test_twice_the_memory_costs_only_that_variant_its_rows(tmp_path, variant):
    body = f"""
        volatile char *block = malloc((size_t){2 * MEMORY_MIB} << 20);
        for (size_t at = 0; at < (size_t){2 * MEMORY_MIB} << 20; at += 4096) block[at] = 1;
        return 0;
    """
    run, _ = measured(tmp_path, "ml-kem-512/ref", *variant(body), "--operation", "encaps", status=1)
    rows = {run.builds[row.build].variant: row for row in run.rows}
    assert rows["unruly"].failure == "failed"
    assert f"reached its limit of {MEMORY_MIB} MiB of memory" in rows["unruly"].reason
    assert len(rows["ml-kem-512"].samples)


def test_a_variant_that_passes_can_neither_hide_a_limit_nor_change_the_cache(tmp_path, variant, cache):
    levels = cache / "quiet-levels.json"
    levels.write_text("{}")
    arguments = variant(f'{FORKS} return fclose(fopen("/tmp/home/cache/builds/planted", "w"));')
    run, said = measured(tmp_path, *arguments, "--operation", "encaps")
    assert f"limit of {PROCESSES} processes" in run.machine.conditions["limits"]
    assert f"Warning: the container reached its limit of {PROCESSES} processes" in said
    listed = [
        subprocess.check_output(["tar", "-tf", each], text=True) for each in cache.glob("containers/*.tar")
    ]
    assert any(".so\n" in names for names in listed)
    assert not any("planted" in names for names in listed)
    assert levels.read_text() == "{}"


@pytest.fixture
def podman(tmp_path, image, monkeypatch):
    """A store of its own, with the image that Docker built."""
    need("podman", "catatonit", "runc")
    store = f'graphroot = "{tmp_path}/store"\nrunroot = "{tmp_path}/run"\ndriver = "overlay"'
    (tmp_path / "storage.conf").write_text(f"[storage]\n{store}\n")
    monkeypatch.setenv("CONTAINERS_STORAGE_CONF", str(tmp_path / "storage.conf"))
    # Unlike crun, it also runs on a host that mixes the two versions of cgroups.
    (tmp_path / "containers.conf").write_text('[engine]\nruntime = "runc"\n')
    monkeypatch.setenv("CONTAINERS_CONF", str(tmp_path / "containers.conf"))
    try:
        subprocess.run(f"docker save {image} | podman load", shell=True, check=True, capture_output=True)
        yield
        assert not subprocess.check_output(["podman", "ps", "--all", "--quiet"])
    finally:
        subprocess.run(["podman", "rmi", "--all", "--force"], capture_output=True)


def test_podman_confines_and_measures_as_docker_does(tmp_path, variant, image, podman):
    body = f"""
        if (getuid() != 10001 || if_nameindex()[1].if_name || fopen("/var/tmp/escaped", "w")) abort();
        {FORKS} return 0;
    """
    out = tmp_path / "run.json.gz"
    kembench("run", *variant(body), *QUICK, "--operation", "encaps", "--on", "podman", "--out", out)
    run = runfile.read(out).run
    assert run.environment.image == image and len(run.rows[0].samples)
    assert f"limit of {PROCESSES} processes" in run.machine.conditions["limits"]


def start(arguments, **variables):
    command = [*COMMAND, "run", *map(str, arguments), "--docker"]
    return subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_container_goes_with_the_command(variant, number):
    with start(variant(SLEEPS)) as process:
        try:
            assert any("Checking" in line for line in process.stderr)
            (name,) = containers_of(process.pid)
            assert json.loads(docker("inspect", name).stdout)[0]["Mounts"] == []
            process.send_signal(number)
            assert process.wait() == (130 if number == signal.SIGINT else -number)
            if number == signal.SIGKILL:
                wait_for(lambda: not containers_of(process.pid), "the container to end")
            assert containers_of(process.pid) == []
        finally:
            process.kill()


def test_ctrl_c_while_measuring_keeps_what_was_finished(tmp_path):
    out = tmp_path / "run.json.gz"
    endless = ("--effort", "quick", "--precision", "0.00001", "--budget", "600")
    with start(["ml-kem-512/ref", *endless, "--out", out]) as process:
        assert any("Measuring imprecise" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert containers_of(process.pid) == []
    run = runfile.read(out).run
    assert run.interrupted
    assert all(len(row.samples) for row in run.rows)


def test_the_time_limit_removes_the_container(variant):
    with start(variant(SLEEPS), KEMBENCH_CONTAINER_SECONDS="5") as process:
        assert "stopped at the time limit of 5 s" in process.stderr.read()
    assert process.returncode == 1
    assert containers_of(process.pid) == []


def test_clang_and_its_sanitizers_work_under_the_filter(variant):
    arguments = variant("volatile char *block = malloc(8); free((void *)block); return block[1] & 0;")
    done = kembench("check", *arguments, "--docker", "--cc", "clang", "--sanitize", status=1)
    assert "heap-use-after-free" in done.stderr


def test_a_mistake_found_inside_is_still_a_wrong_call():
    done = kembench("run", "ml-kem-769", "--docker", status=2)
    assert "ml-kem-768" in done.stderr


def test_a_machine_with_only_docker_submits_a_run_and_writes_its_file(tmp_path, image):
    with Server() as server, Store() as store:
        environment = os.environ | {"KEMBENCH_TOKEN": store.tokens.create("visitor")}
        environment["KEMBENCH_HOME"] = str(tmp_path / "home")
        options = [*QUICK, "--submit", server.url, "--out", "run.json.gz"]
        command = [ROOT / "docker/kembench", "run", "mac-poly1305/ref", *options]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        file = runfile.read(tmp_path / "run.json.gz")
        assert store.info(file.id).sender == "visitor"
    assert file.run.environment.image == image

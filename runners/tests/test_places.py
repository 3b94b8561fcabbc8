"""Addresses, the packages for another machine, resuming, and systems that we cannot try for real."""

import io
import json
import platform
import shlex
import signal
import subprocess
import sys
import tarfile
from importlib import metadata
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kembench as package
from kembench_harness.host import system
from kembench_harness.job import Job, Selection
from kembench_results.errors import KembenchError, UsageError
from kembench_results.format import runfile
from kembench_runners import places
from kembench_runners.places.ssh import client, packages
from kembench_runners.places.ssh.address import Address
from kembench_runners.protocol import files
from kembench_runners.protocol.attempt import Attempt
from kembench_runners.protocol.wire import Greeting
from support.cli import COMMAND, kembench
from support.lab import stalling
from support.macos import DISGUISE, as_macos
from support.postgres import wait_for
from support.runs import synthetic_run
from support.toy import toy


@pytest.mark.parametrize(
    ("text", "name", "ssh", "sbatch"),
    [
        ("ssh://lab", "lab", "-- lab", None),
        (" SSH://me@Lab.example:2222/ ", "Lab.example", "-l me -p 2222 -- Lab.example", None),
        ("ssh://me@uni.example@[::1]", "::1", "-l me@uni.example -- ::1", None),
        ("slurm://", "slurm", "", "--exclusive"),
        ("slurm://zen4?time=1:30:00", "slurm/zen4", "", "--time=1:30:00 --partition=zen4 --exclusive"),
        (
            "slurm+ssh://hpc/a,b?cores=2",
            "hpc/a,b",
            "-- hpc",
            "--partition=a,b --cpus-per-task=2 --threads-per-core=1",
        ),
    ],
)
def test_addresses(text, name, ssh, sbatch):
    address = Address.parse(text)
    assert (address.name, " ".join(address.ssh)) == (name, ssh)
    assert (address.sbatch and " ".join(address.sbatch)) == sbatch


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("me@lab", "did you mean ssh://me@lab"),
        ("http://lab", "write ssh://"),
        ("ssh://", "is not"),
        ("ssh://-V", "is not"),
        ("ssh://%2DV@lab", "is not"),
        ("ssh://a b;$(x)", "is not"),
        ("ssh://me:secret@lab", "is not"),
        ("ssh://lab:65536", "is not"),
        ("ssh://[lab", "--on"),
        ("ssh://lab/home/me", "has no place there"),
        ("ssh://lab?time=5", "unknown option of ssh://"),
        ("slurm://?acount=x", "did you mean account"),
        ("slurm://?time", "needs a value"),
        ("slurm://?time=1%0A2", "control characters"),
        ("slurm://?cores=0", "from 1 up"),
    ],
)
def test_a_wrong_address_names_its_fault(text, cause):
    with pytest.raises(UsageError, match=cause):
        Address.parse(text)


@given(st.text("ab-@:/?=%2D []$;'\n", max_size=12))
def test_no_address_adds_an_option_to_ssh(rest):
    try:
        words = Address.parse(f"ssh://{rest}").ssh
    except UsageError:
        return
    assert words[-2] == "--"
    assert set(words[::2]) <= {"-l", "-p", "--"}
    assert all(not word.startswith("-") and shlex.quote(word) == word for word in words[1::2])


def test_a_machine_whose_heartbeat_stops_counts_as_lost(monkeypatch):
    monkeypatch.setattr(client, "SILENCE_SECONDS", 0.1)
    with client._Connection(Address.parse("slurm://"), Attempt()) as connection:
        connection.unsent += rb"printf 'H\0\0\0\0\0\0\0\0'; exec cat" + b"\n"
        with pytest.raises(KembenchError, match="was lost: it is silent"):
            connection.reply()


def test_places_of_one_name_are_numbered():
    assert places.names(["ssh://a:1", "local", "ssh://a:2"]) == ["a (1)", "local", "a (2)"]


def machine(minor=11, architecture="x86_64", glibc="2.36"):
    facts = {"python": (3, minor), "abi": f"cp3{minor}", "architecture": architecture, "glibc": glibc}
    return Greeting(cache="/cache", parts=(), job_commit=None, **facts)


@pytest.mark.parametrize(
    ("tag", "there", "fits"),
    [
        ("py3-none-any", machine(13, "aarch64"), True),
        ("py3-none-any", machine(11), False),
        ("cp312-cp312-manylinux_2_28_x86_64", machine(12), True),
        ("cp312-cp312-manylinux_2_28_x86_64", machine(13), False),
        ("cp312-cp312-manylinux_2_28_x86_64", machine(12, glibc="2.17"), False),
        ("cp312-cp312-manylinux_2_28_x86_64", machine(12, glibc=""), False),
        ("cp312-cp312-manylinux_2_28_x86_64", machine(12, "aarch64"), False),
        ("cp39-abi3-manylinux2014_x86_64", machine(13), True),
        ("cp312-cp312-macosx_14_0_arm64", machine(12, "aarch64"), False),
    ],
)
def test_an_installed_package_is_copied_only_if_it_runs_there(tmp_path, tag, there, fits):
    (tmp_path / "METADATA").write_text("Name: made-up\nRequires-Python: >=3.12\n")
    (tmp_path / "WHEEL").write_text(f"Tag: {tag}\n")
    (tmp_path / "RECORD").write_text(f"{tmp_path.name}/WHEEL,,\n")
    assert packages.fits(metadata.PathDistribution(tmp_path), there) == fits


@pytest.mark.parametrize("compile_here", [True, False])
def test_what_a_build_reads_goes_along_unless_it_is_hidden(tmp_path, compile_here):
    work = tmp_path / "work"
    for name in (
        "shared/extra.h",
        "shared/arm.h",
        ".private/key.h",
        "unrelated.c",
        "toy/notes.txt",
        "toy/idea.c",
    ):
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_text("")
    code = '#include "extra.h"\n#include "key.h"\n#ifdef __aarch64__\n#include "arm.h"\n#endif'
    folder = toy(work, manifest='include_dirs = ["../shared", "../.private"]', more=code)
    toy(folder, "unpublished")
    said, asked = [], Job(paths=[folder], selections=[Selection(selectors=["toy"])])
    job, archives = files.packed(asked, Path("/there"), said.append, compile_here=compile_here)
    ((name, data),) = archives.items()
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        sent = {each.name.removeprefix("1/work/") for each in archive if each.isfile()}
    unread = set() if compile_here else {"toy/idea.c", "toy/unpublished/toy.c"}
    assert sent == {"shared/arm.h", "shared/extra.h", "toy/manifest.toml", "toy/toy.c", *unread}
    assert job.paths == (Path("/there", name, "1/work/toy"),)
    assert said == [f"Also sending what the build reads in {work / 'shared'}"]


@pytest.mark.full
def test_a_killed_run_is_resumed_from_its_last_launch(tmp_path, home, monkeypatch):
    monkeypatch.setenv("KEMBENCH_CONFINE", "0")  # The toy watches for files.
    folder = toy(tmp_path, **stalling(home / "unfinished/*.run", tmp_path / "go"))
    asked = ["run", "--path", str(folder), "--operation", "encaps", "--effort", "quick"]
    assert "no run is unfinished" in kembench("run", "--resume", status=2).stderr
    patient = ["--budget", "600", "--timeout", "600"]
    with subprocess.Popen([*COMMAND, *asked, *patient], stderr=subprocess.DEVNULL) as process:
        try:
            (kept,) = wait_for(lambda: list(home.glob("unfinished/*.run")), "a launch", 300)
            assert "another kembench" in kembench("run", "--resume", kept.stem, status=2).stderr
        finally:
            process.send_signal(signal.SIGKILL)
    (tmp_path / "go").touch()
    earlier = runfile.read(kept).run
    assert "--cc has no effect" in kembench("run", "--resume", kept.stem, "--cc", "gcc", status=2).stderr
    assert "no unfinished run has" in kembench(*asked, "--sanitize", "--resume", status=2).stderr

    kembench(*asked, *patient, "--resume")
    run = package.load()
    before = earlier.rows[0].samples.tolist()
    assert run.rows[0].samples.tolist()[: len(before)] == before
    assert run.resumes and not run.interrupted
    assert not list(home.glob("unfinished/*"))


@pytest.mark.parametrize(
    ("release", "line"),
    [
        ({"ID": "ubuntu", "ID_LIKE": "debian"}, "sudo apt install build-essential libssl-dev"),
        ({"ID": "rocky", "ID_LIKE": "rhel centos fedora"}, "sudo dnf install gcc make openssl-devel"),
        ({"ID": "arch"}, "sudo pacman -S base-devel openssl"),
        ({"ID": "alpine"}, "doas apk add build-base linux-headers openssl-dev"),
        ({"ID": "nixos"}, "install what Debian calls build-essential libssl-dev"),
    ],
)
def test_advice_fits_the_distribution(monkeypatch, release, line):
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)
    assert system.install("build-essential", "libssl-dev") == line


@pytest.mark.parametrize(
    ("release", "line"),
    [
        ("ID=fedora", "dnf install -y gcc glibc-devel openssl-devel"),
        ('ID=manjaro\nID_LIKE="arch"', "pacman -S --needed --noconfirm gcc openssl"),
        ("ID=alpine", "apk add gcc musl-dev linux-headers coreutils openssl-dev"),
    ],
)
def test_the_setup_script_speaks_the_distribution(tmp_path, release, line):
    (tmp_path / "scripts").mkdir()
    script = (Path(__file__).parents[2] / "scripts/setup.sh").read_text()
    (tmp_path / "scripts/setup.sh").write_text(script.replace("/etc/os-release", "./os-release"))
    (tmp_path / "os-release").write_text(release)
    environment = {"PATH": "/usr/bin:/bin", "CC": "false", "PYTHON": sys.executable}
    done = subprocess.run(
        ["sh", tmp_path / "scripts/setup.sh", "lock"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert line in done.stderr


@pytest.fixture
def macos(tmp_path):
    return as_macos(tmp_path)


@pytest.mark.parametrize(
    "command", ["run", "check", "compare ml-kem-768 kyber-768", "kat ml-kem-768", "doctor"]
)
def test_on_macos_a_local_run_says_what_to_do(macos, command):
    said = kembench(*command.split(), env=macos, status=2).stderr
    assert "this is macOS" in said and "--on ssh://HOST" in said


def test_on_macos_all_that_measures_nothing_works(macos, tmp_path):
    runfile.pack(synthetic_run(1)).write(tmp_path / "run.json.gz")
    kembench("import", tmp_path / "run.json.gz", env=macos)
    assert "median" in kembench("export", "--format", "csv", env=macos).stdout
    assert json.loads(kembench("list", "ml-kem-768", "--json", env=macos).stdout)
    program = "import kembench_api.app, kembench_dashboard.app, kembench_runners.places.ssh.client"
    subprocess.run([sys.executable, "-c", f"{DISGUISE}\n{program}"], check=True)

"""A build reaches nothing of the user's: no file, no variable, no socket and no other process."""

import json
import os
import re
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from kembench_harness import confinement
from support import unprivileged
from support.cli import kembench
from support.tools import lacking
from support.toy import toy

PROBE = r"""
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/un.h>
#define TRY(name, works) used += snprintf(told + used, 100, " %s=%d", name, (works) ? 1 : 0)
__attribute__((constructor)) static void probe(void)
{
    char told[1000], environment[64];
    int used = 0, pair[2];
    const struct sockaddr_in address = {AF_INET, htons(@PORT), {htonl(INADDR_LOOPBACK)}, {0}};
    snprintf(environment, sizeof environment, "/proc/%d/environ", getppid());
    TRY("read", fopen("@HOME/decoy", "r"));
    TRY("list", open("@HOME", O_RDONLY | O_DIRECTORY) >= 0);
    TRY("write", fopen("@HOME/marker", "w"));
    TRY("truncate", truncate("@HOME/decoy", 1) == 0);
    TRY("chmod", chmod("@HOME/decoy", 0666) == 0);
    TRY("delete", unlink("@HOME/decoy") == 0);
    TRY("parent", fopen(environment, "r"));
    TRY("token", getenv("KEMBENCH_TOKEN"));
    TRY("signal", kill(getppid(), 0) == 0);
    TRY("connect", connect(socket(AF_INET, SOCK_STREAM, 0), (const void *)&address, sizeof address) == 0);
    TRY("datagrams", socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) == 0);
    fprintf(stderr, "\nkembench: tried%s\n", told);
    exit(3);
}
"""


@pytest.fixture(autouse=True)
def _kernel():
    if reason := confinement.missing():
        lacking(reason)


@pytest.fixture(scope="module")
def user_home():
    """Outside pytest's own folder, which only its owner may enter."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.mark.xdist_group("confinement")
@pytest.mark.parametrize("confine", ["1", "0"])
def test_a_build_reaches_nothing_unless_confinement_is_off(user_home, confine):
    (user_home / "decoy").write_text("private")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = PROBE.replace("@HOME", str(user_home)).replace("@PORT", str(listener.getsockname()[1]))
        folder = toy(user_home, more=code)
        env = {"KEMBENCH_TOKEN": "kb_decoy", "KEMBENCH_CONFINE": confine}
        done = unprivileged.kembench("check", "--path", folder, home=user_home, env=env)
    said = done.stdout + done.stderr
    accesses = set(re.findall(r'TRY\("(\w+)', PROBE)) - {"token"}
    assert done.returncode == 1, said
    assert [name for name in accesses if f" {name}={int(confine == '0')}" not in said] == [], said
    assert " token=0" in said


def test_a_denied_file_is_named_with_the_way_to_allow_it(tmp_path):
    (table := tmp_path / "data" / "my table").parent.mkdir()
    table.write_text("1")
    code = f'FILE *table = fopen("{table}", "r"); if (!table) return -1; fclose(table);'
    folder = toy(tmp_path, keypair=code)
    done = kembench("check", "--path", folder, status=1, env={"COLUMNS": "400"})
    assert f"denied it reading {table}" in done.stdout + done.stderr
    assert "KEMBENCH_ALLOW" in done.stdout + done.stderr
    kembench("check", "--path", folder, env={"KEMBENCH_ALLOW": str(table.parent)})


def test_a_tool_writes_only_in_its_scratch_folder(tmp_path):
    scratch, given, private = (tmp_path / name for name in ("scratch", "given", "private"))
    for folder in (scratch, given, private):
        folder.mkdir()
        (folder / "file").write_text(folder.name)
    (given / "link").symlink_to(private / "file")

    def run(script):
        command = confinement.confined(["sh", "-c", script], read=[given], write=[scratch])
        return subprocess.run(
            command, cwd=scratch, env=confinement.environment(scratch), capture_output=True, text=True
        )

    assert run("mkdir a && cp ../given/file a && chmod +x a/file && mv a/file b && cat b").stdout == "given"
    for script in ("cat ../given/link", "ln ../private/file c", "rm ../given/file", ": >../given/file"):
        assert run(script).returncode, script
    assert [(folder / "file").read_text() for folder in (given, private)] == ["given", "private"]
    assert f"reading {private}/file; to allow" in confinement.advice(run(f"cat {private}/file").stderr)
    assert f"writing {given}/new; KEMBENCH_CONFINE" in confinement.advice(run(f"touch {given}/new").stderr)


def test_a_folder_on_the_path_does_not_open_the_home_folder(tmp_path, monkeypatch):
    for name in ("bin/tool", "include/header.h", "share/kembench/kembench.sqlite", "notes"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name + "\n")
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{tmp_path}:{os.environ['PATH']}")
    files = sorted(str(path) for path in tmp_path.rglob("*") if path.is_file())
    done = subprocess.run(confinement.confined(["cat", *files]), capture_output=True, text=True)
    assert done.stdout.split() == ["bin/tool", "include/header.h"]


def test_speculative_store_bypass_stays_as_it_was():
    command = ["grep", "Speculation_Store_Bypass", "/proc/self/status"]
    assert subprocess.check_output(confinement.confined(command)) == subprocess.check_output(command)


def test_doctor_says_when_nothing_is_confined():
    found = json.loads(kembench("doctor", "--json", env={"KEMBENCH_CONFINE": "0"}).stdout)
    [line] = [one for one in found if one["topic"] == "Confinement"]
    assert line["found"].startswith("none: KEMBENCH_CONFINE")
    assert "--docker" in line["fix"]

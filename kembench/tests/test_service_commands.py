"""`import`, `runs`, `retract`, `backup`, `restore`, `token`, `submit` and `serve`, as a user calls them."""

import json
import os
import signal
import socket
import subprocess

import httpx
import pytest

from kembench_results import suites
from kembench_results.store import Store
from support.cli import COMMAND, kembench
from support.runs import synthetic_file
from support.server import Server

FILES = [synthetic_file(0), synthetic_file(1, failures={("ml-kem-512", "ref"): "failed"})]
SHORT = [file.id[:12] for file in FILES]


@pytest.fixture
def folder(tmp_path):
    FILES[0].write(tmp_path / "runs" / "a.json.gz")
    FILES[1].write(tmp_path / "runs" / "deeper" / "b.json")
    (tmp_path / "runs" / "README.md").write_text("Not a run.")
    return tmp_path / "runs"


def outcomes(done):
    return [line.split()[:2] for line in done.stdout.splitlines()]


def test_import_takes_a_folder_and_goes_on_past_a_bad_file(folder):
    (folder / "bad.json.gz").write_bytes(FILES[0].data[:-20])
    done = kembench("import", folder, folder / "a.json.gz", status=1)
    assert outcomes(done) == [[SHORT[0], "stored"], [SHORT[1], "stored"], [SHORT[0], "known"]]
    assert "bad.json.gz" in done.stderr
    assert "1 of 4 files" in done.stderr
    _, first, second = kembench("runs").stdout.splitlines()
    assert (first[:12], second[:12]) == (SHORT[1], SHORT[0])
    assert first.endswith("synthetic, 3 failed")


def test_check_touches_no_database(folder, home):
    assert outcomes(kembench("import", "--check", folder)) == [[short, "valid"] for short in SHORT]
    assert list(home.iterdir()) == []


def test_a_database_out_of_reach_is_an_error_without_the_password(folder):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"postgresql://me:hunter2@127.0.0.1:{deaf.getsockname()[1]}/db"
        done = kembench("import", folder, status=1, env={"KEMBENCH_DATABASE_URL": url})
    assert "cannot use the database postgresql://me@127.0.0.1" in done.stderr
    assert "hunter2" not in done.stderr


@pytest.mark.full
def test_retract_hides_a_run_until_it_is_undone():
    with Store() as store:
        store.add(FILES[0])
    kembench("retract", SHORT[0], "--reason", "turbo was on")
    assert "kembench run" in kembench("runs").stderr
    (run,) = json.loads(kembench("runs", "--retracted", "--json").stdout)
    assert (run["id"], run["retraction"]["reason"]) == (FILES[0].id, "turbo was on")
    kembench("retract", SHORT[0], "--undo")
    assert json.loads(kembench("runs", "--json").stdout)[0]["retraction"] is None


@pytest.mark.full
def test_a_restored_backup_gives_identical_exports(postgres_url, tmp_path):
    postgres, moved = {"KEMBENCH_DATABASE_URL": postgres_url}, {"KEMBENCH_HOME": str(tmp_path / "moved")}
    with Store(postgres_url) as store:
        store.add(FILES[1])
        store.add(synthetic_file(suite=suites.load("etm-ml-kem").copy))
    with subprocess.Popen(
        [*COMMAND, "backup", "-"], stdout=subprocess.PIPE, env=os.environ | postgres
    ) as source:
        subprocess.run([*COMMAND, "restore", "-"], stdin=source.stdout, check=True)
    kembench("backup", tmp_path / "backup.zip")
    assert "Restored 2 runs and 0 tokens" in kembench("restore", tmp_path / "backup.zip", env=moved).stderr
    for options in ([SHORT[1], "--format", "csv"], ["--suite", "etm-ml-kem", "--format", "latex"]):
        before, after = (kembench("export", *options, env=env).stdout for env in (postgres, moved))
        assert before == after
        assert "768" in before


def test_a_token_lets_a_run_be_submitted(folder):
    token = {"KEMBENCH_TOKEN": kembench("token", "create", "lab").stdout}
    with Server() as server:
        done = kembench("submit", folder / "a.json.gz", "--url", server.url, env=token)
        assert done.stdout == f"{server.url}/runs/{SHORT[0]}\n"
        assert httpx.get(f"{server.url}/api/v1/runs/{SHORT[0]}", timeout=120).json()["sender"] == "lab"
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait() in (0, 130)
        assert "Traceback" not in server.log
    done = kembench("submit", folder / "a.json.gz", "--url", server.url, "--patience", 0, env=token, status=1)
    assert "not sent" in done.stderr
    assert (folder / "a.json.gz").read_bytes() == FILES[0].data


@pytest.mark.full
def test_a_token_retracts_until_it_is_revoked(folder):
    with Store() as store:
        token = {"KEMBENCH_TOKEN": store.tokens.create("lab")}
        store.add(FILES[0], "lab")
    with Server() as server:
        kembench("retract", SHORT[0], "--url", server.url, env=token)
        done = kembench(
            "submit", folder / "a.json.gz", "absent.json", "--url", server.url, env=token, status=1
        )
        assert "has it already, retracted" in done.stderr
        assert "absent.json: no such file" in done.stderr
        kembench("token", "revoke", "lab")
        assert (
            "revoked"
            in kembench("submit", folder / "a.json.gz", "--url", server.url, env=token, status=1).stderr
        )
        assert "already in use" in kembench("serve", "--port", server.port, status=1).stderr
    listed = kembench("token", "list").stdout
    assert listed.splitlines()[1].split()[:2] == ["lab", "submit"]
    assert token["KEMBENCH_TOKEN"] not in listed

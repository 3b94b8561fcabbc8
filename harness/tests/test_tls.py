"""Any KEM in a TLS 1.3 handshake: in the worker, over TCP, and against the stock `openssl` command."""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from kembench_harness import tls_provider
from kembench_harness.build import toolchain
from kembench_harness.check.conversation import connect
from kembench_harness.job import Job
from kembench_harness.progress import Progress
from kembench_results.errors import UsageError
from support.cli import kembench
from support.hybrid_model import flip
from support.peers import GREETING, fake_peer, real_peer
from support.tools import lacking, need
from support.toy import rows, toy
from support.uses import measured, readied

OPERATIONS = ("tls-client", "tls-server", "tls-rtt")


def test_a_users_kem_is_timed_beside_plain_x25519(tmp_path):
    run = measured("toy tls-x25519 ml-kem-768/ref", "tls-*", paths=(toy(tmp_path, pk=5000),))
    assert [(row.operation, row.failure) for row in run.rows] == 3 * [(name, None) for name in OPERATIONS]
    ours, plain, ml_kem = (build.facts for build in run.builds)
    assert ours["tls-client-tx"] - ml_kem["tls-client-tx"] == 5000 - 1184
    assert ours["tls-server-tx"] - ml_kem["tls-server-tx"] == 16 - 1088
    assert ml_kem["tls-server-tx"] - plain["tls-server-tx"] == 1088 - 32
    assert (plain["tls-client-flights"], plain["tls-server-flights"]) == (2, 1)


def test_the_largest_key_share_fits_and_a_larger_one_is_unsupported(tmp_path):
    toy(tmp_path, "fits", pk=65_400)
    toy(tmp_path, "large", pk=65_401)
    found = rows(measured("fits large", "tls-rtt", "decaps", paths=(tmp_path,)))
    assert [row.failure for row in found.values()] == [None, None, "unsupported", None]
    assert "its public key has 65,401 bytes" in found["large", "tls-rtt"].reason
    refused = kembench("provider", "large", "--path", tmp_path, "--out", tmp_path / "out", status=1)
    assert "at most 65,400" in refused.stderr
    assert not (tmp_path / "out").exists()


def test_a_long_ciphertext_works_or_is_unsupported(tmp_path):
    """Older releases of OpenSSL take a server's hello of at most 20,000 bytes."""
    manifest = toy(tmp_path, enc="memset(ct + 16, 0, 30000 - 16);") / "manifest.toml"
    manifest.write_text(manifest.read_text().replace("ct = 16", "ct = 30000"))
    [row] = measured("toy", "tls-server", paths=(tmp_path,)).rows
    assert row.failure is None or (row.failure == "unsupported" and "30,000 bytes" in row.reason)


def test_without_openssl_only_its_operations_are_unsupported(tmp_path, monkeypatch):
    monkeypatch.setattr(toolchain, "openssl_version", lambda _: "")
    run = measured("toy", "ke-rtt", "tls-*", paths=(toy(tmp_path),))
    assert {row.operation: row.failure for row in run.rows} == {"ke-rtt": None} | dict.fromkeys(
        OPERATIONS, "unsupported"
    )
    assert "libssl-dev" in run.rows[-1].reason


@pytest.fixture(scope="module", params=[False, pytest.param(True, marks=pytest.mark.full)])
def subject(request):
    [found] = readied("ml-kem-768/ref", "tls-*", sanitize=request.param)
    assert (found.failure, found.refusals, found.toolchain.sanitize) == (None, {}, request.param)
    return found


def changing(flight, change):
    return lambda i, sent: change(sent) if i == flight else sent


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        (changing(0, lambda sent: flip(sent, -1)), "the client's handshake failed: decryption failed"),
        (changing(0, lambda sent: sent[:-99] + 9 * b"\xff" + sent[-90:]), "is not a valid public key"),
        (changing(1, lambda sent: flip(sent, 500)), "the client's handshake failed: decryption failed"),
        (changing(1, lambda sent: flip(sent, -1)), "the client's handshake failed: decryption failed"),
        (changing(2, lambda sent: flip(sent, -1)), "the server's handshake failed: decryption failed"),
    ],
    ids=["client's share", "invalid share", "server's share", "server's record", "client's record"],
)
def test_a_changed_key_share_or_record_is_an_error(subject, network, cause):
    with subject.start() as worker:
        found = connect(worker, "tls", network)
        assert cause in found.error
        assert not found.agreed
        assert connect(worker, "tls").agreed


def test_a_replayed_client_is_an_error(subject):
    with subject.start() as worker:
        first = connect(worker, "tls")
        assert "handshake failed" in connect(worker, "tls", changing(0, lambda _: first.flights[0][1])).error
        assert "handshake failed" in connect(worker, "tls", changing(2, lambda _: first.flights[2][1])).error


def answering(reply):
    return lambda c, done: (c.sendall(GREETING), c.recv(4096), c.sendall(reply), done.wait())


@pytest.mark.parametrize(
    ("build", "operation", "behaviour", "cause"),
    [
        ("tls-x25519", "tls-rtt", answering(b""), "the peer stalled"),
        ("tls-x25519", "tls-rtt", answering(b"HTTP/1.1 400\r\n"), "the client's handshake failed"),
        ("tls-x25519", "tls-rtt", lambda c, _: (c.sendall(GREETING), c.recv(4096)), "closed the connection"),
        ("skem-one/ref", "series-rtt", answering(b"\1\x20\0\0\0abc"), "the peer stalled"),
        ("skem-one/ref", "series-rtt", answering(b"\1\xff\xff\xff\xff"), "has 4294967295 bytes, not 32"),
        ("skem-one/ref", "series-rtt", answering(b"\1\x20\0\0\0" + bytes(32)), "has low order"),
    ],
)
def test_a_bad_peer_gives_a_clear_error(tmp_path, build, operation, behaviour, cause):
    with fake_peer(behaviour) as address:
        [row] = measured(build, operation, paths=(skem_of_one(tmp_path),), peer=address, timeout=4).rows
    assert row.failure == "failed"
    assert cause in row.reason


def skem_of_one(folder):
    (folder / "set").mkdir()
    manifest = 'name = "skem-one"\ninclude = ["skem/eph.toml"]\nmembers = ["x25519-kem"]\n'
    (folder / "set" / "manifest.toml").write_text(manifest)
    return folder


def test_a_peer_serves_tls_and_skem(tmp_path):
    toy(skem_of_one(tmp_path))
    builds = "toy tls-x25519 skem-one/ref"
    with real_peer(*builds.split(), "--path", tmp_path) as address:
        run = measured(builds, "tls-rtt", "chained-rtt", "tls-series-rtt", paths=(tmp_path,), peer=address)
    assert [row.failure for row in run.rows] == [None] * 4
    assert all("another machine" in row.note for row in run.rows)


@pytest.fixture(scope="module")
def modern_openssl():
    program = Path(os.environ.get("KEMBENCH_OPENSSL", "/usr"), "bin", "openssl")
    groups = ""
    if program.exists():
        groups = subprocess.run([program, "list", "-tls-groups"], capture_output=True, text=True).stdout
    if "X25519MLKEM768" not in groups:
        lacking("needs the command of OpenSSL 3.5 under KEMBENCH_OPENSSL")
    return program


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    need("openssl")
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([*request, "-keyout", path, "-out", path], check=True, capture_output=True)
    return path


def fetch_page(certificate, server, client):
    """What the client prints when it has asked the server, on loopback, for its status page."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    serving = [server[0], "s_server", *server[1:], "-accept", address, "-cert", certificate, "-www"]
    with subprocess.Popen(serving, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith("ACCEPT") for line in process.stdout)
            asking = [client[0], "s_client", *client[1:], "-connect", address, "-CAfile", certificate]
            done = subprocess.run(
                [*asking, "-ign_eof"],
                input="GET / HTTP/1.0\r\n\r\n",
                capture_output=True,
                text=True,
                timeout=60,
            )
        finally:
            process.kill()
    assert "HTTP/1.0 200 ok" in done.stdout, done.stdout + done.stderr
    return done.stdout


def options_for(folder, *arguments):
    """Those that the command tells its user to give."""
    return kembench("provider", *arguments, "--out", folder).stderr.splitlines()[-1].split()


@pytest.mark.parametrize(
    ("variant", "their_group"), [("x25519-ml-kem-768", "X25519MLKEM768"), ("ml-kem-768", "MLKEM768")]
)
def test_handshakes_with_the_groups_of_openssl(tmp_path, modern_openssl, certificate, variant, their_group):
    options = options_for(tmp_path, f"{variant}/ref")
    theirs = [modern_openssl, "-groups", their_group]
    assert f"group: {their_group}" in fetch_page(certificate, ["openssl", *options], theirs)
    fetch_page(certificate, theirs, ["openssl", *options])
    # OpenSSL 3.5 has a group of the same code point, so the name shows that it took ours.
    assert f"group: kembench-{variant}" in fetch_page(certificate, theirs, [modern_openssl, *options])


@pytest.mark.full
def test_the_stock_command_loads_a_users_kem_that_has_since_been_moved(tmp_path, certificate):
    options = options_for(tmp_path / "first", "--path", toy(tmp_path, "my.kem+"), "--code-point", "0xFE42")
    (tmp_path / "first").rename(tmp_path / "second")
    ours = ["openssl", *(option.replace("/first", "/second") for option in options)]
    assert "Shared groups: kembench-my_kem_" in fetch_page(certificate, ours, ours)


@pytest.mark.parametrize(
    ("selector", "code_point", "cause"),
    [
        ("", "", "name a variant"),
        ("tls-x25519", "", "not an ordinary KEM"),
        ("ml-kem-768", "FE01", "such as 0xFE01"),
        ("ml-kem-768", "65536", "from 1 to 65535"),
    ],
)
def test_a_wrong_call_of_provider(tmp_path, selector, code_point, cause):
    with pytest.raises(UsageError, match=cause):
        tls_provider.write(selector, Job(), tmp_path, code_point, Progress())

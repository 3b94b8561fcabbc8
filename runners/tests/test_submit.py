"""The client against a scripted server. kembench/tests/test_service_commands.py uses the real one."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from kembench_results.errors import UsageError
from kembench_runners import client
from kembench_runners.client import Refused, TryLater, check_target, submit
from support.bad_files import GOOD

STORED = (201, {"id": GOOD.id}, {})


class Scripted(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, self.headers["Authorization"], body))
        if step := self.server.script.pop(0):
            status, answer, headers = step
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Answers with each step of `script`; None hangs up. The client's pauses pass at once."""
    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.url, server.seen, server.pauses = f"http://127.0.0.1:{server.server_port}", [], []
        clock = SimpleNamespace(sleep=server.pauses.append, monotonic=lambda: sum(server.pauses))
        monkeypatch.setattr(client, "time", clock)
        monkeypatch.setenv("KEMBENCH_TOKEN", "kb_secret\r\n")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_passing_faults_are_outlasted(server):
    server.script = [
        None,
        (502, b"<html>", {}),
        (429, {"detail": "slow down"}, {"Retry-After": "20"}),
        STORED,
    ]
    said = []
    receipt = submit(GOOD, f"{server.url}/lab/", progress=said.append)
    assert (receipt.id, receipt.url, receipt.created) == (
        GOOD.id,
        f"{server.url}/lab/runs/{GOOD.id[:12]}",
        True,
    )
    assert server.seen == [("/lab/api/v1/runs", "Bearer kb_secret", GOOD.data)] * 4
    assert server.pauses[0] < server.pauses[1] < server.pauses[2] == 20
    assert "slow down" in said[2]


def test_patience_ends(server):
    server.script = [(503, {"detail": "down"}, {"Retry-After": "9" * 5000})] * 2
    with pytest.raises(TryLater, match="503: down"):
        submit(GOOD, server.url, patience=30)
    assert server.pauses == [30]


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ((401, {"detail": "revoked\x1b[2J"}, {}), r"401: revoked \[2J"),
        ((413, b"<html>", {}), "413: .* Too Large"),
        ((307, b"", {"Location": "/elsewhere"}), "moved to /elsewhere"),
        ((200, b"<html>Sign in", {}), "does not answer as a kembench service"),
        ((201, {"id": "0" * 64}, {}), "did not confirm"),
    ],
)
def test_a_refusal_is_final(server, step, cause):
    server.script = [step]
    with pytest.raises(Refused, match=cause):
        submit(GOOD, server.url)
    assert len(server.seen) == 1


def test_the_check_before_measuring_minds_a_wrong_token_but_not_an_outage(server):
    server.script = [(401, {"detail": "the token is unknown"}, {})]
    with pytest.raises(Refused, match="unknown"):
        check_target(server.url)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert check_target(f"http://127.0.0.1:{deaf.getsockname()[1]}") is None


@pytest.mark.parametrize(
    ("url", "token", "cause"),
    [
        ("localhost:8000", "kb_a", "must look like"),
        ("http://", "kb_a", "must look like"),
        ("http://localhost:99999", "kb_a", "must look like"),
        ("http://me:hunter2@localhost", "kb_a", "takes no user"),
        ("http://localhost", None, "set KEMBENCH_TOKEN"),
        ("http://localhost", "kb_a\nb", "characters that no token has"),
    ],
)
def test_a_wrong_target_is_a_wrong_call(url, token, cause):
    with pytest.raises(UsageError, match=cause) as caught:
        client.Service(url, token)
    assert "hunter2" not in str(caught.value)

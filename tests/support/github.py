"""A local mock of GitHub's API, with one open pull request from a fork."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from kembench_runners.review.github import MARKER

SHA = "a" * 40
BOT = {"login": "github-actions[bot]"}


class Mock(BaseHTTPRequestHandler):
    def answer(self):
        address, state = urlsplit(self.path), self.server
        query, path = dict(parse_qsl(address.query)), address.path.removeprefix("/repos/org/their-kem")
        status, reply = 200, {}
        if self.headers["Authorization"] != "Bearer token":
            status, reply = 403, {"message": "Resource not accessible by integration"}
        elif self.command == "GET":
            listed = {"/pulls": state.pulls.get(query.get("head"), []), "/issues/7/comments": state.comments}[
                path
            ]
            size = min(int(query.get("per_page", 30)), 100)
            reply = listed[(int(query.get("page", 1)) - 1) * size :][:size]
        else:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
            if len(body) > 65_536:
                status = 422
            elif (self.command, path) == ("POST", "/issues/7/comments"):
                state.comments.append({"id": len(state.comments), "user": BOT, "body": body})
            else:
                state.comments[int(path.removeprefix("/issues/comments/"))]["body"] = body
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PATCH = answer

    def log_message(self, *_):
        pass


@contextmanager
def mock_hub(folder):
    """Yields the server. Its `variables` are those of a job that follows the pull request's run."""
    run = {"id": 5, "event": "pull_request", "head_sha": SHA, "head_branch": "a&b"}
    event = {"workflow_run": {**run, "head_repository": {"full_name": "fork/their-kem"}}}
    (folder / "event.json").write_text(json.dumps(event))
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as server:
        server.pulls = {"fork:a&b": [{"number": 7, "head": {"sha": SHA}}]}
        # Anyone can copy the marker.
        server.comments = [{"id": n, "user": {"login": "someone"}, "body": MARKER} for n in range(250)]
        address = f"http://127.0.0.1:{server.server_port}"
        server.variables = {
            "GITHUB_API_URL": address,
            "GITHUB_SERVER_URL": address,
            "GITHUB_REPOSITORY": "org/their-kem",
            "GITHUB_TOKEN": "token",
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()

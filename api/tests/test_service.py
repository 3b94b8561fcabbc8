"""The real server on PostgreSQL: many uploads at once, broken uploads and crashes."""

import http.client
import select
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import httpx
import psycopg
import pytest

from kembench_api.intake import MAX_OPEN_UPLOADS_PER_TOKEN
from kembench_results import suites
from kembench_results.store import Store
from kembench_runners.client import TryLater, submit
from support.bad_files import GOOD
from support.postgres import PASSWORD, Cluster, wait_for
from support.runs import synthetic_file
from support.server import Server
from support.tools import need

TABLES = ("runs", "run_files", "outlines", "variants", "builds", "results", "machines")


class Service:
    def __init__(self, server, url):
        self.server, self.url = server, url
        with Store(url) as store:
            self.token = store.tokens.create("lab", ["admin"])

    def get(self, path):
        return httpx.get(self.server.url + path, timeout=120)

    def send(self, file, **options):
        return submit(file, self.server.url, self.token, **options)

    def counts(self):
        with psycopg.connect(self.url) as connection:
            return {name: connection.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in TABLES}

    def half_sent(self, length=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=120)
        connection.putrequest("POST", "/api/v1/runs")
        connection.putheader("Authorization", f"Bearer {self.token}")
        connection.putheader("Content-Length", length or len(GOOD.data))
        connection.endheaders(GOOD.data[:100])
        return connection

    @contextmanager
    def stalled(self, file):
        """An upload whose transaction has written all but its last table, and waits for our lock."""
        with ThreadPoolExecutor(1) as pool:
            blocker = psycopg.connect(self.url)
            try:
                blocker.execute("LOCK TABLE machines IN ACCESS EXCLUSIVE MODE")
                upload = pool.submit(self.send, file, patience=0)
                waiting = (
                    "SELECT count(*) FROM pg_locks WHERE relation = 'machines'::regclass AND NOT granted"
                )
                wait_for(lambda: blocker.execute(waiting).fetchone()[0], "the upload to stall")
                yield upload
            finally:
                blocker.close()


@pytest.fixture
def service(postgres_url):
    with Server(postgres_url) as server:
        yield Service(server, postgres_url)


@pytest.mark.full
def test_twenty_uploads_at_once_lose_and_double_nothing(service):
    files = [synthetic_file(seed) for seed in range(12)]
    sent = files + files[:4] * 2
    together = threading.Barrier(len(sent))
    # Two servers, since one takes its uploads in turn and the database must also keep them apart.
    with Server(service.url) as second, ThreadPoolExecutor(len(sent)) as pool:

        def send(number):
            together.wait()
            url = second.url if number % 3 else service.server.url
            return submit(sent[number], url, service.token, patience=0)

        receipts = list(pool.map(send, range(len(sent))))
    assert sorted(receipt.id for receipt in receipts if receipt.created) == sorted(file.id for file in files)
    assert service.counts() == dict(zip(TABLES, (12, 12, 12, 36, 72, 216, 1), strict=True))
    for file in files:
        assert service.get(f"/api/v1/runs/{file.id}/file").content == file.data
    assert {row["run"] for row in service.get("/api/v1/results?newest=true").json()["items"]} == {
        files[-1].id
    }
    assert httpx.get(receipts[0].url, timeout=120).status_code == 200


@pytest.mark.full
def test_killing_the_server_or_the_database_leaves_a_run_whole_or_absent():
    files = [synthetic_file(seed) for seed in range(3)]
    with Cluster() as cluster, Server(url := cluster.create()) as server:
        service = Service(server, url)
        service.send(files[0])
        before = service.counts()

        with service.stalled(files[1]) as upload:
            server.kill()
            with pytest.raises(TryLater, match="cannot reach"):
                upload.result()
        server.start()
        assert service.counts() == before
        assert service.send(files[1]).created
        before = service.counts()

        with service.stalled(files[2]) as upload:
            cluster.kill()
            with pytest.raises(TryLater, match="503: the database does not answer"):
                upload.result()
        for path in ("/healthz", "/api/v1/runs", "/"):
            assert service.get(path).status_code == 503
        cluster.start()
        assert service.get("/healthz").json() == {"status": "ok"}
        assert service.counts() == before
        assert service.send(files[2]).created

        cluster.stop()
        cluster.start()
        assert len(service.get("/api/v1/results").json()["items"]) == 3 * 18
        assert PASSWORD not in server.log
        assert "Traceback" not in server.log


@pytest.mark.full
def test_the_server_may_start_before_its_database():
    with Cluster() as cluster:
        url = cluster.create()
        cluster.stop()
        with Server(url) as server:
            assert httpx.get(f"{server.url}/healthz", timeout=120).status_code == 503
            cluster.start()
            assert httpx.get(f"{server.url}/api/v1/runs", timeout=120).json() == {"items": [], "next": None}


def test_uploads_that_never_finish_store_nothing_and_hold_no_place(service):
    with ExitStack() as stack:
        oversized = stack.enter_context(closing(service.half_sent(10**12)))
        assert oversized.getresponse().status == 413

        count = MAX_OPEN_UPLOADS_PER_TOKEN + 1
        held = [stack.enter_context(closing(service.half_sent())) for _ in range(count)]
        refused = wait_for(lambda: select.select([each.sock for each in held], [], [], 0)[0], "a refusal")
        assert refused[0].recv(12) == b"HTTP/1.1 429"
    assert service.send(GOOD).created
    assert service.counts()["runs"] == 1
    assert "Traceback" not in service.server.log


@pytest.mark.full
def test_an_upload_that_stalls_is_ended(postgres_url):
    with Server(postgres_url, {"KEMBENCH_UPLOAD_SECONDS": "1"}) as server:
        response = Service(server, postgres_url).half_sent().getresponse()
        assert (response.status, b"limit of 1 s" in response.read()) == (408, True)


@pytest.mark.full
def test_the_reference_works_under_the_policy_without_outside_requests():
    from playwright.sync_api import sync_playwright

    need("chromium")
    problems = []
    with Server() as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.route(
            lambda url: not url.startswith((server.url, "data:")),
            lambda route: (problems.append(route.request.url), route.abort()),
        )
        page.goto(f"{server.url}/api/docs")
        page.locator("#operations-health-health .opblock-summary-control").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        assert '"ok"' in page.locator(".live-responses-table .highlight-code").inner_text()
    assert problems == []


@pytest.mark.full
def test_schemathesis_finds_no_server_error(service, tmp_path):
    service.send(synthetic_file(suite=suites.load("etm-ml-kem").copy))
    checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
    command = [
        *(sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()"),
        *("run", f"{service.server.url}/api/v1/openapi.json", "--seed=1", "--generation-database=none"),
        *(f"--checks={checks}", "--phases=coverage,fuzzing", "--max-examples=20", "--no-color"),
        *("--suppress-health-check=all", "--request-timeout=120"),
        f"--header=Authorization: Bearer {service.token}",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in service.server.log
    assert service.server.log.count(" /api/v1/") > 500
